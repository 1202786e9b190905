"""A fitted localizer in words."""

from typing import TYPE_CHECKING, Any

from .._text import as_lines
from ..base._summary import describe_pvalue, describe_sample
from ._settings import read_thresholds

if TYPE_CHECKING:
    from ._localizer import DiscrepancyLocalizer

_MOST_REGIONS = 12


def summarize(fitted: "DiscrepancyLocalizer") -> str:
    """Return the samples, the divergence, the test and the regions."""
    sample = fitted._survey.sample
    lines = [
        f"{type(fitted).__name__}: {describe_sample(sample)}",
        f"Jensen-Shannon divergence = {fitted.js_divergence_corrected_:.3f} bits "
        f"({fitted.js_divergence_:.3f} before correcting its bias)",
    ]
    if fitted._withheld:
        lines.append(f"No p-value. {fitted._withheld}")
    else:
        local, n_trials = fitted.local_pvalue_, fitted.n_trials_
        lines += describe_pvalue(fitted._pvalue, fitted._method, local, n_trials)
    if hasattr(fitted, "regions_"):
        lines += _describe_regions(fitted.regions_, read_thresholds(fitted).level, sample.names)
    return as_lines([*lines, *sample.reading.notes])


def _describe_regions(
    regions: dict[str, Any], level: float | None, names: tuple[str, str]
) -> list[str]:
    count = len(regions["label"])
    rule = "above the thresholds" if level is None else f"with p <= {level:g}"
    if not count:
        return [f"No region {rule}."]
    width = max(6, *map(len, names))
    lines = [
        f"{count} region{'s' * (count > 1)} {rule}:",
        f"region  {'excess':{width}}     n_x     n_y   mass  contribution       p  set apart by",
    ]
    for i in range(min(count, _MOST_REGIONS)):
        excess = names[int(regions["direction"][i] > 0)]
        pvalue = f"{regions['pvalue'][i]:.3g}" if "pvalue" in regions else "-"
        lines.append(
            f"{i:6}  {excess:{width}} {regions['n_x'][i]:7} {regions['n_y'][i]:7} "
            f"{regions['mass'][i]:6.3f} {regions['contribution'][i]:13.3f} {pvalue:>7}  "
            f"{regions['description'][i]}"
        )
    if count > _MOST_REGIONS:
        lines.append(f"regions_ has {count - _MOST_REGIONS} more.")
    if "pvalue" in regions:
        lines.append("These p-values pay for the search, under the null that nothing differs.")
    return lines
