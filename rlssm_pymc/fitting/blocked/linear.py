"""Algebra on matrices so small that a call to LAPACK would cost more than the work."""

import math

from rlssm_pymc.compiled import in_place, inlined_in_place
from rlssm_pymc.models.fusion.packing import Floats


@in_place
def cholesky(matrix: Floats, inverse: Floats) -> float:
    """Put the lower factor in `matrix` and its inverse in `inverse`. Returns its determinant; NaN on failure."""
    determinant = 1.0
    for i in range(len(matrix)):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= matrix[i, k] * matrix[j, k]
            matrix[j, i] = inverse[j, i] = 0.0
            matrix[i, j] = math.sqrt(rest) if j == i else rest * inverse[j, j]
        determinant *= matrix[i, i]
        inverse[i, i] = 1 / matrix[i, i]
        for j in range(i):
            total = 0.0
            for k in range(j, i):
                total += matrix[i, k] * inverse[k, j]
            inverse[i, j] = -total * inverse[i, i]
    return determinant


@inlined_in_place
def add_product(out: Floats, factor: float, matrix: Floats, vector: Floats) -> None:
    """out += factor · matrix @ vector"""
    for i in range(len(out)):
        total = 0.0
        for j in range(len(out)):
            total += matrix[i, j] * vector[j]
        out[i] += factor * total


@inlined_in_place
def transposed_product(out: Floats, lower: Floats, vector: Floats) -> None:
    """out = lower.T @ vector; `out` may be `vector`."""
    for i in range(len(out)):
        total = 0.0
        for j in range(i, len(out)):
            total += lower[j, i] * vector[j]
        out[i] = total


@inlined_in_place
def dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@inlined_in_place
def copy(target: Floats, source: Floats) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@in_place
def invert_correlation(correlation: Floats, without: int, out: Floats, root: Floats) -> None:
    """The inverse, as if the coefficient `without` (or none, for -1) were independent of the others."""
    size = len(out)
    for i in range(size):
        for j in range(size):
            out[i, j] = 0.0 if i != j and without in (i, j) else correlation[i, j]
    cholesky(out, root)
    for i in range(size):
        for j in range(size):
            out[i, j] = 0.0
            for k in range(max(i, j), size):
                out[i, j] += root[k, i] * root[k, j]
