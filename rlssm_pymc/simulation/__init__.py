"""Tasks, simulated data, predictions and latent values."""

from rlssm_pymc.simulation import tasks

__all__ = ["tasks"]
