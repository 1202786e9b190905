"""The power of the default classifier and of principal differences, beside stock classifiers.

python -m tests.studies.classifier_power [trials]
"""

import sys

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from sk2st import ClassifierTest, MMDTest, PrincipalDifferenceTest
from tests.rates import power
from tests.tables import table


def altered(n_rows, n_columns, change):
    def draw(rng):
        X, Y = rng.normal(size=(2, n_rows, n_columns))
        change(Y, rng)
        return X, Y

    return draw


def shift_all(Y, rng):
    Y += 0.08


def shift_one(Y, rng):
    Y[:, 0] += 0.4


def widen_one(Y, rng):
    Y[:, 0] *= 1.4


def correlate(Y, rng):
    Y[:, 1] = 0.35 * Y[:, 0] + np.sqrt(1 - 0.35**2) * Y[:, 1]


def add_blob(Y, rng):
    Y[:40] = rng.normal(1, 0.1, (40, Y.shape[1]))


PROBLEMS = {
    "20 columns, all shifted by 0.08": altered(500, 20, shift_all),
    "100 columns, one shifted by 0.4": altered(500, 100, shift_one),
    "20 columns, one widened by 1.4": altered(500, 20, widen_one),
    "10 columns, one correlation of 0.35": altered(500, 10, correlate),
    "3 columns, 8% in a tight blob": altered(500, 3, add_blob),
}
TESTS = {
    "default": ClassifierTest(),
    "default, 5 folds": ClassifierTest(cv=5),
    "default, likelihood ratio": ClassifierTest(statistic="likelihood_ratio"),
    "logistic": ClassifierTest(LogisticRegression()),
    "forest": ClassifierTest(RandomForestClassifier()),
    "boosting": ClassifierTest(HistGradientBoostingClassifier()),
    "principal difference": PrincipalDifferenceTest(),
    "MMD": MMDTest(),
}


if __name__ == "__main__":
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    rows = (
        (name, [f"{power(test, draw, trials):.2f}" for test in TESTS.values()])
        for name, draw in PROBLEMS.items()
    )
    table("500 rows a side", TESTS, rows)
