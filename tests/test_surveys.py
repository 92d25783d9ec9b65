"""Stratified samples, against R's survey package."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import vim
from superlearner import SuperLearnerRegressor, benchmark, validate
from superlearner.learners import Linear

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
REFERENCE = json.loads((Path(__file__).parent / "reference" / "designs.json").read_text())
DATA = pd.DataFrame(REFERENCE["data"])
DESIGN = {"strata": DATA["stratum"], "sample_weight": DATA["weight"]}


def assert_as_in_r(row, df, name):
    assert_allclose([abs(row["estimate"]), row["se"], df], list(REFERENCE[name].values()), 1e-9)


@pytest.mark.parametrize("name, groups", [("clusters", DATA["psu"]), ("rows", None)])
def test_a_mean_scores_error_and_degrees_of_freedom_are_surveys(name, groups):
    result = validate(DATA["prediction"], None, DATA["y"], "mse", groups=groups, **DESIGN)
    assert_as_in_r(result.to_frame().iloc[0], result.groups[0].df, name)
    assert ("only one sampling unit" in str(result)) == (name == "clusters")
    assert "stratified sample" in result.report()


def test_a_subgroup_or_weights_of_zero_keep_the_whole_design():
    given = DATA["prediction"], None, DATA["y"], "mse"
    result = validate(*given, DATA["domain"], DATA["psu"], **DESIGN)
    assert_as_in_r(result.to_frame().iloc[1], result.groups[2].df, "domain")
    weight = DATA["weight"] * DATA["domain"]
    y = DATA["y"].where(weight > 0)
    result = validate(given[0], None, y, "mse", None, DATA["psu"], weight, strata=DATA["stratum"])
    assert_as_in_r(result.to_frame().iloc[0], result.groups[0].df, "domain")


def test_an_importances_error_is_that_of_the_mean_gain():
    result = vim.importance_from_predictions(
        DATA["y"],
        DATA["prediction"],
        0 * DATA["y"],
        measure="mse",
        clusters=DATA["psu"],
        inference="paired",
        **DESIGN,
    )
    assert_as_in_r(result.to_frame().iloc[0], result.df, "gain")


def survey(strata=15, size=20, seed=0):
    """Two clusters to a stratum. ``x`` matters by the same amount in both, which differs widely."""
    rng = np.random.default_rng(seed)
    stratum, psu = np.divmod(np.arange(2 * strata * size) // size, 2)
    X = pd.DataFrame(rng.normal(size=(len(psu), 2)), columns=["x", "noise"])
    y = X["x"] * np.linspace(-3, 4, strata)[stratum] + rng.normal(size=len(psu))
    return X.assign(stratum=stratum, psu=psu), y


@pytest.mark.parametrize("folds", [2, 5])
def test_folds_and_halves_spread_over_strata_whose_clusters_share_codes(folds):
    X, y = survey()
    result = vim.importance(X, y, clusters="psu", strata="stratum", learner=Linear(), cv=folds)
    assert result.df == 15 and "30 clusters within 15 strata" in result.description
    assert list(result.keys["feature"]) == ["x", "noise"]
    drawn = result.predictions
    assert (drawn.groupby([X["stratum"], X["psu"]])["fold"].nunique() == 1).all()
    assert (drawn.groupby(X["stratum"])["fold"].nunique() == 2).all()
    assert np.ptp(pd.crosstab(drawn["fold"], drawn["half"]).to_numpy()) <= 20


def test_the_score_test_gains_the_precision_that_strata_give():
    X, y = survey()
    options = {"features": ["x"], "learner": Linear(), "repeats": 1}
    stratified = vim.importance(X, y, clusters="psu", strata="stratum", **options)
    plain = vim.importance(X[["x", "noise"]], y, clusters=2 * X["stratum"] + X["psu"], **options)
    assert stratified.to_frame()["p_value"].item() < 0.01 < 0.1 < plain.to_frame()["p_value"].item()


def test_few_clusters_do_not_stretch_the_upper_limit_of_a_large_effect():
    X, _ = survey()
    y = X["x"] + np.random.default_rng(1).normal(size=len(X))
    result = vim.importance(X, y, ["x"], clusters="psu", strata="stratum", learner=Linear())
    (row,) = result.to_frame().itertuples()
    assert 0.5 < row.ci_high < row.estimate + 5 * row.se


def test_every_analysis_takes_strata(tmp_path):
    frame, y = survey()
    X, design = frame[["x", "noise"]], {"strata": frame["stratum"]}
    options = design | {"clusters": frame["psu"], "learner": Linear(), "repeats": 1}
    visit = np.arange(len(y)) % 2
    for result in (
        vim.shapley(X, y, **options),
        vim.trajectory(X, y, time=visit, **options),
        vim.predictiveness(X, y, sampling=vim.TwoPhase(visit == 0, 0.5), **options),
        vim.importance(X, y, inference="split", by=visit, **options),
    ):
        result.save(tmp_path / "result.vim")
        assert vim.load(tmp_path / "result.vim").df == 15 and "stratified" in result.methods()
    model = SuperLearnerRegressor([Linear()])
    assert benchmark(model, X, y, groups=frame["psu"], **design).groups[0].df == 15
    assert len(np.unique(model.fit(X, y, groups=frame["psu"], **design)._training.units)) == 30


def test_bad_strata_get_one_error_before_any_fitting(monkeypatch):
    X, y = survey()
    monkeypatch.setattr("superlearner.crossfit.tasks.run_tasks", lambda *_: pytest.fail("fitted"))
    with pytest.raises(ValueError, match=r"strata is missing in 1 rows \(positions 3\)"):
        vim.importance(X, y, strata=X["stratum"].mask(X.index == 3))
    with pytest.raises(ValueError, match="Each of the 15 strata has only one cluster"):
        vim.importance(X, y, strata="stratum", clusters="stratum")


def test_a_slip_of_case_or_a_space_divides_no_stratum_or_cluster():
    typed = {
        "strata": "Region " + DATA["stratum"].astype(str),
        "groups": "Unit " + DATA["psu"].astype(str),
    }
    for column in typed.values():
        column[0], column[7] = column[0].upper(), column[7] + " "
    with pytest.warns(UserWarning, match="only in case"):
        result = validate(
            DATA["prediction"], None, DATA["y"], "mse", sample_weight=DATA["weight"], **typed
        )
    assert_as_in_r(result.to_frame().iloc[0], result.groups[0].df, "clusters")
