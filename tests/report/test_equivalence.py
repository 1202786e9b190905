from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest

from sk2st import compare
from tests.problems import mixed_table
from tests.rates import assert_level
from tests.reports import gap


def test_the_three_outcomes():
    X, Y = np.random.default_rng(0).normal(size=(2, 20_000, 2))
    options = {"tolerance": 0.05, "n_resamples": 99, "random_state": 0}
    slight = compare(X, Y + np.array([0.05, 0]), **options)
    assert (slight.differs, slight.equivalence) == (True, "equivalent")
    assert "ranges, categories and missing values in one or two columns" in slight.verdict
    assert compare(X[:3000], Y[:3000] + 0.5, **options).equivalence == "different"
    assert compare(X[:200], Y[:200], **options).equivalence == "undecided"
    assert compare(X[:50], Y[:50], n_resamples=19).equivalence is None


def test_the_gap_is_the_widest_of_all_boxes():
    rng = np.random.default_rng(0)
    X, Y = rng.integers(4, size=(2, 900, 3))
    Y[:, 2] = np.where(rng.random(900) < 0.8, Y[:, 0], Y[:, 2])
    spans = list(combinations(range(5), 2))

    def share(Z, columns, box):
        return np.all(
            [np.isin(Z[:, j], range(*own)) for j, own in zip(columns, box, strict=True)], 0
        ).mean()

    boxes = product(combinations(range(3), 2), product(spans, spans))
    found = gap(X, Y, 0.01)
    assert found.size == pytest.approx(max(abs(share(X, *box) - share(Y, *box)) for box in boxes))
    assert found.low < found.size < found.high
    assert "x0" in found.rule
    assert "x2" in found.rule


@pytest.mark.parametrize("outcome", ["equivalent", "different"])
def test_at_the_margin_neither_is_declared_beyond_the_level(outcome, monkeypatch):
    # The classifier can only widen the gap, and costs most of the time.
    monkeypatch.setattr("sk2st.report._odds._trees", lambda inputs, *_: inputs.design.labels * 0)

    def declared(rng, seed):
        X, Y = (rng.random((n, 1)) < share for n, share in ((1500, 0.3), (300, 0.4)))
        return float(gap(X, Y, 0.1, seed, level=0.2).outcome != outcome)

    assert_level(declared, level=0.2)


def test_one_law_is_equivalent_at_many_rows():
    rng = np.random.default_rng(0)
    assert gap(mixed_table(rng, 20_000), mixed_table(rng, 20_000), 0.05).outcome == "equivalent"


def test_a_difference_beyond_the_simple_rules_is_not_equivalent():
    rng = np.random.default_rng(0)
    X, Y = (
        pd.DataFrame({"sku": pd.Categorical(k + rng.integers(900, size=9000))}) for k in (0, 900)
    )
    found = gap(X, Y, 0.1)
    assert found.outcome == "different"
    assert "classifier" in found.rules


def test_groups_that_vary_leave_it_undecided():
    rng, groups = np.random.default_rng(0), np.arange(40_000) // 4000
    Z = np.tile([-2.0, -1, 0, 1, 2], 2)[groups, None] + rng.normal(size=(40_000, 1))
    assert gap(Z[:20_000], Z[20_000:], 0.05).outcome == "equivalent"
    assert gap(Z[:20_000], Z[20_000:], 0.05, groups=groups).outcome == "undecided"
