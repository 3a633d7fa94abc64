"""Log-densities and generators in terms of response times, for use in any PyMC model.

Examples
--------
As a `pm.CustomDist` whose observations are rows of (response time, response):

>>> def logp(value, a, v, t0):
...     return wiener_logp(value[..., 0], value[..., 1], a=a, v=v, t0=t0)
>>> def random(a, v, t0, rng=None, size=None):
...     return np.stack(wiener_random(rng, a=a, v=v, t0=t0, size=size), axis=-1)
>>> pm.CustomDist("y", a, v, t0, logp=logp, random=random, signature="(),(),()->(2)", observed=rows)

PyTensor warns that it runs `random` in object mode. That is harmless: one call draws every trial.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt

from rlssm_pymc.custom_ops.density import Density
from rlssm_pymc.custom_ops.race import BallisticRace, WaldRace
from rlssm_pymc.custom_ops.wiener import Wiener
from rlssm_pymc.errors import InputError

type Size = int | tuple[int, ...] | None


def wiener_logp(
    rt: Any, upper: Any, *, a: Any, v: Any, t0: Any, z: Any = None, sv: Any = None, sz: Any = None, st0: Any = None
) -> pt.TensorVariable:
    """The diffusion model's log-density. All arguments broadcast.

    Parameters
    ----------
    rt : tensor_like
        Response times in seconds.
    upper : tensor_like
        1 for a response at the upper boundary and 0 for the lower. Any other code has the log-density −inf.
    a, v, t0 : tensor_like
        The distance between the boundaries, the drift towards the upper one, and the non-decision time.
    z, sv, sz, st0 : tensor_like, optional
        As in `Wiener`. Leaving one out is faster than passing its neutral value.

    Returns
    -------
    TensorVariable
    """
    op, extras = _wiener(z=z, sv=sv, sz=sz, st0=st0)
    is_upper = pt.eq(upper, 1)
    if z is not None:
        extras["z"] = pt.where(is_upper, z, 1 - pt.as_tensor(z))
    logp = _checked(op, pt.sub(rt, t0), a, pt.where(is_upper, v, pt.neg(v)), *extras.values())
    return pt.where(is_upper | pt.eq(upper, 0), logp, -np.inf)


def wiener_random(
    rng: np.random.Generator,
    *,
    a: Any,
    v: Any,
    t0: Any,
    z: Any = None,
    sv: Any = None,
    sz: Any = None,
    st0: Any = None,
    size: Size = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Draw `rt` and `upper` from the model of `wiener_logp`, in the shape `size` or that of the parameters."""
    op, extras = _wiener(z=z, sv=sv, sz=sz, st0=st0)
    rt, response = _draw(op, rng, size, t0, a, v, *extras.values())
    return rt, 1 - response


def race_logp(rt: Any, response: Any, *, a: Any, drifts: Sequence[Any], t0: Any, A: Any = None) -> pt.TensorVariable:
    """The log-density of a race with one accumulator for each response. All arguments broadcast.

    Parameters
    ----------
    rt : tensor_like
        Response times in seconds.
    response : tensor_like
        Each response's position in `drifts`, from 0. Any other code has the log-density −inf.
    a, t0 : tensor_like
        The threshold and the non-decision time.
    drifts : list of tensor_like
        One entry for each response.
    A : tensor_like, optional
        The range of start points of a `BallisticRace`. Without it the model is a `WaldRace`.

    Returns
    -------
    TensorVariable
    """
    op, shared = _race(drifts, a, A)
    first, *others = drifts
    chosen, is_valid = first, pt.eq(response, 0)
    for position, drift in enumerate(drifts[1:], 1):
        swap = pt.eq(response, position)
        chosen, others[position - 1] = pt.where(swap, drift, chosen), pt.where(swap, first, drift)
        is_valid |= swap
    return pt.where(is_valid, _checked(op, pt.sub(rt, t0), *shared, chosen, *others), -np.inf)


def race_random(
    rng: np.random.Generator, *, a: Any, drifts: Sequence[Any], t0: Any, A: Any = None, size: Size = None
) -> tuple[np.ndarray, np.ndarray]:
    """Draw `rt` and `response` from the model of `race_logp`, in the shape `size` or that of the parameters.

    Where every Wald drift is negative, nothing may ever finish. That gives infinity and −1.
    """
    op, shared = _race(drifts, a, A)
    return _draw(op, rng, size, t0, *shared, *drifts)


def _wiener(**optional: Any) -> tuple[Wiener, dict[str, Any]]:
    given = {name: value for name, value in optional.items() if value is not None}
    return Wiener(**dict.fromkeys(given, True)), given


def _race(drifts: Sequence[Any], a: Any, A: Any) -> tuple[Density, list[Any]]:
    # An array's first axis is as likely to be trials as responses.
    if not isinstance(drifts, list | tuple):
        raise InputError("drifts must be a list with one entry for each response, such as [v[:, 0], v[:, 1]].")
    return (WaldRace(len(drifts)), [a]) if A is None else (BallisticRace(len(drifts)), [a, A])


def _checked(op: Density, *arguments: Any) -> pt.TensorVariable:
    """The log-density, which in a PyMC model is −inf for invalid parameters."""
    from pymc.distributions.dist_math import check_parameters  # The Ops themselves need no PyMC

    rules = op.constraints(dict(zip(op.inputs, map(pt.as_tensor, arguments), strict=True)))
    return check_parameters(op(*arguments), *rules.values(), msg=", ".join(rules))


def _draw(op: Density, rng: np.random.Generator, size: Size, *parameters: Any) -> tuple[np.ndarray, np.ndarray]:
    shape = np.broadcast_shapes(*map(np.shape, parameters)) if size is None else size
    t0, *rest = (np.broadcast_to(x, shape) for x in parameters)
    response, time = op.draw(rng, *rest)
    return t0 + time, response
