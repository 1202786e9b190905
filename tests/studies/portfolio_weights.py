"""Fit the default portfolio's weights, and write them into the package.

python -m tests.studies.portfolio_weights [problems]

Each problem of tests/generator.py is drawn a dozen times. Its strength goes down after equal
weights reject and up after they do not, so the draws gather at the edge of detection, where
weights matter. The weights then maximise a smoothed mean power, with a pull towards equality.
The default of 360 problems takes about 18 minutes of CPU time.
"""

import inspect
import sys
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from scipy.optimize import minimize
from scipy.special import expit

from sk2st import MultiTestAggregator, Permutation
from sk2st.portfolio import _weights
from sk2st.samples._read import read_sample
from tests.generator import problem

NAMES = [(test, name) for test, own in _weights.WEIGHTS.items() for name in own]
IS_RULE = np.array([test == "rules" for test, _ in NAMES])
#: Their geometric mean stays at this. Power hardly depends on it from 0.001 to 0.01.
EQUAL = np.full(len(NAMES), np.log(0.005))
N_RESAMPLES, LEVEL = 499, 0.05
#: How much the strength changes after each draw. The first three only find the edge.
STEPS = [2, 1.6, 1.4] + [1.15] * 9
#: The width of the smoothing on the null's scale, and the cost of a squared log weight in power.
SMOOTHING, PULL = 0.4, 1e-3


def inverse_pvalues(X, Y, seed):
    """Return 1/p for each statistic, on the observed labels and then on each null draw."""
    sample = read_sample(X, Y=Y, seed=seed)
    result = MultiTestAggregator().procedure().calibrate(Permutation(), sample, N_RESAMPLES, seed)
    found = np.hstack([part.test.statistic.log_odds(*[part.values] * 2) for part in result.parts()])
    return np.exp(np.minimum(found, 60)).astype(np.float32)


def terms(found, log_weights):
    """Return weight/p for each statistic, or 0 for all families of rules but the strongest."""
    odds = found * np.exp(log_weights, dtype=np.float32)
    rules = odds[..., IS_RULE]
    odds[..., IS_RULE] = rules * (rules == rules.max(axis=-1, keepdims=True))
    return odds


def total(found, log_weights):
    return np.log1p(terms(found, log_weights)).sum(axis=-1)


def rejects(found, log_weights):
    values = total(found, log_weights)
    return (values >= values[..., :1]).sum(axis=-1) <= LEVEL * (N_RESAMPLES + 1)


def staircase(index):
    """Return the draws of one problem."""
    draw, strength, draws = problem(index).draw, 1.0, []
    for trial, step in enumerate(STEPS):
        draws.append(
            inverse_pvalues(*draw(np.random.default_rng([3, index, trial]), strength), trial)
        )
        strength *= 1 / step if rejects(draws[-1], EQUAL) else step
    return draws[2:]


def loss(log_weights, draws, pull):
    def mean_log_total(chosen):
        odds = terms(np.take_along_axis(draws, chosen[..., None], axis=1), log_weights)
        totals = np.log1p(odds).sum(axis=-1, keepdims=True)
        return np.log(totals).mean(axis=(1, 2)), (odds / (1 + odds) / totals).mean(axis=1)

    order, rank = 1 + np.argsort(-total(draws[:, 1:], log_weights)), round(LEVEL * N_RESAMPLES)
    observed, by_observed = mean_log_total(0 * order[:, :1])
    # The critical value, and one further down that sets the scale, are means over null draws.
    critical, by_critical = mean_log_total(order[:, rank - 8 : rank + 8])
    lower, by_lower = mean_log_total(order[:, 2 * rank : 3 * rank])
    scale = SMOOTHING * (critical - lower) + 1e-6
    margin = (observed - critical) / scale
    by_margin = by_observed - by_critical - SMOOTHING * margin[:, None] * (by_critical - by_lower)
    power = expit(margin)
    gradient = power * (1 - power) / scale @ by_margin
    apart, gradient = log_weights - EQUAL, (gradient - gradient.mean()) / len(draws)
    return pull * apart @ apart - power.mean(), 2 * pull * apart - gradient


def fit(draws, pull=PULL):
    return minimize(loss, EQUAL, (draws, pull), "L-BFGS-B", jac=True, options={"maxfun": 40}).x


def write(log_weights):
    lines = [f'"""{_weights.__doc__}"""', "", "WEIGHTS = {"]
    weights = dict(zip(NAMES, np.exp(log_weights), strict=True))
    for test, own in _weights.WEIGHTS.items():
        entries = [f'        "{name}": {float(f"{weights[test, name]:.2g}")},' for name in own]
        lines += [f'    "{test}": {{', *entries, "    },"]
    Path(inspect.getfile(_weights)).write_text("\n".join([*lines, "}", ""]))


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 360
    by_problem = np.array(Parallel(-1)(delayed(staircase)(index) for index in range(count)))
    draws = by_problem.reshape(-1, *by_problem.shape[2:])
    fitted = fit(draws)
    print(f"power {rejects(draws, EQUAL).mean():.3f} to {rejects(draws, fitted).mean():.3f}")
    write(fitted)
