"""Results in words."""

import math

from ..calibration import Result
from ..calibration._pvalue import TINY, PValue


def describe_sizes(names: tuple[str, str], n_x: int, n_y: int) -> str:
    """Name the two samples and their sizes."""
    return f"{names[1]} ({n_y:,} rows) against the reference {names[0]} ({n_x:,} rows)"


def describe_result(name: str, result: Result) -> list[str]:
    """Return the lines of a summary."""
    lines = [f"{name}: {result.title}"]
    if not math.isnan(result.statistics[0]):
        lines.append(f"statistic = {result.statistics[0]:.6g}")
    said = describe_pvalue(result) if result.pvalue else [f"No p-value. {result.withheld}"]
    return [*lines, *said, *result.details]


def format_pvalue(pvalue: PValue) -> str:
    """Write a p-value, even one too small for a float."""
    if pvalue.value > TINY:
        return f"{pvalue.value:.3g}"
    return f"1e{math.ceil(pvalue.log / math.log(10))}"


def describe_pvalue(result: Result) -> list[str]:
    """Say what a p-value is, where it came from, and what limits it."""
    assert result.pvalue is not None
    local, pvalue = result.pvalue.value, result.pvalue.times(result.n_trials)
    lines = [f"p = {format_pvalue(pvalue)} (Z = {pvalue.zscore:.2f}), from {result.method}"]
    low, high = pvalue.interval
    if result.n_trials != 1:
        lines.append(
            f"This pays a trial factor of {result.n_trials:.3g}; the local p is {local:.3g}."
        )
    if result.kind == "enumeration":
        lines.append(
            f"The floor for this design is p = {pvalue.floor:.3g}; only more groups, or more "
            "independent rows, can lower it."
        )
    elif pvalue.at_floor and result.kind == "splitting":
        lines.append("Splitting stopped here, so the true p may be far smaller.")
    elif pvalue.at_floor:
        further = ', or use calibration="splitting"' if result.kind == "permutation" else ""
        lines.append(
            "This is the floor for that many draws, and the true p may be far smaller. Raise "
            f"n_resamples{further}."
        )
    elif low < high:
        lines.append(f"Monte Carlo error: 95% interval {low:.3g} to {high:.3g}.")
    return lines
