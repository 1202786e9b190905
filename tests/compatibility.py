"""The manual's tables of what combines, made by asking the engine's one check.

python -m tests.compatibility
"""

from itertools import combinations
from pathlib import Path

import numpy as np

import sk2st
from sk2st.design._support import UnsupportedError
from tests.estimators import TESTS, build

PAGE = Path(__file__).parents[1] / "docs" / "compatibility.md"
X, Y = np.random.default_rng(0).normal(size=(2, 120, 2))
DESIGNS = {
    "sample_weight": {"sample_weight": (1 + np.arange(120) % 2, None)},
    "groups": {"groups": np.arange(240) // 2},
    "strata": {"strata": np.arange(240) // 2 % 2},
    "n_expected": {},
}
CALIBRATIONS = {
    "permutation": "permutation",
    "splitting": "splitting",
    "asymptotic": "asymptotic",
    "bootstrap": "bootstrap",
    "toys": sk2st.Toys(lambda n, rng: rng.normal(size=(n, 2))),
}
HEADER = """# What combines

A combination that is marked "no" raises, and the error names the estimator. A pipeline supports
what its test does, and a scan what all its members do. Blocks count as `groups`, and paired groups
as `strata` too. A stored null supports what toys do.
"""
FOOTER = """The tests are at their default parameters. `ChiSquareTest` takes weights only with
Pearson's statistic, and `SlicedTest(combine="max")` has the law of its 1D test. An asymptotic law
may still refuse too few rows. `GoodnessOfFitTest` takes independent, unweighted rows.
`DriftMonitor` takes `groups` as periods and steps as its `transformer`, but no weights or strata.
`ClassifierTest` takes no weights with folds in sequence, nor the localizer with a regressor or a
multiplexer. With `n_expected` or toys, only X may be weighted. Nuisances need `NPLMTest` and toys.
`calibration="moderated"` needs the localizer and `groups`. `compare(given=...)` takes weights,
groups, strata and blocks, but no `n_expected` and no other calibration.
A scan's own `n_expected` adds a test of the count to any members.
"""


class Count(sk2st.Statistic):
    """The least statistic that supports everything, so that only a calibration can refuse it."""

    def __call__(self, labels):
        return labels.sum(axis=0, dtype=float)[:, None]

    def of_contrasts(self, contrasts):
        return contrasts[:1].T

    def limit(self, observed, n_x, n_y):
        return 0 * observed


class CountTest(sk2st.BaseTwoSampleTest):
    def _bind(self, state, rows):
        return Count()


def works(test, *features):
    if "n_expected" in features:
        test.n_expected = 120
    try:
        test.fit(X, Y, **{key: value for name in features for key, value in DESIGNS[name].items()})
    except UnsupportedError:
        return "no"
    return "yes"


def row_of(cls):
    """Return what one test supports."""
    cells = {name: works(build(cls, n_resamples=3), name) for name in list(DESIGNS)[:3]}
    cells["n_expected"] = "yes" if "n_expected" in build(cls).get_params() else "no"
    for name, calibration in list(CALIBRATIONS.items())[1:]:
        cells[name] = works(build(cls, n_resamples=3, calibration=calibration))
    return cells


def table(title, rows):
    lines = [[title, *next(iter(rows.values()))]]
    lines += [["---"] * len(lines[0]), *([name, *cells.values()] for name, cells in rows.items())]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def tables():
    calibrations = {
        name: {feature: works(CountTest(calibration, 3), feature) for feature in DESIGNS}
        for name, calibration in CALIBRATIONS.items()
    }
    pairs = {
        " and ".join(pair): {"together": works(CountTest(n_resamples=3), *pair)}
        for pair in combinations(DESIGNS, 2)
    }
    streams = {
        cls.__name__: {name: works(build(cls), name) for name in list(DESIGNS)[:3]}
        for cls in (sk2st.SequentialTest, sk2st.StreamingMMDTest)
    }
    return [
        table("calibration", calibrations),
        table("design", pairs),
        table("test", {cls.__name__: row_of(cls) for cls in TESTS}),
        table("stream", streams),
    ]


def listed(name, feature):
    """Return what the manual says of a test and a feature."""
    lines = [line.strip("| ").split(" | ") for line in PAGE.read_text().splitlines()]
    header, row = (next(line for line in lines if line[0] == first) for first in ("test", name))
    return row[header.index(feature)] == "yes"


if __name__ == "__main__":
    PAGE.write_text("\n".join([HEADER, *tables(), FOOTER]))
