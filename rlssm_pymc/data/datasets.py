"""The four experiments of Miletić et al. (2021), eLife 10:e63055 (data under the MIT licence)."""

import os
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import InputError, unknown_name
from ..files import replacing
from .files import read_file
from .read import read_trials
from .trials import Trials

with warnings.catch_warnings():
    # In a notebook without ipywidgets, pooch's import of tqdm warns about a bar that we never show.
    warnings.filterwarnings("ignore", "IProgress not found")
    import pooch

BASE_URL = "https://raw.githubusercontent.com/StevenM1/RLEMC2/0e82988ffefa1781bcc53915a2ec1c949f20ce86/data/"
FOLDER_VARIABLE = "RLSSM_PYMC_DATA"


@dataclass(frozen=True)
class _Experiment:
    file: str
    sha256: str
    choice: str
    reward: str
    options: dict[str, str]
    order: tuple[str, ...] = ()
    copied: dict[str, str] = field(default_factory=dict)


# The authors number the files of experiments 2 and 3 the other way round.
_EXPERIMENTS = {
    "exp1": _Experiment(
        "data_exp1.RData",
        "5d04f41a824c709b0a2d748343d19ef34acd19f28c2068477e0fab8b959e2882",
        choice="choiceDirection",
        reward="outcome",
        options={"left": "appear_left", "right": "appear_right"},
    ),
    "exp2": _Experiment(
        "data_exp3.RData",
        "1efe31159dc9b5399df49803824f8e75e8d4cb21b30addd32c7ef506561cf379",
        choice="side",
        reward="outcome",
        options={"left": "stimulus_symbol_left", "right": "stimulus_symbol_right"},
    ),
    "exp3": _Experiment(
        "data_exp2.RData",
        "20fec7574a8c03de8b4455e491a7c3c0dc1fe91162d5c0320f758f6d0c7747f5",
        choice="choice_direction",
        reward="reward",
        options={"left": "stim_left", "right": "stim_right"},
        copied={"trials_since_reversal": "trialNreversal"},
    ),
    "exp4": _Experiment(
        "data_expMA.RData",
        "40ef93f952e9caa58193bc7baf8b6e70eaada9092d59a71e3562ddb178a5b424",
        choice="response_direction",
        reward="reward",
        options={"left": "stim_left", "mid": "stim_mid", "right": "stim_right"},
        order=("block", "trial_nr"),
    ),
}
NAMES = tuple(_EXPERIMENTS)
# From easiest to hardest, by how many gaps between reward probabilities the experiment has.
_DIFFICULTIES = {
    2: ["easy", "hard"],
    3: ["easy", "medium", "hard"],
    4: ["easiest", "easy", "hard", "hardest"],
}


def load(name: str, **overrides: Any) -> Trials:
    """Load every trial of the subjects whom the paper includes.

    The file is read from the folder that `RLSSM_PYMC_DATA` names, or else downloaded once and cached.

    Parameters
    ----------
    name
        "exp1" (four pairs), "exp2" (speed and accuracy cues), "exp3" (reversals) or "exp4" (three options).
    **overrides
        Keywords of `read_trials`, such as `deadline=2.5`.

    Returns
    -------
    Trials
        Its table has the authors' columns, `difficulty`, and in exp3 `trials_since_reversal`.
    """
    if name not in NAMES:
        raise unknown_name("data set", name, NAMES)
    experiment = _EXPERIMENTS[name]
    keywords: dict[str, Any] = {
        "subject": "pp",
        "choice": experiment.choice,
        "reward": experiment.reward,
        "options": experiment.options,
        "payoffs": {response: f"p_win_{response}" for response in experiment.options},
        "order": experiment.order,
        "min_rt": None if overrides.get("rt", "rt") is None else 0,
    }
    return read_trials(_tidy(_table(experiment), experiment), **keywords | overrides)


def _table(experiment: _Experiment) -> pd.DataFrame:
    """Parsing R's format takes seconds, so the table is kept as Parquet wherever the cache can be written."""
    source, kept = _fetch(experiment), pooch.os_cache("rlssm_pymc") / f"{experiment.sha256}.parquet"
    with suppress(OSError, ValueError):
        return pd.read_parquet(kept, page_checksum_verification=True)
    table = read_file(source)
    with suppress(OSError), replacing(kept) as temporary:
        table.to_parquet(temporary, write_page_checksum=True)
    return table


def _tidy(table: pd.DataFrame, experiment: _Experiment) -> pd.DataFrame:
    table = table[~table["excl"]].reset_index(drop=True)
    table["pp"] = table["pp"].astype("str").astype("int64")
    if experiment.choice == "side":
        table["side"] = table["choice_direction"].map({0: "left", 1: "right"})
    ease = table["ease"].astype("float64").round(2)
    rank, gaps = pd.factorize(-ease, sort=True)
    table["difficulty"] = pd.Categorical.from_codes(rank, _DIFFICULTIES[len(gaps)], ordered=True)
    return table.assign(**{name: table[original].astype("int64") for name, original in experiment.copied.items()})


def _fetch(experiment: _Experiment) -> Path:
    url = BASE_URL + experiment.file
    if folder := os.environ.get(FOLDER_VARIABLE):
        path = Path(folder).expanduser() / experiment.file
        if not path.is_file() or pooch.file_hash(str(path)) != experiment.sha256:
            raise InputError(
                f"{path} is absent, or differs from the published file. Put {url} there, "
                f"or unset {FOLDER_VARIABLE} to have it downloaded."
            )
        return path
    cache = pooch.os_cache("rlssm_pymc")
    try:
        return Path(pooch.retrieve(url, f"sha256:{experiment.sha256}", fname=experiment.file, path=cache))
    except (OSError, ValueError) as error:
        raise InputError(
            f"{url} could not be downloaded to {cache}: {error}\n"
            f"Fetch it some other way, and name its folder in the environment variable {FOLDER_VARIABLE}."
        ) from error
