"""The check that a shape nuisance, as it is modelled, explains its own shifted samples."""

import numpy as np

from ..samples._device import Device
from ._nplm_profile import ProfiledBasis
from ._shape_shift import Simulation, fold_summing

#: The most that a true shift of one σ may add to Z.
_MOST_SHIFT = 0.5


def check_closure(basis: ProfiledBasis, k: int, simulations: list[Simulation], n_y: float) -> None:
    """Raise if ``n_y`` rows that follow nuisance ``k`` at ±1σ would look like a signal.

    The gain in t is taken to second order, less what the noise of the simulations explains.
    """
    reference, *shifted = simulations
    nominal = basis.features(reference[0], Device(), "float64")
    for sign, name, (values, masses) in zip([1, -1], ["up", "down"], shifted, strict=True):
        features = basis.features(values, Device(), "float64")
        seen, known = fold_summing(n_y * masses) @ features, sign * np.eye(len(basis.axes))[[k]]
        fit = basis.profile(nominal, n_y * reference[1][None], seen.sum(0)[None], np.r_[n_y], known)
        # The shifted rows count too, since they may lie where the reference has none.
        moments = (features.T * abs(masses)) @ features + np.diag(basis.spectrum)
        root = np.linalg.cholesky(n_y / 2 * moments + basis.unit**2 * np.eye(len(moments)))
        gaps = np.linalg.solve(root, (seen - fold_summing(fit.weights[0]) @ nominal).T)
        noise = gaps.shape[1] * np.cov(gaps)
        chance = noise.trace() + 3 * np.sqrt(2) * np.linalg.norm(noise)
        # Noise beyond that of two unrelated simulations comes from a wild fit, and is misfit too.
        unrelated = n_y * (masses @ masses + reference[1] @ reference[1])
        chance = min(chance, unrelated * (basis.dof + 3 * np.sqrt(2 * basis.dof)))
        misfit = np.square(gaps.sum(axis=1)).sum() - chance
        if misfit > _MOST_SHIFT * np.sqrt(2 * basis.dof):
            raise ValueError(
                f"nuisances[{k}] cannot be modelled at bandwidth {basis.bandwidth:.3g}: data that "
                f"follow its {name} sample would gain about {misfit:.0f} in t, and pass for a "
                "signal. The shift moves a sharp edge, or is too large or lopsided for a log "
                "ratio that is linear. After shifting, cut X, Y, up and down to one range that "
                "lies inside any edge; or raise the bandwidth."
            )
