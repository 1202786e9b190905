"""Finite features whose inner products approximate a kernel."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._parallel import blocks
from .._types import DeviceArray
from ..samples._device import Device
from ._duplicates import distinct_rows
from ._kernels import Kernel
from ._pairs import Pairs, Points, Scale

# Eigenvalues below this share of the largest are lost in the rounding of float32 tiles.
_RANK_CUTOFF = 1e-6


class Nystrom:
    """The projection of a kernel's feature space on the differences between some landmarks.

    Using differences makes it apply to negative distances too, and removes the shift of the
    kernel's tiles. A row's features are ``similarities @ whitening``, up to a constant.
    """

    def __init__(self, kernel: Kernel, landmarks: Any, device: Device) -> None:
        self.kernel, self.scale = kernel, Scale(landmarks, device)
        self.landmarks = Points(landmarks, self.scale)
        gram = device.get(kernel.tile(Pairs(self.landmarks, self.landmarks))).astype(np.float64)
        np.fill_diagonal(gram, kernel.diagonal(self.landmarks))
        centre = gram.mean(axis=0)
        #: The landmarks' mean similarity to each of them.
        self.centre = device.put(centre, "float32")
        gram += centre.mean() - centre - centre[:, None]
        # Unit diagonal first, so that one far landmark does not set the cutoff for all.
        lengths = np.sqrt(np.maximum(gram.diagonal(), 0))
        factors = np.divide(1, lengths, out=np.zeros(len(gram)), where=lengths > 0)
        eigenvalues, vectors = np.linalg.eigh(gram * factors * factors[:, None])
        kept = eigenvalues > _RANK_CUTOFF * max(eigenvalues[-1], 0)
        whitening = factors[:, None] * vectors[:, kept] / np.sqrt(eigenvalues[kept])
        # A rotation to a lower triangle changes no inner product, and spares a third of the work.
        self.whitening = np.linalg.qr((whitening - whitening.mean(axis=0)).T).R.T
        #: The factor that restores the scale of inner products of features.
        self.unit = kernel.unit(self.landmarks)

    @property
    def rows_in_cache(self) -> int:
        """The number of rows whose similarities stay in the host's cache."""
        return max(256, 2**19 // len(self.landmarks))

    def blocks(self, n_rows: int) -> list[slice]:
        """Cut rows into blocks that suit the device."""
        # A block's columns, and its labellings in float32, must fit too.
        width = max(*self.landmarks.values.shape, 512)
        return blocks(n_rows, self.scale.device.tile_length(self.rows_in_cache, width))

    def similarities(self, points: Points) -> DeviceArray:
        """Return the float32 tile between rows on `scale` and the landmarks, less `centre`."""
        tile = self.kernel.tile(Pairs(points, self.landmarks))
        tile -= self.centre
        return tile

    def features(self, points: Points) -> Iterator[tuple[slice, DeviceArray]]:
        """Yield blocks of rows on `scale` with their float32 features."""
        device, panels = self.scale.device, []
        for part in blocks(max(self.whitening.shape[1], 1), 96):
            first = int(np.argmax(self.whitening[:, part].any(axis=1)))
            panels.append((first, device.put(self.whitening[first:, part].copy(), "float32")))
        for block in self.blocks(len(points)):
            tile = self.similarities(points.part(block))
            yield block, device.xp.concat([tile[:, at:] @ panel for at, panel in panels], axis=1)


def choose_landmarks(values: Any, count: int) -> Any:
    """Return up to ``count`` distinct rows, the first met among some shuffled rows.

    Skipping repeats lets rare values in when most rows are equal.
    """
    searched = count
    while True:
        first, _ = distinct_rows(values[:searched])
        if len(first) >= count or searched >= values.shape[0]:
            return values[first[:count]]
        searched *= 8
