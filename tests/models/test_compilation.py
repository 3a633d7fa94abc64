"""Compiled code depends on a model's structure, never on its data."""

import json
import os
import subprocess
import sys

SCRIPT = """
import json, sys, warnings
from numba.core.event import install_recorder
import rlssm_pymc as rl
from tests.models.tables import make_table, read

warnings.simplefilter("ignore", rl.ConvergenceWarning)
lengths, win, lapse = json.loads(sys.argv[1])
trials = read(make_table(lengths=lengths, seed=win).replace({"reward": {100: win}}))
with install_recorder("numba:compile") as recorder:
    model = rl.Model(trials, "ddm", fixed={"lapse": lapse})
    model.log_likelihood(alpha=0.2, a=1.5, t0=0.1, w=2)
    graph = model.pymc
    graph.compile_fn([graph.logp(), graph.dlogp()])(graph.initial_point())
    rl.bpic(rl.fit(model, seed=1, cores=1, tune=100, draws=100, max_draws=100, progressbar=False))
print(sorted({event.data["dispatcher"].__name__ for _, event in recorder.buffer}))
"""


def run(script, *arguments, root, **environment):
    command = [sys.executable, "-c", script, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, cwd=root, env=os.environ | environment)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_a_new_process_with_another_data_set_compiles_nothing_again(pytestconfig):
    run(SCRIPT, json.dumps([[30, 20, 25], 100, 0.02]), root=pytestconfig.rootpath)
    assert run(SCRIPT, json.dumps([[45, 9, 70, 12, 31], 5, 0.05]), root=pytestconfig.rootpath) == "[]"


def test_building_a_model_calls_no_compiler(pytestconfig, tmp_path):
    script = "import rlssm_pymc as rl; from tests.models.tables import two_options; rl.Model(two_options(), 'ard')"
    run(script, root=pytestconfig.rootpath, PYTENSOR_FLAGS=f"base_compiledir={tmp_path}")
    assert not [path for path in tmp_path.rglob("*") if path.suffix in (".cpp", ".nbc")]
