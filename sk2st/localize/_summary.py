"""Regions in words."""

from typing import Any

from .._text import aligned

_MOST_REGIONS = 12


def describe_regions(
    regions: dict[str, Any], level: float | None, names: tuple[str, str]
) -> list[str]:
    """Return a table of the main regions."""
    count = len(regions["label"])
    rule = "above the thresholds" if level is None else f"with p <= {level:g}"
    if not count:
        return [f"No region {rule}."]
    rows = [("region", "excess", "n_x", "n_y", "mass", "contribution", "p", "set apart by")]
    rows += [
        (
            str(i),
            names[int(regions["direction"][i] > 0)],
            regions["n_x"][i],
            regions["n_y"][i],
            f"{regions['mass'][i]:.3f}",
            f"{regions['contribution'][i]:.3f}",
            f"{regions['pvalue'][i]:.3g}" if "pvalue" in regions else "-",
            regions["description"][i],
        )
        for i in range(min(count, _MOST_REGIONS))
    ]
    lines = [f"{count} region{'s' if count > 1 else ''} {rule}:", *aligned(rows, left=(1, 7))]
    if count > _MOST_REGIONS:
        lines.append(f"regions_ has {count - _MOST_REGIONS} more.")
    if "pvalue" in regions:
        lines.append("These p-values pay for the search, under the null that nothing differs.")
    return lines


def describe_excesses(regions: dict[str, Any]) -> list[str]:
    """Return a table of the main regions' counts and bounds."""
    keys = "label", "observed", "expected", "excess", "excess_interval", "bounds"
    rows = [
        (
            label,
            f"{observed:.6g}",
            f"{expected:.1f}",
            f"{excess:+.1f}",
            f"{low:.1f} to {high:.1f}",
            ", ".join(f"{_named(key)} in [{a:.3g}, {b:.3g}]" for key, (a, b) in own.items()),
        )
        for label, observed, expected, excess, (low, high), own in zip(
            *(regions[key][:_MOST_REGIONS] for key in keys), strict=True
        )
    ]
    header = "region", "observed", "expected", "excess", "95% interval", "bounds"
    return aligned([header, *rows], left=[5]) if rows else []


def describe_fold_changes(regions: dict[str, Any], n_groups: int) -> list[str]:
    """Return a table of the main regions' changes between groups."""
    keys = "label", "log2_fold_change", "fold_change_interval", "n_agreeing"
    rows = [
        (label, f"{change:+.2f}", f"{low:.2f} to {high:.2f}", f"{agreeing} of {n_groups}")
        for label, change, (low, high), agreeing in zip(
            *(regions[key][:_MOST_REGIONS] for key in keys), strict=True
        )
    ]
    header = "region", "log2 fold change", "95% interval", "groups that agree"
    return aligned([header, *rows], left=[]) if rows else []


def _named(column: Any) -> str:
    return column if isinstance(column, str) else f"x{column}"
