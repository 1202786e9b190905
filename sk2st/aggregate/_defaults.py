"""The tests that run when none are named."""

from ..base import BaseTwoSampleTest
from ..portfolio import (
    ClusterTest,
    DependenceTest,
    MixtureTest,
    ShapeTest,
    ShiftTest,
    SpreadTest,
    StructureTest,
    TailTest,
)
from ..rules import RuleTest


def default_tests() -> list[tuple[str, BaseTwoSampleTest]]:
    """Return the members of the default portfolio, to drop some or add others.

    ``MultiTestAggregator(default_tests())`` is ``MultiTestAggregator()``.

    Returns
    -------
    list of (str, test)
        New, unfitted tests with their names.

    See Also
    --------
    MultiTestAggregator : Runs them as one test.
    compare : Runs them, and reports how and where the samples differ.

    Examples
    --------
    >>> from sk2st import MMDTest, MultiTestAggregator, default_tests
    >>> " ".join(name for name, _ in default_tests())
    'shift spread shape tails dependence structure clusters mixture rules'
    >>> scan = MultiTestAggregator([*default_tests(), ("mine", MMDTest(bandwidth=0.1))])
    """
    return [
        ("shift", ShiftTest()),
        ("spread", SpreadTest()),
        ("shape", ShapeTest()),
        ("tails", TailTest()),
        ("dependence", DependenceTest()),
        ("structure", StructureTest()),
        ("clusters", ClusterTest()),
        ("mixture", MixtureTest()),
        ("rules", RuleTest()),
    ]
