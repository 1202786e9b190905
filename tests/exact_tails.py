"""Samples whose permutation p-value is known exactly, and is close to a target."""

import re

import numpy as np
from scipy.stats import hypergeom, ks_2samp

from sk2st import BaseTwoSampleTest, KolmogorovSmirnovTest, Statistic
from sk2st.geometry._label_sums import weighted_sums


class Sum(Statistic):
    def __init__(self, values):
        self.values, self.width = values, values.shape[1]

    def __call__(self, labels):
        return weighted_sums(labels, self.values)

    def stratified(self, sample):
        return self


class SumTest(BaseTwoSampleTest):
    """The sum of each column over Y; for a binary column, Fisher's one-sided exact test."""

    def _bind(self, state, rows):
        return Sum(rows.values)


def closest(pvalues, target):
    return int(np.argmin(abs(np.log(np.maximum(pvalues, 1e-300) / target))))


def fitter(cls, X, Y):
    return lambda seed: cls(calibration="splitting", random_state=seed).fit(X, Y=Y)


def kolmogorov_smirnov(target, n_x=120, n_y=80):
    X, Y = (np.arange(n_x) + 0.31) / n_x, (np.arange(n_y) + 0.5) / n_y
    shifts = np.arange(0.2, 0.7, 0.004)
    exact = [ks_2samp(X, Y + shift, method="exact").pvalue for shift in shifts]
    best = closest(exact, target)
    return fitter(KolmogorovSmirnovTest, X, Y + shifts[best]), exact[best]


def hypergeometric(target, n_x=150, n_y=50, marked=40):
    exact = hypergeom.sf(np.arange(marked + 1) - 1, n_x + n_y, marked, n_y)
    in_y = closest(exact, target)
    return fitter(SumTest, np.arange(n_x) < marked - in_y, np.arange(n_y) < in_y), exact[in_y]


def evaluations(test):
    return int(re.search(r"([\d,]+) evaluations", test.summary())[1].replace(",", ""))


PROBLEMS = {"Kolmogorov-Smirnov": kolmogorov_smirnov, "hypergeometric": hypergeometric}
