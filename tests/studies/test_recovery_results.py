"""The summaries and figures of recovery, on tables whose answers are known."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import rlssm_pymc as rl
from rlssm_pymc.plots.style import off_screen
from rlssm_pymc.studies.recovery.results import Calibration, ModelRecovery, ParameterRecovery
from rlssm_pymc.studies.recovery.uniformity import Uniformity, counts_below


def converged(**columns):
    return pd.DataFrame(columns).assign(status="converged", error=None)


def texts(study):
    figure = off_screen(rl.plot_recovery, study)
    figure.draw_without_rendering()
    return [text.get_text() for text in figure.findobj(lambda artist: hasattr(artist, "get_text"))]


@pytest.mark.parametrize(("size", "level"), [(20, 0.2), (300, 0.05)])
def test_the_band_holds_uniform_numbers_as_often_as_it_says(size, level):
    test, samples = Uniformity(size), np.random.default_rng(0).random((20_000, size))
    (lower, upper), counts = test.band(level), np.array([counts_below(sample) for sample in samples])
    outside = ((counts < lower) | (counts > upper)).any(axis=1)
    error = 4 * np.sqrt(level / len(samples))
    assert 0.85 * level - error < outside.mean() < level + error
    assert [test.p_value(sample) < level for sample in samples[:200]] == outside[:200].tolist()


def calibration(**positions):
    table = (
        pd.DataFrame(positions).reset_index(names="data_set").melt("data_set", var_name="name", value_name="position")
    )
    return Calibration(table.assign(level="group"), converged(data_set=range(300)))


def test_calibration_finds_bias_and_overconfidence_and_corrects_for_many_quantities():
    z = np.random.default_rng(0).normal(size=(20, 300))
    study = calibration(right=ndtr(z[0]), biased=ndtr(z[1] + 0.3), narrow=ndtr(z[2] * 1.4), wide=ndtr(z[3] / 1.4))
    assert study.summary()["passed"].tolist() == [True, False, False, False]
    assert "NOT PASSED" in repr(study)
    inside = study.ecdf().eval("lower <= ecdf <= upper").groupby(study.ecdf()["name"], sort=False).all()
    assert inside.tolist() == [True, False, False, False]
    assert {"right", "biased: fails"} <= set(texts(study))

    many = calibration(**{f"x{k}": ndtr(row) for k, row in enumerate(z)})
    assert many.passed
    np.testing.assert_allclose(many.summary()["p_corrected"], np.minimum(many.summary()["p"] * 20, 1))
    many.fits.loc[0, ["status", "error"]] = "FAILED", "MemoryError"
    assert not many.passed


def test_r_is_not_inflated_by_differences_between_data_sets():
    table = pd.DataFrame(
        {"data_set": [1, 1, 1, 2, 2, 2], "true": [1, 2, 3, 11, 12, 13], "estimate": [3, 2, 1, 13, 12, 11]}
    )
    table = table.assign(level="subject", name="<b>$a$", lower=table["estimate"] - 1, upper=table["estimate"] + 1)
    study = ParameterRecovery(pd.concat([table, table.assign(name="same", true=0.1)]), converged(data_set=[1, 2]))
    np.testing.assert_allclose(study.summary().iloc[0], [-1, np.sqrt(8 / 3), 0, 1 / 3])
    assert np.isnan(study.summary().loc[("subject", "same"), "r"])
    assert "<b>$a$" in texts(study)
    assert "&lt;b&gt;$a$" in study._repr_html_()


def test_confusion_counts_a_failed_fit_as_undecided():
    fits = converged(generating=list("bbbbaaaa"), data_set=[1, 1, 2, 2] * 2, fitted=list("ba" * 4))
    bpic = [[1, 5], [2, 3], [1, 1], [2, 2], [4, 4], [3, 3], [1, 1]]
    table = fits[:7].assign(bpic=bpic, subject=[[1, 2]] * 7).explode(["bpic", "subject"]).astype({"bpic": float})
    fits.loc[7, ["status", "error"]] = "FAILED", "MemoryError"
    fits.loc[0, "status"] = "NOT CONVERGED"
    study = ModelRecovery(table, fits)
    assert study.confusion().to_dict("split") == {
        "index": ["b", "a"],
        "columns": ["b", "a", "(undecided)"],
        "data": [[1, 1, 0], [0, 1, 1]],
    }
    assert study.confusion("subject").to_numpy().tolist() == [[3, 1, 0], [0, 2, 2]]
    for words in ("2 of 4 data sets", "1 of 8 fits did NOT CONVERGE", "1 of 8 fits FAILED, the first with MemoryError"):
        assert words in repr(study)
    assert any("2 of 8 fits (1 failed)" in text.replace("\n", " ") for text in texts(study))
