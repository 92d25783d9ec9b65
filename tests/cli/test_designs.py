"""Surveys, rates, imputed tables, panels and treatment effects, from a file."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import superlearner
import vim
from superlearner.measures import EffectVariance
from tests.test_effect_variance import trial
from tests.test_exposure import counts
from tests.test_pooling import TABLES, X, Y
from tests.test_surveys import DATA, REFERENCE

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
QUICK = "--learners fast --cv 2 --repeats 1 --out -"
OPTIONS = {"learner": "fast", "cv": 2, "repeats": 1}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(done):
    return pd.read_csv(io.StringIO(done.stdout))


def test_strata_without_observed_are_a_surveys(run, refused):
    DATA.to_csv("survey.csv", index=False)
    design = "--outcome y --clusters psu --strata stratum --weights weight"
    found = table(run(f"validate survey.csv {design} --score prediction --measure mse --out -"))
    assert found["se"].item() == pytest.approx(REFERENCE["clusters"]["se"])
    assert list(table(run(f"importance survey.csv {design} {QUICK}"))["feature"]) == [
        "prediction",
        "domain",
    ]
    both = "--outcome y --clusters psu --survey-strata stratum --observed domain --strata psu"
    assert (
        "within 9 strata" in run(f"importance survey.csv {both} --learners fast --repeats 1").stdout
    )
    DATA.assign(stratum=DATA["stratum"].mask(DATA.index == 4)).to_csv("survey.csv", index=False)
    assert "'stratum' is empty in 1 of 288 rows (lines 6)" in refused(f"fit survey.csv {design}")


def test_a_model_of_rates_is_fitted_used_and_validated(run, refused):
    features, y, exposure, _ = counts(200)
    y = y.clip(upper=1)  # Two values would otherwise be classes.
    features.assign(falls=y, years=exposure).to_csv("falls.csv", index=False)
    run("fit falls.csv --outcome falls --exposure years --learners fast --save model.sl")
    model = superlearner.load("model.sl")
    found = table(run("predict model.sl falls.csv --exposure years"))
    assert_allclose(
        found[["rate", "prediction"]].T,
        [model.predict(features), model.predict(features, exposure)],
    )
    found = table(run("validate model.sl falls.csv --outcome falls --exposure years --out -"))
    expected = superlearner.validate(model, features, y, exposure=exposure).to_frame()
    assert_allclose(found["estimate"], expected["estimate"])
    assert "--exposure too" in refused("validate model.sl falls.csv --outcome falls")


@pytest.mark.parametrize("has_original", [False, True])
def test_a_long_files_imputations_are_pooled(run, refused, has_original):
    tables = [X.mask(TABLES[0] != X)] * has_original + TABLES[:2]
    long = pd.concat([own.assign(y=Y, imp=k) for k, own in enumerate(tables)]).sort_index(
        kind="stable"
    )
    long.to_csv("long.csv", index=False)
    found = table(run(f"importance long.csv --outcome y --imputation imp --features x1 {QUICK}"))
    expected = vim.pool(
        [vim.importance(own, Y, ["x1"], **OPTIONS) for own in TABLES[:2]]
    ).to_frame()
    assert_allclose(*(own[["estimate", "ci_low", "fmi"]] for own in (found, expected)), 1e-6)
    found = table(run("validate long.csv --outcome y --imputation imp --score x1 --out -"))
    expected = vim.pool(
        [superlearner.validate(own["x1"], None, Y) for own in TABLES[:2]]
    ).to_frame()
    assert np.isclose(found["se"], expected["se"]).all()
    flagged = long.assign(_mi_miss=np.where(long["imp"] == 0, 1, np.nan), _mi_m=long["imp"])
    flagged.drop(columns="imp").to_csv("stata.csv", index=False)
    assert "name it with --imputation" in refused("importance stata.csv --outcome y")
    line = "benchmark stata.csv --outcome y --imputation _mi_m --learners fast --cv 2"
    assert not has_original or "2 imputations" in run(line).stdout
    long[:-1].to_csv("long.csv", index=False)
    assert "have 240, 239 rows" in refused("benchmark long.csv --outcome y --imputation imp")


def test_a_panels_model_reads_a_file_with_only_its_columns(study, run, refused):
    study.assign(age=study["age"].mask(study.index < 5, 999)).to_csv("study.csv", index=False)
    done = run(
        "panel study.csv --outcome y --missing age=999 --baseline age --cost 'phq_*=2' --size 1 "
        "--max-size 2 --cv 3 --save panel.vim --save-model panel.sl --plot panel.png"
    )
    assert (
        "phq_1 (100%). It costs 2." in done.stdout and run("show panel.vim").stdout == done.stdout
    )
    pd.DataFrame({"phq_1": 0.5, "age": [999, np.nan]}).to_csv("new.csv", index=False)
    assert np.ptp(table(run("predict panel.sl new.csv"))["probability_yes"]) == 0
    assert "a name and a number" in refused("panel study.csv --outcome y --cost age")


def test_the_effects_variance_is_a_measure_of_the_command(run):
    features, y = trial(600)
    features.assign(y=y).to_csv("trial.csv", index=False)
    line = (
        "importance trial.csv --outcome y --features a --measure 'effect_variance(treatment=drug)'"
    )
    expected = vim.importance(features, y, ["a"], measure=EffectVariance("drug"), **OPTIONS)
    assert_allclose(
        table(run(f"{line} {QUICK}"))["estimate"], expected.to_frame()["estimate"], 1e-4
    )
