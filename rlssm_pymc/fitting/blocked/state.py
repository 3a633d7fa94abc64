"""What the compiled moves read and write."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlssm_pymc.models.fusion.packing import Floats


class Chain(NamedTuple):
    """One chain's position, with each subject's log-likelihood there.

    `step` is each subject's leapfrog step.
    """

    theta: Floats
    log_likelihood: Floats
    scalars: Floats
    correlation: Floats
    step: Floats


class Surrogate(NamedTuple):
    """Each subject's log-likelihood as a quadratic: its gradient is `slope − curvature (theta − center)`."""

    center: Floats
    slope: Floats
    curvature: Floats


class Tuning(NamedTuple):
    """The rest of what shapes the proposals; all chains share it.

    Attributes
    ----------
    mixture
        (subject, row, component), as `mixtures.as_rows` lays it out.
    effort
        (subject, 2): how many Hamiltonian steps and how many jumps a subject takes in a sweep, on average.
    directions
        (coefficient, subject, coefficient): how a subject's coefficients follow when one of them is carried.
    widths
        Of the slice sampler, for each scalar; an SD's is on the log scale.
    teams
        The coefficients with the same number are carried together, and those with -1 are not carried.
    """

    mixture: Floats
    effort: Floats
    directions: Floats
    widths: Floats
    teams: NDArray[np.int64]
