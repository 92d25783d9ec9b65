import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import vim
from benchmarks import vrc01
from benchmarks.simulation import importance as designs
from superlearner import LearnerWarning, SuperLearnerRegressor, ensemble_weights
from superlearner.measures import PPV, Accuracy
from tests.helpers import Broken, Recorder, halvings, linear_data, messy_data

COLUMNS = [
    "feature",
    "measure",
    "estimate",
    "se",
    "ci_low",
    "ci_high",
    "p_value",
    "full",
    "reduced",
]
LINE = {"learner": LinearRegression(), "repeats": 1}
LEARNERS = {"ridge": Ridge(100), "neighbours": KNeighborsRegressor()}


@pytest.mark.parametrize("design", ["1a", "1b", "2a"])
def test_known_truths_are_recovered(design):
    draw = designs.DESIGNS[design](np.random.default_rng(0), 10_000)
    groups = {name: columns for name, (columns, _) in draw.truths.items()}
    table = vim.importance(
        draw.X, draw.y, groups, measure=list(draw.truths["x1"][1]), repeats=1
    ).to_frame()
    truth = [value for _, truths in draw.truths.values() for value in truths.values()]
    assert (np.abs(table["estimate"] - truth) < 3 * table["se"]).all()
    assert table["se"].max() < 0.01


def test_vrc01_reproduces_the_published_ranking():
    if "VRC01_DATA" not in os.environ:
        pytest.skip("The VRC01 data are not distributed; set VRC01_DATA to their folder.")
    table = vim.importance(*vrc01.load(Path(os.environ["VRC01_DATA"]))).to_frame()
    assert table["full"].iloc[0] >= 0.89
    assert set(table.nlargest(2, "estimate")["feature"]) == {
        "cd4_binding_sites",
        "vrc01_binding_footprint",
    }


def test_the_guard_matches_a_naive_computation():
    X, y = linear_data()
    result = vim.importance(X, y, ["x1"], measure="mse", **LINE)
    fold, halves = result.predictions["fold"], halvings(X, y)

    def residuals(columns, halved):
        predictions = np.empty(200)
        for k in range(5):
            train = (fold != k) & (halves[k] | (not halved))
            fitted = LinearRegression().fit(X.loc[train, columns], y[train])
            predictions[fold == k] = fitted.predict(X.loc[fold == k, columns])
        return (y - predictions).to_numpy()

    def errors(columns, halved):
        return residuals(columns, halved) ** 2

    sets = (list(X), ["x0", "x2", "x3"])
    full, reduced = (errors(columns, False) for columns in sets)
    gain_full, gain_reduced = (np.mean(errors(c, True) - errors(c, False)) for c in sets)
    gain_full, gain_reduced = (
        max(gain_full, full.mean() / 50),
        max(gain_reduced, reduced.mean() / 50),
    )
    estimate = np.mean(reduced - full)
    se = np.sqrt((np.var(reduced - full) + 0.02 * (full.var() + reduced.var())) / 200)
    unlikeness = np.var(reduced - full) / (full.var() + reduced.var())
    low = estimate - 1.959964 * se - 1.25 * max(gain_reduced - gain_full, 0)
    low *= 1 - 1.25 * unlikeness * gain_reduced / estimate
    whole, halved = (residuals(sets[0], flag) for flag in (False, True))
    high = estimate + 1.959964 * se + 0.75 * np.mean((whole - halved) ** 2)
    (contrast,) = result.contrasts  # The score test has tests of its own, so it is silenced.
    result.contrasts = [replace(contrast, evidence=(contrast.evidence[0]._replace(unit=1e-300),))]
    table = result.to_frame()
    assert list(table) == COLUMNS
    assert_allclose(
        table.loc[0, ["estimate", "se", "ci_low", "ci_high"]].astype(float),
        [estimate, se, low, high],
        rtol=1e-6,
    )


def test_shared_fold_weights_come_from_the_other_folds():
    X, y = linear_data()
    result = vim.importance(X, y, ["x1"], learner=LEARNERS, cv=KFold(4))
    Z = np.column_stack([cross_val_predict(one, X, y, cv=KFold(4)) for one in LEARNERS.values()])
    for train, test in KFold(4).split(X):
        expected = Z[test] @ ensemble_weights(Z[train], y[train])
        assert_allclose(result.predictions["all features"][test], expected)


def test_a_super_learner_with_its_own_folds_is_nested_in_full():
    X, y = linear_data()
    model = SuperLearnerRegressor(LEARNERS, cv=KFold(3))
    result = vim.importance(X, y, ["x1"], learner=model, cv=KFold(4))
    assert_allclose(result.predictions["all features"], cross_val_predict(model, X, y, cv=KFold(4)))


def test_no_fit_sees_its_validation_clusters_and_equal_sets_are_fitted_once():
    Recorder.log.clear()
    X = np.column_stack([np.arange(200), np.random.default_rng(0).normal(size=(200, 2))])
    clusters, weight = np.arange(200) // 2, np.linspace(1, 3, 200)
    with pytest.warns(vim.InferenceWarning):
        vim.importance(
            X,
            X[:, 1] + X[:, 2],
            {"a": [1], "b": [1], "c": [1, 2]},
            measure=["r2", "mse"],
            learner=Recorder(),
            clusters=clusters,
            sample_weight=weight,
        )
    assert len(Recorder.log) == 3 * 5 * 2
    for fit in Recorder.log:
        assert not set(clusters[fit["rows"]]) & set(clusters[fit["predicted"]])
        assert_allclose(fit["weight"], weight[fit["rows"]] / 2)


def test_time_series_folds_never_use_the_future():
    X, y = linear_data(300)
    changed = y.where(y.index < 200, -y)
    before, after = (
        vim.importance(X, one, ["x0"], learner=LEARNERS, cv=TimeSeriesSplit(5))
        for one in (y, changed)
    )
    assert_array_equal(before.predictions[:250], after.predictions[:250])
    assert "50 rows are in no validation fold" in repr(before)


def test_names_positions_and_groups_agree_and_keep_their_order():
    X, y = linear_data()
    by_name = vim.importance(
        X, y, {"pair": ["x3", "x1"], "one": "x0"}, measure=["mse", "anova", "r2"], **LINE
    ).to_frame()
    by_place = vim.importance(
        X.to_numpy(), y, {"pair": [1, 3], "one": [0]}, measure=["mse", "anova", "r2"], **LINE
    ).to_frame()
    pd.testing.assert_frame_equal(by_name, by_place)
    assert list(by_name["feature"]) == ["pair"] * 3 + ["one"] * 3
    assert list(by_name["measure"]) == ["mse", "anova", "r2"] * 2
    assert by_name["estimate"][1] == by_name["estimate"][2]


def test_add_in_is_leave_out_from_the_baseline_plus_the_feature():
    X, y = linear_data()
    added = vim.importance(X, y, ["x0"], baseline={"none": [], "x1": ["x1"]}, **LINE).to_frame()
    left = vim.importance(X[["x0", "x1"]], y, ["x0"], **LINE).to_frame()
    assert list(added["baseline"]) == ["none", "x1"]
    assert_allclose(added.loc[1, COLUMNS[2:]].astype(float), left.loc[0, COLUMNS[2:]].astype(float))
    assert added["reduced"][0] == pytest.approx(0, abs=0.03)
    assert list(vim.importance(X, y, baseline=["x1"], **LINE).to_frame()["feature"]) == [
        "x0",
        "x2",
        "x3",
    ]


@pytest.mark.parametrize("picks", [False, True])
def test_a_categorical_column_is_removed_whole_from_a_messy_table(picks):
    X, y = messy_data(600)
    columns = make_column_transformer((OneHotEncoder(), ["site", "sex"]), ("passthrough", ["dose"]))
    learner = make_pipeline(columns, Ridge()) if picks else "fast"
    table = vim.importance(X, y, ["site", "sex"], learner=learner).to_frame()
    assert_allclose(table["estimate"], [2 / 3.25, 0], atol=0.06)


def test_weights_reach_the_estimate_and_their_scale_does_not():
    X, y = linear_data(400)
    weight = np.where(X["x2"] > 0, 1.0, 1e-6)
    y = y + 3 * X["x3"] * (weight < 1)
    plain, equal, weighted, rescaled = (
        vim.importance(X, y, ["x3"], learner="fast", sample_weight=w).to_frame()
        for w in (None, np.full(400, 7.0), weight, weight * 1024)
    )
    pd.testing.assert_frame_equal(plain, equal)
    pd.testing.assert_frame_equal(weighted, rescaled)
    assert plain["estimate"][0] > 0.1 > 0.02 > abs(weighted["estimate"][0])


def test_copying_rows_within_clusters_does_not_narrow_the_interval():
    X, y = linear_data()
    once = vim.importance(X, y, ["x1"], learner="fast").to_frame()
    rows = np.repeat(np.arange(200), 4)
    copied = vim.importance(
        X.to_numpy()[rows], y.to_numpy()[rows], [1], learner="fast", clusters=rows
    ).to_frame()
    assert_allclose(copied[COLUMNS[2:]], once[COLUMNS[2:]], atol=1e-3)


def test_repeats_steady_the_estimate_and_report_its_spread():
    X, y = linear_data(100)
    options = {"features": ["x1"], "learner": KNeighborsRegressor(), "inference": "paired"}
    runs = {
        k: pd.concat(
            vim.importance(X, y, repeats=k, random_state=s, **options).to_frame(details=True)
            for s in range(12)
        )
        for k in (1, 8)
    }
    assert runs[8]["estimate"].std() < 0.6 * runs[1]["estimate"].std()
    assert runs[8]["spread"].mean() == pytest.approx(runs[1]["estimate"].std(), rel=0.5)
    assert runs[8]["se"].mean() > 0.75 * runs[1]["se"].mean()
    assert vim.importance(X, y, **options).settings["repeats"] == 3


def test_repeats_keep_the_halves_of_a_split_apart():
    X, y = linear_data()
    one, many = (
        vim.importance(X, y, ["x3"], inference="split", **LINE | {"repeats": k}).to_frame()
        for k in (1, 6)
    )
    assert many["se"][0] == pytest.approx(one["se"][0], rel=0.1)


@pytest.mark.parametrize("inference", ["split", "paired"])
def test_supplied_predictions_give_the_same_table(inference):
    X, y = linear_data(203)
    result = vim.importance(
        X, y > 0, ["x1"], learner="fast", inference=inference, measure=["auc", "brier"]
    )
    p = result.predictions
    again = vim.importance_from_predictions(
        y > 0,
        p["all features"],
        {"x1": p["without x1"]},
        measure=["auc", "brier"],
        folds=p["fold"],
        halves=p["half"],
        inference=inference,
    )
    pd.testing.assert_frame_equal(again.to_frame(), result.to_frame())


def test_predictiveness_matches_importance_and_stays_in_range():
    X, y = linear_data()
    y = y + 8 * X["x0"] > 0
    result = vim.predictiveness(
        X, y, {"all": list(X), "less": ["x1", "x2", "x3"], "none": []}, **LINE
    )
    table, left = (
        result.to_frame(level=0.9999),
        vim.importance(X, y, ["x0"], **LINE).to_frame(level=0.9999, details=True),
    )
    assert_allclose(table["estimate"], [left["full"][0], left["reduced"][0], 0.5])
    assert (
        table["estimate"][0] + 3.8 * table["se"][0]
        > 1
        >= table["ci_high"][0]
        == left["full_high"][0]
    )
    assert result.compare("all", "less")["estimate"][0] == pytest.approx(left["estimate"][0])


def test_the_opening_line_says_what_was_analysed():
    X, y = linear_data()
    X["status"] = np.where(y > 1, "case", "control")
    result = vim.importance(
        X, "status", {"<b>g</b>": ["x0", "x1"]}, positive="case", measure=["auc", PPV(0.3)], **LINE
    )
    assert repr(result).startswith(
        f"200 rows, {(y > 1).sum()} events (status = case); AUC and PPV (cutoff=0.3) "
        "lost by leaving each group out of 4 features; guarded 95% intervals"
    )
    assert "describe the fitted rule" in repr(result)
    assert "<b>" not in result._repr_html_()


def test_multiclass_outcomes():
    X, y = linear_data(600)
    labels = pd.cut(y, [-99, -1, 1, 99], labels=["low", "middle", "high"])
    table = vim.importance(
        X, labels, ["x0", "x3"], measure=["deviance", "auc", "accuracy"], learner="fast"
    ).to_frame()
    assert list(table["p_value"] < 0.01) == [True] * 3 + [False] * 3


def test_a_failing_learner_is_reported():
    X, y = linear_data()
    with pytest.warns(LearnerWarning, match="'bad' failed.*out of order"):
        result = vim.importance(X, y, ["x0"], learner={"bad": Broken(), "ridge": Ridge()})
    assert "out of order" in result.failures["bad"]
    assert list(result.weights["bad"]) == [0, 0]


X, Y = linear_data(300)
NOISE = np.random.default_rng(5).normal(size=(300, 60))
DUMMIES = pd.get_dummies(pd.Series(np.arange(300) % 3), prefix="arm")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": Y.rank() > 288}, "only 12 events"),
        ({"clusters": np.arange(300) % 10}, "only 10 clusters"),
        ({"y": NOISE[:, 0]}, "no better than none"),
        (
            {
                "X": X.join(pd.DataFrame(NOISE)),
                "features": {"noise": range(60)},
                "learner": KNeighborsRegressor(),
            },
            "clearly beats the full one for 'noise'",
        ),
        (
            {"y": Y + 9 * NOISE[:, 0] > 12, "measure": Accuracy()},
            "cutoff 0.5 puts everyone in one class",
        ),
        ({"X": X.assign(id=np.arange(300))}, "'id' looks like an identifier"),
        ({"X": X.assign(id=[f"p{i}" for i in range(300)]), "features": ["x0"]}, "'id' looks like"),
        ({"X": X.assign(copy=np.exp(Y))}, "'copy' predicts the outcome almost perfectly"),
        ({"X": X.assign(score=Y), "y": Y > 2}, "'score' predicts the outcome almost perfectly"),
        ({"X": X.assign(x3=X["x3"].where(Y > 0))}, "'x3' is missing predicts.*TwoPhase"),
        ({"X": X.assign(twin=3 - 2 * X["x0"]), "features": ["x0"]}, "'x0' is a duplicate"),
        ({"X": X.join(DUMMIES), "features": ["arm_1"]}, "'arm_1' is a duplicate.*dummies"),
    ],
)
def test_doubtful_analyses_warn(arguments, message):
    with pytest.warns(vim.InferenceWarning) as caught:
        result = vim.importance(**{"X": X, "y": Y, **LINE} | arguments)
    assert any(re.search(message, str(warning.message)) for warning in caught)
    assert re.search(message, repr(result))


@pytest.mark.filterwarnings("error")
def test_a_sound_analysis_does_not_warn():
    groups = {"arm": list(DUMMIES), "x0": ["x0"]}
    assert not vim.importance(X.join(DUMMIES), Y, groups, **LINE).warnings


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": Y.where(Y.index > 2)}, "missing .* in 3 of 300 rows.*Drop"),
        ({"y": np.zeros(300)}, "constant"),
        ({"y": Y.rank() > 297}, r"only 3 events.*Use cv=3"),
        ({"y": Y.rank() > 292, "inference": "split"}, r"only 8 events.*Use cv=4"),
        ({"features": ["x00"]}, "no column 'x00'. Did you mean 'x0'"),
        ({"features": {"empty": []}}, "'empty' has no columns"),
        ({"features": ["x0"], "baseline": ["x0"]}, "already in the baseline"),
        ({"measure": "auc"}, "does not suit a continuous outcome"),
        ({"measure": "rsquared"}, "no measure 'rsquared'"),
        ({"inference": "exact"}, "inference must be"),
        ({"y": Y > 0, "positive": "yes"}, "not a value of y"),
        ({"clusters": [None, *range(299)]}, "clusters is missing in 1 rows"),
        ({"cv": 1}, "cv=1 does not suit"),
        ({"repeats": 0}, "repeats must be"),
    ],
)
def test_impossible_input_is_refused_before_any_fit(arguments, message):
    Recorder.log.clear()
    with pytest.raises(ValueError, match=message):
        vim.importance(**{"X": X, "y": Y, "learner": Recorder()} | arguments)
    assert not Recorder.log
