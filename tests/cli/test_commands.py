import csv
import inspect
import subprocess
import sys
from dataclasses import fields
from functools import partial

import pandas as pd
import pytest
import xarray as xr

import rlssm_pymc as rl
from rlssm_pymc.cli import arguments, inputs, main
from rlssm_pymc.cli.spreadsheets import write_csv
from rlssm_pymc.fitting.checkpoint import Checkpoint
from rlssm_pymc.fitting.settings import Settings
from tests.comparison.made_up import read, table, trials

SHORT = ["--tune", "100", "--draws", "20", "--max-draws", "20"]
DDM = ["--state", "none", "--models", "ddm", "--no-report"]


@pytest.fixture(autouse=True)
def in_a_folder_with_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RLSSM_PYMC_DATA", str(tmp_path))
    table().to_csv("data.csv", index=False)


def compare(*flags, data="data.csv", out="out"):
    return main(["compare", *[data] * bool(data), "--out", out, "--quiet", "--cores", "1", *flags])


def flags_of(line, group):
    return arguments.given(arguments.parser().parse_args(["compare", "--out", "out", *line]), group)


def test_compare_writes_fits_tables_and_a_report(tmp_path, capsys):
    rows = table().replace({"subject": {"s0": "@A1"}}).rename(columns={"subject": "pp"})
    rows.assign(rt=rows["rt"] * 1000).to_excel("data.xlsx", index=False)
    flags = ["--subject", "pp", "--state", "none", "--rt-unit", "ms", "--models", "ddm", "ard"]
    assert compare(*flags, data="data.xlsx") == 0
    ranking = pd.read_csv("out/comparison.csv", index_col="model")
    fits = {name: rl.load(tmp_path / "out" / file) for name, file in ranking["file"].items()}
    pd.testing.assert_frame_equal(ranking.drop(columns=["status", "file"]), rl.compare(fits))
    assert f"{ranking['bpic'].iloc[0]:.1f}" in capsys.readouterr().out
    parameters = pd.read_csv("out/parameters.csv", index_col=["model", "name"])
    pd.testing.assert_frame_equal(parameters.loc["ard"], rl.summary(fits["ard"]))
    for name in ("comparison_by_subject", "parameters_by_subject"):
        assert "'@A1" in pd.read_csv(f"out/{name}.csv")["subject"].tolist()
    assert "data.xlsx" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_with_no_data_it_simulates_and_says_so(capsys, monkeypatch):
    monkeypatch.setattr(rl.tasks, "exp1", partial(rl.tasks.exp1, subjects=5))
    assert compare("--models", "ddm", "--no-report", *SHORT, data=None) == 3
    printed = capsys.readouterr()
    assert "SIMULATED" in printed.out
    assert "NOT CONVERGED" in printed.out
    assert "NOT CONVERGED: ddm" in printed.err
    assert pd.read_csv("out/simulated_trials.csv")["subject"].nunique() == 5
    assert not pd.read_csv("out/parameters.csv")["converged"].any()


def test_other_data_or_settings_neither_replace_nor_reuse_a_fit(tmp_path):
    compare(*DDM, *SHORT)
    [first] = tmp_path.glob("out/fits/*")
    before = first.read_bytes()
    compare(*DDM, *SHORT, "--seed", "2", "--criterion", "loo")
    assert "looic" in pd.read_csv("out/comparison.csv")
    table(seed=1).to_csv("data.csv", index=False)
    compare(*DDM, *SHORT)
    latest = rl.load(tmp_path / "out" / pd.read_csv("out/comparison.csv")["file"][0])
    assert latest.model.trials.fingerprint == read(table(seed=1)).fingerprint
    assert len(list(tmp_path.glob("out/fits/*"))) == 3
    assert first.read_bytes() == before


def test_a_failed_fit_keeps_its_row(monkeypatch, capsys):
    def fail_on_ard(model, **options):
        return rl.fit(model, **options) if model.name == "ddm" else 1 / 0

    monkeypatch.setattr("rlssm_pymc.studies.fit_all.fit", fail_on_ard)
    assert compare(*DDM, *SHORT, "--models", "ard") == 1
    assert pd.read_csv("out/comparison.csv")["status"].tolist() == ["NOT CONVERGED", "FAILED"]
    assert "FAILED: ard. ZeroDivisionError" in capsys.readouterr().err


STALLS_WHILE_SAMPLING = """
import sys, time
from rlssm_pymc.cli import main
from rlssm_pymc.fitting.checkpoint import Checkpoint
write = Checkpoint.write
def stall(self, run, now):
    write(self, run, True)
    if run.iterations:
        print("sampling", file=sys.stderr, flush=True)
        time.sleep(600)
Checkpoint.write = stall
main(sys.argv[1:])
"""


def test_a_killed_command_goes_on_to_the_same_fit(tmp_path, monkeypatch):
    flags = [*DDM, "--tune", "100", "--draws", "1000", "--max-draws", "1000"]
    command = [sys.executable, "-c", STALLS_WHILE_SAMPLING, "compare", "data.csv", "--out", "out", "--quiet", *flags]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as child:
        try:
            assert "sampling\n" in child.stderr
        finally:
            child.kill()

    read_checkpoint, resumed_at = Checkpoint.read, []

    def spy(self):
        run = read_checkpoint(self)
        resumed_at.append(run and run.iterations)
        return run

    monkeypatch.setattr(Checkpoint, "read", spy)
    assert compare(*flags) == compare(*flags, out="whole")
    assert 0 < resumed_at[0] < 1000
    [resumed], [whole] = (map(rl.load, tmp_path.glob(f"{folder}/fits/*")) for folder in ("out", "whole"))
    xr.testing.assert_equal(resumed.idata, whole.idata)


@pytest.mark.parametrize(
    ("data", "flags", "cause"),
    [
        ("absent.csv", [], "absent.csv"),
        ("exp1", [], "RLSSM_PYMC_DATA"),
        ("data.csv", [], "None is written none"),
        ("data.csv", [*DDM, "--choice", "key"], "key"),
        ("data.csv", [*DDM, "--models", "adr"], "Did you mean 'ard'"),
        ("data.csv", [*DDM, "--models", "softmax"], "choices alone"),
        ("data.csv", [*DDM, "--formulas", "V0 ~ cue"], "Unknown parameter of these models"),
        ("data.csv", [*DDM, "--priors", "b=0,1"], "Unknown variable of these models"),
        ("data.csv", [*DDM, "--fixed", "a=1", "a=2"], "twice"),
        ("data.csv", [*DDM, "--by", "colour"], "colour"),
        ("data.csv", [*DDM, "--chains", "0"], "chains"),
        ("data.csv", [*DDM, "--out", "data.csv"], "Name another folder"),
        (".", [*DDM, "--out", "."], "Name another folder"),
        (None, ["--rt-unit", "ms"], "describes DATA"),
    ],
)
def test_bad_input_exits_with_2_before_any_sampling(tmp_path, capsys, data, flags, cause):
    assert compare(*flags, data=data) == 2
    assert cause in capsys.readouterr().err
    assert not list(tmp_path.glob("**/fits/*"))


def test_every_keyword_has_a_flag():
    assert set(arguments.READING) == set(inspect.signature(rl.read_trials).parameters) - {"source"}
    assert set(arguments.MODELLING) - {"models"} == set(rl.Model(trials(), "ddm").arguments) - {"decision"}
    assert set(arguments.SAMPLING) - {"cores"} == {field.name for field in fields(Settings)} - {"initvals"}


def test_column_flags_read_as_the_keywords_do():
    rows = table().assign(one="A", other="B").replace({"choice": {"left": "-1", "right": "1"}})
    rows.to_csv("data.csv", index=False)
    line = ["--options", "-1=one", "1=other", "--state", "cue", "load", "--rt", "none", "--reward_scale", "2"]
    expected = read(rows, options={-1: "one", 1: "other"}, state=["cue", "load"], rt=None, reward_scale=2)
    assert inputs.read(["data.csv"], flags_of(line, arguments.READING)).fingerprint == expected.fingerprint


def test_a_setting_goes_to_the_models_that_have_its_parameter():
    line = ["--models", "ddm", "ard", "--learning", "delta", "max", "--formulas", "a ~ cue", "V0 ~ cue"]
    line += ["--free", "st0", "--fixed", "lapse=0", "--priors", "miletic2021", "ws=0,0.5"]
    models = inputs.build_models(trials(), flags_of(line, arguments.MODELLING))
    assert list(models) == ["ddm", "ddm + max", "ard", "ard + max"]
    shared = {"trials": trials(), "fixed": {"lapse": 0}}
    ddm = rl.Model(decision="ddm", formulas=["a ~ cue"], free=["st0"], priors="miletic2021", **shared)
    ard = rl.Model(decision="ard", formulas=["a ~ cue", "V0 ~ cue"], priors=["miletic2021", {"ws": (0, 0.5)}], **shared)
    assert (models["ddm"].arguments, models["ard"].arguments) == (ddm.arguments, ard.arguments)


def test_choices_alone_get_the_soft_max_model():
    assert list(inputs.build_models(read(table(), rt=None), {})) == ["softmax"]


def test_replicate_prints_both_figures(monkeypatch, capsys):
    monkeypatch.setattr(rl.datasets, "load", lambda name: trials())
    assert main(["replicate", "--out", "out", "--models", "ddm_cue_a", "--quiet", *SHORT]) == 3
    bpic = pd.read_csv("out/table_1.csv", index_col="quantity").loc["bpic"]
    assert f"exp2 ddm_cue_a: NOT CONVERGED; BPIC {bpic['ours']:.0f} (979)" in capsys.readouterr().out


def test_labels_never_become_formulas_in_a_spreadsheet(tmp_path):
    risky, plain = ["=1+1", "+A1", "-A1", "@A1", " =1", "\tx"], ["-1", "007", 'a,"b"', "Zoë"]
    write_csv(pd.DataFrame({"=x": -1.5}, pd.CategoricalIndex(risky + plain, name="subject")), tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file, quoting=csv.QUOTE_NONNUMERIC)
    assert header == ["subject", "'=x"]
    assert rows == [[label, -1.5] for label in [f"'{text}" for text in risky] + plain]


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "rlssm_pymc", "compare", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--rt-unit" in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "argparse" in imported
    assert not imported & {"pymc", "pytensor", "numba", "numpy", "pandas"}
