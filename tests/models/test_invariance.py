"""What must not matter: labels, the order of subjects and of responses, and the rewards' units."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rlssm_pymc as rl
from tests.models.tables import make_table, random_theta, read, row_parameters

Q0 = 30


def relabel_subjects(table, rng):
    labels = table["subject"].dropna().unique()
    return table.assign(subject=table["subject"].map({s: f"{rng.integers(1000):03}_{s}" for s in labels}))


def relabel_options(table, rng):
    """Each subject's labels are permuted in their own way, and some differ only in case."""
    table, columns = table.copy(), ["option0", "option1"]
    for _, own in table.groupby("subject"):
        names = dict(zip(["A0", "A1", "A2", "B0", "B1", "B2"], rng.permutation(list("TtxX17")), strict=True))
        table.loc[own.index, columns] = own[columns].map(names.get)
    return table


def reorder_subjects(table, rng):
    groups = [own for _, own in table.groupby("subject", dropna=False)]
    return pd.concat(groups[k] for k in rng.permutation(len(groups)))


def swap_sides(table, rng):
    table, swapped = table.copy(), rng.random(len(table)) < 0.5
    table.loc[swapped, ["option0", "option1"]] = table.loc[swapped, ["option1", "option0"]].to_numpy()
    table.loc[swapped, "choice"] = table.loc[swapped, "choice"].map({"key0": "key1", "key1": "key0"})
    return table


def scored(table, rule, decision, coefficients, q0=Q0, **keywords):
    """Each row's term from the scan and from the loop, and its subject's gradient. Subjects are known by age."""
    model = rl.Model(read(table, **keywords), decision, rule, fixed={"q0": q0})
    trials = model.trials
    theta = coefficients.loc[trials.column("age").iloc[trials.starts[:-1]]].to_numpy()
    gradient = model.likelihood.by_subject(theta)[1][trials.subject].T
    columns = [model.log_likelihood(**row_parameters(model, theta)), trials.by_row(model.likelihood.pointwise(theta))]
    return pd.DataFrame(np.column_stack([*columns, *trials.by_row(gradient)]), table.index).sort_index()


@pytest.fixture(params=enumerate([("delta", "ddm"), ("decay", "ard"), ("pearce_hall", "softmax")]), ids=str)
def case(request):
    seed, (rule, decision) = request.param
    table = make_table(seed=seed)
    theta = random_theta(rl.Model(read(table), decision, rule), seed)
    return table, rule, decision, pd.DataFrame(theta, table["age"].dropna().unique())


@pytest.mark.parametrize("change", [relabel_subjects, relabel_options, reorder_subjects, swap_sides])
def test_labels_and_order(case, change):
    table, *model = case
    changed = change(table, np.random.default_rng(0))
    assert not changed.equals(table)
    assert_allclose(scored(changed, *model), scored(table, *model), rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("factor", [0.0037, 250])
def test_units_of_rewards(case, factor):
    table, *model = case
    rescaled = table.assign(reward=table["reward"] * factor)
    assert_allclose(scored(rescaled, *model, q0=Q0 * factor), scored(table, *model), rtol=1e-10, atol=1e-10)


def test_units_of_graded_rewards_with_losses(case):
    table, *model = case
    table = table.assign(reward=table["reward"] + np.random.default_rng(0).normal(-40, 20, len(table)))
    in_euros = scored(table.assign(reward=table["reward"] / 20), *model, q0=Q0 / 20, reward_scale=5)
    assert_allclose(in_euros, scored(table, *model, reward_scale=100), rtol=1e-10, atol=1e-10)


def test_a_subject_does_not_depend_on_the_others(case):
    table, *model = case
    alone = table[table["subject"] == "s2"]
    assert_allclose(scored(alone, *model), scored(table, *model).loc[alone.index], rtol=1e-10, atol=1e-10)


def test_the_order_of_a_subjects_trials_does_matter(case):
    table, *model = case
    assert np.nanmax(abs(scored(table[::-1], *model) - scored(table, *model))[0]) > 0.1
