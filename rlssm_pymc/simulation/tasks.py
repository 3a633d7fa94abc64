"""The designs of the four experiments of Miletić et al. (2021). Keywords of `Task` change them."""

from dataclasses import replace
from typing import Any

from rlssm_pymc.simulation.task import Task


def exp1(subjects: int = 55, **changes: Any) -> Task:
    """Four interleaved pairs of 52 trials each, with a response window of 2.5 s."""
    sets = [(0.8, 0.2), (0.7, 0.3), (0.65, 0.35), (0.6, 0.4)]
    labels = {"difficulty": ["easiest", "easy", "hard", "hardest"]}
    return replace(Task(sets, 52, subjects, labels=labels, deadline=2.5), **changes)


def exp2(subjects: int = 19, **changes: Any) -> Task:
    """Three blocks of three pairs, 324 trials in all, each with a speed or an accuracy `cue`.

    There is no deadline: late responses earned no points, but were recorded and showed their outcome.
    """
    sets, labels = [(0.8, 0.2), (0.7, 0.3), (0.6, 0.4)], {"difficulty": ["easy", "medium", "hard"]}
    return replace(Task(sets, 36, subjects, blocks=3, labels=labels, conditions={"cue": ["ACC", "SPD"]}), **changes)


def exp3(subjects: int = 47, **changes: Any) -> Task:
    """Four blocks of 128 trials with two pairs, which reverse between trial 61 and 68; a window of 2.5 s."""
    sets, labels = [(0.8, 0.2), (0.7, 0.3)], {"difficulty": ["easy", "hard"]}
    return replace(Task(sets, 64, subjects, blocks=4, labels=labels, reversal=(61, 68), deadline=2.5), **changes)


def exp4(subjects: int = 34, **changes: Any) -> Task:
    """Three blocks of four triples, 432 trials in all, crossing difficulty with magnitude; a window of 3 s."""
    sets = [(0.8, 0.25, 0.25), (0.7, 0.15, 0.15), (0.7, 0.3, 0.3), (0.6, 0.2, 0.2)]
    labels: dict[str, Any] = {"difficulty": ["easy", "easy", "hard", "hard"], "magnitude": [1.3, 1.0, 1.3, 1.0]}
    return replace(Task(sets, 36, subjects, blocks=3, labels=labels, deadline=3.0), **changes)
