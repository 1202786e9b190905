"""What we print survives a redirected Windows console, and users' text stays text."""

import ast
from pathlib import Path

import numpy as np
import pandas as pd

import sk2st
from tests.estimators import build, each_estimator

PACKAGE = Path(sk2st.__file__).parent
# Figures have their own fonts, and these patterns match users' text.
NOT_PRINTED = "plot", "_parsing.py"


def test_our_own_text_is_ascii():
    found = []
    for path in PACKAGE.rglob("*.py"):
        if set(path.relative_to(PACKAGE).parts).isdisjoint(NOT_PRINTED):
            nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
            docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
            texts = (n for n in nodes if isinstance(n, ast.Constant) and n not in docstrings)
            found += [f"{path}:{n.lineno}: {n.value}" for n in texts if not str(n.value).isascii()]
    assert not found


@each_estimator
def test_control_characters_do_not_reach_a_summary(cls):
    Z = np.random.default_rng(0).normal(size=(200, 2))
    Z[100:] += 9
    table = pd.DataFrame(Z, columns=["a\x1b[31m", "b\rc\x07"])
    text = build(cls).fit(table, np.repeat(["old\x1b", "new\r"], 100)).summary()
    assert text.replace("\n", "").isprintable()


def test_control_characters_do_not_reach_a_scan():
    X, Y = np.random.default_rng(0).normal(size=(2, 30))
    scan = sk2st.MultiTestAggregator([("a\x1b[31m\n", sk2st.EnergyTest())]).fit(X, Y)
    assert "a [31m " in scan.summary()
