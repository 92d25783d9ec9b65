"""The guard's score test has regression's answer where that is right, and no other where not."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor

import superlearner as sl
import vim
from benchmarks.simulation.power import Draw, wald_p_values
from superlearner.engine import BINARY
from superlearner.learners import Mean
from superlearner.measures import AUC, R2, Brier, CIndex, Deviance, Sample
from superlearner.survival import Cox, KaplanMeier

pytestmark = pytest.mark.filterwarnings("ignore::vim.InferenceWarning")
LINE = {"learner": LinearRegression(), "repeats": 1}
FAST = {"learner": "fast", "repeats": 1, "cv": 3}


def correlated(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    return rng, rng.normal(size=(rows, 4)) + 0.6 * rng.normal(size=(rows, 1)), rng.normal(size=rows)


def line(result):
    return next(one for one in result.contrasts[0].evidence if one.direction == "line")


@pytest.mark.parametrize("design", ["plain", "weighted", "clustered"])
def test_for_a_linear_truth_it_is_the_robust_t_test_of_least_squares(design):
    rng, X, noise = correlated()
    y = X @ [0.15, 1, 0.5, 0] + noise * (1 + np.abs(X[:, 0]))
    weight = rng.uniform(0.3, 2, 400) if design == "weighted" else np.ones(400)
    unit = np.arange(400) // (4 if design == "clustered" else 1)
    result = vim.importance(X, y, [0], sample_weight=weight, clusters=unit, **LINE)

    rest = np.column_stack([np.ones(400), X[:, 1:]]) * weight[:, None] ** 0.5
    hat = rest @ np.linalg.pinv(rest)
    r, h = ((np.eye(400) - hat) @ (one * weight**0.5) for one in (y, X[:, 0]))
    errors = (r - h * (r @ h) / (h @ h)) / np.sqrt(1 - hat.diagonal())
    leverage, shares = np.bincount(unit, h**2) / (h @ h), np.bincount(unit, weight * h**2)
    t = abs(r @ h) / np.linalg.norm(np.bincount(unit, errors * h) / np.sqrt(1 - leverage))
    p = stats.t.sf(t, shares.sum() ** 2 / (shares @ shares) - 1)
    assert line(result).statistic == pytest.approx(stats.norm.isf(p))
    assert line(result).allowance == 0


def test_for_a_logistic_truth_it_is_near_that_models_score_test():
    rng, X, _ = correlated(600)
    y = rng.random(600) < expit(X @ [0.35, 1, 0.5, 0] - 1)
    result = vim.importance(X, y, [0], learner=LogisticRegression(), repeats=1)
    risk = LogisticRegression(alpha=0).fit(X[:, 1:], y).predict_proba(X[:, 1:])[:, 1]
    design = np.column_stack([X, np.ones(600)])
    information = design.T * (risk * (1 - risk)) @ design
    expected = X[:, 0] @ (y - risk) * np.linalg.inv(information)[0, 0] ** 0.5
    assert line(result).statistic == pytest.approx(expected, rel=0.08)


def test_one_event_at_a_predicted_risk_of_zero_does_not_hide_an_effect():
    rng, X, _ = correlated(600)
    y = rng.random(600) < expit(X @ [0.6, 1, 0.5, 0] - 2)
    y[(X[:, 1] + 0.5 * X[:, 2]).argmin()] = True  # A straight line gives it no risk at all.
    cut = vim.importance(X, y, [0], **LINE)
    assert (y & (cut.predictions["without 0"] == 0)).any()
    right = vim.importance(X, y, [0], learner=LogisticRegression(), repeats=1)
    assert line(cut).statistic == pytest.approx(line(right).statistic, rel=0.15)


@pytest.mark.parametrize(("rate", "last"), [(0.15, 1.3), (2, 4)], ids=["rare", "common"])
def test_for_proportional_hazards_it_is_near_the_cox_models_test(rate, last):
    rng, X, _ = correlated(6000)
    time = rng.exponential(np.exp(-X @ [0.2, 0.9, 0, 0]) / rate)
    end = rng.uniform(1, last, 6000)
    y = sl.censored(np.minimum(time, end), time < end)
    curves = {"event_learner": Cox(0), "censoring_learner": KaplanMeier(), "cv": 3}
    measure = CIndex(horizon=np.quantile(y["time"][y["event"]], 0.98))
    found = line(vim.importance(X, y, [0], measure=measure, **LINE, **curves))
    cox = stats.norm.isf(wald_p_values(Draw(X, y, {}))[0] / 2)
    assert found.statistic - found.allowance == pytest.approx(cox, rel=0.12)


def test_a_category_is_tested_as_by_the_analysis_of_variance():
    rng, X, noise = correlated(900)
    level = rng.integers(0, 6, 900)
    y, frame = 0.08 * level + noise, pd.DataFrame({"level": pd.Categorical(level)})
    found = line(vim.importance(frame, y, **LINE))
    assert found.dimensions == 5
    expected = 5 * stats.f_oneway(*(y[level == k] for k in range(6))).statistic
    assert found.statistic**2 == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_sex_and_blood_pressure_matter_in_diabetes_under_any_seed(seed):
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    table = vim.importance(X, y, ["sex", "bp"], random_state=seed, **FAST).to_frame()
    assert (table["p_value"] < 0.01).all() and (table["ci_low"] > 0).all()


@pytest.mark.parametrize(
    ("direction", "effect"),
    [
        ("bend", lambda X: 0.2 * X[:, 0] ** 2),
        ("bend", lambda X: 0.6 * np.cos(3 * X[:, 0])),
        ("product", lambda X: 0.25 * X[:, 0] * X[:, 2]),
    ],
)
def test_bends_and_products_are_found_although_the_learner_cannot_fit_them(direction, effect):
    _, X, noise = correlated(500)
    row = vim.importance(X, X[:, 1] + effect(X) + noise, [0], **LINE).to_frame(details=True).iloc[0]
    assert row["direction"] == direction and row["p_value"] < 0.01


@pytest.mark.parametrize("kind", ["count", "classes", "censored", "two_phase", "trajectory"])
def test_every_kind_of_outcome_and_design_gets_the_test(kind):
    rng, X, noise = correlated(600)
    score, options = X @ [0.3, 0.5, 0, 0], FAST | {"features": [0, 3]}
    y = score + noise
    if kind == "count":
        y, options["outcome_type"] = rng.poisson(np.exp(score / 2 + 1)), "count"
    elif kind == "classes":
        y = np.array(list("abc"))[np.digitize(y, [-0.5, 0.5])]
    elif kind == "censored":
        time, end = rng.exponential(np.exp(-score)), rng.exponential(3, 600)
        y = sl.censored(np.minimum(time, end), time < end)
    elif kind == "two_phase":
        probability = np.where(np.abs(y) > 1, 1, 0.6)
        options["sampling"] = vim.TwoPhase(rng.random(600) < probability, probability)
    if kind == "trajectory":
        y += 0.2 * X[:, 0]
        result = vim.trajectory(
            X, y, time=np.arange(600) % 2, clusters=np.arange(600) // 2, **options
        )
    else:
        result = vim.importance(X, y, **options)
    table = result.to_frame(details=True)
    real = table[table["feature"] == table["feature"][0]]
    assert (real["p_value"] < 0.01).all() and (real["direction"] == "line").all()
    assert (table.drop(real.index)["p_value"] > 0.01).all()


def test_useless_features_are_rejected_at_the_tests_level():
    rng = np.random.default_rng(0)
    X = np.exp(rng.normal(size=(300, 301)) / 2)
    y = X[:, 0] + X[:, 0] * rng.normal(size=300)
    table = vim.importance(
        X, y, baseline=[], features=range(1, 301), learner=Mean(), cv=2
    ).to_frame()
    assert 0.015 < (table["p_value"] < 0.05).mean() < 0.075
    assert table["p_value"].min() > 1e-4


def test_the_allowance_clears_a_proxy_that_regression_calls_important():
    found = []
    for seed in range(5):
        rng, X, noise = correlated(300, seed)
        mean = 1.5 * X[:, :3].max(axis=1)
        X[:, 3] = mean + 0.5 * rng.normal(size=300)
        found.append(vim.importance(X, mean + noise, [3], **FAST).to_frame(details=True))
    table = pd.concat(found)
    assert (table["p_value"] > 0.05).all() and (table["p_no_allowance"] < 0.05).any()


@pytest.fixture(scope="module")
def graded():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 8))
    y = rng.random(300) < expit(X @ [4, 0.8, 0.6, 0.5, 0.4, 0.3, 0, 0])
    options = {"learner": LogisticRegression(), "measure": ["auc", "deviance", "brier", "accuracy"]}
    return X, y, options, vim.importance(X, y, **options)


@pytest.mark.parametrize("level", [0.6, 0.9, 0.95, 0.999])
def test_the_lower_limit_is_above_zero_exactly_when_the_test_rejects(graded, level):
    table = graded[-1].to_frame(level)
    assert ((table["ci_low"] > 0) == (table["p_value"] < 1 - level)).all()
    assert 0 < (table["ci_low"] > 0).sum() < len(table)
    assert (table["ci_low"] >= 0).all() and (table["ci_low"] < table["ci_high"]).all()


def test_accuracy_keeps_the_test_of_the_contrast(graded):
    table = graded[-1].to_frame(details=True)
    assert (table["direction"].isna() == (table["measure"] == "accuracy")).all()


def test_limits_stay_within_what_the_measure_allows():
    _, X, noise = correlated(60)
    y = X[:, 0] + 0.1 * noise
    assert vim.importance(X[:, :1], y, **LINE).to_frame()["ci_high"][0] == 1
    assert vim.importance(X[:, :1], y > 0, learner="fast").to_frame()["ci_high"][0] == 0.5


def test_the_split_interval_comes_from_the_same_fits(graded, tmp_path):
    X, y, options, result = graded
    columns = ["estimate", "se", "ci_low", "ci_high", "p_value"]
    expected = vim.importance(X, y, inference="split", **options).to_frame(0.9)[columns]
    result.save(tmp_path / "result.vim")
    table = vim.load(tmp_path / "result.vim").to_frame(0.9, adjust="holm", details=True)
    pd.testing.assert_frame_equal(table, result.to_frame(0.9, adjust="holm", details=True))
    assert_allclose(table[[f"split_{name}" for name in columns]], expected)
    assert_allclose(table["p_unadjusted"], result.to_frame()["p_value"])


@pytest.mark.parametrize("measure", [AUC(), Brier(), Deviance(), R2()], ids=str)
def test_regret_is_the_loss_when_outcomes_are_drawn_from_the_mean(measure):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 200_000))
    mean, prediction = expit(a + b - 1), expit(0.8 * a - 1)
    sample = Sample.of(1.0 * (rng.random(len(a)) < mean), np.ones(len(a)), 0 * a, BINARY)
    lost = measure.evaluate(sample, mean) - measure.evaluate(sample, prediction)
    assert measure.regret(sample, mean, prediction) == pytest.approx(lost.value, abs=3 * lost.se)


def test_a_large_effect_in_a_few_rows_is_found():
    _, X, noise = correlated(300)
    X[:, 0] = np.arange(300) < 4
    table = vim.importance(X, 6 * X[:, 0] + X[:, 1] + noise, [0], **LINE).to_frame()
    assert table["p_value"][0] < 0.005


def test_a_skewed_outcomes_largest_rows_do_not_hide_an_effect():
    _, X, noise = correlated(500)
    size = np.exp(1.2 * X[:, 1])
    result = vim.importance(X, size * (1 + 0.3 * noise) + 0.25 * X[:, 0], [0], **FAST)
    assert line(result).statistic > 3.3


def test_the_upper_limit_allows_for_an_effect_that_the_learner_misses():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 7))
    y = X[:, 1] + 0.15 * X[:, 0] * X[:, 2:].sum(axis=1) + rng.normal(size=500)
    row = vim.importance(X, y, [0], **LINE).to_frame().iloc[0]
    assert row["estimate"] < 0.01 and 0 < row["ci_low"] < 0.1125 / 2.1125 < row["ci_high"]


def test_a_useless_markers_auc_is_bounded_about_as_by_its_own_ranking():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 10)), np.arange(400) % 2
    table = vim.importance(X, y, baseline=[], learner=LogisticRegression(), repeats=1).to_frame()
    assert table["ci_high"].mean() < 5 * (4 / 400 / 12) ** 0.5


def test_only_unsteady_rows_get_further_draws_of_the_folds():
    _, X, noise = correlated(300)
    y, options = X[:, 0] + 2 * noise, {"learner": KNeighborsRegressor(), "n_jobs": 1}
    auto, once = (
        pd.concat(
            vim.importance(X, y, [0, 1], repeats=repeats, random_state=seed, **options)
            .to_frame(details=True)
            .set_index("feature")
            for seed in range(8)
        )
        for repeats in ("auto", 1)
    )
    assert (auto.loc[1, "draws"] > 1).all()
    assert auto.loc[1, "estimate"].std() < 0.8 * once.loc[1, "estimate"].std()
    steady = vim.importance(X, 3 * X[:, 0] + noise, [0], learner=LinearRegression())
    assert steady.settings["repeats"] == 1
    alone = vim.importance(X, y, [1], random_state=7, **options).to_frame()
    assert_allclose(alone[["estimate", "ci_high"]], auto[["estimate", "ci_high"]].tail(1))


def test_a_measures_draws_do_not_depend_on_the_other_measures():
    _, X, noise = correlated(300)
    y, options = X[:, 0] + noise > 0, {"learner": KNeighborsRegressor(15), "n_jobs": 1}
    both = vim.importance(X, y, measure=["accuracy", "brier"], **options).to_frame(details=True)
    assert both.groupby("feature")["draws"].nunique().max() > 1
    for name, own in both.groupby("measure"):
        alone = vim.importance(X, y, measure=name, **options).to_frame()
        assert_allclose(own[["estimate", "ci_high"]], alone[["estimate", "ci_high"]])


def test_a_sharp_proxy_that_helps_the_learner_is_not_called_important():
    found = []
    for seed in range(4):
        rng, X, noise = correlated(500, seed)
        mean = 3.0 * (X[:, 0] > 0.3) * (X[:, 2] < 0.5) + X[:, 1]
        X[:, 3] = mean + 0.1 * rng.normal(size=500)
        result = vim.importance(X, mean + noise, [3], **FAST)
        is_named = any("The residuals follow 3" in note for note in result.notes)
        found.append(result.to_frame(details=True).assign(is_named=is_named))
    table = pd.concat(found)
    assert table["is_named"].any() and (table["p_no_allowance"][table["is_named"]] < 0.001).all()
    assert (table["estimate"] > 2 * table["se"]).all() and (table["p_value"] > 0.05).all()
