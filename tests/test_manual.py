"""The manual's code runs, and the README shows what it prints and lists every page."""

import os
import re
import runpy
from pathlib import Path
from unittest.mock import patch

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import sk2st

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))
NOT_RUN = "# Not run in CI:"


def blocks(page, language):
    """Yield each block of a language, and the number of lines before it."""
    text = page.read_text(encoding="utf-8")
    for block in re.finditer(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        yield block[1], text.count("\n", 0, block.start(1))


def assumed_names():
    """Return all that a page may use without defining it. Each pair of samples differs."""
    rng = np.random.default_rng(0)

    def orders(first_day, scale):
        columns = {
            "date": pd.date_range(first_day, periods=20).repeat(20),
            "amount": scale * rng.lognormal(3.5, 0.3, 400),
            "age": rng.normal(42, 10, 400),
            "items": 1 + rng.poisson(1.5, 400),
            "channel": rng.choice(["web", "app", "shop"], 400, p=[0.5, 0.3, 0.2]),
        }
        return pd.DataFrame(columns)

    def cells(first_donor, share):
        markers = rng.normal(size=(800, 2)) + 6 * (rng.random((800, 1)) < share)
        donors = first_donor + np.arange(800) // 100
        return pd.DataFrame(markers, columns=["CD4", "CD8"]).assign(donor=donors)

    return {
        **{name: getattr(sk2st, name) for name in sk2st.__all__},
        "np": np,
        "pd": pd,
        "sk2st": sk2st,
        "X": rng.normal(size=(200, 6)),
        "Y": rng.normal(0.25, size=(200, 6)),
        "may": orders("2026-05-01", 1),
        "june": orders("2026-06-01", 2),
        "controls": cells(0, 0.1),
        "patients": cells(8, 0.4),
    }


@pytest.fixture(autouse=True)
def _leave_no_trace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with patch.dict(os.environ):
        yield
    plt.close("all")


@pytest.mark.parametrize(
    "page", [p for p in [README, *PAGES] if any(blocks(p, "python"))], ids=lambda p: p.stem
)
def test_snippets_run(page, monkeypatch):
    # Many snippets leave random_state out. A fixed seed keeps them from failing by chance.
    generator = np.random.default_rng
    monkeypatch.setattr(np.random, "default_rng", lambda seed=0: generator(seed))
    names = assumed_names()
    for code, offset in blocks(page, "python"):
        if code.startswith(NOT_RUN):
            continue
        try:
            # The blank lines make a traceback point at the page's own line.
            exec(compile("\n" * offset + code, page, "exec"), names)
        except ImportError as error:
            if "torch" not in str(error):
                raise
            pytest.skip("the rest of the page needs the torch extra")


def read_report(text):
    """Return a report's words, and its numbers under 1, which can vary with the CPU's rounding."""
    fraction = r"\b0\.\d+"
    text = " ".join(text.split())
    text = re.sub(r"(?<=Seen in: )[^.]*", lambda tests: str(sorted(tests[0].split(", "))), text)
    return re.sub(fraction, "#", text), [float(number) for number in re.findall(fraction, text)]


def test_the_readme_shows_the_quickstarts_report():
    report = runpy.run_path(ROOT / "examples" / "quickstart.py")["report"]
    ((shown, _),) = blocks(README, "text")
    words, numbers = read_report(str(report))
    assert read_report(shown) == (words, pytest.approx(numbers, rel=0.1))
    assert Path("quickstart.png").exists()


def test_the_readme_lists_every_page():
    listed = re.findall(
        r"\(docs/(\w+\.md)", README.read_text(encoding="utf-8").split("## Manual")[1]
    )
    assert set(listed) == {page.name for page in PAGES}
