"""Far-tail permutation p-values by adaptive multilevel splitting."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from numbers import Integral, Real

import numpy as np
from scipy.special import stdtrit
from sklearn.utils import check_scalar

from .._parallel import stages
from .._random import draw_seed, stream
from .._types import Array
from ..design._schemes import Bernoulli, Exchange, Scheme, Tilted
from ._permutation import Permutation
from ._prepared import PreparedTest, columns_of, evaluate
from ._pvalue import PValue, clopper_pearson
from ._result import Result

# Plain permutations have resolved a p-value once this many of them reach the observed value.
_RESOLVED = 10
# How many levels in a row may find nothing above a tie before the climb is given up.
_PATIENCE = 4
_ACCEPTANCE = 0.35
# A chain of moves gives up to this many labellings to the next population, so few moves are
# wasted, as long as that leaves enough chains.
_STOPS, _ENOUGH_CHAINS = 4, 256
# Where even the smallest moves mostly fail, up to this many times as many are tried.
_MOST_RETRIES = 6


@dataclass(eq=False, repr=False)
class Splitting(Permutation):
    """Multilevel splitting, for permutation p-values far below 1 / n_resamples.

    Plain permutations run first, and their p-value stands if ten of them reach the observed
    statistic. Otherwise a population of labellings climbs to it [1]_. Some of its upper half swap
    labels at random without falling below the median, and four stops along each of those chains
    are the next population. Each level halves the probability, so 5σ takes under 50,000
    evaluations of the statistic, and is right within about a quarter.

    The result is an estimate. ``pvalue_interval_`` comes from the population's family tree, and
    widens when copies stay alike. If the climb stops early, at ``min_pvalue`` or on a tie with
    nothing in reach above it, the p-value is an upper bound. ``null_distribution_``, ``score()``
    and the p-values of single columns or members come from the plain permutations.

    Memory is two bytes for each row and labelling. With event weights or ``n_expected``, the
    moves keep to the law that the plain labellings are drawn from.

    Parameters
    ----------
    n_labellings : int, default=1024
        The size of the population. Four times as many halve the error.
    n_sweeps : int, default=8
        The moves tried along each chain at the tenth level. Deeper levels take more, and
        earlier ones fewer.
    min_pvalue : float, default=1e-15
        Stop on showing that p is about this small, or smaller.
    block_size : int, "auto" or None, default=None
        As in `Permutation`.

    See Also
    --------
    Permutation : Exact and faster, down to 1 / n_resamples.
    Asymptotic : Far tails at no cost, for a test that has a law.

    References
    ----------
    .. [1] Cérou and Guyader (2007). Adaptive multilevel splitting for rare event analysis.
       Stochastic Analysis and Applications 25, 417.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import EnergyTest
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 40))
    >>> test = EnergyTest(calibration="splitting", random_state=0).fit(X, Y + 1)
    >>> test.pvalue_ < 1e-5
    True
    """

    n_labellings: int = 1024
    _: KW_ONLY
    n_sweeps: int = 8
    min_pvalue: float = 1e-15
    block_size: int | str | None = None

    def for_score(self) -> Permutation:
        """Return the plain permutations, from which the score comes."""
        return Permutation(self.block_size)

    def calibrate(self, test: PreparedTest, n_resamples: int, seed: int) -> Result:
        """Permute, and climb to the observed statistic if that is not enough."""
        check_scalar(self.n_labellings, "n_labellings", Integral, min_val=64)
        check_scalar(self.n_sweeps, "n_sweeps", Integral, min_val=4)
        check_scalar(self.min_pvalue, "min_pvalue", Real, min_val=1e-300, max_val=1)
        pilot = super().calibrate(test, n_resamples, seed)
        assert pilot.pvalue is not None
        if pilot.kind == "enumeration" or round(pilot.pvalue.value * len(pilot.values)) > _RESOLVED:
            return pilot
        population = _Population(pilot, self.n_labellings, seed)
        pvalue, ending = self._climb(population)
        note = f"tail by splitting, {population.evaluations:,} evaluations{ending}"
        ladder = np.reshape(population.ladder, (-1, 2))
        return replace(pilot, pvalue=pvalue, kind="splitting", notes=(note,), ladder=ladder)

    def _climb(self, population: "_Population") -> tuple[PValue, str]:
        """Return the p-value, and the reason if the climb stopped short of the observed value."""
        least = max(self.min_pvalue, math.exp(-population.scheme.log_count) / 1e3)
        pvalue, barren = population.pvalue(), 0
        with stages("levels") as tick:
            while population.arrived.mean() < 1 / 8:
                if pvalue.value <= least:
                    return pvalue, f", stopped at p <= {least:.3g}"
                if barren == _PATIENCE:
                    return pvalue, ", stopped on a tie"
                population.split()
                # Steps shrink as 1/Z, and Z² grows with the depth.
                population.regrow(math.ceil(self.n_sweeps * (population.depth + 5) / 15))
                # On a plateau the tie-break alone would climb for ever, and prove nothing.
                barren = 0 if (population.values > population.level).any() else barren + 1
                if barren <= 1:
                    pvalue = population.pvalue()
                tick()
        return pvalue, ""


class _Population:
    """Labellings drawn from those above a level.

    Each carries an exponential variable that breaks ties, so that a discrete statistic can be
    halved like any other. Only the levels use it: all ties with the observed value count.
    """

    def __init__(self, pilot: Result, size: int, seed: int) -> None:
        self.statistic, labels, scheme = pilot.test.relabelling(seed)
        self.most_stops = int(np.clip(size // _ENOUGH_CHAINS, 1, _STOPS))
        size -= size % self.most_stops
        self.scheme, self.size, self.rng = scheme, size, (rng := stream(seed, "splitting"))
        self.n_rows, self.evaluations = len(labels), len(pilot.values)
        # Judged against the null draws alone, several values are a fixed function of a labelling.
        self.observed, self.reference = pilot.values[:1], pilot.values[1:]
        self.slack = self.statistic.tolerance + 1e-11 * np.abs(pilot.values).max(axis=0)
        self.target = self.statistic.reduce(self.observed, self.reference)[0]
        self.level, self.level_tie, self.depth, self.log_mass = -math.inf, 0.0, 0, 0.0
        self.ladder: list[tuple[float, float]] = []
        assert isinstance(scheme, Bernoulli | Exchange | Tilted)
        self.moves = _Redraws(scheme, rng) if isinstance(scheme, Bernoulli) else _Swaps(scheme, rng)
        self.labels = scheme.draw(draw_seed(rng), range(size))
        if scheme.unit is not None:
            self.labels = self.labels[np.unique(scheme.unit, return_index=True)[1]]
        self.values, self.family = self._evaluate(), np.arange(size)

    @property
    def arrived(self) -> Array:
        """Which labellings reach the observed value."""
        return self.values >= self.target

    def split(self) -> None:
        """Raise the level to the median, and keep some of the labellings above it."""
        ties = self._draw_ties()
        order = np.lexsort((ties, self.values))
        kept = order[self.size // 2 :]
        median = order[self.size // 2 - 1]
        self.level, self.level_tie = self.values[median], ties[median]
        # The expected share above an order statistic; the same +1 keeps a permutation p valid.
        self.log_mass += math.log((len(kept) + 1) / (self.size + 1))
        self.depth += 1
        self.ladder.append((self.level, math.exp(self.log_mass)))
        # On a plateau, only the rare labellings above it lead anywhere, and none may be lost.
        n_stops = 1 if np.mean(self.values > self.level) < 0.03 else self.most_stops
        parents = np.resize(self.rng.permutation(kept), self.size // n_stops)
        self.labels, self.family = self.labels.take(parents, axis=1), self.family[parents]
        self.values = self._level_ties(self.values[parents])

    def regrow(self, n_moves: int) -> None:
        """Move the survivors, and make a population of where each stops along its way."""
        stops, effort = [], np.clip(0.7 * _ACCEPTANCE / self.moves.acceptance, 1, _MOST_RETRIES)
        n_stops = self.size // len(self.values)
        ends = np.linspace(0, max(effort * n_moves, n_stops), n_stops + 1)
        for count in np.diff(ends.round().astype(int)):
            for _ in range(count):
                self._move()
            stops.append((self.labels.copy(), self.values.copy(), self.family))
        self.labels, self.values, self.family = map(np.hstack, zip(*stops, strict=True))

    def _move(self) -> None:
        """Swap some labels in each labelling, and undo that where it falls below the level."""
        ties = self._draw_ties()
        pairs, swapped = self.moves.propose(self.labels)
        self.labels[pairs] ^= swapped
        values = self._level_ties(self._evaluate())
        kept = (values > self.level) | ((values == self.level) & (ties > self.level_tie))
        self.labels[pairs] ^= swapped & ~kept
        self.values[kept] = values[kept]
        self.moves.adapt(kept[swapped.any(axis=0)])

    def pvalue(self) -> PValue:
        """Return the mass above the level, times the share of it that has arrived."""
        count = int(self.arrived.sum())
        if not self.depth:
            return PValue.from_ranks(np.append(self.target, self.values))
        mass, least = math.exp(self.log_mass), math.exp(-self.scheme.log_count)
        floor = max(mass / (self.size + 1), least)
        value = max(mass * (count + 1) / (self.size + 1), least)
        if count >= self.size / 8:
            factor = self._error_factor(self.family[self.arrived])
            low, high = value / factor, value * factor
        else:
            factor = self._error_factor(self.family)
            low, high = clopper_pearson(count, self.size)
            low, high = mass * low / factor, max(mass * high, least) * factor
        return PValue(value, math.log(value), (max(low, least), min(high, 1)), floor)

    def _error_factor(self, families: Array) -> float:
        """Return the half-width of a 95% interval, as a factor, from the first ancestors.

        The relative variance of the estimate is about the chance that two labellings share a
        first ancestor. Copies that stay alike survive together, which raises that chance.
        """
        kinship = float(np.square(np.bincount(families) / len(families)).sum())
        if kinship > 0.5:
            return math.exp(-self.log_mass)
        if_independent = (self.depth - 1) / self.size + 1 / len(families)
        variance = max(-math.log1p(-kinship), if_independent)
        return math.exp(stdtrit(1 / kinship - 1, 0.975) * math.sqrt(variance))

    def _evaluate(self) -> Array:
        self.evaluations += (count := self.labels.shape[1])
        draw = partial(_columns, self.scheme, self.labels)
        values = evaluate(self.statistic, draw, count, self.n_rows)
        return self.statistic.reduce(_snap(values, self.observed, self.slack), self.reference)

    def _level_ties(self, values: Array) -> Array:
        """Make values that are within rounding of the level equal to it."""
        slack = self.slack[0] if self.statistic.width == 1 else 1e-9
        return np.where(values < self.target, _snap(values, self.level, slack), values)

    def _draw_ties(self) -> Array:
        """Draw the tie-breaks afresh, given that each labelling is above the level."""
        floor = np.where(self.values == self.level, self.level_tie, 0)
        return floor + self.rng.exponential(size=len(floor))


class _Moves:
    """Changes to a few labels, whose number follows the share of them that is accepted.

    A move is reversible under the null, so accepting any that stays above a level keeps its law.
    """

    def __init__(self, rng: np.random.Generator, n_places: int, differing: float) -> None:
        # The mean number of places to try, from where one of them changes a labelling to half.
        self.rng, self.size, self.most = rng, n_places / 2, n_places / 2
        self.least = min(n_places / differing, self.most)
        #: The recent share of moves that were accepted.
        self.acceptance = _ACCEPTANCE

    def choose(self, places: Array, n_labellings: int) -> tuple[Array, Array]:
        """Return some of the places, and which of them each labelling tries."""
        # Places beyond these would cost time and hardly be used.
        count = min(len(places), max(round(3 * self.size), 128))
        chosen = self.rng.choice(places, count, replace=False)
        coins = np.frombuffer(self.rng.bytes(count * n_labellings), np.uint8).reshape(count, -1)
        return chosen, coins < round(256 * self.size / count)

    def adapt(self, accepted: Array) -> None:
        """Take larger moves if many were accepted, and smaller ones if few."""
        surplus = (accepted.sum() - _ACCEPTANCE * len(accepted)) / (len(accepted) + 1)
        self.acceptance += (_ACCEPTANCE + surplus - self.acceptance) / 4
        self.size = min(max(self.size * math.exp(2 * surplus), self.least), self.most)


class _Swaps(_Moves):
    """Units are paired at random within strata, and each labelling swaps each pair on a coin."""

    def __init__(self, scheme: Exchange | Tilted, rng: np.random.Generator) -> None:
        n, k = np.diff(scheme.bounds), scheme.quotas
        mixed = k * (n - k)
        self.chances, self.stratum = scheme.chances, np.repeat(np.arange(len(n)), n)
        place = np.arange(len(self.stratum)) - scheme.bounds[self.stratum]
        self.firsts = np.flatnonzero((place % 2 == 1) & (mixed > 0)[self.stratum]) - 1
        differing = (n // 2 * 2 * (mixed / np.maximum(n * (n - 1), 1))).sum()
        super().__init__(rng, len(self.firsts), differing)

    def propose(self, labels: Array) -> tuple[Array, Array]:
        """Return pairs of units (2, P), and where their labels change, as (P, labellings)."""
        units = np.argsort(self.stratum + self.rng.random(len(self.stratum)) / 2)
        firsts, tried = self.choose(self.firsts, labels.shape[1])
        pairs = units[np.stack([firsts, firsts + 1])]
        if self.chances is not None:
            # Metropolis's rule, from the chances that Y has the one unit and not the other.
            first, second = (self.chances[pairs] * (1 - self.chances[pairs[::-1]]))[..., None]
            uniform = self.rng.random(tried.shape, np.float32)
            tried &= np.where(labels[pairs[0]], uniform * first < second, uniform * second < first)
        return pairs, (labels[pairs[0]] ^ labels[pairs[1]]) & tried


class _Redraws(_Moves):
    """Each labelling draws some of its independent labels afresh."""

    def __init__(self, scheme: Bernoulli, rng: np.random.Generator) -> None:
        self.chances = chances = scheme.chances
        super().__init__(rng, len(chances), 2 * float(chances @ (1 - chances)))

    def propose(self, labels: Array) -> tuple[Array, Array]:
        """Return rows (1, P), and where their labels change, as (P, labellings)."""
        rows, tried = self.choose(np.arange(len(labels)), labels.shape[1])
        drawn = self.rng.random(tried.shape, np.float32) < self.chances[rows, None]
        return rows[None], (labels[rows] ^ drawn) & tried


def _snap(values: Array, anchor: Array | float, slack: Array | float) -> Array:
    return np.where(abs(values - anchor) <= slack, anchor, values)


def _columns(scheme: Scheme, labels: Array, indices: range) -> Array:
    return scheme.to_rows(columns_of(labels, indices))
