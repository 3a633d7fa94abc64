"""What `recover` returns: tidy tables, their summaries, and a count of the fits that went wrong."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from html import escape
from typing import Literal

import numpy as np
import pandas as pd

from rlssm_pymc.errors import unknown_name
from rlssm_pymc.studies.recovery.uniformity import GRID, Uniformity, counts_below

FAILED = "FAILED"
LEVEL = 0.05  # the chance that a right sampler fails the calibration, over all quantities


@dataclass(frozen=True, eq=False, repr=False)
class Study(ABC):
    """`table` has every finished fit, converged or not: leaving the hard data sets out would flatter the design."""

    table: pd.DataFrame
    fits: pd.DataFrame

    @property
    @abstractmethod
    def title(self) -> str: ...

    @abstractmethod
    def summary(self) -> pd.DataFrame: ...

    @property
    def problems(self) -> list[str]:
        """How many fits failed or did not converge, in sentences. Empty if none."""
        status, found = self.fits["status"], []
        if count := (~status.isin(["converged", FAILED])).sum():
            found.append(f"{count} of {len(status)} fits did NOT CONVERGE, and are included.")
        if len(errors := self.fits.loc[status == FAILED, "error"]):
            found.append(f"{len(errors)} of {len(status)} fits FAILED, the first with {errors.iloc[0]}")
        return found

    def _lines(self) -> list[str]:
        return [self.title, *(self.problems or [f"All {len(self.fits):,} fits converged."])]

    def __repr__(self) -> str:
        return "\n".join([*self._lines(), self.summary().to_string(float_format="{:.3g}".format)])

    def _repr_html_(self) -> str:
        title, *rest = map(escape, self._lines())
        table = self.summary().to_html(float_format="{:.3g}".format)
        return f'<div class="tex2jax_ignore mathjax_ignore"><b>{title}</b><br>{"<br>".join(rest)}{table}</div>'


class ParameterRecovery(Study):
    """True against recovered parameters.

    Attributes
    ----------
    table
        For each `data_set`, `level` (``subject`` or ``group``), `subject` and `name`: the `true` value, the
        posterior median (`estimate`) and the central 95% interval (`lower`, `upper`).
    fits
        For each fit: its `status`, largest `r_hat`, smallest `ess_bulk` and any `error`.
    """

    @property
    def title(self) -> str:
        return f"Parameter recovery on {self.table['data_set'].nunique():,} data sets"

    def summary(self) -> pd.DataFrame:
        """By level and name: `r`, `rmse`, `bias`, and the `coverage` of the 95% intervals.

        For subjects, r is taken within each data set and then averaged, as one study would meet it. It is NaN
        where the true values do not vary.
        """

        def figures(rows: pd.DataFrame) -> pd.Series:
            error, several = rows["estimate"] - rows["true"], len(rows) >= 3 * rows["data_set"].nunique()
            studies = [part for _, part in rows.groupby("data_set")] if several else [rows]
            return pd.Series(
                {
                    "r": pd.Series(map(_correlation, studies)).mean(),
                    "rmse": np.sqrt((error**2).mean()),
                    "bias": error.mean(),
                    "coverage": rows["true"].between(rows["lower"], rows["upper"]).mean(),
                }
            )

        return self.table.groupby(["level", "name"], sort=False).apply(figures)


def _correlation(rows: pd.DataFrame) -> float:
    varies = len(rows) > 2 and np.ptp(rows["true"]) > 1e-9 * rows["true"].abs().max()
    return rows["true"].corr(rows["estimate"]) if varies else np.nan


class ModelRecovery(Study):
    """Which model wins on the data of each.

    Attributes
    ----------
    table
        The `bpic` of each `generating` model, `data_set`, `fitted` model and `subject`.
    fits
        For each fit: its `status`, largest `r_hat`, smallest `ess_bulk` and any `error`.
    """

    @property
    def title(self) -> str:
        counts = self.confusion().to_numpy()
        return f"Model recovery: the generating model has the best BPIC on {counts.trace()} of {counts.sum()} data sets"

    def confusion(self, by: Literal["data_set", "subject"] = "data_set") -> pd.DataFrame:
        """How many data sets, or subjects, of each generating model (row) each fitted model (column) wins.

        Ties, and those on which a fit failed, are counted in a further column, ``(undecided)``.
        """
        if by not in ("data_set", "subject"):
            raise unknown_name("unit", by, ("data_set", "subject"))
        names, keys = list(self.fits["fitted"].unique()), list(dict.fromkeys(["generating", "data_set", by]))
        scores = self.table.groupby([*keys, "fitted"])["bpic"].sum(skipna=False).unstack().reindex(columns=names)
        best = scores.eq(scores.min(axis=1, skipna=False), axis=0)
        counts = best[best.sum(axis=1) == 1].groupby("generating").sum().reindex(names, fill_value=0)
        size = self.table["subject"].nunique() if by == "subject" else 1
        if (undecided := self.fits["data_set"].nunique() * size - counts.sum(axis=1)).any():
            counts["(undecided)"] = undecided
        return counts

    def summary(self) -> pd.DataFrame:
        """Both confusion matrices, side by side."""
        return pd.concat({"data sets won": self.confusion(), "subjects won": self.confusion("subject")}, axis=1)


class Calibration(Study):
    """Simulation-based calibration: true values drawn from the prior must rank uniformly in their posteriors.

    Attributes
    ----------
    table
        For each `data_set`, `level` (``group``, ``subject`` or ``data``) and `name`: the true value's `rank` among
        so many thinned `draws`, and that rank as a `position` between 0 and 1.
    fits
        For each fit: its `status`, largest `r_hat`, smallest `ess_bulk` and any `error`.
    """

    @property
    def title(self) -> str:
        return f"Calibration on {self._test.size:,} data sets: {'passed' if self.passed else 'NOT PASSED'}"

    @property
    def passed(self) -> bool:
        """Whether no fit failed, and every ECDF stays in its band. A right sampler passes 95% of the time or more."""
        return bool(self.summary()["passed"].all() and (self.fits["status"] != FAILED).all())

    @property
    def _test(self) -> Uniformity:
        return Uniformity(self.table["data_set"].nunique())

    def summary(self) -> pd.DataFrame:
        """By level and name: `mean_position`, the `p` of uniformity, `p_corrected` over all quantities, `passed`."""
        positions = self.table.groupby(["level", "name"], sort=False)["position"]
        table = positions.agg(mean_position="mean", p=self._test.p_value)
        table["p_corrected"] = (table["p"] * len(table)).clip(upper=1)
        return table.assign(passed=table["p_corrected"] >= LEVEL)

    def ecdf(self) -> pd.DataFrame:
        """By `level`, `name` and `position`: the `ecdf`, and the band (`lower`, `upper`) that `passed` tests."""
        test, positions = self._test, self.table.groupby(["level", "name"], sort=False)["position"]
        lower, upper = test.band(LEVEL / positions.ngroups)
        curves = {
            key: pd.DataFrame({"ecdf": counts_below(own.to_numpy()), "lower": lower, "upper": upper}, GRID) / test.size
            for key, own in positions
        }
        return pd.concat(curves, names=["level", "name", "position"]).reset_index()
