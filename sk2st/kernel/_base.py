"""What the MMD and energy tests share: exact or Nyström evaluation, and the witness."""

import math
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from .._memory import check_memory
from .._parallel import blocks
from .._parameters import check_count
from .._types import Array
from ..base import BaseTwoSampleTest
from ..base._procedure import Single
from ..calibration import Procedure, Result, Statistic
from ..geometry._kernels import Kernel
from ..geometry._nystrom import Nystrom, choose_landmarks
from ..geometry._pairs import Pairs, Points, Scale
from ..samples import Rows, Sample
from ..samples._device import Device
from ._discrepancy import ExactDiscrepancy, NystromDiscrepancy, numeric_rows

EXACT_BY_DEFAULT = 20_000
MAX_EXACT_ROWS = 1_000_000


class Embedding(NamedTuple):
    """A kernel, and the landmarks that approximate it unless it is evaluated exactly."""

    kernel: Kernel
    landmarks: Any


class BaseKernelTest(BaseTwoSampleTest):
    """A test on the distance between two mean embeddings."""

    n_components: int | str | None
    unbiased: bool

    def witness(self, X: Any) -> Array:
        """Evaluate the difference of the mean embeddings, Y's less X's.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_points, n_features)
            Where to evaluate it.

        Returns
        -------
        ndarray of shape (n_points,)
            Higher where Y has more mass than X. The kernel is used exactly, also after a
            Nyström fit.
        """
        points = self._read_points(X).matrix
        self._require("landmarks_")
        kernel, scale = self._state.kernel, Scale(self._values, Device())
        witness = np.zeros(points.shape[0])
        for rows in blocks(len(self._contrast), 2048):
            right = Points(self._values[rows], scale)
            for block in blocks(points.shape[0], 512):
                pairs = Pairs(Points(points[block], scale), right)
                witness[block] += kernel.plain(pairs) @ self._contrast[rows]
        return witness

    def procedure(self) -> Procedure:
        """Return the procedure, whose tolerance for ties follows the two sizes."""
        return replace(cast(Single, super().procedure()), bind=self._bind_for_sizes)

    def _kernel(self, rows: Rows) -> Kernel:
        raise NotImplementedError

    def _learn(self, rows: Rows, rng: np.random.Generator) -> Embedding:
        landmarks = self._landmarks(rows)
        return Embedding(self._kernel(rows), landmarks)

    def _landmarks(self, rows: Rows) -> Any:
        count = count_landmarks(self.n_components, len(rows))
        return None if count is None else choose_landmarks(numeric_rows(rows), count)

    def _bind(self, state: Embedding, rows: Rows) -> Statistic:
        landmarks = state.landmarks
        if landmarks is None and len(rows) > 2 * EXACT_BY_DEFAULT:
            # It was fitted on far fewer rows than it now scores.
            landmarks = self._landmarks(rows)
        if landmarks is None:
            return ExactDiscrepancy(rows, [state.kernel], [self.unbiased])
        nystrom = Nystrom(state.kernel, landmarks, rows.device)
        return NystromDiscrepancy(rows, nystrom, self.unbiased)

    def _bind_for_sizes(self, state: Embedding, sample: Sample) -> Statistic:
        statistic = self._bind(state, sample.rows)
        # Rounding grows as 1/n_x + 1/n_y. The statistic sees no labels, and assumes equal sizes.
        if sample.n_x and sample.n_y:
            statistic.tolerance *= len(sample) ** 2 / (4 * sample.n_x * sample.n_y)
        return statistic

    def _describe(self, result: Result) -> None:
        sample, self.landmarks_ = result.test.sample, result.test.state.landmarks
        self.n_components_ = None if self.landmarks_ is None else self.landmarks_.shape[0]
        self._values, self._contrast = numeric_rows(sample.rows), sample.contrast


def count_landmarks(n_components: int | str | None, n_rows: int) -> int | None:
    """Return the number of landmarks that ``n_components`` asks for; None means exact."""
    if n_components is None:
        if n_rows > MAX_EXACT_ROWS:
            raise ValueError(
                f"An exact kernel test on {n_rows:,} rows would take hours; the limit is "
                f'{MAX_EXACT_ROWS:,}. Use n_components="auto".'
            )
        return None
    count = check_landmarks(n_components, n_rows)
    if count is None:
        return None if n_rows <= EXACT_BY_DEFAULT else min(max(math.isqrt(n_rows), 256), 512)
    # Features are differences between landmarks, so there must be two.
    return max(count, 2)


def check_landmarks(n_components: int | str, n_rows: int) -> int | None:
    """Return the number of landmarks or centres that was given, or None for "auto"."""
    if count := check_count(n_components, "n_components"):
        # Factoring their kernel matrix takes about five arrays of its size.
        size = 5 * 8 * min(count, n_rows) ** 2
        check_memory(size, f"The kernel matrix of {count:,} landmarks", "Lower n_components.")
    return count
