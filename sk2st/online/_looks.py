"""How several looks at one stream share the level."""

import traceback

SPENT = (
    "The look after fit spent the whole level. To look again after more rows, begin with "
    "partial_fit, or use SequentialTest."
)


def look_factor(look: int) -> float:
    """Return what multiplies the p-value of a look; the reciprocals sum to 1 over all looks."""
    return 1.25 if look == 1 else 5 * look * (look - 1)


def is_only_asked_for(name: str) -> bool:
    """Tell whether the line that wants an attribute is a ``hasattr``, which Python does not say."""
    frames = reversed(traceback.extract_stack(limit=6)[:-1])
    line = next((frame.line for frame in frames if frame.name != "__getattr__"), None) or ""
    return "hasattr(" in line and f".{name}" not in line
