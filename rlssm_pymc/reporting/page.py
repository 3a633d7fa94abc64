"""`report`: gather the tables, figures and methods, and write them as one HTML file."""

import os
from collections.abc import Mapping, Sequence
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from platform import python_version

from jinja2 import Environment, PackageLoader, StrictUndefined

from rlssm_pymc.errors import InputError
from rlssm_pymc.files import replacing
from rlssm_pymc.fitting.result import Fit
from rlssm_pymc.models.description import equations
from rlssm_pymc.plots import sources
from rlssm_pymc.plots.sources import Fits
from rlssm_pymc.reporting import figures, methods, tables
from rlssm_pymc.reporting.groups import data_sets, rankings, trials_of


def report(
    fits: Fits,
    path: str | os.PathLike[str],
    *,
    by: str | Sequence[str] | None = None,
    title: str = "Model report",
    draws: int = 100,
    seed: int = 0,
) -> Path:
    """Write one HTML page, which needs no other file and no network.

    It shows what was read, each model's equations and priors, convergence, the ranking, parameters, predictive
    checks, versions and seeds, and a methods paragraph. An unconverged fit is flagged wherever it appears.

    Parameters
    ----------
    fits
        A fit, or a dict of fits by name. Models that cannot be compared with each other are ranked apart.
    path
        The file to write, ending in ``.html``. An older one is replaced only once the new one is whole.
    by
        A column, or several, to repeat the checks by, one at a time. By default, the factors in the models'
        formulas, and a column named ``difficulty``.
    title
        The page's heading.
    draws, seed
        How many data sets each model predicts, and from which seed.

    Returns
    -------
    pathlib.Path
        The file written.
    """
    named, target = sources.named(fits), Path(path).expanduser()
    if target.suffix.lower() not in (".html", ".htm") or target.is_dir():
        raise InputError(f"{str(path)!r} must name a file that ends in .html, such as 'report.html'.")
    ranked = rankings(named)
    groups = data_sets(named, ranked)
    checks = [figures.checks(group, by, draws, seed) for group in groups]
    paragraph, references = methods.write(named, ranked, draws)
    environment = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    page = environment.get_template("page.html").render(
        title=title,
        written=datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z"),
        fits=named,
        unconverged=sources.unconverged(named),
        data=[
            {"names": list(group), "lines": trials_of(group).describe(), "flagged": tables.flagged(trials_of(group))}
            for group in groups
        ],
        models=_models(named),
        convergence=tables.convergence(named),
        rankings=[
            {
                "best": ranking.index[0],
                "lead": methods.lead(ranking),
                "table": tables.ranking(ranking),
                "figures": figures.winners(named, ranking),
            }
            for ranking in ranked
        ],
        parameter_figures=[figures.parameters(group) for group in groups],
        checks=checks,
        runs=tables.runs(named),
        software={"Python": python_version()} | {name: version(name) for name in ("rlssm-pymc", "matplotlib")},
        draws=draws,
        seed=seed,
        methods=paragraph,
        references=references,
    )
    with replacing(target) as temporary:
        temporary.write_text(page, encoding="utf-8")
    return target


def _models(named: Mapping[str, Fit]) -> dict[str, dict[str, object]]:
    return {
        name: {
            "equations": equations(fit.model.likelihood, fit.model.fixed),
            "priors": tables.priors(fit),
            "estimates": tables.estimates(fit),
        }
        for name, fit in named.items()
    }
