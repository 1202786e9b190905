"""The bets against their formula, and their promise over every order of a few units."""

from itertools import permutations

import numpy as np
import pytest

from sk2st.monitor._bets import TOP_STAKE, Bets


def evidence_path(bets, reference, batches):
    ledger, path = bets.calibrated([np.float32(reference)]), []
    for update, batch in enumerate(batches, 1):
        ledger = bets.played(ledger, [np.float32(batch)], len(batch), update)
        path.append(bets.evidence(ledger)[0])
    return path


def test_against_the_formula():
    rng = np.random.default_rng(0)
    values = np.float32(rng.normal(0.8 * (np.arange(90) >= 60)))
    values[45] = np.nan
    bets = Bets(np.ones(1), np.array([0.7]), (1, 2, 5))
    path = evidence_path(bets, values[:30, None], values[30:].reshape(20, 3, 1))
    expected = []
    for sign, share in (1, 0.7), (-1, 0.3):
        for stake, weight in zip(TOP_STAKE / np.array([1, 2, 4]), [1, 2, 5], strict=True):
            g = np.exp(sign * stake * values.astype(float))
            e = np.nan_to_num(g * np.cumsum(g == g) / np.nancumsum(g), nan=1)
            products, start, own = e[30:].reshape(20, 3).prod(axis=1), 0, []
            products[0] *= max(1, e[29::-1][:-1].cumprod().max())
            for t in range(20):
                wealth = products[start : t + 1].cumprod()
                own.append(share * weight / 8 * wealth.sum())
                start = t + 1 if wealth[-1] <= 1 else start
            expected.append(own)
    np.testing.assert_allclose(path, np.max(expected, axis=0), 1e-5)


@pytest.mark.parametrize("values", [[0, 0, 0, 0, 0, 0, 4], [0, 0, 0, 1, 1, 4, 4], range(7)])
def test_the_promise_over_all_orders(values):
    bets = Bets(np.ones(1), np.ones(1), (1,))
    orders = np.array(sorted(set(permutations(values))))[..., None]
    paths = [evidence_path(bets, order[:3], order[3:, None]) for order in orders]
    peaks = np.maximum.accumulate(paths, axis=1)
    # Each peak as the threshold: its chance times the threshold, over the updates so far.
    used = [
        (np.sort(own)[::-1] * np.arange(1, len(own) + 1)).max() / len(own) / t
        for t, own in enumerate(peaks.T, 1)
    ]
    assert 0.5 < max(used) <= 1 + 1e-6
