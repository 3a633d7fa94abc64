"""`DEMCMC`, a step method for `pm.sample`."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.step_methods.compound import BlockedStep, StepMethodState
from pymc.util import get_random_generator, get_value_vars_from_user_vars

from rlssm_pymc.errors import InputError
from rlssm_pymc.fitting.demcmc.blocks import Block
from rlssm_pymc.fitting.settings import whole_number
from rlssm_pymc.models.fusion.packing import Floats

type Point = dict[str, np.ndarray]


class DEMCMC(BlockedStep):
    """Differential-evolution steps with differences from the chain's own history, so that a few chains suffice.

    Variables that have the dimension `by` move as one block for each of its entries, accepted on its own. The
    other variables make one more block. The step is valid on any model, whether or not the subjects are
    independent given the rest; where they are not, it moves them one at a time, which is slower.

    Parameters
    ----------
    vars
        Continuous free variables of the model, or their names. By default, all.
    by
        The name of the subjects' dimension. None moves everything as one block.
    repeats
        Proposals for each block in each draw.
    model
        By default, the model in context.
    rng
        A seed or generator for use outside `pm.sample`, which gives each chain its own.
    blocked
        PyMC's option: False makes a separate step of each variable.
    """

    name = "demcmc"
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {"demcmc_acceptance": (np.float64, [])}
    _state_class = StepMethodState

    def __init__(
        self,
        vars: Any = None,
        *,
        by: str | None = "subject",
        repeats: int = 5,
        model: pm.Model | None = None,
        rng: Any = None,
        blocked: bool = True,
    ) -> None:
        model = pm.modelcontext(model)
        self.vars = _value_variables(vars, model)
        self.repeats = whole_number("repeats", repeats, 1)
        if by not in (None, "subject", *model.coords):
            raise InputError(f"The model has no dimension {by!r}. Choose from: {', '.join(model.coords)}; or None.")

        start = model.initial_point()
        axes = {value.name: _subject_axis(model, value, by, start) for value in self.vars}
        by_subject: dict[str, int | None] = {name: axis for name, axis in axes.items() if axis is not None}
        self._layouts = [layout for layout in (by_subject, dict.fromkeys(axes.keys() - by_subject)) if layout]
        self._layouts = [dict(sorted(layout.items())) for layout in self._layouts]
        terms = pt.concatenate([pt.as_tensor(term).ravel() for term in model.logp(sum=False)])
        self._inputs = [value.name for value in model.value_vars]
        self._terms = pm.compile(model.value_vars, terms, on_unused_input="ignore")
        self.setup_chain(get_random_generator(rng), tune=1, draws=0)

    def setup_chain(self, rng: Any, tune: int, draws: int) -> None:
        super().setup_chain(rng, tune, draws)
        self.tune = tune > 0
        self._blocks: list[Block] = []

    def step(self, point: Point) -> tuple[Point, list[dict[str, float]]]:
        point, rates = dict(point), []
        if not self._blocks:
            self._blocks = [Block(_gather(point, layout), self.rng) for layout in self._layouts]
        for layout, block in zip(self._layouts, self._blocks, strict=True):
            rows, rate = block.advance(_gather(point, layout), self._terms_of(point, layout), self.repeats, self.tune)
            point |= self._scatter(rows, point, layout)
            rates.append(rate)
        return point, [{"demcmc_acceptance": np.concatenate(rates).mean()}]

    def _terms_of(self, point: Point, layout: dict[str, int | None]) -> Callable[[Floats], Floats]:
        def terms(rows: Floats) -> Floats:
            moved = point | self._scatter(rows, point, layout)
            return self._terms(*(moved[name] for name in self._inputs))

        return terms

    def _scatter(self, rows: Floats, point: Point, layout: dict[str, int | None]) -> Point:
        values, start = {}, 0
        for name, axis in layout.items():
            values[name] = np.empty_like(point[name])
            view = _subjects_first(values[name], axis)
            view[...] = rows[:, start : start + view[0].size].reshape(view.shape)
            start += view[0].size
        return values


def _subjects_first(array: np.ndarray, axis: int | None) -> np.ndarray:
    return array[None] if axis is None else array.swapaxes(0, axis)


def _gather(point: Point, layout: dict[str, int | None]) -> Floats:
    """A row for each subject, or a single row."""
    parts = [_subjects_first(np.asarray(point[name], float), axis) for name, axis in layout.items()]
    return np.hstack([part.reshape(len(part), -1) for part in parts])


def _subject_axis(model: pm.Model, value: Any, by: str | None, start: Point) -> int | None:
    """None also where a transform, such as a simplex's, leaves no entry for each subject."""
    dims = tuple(model.named_vars_to_dims.get(model.values_to_rvs[value].name, ()))
    if by is None or by not in dims:
        return None
    axis, shape = dims.index(by), start[value.name].shape
    return axis if shape[axis : axis + 1] == (model.dim_lengths[by].eval(mode="FAST_COMPILE"),) else None


def _value_variables(given: Any, model: pm.Model) -> list[Any]:
    listed = model.free_RVs if given is None else given if isinstance(given, Sequence) else [given]
    listed = [listed] if isinstance(listed, str) else listed
    free = {rv.name: rv for rv in model.free_RVs}
    for variable in listed:
        name = variable if isinstance(variable, str) else variable.name
        if name not in free and variable not in model.value_vars:
            raise InputError(f"{name!r} is not a free variable of the model. Choose from: {', '.join(free)}.")
    values = get_value_vars_from_user_vars([free[v] if isinstance(v, str) else v for v in listed], model)
    if discrete := [value.name for value in values if value not in model.continuous_value_vars]:
        raise InputError(f"DEMCMC moves continuous variables. Leave {discrete[0]!r} to another step.")
    return list(dict.fromkeys(values))
