"""The diffusion model's first-passage Op."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy import special

from rlssm_pymc.compiled import in_place
from rlssm_pymc.custom_ops.density import BLOCK, MIN_TIME, Density
from rlssm_pymc.custom_ops.packs import WIDTH, full, load, sqrt, store, where
from rlssm_pymc.custom_ops.race import wald_times
from rlssm_pymc.custom_ops.wiener_averaged import averaged_kernel, n_scratch_rows
from rlssm_pymc.custom_ops.wiener_series import moment, point


@dataclass(frozen=True)
class Wiener(Density):
    """A diffusion between two boundaries `a` apart, with drift `v` and within-trial noise 1.

    Response 0 is the upper boundary; for the lower one pass −v and 1 − z. The inputs are `t, a, v`, and then
    those of `z, sv, sz, st0` whose flag is set, in that order. `sz` and `st0` are integrated numerically, to
    within 1e-4 in the log-density.

    Parameters
    ----------
    z : bool
        Take the start point, as a share of `a` above the lower boundary. Without it the start is at ½.
    sv : bool
        Take the SD of a normal drift.
    sz : bool
        Take the width of a uniform start point, as a share of `a`.
    st0 : bool
        Take the width of a uniform delay on [0, st0], which `t` then includes.
    survival : bool
        Give log P(no response by t) in place of the log-density.
    """

    __props__ = ("z", "sv", "sz", "st0", "survival")
    z: bool = False
    sv: bool = False
    sz: bool = False
    st0: bool = False
    survival: bool = False

    @property
    def inputs(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("t", "a", "v", *(name for name in ("z", "sv", "sz", "st0") if getattr(self, name)))

    @property
    def _integrates(self) -> bool:
        return self.sz or self.st0 or self.survival

    @property
    def n_scratch_rows(self) -> int:  # type: ignore[override]
        return n_scratch_rows(len(self.inputs)) if self._integrates else 0

    @property
    def kernel(self) -> Any:
        return averaged_kernel(self.inputs, self.survival) if self._integrates else _point_kernel(self.z, self.sv)

    def constraints(self, named: dict[str, Any]) -> dict[str, Any]:
        rules = {f"{name} >= 0": named[name] >= 0 for name in ("sv", "sz", "st0") if name in named}
        if self.z or self.sz:
            rules["sz / 2 < z < 1 - sz / 2"] = abs(named.get("z", 0.5) - 0.5) + named.get("sz", 0.0) / 2 < 0.5
        return super().constraints(named) | rules

    def _draw(self, rng: np.random.Generator, named: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        # Exact, with no time step: leave the widest interval centred on the current position, until the end
        # reached is a boundary. The time that this takes is independent of the end.
        a, v = named["a"], named["v"]
        position = named["z"].copy() if self.z else np.full(a.size, 0.5)
        if self.sv:
            v = rng.normal(v, named["sv"])
        if self.sz:
            position += named["sz"] * (rng.random(a.size) - 0.5)
        time = named["st0"] * rng.random(a.size) if self.st0 else np.zeros(a.size)
        running = np.arange(a.size)
        while running.size:
            here = position[running]
            share = np.minimum(here, 1 - here)
            radius = share * a[running]
            drift = v[running] * radius
            time[running] += radius**2 * _exit_times(rng, drift)
            here += np.where(rng.random(running.size) < special.expit(2 * drift), share, -share)
            position[running] = here
            running = running[(here > 0) & (here < 1)]
        return (position <= 0).astype(int), time


def _exit_times(rng: np.random.Generator, drift: np.ndarray) -> np.ndarray:
    """Times to leave (−1, 1) from 0.

    Each is proposed as the time to reach the end that the drift favours, and accepted with the probability
    that the path missed the other end. That probability does not depend on the drift.
    """
    times = np.empty(drift.size)
    waiting = np.arange(drift.size)
    while waiting.size:
        times[waiting] = proposed = wald_times(rng, 1.0, np.abs(drift[waiting]))
        one_ended = -0.5 * (np.log(2 * np.pi * proposed**3) + 1 / proposed)
        log_acceptance = Wiener().evaluate(proposed, 2.0, 0.0)[0] - one_ended
        waiting = waiting[(rng.standard_exponential(waiting.size) < -log_acceptance) & (proposed > MIN_TIME)]
    return times


@cache
def _point_kernel(has_z: bool, has_sv: bool) -> Any:
    n = 3 + has_z + has_sv
    z_row, sv_row, partials = 3 * BLOCK, (n - 1) * BLOCK, (n + 2) * BLOCK

    def wiener(block: np.ndarray, count: int) -> None:
        for i in range(0, count, WIDTH):
            t, a, v = load(block, i), load(block, BLOCK + i), load(block, 2 * BLOCK + i)
            early = t <= MIN_TIME
            w = 1.0 - load(block, z_row + i) if has_z else full(0.5)
            t, sv = where(early, 1.0, t), load(block, sv_row + i) if has_sv else full(0.0)
            per_t = 1.0 / t
            now = moment(t, per_t, sqrt(per_t), a, sv, not has_z, has_sv)
            f = point(now, a, v, w, sv, not has_z, has_sv)
            store(block, n * BLOCK + i, f.scale)
            store(block, (n + 1) * BLOCK + i, where(early, 0.0, f.factor * now.norm))
            per_factor = where(early, 0.0, 1.0 / f.factor)
            store(block, partials + i, f.t * per_factor)
            store(block, partials + BLOCK + i, f.a * per_factor)
            store(block, partials + 2 * BLOCK + i, f.v * per_factor)
            if has_z:
                store(block, partials + z_row + i, -f.w * per_factor)
            if has_sv:
                store(block, partials + sv_row + i, f.sv * per_factor)

    return in_place(wiener)
