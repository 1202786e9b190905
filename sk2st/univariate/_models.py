"""The forms that a model can take, read into one."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from .._types import Array
from ..calibration._pvalue import TINY
from ..calibration._sources import draw_rows
from ..samples import Rows
from ..samples._tables import as_columns, as_table
from ._binning import read_bins

Sampler = Callable[[int, np.random.Generator], Any]

#: Stands for the logarithm of a probability of 0, which keeps a statistic finite.
LOG_RULED_OUT = np.log(TINY)


@dataclass(frozen=True)
class Model:
    """A law with nothing left to fit: a sampler, and in one dimension perhaps its functions."""

    sampler: Sampler
    cdf: Any = None
    sf: Any = None
    logcdf: Any = None
    logsf: Any = None
    ppf: Any = None
    pmf: Any = np.zeros_like

    @property
    def is_continuous(self) -> bool:
        """Whether there is a distribution function, and it does not jump at the median."""
        return self.cdf is not None and not self.pmf(self.ppf(0.5)) > 0

    def log_tails(self, values: Array) -> tuple[Array, Array]:
        """Return the log probabilities of falling below each value, and of falling above it."""
        return _log_tail(self.cdf, self.logcdf, values), _log_tail(self.sf, self.logsf, values)

    def check_cdf(self, values: Array, rng: np.random.Generator) -> None:
        """Refuse a distribution function that is no probability at the data or at its own draws."""
        values = np.append(values, self.sampler(100, rng))
        probabilities = self.cdf(values)
        worst = np.argmax(abs(probabilities - 0.5))
        if not -1e-9 <= probabilities[worst] <= 1 + 1e-9:
            raise ValueError(
                f"The model's cdf leaves [0, 1]: at {values[worst]:.4g} it is "
                f"{probabilities[worst]:.4g}. Circular distributions such as vonmises do that. "
                "Centre the angles on the model's loc, or pass the model as a sampler: "
                "lambda n, rng: model.rvs(size=n, random_state=rng)."
            )

    def draw(self, n: int, rng: np.random.Generator) -> Rows:
        """Return ``n`` simulated rows."""
        rows = as_rows(self.sampler(n, rng), "The model's sample")
        if len(rows) != n:
            raise ValueError(
                f"The model was asked for {n} rows but gave {len(rows)}. A sampler is called as "
                "sampler(n, rng), and returns n rows."
            )
        return rows


@dataclass(frozen=True)
class Family:
    """Models with free parameters, and the way to estimate them."""

    build: Callable[..., Any]
    estimate: Callable[[Any], Any]

    def fit(self, rows: Rows) -> tuple[Model, Any]:
        """Return the model that fits some rows, and its parameters."""
        one_column = rows.n_features == 1
        parameters = self.estimate(np.asarray(rows.table)[:, 0] if one_column else rows.table)
        if isinstance(parameters, Mapping):
            return as_model(self.build(**parameters)), parameters
        arguments = parameters if isinstance(parameters, tuple | list) else [parameters]
        return as_model(self.build(*arguments)), parameters


def as_rows(data: Any, name: str) -> Rows:
    """Read one sample, of which a vector is one column."""
    return Rows(as_columns(as_table(data, name)))


def as_family(model: Any, estimate: Any) -> Family | None:
    """Return the family that the arguments describe, or None if the model is fixed."""
    if estimate is not None:
        if not (callable(model) and callable(estimate)):
            raise TypeError(
                "With estimate, a function from data to parameters, model must make a "
                "distribution or a sampler from those parameters: pass scipy.stats.norm, for "
                "instance, and not norm(0, 1)."
            )
        return Family(model, estimate)
    if isinstance(model, stats.rv_discrete) and model.numargs:
        raise ValueError(
            "scipy cannot fit a discrete family. Give its parameters, as in poisson(3), or a way "
            "to estimate them, as in estimate=numpy.mean."
        )
    is_free = callable(model) and hasattr(model, "fit") and hasattr(model, "rvs")
    return (
        Family(model, model.fit) if is_free and not isinstance(model, stats.rv_histogram) else None
    )


def as_model(model: Any) -> Model:
    """Read a scipy distribution, of either generation, or a sampler."""
    sampler = partial(draw_rows, model)
    if hasattr(model, "icdf"):
        read = _read_random_variable(model, sampler)
    elif hasattr(model, "ppf"):
        pmf = getattr(model, "pmf", np.zeros_like)
        read = Model(sampler, model.cdf, model.sf, model.logcdf, model.logsf, model.ppf, pmf)
    elif hasattr(model, "rvs") or (callable(model) and not _is_method_of_distribution(model)):
        return Model(sampler)
    else:
        raise TypeError(
            "model must be a scipy distribution itself, such as norm(0, 1), a function "
            f"sampler(n, rng), or expected counts; got {model!r}."
        )
    median = read.ppf(0.5)
    if np.ndim(median) or np.isnan(median):
        raise ValueError(
            "The distribution's parameters must be single, valid numbers. If they were fitted, "
            "check that the data vary and lie in the family's support."
        )
    return read


def is_counts(model: Any) -> bool:
    """Tell whether a model is a table of expected counts."""
    return isinstance(model, Mapping | list | tuple) or hasattr(model, "__array__")


def tally(rows: Rows, model: Any, bins: Any) -> tuple[Array, Array]:
    """Return the counts of one column, and the probabilities, in a model's own bins."""
    if hasattr(model, "keys") and np.ndim(bins) == 0:
        model = dict(model)
        seen = Counter(np.asarray(rows.table)[:, 0].tolist())
        if unknown := [value for value in seen if value not in model]:
            raise ValueError(
                f"X holds {unknown[0]!r}, for which the model has no expected count. Add it, "
                "with a count of 0 if it should never occur."
            )
        counts, expected = np.array([seen[key] for key in model]), np.array([*model.values()])
    else:
        expected, cuts = np.asarray(model), read_bins(bins)
        if not isinstance(cuts, np.ndarray) or expected.shape != (len(cuts) - 1,):
            raise ValueError(
                "An array as the model holds expected counts, and needs ChiSquareTest(bins=edges) "
                "with one more edge than counts. X holds the values, not their counts. For "
                "categories, pass a dict."
            )
        cells = cuts.searchsorted(rows.values[:, 0], side="right")
        counts = np.bincount(cells, minlength=len(cuts) + 1)[1:-1]
        if counts.sum() < len(rows):
            raise ValueError(
                f"{len(rows) - counts.sum()} values of X lie outside the bins, where the model "
                "says nothing. Drop them, or add bins that reach -inf or inf."
            )
    if not (np.isfinite(expected).all() and (expected >= 0).all() and expected.any()):
        raise ValueError("Expected counts must be finite and not negative, and not all 0.")
    return counts, expected / expected.sum(dtype=np.float64)


def _read_random_variable(model: Any, sampler: Sampler) -> Model:
    """Read a distribution of scipy's second generation, such as ``Normal()``."""
    if isinstance(model, type):
        raise TypeError(
            f"scipy cannot fit {model.__name__}. Give its parameters, as in Normal(mu=0, sigma=1), "
            'or a way to estimate them, as in estimate=lambda x: {"mu": x.mean()}.'
        )
    # The density tells a discrete variable, since pmf recurses for ever on a transformed one.
    if not all(np.isinf(model.pdf(model.icdf(q))).all() for q in (0.3, 0.7)):
        return Model(sampler, model.cdf, model.ccdf, model.logcdf, model.logccdf, model.icdf)
    # scipy interpolates a discrete distribution function between integers.
    cdf, sf = partial(_at_integers, model.cdf), partial(_at_integers, model.ccdf)
    return Model(sampler, cdf, sf, ppf=model.icdf, pmf=model.pmf)


def _at_integers(tail: Callable[[Array], Array], x: Array) -> Array:
    return tail(np.floor(x))


def _log_tail(tail: Any, log_tail: Any, values: Array) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(tail(values))
        # scipy's logarithmic forms can be far slower, so they serve only past underflow.
        if (far := logs < LOG_RULED_OUT).any():
            logs[far] = log_tail(values[far])
    return np.where(np.isfinite(logs), logs, LOG_RULED_OUT)


def _is_method_of_distribution(function: Any) -> bool:
    return hasattr(getattr(function, "__self__", None), "cdf")
