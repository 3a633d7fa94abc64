"""First-passage densities as PyTensor Ops. They know nothing of learning, subjects or tables."""

from rlssm_pymc.custom_ops.density import BLOCK, Density
from rlssm_pymc.custom_ops.race import BallisticRace, WaldRace
from rlssm_pymc.custom_ops.standalone import race_logp, race_random, wiener_logp, wiener_random
from rlssm_pymc.custom_ops.wiener import Wiener

__all__ = [
    "BLOCK",
    "BallisticRace",
    "Density",
    "WaldRace",
    "Wiener",
    "race_logp",
    "race_random",
    "wiener_logp",
    "wiener_random",
]
