"""One self-contained page about a set of fits."""

from rlssm_pymc.reporting.page import report

__all__ = ["report"]
