"""Many weighted logistic fits at once, as matrix products.

Give each row of the data the weight s = 1 and each row of the reference s = -w, and write
u = f/2. Less its value at f = 0, the logistic loss is then Σ |s| log cosh u - Σ s u.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from .._compiled import compiled
from .._types import Array, DeviceArray
from ..samples._device import Device

MAX_ITERATIONS = 200
# A fit stops when its next step promises less than this share of its gain so far.
_TOLERANCE = 1e-5
_MEMORY = 10
# Keeps e^f and its sums within float32.
_LARGEST_EXPONENT = 60.0


class Block(NamedTuple):
    """Some rows of a batch of B fits, on a device."""

    #: Shape (rows, rank) if the fits share the rows, else (B, rows, rank) padded with zeros.
    features: DeviceArray
    #: The signed weights, of shape (B, rows) or (B, 1).
    weights: DeviceArray
    #: Whether the rows of the data weigh 1, and those of the reference weigh alike.
    is_even: bool = True
    #: Curvature for each row beyond that of its weight, which holds f near 0 there.
    stiffness: DeviceArray = 0.0

    def values(self, coefficients: DeviceArray) -> DeviceArray:
        """Map coefficients of shape (B, rank) to each row's value, as (B, rows)."""
        if self.features.ndim == 2:
            return coefficients @ self.features.T
        return (self.features @ coefficients[:, :, None])[:, :, 0]

    def sums(self, values: DeviceArray, device: Device) -> DeviceArray:
        """Map values of shape (B, rows) to their products with the features, as (B, rank)."""
        if self.features.ndim == 2:
            return device.product(values, self.features)
        return (values[:, None, :] @ self.features)[:, 0, :]

    def put(self, array: Array, device: Device) -> DeviceArray:
        """Move a host array beside the features, in their precision."""
        return device.xp.astype(device.put(array), self.features.dtype)

    def select(self, fits: DeviceArray, device: Device) -> "Block":
        """Keep some of the fits."""
        take, shared = device.xp.take, self.features.ndim == 2
        features = self.features if shared else take(self.features, fits, axis=0)
        return self._replace(features=features, weights=take(self.weights, fits, axis=0))


class Prior(NamedTuple):
    """The priors of nuisances, whose curvature is the penalty's and whose cost is taken off t."""

    #: Shape (nuisances, rank): their directions among the coefficients.
    axes: Array
    #: Shape (B, nuisances): the slope of -log prior along each at f = 0.
    slopes: Array


class Fits(NamedTuple):
    """The results of a batch of fits."""

    #: Shape (B, rank): f is the features times these.
    coefficients: Array
    #: Shape (B,).
    statistics: Array
    #: Shape (B, nuisances), from the fits of the nuisances alone.
    pulls: Array | None = None
    pull_errors: Array | None = None


def fit_all(
    blocks: list[Block],
    spectrum: Array,
    total_weight: Array,
    penalty: Array,
    device: Device,
    prior: Prior | None = None,
) -> Fits:
    """Minimise each fit's logistic loss plus ``penalty``/2 times the squared norm of f."""
    xp = device.xp
    excess = device.total(
        block.sums(block.weights * xp.ones_like(block.features[..., 0]), device) for block in blocks
    )
    if prior:
        excess = excess - prior.slopes @ prior.axes
    # The curvature at f = 0 is nearly this diagonal whatever the labels, so in these units
    # the first step is Newton's.
    units = (total_weight[:, None] * spectrum + 4 * penalty[:, None]) ** -0.5
    loss = _Loss(blocks, excess, 4 * penalty[:, None], units, device)
    solution, gain = _minimise(loss, -excess * units)
    coefficients = 2 * units * solution
    moved = blocks[0].put(coefficients, device)
    curved = device.total(_beyond_linear(block, moved, device) for block in blocks)
    t = 2 * (np.vecdot(excess, coefficients) - curved)
    if prior:
        t -= 2 * penalty * np.square(coefficients @ prior.axes.T).sum(axis=1)
    # One reference row among the data makes e^f huge and t negative, though the samples differ
    # grossly. The deviance cannot fall so, and is otherwise about half of t or less.
    return Fits(coefficients, np.maximum(t, 2 * gain))


class _Loss(NamedTuple):
    """The penalised loss of u's coefficients, measured in ``units``."""

    blocks: list[Block]
    excess: Array
    penalty: Array
    units: Array
    device: Device

    def __call__(self, points: Array) -> tuple[Array, Array]:
        """Return each fit's value and gradient."""
        device, coefficients = self.device, points * self.units
        moved = self.blocks[0].put(coefficients, device)
        value = device.put(np.vecdot(self.penalty / 2 * coefficients - self.excess, coefficients))
        gradient = device.put(self.penalty * coefficients - self.excess)
        for block in self.blocks:
            total, slope = _log_cosh(block.values(moved), block, device)
            value += total
            gradient += block.sums(slope, device)
        return device.get(value), device.get(gradient) * self.units

    def select(self, fits: Array) -> "_Loss":
        """Keep some of the fits."""
        moved = self.device.put(fits)
        arrays = self.excess[fits], self.penalty[fits], self.units[fits]
        kept = [block.select(moved, self.device) for block in self.blocks]
        return _Loss(kept, *arrays, self.device)


def _log_cosh(u: DeviceArray, block: Block, device: Device) -> tuple[DeviceArray, ...]:
    """Return each fit's Σ |s| log cosh u, and its slope in each u, which is overwritten."""
    xp, weights = device.xp, block.weights
    if device.is_host and u.dtype == np.float64 and block.is_even:
        return _log_cosh_in_place(u, np.broadcast_to(weights, u.shape)), u
    slope, mass = xp.tanh(u), xp.abs(weights)
    mass += block.stiffness
    # log cosh u = |u| - log(1 + |tanh u|), which cannot overflow.
    u = device.consume(xp.abs, u)
    u -= device.consume(xp.log1p, xp.abs(slope))
    u *= mass
    slope *= mass
    return xp.sum(u, axis=1), slope


@compiled(error_model="numpy")
def _log_cosh_in_place(u: Array, weights: Array) -> Array:
    """Do the same from one exponential, since float64 can spare the digits that cancel."""
    totals, means = np.zeros(len(u)), np.empty(u.shape[1])
    for fit in range(len(u)):
        own, signed = u[fit], weights[fit]
        # cosh u = e^|u| × mean. The exponentials are quicker in a loop of their own.
        for row in range(len(own)):
            means[row] = (1 + np.exp(-2 * abs(own[row]))) / 2
        # A sample's rows have one weight, so one logarithm serves for a product of many means.
        for start in range(0, len(own), 1000):
            linear, of_x, of_y, weight = 0.0, 1.0, 1.0, 0.0
            for row in range(start, min(start + 1000, len(own))):
                mean, mass, is_y = means[row], abs(signed[row]), signed[row] > 0
                linear += mass * abs(own[row])
                of_x, of_y = of_x * (1.0 if is_y else mean), of_y * (mean if is_y else 1.0)
                weight = max(weight, -signed[row])
                own[row] = np.copysign(mass * (1 / mean - 1), own[row])
            totals[fit] += linear + weight * np.log(of_x) + np.log(of_y)
    return totals


def _minimise(loss: _Loss, gradient: Array) -> tuple[Array, Array]:
    """Run L-BFGS from zero on each fit; return the minima and how much the loss fell.

    No fit's path depends on the others, so each result is a function of its labelling alone.
    """
    solution, gain = np.zeros_like(gradient), np.zeros(len(gradient))
    active, length = np.arange(len(gradient)), np.ones((len(gradient), 1))
    history: deque[tuple[Array, Array]] = deque(maxlen=_MEMORY)
    for _ in range(MAX_ITERATIONS):
        step = -length * _precondition(gradient, history)
        promised = -np.vecdot(gradient, step)
        going = np.flatnonzero(promised > _TOLERANCE * gain[active] + 1e-30)
        if not len(going):
            break
        if len(going) < len(active):
            loss = loss.select(going)
            history = deque(((s[going], y[going]) for s, y in history), _MEMORY)
            active, length, gradient = active[going], length[going], gradient[going]
            step, promised = step[going], promised[going]
        value, new_gradient = loss(solution[active] + step)
        # The loss is convex, so a step that is refused still measures its curvature.
        change = new_gradient - gradient
        curvature = np.vecdot(step, change)[:, None]
        unit = np.where(curvature > 0, curvature, np.inf) ** -0.5
        history.append((unit * step, unit * change))
        better = -value - gain[active] >= 1e-4 * promised
        solution[active[better]] += step[better]
        gain[active[better]] = -value[better]
        gradient = np.where(better[:, None], new_gradient, gradient)
        length = np.where(better[:, None], 1.0, length / 2)
    return solution, gain


def _precondition(gradient: Array, history: deque[tuple[Array, Array]]) -> Array:
    """Multiply by the inverse Hessian that past steps imply, by the two-loop recursion.

    Each step and its change of gradient are scaled so that their product is 1, or else are 0.
    """
    direction, shares = gradient.copy(), []
    for step, change in reversed(history):
        shares.append(np.vecdot(step, direction))
        direction -= shares[-1][:, None] * change
    if history:
        scale = np.vecdot(history[-1][1], history[-1][1])
        direction /= np.where(scale > 0, scale, 1)[:, None]
    for step, change in history:
        direction += (shares.pop() - np.vecdot(change, direction))[:, None] * step
    return direction


def _beyond_linear(block: Block, coefficients: DeviceArray, device: Device) -> DeviceArray:
    """Return w Σ (e^f - 1 - f) over the block's reference rows."""
    xp, f = device.xp, block.values(coefficients)
    remainder = xp.expm1(xp.clip(f, -np.inf, _LARGEST_EXPONENT))
    remainder -= f
    remainder *= xp.clip(block.weights, -np.inf, 0.0)
    return -xp.sum(remainder, axis=1)
