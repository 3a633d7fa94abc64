"""A finished, or interrupted, Bayesian fit."""

import json
from dataclasses import dataclass
from functools import cached_property
from html import escape
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from rlssm_pymc.fitting import convergence
from rlssm_pymc.fitting.draws import coefficients_of
from rlssm_pymc.models.fusion.packing import Floats
from rlssm_pymc.models.model import Model

_LIBRARIES = ("rlssm-pymc", "pymc", "pytensor", "arviz", "numba", "numpy", "nutpie")


class ConvergenceWarning(UserWarning):
    """A fit did not converge, or was interrupted, so its numbers cannot be trusted."""


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """What `fit` returns.

    Attributes
    ----------
    model
        The model that was fitted.
    idata
        An ArviZ DataTree. In ``posterior``, a parameter's own name (``alpha``) has each subject's value on the
        natural scale; ``alpha_link``, ``alpha_mean`` and ``alpha_sd`` are on the link scale.
    """

    model: Model
    idata: xr.DataTree

    @property
    def run(self) -> dict[str, Any]:
        """How it was sampled: ``settings`` (with the method and seed), ``finished``, times and versions."""
        return json.loads(self.idata.attrs["run"])

    @cached_property
    def diagnostics(self) -> pd.DataFrame:
        """R-hat and bulk ESS of every quantity."""
        return convergence.diagnose(self.idata["posterior"].to_dataset())

    @cached_property
    def problems(self) -> list[str]:
        """Why the fit cannot be trusted, in sentences. Empty if it converged."""
        run, found = self.run, []
        if not run["finished"]:
            found.append("Sampling was interrupted.")
        faults = convergence.at_fault(self.diagnostics, run["max_r_hat"], run["min_ess"])
        if len(faults):
            found.append(
                f"{len(faults)} quantities have R-hat over {run['max_r_hat']} or bulk ESS under {run['min_ess']}: "
                f"{_name_faults(faults)}."
            )
        return found + run["other_problems"]

    @property
    def converged(self) -> bool:
        """Whether sampling finished, and every quantity met the targets for R-hat and bulk ESS."""
        return not self.problems

    @property
    def status(self) -> str:
        """``"converged"``, ``"NOT CONVERGED"`` or ``"UNFINISHED"``."""
        return "converged" if self.converged else "NOT CONVERGED" if self.run["finished"] else "UNFINISHED"

    def coefficients(self, draws: int | None = None) -> Floats:
        """All subjects' coefficients on the link scale, as (sample, subject, coefficient).

        Parameters
        ----------
        draws
            Take only this many, evenly spread over all chains.
        """
        posterior = self.idata["posterior"].to_dataset()
        chains, length = posterior.sizes["chain"], posterior.sizes["draw"]
        if draws is not None:
            chain, draw = np.divmod(np.linspace(0, chains * length - 1, draws).round().astype(int), length)
            posterior = posterior.isel(chain=xr.DataArray(chain, dims="sample"), draw=xr.DataArray(draw, dims="sample"))
        theta = coefficients_of(self.model.hierarchy, posterior)
        return theta.reshape(-1, *theta.shape[-2:])

    def _lines(self) -> list[str]:
        sizes, settings = self.idata["posterior"].sizes, self.run["settings"]
        return [
            f"Fit of {self.model.name}: {self.status}",
            f"{sizes['subject']:,} subjects; {sizes['chain']} chains × {sizes['draw']:,} draws; "
            f"method {settings['method']}, seed {settings['seed']}",
            f"Largest R-hat {self.diagnostics['r_hat'].max():.3f}, "
            f"smallest bulk ESS {self.diagnostics['ess_bulk'].min():,.0f}",
            *self.problems,
        ]

    def __repr__(self) -> str:
        return "\n  ".join(self._lines())

    def _repr_html_(self) -> str:
        title, *rest = map(escape, self._lines())
        style = "" if self.converged else ' style="border: 3px solid #d55e00; padding: 0.5em"'
        return f"<div{style}><b>{title}</b><br>{'<br>'.join(rest)}</div>"


def new_fit(model: Model, idata: xr.DataTree, diagnostics: pd.DataFrame | None = None, **run: Any) -> Fit:
    """Record the run in the tree, where plain ArviZ shows it too. `diagnostics` spares computing them again."""
    defaults = {"max_r_hat": convergence.MAX_R_HAT, "min_ess": convergence.MIN_ESS, "other_problems": []}
    idata.attrs["run"] = json.dumps(defaults | run | {"versions": {name: version(name) for name in _LIBRARIES}})
    fit = Fit(model, idata)
    if diagnostics is not None:
        vars(fit)["diagnostics"] = diagnostics
    idata.attrs["status"] = idata["posterior"].attrs["status"] = fit.status
    return fit


def _name_faults(faults: pd.DataFrame, most: int = 6) -> str:
    parts = []
    for variable, rows in faults.groupby(faults["variable"].str.removesuffix("_link"), sort=False):
        subjects = [str(subject) for subject in dict.fromkeys(rows["subject"]) if subject is not None]
        more = f" and {len(subjects) - most} more" if len(subjects) > most else ""
        parts.append(f"{variable} (subject {', '.join(subjects[:most])}{more})" if subjects else str(variable))
    return "; ".join(parts)
