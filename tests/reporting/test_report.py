"""The report as a reader meets it: in Chromium, with the network off."""

import os
import shutil
from base64 import b64decode
from contextlib import contextmanager
from dataclasses import replace

import pandas as pd
import pytest
from matplotlib import pyplot
from playwright.sync_api import sync_playwright

import rlssm_pymc as rl
from rlssm_pymc.reporting import figures, methods
from rlssm_pymc.reporting.groups import rankings
from tests.comparison.made_up import made_up_fit
from tests.plots import cases

OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-background-networking", "--disable-quic"]
SECTIONS = ["Data", "Models", "Convergence", "Ranking", "Parameters", "Checks", "Versions and seeds", "Methods"]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None and "CI" not in os.environ:
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@contextmanager
def opened(browser, path, width=1280):
    """The page, which must load whole, without errors and without asking for anything else."""
    with browser.new_context(offline=True, viewport={"width": width, "height": 800}) as context:
        page, errors, requests = context.new_page(), [], []
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", errors.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        assert errors == []
        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
        assert page.locator("img").evaluate_all("all => all.length > 3 && all.every(image => image.naturalWidth)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        yield page


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Awkward labels, reversals, a formula, and an unfinished soft-max among models of response times."""
    first, second, third = cases.AWKWARD
    fits = cases.awkward_fits()
    softmax = cases.fit("softmax", fits[first].model.trials, finished=False)
    path = tmp_path_factory.mktemp("report") / "new folder" / "report.html"
    return rl.report({second: softmax, first: fits[first], third: fits[third]}, path, title="<i>Title", draws=10)


@pytest.mark.parametrize("width", [1280, 360])
def test_it_loads_and_an_unconverged_fit_stays_in_sight(browser, mixed, width):
    with opened(browser, mixed, width) as page:
        assert page.locator("h2").all_inner_texts() == SECTIONS
        page.locator("#methods").scroll_into_view_if_needed()
        alarm = page.get_by_role("alert")
        assert alarm.bounding_box()["y"] == 0
        assert f"NOT CONVERGED: {cases.AWKWARD[1]}." in alarm.inner_text()
        assert page.title().startswith("NOT CONVERGED")
        assert "Sampling was interrupted" in page.locator("#convergence").inner_text()
        assert f"{cases.AWKWARD[1]} DID NOT CONVERGE" in page.locator("#methods").inner_text()


def test_a_phone_shows_each_figure_whole_and_can_enlarge_it(browser, mixed):
    with opened(browser, mixed, 360) as page:
        assert max(image.bounding_box()["width"] for image in page.locator("img").all()) <= 360
        figure = page.locator("#checks figure").first
        figure.get_by_label("Full size").check()
        assert figure.locator("img").bounding_box()["width"] > 600


def test_labels_show_as_typed(browser, mixed):
    with opened(browser, mixed) as page:
        assert page.locator("h1").inner_text() == "<i>Title"
        for section in ("data", "models", "convergence", "ranking", "parameters", "versions", "methods"):
            assert "<b>x" in page.locator(f"#{section}").inner_text()
        assert "a[<b>x]" in page.locator("#parameters th").all_inner_texts()
    assert "<b>x" not in mixed.read_text(encoding="utf-8")


def test_it_shows_the_checks_that_the_design_calls_for_and_the_numbers_of_compare(browser, mixed):
    timed = {name: fit for name, fit in cases.awkward_fits().items() if name != cases.AWKWARD[1]}
    expected = [[name, f"{bpic:,.0f}"] for name, bpic in rl.compare(timed)["bpic"].items()]
    with opened(browser, mixed) as page:
        headings = set(page.locator("figure h3").all_inner_texts())
        assert {"Learning curves by cue", "Around reversals", "Effect of cue, by winning model"} <= headings
        assert {"Distributions by subject", "Latent curves", "Comparison by subject"} <= headings
        with_times, without = page.locator("#ranking tbody").all()
        assert [row.split("\t")[:2] for row in with_times.locator("tr").all_inner_texts()] == expected
        assert without.locator("th").all_inner_texts() == [f"{cases.AWKWARD[1]} (NOT CONVERGED)"]
        url = page.get_by_alt_text("Learning curves", exact=True).get_attribute("src")
        assert b"NOT CONVERGED" in b64decode(url.partition(",")[2])


def test_one_converged_fit_of_one_subjects_choices(browser, tmp_path):
    fit = cases.fit("softmax", cases.reread(cases.trials(1), rt=None, rt_unit=None, payoffs=None, min_rt=None))
    open_figures = pyplot.get_fignums()
    with opened(browser, rl.report(fit, tmp_path / "report.html", by="cue", draws=10)) as page:
        text = page.locator("body").inner_text()
    assert "The fit converged." in text
    assert "CONVERGE" not in text
    assert "do not say which option was correct" in text
    assert "Learning curves by cue" in text
    assert pyplot.get_fignums() == open_figures


def test_methods_cite_what_was_used():
    fits = {"A": cases.fit("ddm", None, ("a ~ cue",)), "B": cases.fit("ard")}
    paragraph, references = methods.write(fits, rankings(fits), 100)
    assert "A decided by a diffusion decision model (Ratcliff, 1978; Pedersen et al., 2017), with a ~ cue." in paragraph
    assert "All models scored 300 of the 300 trials of 5 subjects." in paragraph
    authors = {reference.partition(",")[0] for reference in references}
    assert authors == {"Abril-Pla", "Ando", "Miletić", "Pedersen", "Ratcliff", "Sutton", "Vehtari"}


def test_methods_state_what_was_held_and_left_out():
    trials = cases.reread(cases.trials(deadline=1.0), min_rt=0.3)
    fit = made_up_fit(rl.Model(trials, "ddm", fixed={"q0": 0.5, "t0": 0.2}), scored=False)
    paragraph, _ = methods.write({"A": fit}, [], 100)
    assert "leaving out responses at or under 0.3 s, with misses censored at the deadline of 1 s." in paragraph
    assert "A started each value at 0.5, and held t0 at 0.2." in paragraph


@pytest.mark.parametrize(
    ("error", "rest"),
    [(4, " (SE over subjects 4)"), (6, " (SE over subjects 6), which is too close to call"), (float("nan"), "")],
)
def test_a_narrow_lead_is_called_so(error, rest):
    ranking = pd.DataFrame({"bpic_diff": [0, 10], "bpic_diff_se": [0, error]}, ["A", "B"])
    assert methods.lead(ranking) == "10 below that of B" + rest


def test_methods_do_not_credit_a_users_own_part_to_others():
    own = replace(cases.fit("ddm").model.decision, drift=lambda own, other, w: w * (own - other) ** 3)
    fits = {"mine": made_up_fit(rl.Model(cases.trials(), own), scored=False)}
    paragraph, _ = methods.write(fits, [], 100)
    assert "custom decision model" in paragraph
    assert "Ratcliff" not in paragraph


def test_bad_input_or_a_failure_leaves_the_older_report(tmp_path, monkeypatch):
    path, fit = tmp_path / "report.html", cases.fit("ard")
    path.write_text("older")
    with pytest.raises(rl.InputError, match="Did you mean 'cue'"):
        rl.report(fit, path, by="cues")
    with pytest.raises(rl.InputError, match=r"ends in \.html"):
        rl.report(fit, tmp_path / "choices.csv")
    monkeypatch.setattr(figures, "checks", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        rl.report(fit, path)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"report.html": "older"}
