"""The search that tests and studies share: a bump on an exponential background."""

import numpy as np

#: The simulation is drawn with this mean, which fills the tail, and weighted to a mean of 1.
PROPOSAL = 1.3


def simulate(rng, n_rows, negative=0.1):
    """Return rows and importance weights, some of them negative, that describe Exp(1)."""
    X = rng.exponential(PROPOSAL, n_rows)
    return X, np.exp(X / PROPOSAL - X) * np.where(rng.random(n_rows) < negative, -1, 1)


def bump(n, rng):
    """Draw the signal."""
    return rng.normal(3, 0.15, n)


def observe(rng, n_expected, n_signal=0, scale=1.0):
    """Return a Poisson number of background events, and some of signal."""
    return scale * np.r_[rng.exponential(size=rng.poisson(n_expected)), bump(n_signal, rng)]
