"""Whether a pipeline step reads the labels that it is shown."""

from contextlib import suppress
from copy import deepcopy
from typing import Any, NoReturn

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from ._frozen import check_frozen


class _Unreadable:
    """A label that can be counted and handed on, but that fails whatever asks for its value."""

    was_read = False

    def _refuse(self, *_: object) -> NoReturn:
        self.was_read = True
        raise TypeError("This label has no value.")

    __eq__ = __lt__ = __gt__ = __hash__ = __bool__ = __int__ = __float__ = __str__ = _refuse


def refit(step: Any, X: Any, n_rows: int) -> tuple[Any, bool]:
    """Fit a copy on unreadable labels; return its output or None, and whether it read them."""
    label = _Unreadable()
    # X is copied because a step may work in place.
    with suppress(Exception):
        copy = make_pipeline(clone(step, safe=False))
        return copy.fit_transform(deepcopy(X), np.full(n_rows, label)), label.was_read
    return None, label.was_read


def objection_to(steps: list[Any], X: Any, y: Any) -> str | None:
    """Name the first of a stock pipeline's steps that cannot do without the labels."""
    for step in steps:
        output, reads_labels = refit(step, X, len(y))
        if output is None or reads_labels:
            return (
                f"{type(step).__name__} was shown the labels of these same rows, so a p-value on "
                "them would be too small. Use score(Z, y) on held-out rows, or give the pipeline "
                "to ClassifierTest. A step that needs no labels can go in sk2st.make_pipeline."
            )
        check_frozen(step, X, output, y)
        X = output
    return None
