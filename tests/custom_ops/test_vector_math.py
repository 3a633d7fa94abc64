import numpy as np
import pytest
from scipy import special

from rlssm_pymc.custom_ops.vector_math import erfcx, exp, log


@pytest.mark.parametrize(
    ("function", "reference", "points"),
    [
        (exp, np.exp, np.linspace(-707, 708, 5001)),
        (log, np.log, np.r_[np.geomspace(1e-300, 1e300, 1001), np.linspace(0.5, 2, 3001), 1 + 1e-12]),
        (erfcx, special.erfcx, np.r_[np.linspace(0, 30, 3001), np.geomspace(1e-9, 1e15, 1001)]),
    ],
)
def test_agrees_with_the_library(function, reference, points):
    np.testing.assert_allclose([function(x) for x in points], reference(points), rtol=1e-14)


def test_the_ends_of_the_range():
    assert [exp(x) for x in (-np.inf, -1e300, -709.0, 0.0)] == [0, 0, 0, 1]
    assert exp(1e300) == exp(np.inf) == pytest.approx(np.exp(709))
    assert log(0.0) == -np.inf
    assert np.isnan([exp(np.nan), log(np.nan), log(-1.0)]).all()
