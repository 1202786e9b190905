"""NPLM beside its published figures: ``python -m tests.studies.nplm_published [PART ...]``.

The parts are ``widths`` (null means), ``benchmark`` (median Z) and ``scan`` (power); ``gaps`` and
``centres`` look into the differences. Figures are from Letizia et al., EPJC 82:879
(2022), and Grosso and Letizia, arXiv:2408.12296.

Toys against one reference share its fluctuations and its centres, so each part repeats over
several references. Errors are those between references, but for the power, whose errors come
from resampling the toys.
"""

import argparse
from unittest.mock import patch

import numpy as np
from scipy.stats import chi2, norm

from sk2st import Chi2Fit, MultiTestAggregator, NPLMTest, Rows
from sk2st._parallel import blocks
from sk2st.calibration._combine import combine
from sk2st.calibration._reference import DataSet, Reference
from sk2st.calibration._toys import ToyEvaluator

N_REFERENCE, N_EXPECTED = 200_000, 2000
NULL_MOMENTS = {
    0.1: (57.56, 10.31),
    0.3: (25.02, 6.84),
    0.7: (13.44, 4.94),
    1.4: (8.37, 3.85),
    2.3: (6.09, 3.32),
    4.5: (4.09, 2.72),
    9.0: (2.96, 2.33),
}
BENCHMARK = {
    "10 events, Normal(0.8, 0.02)": (10, lambda n, rng: rng.normal(0.8, 0.02, n), 2.43),
    "90 events, Normal(0.2, 0.02)": (90, lambda n, rng: rng.normal(0.2, 0.02, n), 2.82),
    "90 events, Gamma(3, 1/8)": (90, lambda n, rng: rng.gamma(3, 1 / 8, n), 3.04),
}
SCAN_WIDTHS = [0.01, 0.3, 0.7, 1.4, 4.5, 9.0]
# Events and mean; then the power of the best width, σ = 2.3, min p, the product and the mean.
SCAN_POWER = {
    (18, 4.0): (0.367, 0.207, 0.314, 0.318, 0.230),
    (90, 1.6): (0.913, 0.686, 0.877, 0.897, 0.835),
    (10, 6.4): (0.664, 0.476, 0.581, 0.584, 0.338),
}


def statistics(test, scale, signals, n_null, n_signal, seed):
    """Return the values on background toys, then on toys with each signal, for one reference."""
    rng = np.random.default_rng(seed)

    def toy(events=0, signal=None):
        background = rng.exponential(scale, rng.poisson(N_EXPECTED))
        extra = signal(rng.poisson(events), rng) if events else []
        return Rows(np.concatenate([background, extra])[:, None])

    rows = Rows(rng.exponential(scale, (N_REFERENCE, 1)))
    reference = Reference(rows, None, np.ones(N_REFERENCE))
    judge = ToyEvaluator(test.procedure(), reference, toy(), seed)

    def values(count, *signal):
        batches = blocks(count, 100)
        return np.vstack(
            [judge([DataSet(toy(*signal)) for _ in range(b.stop - b.start)]) for b in batches]
        )

    return values(n_null), [values(n_signal, *signal) for signal in signals]


def scan_of(widths):
    return MultiTestAggregator(
        NPLMTest(n_components=1000, n_expected=N_EXPECTED), {"bandwidth": list(widths)}
    )


def with_error(values, digits=2):
    error = np.std(values, ddof=1) / np.sqrt(len(values))
    return f"{np.mean(values):.{digits}f} ± {error:.{digits}f}"


def widths(published=NULL_MOMENTS, n_references=5, n_toys=100):
    test = scan_of(published)
    nulls = np.array([statistics(test, 1, [], n_toys, 0, s)[0] for s in range(n_references)])
    print("| σ | mean of t | published | ratio | sd of t | published |\n" + "| --- " * 6 + "|")
    for null, (width, (mean, sd)) in zip(nulls.T, published.items(), strict=True):
        print(
            f"| {width} | {with_error(null.mean(axis=0))} | {mean} | {null.mean() / mean:.3f} "
            f"| {null.std(ddof=1):.2f} | {sd} |"
        )


def benchmark(n_references=6, n_null=200, n_signal=100):
    test = NPLMTest(0.3, n_components=3000, alpha=1e-10, n_expected=N_EXPECTED)
    signals = [signal[:2] for signal in BENCHMARK.values()]
    fits, medians = [], []
    for seed in range(n_references):
        null, alternatives = statistics(test, 1 / 8, signals, n_null, n_signal, seed)
        fits.append(Chi2Fit.from_values(null[:, 0]))
        medians.append([norm.isf(chi2.sf(np.median(t), fits[-1].dof)) for t in alternatives])
    print(f"Degrees of freedom {with_error([fit.dof for fit in fits])}, published 9.58.")
    print("Fit checks:", ", ".join(f"{fit.pvalue:.2g}" for fit in fits))
    print("| signal | median Z | published |\n" + "| --- " * 3 + "|")
    for z, (name, (_, _, published)) in zip(np.transpose(medians), BENCHMARK.items(), strict=True):
        print(f"| {name} | {with_error(z)} | {published} |")


def gaps():
    """Repeat the widest kernels on more toys, and the benchmark's null with a coarser solver."""
    widths({width: NULL_MOMENTS[width] for width in (4.5, 9.0)}, n_references=20, n_toys=200)
    test = NPLMTest(0.3, n_components=3000, alpha=1e-10, n_expected=N_EXPECTED)
    for steps, cutoff in [(200, 1e-12), (1, 1e-12), (200, 3e-10), (1, 3e-10)]:
        with (
            patch("sk2st.learned._nplm_solver.MAX_ITERATIONS", steps),
            patch("sk2st.learned._nplm_basis._RANK_CUTOFF", cutoff),
        ):
            means = [statistics(test, 1 / 8, [], 100, 0, seed)[0].mean() for seed in range(6)]
        print(f"At most {steps} steps, rank cutoff {cutoff:g}: mean t {with_error(means)}")


def scan(n_references=4, n_null=600, n_signal=150, table=SCAN_POWER):
    test = scan_of([*SCAN_WIDTHS, 2.3])
    signals = [(n, lambda k, rng, mean=mean: rng.normal(mean, 0.16, k)) for n, mean in table]
    runs = [statistics(test, 1, signals, n_null, n_signal, seed) for seed in range(n_references)]
    null = np.vstack([null for null, _ in runs])
    rng = np.random.default_rng(0)
    print("| events, mean | best width | σ = 2.3 | min p | product | mean |\n" + "| --- " * 6 + "|")
    for index, (signal, published) in enumerate(table.items()):
        values = np.vstack([alternatives[index] for _, alternatives in runs])
        # Resampling the null toys too counts the error of the thresholds.
        again = [powers(*(rng.choice(v, len(v)) for v in (values, null))) for _ in range(200)]
        cells = zip(powers(values, null), np.std(again, axis=0), published, strict=True)
        print(f"| {signal} |", " | ".join(f"{p:.3f} ± {e:.3f} ({q})" for p, e, q in cells), "|")


def centres():
    """Repeat two signals on many sets of centres, on which the narrowest kernel depends."""
    table = {signal: SCAN_POWER[signal] for signal in [(90, 1.6), (10, 6.4)]}
    scan(n_references=20, n_null=50, n_signal=20, table=table)


def powers(values, null):
    """Return the power at Z = 2 of the best width, of the last, and of each rule on the rest."""

    def power(signal, background):
        return (signal > np.quantile(background, norm.cdf(2), axis=0)).mean(axis=0)

    single, own, scanned = power(values, null), null[:, :-1], values[:, :-1]
    rules = ["min_p", "product", "mean"]
    combined = [power(combine(rule, scanned, own), combine(rule, own, own)) for rule in rules]
    return [single.max(), single[-1], *combined]


if __name__ == "__main__":
    parts = {part.__name__: part for part in (widths, benchmark, scan, centres, gaps)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    for name in parser.parse_args().parts:
        parts[name]()
