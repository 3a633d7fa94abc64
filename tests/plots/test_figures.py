"""What every figure promises: it shows its table, fits its page, warns, and leaves the user's session alone."""

from functools import partial
from itertools import combinations

import matplotlib as mpl
import nbformat
import numpy as np
import pytest
from matplotlib import pyplot
from nbclient import NotebookClient

import rlssm_pymc as rl
from tests.comparison import made_up
from tests.plots import cases

OF_CHOICES = {
    "learning": partial(rl.plot_learning_curves, by="cue", draws=10),
    "reversal": partial(rl.plot_reversal_curves, draws=10),
    "latent": partial(rl.plot_latent_curves, by="cue"),
    "parameters": rl.plot_parameters,
    "subject parameters": rl.plot_subject_parameters,
    "comparison": rl.plot_comparison,
    "effects": partial(rl.plot_effects, by="cue"),
}
OF_TIMES = {
    "distributions": partial(rl.plot_distributions, by="cue", draws=10),
    "skewness": partial(rl.plot_skewness, draws=10),
    "subject CDFs": partial(rl.plot_subject_distributions, draws=10),
    "subject densities": partial(rl.plot_subject_distributions, by="cue", kind="density", draws=10),
}
PLOTS = OF_CHOICES | OF_TIMES


def drawn_texts(figure, monkeypatch):
    """Draw the figure, and give each text that it shows with its place."""
    shown, draw = [], mpl.text.Text.draw

    def record(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text():
            shown.append((text.get_text(), text.get_window_extent(renderer)))

    with monkeypatch.context() as patch:
        patch.setattr(mpl.text.Text, "draw", record)
        figure.canvas.draw()
    return shown


def assert_readable(figure, monkeypatch):
    shown = drawn_texts(figure, monkeypatch)
    assert [text for text, box in shown if figure.bbox.count_contains(box.corners()) != 4] == []
    boxes = [(text, box.padded(-1)) for text, box in shown]
    assert [(a, b) for (a, one), (b, other) in combinations(boxes, 2) if one.overlaps(other)] == []
    assert any(np.isfinite(line.get_xydata()).all(axis=1).any() for line in figure.axes[0].lines)
    return " ".join(text for text, _ in shown)


@pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
@pytest.mark.parametrize("name", PLOTS)
def test_labels_stay_text_and_settings_stay_the_users(name, monkeypatch):
    fits = cases.awkward_fits()
    with mpl.rc_context({"font.size": 20, "figure.autolayout": True}):
        before = dict(mpl.rcParams)
        figure = PLOTS[name](fits)
        assert dict(mpl.rcParams) == before
    assert pyplot.get_fignums() == [figure.number]
    text = assert_readable(figure, monkeypatch)  # as mathematics, one of the labels would raise an error
    assert all(label in text for label in cases.AWKWARD)
    assert "NOT CONVERGED" not in text


@pytest.mark.parametrize("name", PLOTS)
def test_one_subject_with_three_options_and_an_unfinished_fit(name, monkeypatch):
    fit = cases.fit("ard", cases.trials(1, ((0.8, 0.3, 0.2),), reversal=16), finished=False)
    text = assert_readable(PLOTS[name]({"a model with a name far too long for any panel " * 2: fit}), monkeypatch)
    assert "NOT CONVERGED: a model" in text


@pytest.mark.parametrize("name", sorted(OF_CHOICES.keys() - {"reversal"}))
def test_choices_alone_with_no_payoffs(name, monkeypatch):
    fit = cases.fit("softmax", cases.reread(cases.trials(), rt=None, rt_unit=None, payoffs=None, min_rt=None))
    text = assert_readable(OF_CHOICES[name](fit), monkeypatch)
    assert "RT" not in text
    assert "Accuracy" not in text


@pytest.mark.parametrize("name", ["parameters", "subject parameters", "comparison", "subject CDFs"])
def test_500_subjects(name, monkeypatch):
    figure = PLOTS[name](cases.fit("ddm", cases.trials(500, length=6), length=50))
    assert_readable(figure, monkeypatch)
    assert figure.get_figheight() < 30


def test_a_figure_shows_its_table():
    fits = cases.pair()
    table, figure = rl.learning_curve_table(fits, "cue"), rl.plot_learning_curves(fits, "cue")
    (axes,) = (axes for axes in figure.axes if axes.get_title() == "ARD\ncue: SPD")
    rows = table.query("model == 'ARD' and condition == 'SPD' and measure == 'share'")
    for line, column in zip(axes.lines, ["predicted", "observed"], strict=True):
        np.testing.assert_array_equal(line.get_xydata(), rows[["x", column]])
    assert set(axes.patches[0].get_xy()[:, 1]) == {*rows["lower"], *rows["upper"]}


def test_a_parameter_is_shown_whole_beside_another_models_cells():
    figure = rl.plot_subject_parameters({"cued": cases.fit("ddm", None, ("a ~ cue",)), "plain": cases.fit("ddm")}, "a")
    assert {axes.get_title(): len(axes.lines) for axes in figure.axes} == {"a[ACC]": 1, "a[SPD]": 1, "a": 1}


@pytest.mark.parametrize(
    ("formula", "label", "own"), [("a ~ group", "patient", "a"), ("a ~ cue * group", "SPD, patient", "a[SPD]")]
)
def test_subjects_stand_in_their_own_groups_row(formula, label, own):
    fit = cases.fit("ddm", made_up.trials(), (formula,))
    (axes,) = rl.plot_parameters(fit, "a").axes
    row = [text.get_text() for text in axes.get_yticklabels()].index(label)
    x, y = axes.lines[-1].get_data()
    expected = rl.summary(fit, subjects=True).xs(own, level="name").loc[["s1", "s3", "s5"], "estimate"]
    np.testing.assert_array_equal(x[y.round() == row], expected)
    assert (y.round() == 0).sum() == 6


def test_subjects_are_picked_by_label():
    fit = cases.fit("ard")
    last = fit.model.trials.subjects[-1]
    (axes,) = rl.plot_subject_distributions(fit, subjects=[last]).axes
    assert [text.get_text() for text in axes.texts] == [f"Subject {last}"]
    rows = rl.distribution_table(fit, by_subject=True, bins=24).query("subject == @last and measure == 'cdf'")
    heights = axes.lines[-1].get_ydata()
    heights = heights[~np.isnan(heights)]
    np.testing.assert_allclose(heights / heights.max(), rows["predicted"] / rows["predicted"].max())


def test_tables_mark_an_unconverged_fit():
    fits = {"good": cases.fit("ard"), "bad": cases.fit("ard", finished=False)}
    for table in (rl.learning_curve_table, rl.distribution_table, rl.parameter_table, rl.comparison_table):
        assert table(fits).groupby("model")["converged"].all().to_dict() == {"good": True, "bad": False}


def test_a_notebook_shows_each_figure_once(monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    read = """
import pandas as pd, rlssm_pymc as rl
table = pd.DataFrame({"subject": 1, "choice": list("ABAA"), "reward": [1, 0, 1, 1]})
trials = rl.read_trials(table, rt=None, state=None)
"""
    cells = {
        read + "rl.plot_learning_curves(trials)": 1,
        "figure = rl.plot_learning_curves(trials)": 1,
        "for _ in range(2): rl.plot_learning_curves(trials)": 2,
        "figure": 1,
        "import matplotlib.pyplot as plt; plt.plot([1, 2]);": 1,
    }
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    NotebookClient(notebook, timeout=300).execute()
    images = [sum("image/png" in output.get("data", {}) for output in cell.outputs) for cell in notebook.cells]
    assert images == list(cells.values())
