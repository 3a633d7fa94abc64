import arviz as az
import numpy as np
import pytest
from scipy import special, stats

import rlssm_pymc as rl
from tests.comparison.made_up import made_up_fit, read, table, trials


def summarise(scalars, decision="ddm", correlation=None, **options):
    model = rl.Model(trials(), decision, **options)
    return rl.summary(made_up_fit(model, scalars, correlation=correlation, scored=False))


def close(value):
    return pytest.approx(value, rel=1e-4, abs=1e-6)


def truncated(mu, sigma, low, high=np.inf):
    return stats.truncnorm((low - mu) / sigma, (high - mu) / sigma, mu, sigma)


def test_group_figures_are_the_medians_and_sds_of_the_populations():
    found = summarise({"alpha_mean": -1, "alpha_sd": 0.8, "a_mean": 0.4, "a_sd": 0.5})
    assert found.index.tolist() == ["alpha", "a", "t0", "w", "sd(alpha)", "sd(a)", "sd(t0)", "sd(w)"]
    assert found.loc["a", "figure"] == "population median"
    assert found.loc["alpha", "estimate"] == close(special.ndtr(-1))
    assert found.loc["a", "estimate"] == close(np.exp(0.4))
    assert found.loc["sd(a)", "estimate"] == close(stats.lognorm(0.5, scale=np.exp(0.4)).std())
    first, second = (stats.norm(-1, 0.8).expect(lambda x, n=n: special.ndtr(x) ** n) for n in (1, 2))
    assert found.loc["sd(alpha)", "estimate"] == close(np.sqrt(second - first**2))
    assert found["converged"].all()


@pytest.mark.parametrize(("mu", "sigma"), [(0.03, 0.1), (0.9, 0.5), (-0.5, 0.05), (0.3, 0.01)])
def test_a_truncated_population_is_not_summarised_by_its_location(mu, sigma):
    found = summarise({"t0_mean": mu, "t0_sd": sigma, "w_mean": mu, "w_sd": sigma}, priors="miletic2021")
    for name, population in {"t0": truncated(mu, sigma, 0.025, 1), "w": truncated(mu, sigma, 0)}.items():
        assert found.loc[name, "estimate"] == close(population.median())
        assert found.loc[f"sd({name})", "estimate"] == close(population.std())


def test_proportional_effects_are_summarised_by_means():
    scalars = {"a_mean": 1, "a_sd": 0.8, "a_cue_SPD_mean": -0.4, "a_cue_SPD_sd": 0.5}
    found = summarise(scalars, "ard", formulas=["a ~ cue", "gain ~ cue"], priors="miletic2021")
    level, change = truncated(1, 0.8, 0), truncated(0.6, 0.5, 0)
    assert found.loc["a[SPD]", "figure"] == "population mean"
    assert found.loc["a[ACC]", "estimate"] == close(level.mean())
    assert found.loc["a[SPD - ACC]", "estimate"] == close(level.mean() * (change.mean() - 1))
    variance = level.moment(2) * change.moment(2) - (level.mean() * change.mean()) ** 2
    assert found.loc["sd(a[SPD])", "estimate"] == close(np.sqrt(variance))
    assert found.loc["gain[ACC]", "estimate"] == 1
    assert found.loc["gain[SPD]", "estimate"] == close(truncated(1.3, 0.3, 0).mean())


def test_cells_contrasts_and_interactions_within_and_between_subjects():
    scalars = {"a_mean": 0.5, "a_cue_mean": -0.3, "a_by_group": 0.2, "a_cue_by_group": 0.1}
    found = summarise(scalars, formulas=["a ~ cue * group"])["estimate"]
    cell = {
        (cue, group): np.exp(0.5 - 0.3 * x + 0.2 * y + 0.1 * x * y)
        for cue, x in {"ACC": -0.5, "SPD": 0.5}.items()
        for group, y in {"control": -0.5, "patient": 0.5}.items()
    }
    for (cue, group), value in cell.items():
        assert found[f"a[{cue}, {group}]"] == close(value)
    effect = {group: cell["SPD", group] - cell["ACC", group] for group in ("control", "patient")}
    assert found["a"] == close(np.mean(list(cell.values())))
    assert found["a[SPD - ACC, patient]"] == close(effect["patient"])
    assert found["a[SPD - ACC]"] == close((effect["patient"] + effect["control"]) / 2)
    assert found["a[SPD - ACC, patient - control]"] == close(effect["patient"] - effect["control"])
    assert found["log(a)[SPD - ACC, patient - control]"] == close(0.1)
    assert found.index.is_unique


def test_slopes_are_per_unit_of_the_covariate():
    found = summarise({"alpha_mean": -1, "alpha_by_age": 0.4}, formulas=["alpha ~ age + load"])
    per_year = 0.4 / table().groupby("subject")["age"].first().std(ddof=0)
    assert found.loc["probit(alpha)[per age]", "estimate"] == close(per_year)
    links = special.ndtri(found.loc[["alpha[low]", "alpha[mid]", "alpha[high]"], "estimate"])
    assert found.loc["alpha[per age]", "estimate"] == close(stats.norm.pdf(links).mean() * per_year)
    assert (found["kind"] == "contrast").sum() == 3


def test_correlations_and_their_part_in_a_cells_sd():
    correlation = np.eye(5)
    correlation[1, 2] = correlation[2, 1] = -0.6
    scalars = {"a_mean": 0, "a_sd": 0.4, "a_cue_mean": 0, "a_cue_sd": 0.2}
    found = summarise(scalars, correlation=correlation, formulas=["a ~ cue"], correlated=True)["estimate"]
    assert found["cor(a, a_cue)"] == close(-0.6)
    assert found["sd(a_cue)"] == close(0.2)
    assert found["sd(a[SPD])"] == close(stats.lognorm(np.sqrt(0.4**2 + 0.1**2 - 2 * 0.6 * 0.4 * 0.1)).std())


def test_the_table_by_subject_agrees_with_arviz(monkeypatch):
    monkeypatch.setattr("rlssm_pymc.comparison.summaries._CHUNK", 4 * 1600 * 5)
    fit = made_up_fit(rl.Model(trials(), "ddm", formulas=["a ~ cue + group"]), scored=False)
    found = rl.summary(fit, subjects=True, ci_prob=0.8)
    for subject in trials().subjects:
        a = fit.idata["posterior"]["a"].sel(subject=subject)
        draws = (a.sel(cue="SPD") - a.sel(cue="ACC")).to_numpy()
        expected = [np.median(draws), *np.quantile(draws, [0.1, 0.9]), float(az.rhat(draws)), float(az.ess(draws))]
        row = found.loc[(subject, "a[SPD - ACC]")]
        assert row[["estimate", "lower", "upper", "r_hat", "ess_bulk"]].tolist() == close(expected)


def test_a_single_subject_is_summarised_by_its_own_values():
    fit = made_up_fit(rl.Model(read(table(subjects=1)), "ddm"), scored=False)
    found = rl.summary(fit)
    assert found.loc["a", "estimate"] == close(float(fit.idata["posterior"]["a"].median()))
    assert set(found["figure"]) == {"subject's value"}


def test_bad_arguments_are_refused():
    model = rl.Model(trials(), "ddm")
    with pytest.raises(rl.InputError, match="not Model"):
        rl.summary(model)
    with pytest.raises(rl.InputError, match="ci_prob"):
        rl.summary(made_up_fit(model, scored=False), ci_prob=95)
