"""A methods paragraph for the models and samplers that were used, with its references."""

from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from rlssm_pymc.fitting.result import Fit
from rlssm_pymc.models.model import Model

REFERENCES = {
    "Abril-Pla et al., 2023": "Abril-Pla, O., et al. (2023). PyMC: A modern, and comprehensive probabilistic "
    "programming framework in Python. PeerJ Computer Science, 9, e1516.",
    "Ando, 2007": "Ando, T. (2007). Bayesian predictive information criterion for the evaluation of hierarchical "
    "Bayesian and empirical Bayes models. Biometrika, 94, 443–458.",
    "Brown & Heathcote, 2008": "Brown, S. D., & Heathcote, A. (2008). The simplest complete model of choice response "
    "time: Linear ballistic accumulation. Cognitive Psychology, 57, 153–178.",
    "Hoffman & Gelman, 2014": "Hoffman, M. D., & Gelman, A. (2014). The No-U-Turn sampler: Adaptively setting path "
    "lengths in Hamiltonian Monte Carlo. Journal of Machine Learning Research, 15, 1593–1623.",
    "Miletić et al., 2021": "Miletić, S., Boag, R. J., Trutti, A. C., Stevenson, N., Forstmann, B. U., & Heathcote, A. "
    "(2021). A new model of decision processing in instrumental learning tasks. eLife, 10, e63055.",
    "Pedersen et al., 2017": "Pedersen, M. L., Frank, M. J., & Biele, G. (2017). The drift diffusion model as the "
    "choice rule in reinforcement learning. Psychonomic Bulletin & Review, 24, 1234–1251.",
    "Ratcliff, 1978": "Ratcliff, R. (1978). A theory of memory retrieval. Psychological Review, 85, 59–108.",
    "Sutton & Barto, 2018": "Sutton, R. S., & Barto, A. G. (2018). Reinforcement learning: An introduction (2nd ed.). "
    "MIT Press.",
    "Ter Braak, 2006": "Ter Braak, C. J. F. (2006). A Markov chain Monte Carlo version of the genetic algorithm "
    "Differential Evolution. Statistics and Computing, 16, 239–249.",
    "Tillman et al., 2020": "Tillman, G., Van Zandt, T., & Logan, G. D. (2020). Sequential sampling models without "
    "random between-trial variability: The racing diffusion model of speeded decision making. Psychonomic "
    "Bulletin & Review. doi:10.3758/s13423-020-01719-6",
    "Turner et al., 2013": "Turner, B. M., Sederberg, P. B., Brown, S. D., & Steyvers, M. (2013). A method for "
    "efficiently sampling from distributions with correlated dimensions. Psychological Methods, 18, 368–384.",
    "van Ravenzwaaij et al., 2020": "van Ravenzwaaij, D., Brown, S. D., Marley, A. A. J., & Heathcote, A. (2020). "
    "Accumulating advantages: A new conceptualization of rapid multiple choice. Psychological Review, 127, 186–215.",
    "Vehtari et al., 2021": "Vehtari, A., Gelman, A., Simpson, D., Carpenter, B., & Bürkner, P.-C. (2021). "
    "Rank-normalization, folding, and localization: An improved R-hat for assessing convergence of MCMC. "
    "Bayesian Analysis, 16, 667–718.",
}
_DECISIONS = {
    "ddm": "a diffusion decision model (Ratcliff, 1978; Pedersen et al., 2017)",
    "ddm_sigmoid": "a diffusion decision model (Ratcliff, 1978) whose drift is a sigmoid of the values' difference",
    "rd": "a racing diffusion model (Tillman et al., 2020)",
    "lard": "an advantage racing diffusion model without the values' sum (Miletić et al., 2021)",
    "ard": "an advantage racing diffusion model (Miletić et al., 2021)",
    "alba": "an advantage linear ballistic accumulator (Brown & Heathcote, 2008; van Ravenzwaaij et al., 2020)",
    "softmax": "a soft-max rule for the choices alone",
}
_RULES = {
    "delta": "the delta rule (Sutton & Barto, 2018)",
    "dual": "a delta rule with separate rates for positive and negative prediction errors",
    "max": "a delta rule that compares the reward with the best value on offer",
    "decay": "a delta rule under which unchosen values decay",
    "fictive": "a delta rule with fictive updates of unchosen options",
    "pearce_hall": "a Pearce-Hall rule",
}
_SAMPLERS = {
    "blocked": "a blocked Markov chain Monte Carlo sampler with Hamiltonian steps for each subject",
    "nuts": "the No-U-Turn sampler (Hoffman & Gelman, 2014)",
    "demcmc": "differential-evolution Markov chain Monte Carlo (Ter Braak, 2006; Turner et al., 2013)",
}


def write(named: Mapping[str, Fit], ranked: Sequence[pd.DataFrame], draws: int) -> tuple[str, list[str]]:
    """The paragraph, and the references that it cites."""

    def said(statements: Iterable[str]) -> list[str]:
        """A sentence for each distinct statement, which says whom it is about."""
        about: dict[str, list[str]] = {}
        for name, statement in zip(named, statements, strict=True):
            about.setdefault(statement, []).append(name)
        if len(about) == 1 < len(named):
            return [f"All models {statement}." for statement in about]
        return [f"{_joined(names)} {statement}." for statement, names in about.items()]

    fits, models = named.values(), [fit.model for fit in named.values()]
    versions = _joined(dict.fromkeys(fit.run["versions"]["rlssm-pymc"] for fit in fits))
    sentences = [
        f"We fitted {f'{len(named)} hierarchical models' if len(named) > 1 else 'a hierarchical model'} of learning "
        f"and decision-making (Miletić et al., 2021) with rlssm-pymc {versions}, which builds on PyMC "
        "(Abril-Pla et al., 2023).",
        *said(map(_data, models)),
        *said(f"learned by {_part(model, 'learning', _RULES)}" for model in models),
        *said(f"decided by {_part(model, 'decision', _DECISIONS)}{_extras(model)}" for model in models),
        *said(map(_constants, models)),
        *said(map(_lapses, models)),
        *said(map(_priors, models)),
        *said(map(_sampling, fits)),
        *said(map(_convergence, fits)),
        *(_outcome(ranking) for ranking in ranked if len(ranking) > 1),
        f"Posterior predictive checks used {draws:,} data sets for each model, simulated from each subject's observed "
        "history of choices and rewards.",
    ]
    paragraph = " ".join(sentences)
    return paragraph, [reference for citation, reference in REFERENCES.items() if citation in paragraph]


def _joined(words: Iterable[str]) -> str:
    *most, last = words
    return f"{', '.join(most)} and {last}" if most else last


def _data(model: Model) -> str:
    subjects, scored = len(model.trials.subjects), model.likelihood.has_term.sum()
    text = f"scored {scored:,} of the {len(model.trials):,} trials of {subjects:,} subject{'s' * (subjects > 1)}"
    if model.decision.models_time and (fastest := model.trials.arguments.get("min_rt")):
        text += f", leaving out responses at or under {fastest:g} s"
    if model.likelihood.model.censored:
        text += f", with misses censored at the deadline of {model.trials.deadline:g} s"
    return text


def _part(model: Model, kind: str, descriptions: Mapping[str, str]) -> str:
    """A user's own part may bear the name of one of ours, and must not be credited to its authors."""
    given = model.arguments[kind]
    return descriptions.get(given, given) if isinstance(given, str) else f"the custom {kind} model “{given.name}”"


def _extras(model: Model) -> str:
    freed = [name for name in model.hierarchy.free if model.parameters[name].default is not None]
    parts = [*([f"{_joined(freed)} estimated"] if freed else []), *model.arguments["formulas"]]
    return f", with {_joined(parts)}" if parts else ""


def _constants(model: Model) -> str:
    start = f"started each value at {model.fixed['q0']:g}" if "q0" in model.fixed else "estimated the initial values"
    held = [f"{name} at {value:g}" for name, value in model.fixed.items() if name not in ("q0", "lapse")]
    return start + (f", and held {_joined(held)}" if held else "")


def _lapses(model: Model) -> str:
    lapse = model.fixed.get("lapse")
    if lapse is None:
        return "estimated the share of trials that were guesses"
    return f"took {100 * lapse:g}% of trials to be guesses" if lapse else "allowed for no guesses"


def _priors(model: Model) -> str:
    base = "the priors of Miletić et al. (2021)" if model.prior_set == "miletic2021" else "the library's default priors"
    own = f", except for {_joined(model.own_priors)}" if model.own_priors else ""
    kind = "a multivariate normal population" if model.correlated else "independent normal populations"
    return f"drew the subjects' parameters, on their link scales, from {kind}, with {base}{own}"


def _sampling(fit: Fit) -> str:
    method = fit.run["settings"]["method"]
    return f"used {fit.idata['posterior'].sizes['chain']} chains of {_SAMPLERS.get(method, method)}"


def _convergence(fit: Fit) -> str:
    if not fit.converged:
        return "DID NOT CONVERGE, so these results must not be reported"
    return (
        f"reached R-hat ≤ {fit.run['max_r_hat']} and a bulk effective sample size of at least {fit.run['min_ess']} "
        "for every parameter (Vehtari et al., 2021)"
    )


def _outcome(ranking: pd.DataFrame) -> str:
    return (
        f"Of {_joined(ranking.index)}, {ranking.index[0]} had the lowest Bayesian predictive information criterion "
        f"(BPIC; Ando, 2007), summed over subjects: {lead(ranking)}."
    )


def lead(ranking: pd.DataFrame) -> str:
    """How far the best model is ahead, and whether that is too little to rely on. Empty for a single model."""
    if len(ranking) == 1:
        return ""
    difference, error = ranking.iloc[1][["bpic_diff", "bpic_diff_se"]]
    text = f"{difference:,.0f} below that of {ranking.index[1]}"
    if pd.isna(error):
        return text
    return f"{text} (SE over subjects {error:,.0f})" + ", which is too close to call" * bool(difference < 2 * error)
