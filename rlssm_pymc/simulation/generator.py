"""`simulate`: data from a model, on a planned task or on the trials of a real one."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from inspect import signature
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from rlssm_pymc.data.trials import FAST_GUESS, Trials
from rlssm_pymc.errors import InputError, unknown_name
from rlssm_pymc.fitting.result import Fit
from rlssm_pymc.models.decisions import DecisionModel
from rlssm_pymc.models.model import Model
from rlssm_pymc.models.parameters import PARAMETERS
from rlssm_pymc.simulation.bandit import Bandit
from rlssm_pymc.simulation.closed_loop import check_playable, formula_columns, play
from rlssm_pymc.simulation.population import Fitted, describe_predictors
from rlssm_pymc.simulation.table import Simulated, as_table, design_columns
from rlssm_pymc.simulation.task import Task
from rlssm_pymc.simulation.truth import Truth, draw_truth, variables_of

type Source = Task | Trials | Model | Fit
type Description = str | DecisionModel | Mapping[str, Any] | Model | Fit
type Parameters = str | Mapping[str, Any] | None
type Seed = int | np.random.SeedSequence | np.random.Generator | None

_MODEL_KEYWORDS = list(signature(Model).parameters)[1:]


def simulate(
    source: Source,
    model: Description | None = None,
    parameters: Parameters = None,
    *,
    seed: Seed = None,
    keep: Iterable[Hashable] = (),
    **keywords: Any,
) -> Simulated:
    """Let a model play a task: it makes its own choices, and learns from their outcomes.

    Parameters
    ----------
    source
        A `Task` or `Trials`, with `model`; or a `Model` or `Fit`, which plays its own trials. Trials need payoffs.
    model
        The name of a decision model, with any other `keywords` of `Model`. Or a `Model` or `Fit` to copy.
    parameters
        ``"prior"``, the default without a fit. From a fit: its subjects' ``"medians"`` (the default), one
        posterior ``"draw"`` of them, or new subjects from its ``"population"`` (the default on other trials).

        Or a dict by parameter, on the natural scale. A value is a number, a `Group` (mean and SD), one number
        per subject or per row, or a dict of these by the levels in the parameter's formula. The populations'
        variables can be set too, on the link scale: ``{"alpha_mean": -1, "alpha_sd": 0.3}``. A fit fills in what
        the dict leaves out; without one, give every free parameter a value or the word ``"prior"``.
    seed
        The same seed gives the same table.
    keep
        More columns of real trials to keep. Those that may follow from the real responses are left out.
    **keywords
        Keywords of `Model`, such as ``learning`` and ``formulas``.

    Returns
    -------
    Simulated
        A tidy DataFrame. ``.to_trials()`` reads it, and ``.parameters`` has each subject's true parameters.

    Examples
    --------
    >>> true = {"alpha": Group(0.14, 0.05), "a": 1.5, "t0": 0.3, "w": 3.2}
    >>> table = simulate(tasks.exp1(subjects=10), "ddm", true, seed=1)
    >>> model = Model(table.to_trials(), "ddm")
    """
    generator = Generator.of(source, model, parameters, keywords)
    data = generator.generate(np.random.default_rng(seed))
    trials, keep = data.trials, [keep] if isinstance(keep, str) else list(keep)
    if isinstance(source, Task):
        if keep:
            raise InputError("A task keeps all of its columns. Leave out `keep`.")
        keep = list(trials.table)
    table = as_table(trials, design_columns(trials, formula_columns(data.model), keep))
    table.parameters, table.population = data.truth.subjects, data.truth.population
    return table


class DataSet(NamedTuple):
    """`trials.table` still holds the responses that `model` was built on; the arrays hold the new ones."""

    trials: Trials
    model: Model
    truth: Truth


@dataclass(frozen=True, eq=False)
class Generator:
    """A design, the keywords of a model, and where its parameters come from: by default, the prior."""

    design: Task | Trials
    keywords: Mapping[str, Any]
    fitted: Fitted | None
    given: Mapping[str, Any] | None

    @classmethod
    def of(
        cls, source: Source, model: Description | None, parameters: Parameters, keywords: Mapping[str, Any]
    ) -> Generator:
        if isinstance(source, Model | Fit):
            if model is not None:
                raise InputError(
                    f"A {type(source).__name__} has its model already. Name its values as parameters=..., or give "
                    "its trials with another model."
                )
            model = source
            source = (source if isinstance(source, Model) else source.model).trials
        elif not isinstance(source, Task | Trials):
            raise InputError(f"Simulate from a Task, Trials, a Model or a Fit, not {type(source).__name__}.")
        if model is None:
            raise InputError("Name the model that plays the task, as in simulate(task, 'ard').")
        fit = model if isinstance(model, Fit) else None
        if fit is not None and keywords:
            raise InputError(f"A fit's model cannot be changed. Leave out {', '.join(keywords)}.")
        origins = ["prior"] if fit is None else ["population", "prior"]
        if fit is not None and fit.model.trials is source:
            origins = ["medians", "draw", *origins]
        origin, given = (parameters, None) if isinstance(parameters, str) else (origins[0], parameters)
        if origin not in origins:
            raise unknown_name("source of parameters", origin, origins)
        if given is not None and not hasattr(given, "keys"):
            raise InputError(f"Give `parameters` as a dict by name, not as {type(given).__name__}.")
        fitted = None if fit is None or origin == "prior" else Fitted.of(fit, origin)
        return cls(source, describe(model, keywords), fitted, None if given is None else dict(given))

    def generate(self, rng: np.random.Generator) -> DataSet:
        bandit = self.design.lay_out(rng) if isinstance(self.design, Task) else Bandit(self.design)
        model = self._player(bandit.trials)
        check_playable(model)
        self._check_complete(model)
        truth = draw_truth(model, self.fitted, self._values(model), rng)
        played = play(model.likelihood.model, bandit, truth.by_trial, slice(0, len(bandit.trials)), 1, rng)
        trials = replace(bandit.trials, choice=played.choice[0], reward=played.reward[0])
        if model.decision.models_time:
            return DataSet(replace(trials, rt=played.rt[0], fast=played.rt[0] < FAST_GUESS), model, truth)
        return DataSet(replace(trials, rt=None, fast=None, deadline=None), model, truth)

    def _values(self, model: Model) -> dict[str, Any]:
        """The given values that the model does not hold as constants."""
        constants = model.parameters.keys() - model.hierarchy.free.keys()
        from_prior = model.hierarchy.free.keys() if self.fitted is None else ()
        return {
            name: value
            for name, value in (self.given or {}).items()
            if name not in constants and not (name in from_prior and isinstance(value, str) and value == "prior")
        }

    def model_on(self, trials: Trials) -> Model:
        """The model to fit."""
        return Model(trials, **self._player(trials).arguments)

    def _player(self, trials: Trials) -> Model:
        """The model with every given parameter in use."""
        free, fixed = self.keywords.get("free", ()), dict(self.keywords.get("fixed", {}))
        free, formulas = [free] if isinstance(free, str) else list(free), self.keywords.get("formulas", ())
        varying = {*free, *(text.split("~")[0].strip() for text in np.atleast_1d(formulas))}
        for name, value in (self.given or {}).items():
            optional = name in PARAMETERS and PARAMETERS[name].default is not None
            if name not in varying and (optional or name in fixed):
                if isinstance(value, Real):
                    fixed[name] = value
                else:
                    fixed.pop(name, None)
                    free.append(name)
        model = _unchecked(trials, {**self.keywords, "free": free, "fixed": fixed})
        if own := [name for name in self.given or () if name in model.fixed and name not in fixed]:
            return _unchecked(trials, {**self.keywords, "free": [*free, *own], "fixed": fixed})
        return model

    def _check_complete(self, model: Model) -> None:
        given, known = (self.given or {}).keys(), [*model.parameters, *model.hierarchy.priors]
        for name in given - known:
            raise unknown_name(f"parameter of {model.name}:", name, known)
        for name, free in model.hierarchy.free.items():
            if name in given:
                if both := given & variables_of(free):
                    raise InputError(f"{name!r} has values, and also a population ({min(both)}). Choose one.")
                continue
            if self.fitted is None and self.given is not None and not given >= {*variables_of(free)}:
                raise InputError(
                    f"{name!r} has no value. Give every free parameter ({', '.join(model.hierarchy.free)}) a value "
                    f"or the word 'prior', or set its whole population: {', '.join(variables_of(free))}."
                )
            if self.fitted is not None and self.fitted.predictors[name] != describe_predictors(free):
                raise InputError(
                    f"The predictors of {name!r} were {self.fitted.predictors[name]} in the fit, and are "
                    f"{describe_predictors(free)} here. Give the task the same levels, in the same order."
                )


def _unchecked(trials: Trials, keywords: Mapping[str, Any]) -> Model:
    """Built as a pickle is restored: a model can play a design on which its parameters cannot be told apart."""
    arguments = signature(Model).bind(trials, **keywords)
    arguments.apply_defaults()
    model = Model.__new__(Model)
    model.__setstate__(arguments.arguments)
    return model


def describe(model: Description, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords of `Model`, from any way of naming one."""
    if isinstance(model, Model | Fit):
        described = (model if isinstance(model, Model) else model.model).arguments
    else:
        described = dict(model) if isinstance(model, Mapping) else {"decision": model}
    described |= keywords
    for name in described.keys() - _MODEL_KEYWORDS:
        raise unknown_name("keyword of a model:", name, _MODEL_KEYWORDS)
    described = {name: value for name, value in described.items() if value is not None}
    if "decision" not in described:
        raise InputError("A model's dict needs its decision model, as in {'decision': 'ard', 'learning': 'decay'}.")
    return described
