"""The manual says what the engine does, its extensions run, and the layers hold."""

import ast
import re
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import numpy as np
import pytest

import sk2st
from tests import compatibility
from tests.rates import assert_level, assert_power

ROOT = Path(__file__).parents[1]


def test_the_manual_lists_what_combines():
    page = compatibility.PAGE.read_text().splitlines()
    assert [line for line in "".join(compatibility.tables()).splitlines() if line not in page] == []


def imports(folder):
    """Return, for each module in a folder, the modules of the project that it imports."""
    paths = {
        ".".join(p.relative_to(ROOT).with_suffix("").parts): p
        for p in (ROOT / folder).rglob("*.py")
    }
    found = {}
    for name, path in paths.items():
        package, targets = name.rpartition(".")[0], set()
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), package)
                for alias in node.names:
                    options = f"{base}.{alias.name}", base, f"{base}.__init__"
                    targets.add(next((own for own in options if own in paths), None))
        found[name] = targets - {None}
    return found


def test_imports_have_no_circle_and_point_down_the_layers():
    graph = imports("sk2st")
    TopologicalSorter(graph).prepare()
    text = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8").partition("## Layers")[2]
    rows = re.findall(r"^\| (`.*?) \|", text.partition("\n## ")[0], re.MULTILINE)
    depth = {name: k for k, row in enumerate(rows) for name in re.findall(r"`(\w+)`", row)}
    upward = [
        (name, target)
        for name, targets in graph.items()
        for target in targets
        if name != "sk2st.__init__"
        and depth.get(target.split(".")[1], len(rows)) < depth.get(name.split(".")[1], len(rows))
    ]
    assert not upward


def test_tests_and_studies_import_only_support_modules():
    crossing = [
        (name, target)
        for name, targets in imports("tests").items()
        for target in targets
        if ".test_" in target or ".studies." in target
    ]
    assert not crossing


@pytest.fixture(scope="module")
def manual():
    """The classes that the page on extending defines."""
    names = {}
    text = (ROOT / "docs" / "extending.md").read_text(encoding="utf-8")
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(code, names)
    return names


def weighted(rng, shift):
    X, Y = rng.normal(size=(400, 2)), rng.normal([0.5 + shift, 0], size=(200, 2))
    return (X, Y), {"sample_weight": (np.exp(X[:, 0] / 2), None)}


def plain(rng, shift):
    return (rng.normal(size=(90, 2)), rng.normal(shift, size=(30, 2))), {}


def counted(rng, shift):
    return (rng.normal(size=500), rng.normal(size=rng.poisson(50 + 50 * shift))), {}


@pytest.mark.parametrize(
    ("make", "draw"),
    [
        (lambda names, **run: names["ScaledMeanTest"](**run), weighted),
        (lambda names, **run: names["DirectionTest"](**run), plain),
        (lambda names, **run: names["ExcessTest"](50, **run), counted),
        (lambda names, **run: sk2st.EnergyTest(calibration=names["Rotation"](), **run), plain),
    ],
    ids=["weights", "held out", "rate", "calibration"],
)
def test_the_extensions_in_the_manual(manual, make, draw):
    def pvalue(rng, seed, shift=0):
        samples, design = draw(rng, shift)
        return make(manual, n_resamples=39, random_state=seed).fit(*samples, **design).pvalue_

    assert_level(pvalue)
    assert_power(lambda rng, seed: pvalue(rng, seed, 1), 0.85)
