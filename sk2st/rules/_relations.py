"""Variables that follow how far a column is from what the others say of it."""

from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement, compress

import numpy as np

from .._parallel import blocks
from .._types import Array
from ..portfolio._bins import Coded, coded, normal_scores, quantile_bins, recode
from ..portfolio._evidence import largest
from ..samples import Rows
from ._variables import MIN_ROWS, Variable, each, name_of, tails

# Relations are fitted on this many of the shuffled rows, among this many columns.
_FITTED_ROWS, _MAX_COLUMNS, _MAX_TARGETS = 2048, 256, 24
_MAX_PREDICTORS, _MAX_FACTORS, _MAX_KEYS = 10, 4, 16


class Residual(Variable):
    """The tails of a number less its linear regression on others, all as normal scores."""

    family, plainness = "relation", 0.65

    def __init__(self, part: Coded, others: Sequence[Coded], residuals: Array) -> None:
        self.others, (codes, self.counts, _) = others, quantile_bins(residuals)
        spans = tails(self.counts, [*0.5 ** np.arange(1, 20)])
        super().__init__(part, codes, len(self.counts) + 1, spans)

    def broad(self, detail: int) -> Array:
        return tails(self.counts, [1 / 16, 1 / 4] if detail == 2 else [1 / 4])

    def text(self, low: int, high: int) -> str:
        return f"{self.name} is {'high' if low else 'low'} for its {_names(self.others)}"


class Misfit(Variable):
    """The rows that stray most from a nearly exact quadratic formula."""

    family, plainness = "relation", 0.65

    def __init__(self, part: Coded, others: Sequence[Coded], errors: Array) -> None:
        self.others, (codes, counts, _) = others, quantile_bins(errors)
        spans = tails(counts, [*0.7 ** np.arange(2, 40)])
        super().__init__(part, codes, len(counts) + 1, spans[spans[:, 0] > 0])

    def text(self, low: int, high: int) -> str:
        return f"{self.name} does not fit its {_names(self.others)}"


class Unusual(Variable):
    """The rows that lack the value which a category nearly always comes with."""

    family, plainness = "relation", 0.65

    def __init__(self, part: Coded, key: Coded, usual: Array) -> None:
        self.others = [key]
        super().__init__(part, (recode(key.codes, usual) == part.codes).view(np.uint8), 2, each(1))

    def text(self, low: int, high: int) -> str:
        return f"{self.name} is unusual for its {_names(self.others)}"


def relations(rows: Rows) -> list[Variable]:
    """Return the variables for the relations that the pooled rows show."""
    return [*_relations(rows.shared(coded))]


def _relations(parts: list[Coded]) -> Iterator[Variable]:
    numbers = [part for part in parts if not part.levels and len(part.counts) > 1]
    if len(numbers) > 1:
        # Regression needs several rows for each column.
        yield from _regressions(numbers[: min(_MAX_COLUMNS, max(len(parts[0].codes) // 8, 2))])
    for key in [part for part in parts if part.levels and part.counts[0] >= MIN_ROWS][:_MAX_KEYS]:
        for part in parts[: 4 * _MAX_KEYS]:
            if part.source != key.source and (usual := _usual_codes(part, key)) is not None:
                yield Unusual(part, key, usual)


def _regressions(numbers: list[Coded]) -> Iterator[Variable]:
    tables = [normal_scores(part.counts) for part in numbers]
    head = np.nan_to_num([t[p.codes[:_FITTED_ROWS]] for t, p in zip(tables, numbers, strict=True)])
    covariance = np.cov(head) + 1e-3 * np.eye(len(head))
    precision = np.linalg.inv(covariance)
    partial = abs(precision) / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
    np.fill_diagonal(partial, 0)
    unexplained = 1 / (precision.diagonal() * covariance.diagonal())
    for target in largest(-unexplained, _MAX_TARGETS):
        chosen = largest(partial[target], _MAX_PREDICTORS)
        chosen = chosen[partial[target, chosen] > max(3.5 * head.shape[1] ** -0.5, 0.1)]
        if not len(chosen):
            continue
        slopes = np.linalg.solve(covariance[np.ix_(chosen, chosen)], covariance[chosen, target])
        part, others = numbers[target], [numbers[j] for j in chosen]
        if len(part.counts) > 2:
            residuals = recode(part.codes, tables[target])
            for other, j, slope in zip(others, chosen, slopes, strict=True):
                residuals -= recode(other.codes, np.float32(slope) * tables[j])
            yield Residual(part, others, residuals)
        if unexplained[target] < 0.5 and (misfit := _misfit(part, others, unexplained[target])):
            yield misfit


def _misfit(part: Coded, others: list[Coded], unexplained: float) -> Misfit | None:
    """Fit the values as they are, robustly; return None unless that beats the scores by far."""
    factors = range(1, min(len(others), _MAX_FACTORS) + 1)
    terms = [(0, j) for j in range(len(others) + 1)] + [*combinations_with_replacement(factors, 2)]
    first, second = np.transpose(terms)
    columns = [own.values for own in (part, *others)]
    head = np.array([column[:_FITTED_ROWS] for column in columns])
    head = head[:, np.isfinite(head).all(axis=0)][:, : _FITTED_ROWS // 2]
    if head.shape[1] < 5 * len(terms):
        return None
    centres = np.median(head, axis=1, keepdims=True)
    units = np.quantile(abs(head - centres), 0.9, axis=1, keepdims=True)
    if not units.all():
        return None

    def standardised(values: Array) -> tuple[Array, Array]:
        values = np.clip((values - centres) / units, -1e12, 1e12)
        target, values[0] = values[0].copy(), 1
        return target, values

    target, values = standardised(head)
    design = values[first] * values[second]
    weights = 1 / (np.square(design).sum(axis=0) + target**2)
    for _ in range(8):
        gram = (design * weights) @ design.T
        gram += 1e-12 * np.diag(gram.diagonal() + gram[0, 0])
        slopes = np.linalg.solve(gram, design @ (weights * target))
        errors = np.square(target - slopes @ design)
        weights = 1 / (errors + max(np.median(errors), 1e-16))
    if np.quantile(errors, 0.8) > 0.1 * unexplained * np.quantile(target**2, 0.8):
        return None
    form, misfits = np.zeros((len(columns),) * 2), np.empty(len(part.codes), np.float32)
    form[first, second] = slopes
    for block in blocks(len(misfits), 8192):
        target, values = standardised(np.array([column[block] for column in columns]))
        errors = abs(target - np.einsum("ij,ij->j", form.T @ values, values))
        # What rounding could explain is no misfit.
        rounding = 1e-5 * (1 + abs(target) + abs(centres / units).max())
        misfits[block] = np.where(errors < rounding, 0, np.minimum(errors, 1e30))
    used = abs(form + form.T).max(axis=0)[1:] > 0.01
    return Misfit(part, [*compress(others, used)] or others, misfits)


def _usual_codes(part: Coded, key: Coded) -> Array | None:
    """Return the commonest code for each category of the key, if that nearly decides it."""
    n_codes = len(part.counts) + 1
    for rows in slice(_FITTED_ROWS), slice(None):
        pairs = key.codes[rows].astype(np.int64) * n_codes + part.codes[rows]
        pairs, counts = np.unique(pairs, return_counts=True)
        order = np.argsort(counts, kind="stable")
        usual, most = np.zeros((2, len(key.counts)), np.int64)
        usual[pairs[order] // n_codes] = pairs[order] % n_codes
        most[pairs[order] // n_codes] = counts[order]
        # A category's first row agrees with itself, and says nothing.
        wrong, tried = counts.sum() - most.sum(), counts.sum() - np.count_nonzero(most)
        if wrong >= 0.25 * tried * (1 - part.counts.max() / len(part.codes)):
            return None
    return usual if wrong >= MIN_ROWS else None


def _names(parts: Sequence[Coded]) -> str:
    names = [name_of(part) for part in parts[:3]]
    return ", ".join(names) + (", etc." if parts[3:] else "")
