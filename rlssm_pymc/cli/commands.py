"""What `compare` and `replicate` do, print and write."""

import sys
import warnings
from argparse import Namespace
from collections.abc import Callable, Mapping
from pathlib import Path

import pandas as pd

import rlssm_pymc as rl
from rlssm_pymc.cli import inputs
from rlssm_pymc.cli.arguments import MODELLING, READING, SAMPLING, Status, given
from rlssm_pymc.cli.spreadsheets import write_csv
from rlssm_pymc.comparison import ranking
from rlssm_pymc.errors import InputError
from rlssm_pymc.models.published import TABLE_1
from rlssm_pymc.studies.jobs import Results, output_folder

_FITS, _REPORT, _SIMULATED = "fits", "report.html", "simulated_trials.csv"
_TABLES = ("comparison.csv", "comparison_by_subject.csv", "parameters.csv", "parameters_by_subject.csv")
# Between subjects, as `compare exp1` finds them for the RL-ARD.
_SDS = {"alpha": 0.1, "a": 0.34, "t0": 0.05, "V0": 0.66, "wd": 1.05, "ws": 0.88}


def run(arguments: Namespace) -> Status:
    with warnings.catch_warnings():
        # Failed and unconverged fits are listed after the table.
        warnings.simplefilter("ignore", rl.ConvergenceWarning)
        warnings.simplefilter("ignore", rl.JobWarning)
        return {"compare": _compare, "replicate": _replicate}[arguments.command](arguments)


def _compare(arguments: Namespace) -> Status:
    _keep_data_apart(arguments.data, Path(arguments.out))
    columns = given(arguments, READING)
    trials = inputs.read(arguments.data, columns) if arguments.data else _simulate(arguments.seed, columns)
    for name in arguments.by or ():
        trials.column(name)  # refuses a wrong name before any sampling
    if arguments.by and arguments.no_report:
        raise InputError("--by only affects the report. Leave out --by or --no-report.")
    models = inputs.build_models(trials, given(arguments, MODELLING))
    ranking.check_comparable(models)
    print(trials, "Models", *(_describe(name, model) for name, model in models.items()), sep="\n")

    out = output_folder(arguments.out)
    fits = rl.fit_all(models, out / _FITS, progressbar=not arguments.quiet, **given(arguments, SAMPLING))
    if fits.interrupted:
        raise KeyboardInterrupt
    if not fits and fits.refused:
        raise InputError(next(fits.failures[name] for name in models if name in fits.refused))
    if not arguments.data:
        write_csv(trials.table, out / _SIMULATED)
    if fits:
        _write_results(fits, out, arguments)
    status = _verdict(fits.failures, {name: " ".join(fit.problems) for name, fit in fits.items() if fit.problems})
    return Status.BAD_INPUT if fits.refused else status


def _write_results(fits: Results, out: Path, arguments: Namespace) -> None:
    scores = ranking.score(fits, arguments.criterion)
    table = ranking.rank(fits, scores)
    counts = dict.fromkeys(table.select_dtypes("integer"), "Int64")
    table = table.astype(counts).reindex([*table.index, *fits.failures]).drop(columns="converged")
    table["converged"] = [name in fits and fits[name].converged for name in table.index]
    table["status"] = [fits[name].status if name in fits else "FAILED" for name in table.index]
    print("\nRanking, best first (lower is better)")
    print(table.drop(columns="converged").to_string(float_format="{:.1f}".format, index_names=False))

    def stacked(part: Callable[[str], pd.DataFrame]) -> pd.DataFrame:
        return pd.concat({name: part(name) for name in fits}, names=["model"])

    files = pd.Series({name: path.relative_to(out).as_posix() for name, path in fits.files.items()})
    tables = (
        table.assign(file=files),
        stacked(lambda name: scores[name].assign(converged=fits[name].converged)),
        stacked(lambda name: rl.summary(fits[name])),
        stacked(lambda name: rl.summary(fits[name], subjects=True)),
    )
    for name, content in zip(_TABLES, tables, strict=True):
        write_csv(content, out / name)
    print(f"\nThe fits and tables are in {out}")
    if not arguments.no_report:
        title = f"Models of {', '.join(Path(name).name for name in arguments.data[:3]) or 'simulated data'}"
        print(f"The report is {rl.report(fits, out / _REPORT, by=arguments.by, title=title)}")


def _replicate(arguments: Namespace) -> Status:
    out = output_folder(arguments.out)
    chosen = {"experiments": arguments.experiments, "models": arguments.models}
    table = rl.replicate(out / _FITS, progressbar=not arguments.quiet, **chosen, **given(arguments, SAMPLING))
    if table.attrs["interrupted"]:
        raise KeyboardInterrupt
    write_csv(table, out / "table_1.csv")

    print("Our figure, and the paper's in brackets. Parameters are means over subjects of posterior medians.")
    unconverged = {}
    for (experiment, model), rows in table.groupby(["experiment", "model"], sort=False):
        status, name = rows["status"].iloc[0], f"{experiment} {model}"
        bpic, *parameters = (
            _beside(quantity, ours, paper) for (*_, quantity), ours, paper in rows[["ours", "paper"]].itertuples()
        )
        print(f"\n{name}: {status}" + ("" if status == "FAILED" else f"; {bpic}\n  {'  '.join(parameters)}"))
        if status == "NOT CONVERGED":
            unconverged[name] = "Load its file to see what is at fault."
    print(f"\nThe fits and table_1.csv are in {out}")
    return _verdict(table.attrs["failures"], unconverged)


def _beside(quantity: str, ours: float, paper: float) -> str:
    label, style = ("BPIC", ".0f") if quantity == "bpic" else (quantity, ".2f")
    return f"{label} {ours:{style}}" + (f" ({paper:{style}})" if pd.notna(paper) else "")


def _verdict(failures: Mapping[str, str], unconverged: Mapping[str, str]) -> Status:
    for name, reason in failures.items():
        print(f"FAILED: {name}. {reason}", file=sys.stderr)
    for name, reason in unconverged.items():
        print(f"NOT CONVERGED: {name}. Do not use its figures; raise --max-draws. {reason}", file=sys.stderr)
    return Status.FAILED if failures else Status.UNCONVERGED if unconverged else Status.DONE


def _simulate(seed: int, columns: Mapping[str, object]) -> rl.Trials:
    if columns:
        raise InputError(
            f"--{next(iter(columns)).replace('_', '-')} describes DATA, but there is none. "
            "Put DATA first, straight after `compare`."
        )
    if seed < 0:
        raise InputError(f"--seed must be 0 or more, not {seed}.")
    print("No DATA was given, so these are SIMULATED trials: the RL-ARD playing Experiment 1.")
    means = next(row for row in TABLE_1["exp1"] if row.name == "ard").parameters
    groups = {name: rl.Group(mean, _SDS[name]) for name, mean in means.items()}
    return rl.simulate(rl.tasks.exp1(), "ard", groups, seed=seed).to_trials()


def _keep_data_apart(data: list[str], out: Path) -> None:
    out = out.expanduser().resolve()
    for source in data:
        if Path(source).expanduser().resolve() in (out, *(out / name for name in _TABLES)) and Path(source).exists():
            raise InputError(f"The tables in --out would land on, or among, the data in {source}. Name another folder.")


def _describe(name: str, model: rl.Model) -> str:
    free = (f"{p} ~ {model.formulas[p]}" if p in model.formulas else p for p in model.hierarchy.free)
    fixed = ", ".join(f"{parameter} = {value:g}" for parameter, value in model.fixed.items())
    return f"  {name:<11} {', '.join(free)}" + (fixed and f"; {fixed}")
