"""Pipelines that treat two samples alike."""

from typing import Any, Self

from sklearn import pipeline as stock
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ._estimators import last_step
from ._random import draw_seed
from .base import _life_cycle
from .base._chain import ends_in_test, procedure_of
from .base._estimator import BaseTwoSampleEstimator, read_guarded
from .base._life_cycle import Settings
from .base._results import forget, is_fitted_name
from .base._steps import FitOnReference, apply_steps, fit_steps
from .calibration import Procedure
from .samples import Sample
from .samples._read import read_sample

__all__ = ["FitOnReference", "Pipeline", "make_pipeline"]


def _last_step_has(method: str) -> Any:
    return available_if(lambda self: hasattr(self.steps[-1][1], method))


class Pipeline(stock.Pipeline):
    """Transformers fitted on both samples without their labels, then a test or a localizer.

    scikit-learn's pipeline would transform X alone and show the labels to every step. This one
    keeps the p-value exact. The last step's results, such as ``pvalue_`` and ``summary()``, can
    be read from the pipeline itself.

    Parameters
    ----------
    steps : list of (str, estimator)
        The transformers, then the estimator. To use a transformer that was trained on other
        rows, wrap it in `sklearn.frozen.FrozenEstimator`; to train one on the reference alone,
        in `FitOnReference`.
    transform_input, memory, verbose
        As in `sklearn.pipeline.Pipeline`. They have no effect on a fit to two samples.

    See Also
    --------
    make_pipeline : Names the steps for you.
    FitOnReference : For a step that should learn from the reference alone.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.preprocessing import StandardScaler
    >>> from sk2st import MMDTest, Pipeline
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 100, 3))
    >>> pipeline = Pipeline([("scale", StandardScaler()), ("test", MMDTest(random_state=0))])
    >>> pipeline.fit(X, Y + 1).pvalue_
    0.001
    """

    steps: list[tuple[str, Any]]

    def fit(self, X: Any, y: Any = None, *, Y: Any = None, **design: Any) -> Self:
        """Fit the transformers on the pooled rows, then the last step on the two samples.

        Parameters
        ----------
        X, y, Y : array-like
            Two samples, or pooled rows and labels, as in `BaseTwoSampleTest.fit`.
        **design : array-like
            ``sample_weight``, ``groups`` or ``strata``, for the last step.

        Returns
        -------
        self : Pipeline
            The fitted pipeline.
        """
        forget(last_step(self))
        if not ends_in_test(self):
            self._fit_last("fit", X, y, Y, design)
            return self
        settings, design = Settings.of(self), self._own(design)
        sample, callers = read_guarded(self, read_sample, X, y, Y, seed=settings.seed, **design)
        _life_cycle.fit(self.procedure(), sample, settings, callers)
        return self

    def procedure(self) -> Procedure:
        """Return what the pipeline does to a sample, as `BaseTwoSampleTest.procedure` does."""
        return procedure_of(self)

    @_last_step_has("transform")
    def fit_transform(self, X: Any, y: Any = None, *, Y: Any = None, **design: Any) -> Any:
        """Fit as `fit` does, and return the last step's transform of the pooled rows."""
        return self._fit_last("fit_transform", X, y, Y, design)

    @_last_step_has("fit_predict")
    def fit_predict(self, X: Any, y: Any = None, *, Y: Any = None, **design: Any) -> Any:
        """Fit as `fit` does, and return the last step's prediction for the pooled rows."""
        return self._fit_last("fit_predict", X, y, Y, design)

    @_last_step_has("score")
    def score(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        Y: Any = None,
        **design: Any,
    ) -> float:
        """Return the last step's score, on the fitted samples or on new ones.

        Parameters
        ----------
        X, y, sample_weight, Y, **design : optional
            New samples, as in `fit`. Both pass through the fitted transformers.

        Returns
        -------
        float
            The statistic in null standard deviations.
        """
        check_is_fitted(self)
        *steps, last = (step for _, step in self.steps)
        if X is None:
            return last.score()
        design = self._own({"sample_weight": sample_weight, **design})
        # FitOnReference may leave rows out, and a test's design has to follow them.
        follows = ends_in_test(self)
        sample, _ = read_guarded(self, read_sample, X, y, Y, seed=0, **(design if follows else {}))
        rows = sample.rows.conform(self._columns_seen(), sample.rows.n_features, "Pipeline")
        sample = apply_steps(steps, sample.with_table(rows.table))
        return last.score(**_arguments(last, sample), **(_design(sample) if follows else design))

    def get_metadata_routing(self) -> MetadataRouter:
        """Route weights, groups and strata to the last step alone."""
        mapping = MethodMapping()
        for method in ("fit", "score"):
            mapping.add(caller=method, callee=method)
        return MetadataRouter(owner=self).add(last=self.steps[-1][1], method_mapping=mapping)

    def __getattr__(self, name: str) -> Any:
        if (is_fitted_name(name) or name == "summary") and not hasattr(type(self), name):
            return getattr(self.steps[-1][1], name)
        return object.__getattribute__(self, name)

    def _columns_seen(self) -> Any:
        names = getattr(self, "feature_names_in_", None)
        return None if names is None else list(names)

    def _own(self, design: dict[str, Any]) -> dict[str, Any]:
        """Drop what is None, and the prefix by which scikit-learn addresses the last step."""
        prefix = f"{self.steps[-1][0]}__"
        return {key.removeprefix(prefix): v for key, v in design.items() if v is not None}

    def _fit_last(self, method: str, X: Any, y: Any, Y: Any, design: dict[str, Any]) -> Any:
        if y is None and Y is None:
            return getattr(super(), method)(X, **design)
        names, (*steps, last) = zip(*self.steps, strict=True)
        forget(last_step(self))
        seed = draw_seed(getattr(last, "random_state", None))
        sample, _ = read_guarded(self, read_sample, X, y, Y, seed=seed)
        steps, sample = fit_steps(steps, sample)
        self.steps = list(zip(names, [*steps, last], strict=True))
        return getattr(last, method)(**_arguments(last, sample), **self._own(design))


def make_pipeline(*steps: Any) -> Pipeline:
    """Build a `Pipeline` whose steps are named after their classes.

    Parameters
    ----------
    *steps : estimators
        The transformers, then a test or a localizer.

    Returns
    -------
    Pipeline
        A pipeline that is fitted on two samples.

    See Also
    --------
    Pipeline : To name the steps yourself.

    Examples
    --------
    >>> from sklearn.decomposition import PCA
    >>> from sk2st import MMDTest, make_pipeline
    >>> list(make_pipeline(PCA(5), MMDTest()).named_steps)
    ['pca', 'mmdtest']
    """
    return Pipeline(stock.make_pipeline(*steps).steps)


def pooling(estimator: Any) -> Any:
    """Swap a stock pipeline for ours, which can take two samples."""
    return Pipeline(estimator.steps) if isinstance(estimator, stock.Pipeline) else estimator


def _arguments(last: Any, sample: Sample) -> dict[str, Any]:
    """Hand transformed rows to the last step; only our own estimators take a second sample."""
    return sample.as_arguments(not isinstance(last, BaseTwoSampleEstimator))


def _design(sample: Sample) -> dict[str, Any]:
    design = {"sample_weight": sample.weights, "groups": sample.groups, "strata": sample.strata}
    return {name: sample.in_input_order(v) for name, v in design.items() if v is not None}
