"""An upper limit on the number of signal events in the data, by the CLs rule."""

from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import check_scalar

from .._parameters import check_positive, check_share
from .._random import draw_seed, stream
from .._types import Array, RandomStateLike
from ..calibration._reference import Reference, read_reference
from ..calibration._sources import like
from ..learned._nuisances import RateNuisance, read_nuisances
from ..learned._shape_shift import ShapeShift
from ..samples import Rows, pool
from ..samples._encoding import encode_rows
from ._discovery import BAND
from ._sources import draw_simulation, length, read_source

_MOST_BINS, _SIGNAL_ROWS = 16, 20_000
# This share of the simulated rows chooses the bins, and the others are counted in them.
_CHOOSING = 0.25
# A deficit counts as no rarer than this, since the toys could not resolve CLs beyond it.
_RAREST_DEFICIT = 0.02


class UpperLimit(NamedTuple):
    """The most signal events that the data allow, from `upper_limit`.

    Attributes
    ----------
    observed : float
        The limit on the signal's Poisson mean.
    expected : float
        Its median if there is no signal.
    band : tuple of float
        The range of the central 68% of such limits.
    confidence : float
        The confidence level.

    See Also
    --------
    upper_limit : Makes one.

    Examples
    --------
    >>> from sk2st.power import UpperLimit
    >>> print(UpperLimit(25.3, 21.0, (15.1, 29.6), 0.95))
    at most 25.3 signal events at 95% CLs; expected 21.0 (68% band 15.1 to 29.6)
    """

    observed: float
    expected: float
    band: tuple[float, float]
    confidence: float

    def __str__(self) -> str:
        return (
            f"at most {self.observed:.1f} signal events at {100 * self.confidence:g}% CLs; "
            f"expected {self.expected:.1f} (68% band {self.band[0]:.1f} to {self.band[1]:.1f})"
        )


def upper_limit(
    X: Any,
    Y: Any,
    signal: Any,
    *,
    n_expected: float,
    sample_weight: Any = None,
    nuisances: Any = None,
    confidence: float = 0.95,
    n_toys: int = 50_000,
    random_state: RandomStateLike = None,
) -> UpperLimit:
    """Set a CLs upper limit on the events of a stated signal in Y, over the background of X.

    A tree cuts the space into bins by the ratio of signal to background. The statistic is the sum
    of the bins' excesses that best measures the signal, given the Poisson noise, the reference's
    own noise and the nuisances. Its law comes from toy counts, in which those last two are drawn
    afresh. A signal shaped like the background leaves one bin, and so a counting experiment.

    Parameters
    ----------
    X, Y : array-like or data frame
        The reference and the data. Y may be empty.
    signal : callable, scipy distribution or table
        Where signal events come from, as ``data`` in `estimate_power`.
    n_expected : float
        The mean number of background events.
    sample_weight : array-like, optional
        X's event weights.
    nuisances : list of RateNuisance and ShapeNuisance, optional
        What is uncertain about the background. They do not change the signal.
    confidence : float, default=0.95
        The limit is where CLs [1]_ falls to one minus this.
    n_toys : int, default=50_000
        The toys for each number of events that is tried.
    random_state : int, RandomState, Generator or None, default=None
        One seed gives one result.

    Returns
    -------
    UpperLimit
        The ``observed`` and the ``expected`` limit.

    See Also
    --------
    required_events : How many events a discovery needs.

    References
    ----------
    .. [1] Read (2002). Presentation of search results: the CLs technique. Journal of Physics G
       28, 2693.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.stats import norm
    >>> from sk2st.power import upper_limit
    >>> X, Y = np.split(np.random.default_rng(0).exponential(size=22_000), [20_000])
    >>> 10 < upper_limit(X, Y, norm(3, 0.15), n_expected=2000, random_state=0).expected < 20
    True
    """
    n_expected, seed = check_positive(n_expected, "n_expected"), draw_seed(random_state)
    size = 1 - check_share(confidence, "confidence")
    check_scalar(n_toys, "n_toys", Integral, min_val=1000)
    reference, source = (
        Reference.of(read_reference(X, sample_weight, seed)),
        read_source(signal, "signal"),
    )
    drawn = draw_simulation(source, int(min(length(source), _SIGNAL_ROWS)), stream(seed, "signal"))
    counting = _count(reference, Y, *drawn, n_expected, read_nuisances(nuisances, n_expected), seed)
    toys = _Toys(counting, n_toys, seed)

    def limit(quantile: float | None) -> float:
        cls, high = partial(toys.cls, quantile), 3.0
        while cls(high) > size:
            high *= 2
        return brentq(lambda mean: cls(mean) - size, 0, high, rtol=1e-3)

    # Sorted, since the noise of the toys can swap limits that are nearly equal.
    low, median, high = sorted(map(limit, BAND))
    return UpperLimit(limit(None), median, (low, high), confidence)


class _Counting(NamedTuple):
    """A binned search."""

    observed: Array
    background: Array
    #: The signal's share of each bin.
    signal: Array
    #: The background's errors from the reference's finite size, as (bins, sources).
    noise: Array
    #: The change in its logarithm for one σ of each nuisance, as (bins, nuisances).
    slopes: Array


def _count(
    reference: Reference,
    Y: Any,
    signal: Any,
    signal_weight: Any,
    n_expected: float,
    nuisances: Any,
    seed: int,
) -> _Counting:
    """Choose the bins, and fill them."""
    tables = [reference.rows.table, like(reference.rows, signal, "The signal's rows").table]
    table, is_signal = pool(*tables)
    n_x, n_simulated = len(reference.rows), len(is_signal)
    numbers = encode_rows(Rows(pool(table, Y)[0] if len(Y) else table))
    own = np.ones(n_simulated - n_x) if signal_weight is None else np.asarray(signal_weight, float)
    masses = np.concatenate([reference.masses, own / own.sum()])
    chooses = stream(seed, "bins").random(n_simulated) < _CHOOSING
    # A cut must gain more than noise could, which is about 1 / rows for each of many tries.
    tree = DecisionTreeClassifier(
        max_leaf_nodes=_MOST_BINS,
        min_samples_leaf=10,
        min_impurity_decrease=5 * (masses @ masses) / _CHOOSING / 2,
        random_state=0,
    ).fit(numbers[:n_simulated][chooses], is_signal[chooses], abs(masses[chooses]))
    leaves, bins = np.unique(tree.apply(numbers), return_inverse=True)
    of_x, of_signal, of_y = np.split(bins, [n_x, n_simulated])
    in_x, in_signal = (part / part.sum() for part in np.split(masses * ~chooses, [n_x]))
    total = partial(np.bincount, minlength=len(leaves))
    # A bin that no simulated row reached may still expect about one of them.
    share = np.maximum(total(of_x, in_x), in_x @ in_x)
    squares = total(of_x, np.square(in_x / np.where(in_x > 0, reference.shares, 1)))
    errors = np.diag(np.sqrt(np.maximum(squares, (in_x @ in_x) ** 2)))
    slopes = np.zeros((len(leaves), len(nuisances)))
    for k, nuisance in enumerate(nuisances):
        if isinstance(nuisance, RateNuisance):
            slopes[:, k] = nuisance.slope
        else:
            shift = ShapeShift(*nuisance.samples(reference.rows, reference.weights))
            means = total(of_x, in_x * shift(reference.rows.values)) / share
            slopes[:, k] = means - share @ means
    # The reference is scaled to the expected count, so only its shape is noisy.
    noise = n_expected * (errors - np.outer(share, errors.sum(axis=0)))
    signal = np.maximum(total(of_signal, in_signal), 0)
    return _Counting(total(of_y), n_expected * share, signal / signal.sum(), noise, slopes)


class _Toys:
    """Toy counts of a binned search."""

    def __init__(self, counting: _Counting, count: int, seed: int) -> None:
        self.counting, self.seed, rng = counting, seed, stream(seed, "limit")
        _, background, _, noise, slopes = counting
        noisy = np.maximum(background + rng.normal(size=(count, len(noise))) @ noise.T, 0)
        self.counts = rng.poisson(
            noisy * np.exp(rng.normal(size=(count, slopes.shape[1])) @ slopes.T)
        )
        errors = np.hstack([noise, background[:, None] * slopes])
        self.covariance = np.diag(background) + errors @ errors.T

    def cls(self, quantile: float | None, mean: float) -> float:
        """Return CLs for a mean signal: of the data, or of a quantile of background alone."""
        signal = self.counting.signal
        weights = np.linalg.solve(self.covariance + np.diag(mean * signal), signal)
        added = stream(self.seed, "signal counts").poisson(mean * signal, self.counts.shape)
        without, with_signal = self.counts @ weights, (self.counts + added) @ weights
        value = np.quantile(without, quantile or _RAREST_DEFICIT, method="lower")
        if quantile is None:
            value = np.maximum(value, self.counting.observed @ weights)
        value += 1e-9 * abs(value)
        return np.mean(with_signal <= value) / np.mean(without <= value)
