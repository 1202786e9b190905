"""The transformers before a test, fitted so that they favour neither sample."""

from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, clone
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from .._parameters import check_share
from .._random import stream
from .._types import Array, Table
from ..calibration._fingerprints import digest_table
from ..samples import Rows, Sample
from ..samples._frozen import check_frozen
from ..samples._read import MIN_ROWS
from ..samples._supervision import refit


class FitOnReference(BaseEstimator):
    """Fit a transformer on a random part of the reference, and keep those rows out of the test.

    A step that was fitted on all of X suits X better than it does new rows, so a test behind it
    would reject even where nothing changed. This step of `Pipeline` learns from the reference
    alone, and keeps the p-value exact. Groups and blocks are used whole, and a pair whose first
    half is used leaves the test altogether.

    Parameters
    ----------
    transformer : transformer
        What to fit, without labels or weights. It is cloned.
    train_size : float, default=0.5
        The share of the reference's rows, groups or pairs to fit it on. Lower it to leave more
        for the test. The test's ``random_state`` chooses them.

    Attributes
    ----------
    transformer_ : transformer
        The fitted copy.
    train_rows_ : ndarray of int
        The positions, within the reference, of the rows that it was fitted on.
    reference_digest_ : str
        A hash by which ``score`` knows that reference again.

    See Also
    --------
    make_pipeline : Fits a plain step on both samples, and so holds no rows out.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.decomposition import PCA
    >>> from sk2st import FitOnReference, MMDTest, make_pipeline
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 200, 50))
    >>> pipeline = make_pipeline(FitOnReference(PCA(5)), MMDTest(random_state=0))
    >>> pipeline.fit(X, Y).pvalue_ > 0.05, pipeline.fit(X, 2 * Y).pvalue_
    (True, 0.001)
    >>> len(pipeline[0].train_rows_)
    100
    """

    def __init__(self, transformer: Any, *, train_size: float = 0.5) -> None:
        self.transformer = transformer
        self.train_size = train_size

    def fit(self, X: Any, y: Any = None) -> NoReturn:
        """Raise, since only `Pipeline` can keep the training rows out of the test."""
        raise ValueError(
            "FitOnReference must be a step of its own in sk2st.make_pipeline, before a test that "
            "takes two whole samples. Before an online test, fit the transformer "
            "on one part of X, wrap it in FrozenEstimator, and test the other part."
        )

    def transform(self, X: Any) -> Table:
        """Pass the rows of X through the fitted transformer."""
        check_is_fitted(self)
        return transform([self.transformer_], X)

    @property
    def n_features_in_(self) -> int:
        """The number of columns that the transformer was fitted on."""
        return self.transformer_.n_features_in_

    @property
    def feature_names_in_(self) -> Array:
        """Their names, if they had any."""
        return self.transformer_.feature_names_in_

    def fit_part(self, sample: Sample, given: Sample, rng: np.random.Generator) -> Sample:
        """Fit on part of X, and return the rest; ``given`` is the pipeline's own input."""
        check_share(self.train_size, "train_size")
        unit, label, stratum = sample.units()
        units = np.flatnonzero(label == 0)
        # Evenly spaced picks along shuffled strata give each stratum its share.
        shuffled = rng.permutation(stratum.max() + 1)[stratum[units]]
        units = units[np.lexsort((rng.random(len(units)), shuffled))]
        count = max(round(self.train_size * len(units)), 1)
        used = np.isin(unit, units[np.arange(count) * len(units) // count])
        tested = _without(sample, used)
        if min(tested.n_x, tested.n_y) < MIN_ROWS:
            raise ValueError(
                f"train_size={self.train_size} leaves too little of the reference's {len(units)} "
                "rows, groups or pairs to test. Lower it, or use the transformer as a plain step."
            )
        rows = sample.rows.take(np.flatnonzero(used))
        self.transformer_, _ = _fit_blind(self.transformer, rows.table, len(rows))
        reference = given.series()[0]
        self.reference_digest_ = digest_table(given.rows.take(reference).table)
        self.train_rows_ = np.flatnonzero(np.isin(given.order[reference], sample.order[used]))
        return tested


def fit_steps(
    steps: list[Any], sample: Sample, seed: int | None = None, *, relabels: bool = True
) -> tuple[list[Any], Sample]:
    """Fit copies of some transformers; return them, and the transformed rows to be tested.

    Without a seed no rows may be set aside. A frozen step may have been fitted on the reference
    only if the calibration never ``relabels`` its rows.
    """
    fitted, given, table = [], sample, sample.rows.table
    for step in steps:
        if isinstance(step, FitOnReference) and seed is not None:
            step, rng = clone(step), stream(seed, "reference", len(sample))
            sample = step.fit_part(sample.with_table(table), given, rng)
            table = step.transform(sample.rows.table)
        elif _is_active(step):
            before, (step, table) = table, _fit_blind(step, table, len(sample))
            if relabels:
                check_frozen(step, before, table, sample.labels)
        fitted.append(step)
    sample = sample.with_table(table)
    if all(isinstance(step, OneToOneFeatureMixin) for step in filter(_is_active, fitted)):
        rows = replace(sample.rows, given_names=given.rows.names, unscaled=given.rows)
        sample = replace(sample, rows=rows)
    return fitted, sample


def apply_steps(steps: list[Any], sample: Sample) -> Sample:
    """Transform new samples. If the reference is that of the fit, leave out its training rows."""
    if train_sizes(steps):
        reference = sample.series()[0]
        used = reference[is_training_row(steps, sample.rows.take(reference))]
        sample = _without(sample, np.isin(np.arange(len(sample)), used)) if len(used) else sample
    return sample.with_table(transform(steps, sample.rows.table))


def is_training_row(steps: list[Any], reference: Rows) -> Array:
    """Mark the rows of a reference that a `FitOnReference` among the steps learned from."""
    used = np.zeros(len(reference), bool)
    for step in (step for step in steps if isinstance(step, FitOnReference)):
        if step.reference_digest_ == digest_table(reference.table):
            used[step.train_rows_] = True
    return used


def train_sizes(steps: list[Any]) -> tuple[float, ...]:
    """Return the shares of the reference that the steps set aside in turn."""
    return tuple(step.train_size for step in steps if isinstance(step, FitOnReference))


def transform(steps: list[Any], table: Table) -> Table:
    """Pass rows through fitted transformers."""
    for step in filter(_is_active, steps):
        table = step.transform(_as_input(step, table))
    return table


def _fit_blind(step: Any, table: Table, n_rows: int) -> tuple[Any, Table]:
    """Fit a copy of a transformer without labels; return it and the transformed rows."""
    step, table = clone(step), _as_input(step, table)
    try:
        if hasattr(step, "fit_transform"):
            return step, step.fit_transform(table)
        return step, step.fit(table, None).transform(table)
    except (TypeError, ValueError) as error:
        _, reads_labels = refit(step, table, n_rows)
        if not reads_labels:
            raise
        raise ValueError(
            f"{type(step).__name__} failed without labels ({error}). sk2st withholds them from "
            "the steps before a test, because learning from them would invalidate the p-value. "
            "Fit the step on other rows and wrap it in FrozenEstimator, or put it in the "
            "classifier of a ClassifierTest."
        ) from error


def _without(sample: Sample, used: Array) -> Sample:
    """Drop some rows of X, and the strata, such as pairs, that are left with no others."""
    kept = ~used
    if sample.strata is not None:
        kept &= np.isin(sample.strata, sample.strata[kept & (sample.labels == 0)])
    return sample.take(np.flatnonzero(kept))


def _as_input(step: Any, table: Table) -> Table:
    """Give one column as a vector to a step that takes no tables, such as a text vectoriser."""
    takes_tables = not hasattr(step, "__sklearn_tags__") or get_tags(step).input_tags.two_d_array
    return table if takes_tables or np.shape(table)[1:] != (1,) else np.asarray(table)[:, 0]


def _is_active(step: Any) -> bool:
    return step not in (None, "passthrough")
