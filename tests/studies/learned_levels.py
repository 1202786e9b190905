"""How often each mode of each learned test rejects at level 0.05 when nothing differs.

    python -m tests.studies.learned_levels [trials]

Modes that train for every resample get a quarter of the trials. It fails if a count passes the
point of its binomial law that a correct run passes, in any cell, once in a hundred.
"""

import sys

import numpy as np
from scipy.stats import binom
from sklearn.model_selection import StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

import sk2st
from sk2st import ClassifierTest
from tests.rates import null_samples, rejections


def copied(rng):
    X = rng.normal(size=(50, 10))
    return X, X.copy(), None


def grouped(rng):
    groups = np.repeat(np.arange(24), 5)
    Z = rng.normal(size=(24, 2))[groups] + 0.3 * rng.normal(size=(120, 2))
    return Z[:60], Z[60:], groups


NULLS = {
    "50 and 50": lambda rng: (*null_samples("continuous", rng), None),
    "tied, 120 and 20": lambda rng: (*null_samples("tied and unbalanced", rng), None),
    "own copy": copied,
    "groups": grouped,
}


def candidates():
    """Yield a name, a test, and whether it is slow."""
    tree, ks = DecisionTreeClassifier(), sk2st.KolmogorovSmirnovTest()
    for cv, mode in [(0.5, "split"), (4, "folds")]:
        yield f"{mode}, default classifier", ClassifierTest(cv=cv), False
        for statistic in ["auc", "accuracy", "misclassification", "likelihood_ratio", ks]:
            if (mode, statistic) != ("folds", "likelihood_ratio"):
                name = statistic if isinstance(statistic, str) else "KS"
                yield (
                    f"{mode}, tree, {name}",
                    ClassifierTest(tree, statistic=statistic, cv=cv),
                    False,
                )
        yield (
            f"{mode}, tree, asymptotic",
            ClassifierTest(tree, cv=cv, calibration="asymptotic"),
            False,
        )
    yield "split, tree, bootstrap", ClassifierTest(tree, calibration="bootstrap"), True
    yield "splitter, tree, auc", ClassifierTest(tree, cv=StratifiedKFold(4)), False
    yield "repeated folds, tree, KS", ClassifierTest(tree, statistic=ks, cv=2, repeat_cv=True), True
    # A full tree fits every labelling of distinct rows, and could never reject.
    deep = DecisionTreeClassifier(max_depth=6)
    for statistic in ["auc", "likelihood_ratio"]:
        yield (
            f"all rows, depth 6, {statistic}",
            ClassifierTest(deep, statistic=statistic, cv=None),
            True,
        )
    yield "principal difference", sk2st.PrincipalDifferenceTest(), False
    yield "deep kernel, 20 steps", sk2st.DeepKernelTest(max_iter=20), True
    yield "neural NPLM, 50 steps", sk2st.NeuralNPLMTest(max_iter=50), True


def count(test, draw, trials):
    def pvalue(rng, seed):
        X, Y, groups = draw(rng)
        test.set_params(n_resamples=19, random_state=seed)
        return test.fit(X, Y=Y, groups=groups).pvalue_

    return rejections(pvalue, trials)


if __name__ == "__main__":
    most = int(sys.argv[1]) if len(sys.argv) > 1 else 400
    rows, too_high = list(candidates()), []
    print("| test | trials |", " | ".join(NULLS), "|\n|" + " --- |" * (len(NULLS) + 2))
    for name, test, slow in rows:
        trials, cells = most // 4 if slow else most, []
        for null, draw in NULLS.items():
            if null == "groups" and test.calibration == "asymptotic":
                cells.append("refused")
                continue
            rejected = count(test, draw, trials)
            cells.append(f"{rejected / trials:.3f}")
            if rejected > binom.isf(0.01 / len(rows) / len(NULLS), trials, 0.05):
                too_high.append((name, null))
        print(f"| {name} | {trials} |", " | ".join(cells), "|", flush=True)
    sys.exit(f"Above the level: {too_high}" if too_high else 0)
