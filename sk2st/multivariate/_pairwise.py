"""The cross-entropy test for every pair of several samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

from .._parallel import workers
from .._random import draw_seed
from .._text import aligned, as_lines
from .._types import Array
from ..base._several import by_name, pvalue_columns, read_several
from ..calibration._base import resamples_for
from ..calibration._names import as_calibration
from ..univariate import KolmogorovSmirnovTest
from ._cross_entropy import CrossEntropyTest


@dataclass(frozen=True, eq=False)
class CrossEntropyTable:
    """The result of `cross_entropy_table`; print it for the table.

    Attributes
    ----------
    names : list
        The samples' names.
    results : dict of columns
        For each pair: ``first``, ``second``, the Kolmogorov-Smirnov ``statistic``, its
        ``local_pvalue``, and Holm's ``adjusted_pvalue``.
    cross_entropies, embeddings : dict
        Each sample's cross entropies and coordinates, in input order.

    See Also
    --------
    cross_entropy_table : Makes a table.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import CrossEntropyTest, cross_entropy_table
    >>> samples = np.random.default_rng(0).normal(size=(3, 50, 2))
    >>> table = cross_entropy_table(samples, CrossEntropyTest(np.vstack(samples)))
    >>> table.distances.shape, table.linkage.shape
    ((3, 3), (2, 4))
    """

    names: list[Any]
    results: dict[str, Any]
    cross_entropies: dict[Any, Array]
    embeddings: dict[Any, Array]

    @property
    def distances(self) -> Array:
        """The square matrix of the statistics."""
        return squareform(self.results["statistic"])

    @property
    def linkage(self) -> Array:
        """The complete linkage of those distances, for `scipy.cluster.hierarchy.dendrogram`."""
        return linkage(self.results["statistic"], "complete")

    def __str__(self) -> str:
        rows = [
            (f"{a} against {b}", f"{statistic:.3f}", f"{local:.3g}", f"{adjusted:.3g}")
            for a, b, statistic, local, adjusted in zip(*self.results.values(), strict=True)
        ]
        return as_lines(aligned([("", "statistic", "local p", "adjusted p"), *rows]))


def cross_entropy_table(
    samples: Mapping[Any, Any] | Sequence[Any], test: CrossEntropyTest | None = None
) -> CrossEntropyTable:
    """Run the cross-entropy test on every pair of several samples.

    The samples share one embedding [1]_, and the p-values are adjusted by Holm's rule.

    Parameters
    ----------
    samples : dict or list of array-like
        Two or more samples of independent rows, with the same columns.
    test : CrossEntropyTest, optional
        The embedding, the method and the calibration. Coordinates cover the samples stacked in
        order. Resamples are raised until p = 0.01 is in reach after Holm's correction.

    Returns
    -------
    CrossEntropyTable
        The p-values, and the distances for a dendrogram.

    See Also
    --------
    CrossEntropyTest : For two samples, also with groups.
    sk2st.plot.DendrogramDisplay : Draws the table as a tree.

    References
    ----------
    .. [1] Roca et al. (2023). A cross entropy test allows quantitative statistical comparison of
       t-SNE and UMAP representations. Cell Reports Methods.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.decomposition import PCA
    >>> from sk2st import CrossEntropyTest, cross_entropy_table
    >>> A, B, C = np.random.default_rng(0).normal(size=(3, 100, 4))
    >>> test = CrossEntropyTest(PCA(2), random_state=0)
    >>> table = cross_entropy_table({"a": A, "b": B, "tight": C / 3}, test)
    >>> table.results["adjusted_pvalue"] < 0.01
    array([False,  True,  True])
    """
    test = CrossEntropyTest() if test is None else test
    if not isinstance(test, CrossEntropyTest):
        raise TypeError(f"test must be a CrossEntropyTest; got {test!r}. See also compare_many.")
    named = by_name(samples)
    sizes = [np.shape(table)[0] if np.shape(table) else 0 for table in named.values()]
    if len(sizes) < 2 or min(sizes) < 2:
        raise ValueError(f"samples must hold at least 2 samples of at least 2 rows; got {sizes}.")
    if not test.n_resamples or as_calibration(test.calibration).draws_rows:
        raise ValueError("The table needs n_resamples above 0, and a calibration other than toys.")
    seed = draw_seed(test.random_state)
    sample = read_several(*named.values(), seed=seed)
    with workers(test.n_jobs, test.verbose):
        layout = test.procedure().prepare(sample, seed).state
    entropies, embeddings = (
        dict(zip(named, np.split(array, np.cumsum(sizes)[:-1]), strict=True))
        for array in (layout.entropies, layout.coordinates)
    )
    pairs = list(combinations(named, 2))
    ks = KolmogorovSmirnovTest(
        calibration=test.calibration,
        n_resamples=resamples_for(test.n_resamples, len(pairs)),
        random_state=seed,
        n_jobs=test.n_jobs,
    )
    fits = (ks.fit(entropies[a], Y=entropies[b]) for a, b in pairs)
    statistics, logs = np.array([(fit.statistic_, fit.log_pvalue_) for fit in fits]).T
    first, second = map(list, zip(*pairs, strict=True))
    results = {"first": first, "second": second, "statistic": statistics} | pvalue_columns(logs)
    return CrossEntropyTable(list(named), results, entropies, embeddings)
