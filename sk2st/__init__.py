"""Two-sample tests for scikit-learn: do two samples differ, how surely, and where."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Whatever these list in ``__all__`` is importable from here. They load on first use, which
# keeps numba out of ``import sk2st``.
_EXPORTING = (
    "design", "samples", "calibration", "base", "kernel", "univariate", "multivariate", "pipeline",
    "aggregate", "localize", "online", "learned", "portfolio", "rules", "report", "monitor",
)  # fmt: skip
_NAMESPACES = ("datasets", "plot", "power")

if TYPE_CHECKING:
    from .aggregate import *
    from .base import *
    from .calibration import *
    from .design import *
    from .kernel import *
    from .learned import *
    from .localize import *
    from .monitor import *
    from .multivariate import *
    from .online import *
    from .pipeline import *
    from .portfolio import *
    from .report import *
    from .rules import *
    from .samples import *
    from .univariate import *


def __getattr__(name: str) -> Any:
    if name in _EXPORTING + _NAMESPACES:
        return import_module(f"{__name__}.{name}")
    packages = (import_module(f"{__name__}.{package}") for package in _EXPORTING)
    if name == "__all__":
        return sorted(public for package in packages for public in package.__all__)
    if not name.startswith("_"):
        for package in packages:
            if name in package.__all__:
                return globals().setdefault(name, getattr(package, name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__getattr__("__all__"), *_NAMESPACES, "__version__"]
