"""An answer depends on its question alone."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.feature_selection import SelectFdr, f_regression
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline

import vim
from superlearner import SuperLearnerRegressor, SuperLearnerSurvival, benchmark, censored, screen
from superlearner.learners import CorrelationScreener, FixedScreener
from superlearner.measures import AUC, CIndex
from superlearner.survival import Cox
from tests.cases.common import NUMBERS, QUICK, N, noise, row

pytestmark = pytest.mark.filterwarnings("ignore::vim.InferenceWarning")


@pytest.mark.parametrize("learner", ["default", LogisticRegression()], ids=["default", "logistic"])
def test_the_place_of_a_column_changes_nothing(learner):
    rng, X, _ = noise(range(20), 60)
    clusters = np.repeat(np.arange(60), 10)
    X = X.iloc[clusters].reset_index(drop=True).assign(x=rng.normal(size=600))
    y = X["x"] + rng.logistic(size=600) > 0
    last, first = (row(own, y, clusters=clusters, learner=learner) for own in (X, X.iloc[:, ::-1]))
    assert_allclose(first, last, 1e-3)


def test_people_of_one_cluster_with_the_same_answers_each_count():
    """A survey like NHANES: few, large clusters, three coarse features and a rare outcome."""
    rng, n = np.random.default_rng(1), 8000
    X = pd.DataFrame(
        {"x": rng.integers(0, 4, n), "race": rng.integers(0, 4, n), "sex": np.arange(n) % 2}
    )
    y, weight = 0.6 * X["x"] + rng.logistic(size=n) > 3, rng.uniform(1, 3, n)
    options = {"sample_weight": weight, "learner": LogisticRegression()}
    clustered, independent = row(X, y, clusters=np.arange(n) % 31, **options), row(X, y, **options)
    assert clustered["se"] == pytest.approx(independent["se"], rel=0.3)


def correlated():
    _, X, e = noise("abcd")
    X["c"] += X["b"]
    return X, np.sin(2 * X["a"]) + X["b"] ** 2 + X["c"] / 4 + e


@pytest.mark.parametrize("analyse", [vim.importance, vim.predictiveness])
def test_a_row_is_the_same_beside_a_group_of_all_the_other_columns(analyse):
    alone, beside = (
        analyse(*correlated(), groups, baseline=["b"], **QUICK).to_frame()
        for groups in ({"c": ["c"]}, {"c": ["c"], "rest": ["a", "c", "d"]})
    )
    pd.testing.assert_frame_equal(beside[:1], alone, check_exact=True)


def test_adding_a_feature_to_all_the_others_is_leaving_it_out():
    added = row(*correlated(), "a", baseline=["b", "c", "d"])
    assert_allclose(added, row(*correlated(), "a"))


def followed():
    rng, X, _ = noise("xz")
    time, end = rng.exponential(np.exp(-X["x"])), rng.uniform(0, 4, N)
    return X, censored(np.minimum(time, end), time <= end)


@pytest.mark.parametrize("sampled", [False, True])
def test_a_horizon_is_the_same_beside_other_horizons_and_measures(sampled):
    X, y = followed()
    options = QUICK | {"event_learner": Cox(), "censoring_learner": Cox()}
    options["sampling"] = vim.TwoPhase(np.arange(N) % 5 > 0, 0.8) if sampled else None
    table = vim.importance(X, y, ["x"], measure=[CIndex(), AUC(horizon=[2, 0.5, 0.1])], **options)
    assert table.to_frame()["horizon"][1:].tolist() == [2, 0.5, 0.1]
    for place, measure in ((0, CIndex()), (2, AUC(horizon=0.5))):
        assert_allclose(
            table.to_frame()[NUMBERS].iloc[place], row(X, y, measure=measure, **options)
        )


def test_a_benchmarks_horizon_is_the_same_beside_others():
    model = SuperLearnerSurvival([Cox(0)])
    alone, beside = (benchmark(model, *followed(), AUC(horizon=t), cv=3) for t in (0.5, [0.5, 2]))
    assert_allclose(beside.to_frame()["estimate"][:3], alone.to_frame()["estimate"])


def test_sampled_shapley_values_ignore_the_order_of_players_and_other_baselines():
    _, X, e = noise("abcdefg")
    y, options = X["a"] + X["b"] * X["c"] + e, QUICK | {"learner": Ridge(), "max_subsets": 32}
    first = vim.shapley(X, y, **options).to_frame().set_index("feature")
    baselines = {"g": ["g"], "nothing": []}
    other = vim.shapley(X.iloc[:, ::-1], y, baseline=baselines, **options).to_frame()
    assert_allclose(other[6:].set_index("feature").loc[first.index, NUMBERS], first[NUMBERS], 1e-6)


def test_an_ensembles_own_settings_are_honoured():
    rng, X, e = noise()
    X["x"] = rng.integers(0, 12, N)
    y = 2 * rng.normal(size=12)[X["x"]] + e
    line = [LinearRegression()]
    coded = row(X, y, learner=SuperLearnerRegressor(line, categorical=["x"], random_state=4))
    assert_allclose(coded, row(X, y, learner=line, categorical=["x"], random_state=4))
    assert coded["estimate"] > 0.6

    shares = np.clip(X["z"], 0, 1)
    bounded = vim.importance(X, shares, ["x"], learner=SuperLearnerRegressor(line, bounds=(0, 1)))
    assert bounded.predictions["all features"].agg(["min", "max"]).tolist() == [0, 1]

    counts = rng.poisson(np.exp(X["z"]))
    poisson = row(X, counts, "z", learner=SuperLearnerRegressor("fast", "poisson"))
    assert_allclose(poisson, row(X, counts, "z", outcome_type="count"))

    models = {"plain": SuperLearnerRegressor(line)}
    models["coded"] = SuperLearnerRegressor(line, categorical=["x"])
    assert benchmark(models, X, y).compare("coded", "plain")["estimate"][0] > 0.4


@pytest.mark.filterwarnings("ignore:No features were selected")
@pytest.mark.parametrize(
    "learner",
    [
        screen(FixedScreener(["x"]), [Ridge()]),
        screen(CorrelationScreener(p_value=1e-6), [Ridge()]),
        make_pipeline(SelectFdr(f_regression, alpha=1e-6), Ridge()),
    ],
)
def test_a_model_that_keeps_no_column_is_the_mean(learner):
    _, X, e = noise("xz")
    found = row(X, X["x"] + e, learner=learner)
    assert abs(found["reduced"]) < 0.02 and found["estimate"] == pytest.approx(0.5, abs=0.1)


def test_a_survival_model_that_keeps_no_column_is_kaplan_meier():
    X, y = followed()
    learners = screen(CorrelationScreener(p_value=1e-300), [Cox()])
    curves = SuperLearnerSurvival(learners, censoring_learners=None).fit(X, y).predict_survival(X)
    assert not np.ptp(curves, axis=0).any() and curves[0, 0] > 0.9 > 0.4 > curves[0, -1]


def test_no_warning_contradicts_the_table():
    rng, X, _ = noise("xz", 6000)
    y = rng.random(6000) < 1 / (1 + np.exp(2 - X["x"] / 2))
    with warnings.catch_warnings(action="error"):
        assert row(X, y, measure="brier", learner=LogisticRegression())["p_value"] < 0.01
    with pytest.warns(vim.InferenceWarning, match="no better than none"):
        row(X[["z"]], y, "z", measure="brier", learner=LogisticRegression())
