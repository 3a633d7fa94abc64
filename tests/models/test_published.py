"""The published collection. `rlssm-pymc replicate` compares its fits with the paper's."""

import numpy as np
import pytest

import rlssm_pymc as rl
from rlssm_pymc.models.published import TABLE_1
from tests.models.tables import make_table, read, two_options


@pytest.mark.parametrize(("name", "count"), [("exp1", 9), ("exp2", 15), ("exp3", 4), ("exp4", 1)])
def test_every_row_is_a_model_with_the_parameters_that_it_reports(name, count):
    models = rl.published(name, two_options())
    assert len(models) == count
    for row, model in zip(TABLE_1[name], models.values(), strict=True):
        assert (model.prior_set, model.fixed["lapse"], model.learning.name) == ("miletic2021", 0, "delta")
        for reported in row.parameters:
            parameter, has_level, _ = reported.partition("[")
            assert model.hierarchy.dims[parameter] == (("subject", "cue") if has_level else ("subject",))


def test_the_2019_models_have_five_six_six_and_seven_parameters():
    models = rl.published("miletic2019", two_options()).values()
    assert [len(model.hierarchy.coefficients) for model in models] == [5, 6, 6, 7]
    assert {model.name for model in models} == {"ddm + max"}


def test_misses_and_fast_responses_are_dropped_from_learning_too():
    table = make_table()
    table.loc[[0, 1, 2], "rt"] = [0.1, 0.15, 0.151]
    kept = rl.published("exp4", read(table))["ard"].trials.table
    assert kept.index.equals(table.index[table["rt"] > 0.15])


def test_speed_is_a_proportion_of_accuracy_on_the_papers_data(experiment):
    model = rl.published("exp2", experiment("exp2"))["ard_cue_a_V0"]
    assert [c.name for c in model.hierarchy.coefficients if c.column.term] == ["a_cue_SPD", "V0_cue_SPD"]
    assert np.sum(model.likelihood.has_term) == 5841


def test_an_unknown_experiment_is_refused():
    with pytest.raises(rl.InputError, match="Did you mean 'exp1'"):
        rl.published("Exp 1")
