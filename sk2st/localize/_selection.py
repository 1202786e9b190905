"""Which regions to report, and their p-values."""

from dataclasses import dataclass

import numpy as np

from .._types import Array
from ._evidence import PatchEvidence
from ._regions import Regions


@dataclass(frozen=True, eq=False)
class RegionTest:
    """Ranks the evidence in a connected set of sites among each labelling's heaviest patch.

    No such set outweighs the observed labelling's heaviest, so none gets a p-value below the
    global one, and when nothing differs the chance that any passes a level is at most that level.
    """

    statistic: PatchEvidence
    #: The observed evidence at each site.
    evidence: Array
    #: The statistic on every labelling, the observed one included.
    maxima: Array
    n_trials: float
    #: The global p-value, which splitting may have estimated above its rank.
    least: float
    #: The levels that splitting passed on its way there, with their p-values.
    ladder: Array

    def pvalues(self, sums: Array) -> Array:
        """Return the p-values of some sums of evidence."""
        slack = self.statistic.tolerance + 1e-10 * self.maxima.max()
        as_heavy = len(self.maxima) - np.searchsorted(np.sort(self.maxima), sums - slack)
        pvalues = as_heavy / len(self.maxima)
        if len(self.ladder):
            levels, chances = self.ladder.T
            climbed = np.append(1, chances)[levels.searchsorted(sums - slack)]
            pvalues = np.where(as_heavy == 1, np.minimum(pvalues, climbed), pvalues)
        # The heaviest patch is the test's statistic, so it has the test's p-value.
        pvalues = np.where(sums + slack >= self.maxima[0], 0, pvalues)
        return np.clip(self.n_trials * pvalues, self.least, 1)

    def critical(self, level: float) -> float:
        """Return the evidence that a region needs to be significant."""
        return float(np.quantile(self.maxima[1:], max(1 - level / self.n_trials, 0)))

    def significant(self, regions: Regions, level: float) -> tuple[Regions, Array]:
        """Return the regions whose p-value is at most the level, and those p-values."""
        return _keep(regions, self.pvalues(regions.heaviest_parts(self.evidence)), level)

    def refined(self, regions: Regions, level: float) -> tuple[Regions, Array]:
        """Return the significant regions, after the rules of an automatic ``min_persistence``.

        tests/studies/regions.py measures what each rule buys.
        """
        regions = regions.with_excess()
        regions = regions.split_at_bridges(self.evidence, lambda sums: self.pvalues(sums) <= level)
        regions, pvalues = self.significant(regions, level)
        return _keep(regions, np.maximum(pvalues, self._against_background(regions)), level)

    def _against_background(self, regions: Regions) -> Array:
        """Return p-values of the minor regions against the rows that are in none; 0 for others.

        An excess of one sample in a region is a slight excess of the other everywhere else, and
        that would lift chance patches over the line. Against an expected count it is not.
        """
        local = regions.local
        outside = regions.of_site[local.sites.of_row] < 0
        background = (local.residuals()[0] + local.prior)[outside]
        minor = regions.total() < len(background) / 4
        if len(regions) < 2 or not minor.any() or local.sample.n_expected:
            return np.zeros(len(regions))
        minor[np.argmax(regions.heaviest_parts(self.evidence))] = False
        share = (np.clip(background.sum(), 0, len(background)) + 0.5) / (len(background) + 1)
        evidence = self.statistic.observed(share)
        sums = regions.heaviest_parts(evidence * (evidence * self.evidence > 0))
        return np.where(minor, self.pvalues(sums), 0)


def _keep(regions: Regions, pvalues: Array, level: float) -> tuple[Regions, Array]:
    kept = np.flatnonzero(pvalues <= level)
    return regions.take(kept), pvalues[kept]
