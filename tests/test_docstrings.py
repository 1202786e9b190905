"""Public docstrings list their attributes, point to their neighbours, and cite their sources."""

import inspect
import re
from pkgutil import resolve_name

import numpy as np
import pandas as pd

import sk2st
from sk2st import datasets, plot, power
from tests.estimators import build, exported, over

PACKAGES = {
    member: package
    for package in (sk2st, datasets, plot, power)
    for member in (getattr(package, name) for name in package.__all__)
    if inspect.isclass(member) or inspect.isfunction(member)
}
ESTIMATORS = exported(object)
CALIBRATIONS = [cls for cls in PACKAGES if sk2st.Calibration in getattr(cls, "__mro__", ())[1:]]
FUNCTIONS = [sk2st.cross_entropy_table, power.deform, power.least_deformation, power.upper_limit]
NO_LITERATURE = {sk2st.DependenceTest, sk2st.StoredNull, sk2st.TableEncoder, sk2st.TailTest}


def entries(member, heading):
    """Return the unindented lines of a section of the member's own docstring."""
    parts = re.split(r"^(.+)\n-+\n", inspect.cleandoc(member.__doc__), flags=re.MULTILINE)
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    return re.findall(r"^\S.*", sections.get(heading, ""), re.MULTILINE)


def attributes(cls):
    lines = entries(cls, "Attributes")
    return {name for line in lines for name in line.partition(" : ")[0].split(", ")}


@over(PACKAGES)
def test_see_also_names_a_few_public_objects_with_reasons(cls):
    lines = entries(cls, "See Also")
    assert 1 <= len(lines) <= 3
    for name, _, reason in (line.partition(" : ") for line in lines):
        target = resolve_name(name) if "." in name else getattr(PACKAGES[cls], name)
        assert target in PACKAGES
        assert target is not cls
        assert reason


@over([m for m in (*ESTIMATORS, *CALIBRATIONS, *FUNCTIONS) if m not in NO_LITERATURE])
def test_published_methods_cite_their_sources(cls):
    numbers = [
        re.match(r"\.\. \[(\d)\] .+ \(\d{4}\)\. ", line) for line in entries(cls, "References")
    ]
    assert numbers
    assert all(numbers), "Write '.. [1] Authors (year). Title.'"
    assert {number[1] for number in numbers} == set(re.findall(r"\[(\d)\]_", cls.__doc__))


@over(ESTIMATORS)
def test_fitted_attributes_are_listed(cls):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "b"])
    labels = np.repeat([0, 1], 100)
    if cls is sk2st.GoodnessOfFitTest:
        table, labels = table[["a"]], None
    estimator = build(cls).fit(table, None if cls is sk2st.DriftMonitor else labels)
    getattr(estimator, "pvalue_", None)  # A stream finishes its fit when a result is first read.

    listed = attributes(cls)
    if issubclass(cls, sk2st.BaseTwoSampleTest) or "also lists the results" in cls.__doc__:
        listed |= attributes(sk2st.BaseTwoSampleTest)
    fitted = {name for name in dir(estimator) if name.endswith("_") and not name.startswith("_")}
    assert fitted
    assert fitted <= listed
