"""The cross-entropy test of Roca et al. (2023) for t-SNE and UMAP embeddings."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any, NoReturn, cast

import numpy as np
from scipy import sparse
from sklearn.utils import check_array, check_scalar

from .._estimators import seeded_clone
from .._parameters import check_option, check_positive, check_size
from .._random import stream
from .._types import Array
from ..base import BaseTwoSampleTest
from ..base._procedure import Single
from ..calibration import Procedure, Result, Statistic
from ..geometry._duplicates import distinct_rows
from ..geometry._neighbors import nearest_neighbors
from ..samples import Rows, Sample, pool
from ..univariate._kolmogorov_smirnov import KolmogorovSmirnov
from ._entropies import default_embedding, tsne_entropies, umap_entropies

_PERPLEXITY, _N_NEIGHBORS = 30.0, 15


@dataclass(frozen=True, eq=False)
class _Layout:
    """Some rows in an embedding."""

    seed: int
    transformer: Any
    #: The shuffled rows, and where each was in the input.
    values: Array
    positions: Array
    #: In input order, as are the cross entropies.
    coordinates: Array
    entropies: Array


@dataclass(eq=False, repr=False)
class CrossEntropyTest(BaseTwoSampleTest):
    """The cross-entropy test of two samples in one t-SNE or UMAP embedding.

    Each row gets the cross entropy between its similarities to its neighbours in the data and in
    the embedding [1]_. The statistic is the Kolmogorov-Smirnov distance between the two samples'
    cross entropies. It sees a sample that favours tighter or looser parts of the map, such as a
    new or expanded population of cells. It misses mass that moves between clusters of the same
    shape, and so even a large shift of a whole sample: pair it with `MMDTest`.

    The embedding takes most of the time. After it and a neighbour search, time grows as
    rows × (neighbours + resamples), and memory as rows × neighbours.

    Parameters
    ----------
    embedding : array-like, pair of them, transformer or None, default=None
        The coordinates of the pooled rows in input order, or as a tuple (X's, Y's); or a
        transformer with ``fit_transform``, such as ``umap.UMAP()``. Coordinates must come from
        one embedding of both samples that did not see their labels. None runs scikit-learn's
        t-SNE, for either method, on up to 50,000 rows.
    method : {"tsne", "umap"}, default="tsne"
        Whose similarities and cross entropy to use.
    perplexity : float, default=30.0
        For t-SNE, which takes three times as many neighbours. The default shrinks to fit.
    n_neighbors : int, default=15
        For UMAP. The default shrinks to fit.
    a, b : float, default=1.577 and 0.895
        UMAP's similarity 1 / (1 + a d^2b). The defaults are those of ``min_dist=0.1``.
    calibration, n_resamples, random_state, n_jobs, verbose
        As in `BaseTwoSampleTest`, which also lists the results.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_rows, n_dimensions)
        The coordinates of the pooled rows, in input order.
    cross_entropy_ : ndarray of shape (n_rows,)
        Their cross entropies. Equal rows get their mean.

    See Also
    --------
    cross_entropy_table : All pairs of several samples in one embedding.
    DiscrepancyLocalizer : Says which populations differ.

    References
    ----------
    .. [1] Roca et al. (2023). A cross entropy test allows quantitative statistical comparison of
       t-SNE and UMAP representations. Cell Reports Methods.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import CrossEntropyTest
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 150, 4))
    >>> Y[:75] *= 0.2
    >>> coordinates = np.vstack([X, Y])[:, :2]
    >>> CrossEntropyTest(coordinates, random_state=0).fit(X, Y).pvalue_
    0.001
    """

    embedding: Any = None
    _: KW_ONLY
    method: str = "tsne"
    perplexity: float = _PERPLEXITY
    n_neighbors: int = _N_NEIGHBORS
    a: float = 1.577
    b: float = 0.895

    def procedure(self) -> Procedure:
        """Return the procedure, which lays out the pooled rows."""
        against = _refuse_new_rows if self._has_coordinates() else None
        return Single(
            self, self._lay_out_all, self._entropies, self._adopt, against_reference=against
        )

    # Coordinates come in input order, which a sample knows and its shuffled rows do not.

    def _lay_out_all(self, sample: Sample, seed: int) -> _Layout:
        check_option(self.method, "method", ["tsne", "umap"])
        check_scalar(self.perplexity, "perplexity", Real, min_val=1)
        check_scalar(self.n_neighbors, "n_neighbors", Integral, min_val=2)
        for name in ("perplexity", "a", "b"):
            check_positive(getattr(self, name), name)
        if self._has_coordinates():
            return self._lay_out(sample, self._coordinates(sample), None, seed)
        return self._embed(sample, seed)

    def _entropies(self, state: _Layout, sample: Sample) -> Statistic:
        if sample.rows.values is state.values:
            return _OfEntropies(state, state.positions)
        first, codes = distinct_rows(np.vstack([state.values, sample.rows.values]))
        if first[-1] < len(state.values):
            # Fitted rows, as in a bootstrap, keep their entropies.
            return _OfEntropies(state, state.positions[first[codes[len(state.values) :]]])
        if self._has_coordinates():
            _refuse_new_rows()
        if not hasattr(state.transformer, "transform"):
            return _OfEntropies(self._embed(sample, state.seed), sample.positions)
        coordinates = state.transformer.transform(sample.rows.table)
        layout = self._lay_out(sample, coordinates, state.transformer, state.seed)
        return _OfEntropies(layout, sample.positions)

    def _describe(self, result: Result) -> None:
        layout = cast(_OfEntropies, result.test.statistic).layout
        self.embedding_, self.cross_entropy_ = layout.coordinates, layout.entropies

    def _has_coordinates(self) -> bool:
        return self.embedding is not None and not hasattr(self.embedding, "fit_transform")

    def _fit_perplexity(self, n_rows: int) -> float:
        if self.perplexity == _PERPLEXITY:
            return min(_PERPLEXITY, max((n_rows - 1) / 3, 1))
        check_size(self.perplexity, "perplexity", n_rows - 1, n_rows)
        return self.perplexity

    def _coordinates(self, sample: Sample) -> Array:
        """Return the user's coordinates in the order of the shuffled rows."""
        given, paired = self.embedding, isinstance(self.embedding, tuple)
        paired |= isinstance(given, list) and len(given) == 2
        if isinstance(given, str) or not hasattr(given, "__len__") or (paired and len(given) != 2):
            raise ValueError(
                "embedding must be coordinates, a tuple of X's and Y's, a transformer with "
                f"fit_transform, or None; got {given!r}."
            )
        sizes = [len(part) for part in given] if paired else [len(given)]
        if sizes != ([sample.n_x, sample.n_y] if paired else [len(sample)]):
            raise ValueError(
                f"embedding has {' and '.join(map(str, sizes))} rows, but the samples have "
                f"{sample.n_x} and {sample.n_y}. Give coordinates for every row of both, in input "
                "order; or a transformer, if rows are to be split or drawn."
            )
        if paired:
            return _checked(pool(*given)[0])[np.argsort(np.concatenate(sample.series()))]
        return _checked(given)[sample.positions]

    def _embed(self, sample: Sample, seed: int) -> _Layout:
        values = sample.rows.values
        if self.embedding is None:
            first, codes = distinct_rows(values)
            # Equal rows are laid out once, and may leave too few for the perplexity.
            n_rows = len(first) if self.perplexity == _PERPLEXITY else len(values)
            perplexity = min(self._fit_perplexity(n_rows), len(first) - 1)
            coordinates = default_embedding(values[first], perplexity, seed)[codes]
            return self._lay_out(sample, coordinates, None, seed)
        transformer = seeded_clone(self.embedding, stream(seed, "embedding"))
        coordinates = transformer.fit_transform(sample.rows.table)
        return self._lay_out(sample, coordinates, transformer, seed)

    def _lay_out(self, sample: Sample, coordinates: Any, transformer: Any, seed: int) -> _Layout:
        """Find the cross entropies, given the coordinates of the shuffled rows."""
        values, coordinates = sample.rows.values, _checked(coordinates)
        search = partial(nearest_neighbors, values, seed=seed, device=sample.rows.device)
        if self.method == "tsne":
            perplexity = self._fit_perplexity(len(values))
            found = search(min(int(3 * perplexity), len(values) - 1))
            entropies = tsne_entropies(*found, coordinates, perplexity)
        else:
            if self.n_neighbors != _N_NEIGHBORS:
                check_size(self.n_neighbors, "n_neighbors", len(values) - 1, len(values))
            found = search(min(self.n_neighbors, len(values) - 1))
            entropies = umap_entropies(*found, coordinates, self.a, self.b)
        # An embedding of X stacked above Y may have parted equal rows by sample.
        _, codes = distinct_rows(values)
        entropies = (np.bincount(codes, entropies) / np.bincount(codes))[codes]
        arrays = map(sample.in_input_order, (coordinates, entropies))
        return _Layout(seed, transformer, values, sample.positions, *arrays)


class _OfEntropies(KolmogorovSmirnov):
    """The statistic of some rows of a layout."""

    def __init__(self, layout: _Layout, rows: Array) -> None:
        super().__init__(layout.entropies[rows, None])
        self.layout = layout


def _refuse_new_rows(*_: Any) -> NoReturn:
    raise ValueError(
        "CrossEntropyTest has only the fitted rows' coordinates, so it cannot place others, such "
        "as toys or new samples. Pass a transformer as embedding."
    )


def _checked(coordinates: Any) -> Array:
    if sparse.issparse(coordinates):
        coordinates = Rows(coordinates.tocsr()).values
    matrix = check_array(coordinates, dtype=np.float64, ensure_2d=False, input_name="embedding")
    return matrix.reshape(len(matrix), -1)
