"""One chain's updates of rows (subjects), on a density of which only the terms' values are known.

Trying each row in turn shows which terms it moves. If no term belongs to two rows, all rows are proposed at once
and each is accepted on its own terms. No trial can prove that they are independent everywhere, so the result is
itself only a proposal, with its exact Metropolis-Hastings ratio. That ratio is 1 wherever they are.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from rlssm_pymc.fitting.demcmc.proposals import JITTER, PARTNERS, crossover_rows, usual_gamma
from rlssm_pymc.models.fusion.packing import Floats

type Terms = Callable[[Floats], Floats]
type Mask = NDArray[np.bool_]

_FIRST_SPREAD = 0.1
_TARGET_RATE = 0.25
_LEAP_SHARE = 0.1  # of proposals that take a whole difference, which can reach another mode
_ROUNDING = 1e-6
_JITTER_DECADES = 9  # a model's scale is unknown, and a jitter wider than its posterior would spoil every proposal


class Block:
    """`owner` gives each term's row, or the number of rows for a term that none is known to move."""

    def __init__(self, start: Floats, rng: np.random.Generator) -> None:
        self.rng, self.rows = rng, len(start)
        self.history = rng.normal(start, _FIRST_SPREAD, (10 * start.shape[1], *start.shape))
        self.length = len(self.history)
        self.oldest, self.in_use = 0, self.length
        self.gammas = np.full(self.rows, usual_gamma(start.shape[1]))
        self.owner: NDArray[np.int64] | None = None
        self.at_once = self.rows > 1

    def advance(self, x: Floats, terms: Terms, repeats: int, tune: bool) -> tuple[Floats, Floats]:
        """The new rows, and each one's share of accepted proposals."""
        current, count = terms(x), np.zeros(self.rows)
        for _ in range(repeats):
            leap = self.rng.random(self.rows) < _LEAP_SHARE
            proposal, uniforms = np.empty_like(x), self.rng.random((self.rows, PARTNERS + x.shape[1]))
            history = self.history[self.oldest : self.in_use]
            jitters = JITTER * 0.1 ** self.rng.uniform(0, _JITTER_DECADES, self.rows)
            crossover_rows(x, history, np.where(leap, 1.0, self.gammas), jitters, uniforms, proposal)
            if self.at_once and self.owner is None:
                self.owner = np.full(len(current), self.rows)
                self._find_owners(x, proposal, current, terms)
            with np.errstate(invalid="ignore", divide="ignore"):
                if self.at_once:
                    moved, current = self._all_at_once(x, proposal, current, terms, tune)
                else:
                    moved, current = self._one_by_one(x, proposal, current, terms)
            x, count = _mix(moved, proposal, x), count + moved
            if tune:
                self.gammas = np.minimum(self.gammas * np.exp(0.05 * ~leap * (moved - _TARGET_RATE)), 2.0)
        self._remember(x, tune)
        return x, count / repeats

    def _remember(self, x: Floats, tune: bool) -> None:
        """Tuning forgets the older half. After it, new states come into use only when they double the history.

        Differences from the latest states depend on where the chain is, which would narrow the posterior.
        """
        if self.length == len(self.history):
            self.history = np.concatenate([self.history, self.history])
        self.history[self.length] = x
        self.length += 1
        self.oldest += tune and self.length % 2
        if tune or self.length - self.in_use >= self.in_use - self.oldest:
            self.in_use = self.length

    def _accepts(self, log_ratio: float) -> bool:
        return bool(-self.rng.exponential() < log_ratio)

    def _one_by_one(self, x: Floats, proposal: Floats, current: Floats, terms: Terms) -> tuple[Mask, Floats]:
        moved = np.zeros(self.rows, bool)
        for row in range(self.rows):
            moved[row] = True
            new = terms(_mix(moved, proposal, x))
            moved[row] = self._accepts((new - current).sum())
            current = new if moved[row] else current
        return moved, current

    def _all_at_once(
        self, x: Floats, proposal: Floats, current: Floats, terms: Terms, tune: bool
    ) -> tuple[Mask, Floats]:
        forward = self._log_chances(terms(proposal) - current)
        moved = -self.rng.exponential(size=self.rows) < forward
        if not moved.any():
            return moved, current
        # The way back swaps the same rows of the state and the proposal again.
        new = terms(_mix(moved, proposal, x))
        backward = self._log_chances(terms(_mix(moved, x, proposal)) - new)
        log_ratio = (new - current).sum() + _log_chance_of(moved, backward) - _log_chance_of(moved, forward)
        if tune and not abs(log_ratio) < _ROUNDING:
            self._find_owners(x, proposal, current, terms)
        return (moved, new) if self._accepts(log_ratio) else (np.zeros_like(moved), current)

    def _log_chances(self, changes: Floats) -> Floats:
        by_row = np.bincount(self.owner, changes, self.rows + 1)[: self.rows]  # type: ignore[arg-type]
        return np.where(np.isnan(by_row), -np.inf, np.minimum(by_row, 0.0))

    def _find_owners(self, x: Floats, proposal: Floats, current: Floats, terms: Terms) -> None:
        """Give up on moving all at once if two rows share a term, or if nothing explains a ratio other than 1."""
        assert self.owner is not None
        known = self.owner.copy()
        for row, alone in enumerate(np.eye(self.rows, dtype=bool)):
            changed = terms(_mix(alone, proposal, x)) != current
            if np.isin(self.owner[changed], (row, self.rows), invert=True).any():
                self.at_once = False
                return
            self.owner[changed] = row
        self.at_once = bool((self.owner != known).any())


def _mix(moved: Mask, where_moved: Floats, elsewhere: Floats) -> Floats:
    return np.where(moved[:, None], where_moved, elsewhere)


def _log_chance_of(moved: Mask, log_chances: Floats) -> float:
    return np.where(moved, log_chances, np.log(-np.expm1(log_chances))).sum()
