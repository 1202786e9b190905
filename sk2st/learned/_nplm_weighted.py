"""NPLM for strata and copies: the fit to second order in f, which any signed measure defines."""

import numpy as np

from .._parallel import blocks
from .._types import Array, DeviceArray
from ..calibration import Statistic
from ..samples import Sample


class QuadraticRatio(Statistic):
    """The value of t after one Newton step from f = 0, with each row's leverage bounded.

    Sample sizes are the effective ones. The fit amplifies the tails, where a weighted sample
    often has no row. So no row may have more than twice the mean leverage.
    """

    def __init__(self, features: DeviceArray, alpha: float, sample: Sample) -> None:
        self.device = device = sample.rows.device
        xp, sizes = device.xp, 1 / np.bincount(sample.labels, sample.masses**2)
        mass = abs(sample.masses) * sizes[sample.labels]
        mass = device.put(mass / mass.sum())
        self.blocks = blocks(len(sample), device.tile_length(2048, max(features.shape[1], 256)))
        mean, moments = 0, 0
        for rows in self.blocks:
            part = xp.astype(features[rows, :], xp.float64)
            mean = mean + mass[rows] @ part
            moments = moments + part.T @ (mass[rows, None] * part)
        spectrum, rotation = np.linalg.eigh(device.get(moments))
        # Per half a row of Y, in which unit the slope of the loss is the gap between the means.
        curvature, penalty = np.maximum(spectrum, 0), 2 * alpha * sizes.sum() / sizes[1]
        scale = np.sqrt(sizes[1] * (curvature + 2 * penalty)) / (curvature + penalty)
        whitening = device.put(rotation * scale)
        self.whitened = [
            xp.astype((features[rows, :] - mean) @ whitening, device.dtype("float32"))
            for rows in self.blocks
        ]
        leverage = device.get(xp.concat([xp.sum(w * w, axis=1) for w in self.whitened]))
        bound = max(2 * device.get(mass) @ leverage, 1e-12)
        self.shrinkage = device.put(np.sqrt(bound / np.maximum(leverage, bound))[:, None])

    def __call__(self, labels: Array) -> Array:
        device, xp, labels = self.device, self.device.xp, self.device.put(labels)
        shrunk = (labels[rows, :] * self.shrinkage[rows, :] for rows in self.blocks)
        gaps = device.total(
            device.product(xp.astype(contrasts, whitened.dtype).T, whitened)
            for contrasts, whitened in zip(shrunk, self.whitened, strict=True)
        )
        return np.square(gaps).sum(axis=1, keepdims=True)
