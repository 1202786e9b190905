"""An estimator's fitted attributes, which one function sets from a `Result`."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .._text import as_lines
from ..calibration import Result
from ._summary import describe_result


class WithheldError(ValueError, AttributeError):
    """Raised on reading a result that would be wrong, or that was not asked for."""


class BaseTest(BaseEstimator):
    """An estimator that reports a p-value."""

    result_: Result
    #: The rest of a fit, which runs when a result is first read.
    _pending: Callable[[], object] | None = None

    def summary(self) -> str:
        """Return the result in words, with how the p-value was obtained.

        Returns
        -------
        str
            A few lines of text.
        """
        check_is_fitted(self)
        return as_lines(describe_result(type(self).__name__, self.result_))

    def _describe(self, result: Result) -> None:
        """Set the test's own fitted attributes; ``result.pvalue`` may be None."""

    def _details(self) -> list[str]:
        """Return further lines for `summary`, once there is a p-value."""
        return []

    def _publish(self, result: Result) -> None:
        """Set the fitted attributes, in place of those that the last result set."""
        for name in self.__dict__.pop("_published", ()):
            delattr(self, name)
        self._pending, before = result.finish, set(vars(self))
        if result.finish:
            return
        try:
            self.result_, self.statistic_ = result.without_rows(), float(result.statistics[0])
            if result.pvalue is not None:
                pvalue, self._score = result.pvalue.times(result.n_trials), result.score()
                self.pvalue_, self.log_pvalue_ = pvalue.value, pvalue.log
                self.pvalue_interval_, self.min_pvalue_ = pvalue.interval, pvalue.floor
                self.local_pvalue_, self.n_trials_ = result.pvalue.value, result.n_trials
                self.zscore_, self.null_distribution_ = pvalue.zscore, result.statistics[1:]
            self._describe(result)
            own = self._details() if result.pvalue else []
            self.result_ = replace(self.result_, details=(*own, *result.details))
        except BaseException:
            forget(self)
            raise
        self._published = [
            name for name in vars(self) if is_fitted_name(name) and name not in before
        ]

    def _require(self, name: str) -> Any:
        """Return a fitted attribute, or raise with the reason why there is none."""
        check_is_fitted(self)
        return getattr(self, name)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if is_fitted_name(name) and name != "feature_names_in_":
                if self._pending:
                    self._pending()
                    return getattr(self, name)
                if reason := getattr(vars(self).get("result_"), "withheld", None):
                    raise WithheldError(f"{name} is not available. {reason}")
            return object.__getattribute__(self, name)

    def __sklearn_is_fitted__(self) -> bool:
        return "n_features_in_" in vars(self)


def forget(estimator: Any) -> None:
    """Unfit an estimator of ours, so that a fit which fails leaves no earlier result."""
    if isinstance(estimator, BaseTest):
        for name in list(vars(estimator)):
            if is_fitted_name(name) or name in ("_pending", "_published"):
                delattr(estimator, name)


def is_fitted_name(name: str) -> bool:
    """Tell whether a name is that of a fitted attribute."""
    return name.endswith("_") and not name.startswith("_")
