"""The cells, contrasts and slopes of a formula, each as a weighted sum over a grid of its predictors."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from rlssm_pymc.models.formulas import Design, Setting
from rlssm_pymc.models.fusion.packing import Floats
from rlssm_pymc.models.predictors import Predictor

_STEP = 1e-3  # in SDs of a covariate, for the slope at its mean


class Weights(NamedTuple):
    """What is done along one predictor's axis. A `change` is a difference of levels, or a slope."""

    label: str
    values: Floats
    change: bool = False


@dataclass(frozen=True)
class Quantity:
    """Factors that `named` leaves out are averaged over, and covariates are at their mean."""

    predictors: tuple[Predictor, ...]
    named: Mapping[Predictor, Weights]

    @property
    def label(self) -> str:
        parts = [self._prefix(p) + self.named[p].label for p in self.predictors if p in self.named]
        return f"[{', '.join(parts)}]" if parts else ""

    def _prefix(self, predictor: Predictor) -> str:
        """Numbers, and words that two factors share, do not say which factor they are levels of."""
        if predictor.levels is None:
            return ""
        others = {level for p in self.predictors if p is not predictor and p.levels is not None for level in p.levels}
        is_clear = predictor.levels.inferred_type == "string" and others.isdisjoint(predictor.levels)
        return "" if is_clear else f"{predictor.name}: "

    @property
    def averaged(self) -> bool:
        return any(p.levels is not None and p not in self.named for p in self.predictors)

    @property
    def kind(self) -> str:
        changes = [p for p, weights in self.named.items() if weights.change]
        if not changes:
            return "cell" if self.named else "parameter"
        return "interaction" if len(changes) > 1 else "slope" if changes[0].levels is None else "contrast"

    def of(self, values: Floats) -> Floats:
        """From values whose last axes are the grid's, or broadcast to them."""
        for predictor in reversed(self.predictors):
            weights = self.named[predictor].values if predictor in self.named else _neutral(predictor)
            values = np.broadcast_to(values, (*values.shape[:-1], len(weights))) @ weights
        return values


def grid(predictors: tuple[Predictor, ...]) -> Setting:
    """One axis for each predictor: a factor's levels, or a covariate's mean and a small step to each side."""
    axes = [
        p.center + p.scale * _STEP * np.array([-1, 0, 1]) if p.levels is None else np.arange(len(p.levels))
        for p in predictors
    ]
    return dict(zip(predictors, np.meshgrid(*axes, indexing="ij", sparse=True), strict=True))


def cells(predictors: tuple[Predictor, ...]) -> Iterator[Quantity]:
    """Every combination of the factors' levels. Without a factor there is one cell."""
    factors = [p for p in predictors if p.levels is not None]
    for levels in product(*map(_levels, factors)):
        yield Quantity(predictors, dict(zip(factors, levels, strict=True)))


def quantities(design: Design, predictors: tuple[Predictor, ...]) -> Iterator[Quantity]:
    """The parameter, its cells, and the changes that each term of the formula stands for."""
    yield Quantity(predictors, {})
    yield from (cell for cell in cells(predictors) if cell.named)
    terms = dict.fromkeys(
        tuple(p for p in predictors if p in (*within.term, *between.term))
        for within, means in design.columns.items()
        for between in means
    )
    for term in sorted(terms, key=len):
        for chosen in product(*([*_levels(p), *_changes(p)] for p in term)):
            if any(weights.change for weights in chosen):
                yield Quantity(predictors, dict(zip(term, chosen, strict=True)))


def _neutral(predictor: Predictor) -> Floats:
    if predictor.levels is None:
        return np.array([0.0, 1.0, 0.0])
    return np.full(len(predictor.levels), 1 / len(predictor.levels))


def _levels(predictor: Predictor) -> list[Weights]:
    if predictor.levels is None:
        return []
    return [Weights(str(level), row) for level, row in zip(predictor.levels, np.eye(predictor.width + 1), strict=True)]


def _changes(predictor: Predictor) -> list[Weights]:
    if predictor.levels is None:
        return [Weights(f"per {predictor.name}", np.array([-1, 0, 1]) / (2 * _STEP * predictor.scale), True)]
    return [
        Weights(f"{later.label} - {earlier.label}", later.values - earlier.values, True)
        for earlier, later in combinations(_levels(predictor), 2)
    ]
