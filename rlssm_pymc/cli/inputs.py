"""From flags to trials and models."""

from collections.abc import Iterable
from itertools import product
from typing import Any

from rlssm_pymc.data import Trials, datasets, read_trials
from rlssm_pymc.data.settings import COLUMNS_BY_RESPONSE
from rlssm_pymc.errors import InputError, unknown_name
from rlssm_pymc.models.formulas import split_formulas
from rlssm_pymc.models.model import Model, parameters_of
from rlssm_pymc.models.priors import split_priors

DEFAULT_MODELS = ("ddm", "rd", "lard", "ard")
_AS_FLAGS = "On the command line, a keyword such as rt_unit='ms' is written --rt-unit ms, and None is written none."


def read(data: list[str], flags: dict[str, Any]) -> Trials:
    keywords = dict(flags)
    for name in flags.keys() & set(COLUMNS_BY_RESPONSE):
        keywords[name] = _as_dict(name, flags[name])
    if [column.lower() for column in flags.get("state", ())] == ["none"]:
        keywords["state"] = None
    try:
        if len(data) == 1 and data[0] in datasets.NAMES:
            return datasets.load(data[0], **keywords)
        return read_trials(data[0] if len(data) == 1 else data, **keywords)
    except InputError as error:
        if "=" in str(error) or "`" in str(error):
            raise InputError(f"{error}\n{_AS_FLAGS}") from error
        raise


def build_models(trials: Trials, flags: dict[str, Any]) -> dict[str, Model]:
    """Each decision model with each rule. A parameter's settings go to the models that have that parameter."""
    decisions = flags.get("models", ["softmax"] if trials.rt is None else DEFAULT_MODELS)
    pairs = dict.fromkeys(product(decisions, flags.get("learning", ["delta"])))
    parameters = {pair: parameters_of(*pair) for pair in pairs}
    formulas, free = split_formulas(flags.get("formulas", ())), flags.get("free", ())
    fixed = _as_dict("fixed", flags.get("fixed", ()))
    _refuse_unused("parameter", [*formulas, *free, *fixed], [name for own in parameters.values() for name in own])
    prior_set, priors = split_priors(flags.get("priors"))

    models, variables = {}, []
    for (decision, learning), own in parameters.items():
        keywords = {
            "formulas": [f"{name} ~ {right}" for name, right in formulas.items() if name in own],
            "free": [name for name in free if name in own],
            "fixed": {name: value for name, value in fixed.items() if name in own},
            "correlated": flags.get("correlated", False),
        }
        try:
            model = Model(trials, decision, learning, priors=prior_set, **keywords)
            known = [*model.hierarchy.priors, *(c.name for c in model.hierarchy.coefficients)]
            if own_priors := {name: prior for name, prior in priors.items() if name in known}:
                model = Model(trials, decision, learning, priors=[prior_set, own_priors], **keywords)
        except InputError as error:
            raise InputError(f"The model {decision!r} of --models cannot be built. {error}") from error
        models[model.name] = model
        variables += known
    _refuse_unused("variable", priors, variables)
    return models


def _refuse_unused(kind: str, names: Iterable[str], known: list[str]) -> None:
    for name in names:
        if name not in known:
            raise unknown_name(f"{kind} of these models:", name, known)


def _as_dict(flag: str, pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in pairs:
        if found.setdefault(name, value) != value:
            raise InputError(f"--{flag} gives {name!r} twice. Keep one.")
    return found
