"""Telling models apart, so that a stored fit is never mistaken for that of another."""

import pytensor

from rlssm_pymc.compiled import digest
from rlssm_pymc.models.model import Model


def fingerprint(model: Model) -> str:
    """A hash of the data, the equations, the predictors and the priors."""
    hierarchy, trial = model.hierarchy, model.likelihood.model
    groups = trial.placeholders()
    graph = [*trial.learn(*groups).values(), *trial.drifts(*groups)]
    return digest(
        model.trials.fingerprint,
        hierarchy.coords["subject"].tolist(),
        pytensor.dprint(graph, file="str"),
        (trial.decision.process, trial.traces, dict(trial.rule.shared), model.likelihood.constants, model.correlated),
        (model.likelihood.transforms, hierarchy.priors, [c.bounds for c in hierarchy.coefficients]),
        [digest(p.values.tobytes()) for free in hierarchy.free.values() for p in free.design.predictors],
    )
