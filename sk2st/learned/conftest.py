"""Leave out the docstring examples that need torch where it is not installed."""

from importlib.util import find_spec

collect_ignore = [] if find_spec("torch") else ["_contrastive.py", "_deep_kernel.py", "_neural.py"]
