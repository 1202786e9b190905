"""Upper limits on counting problems beside pyhf's: python -m tests.studies.limits. Needs pyhf."""

import numpy as np
import pyhf

from sk2st import RateNuisance
from sk2st.power import upper_limit


def by_pyhf(background, count, uncertainty):
    """Return the observed and the expected limit from the asymptotic CLs."""
    size = {"hi": 1 + uncertainty, "lo": 1 / (1 + uncertainty)}
    prior = [{"name": "rate", "type": "normsys", "data": size}] if uncertainty else []
    unit = float(np.sqrt(background + (uncertainty * background) ** 2))
    strength = [{"name": "mu", "type": "normfactor", "data": None}]
    samples = [
        {"name": "signal", "data": [unit], "modifiers": strength},
        {"name": "background", "data": [background], "modifiers": prior},
    ]
    model = pyhf.Model({"channels": [{"name": "all", "samples": samples}]})
    observed, expected = pyhf.infer.intervals.upper_limits.upper_limit(
        [count, *model.config.auxdata], model, np.linspace(0.2, 6, 59)
    )
    return unit * observed, unit * expected[2]


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    X, signal = rng.exponential(size=(2, 20_000))
    print("| background | prior | seen | observed | pyhf | expected | pyhf |")
    for background, uncertainty, count in [
        (20, 0, 22), (100, 0, 90), (100, 0.1, 110), (2000, 0, 2050), (2000, 0.05, 2050)
    ]:  # fmt: skip
        nuisances = [RateNuisance(uncertainty)] if uncertainty else None
        Y = rng.exponential(size=count)
        ours = upper_limit(X, Y, signal, n_expected=background, nuisances=nuisances, random_state=0)
        pairs = zip(ours[:2], by_pyhf(background, count, uncertainty), strict=True)
        cells = " | ".join(f"{value:.1f}" for pair in pairs for value in pair)
        print(f"| {background} | {uncertainty} | {count} | {cells} |")
