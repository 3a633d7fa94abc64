"""Maximum likelihood, for each subject alone."""

from rlssm_pymc.fitting.ml.estimation import fit_ml
from rlssm_pymc.fitting.ml.result import MLFit

__all__ = ["MLFit", "fit_ml"]
