"""The cost of one log-density and gradient of `model.pymc`."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from pymc.blocking import DictToArrayBijection

import rlssm_pymc as rl
from benchmarks.speed import textbook, variants
from benchmarks.speed.clock import side_by_side
from benchmarks.speed.shapes import SHAPES


def gradient_call(model: rl.Model) -> Callable[[], object]:
    """The function that PyMC's own NUTS calls, priors included, at the priors' centres."""
    function = model.pymc.logp_dlogp_function(ravel_inputs=True)
    function.set_extra_values({})
    start = model.pymc.initial_point()
    point = DictToArrayBijection.map({variable.name: start[variable.name] for variable in model.pymc.value_vars}).data
    return lambda: function._pytensor_function(point)


def _textbook_call(trials: rl.Trials) -> Callable[[], object]:
    """After checking that it computes the same model as ours."""
    call = textbook.gradient_call(trials)
    ours = rl.Model(trials, "ard", fixed={"lapse": 0}).log_likelihood(**textbook.POINT)
    np.testing.assert_allclose(call()[0], np.nansum(ours), rtol=1e-6)
    return call


def features(seeds: range) -> pd.DataFrame:
    published = rl.published("exp1")["ard"]
    yardstick = _textbook_call(published.trials), len(published.trials)
    models = {"ard, as published": published} | {name: variants.build(name) for name in variants.NAMES}
    calls = {name: (gradient_call(model), len(model.trials)) for name, model in models.items()}
    rows = {}
    for name in models:
        functions, lengths = zip(calls[name], calls[variants.plain(name)], yardstick, strict=True)
        own, plain, unit = 1e9 * np.array(side_by_side(*functions)) / lengths
        rows[name] = {"ns per trial": own, "× plain": own / plain, "textbook ns": unit, "× faster": unit / own}
    return pd.DataFrame(rows).T


def shapes(seeds: range) -> pd.DataFrame:
    exp1 = variants.build("ard")
    reference, rows = gradient_call(exp1), {}
    for name, draw in SHAPES.items():
        trials = draw(seeds[0])
        calls = gradient_call(rl.Model(trials, "ard")), _textbook_call(trials), reference
        own, unit, on_exp1 = 1e9 * np.array(side_by_side(*calls, rounds=5)) / [*[len(trials)] * 2, len(exp1.trials)]
        rows[name] = {"ns per trial": own, "× exp1": own / on_exp1, "textbook ns": unit, "× faster": unit / own}
    return pd.DataFrame(rows).T
