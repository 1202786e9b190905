"""Calibration by drawing both samples again from the pooled rows."""

from dataclasses import replace
from functools import partial

import numpy as np

from .._parallel import blocks, parallel_map
from .._random import draw_seed, stream
from .._types import Array
from ..design._support import FEATURES
from ..samples import Sample
from ._base import Calibration, Procedure
from ._permutation import permute
from ._result import Result


class Bootstrap(Calibration):
    """The pooled bootstrap, which ranks the observed statistic among its values on resamples.

    Both samples are drawn with replacement from the pooled rows [1]_, or whole ``groups``, within
    ``strata``. A test that learns from labels is trained again on each draw. Weighted rows are
    only relabelled, as by `Permutation`.

    A draw repeats rows, which makes the null too narrow for statistics that notice ties, such
    as spacings or sparse counts. So the test is also permuted, and the larger of the two
    p-values is reported with its null distribution; the summary says which. The level then
    holds for any test. Each draw costs about as much as a fit with ``n_resamples=0``.

    See Also
    --------
    Permutation : Exact, and faster.

    References
    ----------
    .. [1] Davison and Hinkley (1997). Bootstrap Methods and their Application. Cambridge
       University Press.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import WassersteinTest
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 100))
    >>> test = WassersteinTest(calibration="bootstrap", n_resamples=99, random_state=0)
    >>> test.fit(X, Y + 1).pvalue_
    0.01
    """

    supports = FEATURES - {"n_expected"}

    def run(self, procedure: Procedure, sample: Sample, n_resamples: int, seed: int) -> Result:
        """Prepare the test and rank its statistic among resamples."""
        test = procedure.prepare(sample, seed)
        permuted = permute(test, n_resamples, draw_seed(stream(seed, "bootstrap check")))
        if sample.weights is not None:
            return permuted
        if not procedure.learns_from_labels:
            procedure, sample = procedure.fixed(test.state), test.sample
        evaluate = partial(_evaluate, procedure, sample, seed)
        draws = parallel_map(evaluate, blocks(n_resamples, 16), "bootstraps", prefer="threads")
        values = np.concatenate([permuted.values[:1], *draws])
        resampled = Result.ranked(test, values, f"{n_resamples} bootstrap resamples")
        note = f"{resampled.draws} gave a smaller p, which may be too small"
        results = resampled, replace(permuted, notes=(note,))
        return max(results, key=lambda result: result.pvalue.value if result.pvalue else 1)


def resample(sample: Sample, rng: np.random.Generator) -> Sample:
    """Refill the place of each unit with a random unit of its stratum, whatever its label."""
    unit, labels, strata = sample.units()
    by_stratum = np.argsort(strata, kind="stable")
    counts = np.bincount(strata)
    drawn = by_stratum[(np.cumsum(counts) - counts)[strata] + rng.integers(counts[strata])]
    order = np.arange(len(sample))
    if sample.groups is None:
        return replace(sample, rows=sample.rows.take(drawn), order=order)
    sizes = np.bincount(unit)
    place = np.repeat(np.arange(len(drawn)), sizes[drawn])
    order = np.arange(len(place))
    first = np.cumsum(sizes)[drawn] - np.cumsum(sizes[drawn])
    rows = np.argsort(unit, kind="stable")[first[place] + order]
    redrawn = replace(sample.take(rows), labels=labels[place], groups=place, order=order)
    return redrawn.take(rng.permutation(order))


def _evaluate(procedure: Procedure, sample: Sample, seed: int, batch: slice) -> Array:
    generators = (stream(seed, "bootstrap", index) for index in range(batch.start, batch.stop))
    tests = (procedure.prepare(resample(sample, rng), draw_seed(rng)) for rng in generators)
    return np.concatenate([test.observed() for test in tests])
