"""Regions in words."""

from typing import Any

_MOST_REGIONS = 12


def describe_regions(
    regions: dict[str, Any], level: float | None, names: tuple[str, str]
) -> list[str]:
    """Return a table of the main regions."""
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
