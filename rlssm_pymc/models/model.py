"""A learning rule, a decision model and a hierarchy, on one set of trials."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from numpy.typing import ArrayLike, NDArray

from rlssm_pymc.data.trials import Trials
from rlssm_pymc.errors import InputError, unknown_name
from rlssm_pymc.models import checks, description
from rlssm_pymc.models.decisions import DECISION_MODELS, DecisionModel
from rlssm_pymc.models.formulas import INTERCEPT_ONLY, build_design, names_intercept, split_formulas
from rlssm_pymc.models.hierarchy import FreeParameter, Hierarchy, free_parameter
from rlssm_pymc.models.identification import check_identified
from rlssm_pymc.models.learning import LEARNING_RULES, LearningRule
from rlssm_pymc.models.likelihood import Likelihood
from rlssm_pymc.models.observed import add_observed, observed_coords
from rlssm_pymc.models.parameters import Parameter, as_parameters
from rlssm_pymc.models.priors import Priors, parameter_priors, split_priors
from rlssm_pymc.models.processes import PROCESSES
from rlssm_pymc.models.trial import TrialModel

# At their defaults these do nothing, and are left out of the graph.
_INERT_BY_DEFAULT = ("z", "sv", "sv_ratio", "sz", "st0", "stick", "bias", "gain")


class Model:
    """A hierarchical reinforcement-learning evidence-accumulation model.

    Parameters
    ----------
    trials
        From `read_trials`.
    decision
        ``"ddm"``, ``"ddm_sigmoid"``, ``"rd"``, ``"lard"``, ``"ard"``, ``"alba"``, ``"softmax"`` or a
        `DecisionModel`.
    learning
        ``"delta"``, ``"dual"``, ``"max"``, ``"decay"``, ``"fictive"``, ``"pearce_hall"`` or a `LearningRule`.
    formulas
        Such as ``["a ~ cue", "alpha ~ diagnosis + age"]``. A formula frees its parameter.
    free
        Parameters to estimate that are otherwise constant, such as ``"st0"`` or ``"lapse"``.
    fixed
        Parameters to hold at a value, on the natural scale. ``q0`` is in the rewards' own units.
    priors
        ``"miletic2021"`` for the paper's set. Or a dict from the variables that printing the model lists to a
        `Prior` or a normal's (mean, SD), on the link scale: ``{"alpha": (-1, 0.5)}``. Or a list of both.
    correlated
        Whether to estimate how the subjects' parameters correlate.

    Attributes
    ----------
    parameters
        Every parameter that this rule and decision model have, by name.
    fixed
        The values of those that are in use and not estimated.
    """

    def __init__(
        self,
        trials: Trials,
        decision: str | DecisionModel,
        learning: str | LearningRule = "delta",
        formulas: Iterable[str] = (),
        free: Iterable[str] = (),
        fixed: Mapping[str, float] | None = None,
        priors: Priors = None,
        correlated: bool = False,
    ) -> None:
        fixed = {} if fixed is None else dict(fixed) if isinstance(fixed, pd.Series) else fixed
        self._assemble(trials, decision, learning, formulas or (), free or (), fixed, priors, correlated)
        check_identified(self.likelihood)

    def _assemble(
        self,
        trials: Trials,
        decision: str | DecisionModel,
        learning: str | LearningRule,
        formulas: Iterable[str],
        free: Iterable[str],
        fixed: Mapping[str, float],
        priors: Priors,
        correlated: bool,
    ) -> None:
        if isinstance(free, Mapping) or not isinstance(fixed, Mapping) or correlated not in (True, False):
            raise InputError("Give the options as in free=['st0'], fixed={'lapse': 0} and correlated=True.")
        self.trials = trials
        self.decision = _look_up("decision model", decision, DecisionModel, DECISION_MODELS)
        self.learning = _look_up("learning rule", learning, LearningRule, LEARNING_RULES)
        checks.check_data(trials, self.learning, self.decision)
        self.parameters = _all_parameters(self.learning, self.decision)
        self.formulas = split_formulas(formulas)
        self.prior_set, self.own_priors = split_priors(priors)
        self.correlated = bool(correlated)
        self._freed, self._fixed = [free] if isinstance(free, str) else list(free), dict(fixed)

        estimated = self._estimated()
        values = {name: p.default for name, p in self.parameters.items() if name not in estimated} | self._fixed
        if "q0" in values and "q0" not in self._fixed:
            values["q0"] = checks.default_q0(trials, self.learning, self.decision)
        names = self._in_use(values)
        checks.check_combination(trials, names, values)
        self.fixed = {name: float(values[name]) for name in names if name in values}  # type: ignore[arg-type]
        checks.check_fixed(trials, self.fixed)

        free_parameters = {name: self._free_parameter(name) for name in estimated}
        self.hierarchy = Hierarchy(trials, free_parameters, self.correlated).with_priors(self.own_priors)
        checks.check_hierarchy(self.hierarchy)
        checks.check_predictors(self.hierarchy, self.learning)
        trial_model = TrialModel(
            self.learning,
            self.decision,
            names,
            n_options=len(trials.responses),
            varying_offer=bool((trials.option < 0).any()),
            full_feedback=trials.full_feedback,
            censored=self.decision.models_time and trials.deadline is not None,
        )
        checks.check_parts(trial_model)
        constants = {name: value / self.unit(name) for name, value in self.fixed.items()}
        self.likelihood = Likelihood(trial_model, self.hierarchy, constants)
        if not self.likelihood.has_term.any():
            raise InputError("No trial has a response that this model can score. Check `min_rt` and `missing`.")

    def _estimated(self) -> list[str]:
        for name in (*self._freed, *self._fixed, *self.formulas):
            if name not in self.parameters:
                raise unknown_name(f"parameter of {self.name}:", name, self.parameters)
        for name, value in self._fixed.items():
            if name in self._freed or name in self.formulas:
                raise InputError(f"{name!r} is fixed, and also freed or given a formula. Choose one.")
            if np.ndim(value):
                raise InputError(f"Fix {name!r} to one number. To let it vary, give it a formula.")
            checks.check_value(self.parameters[name], value)
        estimated = [
            name
            for name, parameter in self.parameters.items()
            if name not in self._fixed and (parameter.default is None or name in (*self._freed, *self.formulas))
        ]
        if constant := [name for name in self.own_priors if name in self.parameters and name not in estimated]:
            fix = "Take it out of `fixed`" if constant[0] in self._fixed else f"Pass free=[{constant[0]!r}]"
            raise InputError(f"{constant[0]!r} has a prior but is not estimated. {fix}, or drop the prior.")
        return estimated

    def _in_use(self, values: Mapping[str, Any]) -> tuple[str, ...]:
        inert = [n for n in _INERT_BY_DEFAULT if n in values and np.all(values[n] == self.parameters[n].default)]
        return tuple(name for name in self.parameters if name not in inert)

    def _free_parameter(self, name: str) -> FreeParameter:
        priors = parameter_priors(self.parameters[name], self.prior_set, self.decision.process)
        design = INTERCEPT_ONLY
        if right := self.formulas.get(name):
            intercept = name != "gain" or names_intercept(right)
            design = build_design(name, right, self.trials, priors.coding, intercept)
        return free_parameter(self.parameters[name], priors, design, self.unit(name))

    def unit(self, name: str) -> float:
        """What a parameter's value inside the model is multiplied by to be in the user's units."""
        return self.trials.reward_scale if name == "q0" else 1.0

    @property
    def name(self) -> str:
        rule = "" if self.learning.name == "delta" else f" + {self.learning.name}"
        return self.decision.name + rule

    @property
    def arguments(self) -> dict[str, Any]:
        """The keywords that build this model again on any trials. Only a user's own parts are not plain JSON."""
        own = {name: {"name": p.name, **dict(p.arguments)} for name, p in self.own_priors.items()}
        return {
            "decision": self.decision.name if self.decision in DECISION_MODELS.values() else self.decision,
            "learning": self.learning.name if self.learning in LEARNING_RULES.values() else self.learning,
            "formulas": [f"{name} ~ {right}" for name, right in self.formulas.items()],
            "free": list(self._freed),
            "fixed": {name: float(value) for name, value in self._fixed.items()},
            "priors": [self.prior_set, own],
            "correlated": self.correlated,
        }

    @property
    def coords(self) -> dict[str, Any]:
        return self.hierarchy.coords | observed_coords(self.likelihood)

    @cached_property
    def pymc(self) -> pm.Model:
        """The PyMC model. Its observed variable, ``response``, has a choice and a time for each scored trial."""
        with pm.Model(coords=self.coords, model=None) as model:
            add_observed(self.likelihood, self.hierarchy.add_variables())
        return model

    def log_likelihood(self, **parameters: ArrayLike) -> NDArray[np.float64]:
        """The log-likelihood of each input row, and NaN where it is not scored.

        Parameters
        ----------
        **parameters
            Each free parameter on its natural scale, as a number or one value per input row (a Series is
            matched by its index). Any other parameter of the model may be given too, in place of its constant.
        """
        values = {name: p.default for name, p in self.parameters.items()} | self.fixed | self.by_trial(parameters)
        if missing := [name for name in self.hierarchy.free if name not in parameters]:
            raise InputError(f"Give a value for every free parameter. Missing: {', '.join(missing)}.")
        names = self._in_use(values)
        checks.check_combination(self.trials, names, values)
        columns = {name: np.ones(len(self.trials)) * values[name] / self.unit(name) for name in names}  # type: ignore[operator]
        terms = self.likelihood.run_scan(replace(self.likelihood.model, names=names), columns)
        return self.trials.by_row(np.where(self.likelihood.has_term, terms, np.nan))

    def by_trial(self, parameters: Mapping[str, ArrayLike]) -> dict[str, NDArray[np.float64]]:
        """Check values that are numbers or one per input row, and put them in the trials' order."""
        values = {}
        for name, given in parameters.items():
            if name not in self.parameters:
                raise unknown_name(f"parameter of {self.name}:", name, self.parameters)
            value = np.asarray(self._aligned(name, given) if isinstance(given, pd.Series) else given)
            if value.shape not in ((), (len(self.trials.table),)):
                raise InputError(
                    f"Give {name!r} as a number or as one value for each of the {len(self.trials.table)} input "
                    f"rows, not with the shape {value.shape}."
                )
            values[name] = value[self.trials.row] if value.ndim else value
            checks.check_value(self.parameters[name], values[name])
        return values

    def _aligned(self, name: str, given: pd.Series) -> pd.Series:
        """In the input rows' order, by the index."""
        rows = self.trials.table.index
        if given.index.equals(rows):
            return given
        if rows.is_unique and given.index.is_unique and rows[self.trials.row].isin(given.index).all():
            return given.reindex(rows)
        raise InputError(
            f"The index of {name!r} is not that of the input rows. Pass an array in the rows' order. For values "
            f"by subject, use trials.table[subject_column].map(values)."
        )

    def __getstate__(self) -> dict[str, Any]:
        return {"trials": self.trials} | self.arguments

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._assemble(**state)

    def __repr__(self) -> str:
        return description.as_text(self.name, self.likelihood, self.fixed)

    def _repr_html_(self) -> str:
        return description.as_html(self.name, self.likelihood, self.fixed)


def parameters_of(decision: str, learning: str) -> dict[str, Parameter]:
    """Every parameter that a model of these two has, whether it is in use or not."""
    rule = _look_up("learning rule", learning, LearningRule, LEARNING_RULES)
    return _all_parameters(rule, _look_up("decision model", decision, DecisionModel, DECISION_MODELS))


def _look_up[Part](kind: str, given: Any, part: type[Part], table: Mapping[str, Part]) -> Part:
    if isinstance(given, part):
        return given
    if callable(given):
        raise InputError(f"A function is not yet a {kind}. Wrap it: {part.__name__}(name, parameters, function).")
    if not isinstance(given, str) or given not in table:
        raise unknown_name(kind, given, table)
    return table[given]


def _all_parameters(rule: LearningRule, decision: DecisionModel) -> dict[str, Parameter]:
    process = PROCESSES[decision.process].parameters
    listed = as_parameters([*rule.parameters, *process, *decision.parameters, "q0", "stick", "bias", "gain", "lapse"])
    parameters = {parameter.name: parameter for parameter in listed}
    for parameter in listed:
        if parameters[parameter.name] != parameter:
            raise InputError(f"Two different parameters are named {parameter.name!r}. Rename your own.")
    return parameters
