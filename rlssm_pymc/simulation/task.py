"""A bandit task: what is offered when, and what it pays."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from math import prod
from numbers import Real
from string import ascii_uppercase
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rlssm_pymc.data.limits import MAX_ROWS
from rlssm_pymc.data.read import read_trials
from rlssm_pymc.errors import InputError
from rlssm_pymc.fitting.settings import whole_number
from rlssm_pymc.models.fusion.packing import Floats
from rlssm_pymc.simulation.bandit import Bandit

_RESPONSES = {2: ("left", "right"), 3: ("left", "mid", "right")}
_OWN_COLUMNS = ("subject", "block", "trial", "stimulus_set", "trials_since_reversal", "choice", "rt", "reward")


@dataclass(frozen=True, eq=False)
class Task:
    """A bandit task. Each subject gets a random order of trials, and of the options on screen.

    Parameters
    ----------
    sets
        The options that are shown together, such as ``[(0.8, 0.2), (0.6, 0.4)]``. An option is its chance of
        winning, a list of that chance at each presentation, or a distribution of rewards such as
        ``scipy.stats.norm(60, 10)``.
    trials
        How often each set is shown in a block.
    subjects
        How many take part.
    blocks
        Each block has new options, which are learned from scratch.
    labels
        Columns that describe the sets, with one value for each: ``{"difficulty": ["easy", "hard"]}``.
    conditions
        Columns that vary at random between trials, balanced within each set: ``{"cue": ["SPD", "ACC"]}``.
    between
        Columns that describe the subjects. Each is one value per subject, a distribution, or levels that are
        dealt out in turn and crossed with each other: ``{"group": ["control", "patient"]}``.
    reversal
        The trial of each block, counted from 1, from which the first and last option of every set have swapped
        payoffs; or the earliest and latest such trial, to draw it for each block.
    deadline
        The seconds after which a trial ends as a miss.
    outcomes
        What a loss and a win pay.
    reward_scale
        As in `read_trials`. Needed with distributions of rewards.
    full_feedback
        Whether the outcomes of the unchosen options are shown too.

    Examples
    --------
    >>> task = Task([(0.8, 0.2), (0.6, 0.4)], trials=40, subjects=20, deadline=2.5)
    >>> longer = dataclasses.replace(task, trials=80)
    """

    sets: Sequence[Sequence[Any]]
    trials: int
    subjects: int = 1
    _: KW_ONLY
    blocks: int = 1
    labels: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    conditions: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    between: Mapping[str, Any] = field(default_factory=dict)
    reversal: int | tuple[int, int] | None = None
    deadline: float | None = None
    outcomes: tuple[float, float] = (0.0, 1.0)
    reward_scale: float | None = None
    full_feedback: bool = False

    def __post_init__(self) -> None:
        for name in ("trials", "subjects", "blocks"):
            whole_number(name, getattr(self, name), 1)
        if self.deadline is not None and not (isinstance(self.deadline, Real) and 0 < self.deadline < 100):
            raise InputError(f"Give `deadline` in seconds, or as None, not as {self.deadline!r}.")
        self._check_sets()
        if (rows := prod(map(int, (self.subjects, self.blocks, self.trials, len(self.sets))))) > MAX_ROWS:
            raise InputError(f"The task has {rows:,} trials in all, and the limit is {MAX_ROWS:,}. Use fewer subjects.")
        self._check_columns()
        span, length = np.atleast_1d(np.asarray(self.reversal)), len(self.sets) * self.trials
        whole = span.dtype.kind == "i" and span.shape in ((1,), (2,))
        if self.reversal is not None and not (whole and 2 <= span[0] <= span[-1] <= length):
            raise InputError(f"`reversal` must be a trial from 2 to {length}, or the earliest and the latest one.")
        if np.shape(self.outcomes) != (2,) or not self.outcomes[0] < self.outcomes[1]:
            raise InputError(f"`outcomes` must be a loss and a larger win, such as (0, 1), not {self.outcomes!r}.")

    def _check_sets(self) -> None:
        listed = isinstance(self.sets, Sequence | np.ndarray) and len(self.sets)
        if not listed or not all(_is_list(options) and 2 <= len(options) <= 26 for options in self.sets):
            raise InputError("`sets` must list sets of 2 to 26 options, such as [(0.8, 0.2), (0.6, 0.4)].")
        for option in (option for options in self.sets for option in options):
            if hasattr(option, "rvs"):
                if self.reward_scale is None:
                    raise InputError("With distributions of rewards, give `reward_scale`: the size of a large one.")
                continue
            chance = np.asarray(option)
            numeric = chance.dtype.kind in "iuf" and chance.shape in ((), (self.trials,))
            if not numeric or not ((chance >= 0) & (chance <= 1)).all():
                raise InputError(
                    f"An option is a chance from 0 to 1, a list of {self.trials} chances, or a distribution such "
                    f"as scipy.stats.norm(60, 10), not {option!r}."
                )

    def _check_columns(self) -> None:
        names = [*self.labels, *self.conditions, *self.between]
        for name in names:
            if names.count(name) > 1 or name in _OWN_COLUMNS or name.startswith(("option_", "payoff_", "reward_")):
                raise InputError(f"The column name {name!r} is taken. Choose another.")
        for name, values in self.labels.items():
            if not _is_list(values) or len(values) != len(self.sets):
                raise InputError(f"Give the label {name!r} as a list with a value for each of {len(self.sets)} sets.")
        for name, values in self.conditions.items():
            if not _are_levels(values, self.trials):
                raise InputError(f"Give the condition {name!r} as a list of 2 to {self.trials} different levels.")
        for name, values in self.between.items():
            if not (hasattr(values, "rvs") or self._is_per_subject(values) or _are_levels(values, self.subjects)):
                raise InputError(
                    f"Give {name!r} as one value for each of the {self.subjects} subjects, as a shorter list of "
                    "different levels, or as a distribution."
                )

    def _is_per_subject(self, values: Any) -> bool:
        return _is_list(values) and len(values) == self.subjects

    @property
    def responses(self) -> tuple[str, ...]:
        """Left and right, with mid for three options; numbers for more."""
        size = max(map(len, self.sets))
        return _RESPONSES.get(size, tuple(str(k + 1) for k in range(size)))

    def lay_out(self, rng: np.random.Generator) -> Bandit:
        """Draw every subject's schedule, and what each option would pay on each trial."""
        table, shown_set, presentation = self._schedule(rng)
        size, rows = len(self.responses), np.arange(len(table))
        payoffs, outcomes = self._pay(shown_set, presentation, rng)
        sizes = np.array([len(options) for options in self.sets])[shown_set, None]
        option = rng.permuted(np.tile(np.arange(size), (len(table), 1)), axis=1)
        offered, pays_as = option < sizes, option
        if self.reversal is not None:
            swapped = np.select([option == 0, option == sizes - 1], [sizes - 1, 0], option)
            pays_as = np.where(table[["trials_since_reversal"]] >= 0, swapped, option)
        payoffs, outcomes = (np.take_along_axis(values, pays_as, 1) for values in (payoffs, outcomes))

        names = np.char.add(table[["stimulus_set"]].to_numpy().astype(str), np.array(list(ascii_uppercase))[option])
        columns = {kind: {r: f"{kind}_{r}" for r in self.responses} for kind in ("option", "payoff", "reward")}
        for kind, values in {"option": np.where(offered, names, None), "payoff": payoffs}.items():  # type: ignore[call-overload]
            table[list(columns[kind].values())] = values

        # A model is built on trials, so these get stand-in responses, which simulation then replaces.
        choice = (option == presentation[:, None] % sizes).argmax(axis=1)
        table["choice"] = np.array(self.responses)[choice]
        table["rt"] = rng.uniform(0.9, 1, len(table)) * min(self.deadline or 10, 10)
        if self.full_feedback:
            table[list(columns["reward"].values())] = outcomes
        else:
            table["reward"] = outcomes[rows, choice]
        trials = read_trials(
            table,
            options=columns["option"],
            payoffs=columns["payoff"],
            feedback=columns["reward"] if self.full_feedback else None,
            order="trial",
            min_rt=0,
            deadline=self.deadline,
            reward_scale=self.reward_scale or max(map(abs, self.outcomes)),
        )
        return Bandit(trials, outcomes / trials.reward_scale)

    def _schedule(self, rng: np.random.Generator) -> tuple[pd.DataFrame, NDArray[np.int64], NDArray[np.int64]]:
        """The columns of the design, each trial's set, and how often that set was shown before."""
        n_sets, runs = len(self.sets), self.subjects * self.blocks
        length = n_sets * self.trials
        shown_set = rng.permuted(np.tile(np.arange(length) % n_sets, (runs, 1)), axis=1)
        presentation = shown_set.argsort(axis=1, kind="stable").argsort(axis=1) % self.trials
        shown_set, presentation = shown_set.ravel(), presentation.ravel()
        run, in_block = np.divmod(np.arange(runs * length), length)
        subject, block = np.divmod(run, self.blocks)

        columns: dict[str, Any] = {"subject": subject + 1}
        columns |= {name: values.take(subject) for name, values in self._describe_subjects(rng).items()}
        columns |= {"block": block + 1, "trial": block * length + in_block + 1}
        columns["stimulus_set"] = block * n_sets + shown_set + 1
        columns |= {name: _in_given_order(values).take(shown_set) for name, values in self.labels.items()}
        if self.conditions:
            # The random start keeps all cells equally likely where they do not divide the trials.
            start = rng.integers(prod(map(len, self.conditions.values())), size=(runs, n_sets, 1))
            turn = rng.permuted(start + np.arange(self.trials), axis=-1)
            columns |= _deal(self.conditions, turn[run, shown_set, presentation])
        if self.reversal is not None:
            span = np.atleast_1d(self.reversal)
            columns["trials_since_reversal"] = in_block + 1 - rng.integers(span[0], span[-1] + 1, runs)[run]
        return pd.DataFrame(columns), shown_set, presentation

    def _describe_subjects(self, rng: np.random.Generator) -> dict[str, Any]:
        drawn = {n: v.rvs(size=self.subjects, random_state=rng) for n, v in self.between.items() if hasattr(v, "rvs")}
        listed = {name: _in_given_order(v) for name, v in self.between.items() if self._is_per_subject(v)}
        levels = {name: values for name, values in self.between.items() if name not in drawn | listed}
        return _deal(levels, np.arange(self.subjects)) | listed | drawn

    def _pay(self, shown_set: NDArray, presentation: NDArray, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """The average and the drawn reward of each trial's options, in their set's order."""
        payoffs, outcomes = np.full((2, len(shown_set), len(self.responses)), np.nan)
        loss, win = self.outcomes
        for index, options in enumerate(self.sets):
            rows = np.flatnonzero(shown_set == index)
            for k, option in enumerate(options):
                if hasattr(option, "rvs"):
                    payoffs[rows, k], outcomes[rows, k] = option.mean(), option.rvs(size=len(rows), random_state=rng)
                else:
                    chance = np.broadcast_to(option, self.trials)[presentation[rows]]
                    payoffs[rows, k] = loss + chance * (win - loss)
                    outcomes[rows, k] = np.where(rng.random(len(rows)) < chance, win, loss)
        return payoffs, outcomes


def _is_list(values: Any) -> bool:
    return isinstance(values, list | tuple | range | np.ndarray | pd.Series | pd.Categorical)


def _are_levels(values: Any, most: int) -> bool:
    return _is_list(values) and 2 <= len(set(values)) == len(values) <= most


def _in_given_order(values: Sequence[Any]) -> Any:
    """Text becomes a factor whose levels keep the order in which they were listed."""
    numbers = np.asarray(values)
    return numbers if numbers.dtype.kind in "iufb" else pd.Categorical(values, list(dict.fromkeys(values)))


def _deal(factors: Mapping[str, Sequence[Any]], turn: NDArray[np.int64]) -> dict[str, Any]:
    """Go round all combinations of the factors' levels."""
    columns = {}
    for name, levels in factors.items():
        turn, level = np.divmod(turn, len(levels))
        columns[name] = _in_given_order(levels).take(level)
    return columns
