"""The command line's flags and exit statuses. It imports nothing heavy."""

import argparse
from collections.abc import Mapping
from enum import IntEnum
from importlib.metadata import version
from typing import Any

type Flags = Mapping[str, dict[str, Any]]


class Status(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    UNCONVERGED = 3
    INTERRUPTED = 130


def _or_none(text: str) -> str | None:
    return None if text.lower() == "none" else text


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals and value):
        raise argparse.ArgumentTypeError(f"{text!r} must have the form NAME=VALUE")
    return name, value


def _number_pair(text: str) -> tuple[str, float]:
    name, value = _pair(text)
    try:
        return name, float(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{value!r} in {text!r} is not a number") from None


def _prior(text: str) -> str | dict[str, tuple[float, float]]:
    if "=" not in text:
        return text
    name, value = _pair(text)
    try:
        mean, sd = map(float, value.split(","))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} must have the form NAME=MEAN,SD") from None
    return {name: (mean, sd)}


def _one(metavar: str, description: str, kind: Any = str) -> dict[str, Any]:
    return {"metavar": metavar, "help": description, "type": kind}


def _many(metavar: str, description: str, kind: Any = str) -> dict[str, Any]:
    return _one(metavar, description, kind) | {"nargs": "+", "action": "extend"}


def _switch(description: str) -> dict[str, Any]:
    return {"action": "store_true", "help": description}


READING: Flags = {
    "subject": _one("COLUMN", "who responded (default: subject); none makes each file one subject", _or_none),
    "choice": _one("COLUMN", "the response, or the chosen option's label (default: choice)"),
    "rt": _one("COLUMN", "the response time (default: rt); none reads choices alone", _or_none),
    "reward": _one("COLUMN", "the chosen option's outcome (default: reward)", _or_none),
    "options": _many("RESPONSE=COLUMN", "which option stood behind each response", _pair),
    "responses": _many("RESPONSE", "the responses in order, where --options does not give them"),
    "missing": _many("CODE", "the codes that mean no response"),
    "state": _many("COLUMN", "values are learned separately in its levels; needed without --options, if only as none"),
    "feedback": _many("RESPONSE=COLUMN", "each response's outcome, where all were shown", _pair),
    "payoffs": _many("RESPONSE=COLUMN", "each response's average reward, for the report's figures", _pair),
    "correct": _one("COLUMN", "the right response or option, for the report's figures"),
    "order": _many("COLUMN", "what sorts a subject's trials in time, slowest first"),
    "rt_unit": {"choices": ["s", "ms"], "help": "the unit of the times"},
    "min_rt": _one("SECONDS", "responses this fast are learned from, but not scored", float),
    "deadline": _one("SECONDS", "when a trial ended as a miss; with it, misses are scored", float),
    "reward_scale": _one("NUMBER", "what rewards are divided by", float),
    "practice": {"choices": ["drop", "keep"], "help": "what to do with trials that a column marks as practice"},
    "layout": {"choices": ["hddm", "hbayesdm"], "help": "take the column names from that package's files"},
    "encoding": _one("NAME", "of text files (default: UTF-8)"),
}
MODELLING: Flags = {
    "models": _many(
        "NAME", "of ddm, ddm_sigmoid, rd, lard, ard, alba, softmax (default: ddm rd lard ard; without times, softmax)"
    ),
    "learning": _many("RULE", "of delta (the default), dual, max, decay, fictive, pearce_hall; each with each model"),
    "formulas": _many("FORMULA", "such as 'a ~ cue'"),
    "free": _many("PARAMETER", "estimate what is otherwise constant, such as st0"),
    "fixed": _many("PARAMETER=VALUE", "hold at a value, such as lapse=0", _number_pair),
    "priors": _many("PRIOR", "miletic2021, or a normal on the link scale as NAME=MEAN,SD", _prior),
    "correlated": _switch("estimate how the subjects' parameters correlate"),
}
SAMPLING: Flags = {
    "method": {"choices": ["blocked", "nuts", "demcmc"], "help": "the sampler (default: blocked)"},
    "seed": _one("N", "of the draws, and of simulated data (default: 1)", int) | {"default": 1},
    "chains": _one("N", "how many chains (default: 4, and more for demcmc)", int),
    "tune": _one("N", "iterations of warm-up", int),
    "draws": _one("N", "iterations before convergence is first checked", int),
    "max_draws": _one("N", "iterations after which a fit ends as unconverged", int),
    "cores": _one("N", "how many cores to use (default: all)", int),
}
_OUTPUT: Flags = {
    "out": _one("DIR", "the folder for fits, checkpoints and tables") | {"required": True},
    "quiet": _switch("show no progress bars") | {"default": False},
}
_RANKING: Flags = {
    "criterion": {"choices": ["bpic", "loo"], "default": "bpic", "help": "what to rank by (default: bpic)"},
    "by": _many("COLUMN", "repeat the report's checks by these columns") | {"default": None},
    "no_report": _switch("write no report") | {"default": False},
}
_TABLE_ROWS: Flags = {
    "experiments": _many("NAME", "of exp1, exp2, exp3, exp4 (default: all)") | {"default": None},
    "models": _many("NAME", "such as ard, ddm_full or ard_cue_a (default: all)") | {"default": None},
}
_EPILOG = (
    "Run a command again to go on from its stored fits and checkpoints. Exit status: 0 if every fit converged, "
    "3 if one did not, 2 for bad input, 1 for any other failure, and 130 after Ctrl-C."
)


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        "rlssm-pymc", description="Fit and compare reinforcement-learning evidence-accumulation models."
    )
    top.add_argument("--version", action="version", version=f"rlssm-pymc {version('rlssm-pymc')}")
    commands = top.add_subparsers(dest="command", required=True)

    def command(name: str, text: str, groups: Mapping[str, Flags]) -> argparse.ArgumentParser:
        # A flag that is not given is not passed on, so the library's default holds.
        own = commands.add_parser(
            name, help=text, description=text, epilog=_EPILOG, argument_default=argparse.SUPPRESS, suggest_on_error=True
        )
        for title, flags in groups.items():
            group = own.add_argument_group(title)
            for keyword, settings in flags.items():
                spellings = dict.fromkeys([f"--{keyword.replace('_', '-')}", f"--{keyword}"])
                group.add_argument(*spellings, **settings)
        return own

    compare = command(
        "compare",
        "Fit several models to one data set, rank them, and write the fits, tables and a report.",
        {
            "output": {**_OUTPUT, **_RANKING},
            "columns (the keywords of read_trials)": READING,
            "models (a parameter's setting goes to each model that has it)": MODELLING,
            "sampling": SAMPLING,
        },
    )
    compare.add_argument(
        "data",
        nargs="*",
        default=[],
        metavar="DATA",
        help="files or a folder (CSV, TSV, Excel, Parquet, R), or exp1 to exp4; with none, a simulated exp1",
    )
    command(
        "replicate",
        "Fit the models of Miletic et al. (2021), and print our figures beside its Table 1.",
        {"output": _OUTPUT, "rows of the table": _TABLE_ROWS, "sampling": SAMPLING},
    )
    return top


def given(arguments: argparse.Namespace, flags: Flags) -> dict[str, Any]:
    return {name: value for name, value in vars(arguments).items() if name in flags}
