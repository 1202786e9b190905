"""From a procedure and a sample to a fitted estimator, the same for every test."""

from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any, Self

from sklearn.utils import check_scalar

from .._estimators import last_step
from .._parallel import workers
from .._random import draw_seed
from ..calibration import Calibration, Permutation, Procedure, Result, Toys
from ..calibration._base import StatisticAlone, resamples_for
from ..calibration._names import as_calibration
from ..samples import Sample
from ..samples._callers import Callers
from ..samples._depths import level_groups

_NOT_CALIBRATED = "n_resamples=0 gives the statistic alone; raise it to get a p-value."
_RESAMPLES_FOR_SCORE = 999


@dataclass(frozen=True)
class Settings:
    """The five parameters that every test has, checked."""

    calibration: Calibration
    n_resamples: int
    seed: int
    n_jobs: int | None = None
    verbose: int = 0

    @classmethod
    def of(cls, estimator: Any, seed: int | None = None) -> Self:
        """Read those of a test or of a pipeline's last step; a seed is drawn unless given."""
        test = last_step(estimator)
        count = check_scalar(test.n_resamples, "n_resamples", Integral, min_val=0)
        seed = draw_seed(test.random_state) if seed is None else seed
        return cls(as_calibration(test.calibration), count, seed, test.n_jobs, test.verbose)

    def suited_to(self, procedure: Procedure) -> Self:
        """Return the settings with toys for the default calibration, if there are nuisances."""
        is_default = type(self.calibration) is Permutation and self.calibration.block_size is None
        return replace(self, calibration=Toys()) if is_default and procedure.n_nuisances else self

    def planned(self, callers: Callers) -> tuple[Self, str | None]:
        """Return the settings that the enclosing tools call for, and why there is no p-value."""
        if withheld := callers.objection() or (None if self.n_resamples else _NOT_CALIBRATED):
            return replace(self, calibration=StatisticAlone(), n_resamples=0), withheld
        return replace(self, n_resamples=resamples_for(self.n_resamples, callers.n_trials)), None


def fit(procedure: Procedure, sample: Sample, settings: Settings, callers: Callers) -> Result:
    """Test a sample, leave the procedure's estimator fitted, and return the whole result."""
    check_callers(procedure, settings := settings.suited_to(procedure), callers)
    sample = sample if procedure.keeps_rows else level_groups(sample)
    return fit_arranged(procedure, settings.calibration.arrange(sample), settings, callers)


def fit_arranged(
    procedure: Procedure, sample: Sample, settings: Settings, callers: Callers
) -> Result:
    """Do the same for a sample that already has the calibration's blocks."""
    seed = settings.seed
    with workers(settings.n_jobs, settings.verbose):
        if callers.in_fold:
            # Usually only `score` is called on a fold, and on other rows.
            outside = replace(callers, in_fold=False)
            finish = partial(fit_arranged, procedure, sample, settings, outside)
            result = Result.deferred(procedure.learn_only(sample, seed), finish)
        else:
            plan, withheld = settings.planned(callers)
            result = procedure.calibrate(plan.calibration, sample, plan.n_resamples, seed)
            result = replace(result, n_trials=callers.n_trials, withheld=withheld)
        procedure.adopt(result := replace(result, seed=seed))
    return result


def score(fixed: Procedure, sample: Sample, settings: Settings) -> float:
    """Return the score of new samples, from the same kind of draws as that of the fit."""
    calibration = settings.suited_to(fixed).calibration
    count = settings.n_resamples or _RESAMPLES_FOR_SCORE
    with workers(settings.n_jobs, settings.verbose):
        arranged = calibration.arrange(level_groups(sample))
        return fixed.calibrate(calibration.for_score(), arranged, count, settings.seed).score()


def check_callers(procedure: Procedure, settings: Settings, callers: Callers) -> None:
    """Refuse what scikit-learn's pipelines and folds cannot do for a test."""
    if settings.calibration.draws_rows and callers.pipelines:
        raise ValueError(
            "scikit-learn's Pipeline would not transform the simulated rows, so they would "
            "always differ. Build it with sk2st.make_pipeline."
        )
    if callers.in_fold and procedure.tests_rate:
        raise ValueError(
            "n_expected describes all of Y, so a fold would always fall short of it. Choose "
            "parameters with MultiTestAggregator, or leave n_expected out."
        )
