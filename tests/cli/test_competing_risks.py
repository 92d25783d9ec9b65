"""Competing risks and delayed entry, from a file."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import superlearner
import vim
from superlearner.measures import AUC
from tests.test_competing_risks import NAMES, cohort

OUTCOME = "--time years --cause status --censored alive"


@pytest.fixture
def followed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, time, cause = cohort(300)
    frame = X.round(2).assign(years=time.round(3) + 0.01, status=NAMES[cause])
    frame["joined"] = (frame["years"] / 2).round(3) * (np.arange(300) % 3 == 0)
    typed = frame["status"].mask(frame.index % 7 == 0, frame["status"].str.title() + " ")
    frame.assign(status=typed).to_csv("cohort.csv", index=False)
    return frame


def table(done):
    return pd.read_csv(io.StringIO(done.stdout))


def test_a_model_of_competing_risks_is_fitted_used_and_validated(followed, run):
    done = run(f"fit cohort.csv {OUTCOME} --entry joined --learners fast --cv 2 --save model.sl")
    assert f"{np.sum(followed['status'] == 'death')} events of cause death" in done.stderr
    model, X, given = (
        superlearner.load("model.sl"),
        followed[["a", "b", "c"]],
        followed["joined"].clip(0, 9),
    )
    followed.assign(reached=given / 9).to_csv("new.csv", index=False)
    found = table(
        run("predict model.sl new.csv --horizon 1 --median --restricted-mean --given reached")
    )
    given = given / 9
    assert_allclose(
        found["incidence_relapse_1"], model.predict_incidence(X, 1, "relapse", given)[:, 0]
    )
    assert_allclose(found["median"], model.predict_median(X, given))
    assert_allclose(found.filter(regex="survival|incidence").sum(axis=1), 1)
    assert_allclose(found.filter(regex="restricted|lost").sum(axis=1), 1)
    line = (
        f"validate model.sl cohort.csv {OUTCOME} --positive death --horizon 1 --measure auc --out -"
    )
    y = superlearner.competing(followed["years"], followed["status"], censored="alive")
    expected = superlearner.validate(model, X, y, "auc", horizon=1, positive="death").to_frame()
    assert_allclose(table(run(line))["estimate"], expected["estimate"])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_importance_takes_a_cause_an_entry_and_a_landmark(followed, run):
    done = run(
        f"importance cohort.csv {OUTCOME} --positive relapse --entry joined --landmark 0.05 "
        "--features a --measure auc --horizon 1 --learners fast --cv 2 --repeats 1 --out -"
    )
    y = superlearner.competing(
        *(followed[k] for k in ("years", "status", "joined")), censored="alive"
    )
    options = {"positive": "relapse", "landmark": 0.05, "learner": "fast", "cv": 2, "repeats": 1}
    expected = vim.importance(
        followed[["a", "b", "c"]], y, ["a"], measure=AUC(horizon=1), **options
    )
    assert_allclose(table(done)["estimate"], expected.to_frame()["estimate"])


@pytest.mark.parametrize(
    "options, message",
    [
        ("--time years --event status", "--cause in place of --event"),
        ("--time years --cause status", "with --censored"),
        (OUTCOME, "Name it with --positive"),
        (f"{OUTCOME} --positive stroke", "the causes are 'death', 'relapse'"),
        ("--outcome years --entry joined", "--entry is for a censored outcome"),
        ("--outcome years --landmark 1", "landmark is for a censored outcome"),
    ],
)
def test_mistakes_name_the_options(followed, refused, options, message):
    assert message in refused(f"importance cohort.csv {options}")


@pytest.mark.parametrize(
    "file, options",
    [
        ("none.csv", "--censored none --positive relapse"),
        ("blank.csv", "--censored '' --positive relapse"),
        ("coded.dta", "--positive 1"),
        ("coded.dta", "--censored 0 --positive Relapse"),
        ("partly.dta", "--positive relapse"),
    ],
)
def test_causes_are_read_however_the_file_spells_them(followed, run, file, options):
    codes = followed["status"].map(list(NAMES).index)
    frame, labels = followed.assign(risk=followed["a"]), dict(enumerate(NAMES.tolist()))
    if file.endswith("csv"):
        word = "None" if file == "none.csv" else ""
        frame.replace("alive", word).to_csv(file, index=False)
    else:
        labels = labels if file == "coded.dta" else {1: "relapse", 2: "death"}
        frame.assign(status=codes).to_stata(
            file, write_index=False, value_labels={"status": labels}
        )
    line = f"validate {file} --score risk --time years --cause status {options} --horizon 0.5"
    done = run(f"{line} --measure auc")
    assert f"{sum(codes == 1)} events of cause" in done.stdout
    assert f"{sum(codes == 2)} competing events, {np.mean(codes == 0):.0%} censored" in done.stdout
