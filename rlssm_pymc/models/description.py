"""A model in words: its equations, parameters and priors."""

from collections.abc import Mapping
from html import escape

import pandas as pd

from rlssm_pymc.models.hierarchy import LKJ_ETA, Hierarchy
from rlssm_pymc.models.likelihood import Likelihood
from rlssm_pymc.models.priors import UNBOUNDED
from rlssm_pymc.models.processes import PROCESSES

_ADDITIONS = {
    "stick": "stick is added to the drifts of an option that was chosen when last on offer",
    "bias": "bias is added to the drifts of the first response",
    "gain": "gain multiplies every drift",
}


def equations(likelihood: Likelihood, fixed: Mapping[str, float]) -> dict[str, str]:
    """What the model says, under short headings."""
    model, hierarchy = likelihood.model, likelihood.hierarchy
    drift = [model.decision.equation or model.decision.name]
    count = len(hierarchy.trials.subjects)
    misses = f", with misses at the deadline of {hierarchy.trials.deadline:g} s" if model.censored else ""
    lines = {
        "Data": f"{count:,} subject{'s' * (count > 1)}, {likelihood.has_term.sum():,} scored trials{misses}",
        "Learning": model.rule.equation or model.rule.name,
        "Drift": "; ".join(drift + [text for name, text in _ADDITIONS.items() if name in model.names]),
        "Decision": PROCESSES[model.decision.process].description,
        "Fixed": ", ".join(f"{name} = {value:g}" for name, value in fixed.items()) or "nothing",
    }
    for name, free in hierarchy.free.items():
        kinds = [
            f"{p.name} ({'between' if p.between else 'within'} subjects; "
            + (f"mean {p.center:.3g}, SD {p.scale:.3g})" if p.levels is None else f"{', '.join(map(str, p.levels))})")
            for p in free.design.predictors
        ]
        if kinds:
            lines[f"{name} ~"] = f"{', '.join(kinds)}; {free.design.coding} effects"
    if hierarchy.correlated:
        lines["Correlations"] = f"LKJ({LKJ_ETA:g})"
    return lines


def priors_table(hierarchy: Hierarchy) -> pd.DataFrame:
    """A row for each variable of the populations."""
    rows = []
    for free in hierarchy.free.values():
        for c in free.coefficients:
            is_proportion = c.column.term and free.design.coding == "proportional"
            link = "proportion" if is_proportion else free.link
            link += "" if c.bounds == UNBOUNDED else f", in ({c.bounds[0]:g}, {c.bounds[1]:g})"
            link += "" if free.unit == 1 or is_proportion else f", in units of {free.unit:g}"
            for name, prior in (*((effect.name, effect.prior) for effect in c.effects), (c.sd, c.sd_prior)):
                meaning = free.parameter.meaning if name == f"{free.parameter.name}_mean" else ""
                rows.append((name, link, str(prior), meaning))
    return pd.DataFrame(rows, columns=["variable", "link", "prior", "meaning"]).set_index("variable")


def as_text(name: str, likelihood: Likelihood, fixed: Mapping[str, float]) -> str:
    lines = [
        f"  {heading + ':' * (heading[-1] != '~'):<10} {text}" for heading, text in equations(likelihood, fixed).items()
    ]
    table = priors_table(likelihood.hierarchy).rename_axis(None).to_string()
    return "\n".join([f"Model {name}", *lines, "", table])


def as_html(name: str, likelihood: Likelihood, fixed: Mapping[str, float]) -> str:
    items = "".join(
        f"<li><b>{escape(heading)}</b> {escape(text)}</li>" for heading, text in equations(likelihood, fixed).items()
    )
    return f"<div><b>Model {escape(name)}</b><ul>{items}</ul>{priors_table(likelihood.hierarchy).to_html()}</div>"
