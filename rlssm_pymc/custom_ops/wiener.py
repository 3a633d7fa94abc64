"""The diffusion model's first-passage Op."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from rlssm_pymc.compiled import kernel
from rlssm_pymc.custom_ops.density import BLOCK, MIN_TIME, Density
from rlssm_pymc.custom_ops.packs import WIDTH, full, load, store, where
from rlssm_pymc.custom_ops.wiener_series import point


@dataclass(frozen=True)
class Wiener(Density):
    """A diffusion between two boundaries. Response 0 is the upper one."""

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
    def kernel(self) -> Any:
        if self.sz or self.st0 or self.survival:
            raise NotImplementedError
        return _point_kernel(self.z, self.sv)


@cache
def _point_kernel(has_z: bool, has_sv: bool) -> Any:
    n = 3 + has_z + has_sv
    z_row, sv_row, partials = 3 * BLOCK, (n - 1) * BLOCK, (n + 2) * BLOCK

    def wiener(block: np.ndarray, count: int) -> None:
        for i in range(0, count, WIDTH):
            t, a, v = load(block, i), load(block, BLOCK + i), load(block, 2 * BLOCK + i)
            early = t <= MIN_TIME
            w = 1.0 - load(block, z_row + i) if has_z else full(0.5)
            f = point(where(early, 1.0, t), a, v, w, load(block, sv_row + i), not has_z, has_sv)
            store(block, n * BLOCK + i, f.scale)
            store(block, (n + 1) * BLOCK + i, where(early, 0.0, f.factor))
            store(block, partials + i, where(early, 0.0, f.t))
            store(block, partials + BLOCK + i, where(early, 0.0, f.a))
            store(block, partials + 2 * BLOCK + i, where(early, 0.0, f.v))
            if has_z:
                store(block, partials + z_row + i, where(early, 0.0, -f.w))
            if has_sv:
                store(block, partials + sv_row + i, where(early, 0.0, f.sv))

    return kernel(wiener)
