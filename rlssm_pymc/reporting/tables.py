"""The report's tables, with their numbers as text."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from rlssm_pymc.comparison import summary
from rlssm_pymc.data import screen
from rlssm_pymc.data.trials import Trials
from rlssm_pymc.fitting.result import Fit
from rlssm_pymc.models.description import priors_table

TEXT = ""  # the format of a column that holds no numbers


class Table(NamedTuple):
    """`rows` pairs each row's cells with whether it is of an unconverged fit."""

    headers: list[str]
    numeric: list[bool]
    rows: list[tuple[list[str], bool]]


def _table(frame: pd.DataFrame, index: str, **columns: tuple[str, str]) -> Table:
    """`columns` gives each column's header and format. Those that the frame lacks are left out."""
    shown = {name: columns[name] for name in columns if name in frame}

    def text(value: Any, spec: str) -> str:
        return "–" if pd.isna(value) else format(value, spec).replace("-", "−") if spec else str(value)

    rows = [
        ([str(label), *(text(row[name], spec) for name, (_, spec) in shown.items())], not row.get("converged", True))
        for label, row in zip(frame.index, frame.to_dict("records"), strict=True)
    ]
    headers, specs = zip((index, TEXT), *shown.values(), strict=True)
    return Table(list(headers), list(map(bool, specs)), rows)


def flagged(trials: Trials) -> Table:
    return _table(
        screen(trials).query("flags != ''"),
        "Subject",
        flags=("Flags", TEXT),
        trials=("Trials", ",d"),
        misses=("Misses", ",d"),
        fast_guesses=("Fast guesses", ",d"),
        accuracy=("Accuracy", ".0%"),
        top_share=("Commonest response", ".0%"),
    )


def priors(fit: Fit) -> Table:
    table = priors_table(fit.model.hierarchy)
    return _table(table, "Variable", link=("Scale", TEXT), prior=("Prior", TEXT), meaning=("Meaning", TEXT))


def convergence(named: Mapping[str, Fit]) -> Table:
    rows = {
        name: {
            "status": fit.status,
            "r_hat": fit.diagnostics["r_hat"].max(skipna=False),
            "ess": fit.diagnostics["ess_bulk"].min(skipna=False),
            "quantities": len(fit.diagnostics),
            "converged": fit.converged,
        }
        for name, fit in named.items()
    }
    return _table(
        pd.DataFrame.from_dict(rows, orient="index"),
        "Model",
        status=("Status", TEXT),
        r_hat=("Largest R-hat", ".3f"),
        ess=("Smallest bulk ESS", ",.0f"),
        quantities=("Quantities checked", ",d"),
    )


def ranking(compared: pd.DataFrame) -> Table:
    return _table(
        compared.rename(lambda name: name if compared["converged"][name] else f"{name} (NOT CONVERGED)"),
        "Model",
        bpic=("BPIC", ",.0f"),
        bpic_diff=("Difference", ",.0f"),
        bpic_diff_se=("SE of difference", ",.0f"),
        subjects_won=("Subjects won", ",.0f"),
        p_d=("Effective parameters", ",.0f"),
    )


def estimates(fit: Fit) -> Table:
    table = summary(fit)
    table["figure"] += (", on the " + table["scale"] + " scale").where(table["scale"] != "natural", "")
    return _table(
        table,
        "Parameter",
        estimate=("Estimate", "#.3g"),
        lower=("2.5%", "#.3g"),
        upper=("97.5%", "#.3g"),
        r_hat=("R-hat", ".3f"),
        ess_bulk=("Bulk ESS", ",.0f"),
        figure=("What it is", TEXT),
    )


def runs(named: Mapping[str, Fit]) -> Table:
    rows = {
        name: {
            "method": fit.run["settings"]["method"],
            "seed": str(fit.run["settings"]["seed"]),
            "draws": "{chain} × {draw:,}".format_map(fit.idata["posterior"].sizes),
            "data": fit.model.trials.fingerprint[:12],
            "versions": ", ".join(f"{library} {number}" for library, number in fit.run["versions"].items()),
            "converged": fit.converged,
        }
        for name, fit in named.items()
    }
    return _table(
        pd.DataFrame.from_dict(rows, orient="index"),
        "Model",
        method=("Sampler", TEXT),
        seed=("Seed", TEXT),
        draws=("Chains × draws", TEXT),
        data=("Data fingerprint", TEXT),
        versions=("Fitted with", TEXT),
    )
