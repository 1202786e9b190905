"""The null hypothesis: which labellings of the rows are as likely as the observed one."""

from ._design import Design

__all__ = ["Design"]
