"""Time the learned tests beside what one would write without them.

python -m tests.benchmarks.learned [rows a side]
"""

import sys

import numpy as np
import torch
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

from sk2st import ClassifierTest, NeuralNPLMTest
from tests.benchmarks.timing import report, seconds


def one_network(X, Y, steps):
    """Train one NPLM network with torch's own modules."""
    layers = torch.nn.Linear(X.shape[1], 4), torch.nn.Sigmoid(), torch.nn.Linear(4, 1)
    network, rows = torch.nn.Sequential(*layers), torch.tensor(np.vstack([X, Y])).float()
    optimizer = torch.optim.Adam(network.parameters(), 0.1)
    for _ in range(steps):
        optimizer.zero_grad()
        f = network(rows)
        (len(Y) / len(X) * f[: len(X)].expm1().sum() - f[len(X) :].sum()).backward()
        optimizer.step()
        for weight in network.parameters():
            weight.data.clamp_(-9, 9)


def fit_time(test, X, Y, repeats=3):
    return seconds(lambda: test.set_params(random_state=0).fit(X, Y), repeats)


if __name__ == "__main__":
    n_rows = int(sys.argv[1]) if len(sys.argv) > 1 else 5000
    X, Y = np.random.default_rng(0).normal(size=(2, n_rows, 10))
    ours = fit_time(ClassifierTest(), X, Y)
    for peer in (RandomForestClassifier(), HistGradientBoostingClassifier()):
        title = f"Default classifier against {type(peer).__name__}"
        report(title, ours, fit_time(ClassifierTest(peer), X, Y), 1)
    x, y = X[: n_rows // 5, :1], Y[: n_rows // 25, :1]
    each = fit_time(NeuralNPLMTest(n_resamples=199), x, y, repeats=1) / 200
    report("Neural NPLM, for each labelling", each, seconds(lambda: one_network(x, y, 200)), 5)
