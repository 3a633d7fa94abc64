"""The observed variable of the PyMC model: each scored trial's response and time."""

from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable, _support_point
from pymc.logprob.abstract import _logprob
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import get_numba_type, register_funcify_and_cache_key
from pytensor.raise_op import Assert
from pytensor.tensor.random.utils import normalize_size_param

from rlssm_pymc.models.fusion.packing import Floats
from rlssm_pymc.models.likelihood import Likelihood
from rlssm_pymc.models.parameters import Tensor
from rlssm_pymc.models.responses import draw_from_history

OBSERVED = "response"
FIELDS = ("choice", "rt")


def observed_values(likelihood: Likelihood) -> Floats:
    """A row for each scored trial: the response's position (-1 for a miss) and its time.

    The time of a miss is the deadline. Soft-max has no times, and gives 0.
    """
    choice = likelihood.hierarchy.trials.choice
    rt = likelihood.inputs.get("rt", np.zeros(len(choice)))
    return np.column_stack([choice, rt])[likelihood.has_term]


def observed_coords(likelihood: Likelihood) -> dict[str, Any]:
    """A trial's label is its position in the input table."""
    return {"trial": likelihood.hierarchy.trials.row[likelihood.has_term], "field": list(FIELDS)}


class _Draw(Op):
    """New values of the observed variable, from coefficients and a seed."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood = likelihood

    def make_node(self, theta: Tensor, seed: Tensor) -> Apply:
        return Apply(self, [theta, seed], [pt.tensor(dtype="float64", shape=(None, len(FIELDS)))])

    def draw(self, theta: Floats, seed: Any) -> Floats:
        choice, rt = draw_from_history(self.likelihood, theta, np.random.default_rng(int(seed)))
        no_time = (self.likelihood.hierarchy.trials.deadline or np.inf) if "rt" in self.likelihood.inputs else 0.0
        return np.column_stack([choice, np.nan_to_num(rt, nan=no_time)])[self.likelihood.has_term]

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: Any) -> None:
        outputs[0][0] = self.draw(*inputs)


@register_funcify_and_cache_key(_Draw)
def _funcify(op: _Draw, node: Apply, **kwargs: Any) -> tuple[Any, None]:
    # One call draws a whole data set with vectorised code, so returning to Python for it costs nothing.
    draw, kind = op.draw, get_numba_type(node.outputs[0].type)

    @numba.njit
    def in_python(theta: Floats, seed: Any) -> Floats:
        with numba.objmode(values=kind):
            values = draw(theta, seed)
        return values  # noqa: RET504

    return in_python, None


class ResponseRV(SymbolicRandomVariable):
    name = "rl_eam"
    extended_signature = "[rng],[size],(s,c)->[rng],(t,f)"
    _print_name = ("RL-EAM", "\\operatorname{RL-EAM}")
    likelihood: Likelihood


@_logprob.register(ResponseRV)
def _logp(op: ResponseRV, values: Sequence[Tensor], rng: Any, size: Any, theta: Tensor, **kwargs: Any) -> Tensor:
    terms = op.likelihood.graph(theta)
    if not op.likelihood.has_term.all():
        terms = terms[pytensor.shared(np.flatnonzero(op.likelihood.has_term), "rlssm_scored_trials")]
    if values[0] is op.observed:
        return terms
    same = pt.eq(values[0], op.observed).all()
    return Assert("The likelihood holds its own trials. For other data, build a new Model.")(terms, same)


@_support_point.register(ResponseRV)
def _support(op: ResponseRV, rv: Tensor, *inputs: Any) -> Tensor:
    return op.observed


def add_observed(likelihood: Likelihood, theta: Tensor) -> None:
    """Add the observed variable to the PyMC model in context."""
    model = pm.modelcontext(None)
    rng, size = pytensor.shared(np.random.default_rng()), normalize_size_param(None)
    inner_rng, inner_theta = rng.type(), theta.type()
    next_rng, seed = pt.random.integers(2**62, rng=inner_rng, return_next_rng=True)
    op = ResponseRV(
        inputs=[inner_rng, size.type(), inner_theta], outputs=[next_rng, _Draw(likelihood)(inner_theta, seed)]
    )
    op.likelihood = likelihood
    op.observed = pytensor.shared(observed_values(likelihood), "rlssm_observed", shape=(None, len(FIELDS)))
    model.register_rv(op(rng, size, theta), OBSERVED, observed=op.observed, dims=("trial", "field"))
