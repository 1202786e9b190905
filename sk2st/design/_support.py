"""What combines with what: the one check of a design against a test and a calibration."""

from collections.abc import Collection

#: What a design can have.
FEATURES = frozenset({"sample_weight", "groups", "strata", "n_expected"})
#: What the asymptotic calibration asks of a statistic.
LAW = 'calibration="asymptotic"'

_EXCLUSIVE = [
    ("sample_weight", "strata"),
    ("groups", "n_expected"),
    ("strata", "n_expected"),
]
_ADVICE = {
    "sample_weight": "Use MMDTest, NPLMTest or MultiTestAggregator() with the default calibration.",
    "groups": "Use a test of two whole samples, such as MMDTest, with the default calibration.",
    "strata": "Use a test of two whole samples, such as MMDTest, with the default calibration.",
    "n_expected": "Leave it out, or use the test alone with the default calibration or Toys.",
    "nuisances": "Use the default calibration or Toys, in which each toy draws its own estimates.",
    LAW: 'Use the default calibration, or "splitting" for small p-values.',
}


class UnsupportedError(ValueError):
    """Raised for features that do not combine."""


def check_support(
    name: str, wanted: Collection[str], supported: Collection[str], hook: str = ""
) -> None:
    """Raise unless ``name`` supports all that is wanted; ``hook`` tells its author how to."""
    for feature, advice in _ADVICE.items():
        if feature in wanted and feature not in supported:
            raise UnsupportedError(f"{name} does not support {feature}. {advice} {hook}".strip())
    for first, second in _EXCLUSIVE:
        if first in wanted and second in wanted:
            both = f"{first} together with {second}".replace("strata", "strata or paired groups")
            raise UnsupportedError(f"{name} does not support {both}. Leave one out.")
