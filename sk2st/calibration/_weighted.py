"""The null hypothesis for event weights.

Shuffling (row, weight) pairs is no null, since samples that agree once weighted have different
rows. But if a row weighs a in X and would weigh b in Y, the odds that it is Y's are a : b, and
labels can be drawn again at those odds. Each row knows one of its two weights, and borrows the
other from a similar row of the other sample. The contrast of a draw has mean 0 whatever is
borrowed, so an error there touches only the variance. With equal weights these are permutations.
"""

from functools import cached_property

import numpy as np

from .._random import stream
from .._types import Array
from ..design._schemes import Bernoulli, Scheme, Tilted
from ..geometry._label_sums import weighted_sums
from ..samples import Rows, Sample
from ._cells import lent_weights, surviving, surviving_shares

MIN_EFFECTIVE_SIZE = 50


class WeightedNull:
    """The labellings of a weighted sample, and the contrast that each gives.

    Attributes
    ----------
    observed : ndarray of shape (rows,)
        The observed contrast, with negative weights cancelled among similar rows. If the rate is
        tested, Y's part sums to its count over the expected.
    signed : ndarray of shape (rows,)
        The same with the weights as they were given.
    sizes : ndarray of shape (2,)
        The effective sizes of X and Y. If the rate is tested, Y's is the expected one.
    """

    def __init__(self, sample: Sample) -> None:
        self.sample, self.signed, labels = sample, sample.contrast, sample.labels
        self.sizes = 1 / np.bincount(labels, self.signed**2)
        if sample.n_expected is not None:
            require_unweighted_data(sample, "n_expected")
            self.signed[labels == 1] = 1 / sample.n_expected
            self.sizes[1] = sample.n_expected
        self.observed = self.signed
        if sample.masses.min() < 0:
            absorbed = abs(self.signed) * surviving(sample)
            before, after = np.bincount(labels, self.signed), np.bincount(labels, absorbed)
            self.observed = absorbed * (before / after)[labels]

    @cached_property
    def weights(self) -> Array:
        """Each row's mass as a row of X and as a row of Y, with shape (rows, 2)."""
        if self.sample.groups is None:
            return self._of_rows
        # The rows of a group have one label, so they must have the group's odds.
        labels, odds = self.sample.labels[:, None], np.c_[self.chances, 1 - self.chances]
        own, own_odds = (np.take_along_axis(each, labels, 1) for each in (self._of_rows, odds))
        return odds * own / np.where(own > 0, own_odds, 1)

    @cached_property
    def chances(self) -> Array:
        """Each row's chance of being Y's."""
        unit = self.sample.units()[0]
        as_x, as_y = (np.bincount(unit, own) for own in self._of_rows.T)
        return (as_x / (as_x + as_y))[unit]

    @cached_property
    def pooled(self) -> Array:
        """Each row's expected mass in either sample: a distribution that needs no labels."""
        return self.weights[:, 1] * self.chances

    @cached_property
    def variances(self) -> Array:
        """Each row's variance in a contrast, on average over the thinning.

        The observed contrast is not thinned, so no row of it may be standardised by 0.
        """
        borrowed = np.where(self.sample.labels, *self._of_rows.T)
        return abs(self.observed) * borrowed

    @cached_property
    def _of_rows(self) -> Array:
        sample, labels = self.sample, self.sample.labels
        own, lent = sample.rows.shared(_own_and_lent, sample.weights, labels)
        weights = np.column_stack([np.where(labels, lent, own), np.where(labels, own, lent)])
        if sample.n_expected is not None:
            weights[:, 1] = 1 / sample.n_expected
        return weights

    def scheme(self) -> Scheme:
        """Return the law of the labels."""
        sample = self.sample
        _require_effective_sizes(sample)
        if sample.n_expected is not None:
            return Bernoulli(len(sample), self.chances)
        if sample.groups is None:
            return Tilted(None, self.chances)
        unit = sample.units()[0]
        return Tilted(unit, self.chances[np.unique(unit, return_index=True)[1]])

    def contrasts(self, labels: Array) -> Array:
        """Map labels of shape (rows, B) to signed measures."""
        weights, of_x, of_y = self.weights, np.ones(labels.shape[1]), np.ones(labels.shape[1])
        if self.sample.n_expected is None:
            moved, in_y = weighted_sums(labels, weights).T
            totals = np.maximum([weights[:, 0].sum() - moved, in_y], 1e-12)
            of_x, of_y = self.pooled.sum() / totals
        contrasts = np.where(labels, weights[:, 1:] * of_y, weights[:, :1] * -of_x)
        contrasts[:, (labels == self.sample.labels[:, None]).all(axis=0)] = self.observed[:, None]
        return contrasts

    def with_signs(self, contrasts: Array) -> Array:
        """Return contrasts in which the observed one has its negative weights again.

        That suits sums over many rows. Among a few rows, signs vary more than the null does.
        """
        is_observed = (contrasts == self.observed[:, None]).all(axis=0)
        return np.where(is_observed, self.signed[:, None], contrasts)


def require_unweighted_data(sample: Sample, reason: str) -> None:
    """Refuse weights on Y, where its rows are counted as events."""
    if sample.weights is not None and np.ptp(sample.weights[sample.labels == 1]):
        raise ValueError(
            f"With {reason}, only X may be weighted, since Y's rows are counted as events. Pass "
            "sample_weight=(weights, None)."
        )


def _own_and_lent(rows: Rows, weights: Array, labels: Array) -> tuple[Array, Array]:
    """Return each row's positive mass in its own sample, and the mass that it borrows.

    Where signs cancel, rows are thinned so that positive weights keep both the mean and the
    variance of every sum (Nachman and Thaler, 2020).
    """
    shares = rows.shared(surviving_shares, weights, labels)
    kept = stream(0, "thinning").random(len(rows)) < shares**2
    own = np.divide(abs(weights), shares, out=np.zeros(len(rows)), where=kept)
    totals = np.bincount(labels, own)
    if not totals.all():
        raise ValueError("Nearly all of a sample's weights cancel. Add rows, or check their signs.")
    own /= totals[labels]
    lent = lent_weights(rows, own, labels)
    # Cells that isolate a few heavy rows lend them too seldom, so the total variance is restored.
    shortfall = np.bincount(labels, own**2)[::-1] / np.bincount(labels, own * lent)
    return own, lent * np.maximum(shortfall, 1)[labels]


def _require_effective_sizes(sample: Sample) -> None:
    """Refuse weights so uneven that a few rows carry them, and heavier ones may be missing."""
    unit, label, _ = sample.units()
    sizes = 1 / np.bincount(label, np.bincount(unit, sample.masses) ** 2)
    noun = "rows" if sample.groups is None else "groups"
    for name, size, count in zip("XY", sizes, np.bincount(label), strict=True):
        if size < min(MIN_EFFECTIVE_SIZE, 0.8 * count):
            raise ValueError(
                f"With these weights {name} has an effective size of {size:.0f} {noun}, and "
                f"a p-value can be trusted only from {MIN_EFFECTIVE_SIZE}. Add {noun}, or "
                "make the weights less uneven."
            )
