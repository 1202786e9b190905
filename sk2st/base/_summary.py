"""Results in words."""

import math

from ..calibration._outcome import TINY, PValue
from ..samples import Sample


def describe_sample(sample: Sample) -> str:
    """Name the two samples and their sizes."""
    reference, data = sample.names
    return f"{data} ({sample.n_y:,} rows) against the reference {reference} ({sample.n_x:,} rows)"


def format_pvalue(pvalue: PValue) -> str:
    """Write a p-value, even one too small for a float."""
    if pvalue.value > TINY:
        return f"{pvalue.value:.3g}"
    return f"1e{math.ceil(pvalue.log / math.log(10))}"


def describe_pvalue(pvalue: PValue, method: str, local: float, n_trials: float) -> list[str]:
    """Say what a p-value is, where it came from, and what limits it."""
    lines = [f"p = {format_pvalue(pvalue)} (Z = {pvalue.zscore:.2f}), from {method}"]
    low, high = pvalue.interval
    if n_trials != 1:
        lines.append(f"This pays a trial factor of {n_trials:.3g}; the local p is {local:.3g}.")
    if method.startswith("all "):
        lines.append(
            f"The floor for this design is p = {pvalue.floor:.3g}; only more rows or groups "
            "can lower it."
        )
    elif pvalue.at_floor and "by splitting" in method:
        lines.append("Splitting stopped here, so the true p may be far smaller.")
    elif pvalue.at_floor:
        further = ', or use calibration="splitting"' * ("permutations" in method)
        lines.append(
            "This is the floor for that many draws, and the true p may be far smaller. Raise "
            f"n_resamples{further}."
        )
    elif low < high:
        lines.append(f"Monte Carlo error: 95% interval {low:.3g} to {high:.3g}.")
    return lines
