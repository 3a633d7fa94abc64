"""The paper's sampler: a population of chains, in which each subject and each group distribution is a block."""

from itertools import pairwise

import numpy as np
import pandas as pd
from pymc.distributions.distribution import support_point

from rlssm_pymc.data.cells import listed
from rlssm_pymc.errors import InputError
from rlssm_pymc.fitting import convergence
from rlssm_pymc.fitting.demcmc.checks import joint_ess, multivariate_r_hat
from rlssm_pymc.fitting.demcmc.proposals import usual_gamma
from rlssm_pymc.fitting.demcmc.sweeps import Chains, Plan, sweep_populations, sweep_subjects
from rlssm_pymc.fitting.draws import Draws
from rlssm_pymc.fitting.populations import log_prior, read_populations
from rlssm_pymc.fitting.rounds import Map, State
from rlssm_pymc.fitting.settings import Settings
from rlssm_pymc.fitting.starts import starting_values
from rlssm_pymc.models.model import Model

SWEEPS = 10  # in an iteration: successive states are too alike to be worth their memory
_MIGRATING = 0.5  # share of the warm-up; migration narrows the chains' spread, which then has to recover
_TRIALS_PER_TASK = 50_000  # enough to be worth handing to a thread


class DEMCMCSampler:
    """Follows `rounds.Sampler`."""

    max_r_hat = 1.03

    def __init__(self, model: Model, settings: Settings) -> None:
        if model.correlated:
            raise InputError("method='demcmc' has independent populations, as in the paper. Use the default method.")
        self.model, self.initvals = model, settings.initvals
        self.populations = read_populations(model)
        self.size, self.group_size = len(model.hierarchy.coefficients), int(np.diff(self.populations.first).max())
        largest = max(self.size, self.group_size)
        self.chains = settings.chains or 3 * largest
        if self.chains < largest + 2:
            raise InputError(
                f"method='demcmc' moves along differences between chains, which span this model's {largest} "
                f"dimensions only from {largest + 2} chains on. Leave `chains` out, for {3 * largest}."
            )
        self.round_length = int(np.clip(2_000_000 // (self.chains * len(model.trials)), 1, 25))
        self.warmup_rounds = -(-(settings.tune or 300) // self.round_length)
        self.draws = settings.draws or min(400, settings.max_draws or 400)
        self.max_draws = settings.max_draws or max(10_000, self.draws)

        subjects = len(model.trials.subjects)
        tasks = np.clip(self.chains * len(model.trials) // _TRIALS_PER_TASK, 1, subjects)
        self.tasks = [(part, model.likelihood.packed()) for part in np.array_split(np.arange(subjects), tasks)]

    def start(self, rng: np.random.Generator, each: Map) -> State:
        theta = starting_values(self.model, self.chains, rng, self.initvals)
        log_likelihood = self.model.likelihood.values(theta)
        scalars = rng.normal(0, 0.1, (self.chains, len(self.populations.priors)))
        scalars[:, self.populations.first[:-1]] = theta[:, 0]
        scalars[:, self.populations.first[1:] - 1] = rng.uniform(0.2, 1, (self.chains, self.size))
        for index, name in enumerate(self.model.hierarchy.priors):
            impossible = ~np.isfinite([log_prior(self.populations, index, value) for value in scalars[:, index]])
            if impossible.any():
                scalars[impossible, index] = support_point(self.model.pymc[name]).eval(mode="FAST_COMPILE")
        return Chains(theta.swapaxes(0, 1).copy(), log_likelihood.T.copy(), scalars)._asdict()

    def _iterate(self, chains: Chains, length: int, migrate: bool, rng: np.random.Generator, each: Map) -> None:
        def move_subjects(task: int) -> None:
            subjects, packed = self.tasks[task]
            sweep_subjects(chains, before, plan, packed, self.populations, subjects, np.empty(self.size))

        gammas = np.full(chains.log_likelihood.shape, usual_gamma(self.size))
        for _ in range(length * SWEEPS):
            before, plan = chains.theta.copy(), Plan.draw(gammas, self.size, migrate, rng)
            list((each if len(self.tasks) > 1 else map)(move_subjects, range(len(self.tasks))))
            plan = Plan.draw(rng.random((self.size, self.chains)), self.group_size, migrate, rng)
            sweep_populations(chains, chains.scalars.copy(), plan, self.populations, np.empty_like(chains.scalars[0]))

    def warm_up(self, state: State, index: int, rng: np.random.Generator, each: Map) -> None:
        self._iterate(Chains(**state), self.round_length, index < _MIGRATING * self.warmup_rounds, rng, each)

    def sample(self, state: State, length: int, thin: int, rng: np.random.Generator, each: Map) -> Draws:
        chains, draws = Chains(**state), Draws.empty(self.model.hierarchy, self.chains, length // thin)
        for index in range(draws.length):
            self._iterate(chains, thin, False, rng, each)
            draws.theta[:, index], draws.scalars[:, index] = chains.theta.swapaxes(0, 1), chains.scalars
            draws.log_likelihood[:, index] = chains.log_likelihood.T
        return draws

    def other_problems(self, draws: Draws) -> list[str]:
        if draws.length < convergence.MIN_DRAWS:
            return []
        blocks = {f"subject {label}": draws.theta[:, :, s] for s, label in enumerate(self.model.trials.subjects)}
        for c, (first, stop) in zip(self.model.hierarchy.coefficients, pairwise(self.populations.first), strict=True):
            blocks[f"the population of {c.name}"] = draws.scalars[..., first:stop]
        faults = {
            f"The multivariate R-hat is over {self.max_r_hat}": [
                name for name, values in blocks.items() if not multivariate_r_hat(values) <= self.max_r_hat
            ],
            f"Allowing for the chains' dependence, the ESS is under {convergence.MIN_ESS}": [
                name for name, values in blocks.items() if not joint_ess(values).min() >= convergence.MIN_ESS
            ],
        }
        return [f"{fault} for {listed(names)}." for fault, names in faults.items() if names]

    def intensify(self, state: State, draws: Draws, diagnostics: pd.DataFrame, each: Map) -> None:
        """The paper's sampler treats all blocks alike."""
