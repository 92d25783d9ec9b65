"""Shared fits, scored within subgroups."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LinearRegression, LogisticRegression

import superlearner as sl
import vim
from superlearner.measures import NetBenefit
from superlearner.survival import Cox

pytestmark = pytest.mark.filterwarnings("ignore::vim.InferenceWarning")
LINE = {"learner": LinearRegression(), "repeats": 1, "n_jobs": 1}
NUMBERS = ["estimate", "se", "ci_low", "ci_high"]


def cohort(rows=600):
    """The dose varies, and so matters, three times as much in men."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"sex": rng.choice(["woman", "man"], rows), "noise": rng.normal(size=rows)})
    X["dose"] = rng.normal(size=rows) * np.where(X["sex"] == "man", 1.5, 0.5)
    return X, X["dose"] + rng.normal(size=rows)


def test_a_subgroups_performance_is_that_of_its_rows_alone():
    X, y = cohort()
    risk, event = 1 / (1 + np.exp(-X["dose"])), y > 0
    result = sl.validate(risk, X, event, ["auc", "r2"], by="sex")
    alone = {}
    for sex, rows in X.groupby("sex").indices.items():
        alone[sex] = sl.validate(risk[rows], None, event[rows], ["auc", "r2"])
        for name, columns in (("to_frame", NUMBERS), ("calibration", NUMBERS[2:])):
            found = getattr(result, name)().query("subgroup == @sex")
            assert_allclose(found[columns], getattr(alone[sex], name)()[columns])
    man, woman = (alone[sex].to_frame() for sex in ("man", "woman"))
    test = result.compare("man", "woman")
    assert_allclose(test["estimate"], man["estimate"] - woman["estimate"])
    assert_allclose(test["se"], np.hypot(man["se"], woman["se"]))
    assert (test["p_value"] < 0.01).all()
    assert_frame_equal(result.compare(), test)
    assert_frame_equal(
        result.overall().to_frame(), sl.validate(risk, X, event, ["auc", "r2"]).to_frame()
    )


def test_a_cluster_in_two_subgroups_pairs_them():
    rng = np.random.default_rng(0)
    person, eye = np.arange(400) // 2, np.tile(["left", "right"], 200)
    y = 3 * rng.normal(size=200)[person] + rng.normal(size=400)
    test = sl.validate(np.zeros(400), None, y, "mse", by=eye, groups=person).compare()
    assert test["se"][0] == pytest.approx((y[::2] ** 2 - y[1::2] ** 2).std() / 200**0.5)


def test_sites_that_are_left_out_in_turn_can_be_the_subgroups():
    X, y = cohort()
    site = np.arange(600) % 3
    result = sl.benchmark(LinearRegression(), X, y, "mse", cv=3, groups=site, by=site)
    errors = (y - result.predictions["LinearRegression"]).groupby(site)
    assert_allclose(result.to_frame()["estimate"], -errors.apply(lambda e: np.mean(e**2)))
    assert_allclose(result.to_frame()["se"], errors.apply(lambda e: np.std(e**2) / 200**0.5))


def test_labels_are_read_as_a_feature_is_and_small_subgroups_are_named():
    X, y = cohort()
    by = X["sex"].astype(object).mask(X["noise"] > 1, X["sex"].str.upper() + " ")
    by[:4], by[4:60] = "other", None
    with pytest.warns(sl.LearnerWarning, match="sex = other is not scored: it has only 4 rows"):
        result = sl.validate(X["dose"], None, y, by=by)
    assert list(result.to_frame()["subgroup"]) == ["man", "woman", "(missing)"]
    assert "sex = other" in repr(result)
    few = np.where(
        (y > 0) & (np.arange(600) > 3), "events", np.where(X["noise"] > 0, "a", "events")
    )
    with pytest.warns(
        vim.InferenceWarning, match=r"subgroup a is not scored: it has only \d events"
    ):
        result = vim.importance(X, y > 0, ["dose"], by=few, **LINE)
    assert list(result.to_frame()["subgroup"]) == ["events"]
    with pytest.raises(ValueError, match="No subgroup is large enough"):
        vim.importance(X, y, by=np.arange(600) // 8, **LINE)


def test_importance_in_a_subgroup_scores_the_shared_fits_there(tmp_path):
    X, y = cohort()
    result = vim.importance(X, y, ["dose", "noise"], by="sex", measure="mse", **LINE)
    shared = vim.importance(X, y, ["dose", "noise"], measure="mse", **LINE).predictions
    assert_frame_equal(result.predictions, shared)
    table = result.to_frame(details=True).set_index(["feature", "subgroup"])
    gain = (y - shared["without dose"]) ** 2 - (y - shared["all features"]) ** 2
    assert_allclose(table["estimate"]["dose"], gain.groupby(X["sex"]).mean(), rtol=0.03)
    assert (table["ci_low"]["dose"] < [2.25, 0.25]).all()
    assert (table["ci_high"]["dose"] > [2.25, 0.25]).all()
    assert (table["direction"]["dose"] == "line").all() and (table["p_value"]["noise"] > 0.01).all()
    supplied = vim.importance_from_predictions(
        y,
        shared["all features"],
        shared["without dose"],
        folds=shared["fold"],
        by=X["sex"],
        measure="mse",
        inference="paired",
    )
    assert_allclose(supplied.to_frame()["estimate"], table["estimate"]["dose"])

    result.save(tmp_path / "result.vim")
    test = vim.load(tmp_path / "result.vim").compare("man", "woman").set_index("feature")
    assert test["estimate"]["dose"] == pytest.approx(-table["estimate"]["dose"].diff().iloc[1])
    assert test["se"]["dose"] == pytest.approx(np.linalg.norm(table["se"]["dose"]), rel=0.01)
    assert test["p_value"]["dose"] < 0.001 < 0.05 < test["p_value"]["noise"]
    assert list(result.compare("dose", "noise")["subgroup"]) == ["man", "woman"]


def test_only_a_model_that_knows_the_subgroup_gets_the_score_test():
    X, y = cohort()
    unknown, bands = np.random.default_rng(1).random(600) < 0.5, X["noise"] > 0
    y += 0.5 * np.where(unknown, 1, -1) * X["noise"]  # No model of X can use this.
    result = vim.importance(X, y, ["noise"], by=unknown, **LINE)
    assert not any(one.evidence for one in result.contrasts) and "can be negative" in repr(result)
    assert (result.to_frame()["p_value"] > 0.05).all()
    banded = vim.importance(X, y, ["dose", "noise"], by=bands, **LINE)
    assert [bool(one.evidence) for one in banded.contrasts] == [True, True, False, False]


@pytest.mark.parametrize(
    "analysis", ["shapley", "trajectory", "predictiveness", "split", "censored"]
)
def test_every_analysis_takes_subgroups(analysis):
    X, y = cohort()
    options = LINE | {"by": "sex", "cv": 3}
    if analysis == "trajectory":
        options |= {"time": np.arange(600) % 2, "clusters": np.arange(600) // 2}
    elif analysis == "split":
        options["inference"] = "split"
    elif analysis == "censored":
        end = np.random.default_rng(1).exponential(5, 600)
        y = sl.censored(np.minimum(np.exp(y), end), np.exp(y) < end)
        options |= {"event_learner": Cox(0.0), "censoring_learner": Cox(0.0), "by": X.pop("sex")}
    result = getattr(vim, analysis, vim.importance)(X, y, ["dose", "noise"], **options)
    test = result.compare("man", "woman").query("feature == 'dose'")
    assert (test["estimate"] > 0).all() and (test["p_value"] < 0.05).all()
    assert "subgroup of sex" in result.report()


def test_net_benefit_and_average_precision_serve_importance():
    X, y = cohort()
    measures = [NetBenefit(0.6), "average_precision", "brier"]
    options = LINE | {"learner": LogisticRegression(), "measure": measures}
    wide = X.assign(a=X["noise"] ** 2, b=X["noise"] > 0)
    result = vim.importance(wide, y > 0, ["dose"], baseline=["sex", "noise", "a", "b"], **options)
    table, risk = result.to_frame(), result.predictions["baseline + dose"]
    assert (table["ci_low"] > 0).all()
    assert table["full"][0] == pytest.approx(np.mean((risk >= 0.6) * np.where(y > 0, 1, -1.5)))
    page, brier = result.report(), -table["full"][2]
    assert "Baseline: sex, noise, a, b." in page and f">{brier:.4f}<" in page and brier > 0
