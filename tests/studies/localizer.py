"""The localizer's level, its two ways with unequal sizes, and its regions on real data.

python -m tests.studies.localizer level
python -m tests.studies.localizer divergence
python -m tests.studies.localizer balance
python -m tests.studies.localizer approximate
python -m tests.studies.localizer mnist CSV    784 pixels and then the digit, with no header
python -m tests.studies.localizer cytof CSV    markers, "condition" and "patient"
"""

import sys
from itertools import product

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.integrate import quad
from scipy.stats import binomtest, entropy, norm

from sk2st import DiscrepancyLocalizer
from sk2st.geometry._neighbors import nearest_neighbors


def level(trials=1000):
    """Print how often default settings return any region when nothing differs."""
    laws = {
        "normal, 2 columns": lambda rng, n: rng.normal(size=(n, 2)),
        "rounded, 2 columns": lambda rng, n: rng.normal(size=(n, 2)).round(),
        "70% zeros, 3 columns": lambda rng, n: rng.normal(size=(n, 3)) * (rng.random((n, 3)) > 0.7),
    }
    for (name, law), sizes in product(laws.items(), [(200, 200), (50, 500)]):
        count = 0
        for seed in range(trials):
            rng = np.random.default_rng([2, seed])
            where = DiscrepancyLocalizer(random_state=seed).fit(*(law(rng, n) for n in sizes))
            count += bool(where.regions_["label"].size)
        low, high = binomtest(count, trials).proportion_ci()
        print(f"{name}, {sizes}: {count / trials:.1%} ({low:.1%} to {high:.1%})", flush=True)


def true_discrepancy(z, shift):
    return 1 - entropy([norm.pdf(z), norm.pdf(z, shift)], base=2)


def true_divergence(shift):
    def integrand(z):
        return (norm.pdf(z) + norm.pdf(z, shift)) / 2 * true_discrepancy(z, shift)

    return quad(integrand, -10, 10)[0]


def shifted(seed, sizes, shift):
    rng = np.random.default_rng([3, seed])
    return rng.normal(size=(sizes[0], 2)), rng.normal([shift, 0], size=(sizes[1], 2))


def divergence(shift=1.5, trials=10):
    """Print the mean estimates for shifted Gaussians in the plane, beside the integral."""
    print(f"integral {true_divergence(shift):.4f}")
    for n in 100, 1000, 10_000, 100_000:
        estimates = []
        for seed in range(trials):
            where = DiscrepancyLocalizer(n_resamples=0, random_state=seed)
            where.fit(*shifted(seed, (n, n), shift))
            estimates.append([where.js_divergence_, where.js_divergence_corrected_])
        print(n, "a side: plain {:.4f}, corrected {:.4f}".format(*np.mean(estimates, axis=0)))


def balance(trials=10):
    """Print the error of δ̂ and of the divergence for reweighting and for the multiplexer."""
    cases = product([(2000, 200), (1500, 500)], [0, 1.5], ["reweight", "multiplex"])
    for sizes, shift, way in cases:
        results = []
        for seed in range(trials):
            X, Y = shifted(seed, sizes, shift)
            where = DiscrepancyLocalizer(balance=way, n_resamples=0, random_state=seed).fit(X, Y)
            errors = where.discrepancy_ - true_discrepancy(np.append(X[:, 0], Y[:, 0]), shift)
            squared = np.mean([np.mean(part**2) for part in np.split(errors, [len(X)])])
            results.append([squared, where.js_divergence_, where.js_divergence_corrected_])
        squared, plain, corrected = np.mean(results, axis=0)
        print(
            f"{sizes}, shift {shift}, {way}: rms error {squared**0.5:.3f}; divergence "
            f"{plain:.3f}, corrected {corrected:.3f}, true {true_divergence(shift):.3f}"
        )


def approximate():
    """Check pynndescent's route, which compiles for too long to be in the default tests."""
    rng = np.random.default_rng(0)
    data = np.maximum(rng.normal(size=(3000, 20)), 0)
    cases = {
        "offset": (data + 1e9, None),
        "queries": (data, data[:200] + 0.1),
        "sparse": (sparse.csr_matrix(data), None),
    }
    for name, (rows, queries) in cases.items():
        exact, first, again = (
            nearest_neighbors(rows, 15, queries=queries, algorithm=algorithm)[0]
            for algorithm in ("exact", "pynndescent", "pynndescent")
        )
        recall = np.mean([np.isin(a, b).mean() for a, b in zip(exact, first, strict=True)])
        print(f"{name}: recall {recall:.3f}, reproducible {np.array_equal(first, again)}")


def mnist(path, trials=20):
    """Print the purity and coverage of the two main regions over random mixtures."""
    table = np.loadtxt(path, delimiter=",")
    settings = {"defaults": {}, "talk": {"n_graph_neighbors": 30, "min_discrepancy": 0.35}}
    settings["talk, ρ = 0.5"] = settings["talk"] | {"min_persistence": 0.5}
    for name, params in settings.items():
        results = []
        for seed in range(trials):
            rng, parts = np.random.default_rng(seed), []
            for digit, n_x, n_y in (3, 45, 450), (6, 225, 225), (8, 450, 45):
                rows = rng.permutation(table[table[:, -1] == digit])
                parts.append((rows[:n_x], rows[n_x : n_x + n_y]))
            X, Y = (np.vstack(rows) for rows in zip(*parts, strict=True))
            where = DiscrepancyLocalizer(random_state=seed, **params).fit(X[:, :-1], Y[:, :-1])
            digits, regions = np.append(X[:, -1], Y[:, -1]), where.regions_
            # Y is rich in threes, and X in eights.
            main = zip(regions["rows"][:2], regions["direction"][:2], strict=True)
            hits = [digits[rows] == (3 if direction > 0 else 8) for rows, direction in main]
            purity, coverage = min(map(np.mean, hits)), sum(map(np.sum, hits)) / 990
            results.append(
                [len(regions["label"]), purity, coverage, where.js_divergence_corrected_]
            )
        columns = ["regions", "lower purity", "coverage", "divergence"]
        frame = pd.DataFrame(results, columns=columns)
        print(name, frame.agg(["min", "median", "max"]).round(3), sep="\n")
        print("two regions:", sum(frame.regions == 2), "; pure:", sum(frame["lower purity"] > 0.95))


def cytof(path):
    """Print the regions that stimulation changes, with labels moving within each patient."""
    cells = pd.read_csv(path)
    markers = np.arcsinh(cells.drop(columns=["condition", "patient"]) / 5)
    where = DiscrepancyLocalizer(random_state=0)
    print(where.fit(markers, cells["condition"], strata=cells["patient"]).summary())
    named = 0
    for seed in range(20):
        where = DiscrepancyLocalizer(calibration="moderated", random_state=seed)
        where.fit(markers, cells["condition"], groups=cells["patient"])
        named += any("pNFkB" in columns for columns in where.regions_["columns"])
    print(f"With the patients as pairs, a region names pNFkB for {named} of 20 seeds.")


if __name__ == "__main__":
    studies = {f.__name__: f for f in (level, divergence, balance, approximate, mnist, cytof)}
    if len(sys.argv) < 2 or sys.argv[1] not in studies:
        sys.exit(__doc__)
    studies[sys.argv[1]](*sys.argv[2:])
