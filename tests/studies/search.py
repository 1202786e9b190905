"""A search on Exp(1), with 2000 events expected and 20,000 simulated.

python -m tests.studies.search [limit | toys | nuisances | signal | ... | cost] [count]
"""

import sys
import time
import warnings
from itertools import product

import numpy as np
from scipy.stats import expon, norm

from sk2st import (
    DiscrepancyLocalizer,
    MultiTestAggregator,
    NPLMTest,
    RateNuisance,
    Rows,
    RuleTest,
    ShapeNuisance,
    Toys,
)
from sk2st.calibration._reference import Reference, read_reference
from sk2st.calibration._sources import HeldOut, Size, source_of
from sk2st.calibration._tail import conclude
from sk2st.calibration._toys import ToyEvaluator
from tests.search import observe, simulate

N_EXPECTED, N_SIMULATED, N_TOYS, PRIOR = 2000, 20_000, 999, 1.05


def priors(X):
    return [RateNuisance(PRIOR - 1), ShapeNuisance(X * PRIOR, X / PRIOR)]


def reference_of(rng, weighted):
    return simulate(rng, N_SIMULATED) if weighted else (rng.exponential(size=N_SIMULATED), None)


class Analysis:
    """`Toys(tail="chi2")` on one reference, with its toys kept for many data sets."""

    def __init__(self, test, X, weights, seed, n_toys=N_TOYS):
        sample = read_reference(X, weights, seed)
        source = HeldOut(reference := Reference.of(sample), Size(0, N_EXPECTED), seed)
        self.evaluate = ToyEvaluator(test.procedure(), reference, source.draw(0).rows, seed)
        self.test, self.null = self.evaluate.observe(sample)[0], self.evaluate.null(source, n_toys)
        self.fits = self.result(self.null[0]).tail is not None

    def result(self, values):
        return conclude(self.test, np.vstack([values, self.null]), "toys", "chi2", is_wider=True)

    def values(self, data):
        sets = [self.evaluate.reference.data_set(Rows(Y[:, None])) for Y in data]
        return np.vstack([self.evaluate(sets[k : k + 50]) for k in range(0, len(sets), 50)])

    def pvalues(self, data):
        values = self.values(data)
        ranks = (1 + (self.null[:, 0] >= values).sum(axis=1)) / (N_TOYS + 1)
        # The law takes over only among the highest toys.
        pairs = zip(ranks, values, strict=True)
        return [p if p > 0.02 else self.result(own).pvalue.value for p, own in pairs]


def over_references(count, weighted, nuisances, truths):
    """Print how data from each truth fares, over fresh references."""
    pvalues, fits = {name: [] for name in truths}, 0
    for seed in range(count):
        X, weights = reference_of(rng := np.random.default_rng([16, weighted, seed]), weighted)
        test = NPLMTest(n_expected=N_EXPECTED, nuisances=priors(X) if nuisances else None)
        analysis = Analysis(test, X, weights, seed)
        fits += analysis.fits
        for name, (trials, draw) in truths.items():
            pvalues[name].append(analysis.pvalues([draw(rng) for _ in range(trials)]))
    print(f"weighted={weighted}: the chi2 law fits the toys of {fits} of {count} references")
    for name, own in pvalues.items():
        rates = (np.mean(np.array(own) <= level, axis=1) for level in (0.05, 0.001, norm.sf(5)))
        cells = (f"{rate.mean():.4f} +- {rate.std(ddof=1) / count**0.5:.4f}" for rate in rates)
        median = norm.isf(np.median(own))
        print(f"| {name} | {np.size(own)} |", " | ".join(cells), f"| {median:.2f} |", flush=True)


def shifted(rng, rate, scale):
    return observe(rng, N_EXPECTED * PRIOR**rate, scale=PRIOR**scale)


def toys(count=30):
    truths = {
        "nothing": (750, lambda rng: observe(rng, N_EXPECTED)),
        "140 signal events": (10, lambda rng: observe(rng, N_EXPECTED, 140)),
    }
    over_references(count, True, False, truths)


def nuisances(count=20):
    truths = {"drawn from the priors": (400, lambda rng: shifted(rng, *rng.normal(size=2)))}
    for pulls in (1, 1), (-1, -1), (1, -1), (-1, 1):
        truths[f"rate, scale at {pulls}"] = 80, lambda rng, pulls=pulls: shifted(rng, *pulls)
    for weighted in False, True:
        over_references(count, weighted, True, truths)


def signal(count=24):
    """The median Z of 60 events with both priors, and with the scale fitted by hand."""
    for weighted, bandwidth in product([False, True], ["auto", 1.0]):
        pvalues = []
        for seed in range(count if bandwidth == "auto" else count // 4):
            X, weights = reference_of(rng := np.random.default_rng([21, weighted, seed]), weighted)
            test = NPLMTest(bandwidth, n_expected=N_EXPECTED, nuisances=priors(X))
            data = [observe(rng, N_EXPECTED, 60) for _ in range(80)]
            pvalues.append(Analysis(test, X, weights, seed).pvalues(data))
        print(f"| {weighted} | {bandwidth} | {norm.isf(np.median(pvalues)):.2f} |", flush=True)
    pvalues = []
    for seed in range(count):
        X = (rng := np.random.default_rng([21, False, seed])).exponential(size=N_SIMULATED)
        analysis = Analysis(NPLMTest(), X, None, seed, n_toys=99)
        data = (observe(rng, N_EXPECTED, n) for n in [0] * N_TOYS + [60] * 80)
        values = analysis.values([Y * X.mean() / Y.mean() for Y in data])[:, 0]
        pvalues.append((1 + (values[:N_TOYS, None] >= values[N_TOYS:]).sum(axis=0)) / (N_TOYS + 1))
    print(f"| False | auto, scale by hand | {norm.isf(np.median(pvalues)):.2f} |")


def relabelling(count=600):
    """The default calibration. Later draws extend earlier ones, so most fits can stop early."""
    pvalues = []
    for seed in range(count):
        X, weights = simulate(rng := np.random.default_rng([17, seed]), N_SIMULATED)
        test, Y = NPLMTest(n_expected=N_EXPECTED, random_state=seed), observe(rng, N_EXPECTED)
        test.set_params(n_resamples=19).fit(X, Y, sample_weight=(weights, None))
        pvalues.append([test.pvalue_, 1])
        for draws in 199, 999:
            if test.pvalue_ == test.min_pvalue_:
                test.set_params(n_resamples=draws).fit(X, Y, sample_weight=(weights, None))
                pvalues[-1][1] = test.pvalue_
    print(f"of {count}, at 0.05 and 0.001:", (np.array(pvalues) <= [0.05, 0.001]).sum(axis=0))


def limit(count=30):
    """Power on 20 rows where 1.4 are expected, and on a shift, as the weights tend to 1."""

    def tail(rng):
        X, Y = rng.exponential(size=5000), rng.exponential(size=500)
        return X, np.r_[Y, rng.exponential(size=19) + np.log(500 / 1.4)]

    def shift(rng):
        return rng.normal(size=(1000, 3)), rng.normal(0.12, size=(200, 3))

    for problem in tail, shift:
        for cls in NPLMTest, MultiTestAggregator, RuleTest:
            rates = np.zeros(4)
            for seed in range(count):
                X, Y = problem(rng := np.random.default_rng([18, seed]))
                noise, test = rng.normal(size=len(X)), cls(n_resamples=39, random_state=seed)
                for k, spread in enumerate([0, 1e-9, 0.1, 0.5]):
                    weights = np.exp(spread * noise), None
                    rates[k] += test.fit(X, Y, sample_weight=weights).pvalue_ <= 0.05
            print(f"| {problem.__name__} | {cls.__name__} |", (rates / count).round(2), flush=True)


def regions(count=50):
    """How often an interval holds the signal's true count within the region's bounds."""
    for n_signal in 30, 45, 140:
        covered, found, widths = [], 0, []
        for seed in range(count):
            X, weights = simulate(rng := np.random.default_rng([19, n_signal, seed]), N_SIMULATED)
            where = DiscrepancyLocalizer(n_expected=N_EXPECTED, n_resamples=39, random_state=seed)
            Y = observe(rng, N_EXPECTED, rng.poisson(n_signal))
            table = where.fit(X, Y, sample_weight=(weights, None)).regions_
            found += len(table["label"]) > 0
            for bounds, (low, high) in zip(table["bounds"], table["excess_interval"], strict=True):
                true = round(n_signal * np.ptp(norm(3, 0.15).cdf(bounds[0])), 6)
                covered.append(low <= true <= high)
                widths.append(high - low)
        cells = f"{found} of {count} | {sum(covered)} of {len(covered)} | {np.median(widths):.0f}"
        print(f"| {n_signal} | {cells} |", flush=True)


def cost(count=5):
    """CPU time of a toy, the least of several runs; and of a whole discovery."""
    for weighted in False, True:
        X, weights = reference_of(rng := np.random.default_rng(20), weighted)
        reference = Reference.of(read_reference(X, weights, 0))
        for name, sampler in ("held out", None), ("sampler", expon()):
            source, times = source_of(sampler, reference, Size(0, N_EXPECTED), 0), [[], []]
            tests = (NPLMTest(n_expected=N_EXPECTED, nuisances=own) for own in (None, priors(X)))
            pilot = source.draw(0).rows
            evaluators = [ToyEvaluator(test.procedure(), reference, pilot, 0) for test in tests]
            for _ in range(count):
                for evaluator, own in zip(evaluators, times, strict=True):
                    start = time.process_time()
                    evaluator.null(source, 256)
                    own.append((time.process_time() - start) / 256 * 1000)
            plain, profiled = np.min(times, axis=1)
            print(
                f"| {weighted} | {name} | {plain:.2f} | {profiled:.2f} | {profiled / plain:.2f} |"
            )
    test = NPLMTest(n_expected=N_EXPECTED, calibration=Toys(tail="chi2"), random_state=0)
    start = time.process_time()
    test.fit(X, observe(rng, N_EXPECTED, 140), sample_weight=(weights, None))
    print(f"140 events: Z = {test.zscore_:.1f} in {time.process_time() - start:.1f} s")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    studies = limit, toys, nuisances, signal, relabelling, regions, cost
    for study in studies:
        if sys.argv[1:2] in ([], [study.__name__]):
            print(f"## {study.__name__}")
            study(*map(int, sys.argv[2:]))
