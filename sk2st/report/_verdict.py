"""The answer of `compare` in sentences."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._text import listed
from ..base._summary import format_pvalue
from ..calibration import Result
from ._effect import Effect
from ._equivalence import Gap
from ._findings import Finding
from ._tables import describe_left_out

# For a normal shift these are about 0.1, 0.33 and 0.8 standard deviations.
_SIZES = {0.002: "negligible", 0.02: "small", 0.1: "moderate", np.inf: "large"}


@dataclass
class Facts:
    """What a verdict rests on, and what it does not cover."""

    #: The test that decides, and its sample's names and sizes.
    result: Result
    names: tuple[str, str]
    sizes: tuple[int, int]
    #: The result with rows taken as independent, if they also were tested as dependent.
    independent: Result | None = None
    is_serial: bool = False
    findings: list[Finding] = field(default_factory=list)
    schema: list[Finding] = field(default_factory=list)
    #: That of Y's size, if it was tested.
    rate: Finding | None = None
    is_weighted: bool = False
    given: list[Any] = field(default_factory=list)
    left_out: dict[Any, str] = field(default_factory=dict)
    identifiers: tuple[str, ...] = ()


def word_difference(facts: Facts, effect: Effect, level: float) -> str:
    """Say that the samples differ, and how much."""
    subject = "The other columns" if facts.given or facts.schema else "The samples"
    start = f"{subject} differ{_given(facts)} ({word_pvalue(facts.result)})"
    first = facts.findings[0] if facts.findings else None
    if first and first.bits > effect.size / 2 and first.is_concentrated:
        return f"{start}. {_word_concentrated(first, facts)}"
    if not first and facts.rate and facts.rate.pvalue <= level and not effect.interval[0]:
        return f"{start} in number."
    size = next(word for limit, word in _SIZES.items() if effect.size < limit)
    if size == "negligible" and effect.interval[1] >= min(_SIZES):
        return f"{start}, but these rows are too few to measure how much."
    # The estimate is a lower bound, which can show only that a difference is large.
    return f"{start}, and the {'' if size == 'large' else 'measured '}difference is {size}."


def word_no_difference(facts: Facts, level: float) -> str:
    """Say that none was found, or why there is no verdict."""
    figures, plain = word_pvalue(facts.result), facts.independent
    where = " in the other columns" if facts.given or facts.schema else ""
    if plain and plain.pvalue and plain.pvalue.value <= level:
        if facts.is_serial:
            return (
                "No verdict: it depends on whether the order of the rows is time. If it is, "
                f"{figures} from blocks of rows; if it is not, {word_pvalue(plain)}."
            )
        return (
            f"No difference was found with repeated rows taken as copies ({figures}). If "
            f"they are separate observations, {word_pvalue(plain)}."
        )
    assert facts.result.pvalue is not None
    if facts.result.pvalue.floor > level and not plain:
        return f"No verdict ({figures}): this design cannot reach p = {level:g}."
    return f"No difference was found{where}{_given(facts)} ({figures})."


def word_schema(facts: Facts) -> list[str]:
    """Name the columns that were added, dropped or retyped, if any."""
    names = [own.columns[0] for own in facts.schema]
    return [f"The tables differ in their columns: {listed(names)}."] if names else []


def word_mix(mix: Facts, differs: bool) -> str:
    """Say whether the given columns themselves differ."""
    figures = word_pvalue(mix.result)
    return (
        f"The mix of the given columns {'differs' if differs else 'shows no change'} ({figures})."
    )


def word_gap(gap: Gap, facts: Facts) -> str:
    """Say whether the samples are the same within a tolerance, and by which rules."""
    they = "Those columns" if facts.schema else "They"
    within, over = f"equivalent within {gap.tolerance:g}", f"over {gap.rules}"
    if gap.outcome == "equivalent":
        return f"{they} are {within}: {over}, no share of rows differs by more than {gap.high:.2g}."
    if gap.outcome == "different":
        return f"{they} are not {within}: {over}, a share of rows differs by {gap.size:.2g}."
    return (
        f"There are too few rows to say whether {they.lower()} are {within}: {over}, the greatest "
        f"difference in a share of rows lies between {gap.low:.2g} and {gap.high:.2g}."
    )


def word_uncovered(facts: Facts) -> list[str]:
    """Say whether the sizes were compared, and name what was not."""
    left_out = [f"Not compared: {describe_left_out(facts.left_out)}."] if facts.left_out else []
    rate = [f"In all, {facts.names[1]} has {facts.rate.text}."] if facts.rate else []
    if facts.is_weighted and not rate:
        rate = ["Only shapes were compared; n_expected tests the number of rows too."]
    return [*rate, *left_out, *facts.identifiers]


def word_pvalue(result: Result) -> str:
    """Write a p-value, as a bound if it is the least that the draws could give."""
    assert result.pvalue is not None
    is_bound = result.pvalue.at_floor and result.kind != "enumeration"
    return f"p {'<=' if is_bound else '='} {format_pvalue(result.pvalue)}"


def _given(facts: Facts) -> str:
    return f", given {listed(facts.given)}" if facts.given else ""


def _word_concentrated(finding: Finding, facts: Facts) -> str:
    assert finding.shares is not None
    expected, observed = facts.sizes[1] * finding.shares.clip(0)
    kind, (x, y) = "excess" if observed > expected else "deficit", facts.names
    start = f"There is a concentrated {kind} in {y} ({finding.subject}): {observed:,.0f} rows where"
    if not expected:
        return f"{start} {x} has none."
    count = f"{expected:,.0f}" if expected >= 10 else f"{expected:.2g}"
    ratio = f", {float(f'{observed / expected:.2g}'):g} times as many" if observed else ""
    return f"{start} {count} are expected{ratio}."
