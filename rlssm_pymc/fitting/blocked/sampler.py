"""The blocked sampler's iterations and its warm-up."""

from typing import Any

import numpy as np
import pandas as pd
import pymc as pm

from rlssm_pymc.compiled import in_place
from rlssm_pymc.errors import InputError
from rlssm_pymc.fitting import convergence
from rlssm_pymc.fitting.blocked import adaptation, mixtures
from rlssm_pymc.fitting.blocked.groups import carry_subjects, move_populations
from rlssm_pymc.fitting.blocked.linear import copy
from rlssm_pymc.fitting.blocked.lines import Lines
from rlssm_pymc.fitting.blocked.mixtures import Mixture
from rlssm_pymc.fitting.blocked.modes import Landscape
from rlssm_pymc.fitting.blocked.products import find_products, trade_spreads
from rlssm_pymc.fitting.blocked.ridges import find_ridges, follow_ridge
from rlssm_pymc.fitting.blocked.state import Chain, Surrogate, Tuning
from rlssm_pymc.fitting.blocked.subjects import Frame, move_subjects
from rlssm_pymc.fitting.draws import Draws
from rlssm_pymc.fitting.populations import Populations, log_prior, read_populations
from rlssm_pymc.fitting.rounds import Map, State
from rlssm_pymc.fitting.settings import Settings
from rlssm_pymc.fitting.starts import starting_values
from rlssm_pymc.models.fusion.packing import Floats, Packed
from rlssm_pymc.models.model import Model

_SWEEPS = 4  # over subjects and populations, in one iteration
_WARMUP, _DRAWS, _MAX_DRAWS = 200, 600, 30_000
_EFFORT = (0.05, 1.0)  # Hamiltonian steps and jumps of a typical subject in a sweep
_WARMUP_EFFORT = (0.15, 0.85)
_SHARES = [0.85, 0.03, 0.12]  # of the mixture: visited, broad and scouted components
_MOST_EFFORT = 30
_SURROGATE_DRAWS = 300
_WINDOW_ENDS = (1 / 8, 3 / 8, 1)  # shares of the warm-up
_SCOUTING_WINDOW = 1


@in_place
def _iterate(
    chain: Chain,
    scratch: tuple[Chain, Frame, Lines],
    packed: Packed,
    populations: Populations,
    surrogate: Surrogate,
    tuning: Tuning,
    rng: np.random.Generator,
    adaptation: float,
    thin: int,
    out: Draws,
) -> None:
    proposal, frame, lines = scratch
    for index in range(len(out.theta)):
        for _ in range(thin):
            for sweep in range(_SWEEPS):
                move_subjects(chain, frame, packed, populations, surrogate, tuning, rng, adaptation)
                move_populations(chain, lines, populations, tuning, sweep == 0, rng)
                for team in range(len(tuning.carries)):
                    if sweep >= _SWEEPS - tuning.carries[team]:
                        carry_subjects(chain, proposal, lines, packed, populations, surrogate, tuning, team, rng)
            for ridge in range(len(tuning.ridges)):
                for _ in range(1 + 2 * len(tuning.products)):  # a product's populations are not carried
                    follow_ridge(chain, proposal, packed, populations, tuning.ridges[ridge], rng)
            for product in range(len(tuning.products)):
                trade_spreads(chain, proposal, lines, packed, populations, tuning.products[product], rng)
        copy(out.log_likelihood[index], chain.log_likelihood)
        copy(out.scalars[index], chain.scalars)
        for d in range(out.correlation.shape[1]):
            copy(out.correlation[index, d], chain.correlation[d])
        for s in range(len(chain.theta)):
            copy(out.theta[index, s], chain.theta[s])


def _part(kind: Any, state: State) -> Any:
    return kind(*(state[f"{kind.__name__}.{field}"] for field in kind._fields))


def _store(state: State, part: Any) -> None:
    state.update({f"{type(part).__name__}.{field}": np.ascontiguousarray(x) for field, x in part._asdict().items()})


class BlockedSampler:
    """See the package's docstring. Follows `rounds.Sampler`."""

    max_r_hat = convergence.MAX_R_HAT

    def __init__(self, model: Model, settings: Settings) -> None:
        self.model, self.initvals = model, settings.initvals
        self.chains = settings.chains or 4
        self.round_length = 25 if len(model.trials) < 100_000 else 5
        self.warmup_rounds = -(-(settings.tune or _WARMUP) // self.round_length)
        self.draws = settings.draws or min(_DRAWS, settings.max_draws or _DRAWS)
        self.max_draws = settings.max_draws or max(_MAX_DRAWS, self.draws)
        self.window_ends = sorted({max(1, round(share * self.warmup_rounds)) for share in _WINDOW_ENDS})
        self.populations = read_populations(model)
        self.packed = [model.likelihood.packed() for _ in range(self.chains)]
        self.shape = len(model.trials.subjects), len(model.hierarchy.coefficients)

    def start(self, rng: np.random.Generator, each: Map) -> State:
        """Each chain starts its subjects at the modes nearest to their random starting values."""
        subjects, size = self.shape
        theta = starting_values(self.model, self.chains, rng, self.initvals)
        identity = np.eye(size)
        rough = adaptation.landscape(self.model, self.populations, self._scalars(theta.mean(0), 0.5), identity, each)
        modes, value, curvature = rough.climb(theta, 4)
        given = [name in (self.initvals or {}) for name, p in self.model.hierarchy.free.items() for _ in p.coefficients]
        theta = np.where(given, theta, modes)
        log_likelihood, gradient = self.model.likelihood.by_subject(theta)
        if not (usable := np.isfinite(log_likelihood + gradient.sum(-1)).all(0)).all():
            raise InputError(
                f"The likelihood or its gradient is not finite at the start of subject "
                f"{self.model.trials.subjects[~usable][0]}. Check your own rule or drift for a division by zero or "
                "a logarithm or root of zero, or pass `initvals`."
            )
        state: State = {}
        scalars = np.array([self._scalars(own, 0.1) for own in theta])
        correlation, steps = np.tile(identity, (self.chains, 1, 1)), np.full((self.chains, subjects), 0.4)
        _store(state, Chain(theta, log_likelihood, scalars, correlation, steps))
        best = value.argmax(0), np.arange(subjects)
        surrogate = Surrogate(
            modes[best], (modes[best] - rough.mean) @ rough.precision, curvature[best] - rough.precision
        )
        _store(state, surrogate)
        tuning = Tuning(
            mixtures.as_rows(adaptation.broad(subjects, size)),
            np.tile([0.3, 0.0], (subjects, 1)),
            adaptation.directions(surrogate, rough.precision),
            np.ones(scalars.shape[1]),
            np.full(size, -1),
            np.zeros(0, int),
            *np.zeros((2, 0, size)),
        )
        _store(state, tuning)
        length = self.warmup_rounds * self.round_length
        _store(state, Draws.empty(self.model.hierarchy, self.chains, length))
        return state

    def _scalars(self, theta: Floats, least_sd: float) -> Floats:
        """Populations that describe the subjects; or the priors' own centres, where those forbid that."""
        scalars = np.zeros(len(self.populations.priors))
        scalars[self.populations.first[:-1]] = theta.mean(0)
        scalars[adaptation.is_sd(self.populations)] = np.hypot(theta.std(0), least_sd)
        for index, name in enumerate(self.model.hierarchy.priors):
            if not np.isfinite(log_prior(self.populations, index, scalars[index])):
                centre = pm.distributions.distribution.support_point(self.model.pymc[name])
                scalars[index] = centre.eval(mode="FAST_COMPILE")
        return scalars

    def _run(self, state: State, out: Draws, thin: int, adapting: float, rng: np.random.Generator, each: Map) -> None:
        chains, surrogate, tuning = (_part(kind, state) for kind in (Chain, Surrogate, Tuning))

        def run(index: int, own_rng: np.random.Generator) -> None:
            chain, own = Chain(*(x[index] for x in chains)), Draws(*(x[index] for x in out))
            scratch = Chain(*map(np.copy, chain)), Frame.empty(self.shape[1]), Lines.empty(*self.shape)
            model = self.packed[index], self.populations, surrogate, tuning
            _iterate(chain, scratch, *model, own_rng, adapting, thin, own)

        list(each(run, range(self.chains), rng.spawn(self.chains)))

    def warm_up(self, state: State, index: int, rng: np.random.Generator, each: Map) -> None:
        now = slice(index * self.round_length, (index + 1) * self.round_length)
        history, window = _part(Draws, state), np.searchsorted(self.window_ends, index + 1)
        self._run(state, history.take(now), 1, 0.5 / (1 + window) ** 1.5, rng, each)
        if index + 1 not in self.window_ends:
            return
        recent = history.take(slice(now.stop // 3, now.stop))
        typical = self._typical(recent, each)
        if window == _SCOUTING_WINDOW:
            centres = np.median(adaptation.pooled(recent.theta), axis=0)
            _store(state, adaptation.scouted(self.model, typical, centres, rng))
        if index + 1 < self.warmup_rounds:
            self._adapt(state, recent, typical, np.tile(_WARMUP_EFFORT, (self.shape[0], 1)), rng)
        else:
            self._adapt(state, recent, typical, np.maximum(adaptation.slowness(recent), 1)[:, None] * _EFFORT, rng)
            for field in Draws._fields:
                del state[f"Draws.{field}"]
        if window == 0:  # too early to tell which populations need to carry their subjects
            _store(state, _part(Tuning, state)._replace(teams=np.zeros(self.shape[1], int), carries=np.ones(1, int)))
        steps = _part(Chain, state).step
        steps[:] = np.exp(np.log(steps).mean(0))

    def sample(self, state: State, length: int, thin: int, rng: np.random.Generator, each: Map) -> Draws:
        draws = Draws.empty(self.model.hierarchy, self.chains, length // thin)
        self._run(state, draws, thin, 0.0, rng, each)
        return draws

    def other_problems(self, draws: Draws) -> list[str]:
        return []

    def intensify(self, state: State, draws: Draws, diagnostics: pd.DataFrame, each: Map) -> None:
        effort = _part(Tuning, state).effort * adaptation.slowness(draws)[:, None]
        rng = np.random.default_rng(draws.length)
        self._adapt(state, draws, self._typical(draws, each), np.clip(effort, _EFFORT, _MOST_EFFORT), rng)

    def _typical(self, draws: Draws, each: Map) -> Landscape:
        correlation = draws.correlation.mean((0, 1)) if draws.correlation.size else np.eye(self.shape[1])
        return adaptation.landscape(self.model, self.populations, draws.scalars.mean((0, 1)), correlation, each)

    def _adapt(self, state: State, draws: Draws, typical: Landscape, effort: Floats, rng: np.random.Generator) -> None:
        scalars = adaptation.pooled(draws.scalars)
        theta = adaptation.pooled(draws.theta, _SURROGATE_DRAWS)
        gradient = typical.score(theta)[1]
        surrogate = adaptation.fit_surrogate(theta, gradient, _part(Surrogate, state), typical.precision)
        parts = [adaptation.visited(self.populations, surrogate, draws, rng), adaptation.broad(*self.shape)]
        if "Mixture.weights" in state:
            parts.append(adaptation.whitened(_part(Mixture, state), surrogate, typical))
        ridges = find_ridges(self.populations, theta, gradient)
        products = find_products(self.populations, ridges)
        teams = adaptation.teams(self.populations, scalars, ~products.any(0))
        tuning = Tuning(
            mixtures.as_rows(mixtures.join(_SHARES[: len(parts)], parts)),
            effort,
            adaptation.directions(surrogate, typical.precision),
            adaptation.slice_widths(self.populations, scalars),
            teams,
            np.where(adaptation.lagging(self.populations, teams, draws.scalars), _SWEEPS, 1),
            ridges,
            products,
        )
        _store(state, surrogate)
        _store(state, tuning)
