"""The same RL-ARD in Stan. Needs the `stan` extra, and CmdStan where the variable CMDSTAN points."""

import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import rlssm_pymc as rl
from benchmarks.speed import fits, textbook
from rlssm_pymc.fitting.convergence import r_hat_and_ess

_CHAINS, _WARMUP, _DRAWS = 2, 300, 300


def _data(model: rl.Model) -> dict:
    trials = model.trials
    option, reward = textbook.chosen_first(trials)
    mean, sd = np.transpose([model.parameters[name].prior for name in textbook.POINT])
    sizes = {"n_trials": len(trials), "n_subjects": len(trials.subjects), "n_options": option.max() + 1}
    indices = {"starts": trials.starts, "subject": trials.subject, "chosen": option[:, 0], "other": option[:, 1]}
    values = {"rt": trials.rt, "reward": np.nan_to_num(reward), "prior_mean": mean, "prior_sd": sd}
    return sizes | {name: index + 1 for name, index in indices.items()} | values


def against_ours(seeds: range) -> pd.DataFrame:
    """One short run of Stan, started near the posterior; its compilation is not counted."""
    from cmdstanpy import CmdStanModel

    model = rl.Model(rl.published("exp1")["ard"].trials, "ard", fixed={"lapse": 0})
    start = {
        "group_mean": [-1.2, 0.7, -2.3, 2.5, 0.7, 0.3],
        "group_sd": np.full(6, 0.3),
        "score": np.zeros((len(model.trials.subjects), 6)),
    }
    with tempfile.TemporaryDirectory() as folder:
        source = shutil.copy(Path(__file__).with_name("rl_ard.stan"), folder)
        program = CmdStanModel(stan_file=source, stanc_options={"O1": True})
        units, before = [textbook.call_seconds()], os.times()
        run = program.sample(
            _data(model),
            chains=_CHAINS,
            parallel_chains=1,
            iter_warmup=_WARMUP,
            iter_sampling=_DRAWS,
            inits=start,
            seed=seeds[0],
            show_progress=False,
        )
        seconds = os.times().children_user - before.children_user
        units.append(textbook.call_seconds())
        draws = [run.stan_variable(name).reshape(_CHAINS, _DRAWS, -1) for name in ("group_mean", "group_sd", "link")]
    r_hat, ess = r_hat_and_ess(np.concatenate(draws, axis=-1)).T
    theirs = {"CPU s": seconds, "ESS": ess.min(), "ESS per s": ess.min() / seconds, "largest R-hat": r_hat.max()}
    theirs["calls per draw"] = seconds / ess.min() / np.mean(units)
    table = pd.DataFrame({"Stan": theirs, "ours": fits.cost(model, seeds)}).T.infer_objects()
    return table.assign(**{"× cheaper": theirs["calls per draw"] / table["calls per draw"]})
