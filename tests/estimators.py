"""The exported estimators, with settings small enough to sweep over."""

import inspect
from importlib.util import find_spec

import pytest
from scipy.stats import norm
from sklearn.preprocessing import FunctionTransformer

import sk2st

# Small settings for what is slow by default, and arguments for what has no default.
SETTINGS = {
    "ContrastiveEmbedding": {"max_iter": 5},
    "CrossEntropyTest": {"embedding": FunctionTransformer()},
    "DeepKernelTest": {"max_iter": 5},
    "GoodnessOfFitTest": {"test": sk2st.EnergyTest(), "model": norm()},
    "NeuralNPLMTest": {"max_iter": 20},
}
NEEDS_TORCH = {"ContrastiveEmbedding", "DeepKernelTest", "NeuralNPLMTest"}


def build(cls, **params):
    """Return a quick, seeded estimator with those of the parameters that it takes."""
    params = {"n_resamples": 39, "random_state": 0, **SETTINGS.get(cls.__name__, {}), **params}
    accepted = inspect.signature(cls).parameters
    return cls(**{name: value for name, value in params.items() if name in accepted})


def exported(base):
    """Return the public estimators that derive from ``base`` and whose extras are installed."""
    classes = [getattr(sk2st, name) for name in sk2st.__all__ if not name.startswith("Base")]
    return [
        cls
        for cls in classes
        if inspect.isclass(cls) and issubclass(cls, base) and hasattr(cls, "fit")
        if cls not in (sk2st.Pipeline, sk2st.FitOnReference)
        if cls.__name__ not in NEEDS_TORCH or find_spec("torch")
    ]


def over(classes):
    return pytest.mark.parametrize("cls", classes, ids=lambda cls: cls.__name__)


TESTS = exported(sk2st.BaseTwoSampleTest)
#: The tests, the localizer and the streams: whatever takes a second sample as ``Y``.
ESTIMATORS = [cls for cls in exported(object) if "Y" in inspect.signature(cls.fit).parameters]

each_test, each_estimator = over(TESTS), over(ESTIMATORS)
