"""Whether the other columns differ once some given ones are accounted for.

Each feature of the other columns is regressed on the given ones, and so is the label. The
residuals' products sum to about zero under the null (Shah and Peters 2020), and their signs are
flipped at random to calibrate the largest sum.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._text import listed
from .._types import Array
from ..calibration import PreparedTest, Result, Statistic
from ..calibration._prepared import evaluate
from ..design._draws import coin_flips
from ..portfolio._views import Views
from ..rules._variables import Condition, Range, Variable, by_column, tails
from ..samples import Sample
from ._balance import Balance
from ._changes import Change
from ._shares import Weighing, arrow, bits_told

_BUNDLES, _MAX_CONDITIONS, _MAX_SLOPES, _MAX_PAIRED = 1024, 32, 4, 16
# A mean counts as much as this many other features.
_FAVOUR = 8


class Feature(NamedTuple):
    """A number for each row, and its change in words, from the sign of that."""

    values: Array
    word: Callable[[float], str]
    favour: float = 1


class GivenTest:
    """The test of a sample's columns under a balance of others.

    Attributes
    ----------
    sample : Sample
        The rows in the overlap, weighted to one mix.
    result : Result
        It has a value for each column, and then for each pair.
    scores : ndarray
        The numbers' standardised residuals.
    """

    def __init__(
        self, others: Sample, given: Sample, balance: Balance, n_resamples: int, seed: int
    ) -> None:
        self.balance, self.given = balance, given
        tested = others.take(balance.rows)
        weights = np.where(tested.labels, 1, -1) * balance.contrasts
        self.sample = replace(tested, weights=weights, copies=None, strata=None)
        self.weighing, self.views = Weighing(self.sample), Views.of(self.sample.rows)
        self.summing = _bundles(tested)
        self.gains = 1 / (1 - balance.leverages(self.summing).clip(0, 0.9))[:, None]
        self.residuals = balance.residuals(self.views.values.astype(float))
        self.scores = (self.residuals / self.residuals.std(axis=0).clip(1e-5)).astype(np.float32)
        variables, columns = by_column(tested.rows), range(tested.rows.n_features)
        plain = [k for k, part in enumerate(self.views.parts) if not part][:_MAX_PAIRED]
        self.pairs = [*combinations(plain, 2)]
        families = (
            *(self._of_column(j, variables[j]) for j in columns),
            *(self._of_pair(*pair) for pair in self.pairs),
        )
        sums, favours, observed, self.changes = zip(*map(self._judge, families), strict=True)
        flips = _Flips(sums, favours)
        draw = partial(coin_flips, np.full(self.summing.shape[0], 0.5), seed)
        null = evaluate(flips, draw, n_resamples, 4 * max(flips.sums.shape))
        draws = f"{n_resamples} random signs of the residuals"
        self.result = Result.ranked(PreparedTest(flips, tested), np.vstack([observed, null]), draws)

    def pair_table(self, pvalues: Array) -> dict[str, Any]:
        """Return the pairs' adjusted p-values and their residuals' correlations."""
        order, columns = np.argsort(pvalues, kind="stable"), self.views.columns
        pairs = np.array(self.pairs, int).reshape(-1, 2)[order]
        names = [tuple(columns[j].name for j in pair) for pair in self.views.sources[pairs]]
        correlations = np.array([self._correlations(*pair) for pair in pairs]).reshape(-1, 2)
        return {
            "columns": names,
            "features": [tuple(map(str, pair)) for pair in names],
            "pvalue": pvalues[order],
            "adjusted_pvalue": pvalues[order],
            "correlation_x": correlations[:, 0],
            "correlation_y": correlations[:, 1],
        }

    def _judge(self, family: Iterator[Feature]) -> tuple[Array, Array, float, Change]:
        """Return features' sums by bundle, their favours, and the best's evidence and change."""
        features = [*family] or [Feature(np.zeros(len(self.sample)), str)]
        values = np.array([feature.values for feature in features], float).T
        residuals, balance = self.balance.residuals(values), self.balance
        # What the given columns explain wholly leaves only rounding.
        residuals *= residuals.std(axis=0) > 1e-5 * values.std(axis=0) + 1e-9
        sums = self.summing @ (residuals * balance.contrasts[:, None])
        total, sums = sums.sum(axis=0), sums * self.gains
        spread = np.square(sums).sum(axis=0) + 1e-300
        # The signs of a few rare rows are not symmetric, so Bernstein's bound must agree.
        squares = residuals**2
        variance = balance.variances @ squares + 1e-300
        variance += np.maximum(balance.skews @ (squares * residuals) * total / variance / 3, 0)
        chi2, favours = total**2 / np.maximum(spread, variance), [own.favour for own in features]
        best = np.argmax(evidence := chi2 + 2 * np.log(favours))
        amount = total[best] / (abs(balance.contrasts).sum() / 2)
        bits = bits_told(2 * np.log(2) * self.weighing.chance * (total**2 / variance)[best])
        change = Change(features[best].word(amount), float(bits))
        return sums / np.sqrt(spread), 2 * np.log(favours), evidence[best], change

    def _of_column(self, position: int, variables: list[Variable]) -> Iterator[Feature]:
        views, given = self.views, Views.of(self.given.rows)
        slopes = [k for k, part in enumerate(given.parts) if not part][:_MAX_SLOPES]
        for output in views.numbers(position):
            if (part := views.parts[output]) == "missing" or part.startswith("="):
                continue
            own, prefix = self.scores[:, output] * self._varies(output), f"{part} " if part else ""
            moved = partial(self._word_shift, position, output, prefix)
            yield Feature(own, moved, _FAVOUR)
            yield Feature(own.clip(*np.quantile(own, [0.1, 0.9])), moved, _FAVOUR / 2)
            yield Feature(abs(own), partial(_by_sign, f"{prefix}narrower", f"{prefix}wider"), 2)
            for k in slopes:
                name = listed([given.columns[given.sources[k]].name])
                words = f"{prefix}rises less with {name}", f"{prefix}rises more with {name}"
                yield Feature(own * given.scores[self.balance.rows, k], partial(_by_sign, *words))
        for variable in variables:
            spans = variable.spans[:_MAX_CONDITIONS]
            if isinstance(variable, Range):
                spans = tails(variable.part.counts, [1 / 2, 1 / 4, 1 / 16, 1 / 128])
            for span in spans.tolist():
                condition = Condition(variable, *span)
                yield Feature(condition.holds(), partial(self._word_condition, condition))

    def _of_pair(self, first: int, second: int) -> Iterator[Feature]:
        a, b = (self.scores[:, k].clip(-3, 3) * self._varies(k) for k in (first, second))
        # A change of spread alone does not move this.
        yield Feature(a * b - (a @ b) / len(a) * (a * a + b * b) / 2, str)

    def _varies(self, output: int) -> bool:
        return self.residuals[:, output].std() > 1e-5

    def _correlations(self, first: int, second: int) -> Array:
        a, b = (self.scores[:, k] - self._means(self.scores[:, k]) for k in (first, second))
        variances = self.weighing.sums(a * a) * self.weighing.sums(b * b)
        return self.weighing.sums(a * b) / np.sqrt(np.where(variances > 1e-12, variances, np.nan))

    def _means(self, values: Array) -> Array:
        return self.weighing.sums(values)[self.sample.labels]

    def _word_shift(self, position: int, output: int, prefix: str, amount: float) -> str:
        column, text = self.views.columns[position], prefix + _by_sign("lower", "higher", amount)
        if prefix or column.kind != "number":
            return text
        # The numbers were scaled, and only those far out were squeezed.
        known, scaled = np.isfinite(column.values), self.views.values[:, output]
        ends = [np.ptp(np.quantile(own[known], [0.05, 0.95])) for own in (column.values, scaled)]
        gap = np.diff(self.weighing.sums(self.residuals[:, output]))[0]
        if not (ends[1] and gap * amount > 0):
            return text
        return f"{text} by about {abs(gap) * ends[0] / ends[1] / known.mean():.2g} on average"

    def _word_condition(self, condition: Condition, amount: float) -> str:
        text = str(condition).removeprefix(f"{condition.variable.name} is ")
        return f"{text}: {arrow(self.weighing.sums(condition.holds()))}"


class _Flips(Statistic):
    """The best χ² in each family of features, when the bundles' sums take random signs."""

    tolerance = 1e-6

    def __init__(self, sums: tuple[Array, ...], favours: tuple[Array, ...]) -> None:
        self.sums, self.favours, self.width = np.hstack(sums), np.concatenate(favours), len(sums)
        self.starts = np.cumsum([0, *map(len, favours[:-1])])

    def __call__(self, labels: Array) -> Array:
        evidence = np.square((2.0 * labels.T - 1) @ self.sums) + self.favours
        return np.maximum.reduceat(evidence, self.starts, axis=1)


def _bundles(sample: Sample) -> sparse.csr_array:
    """Return the matrix that sums rows over independent bundles of whole groups and pairs."""
    unit, _, stratum = sample.units()
    _, stratum, sizes = np.unique(stratum, return_inverse=True, return_counts=True)
    together = np.where(sizes[stratum] == 2, len(stratum) + stratum, range(len(stratum)))
    bundle = (np.unique(together, return_inverse=True)[1] % _BUNDLES)[unit]
    return sparse.csr_array((np.ones(len(unit)), (bundle, range(len(unit)))))


def _by_sign(less: str, more: str, amount: float) -> str:
    return more if amount > 0 else less
