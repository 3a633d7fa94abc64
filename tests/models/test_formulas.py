"""Formulas: what their coefficients mean, and which designs they span."""

from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from formulaic import model_matrix
from numpy.testing import assert_allclose
from scipy import special, stats

import rlssm_pymc as rl
from tests.models.tables import log_prior, make_table, on_numpy, random_theta, read, row_parameters


@cache
def table():
    return make_table(lengths=(40, 20, 30, 25, 35, 30)).dropna(subset="subject").reset_index(drop=True)


def build(*formulas, source=None, **options):
    return rl.Model(read(table() if source is None else source), "ard", formulas=formulas, **options)


def coefficients(model, theta):
    return pd.DataFrame(theta, model.trials.subjects, [c.name for c in model.hierarchy.coefficients])


def by_row(model):
    """The parameters on each row, and the coefficients of each row's subject."""
    theta = random_theta(model)
    return row_parameters(model, theta), coefficients(model, theta).loc[table()["subject"]].reset_index()


def standardised(values):
    return (values - values.mean()) / values.std(ddof=0)


def signed(column, second_level):
    return (column == second_level) - 0.5


def test_a_within_subject_effect_is_each_subjects_difference_of_levels():
    values, own = by_row(build("a ~ cue"))
    assert_allclose(values["a"], np.exp(own["a"] + own["a_cue"] * signed(table()["cue"], "speed")))


def test_a_trial_wise_slope_is_per_sd_and_can_differ_by_level():
    values, own = by_row(build("alpha ~ pupil * cue"))
    pupil, cue = standardised(table()["pupil"]), signed(table()["cue"], "speed")
    linear = own["alpha"] + own["alpha_pupil"] * pupil + own["alpha_cue"] * cue + own["alpha_pupil_cue"] * pupil * cue
    assert_allclose(values["alpha"], special.ndtr(linear))


def test_gain_has_no_intercept():
    values, own = by_row(build("gain ~ cue"))
    assert "gain" not in own
    assert_allclose(values["gain"], np.exp(own["gain_cue"] * signed(table()["cue"], "speed")))


def test_the_papers_effects_are_proportions_but_a_rate_is_separate_by_level():
    values, own = by_row(build("a ~ cue", "gain ~ cue", "alpha ~ cue", priors="miletic2021"))
    speed = table()["cue"] == "speed"
    assert_allclose(values["a"], own["a"] * (1 + own["a_cue_speed"] * speed))
    assert_allclose(values["gain"], 1 + own["gain_cue_speed"] * speed)
    assert_allclose(values["alpha"], special.ndtr(own["alpha_cue_speed"].where(speed, own["alpha_cue_accuracy"])))


def test_groups_and_covariates_move_the_populations_of_the_level_and_of_the_effect():
    model = build("a ~ cue * group + age")
    subjects = table().groupby("subject").first().loc[model.trials.subjects]
    group, age = signed(subjects["group"], "patient"), standardised(subjects["age"])
    x = np.linspace(-1, 1, len(subjects))

    level = log_prior(model, "a_link", a_link=x, a_mean=0.4, a_by_group=0.3, a_by_age=-0.2, a_sd=0.5)
    assert_allclose(level, stats.norm.logpdf(x, 0.4 + 0.3 * group - 0.2 * age, 0.5))
    effect = log_prior(model, "a_cue_link", a_cue_link=x, a_cue_mean=-0.1, a_cue_by_group=0.6, a_cue_sd=0.2)
    assert_allclose(effect, stats.norm.logpdf(x, -0.1 + 0.6 * group, 0.2))


@pytest.mark.parametrize(
    "right",
    [
        "load",
        "0 + load",
        "cue + load",
        "cue * load",
        "cue:load",
        "cue / load",
        "group * age",
        "cue * group + pupil",
        "load * pupil * group",
        "cue:pupil",
        "cue:age",
        "pupil:age",
        "pupil + I(pupil ** 2) + exp(-age / 2)",
    ],
)
def test_the_populations_mean_spans_what_formulaic_spans(right):
    model = build(f"V0 ~ {right}")
    hierarchy, free = model.hierarchy, model.hierarchy.free["V0"]
    between, ours = hierarchy.between_columns(), []
    for coefficient in free.coefficients:
        for effect in coefficient.effects:
            theta = np.outer(between[effect.name], [c is coefficient for c in hierarchy.coefficients])
            ours.append(row_parameters(model, theta)["V0"])
    ages = table().groupby("subject")["age"].first()
    centred = table().assign(pupil=standardised(table()["pupil"]))
    if "exp" not in right:
        centred["age"] -= ages.mean()
    theirs = model_matrix(right, centred).to_numpy()
    theirs = theirs / abs(theirs).max(axis=0)
    assert len(ours) == theirs.shape[1] == np.linalg.matrix_rank(np.column_stack(ours))
    assert np.linalg.matrix_rank(np.column_stack([*ours, theirs]), tol=1e-8) == len(ours)


@pytest.mark.parametrize("n_levels", [2, 3, 5])
@pytest.mark.parametrize("between", [False, True])
def test_priors_treat_all_levels_alike(n_levels, between):
    codes = table()["subject"].str[1].astype(int) if between else table().index
    source = table().assign(kind=[f"k{code % n_levels}" for code in codes])
    model = build("V0 ~ kind", source=source)
    hierarchy, columns = model.hierarchy, model.hierarchy.between_columns()

    loadings = []  # what one prior SD of each effect does to each level
    for coefficient in hierarchy.free["V0"].coefficients:
        for effect in coefficient.effects:
            if effect.name != "V0_mean":
                assert effect.prior == rl.Prior("Normal", mu=0, sigma=2)
                theta = np.outer(2 * columns[effect.name], [c is coefficient for c in hierarchy.coefficients])
                loadings.append(pd.Series(row_parameters(model, theta)["V0"]).groupby(source["kind"]).mean())
    levels = np.transpose(loadings)
    assert_allclose(levels.sum(axis=0), 0, atol=1e-12)
    assert_allclose([np.linalg.norm(first - second) for first, second in combinations(levels, 2)], 2)
    assert len({c.sd_prior for c in hierarchy.free["V0"].coefficients[1:]}) == (0 if between else 1)


def test_a_covariates_units_do_not_matter():
    formula = "a ~ pupil * age"
    model, other = build(formula), build(formula, source=table().eval("pupil = 1e4 + 1e3 * pupil\nage = age * 12"))
    theta = random_theta(model)
    assert_allclose(row_parameters(other, theta)["a"], row_parameters(model, theta)["a"])
    assert_allclose(*(each.hierarchy.between_columns()["a_by_age"] for each in (model, other)))


@pytest.mark.parametrize("formula", ["a ~ cue * load", "a ~ load + cue * group", "a ~ cue + load:pupil", "q0 ~ cue"])
def test_the_posterior_has_each_cell_under_its_labels(formula):
    model, name = build(formula), formula.split()[0]
    graph, theta = model.pymc, random_theta(model)
    cells = on_numpy([graph[c.variable] for c in model.hierarchy.coefficients], graph[name], *theta.T)
    dims = graph.named_vars_to_dims[name]
    assert cells.shape == tuple(len(graph.coords[dim]) for dim in dims)

    theta[:, ["pupil" in c.name for c in model.hierarchy.coefficients]] = 0  # cells are at a covariate's mean
    labelled = pd.Series(cells.ravel(), pd.MultiIndex.from_product([graph.coords[dim] for dim in dims]))
    assert_allclose(labelled[pd.MultiIndex.from_frame(table()[list(dims)])], row_parameters(model, theta)[name])


@pytest.mark.parametrize(
    ("column", "right", "names"),
    [
        ([1, 2], "`my column`", ["a_my_column"]),
        ([True, False], "`my column`", ["a_my_column"]),
        ([1, 2, 3], "C(`my column`)", ["a_my_column_1", "a_my_column_2"]),
        ([1, 2, 3], "I(`my column`)", ["a_my_column"]),
        ([0.2, 0.4, 0.8], "`my column`", ["a_my_column"]),
        ([0.2, 0.4, 0.8], "log(`my column`):cue", ["a_log_my_column", "a_log_my_column_cue"]),
    ],
    ids=str,
)
def test_numbers_as_factors_and_as_covariates(column, right, names):
    model = build(f"a ~ {right}", source=table().assign(**{"my column": np.resize(column, len(table()))}))
    assert [c.name for c in model.hierarchy.free["a"].coefficients] == ["a", *names]


def test_a_categorical_keeps_its_order_and_drops_unused_levels():
    source = table().assign(load=pd.Categorical(table()["load"], ["none", "low", "medium", "high"]))
    assert build("a ~ load", source=source).pymc.coords["load"] == ("low", "medium", "high")


@pytest.mark.parametrize(
    "right",
    [
        "open({path!r}, 'w')",
        "I(pupil + len(open({path!r}, 'w').name))",
        "{{pupil.to_csv({path!r})}}",
        "np.savetxt({path!r}, pupil)",
        "log(pupil, out=open({path!r}, 'w'))",
    ],
)
def test_a_formula_runs_no_code(right, tmp_path):
    with pytest.raises(rl.InputError, match="Cannot compute"):
        build("a ~ " + right.format(path=str(tmp_path / "written")))
    assert not any(tmp_path.iterdir())
