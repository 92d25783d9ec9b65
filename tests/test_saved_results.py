"""A saved result remakes every table, plot and page; a report shows users' text as text."""

import json
import os
import re
import shutil
import subprocess
from base64 import b64decode
from dataclasses import replace
from html import unescape
from io import BytesIO
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LinearRegression, PoissonRegressor

import vim
from superlearner import SuperLearnerRegressor
from superlearner.assessment.plotting import save_plot

NAMES = ["<b>x</b>", "$a_1$", "=SUM(A1)"]
STORED = Path(__file__).parent / "reference" / "version_1"
QUICK = {"learner": LinearRegression(), "cv": 2, "n_jobs": 1}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def sample(names=NAMES, n=240):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n, len(names))), [f"row {k}" for k in range(n)], names)
    return X, X.iloc[:, 0].to_numpy() + rng.normal(size=n)


def with_a_failure():
    # Negative outcomes make the Poisson learner fail.
    learners = {"<i>line</i>": LinearRegression(), "<img src=x>": PoissonRegressor()}
    return vim.importance(*sample(), learner=SuperLearnerRegressor(learners), cv=3, random_state=7)


def trajectory():
    time = np.repeat(pd.to_datetime(["2020-01-01", "2020-06-01", "2021-01-01"]), 80)
    return vim.trajectory(*sample(), time=time, clusters=np.arange(240) % 80, repeats=1, **QUICK)


ANALYSES = {
    "failure": with_a_failure,
    "odd keys": lambda: vim.importance(
        *sample([0, 1, 2]), {1: [0], "1": [1], ("a", 2): [2]}, baseline={"none": []}, **QUICK
    ),
    "few clusters": lambda: vim.importance(
        *sample(), clusters=np.arange(240) % 12, repeats=2, inference="split", **QUICK
    ),
    "predictiveness": lambda: vim.predictiveness(*sample(), **QUICK),
    "shapley": lambda: vim.shapley(*sample(list("abcdef")), max_subsets=30, **QUICK),
    "trajectory": trajectory,
    "supplied": lambda: vim.importance_from_predictions(
        sample()[1], sample()[0].iloc[:, 0].to_numpy(), np.zeros(240)
    ),
}


@pytest.mark.parametrize("name", ANALYSES)
def test_a_loaded_result_remakes_everything(name, tmp_path):
    result = ANALYSES[name]()
    result.save(tmp_path / "result.vim")
    loaded = vim.load(tmp_path / "result.vim")
    assert type(loaded) is type(result)
    options = {"level": 0.9, "margin": 0.01, "adjust": "simultaneous"}
    assert_frame_equal(
        loaded.to_frame(**options, details=True),
        result.to_frame(**options, details=True),
        check_exact=True,
    )
    assert_frame_equal(loaded.predictions, result.predictions)
    assert_frame_equal(loaded.weights, result.weights)
    assert loaded.report(**options) == result.report(**options)  # With its plot and summaries.
    assert os.listdir(tmp_path) == ["result.vim"]
    assert not pyplot.get_fignums()


def test_a_file_of_version_1_still_gives_its_tables():
    result = vim.load(STORED.with_suffix(".vim"))
    # Paired intervals and the gains show what the file holds, whatever the guard's constants.
    table = replace(result, inference="paired").summarize(summaries=["mean", "slope", "intercept"])
    table["gain"] = [contrast.gains.difference.value for contrast in result.contrasts]
    expected = pd.read_csv(STORED.with_suffix(".csv"))
    assert_frame_equal(table[expected.columns], expected)
    assert "superlearner 0.1.0" in result.report()


@pytest.fixture
def saved(tmp_path):
    vim.importance(*sample(), **QUICK).save(tmp_path / "result.vim")
    return tmp_path / "result.vim"


def rewritten(path, change):
    arrays = dict(np.load(path))
    document = json.loads(arrays["document"].tobytes())
    change(document, arrays)
    arrays["document"] = np.frombuffer(json.dumps(document).encode(), np.uint8)
    with path.open("wb") as file:
        np.savez(file, **arrays)
    return path


def test_a_damaged_or_foreign_file_is_named(saved):
    whole = saved.read_bytes()
    flipped = [whole[:k] + bytes([whole[k] ^ 1]) + whole[k + 1 :] for k in range(100, 300)]
    for content in (whole[: len(whole) // 2], *flipped, b"feature,estimate\n", b""):
        saved.write_bytes(content)
        with pytest.raises(ValueError, match="result.vim is damaged"):
            vim.load(saved)


def test_a_pickled_array_is_never_loaded(saved):
    rewritten(saved, lambda _, arrays: arrays.update({"0": arrays["0"].astype(object)}))
    with pytest.raises(ValueError, match="damaged"):
        vim.load(saved)


def test_a_newer_format_asks_for_an_upgrade(saved):
    with pytest.raises(ValueError, match="format 4.*Upgrade"):
        vim.load(rewritten(saved, lambda document, _: document.update(version=4)))


def test_a_saved_table_outlives_a_change_in_how_intervals_are_made(tmp_path, monkeypatch):
    result = ANALYSES["shapley"]()
    result.save(tmp_path / "result.vim")
    table, leave_out = result.to_frame(level=0.9), result.leave_out()
    monkeypatch.setattr("vim.inference.guarded._FLOOR", 0.5)
    loaded = vim.load(tmp_path / "result.vim")
    assert not result.to_frame(level=0.9).equals(table)
    assert_frame_equal(loaded.to_frame(level=0.9), table)
    assert_frame_equal(loaded.leave_out(), leave_out)


def test_a_failed_save_leaves_the_old_file(saved, monkeypatch):
    def fill_the_disk(file, **arrays):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    before, result = saved.read_bytes(), vim.load(saved)
    monkeypatch.setattr(np, "savez_compressed", fill_the_disk)
    with pytest.raises(OSError, match="No space left.*result.vim"):
        result.save(saved)
    assert saved.read_bytes() == before
    assert os.listdir(saved.parent) == ["result.vim"]


@pytest.mark.parametrize(
    ("name", "said", "unsaid"),
    [
        ("failure", ["3-fold", "Super Learner", "<img src=x> failed", "seed 7"], ["cluster"]),
        ("few clusters", ["2 draws", "separate halves", "11 degrees", "cluster"], ["guarded"]),
        ("shapley", ["Shapley", "sampling of subsets", "one learner"], ["Super Learner"]),
        ("predictiveness", ["each set of features"], ["P-values", "Importance is"]),
        ("supplied", ["made elsewhere"], ["cross-fitting"]),
    ],
)
def test_the_methods_paragraph_describes_what_was_run(name, said, unsaid):
    paragraph = ANALYSES[name]().methods(level=0.8)
    assert [words for words in [*said, "80%"] if words not in paragraph] == []
    assert [words for words in unsaid if words in paragraph] == []


def drawn_text(svg):
    return {"".join(node.itertext()) for node in ElementTree.fromstring(svg).findall(".//{*}text")}


def test_long_names_can_be_told_apart_in_a_plot():
    ends = [f"{'systolic pressure ' * 6}visit {k}" for k in (1, 2)]
    middles = [f"{'long ' * 10}{k}{' name' * 10}" for k in (1, 2)]
    for names in (ends, middles):
        axes = vim.importance(*sample(names), **QUICK).plot()
        assert len({label.get_text() for label in axes.get_yticklabels()}) == 2
        save_plot(axes, BytesIO(), "svg")


# Run after the report by the page that frames it: what the browser made of it.
PROBE = """<!doctype html><iframe src="report.html" width="1100" onload="
const page = this.contentDocument, all = query => [...page.querySelectorAll(query)];
document.body.textContent = JSON.stringify({
  features: all('#estimates tbody td:first-child').map(cell => cell.textContent),
  failures: all('#learner-failures td:first-child').map(cell => cell.textContent),
  markup: all('b, i, script, link').length,
  pictures: all('img').map(picture => [picture.src, picture.naturalWidth]),
  overflow: page.documentElement.scrollWidth > page.documentElement.clientWidth,
})"></iframe>"""


def test_a_browser_shows_the_report_with_names_as_text(tmp_path):
    browser = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    if browser is None:
        pytest.skip("needs chromium or google-chrome on PATH")
    with_a_failure().report(tmp_path / "report.html")
    (tmp_path / "probe.html").write_text(PROBE)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync allow-file-access-from-files dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path}/own"]
    done = subprocess.run(
        [*command, (tmp_path / "probe.html").as_uri()], capture_output=True, text=True, timeout=120
    )
    seen = json.loads(unescape(re.search(r"<body>(\{.*\})", done.stdout)[1]))
    assert seen["features"] == NAMES
    assert seen["failures"] == ["<img src=x>"]
    assert (seen["markup"], seen["overflow"]) == (0, False)
    ((address, width),) = seen["pictures"]
    assert width > 300
    assert set(NAMES) <= drawn_text(b64decode(address.partition(",")[2]))
