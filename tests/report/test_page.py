from html.parser import HTMLParser

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from sk2st import compare
from sk2st.report._charts import chart_column
from sk2st.report._shares import Weighing
from tests.problems import mixed_table
from tests.reports import read


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def test_the_page_stands_alone(tmp_path):
    rng = np.random.default_rng(0)
    X, Y = mixed_table(rng, 400), mixed_table(rng, 400)
    Y["mass"], Y.loc[340:, "kind"] = 3 * Y.mass, "new"
    report = compare(X, Y, names=("May", "June"), n_resamples=199, random_state=0)
    html = report.to_html(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == html
    page = Page(html)
    assert page.attributes.isdisjoint({"src", "href"})
    assert "script" not in page.tags
    assert (page.tags.count("figure"), page.tags.count("svg")) == (2, 2)
    for text in "(p ≤ 0.005)", "new category 'new': 0% → 15.0%", "June", "Rules", "Read as":
        assert text in page.text
    assert report._repr_html_().strip() in html
    assert str(report).isascii()


def test_users_text_stays_text():
    bad = '"><script>$\\nosuch$\x1b[31m{{ 1 + 1 }}'
    X = pd.DataFrame({bad: ["a", bad] * 40, f"{bad}2": np.arange(80.0) % 17})
    Y = pd.DataFrame({bad: [bad] * 80, f"{bad}2": np.arange(80.0) % 23 + 30})
    report = compare(X, Y, names=(bad, "_" + bad), calibration="permutation", random_state=0)
    for html in report.to_html(), report._repr_html_():
        assert "script" not in Page(html).tags
        assert '"><script>$\\nosuch$' in Page(html).text
        assert "\x1b" not in html + str(report)
    report.plot().canvas.draw()
    plt.close("all")


def test_a_chart_has_the_shares_and_ratios_of_the_rows():
    X, Y = np.random.default_rng(0).normal(size=(2, 2000))
    Y[:100], Y[100:130] = np.nan, -9999
    sample = read(X, Y + 0.2, 0)
    chart = chart_column(Weighing(sample), sample.rows.columns[0], "")
    (first, start), (second, stop), *_ = chart.histogram.ticks.items()
    width, shares = (float(stop) - float(start)) / (second - first), chart.histogram.shares
    edges = float(start) + width * np.arange(shares.shape[1] + 1)
    expected = [np.histogram(own[~np.isnan(own)], edges)[0] / 2000 for own in (X, Y + 0.2)]
    np.testing.assert_allclose(shares, expected)
    middle = shares.shape[1] // 2
    assert 2 ** chart.histogram.ratios[1, middle] == pytest.approx(
        shares[1, middle] / shares[0, middle]
    )
    assert dict(chart.bars)["missing"] == pytest.approx([0, 0.05])
    assert shares.sum(axis=1) + sum(own for _, own in chart.bars) == pytest.approx(1)
