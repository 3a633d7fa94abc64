"""What a fit says about its parameters, and how well it does against other models."""

from rlssm_pymc.comparison.criteria import bpic, loo
from rlssm_pymc.comparison.ranking import by_subject, check_comparable, compare
from rlssm_pymc.comparison.summaries import summary

__all__ = ["bpic", "by_subject", "check_comparable", "compare", "loo", "summary"]
