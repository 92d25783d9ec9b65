"""No preset loses to the regression that users already run. ``benchmarks`` has the full suite."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import KFold, TimeSeriesSplit

import superlearner as sl
import vim
from benchmarks.shapes import sample
from superlearner.learners import Additive, Boosting, Dense, Forest, Kernel, Linear, Network
from superlearner.survival import Cox

SEEDS = (0, 1)


def losses(preset, shape, seed, rows=400):
    """The preset's test loss, and that of least squares or logistic regression."""
    (X, y), (new, truth) = sample(shape, rows, seed)
    coded = pd.get_dummies(pd.concat([X, new]), dtype=float)
    coded = (coded - coded[:rows].mean()) / coded.std()
    if y.dtype.kind == "f":
        ours = sl.SuperLearnerRegressor(preset).fit(X, y).predict(new)
        theirs = LinearRegression().fit(coded[:rows], y).predict(coded[rows:])
        return [mean_squared_error(truth, one) for one in (ours, theirs)]
    ours = sl.SuperLearnerClassifier(preset).fit(X, y).predict_proba(new)
    logistic = LogisticRegression(alpha=0, solver="newton-cholesky").fit(coded[:rows], y)
    return [log_loss(truth, one) for one in (ours, logistic.predict_proba(coded[rows:]))]


@pytest.mark.parametrize("preset", ["fast", "default"])
@pytest.mark.parametrize(
    "shape",
    [
        "difference",
        "dense",
        "trend",
        "large_rows",
        "categories",
        "collinear",
        "logistic_difference",
        "logistic_trend",
    ],
)
def test_a_preset_keeps_up_with_plain_regression(preset, shape):
    ours, theirs = np.mean([losses(preset, shape, seed) for seed in SEEDS], axis=0)
    assert ours < 1.1 * theirs


@pytest.mark.parametrize("shape", ["difference", "trend", "logistic_trend"])
def test_the_thorough_preset_does_too(shape):
    ours, theirs = losses("thorough", shape, 0)
    assert ours < 1.1 * theirs


@pytest.mark.parametrize(
    ("shape", "rows", "noise"),
    [("periodic", 400, 1), ("seasons", 400, 0.49), ("categories", 3000, 0.01)],
)
def test_cycles_and_many_levels_are_learned_down_to_the_noise(shape, rows, noise):
    assert losses("fast", shape, 0, rows)[0] < 1.25 * noise


def test_many_levels_are_learned_beside_a_curve_that_follows_them():
    rng = np.random.default_rng(0)
    level, effects = rng.integers(0, 200, 4000), rng.normal(size=(2, 200))
    X = pd.DataFrame(
        {"level": pd.Categorical(level), "x": effects[0, level] + rng.normal(size=4000)}
    )
    mean = effects[1, level] + 2 * np.sin(X["x"])
    model = Additive().fit(X[:2000], (mean + rng.normal(0, 0.1, 4000))[:2000])
    assert mean_squared_error(mean[2000:], model.predict(X[2000:])) < 0.005


@pytest.mark.parametrize("shape", ["tree", "ratio"])
def test_the_default_keeps_up_with_boosting(shape):
    ours = theirs = 0
    for seed in SEEDS:
        (X, y), (new, truth) = sample(shape, 400, seed)
        ours += mean_squared_error(truth, sl.SuperLearnerRegressor().fit(X, y).predict(new))
        theirs += mean_squared_error(truth, HistGradientBoostingRegressor().fit(X, y).predict(new))
    assert ours < 1.1 * theirs


@pytest.mark.parametrize("shape", ["difference", "dense"])
def test_a_noisy_copy_of_the_signal_is_not_called_important(shape):
    (X, y), _ = sample(shape, 400, 0)
    row = vim.importance(X, y, ["copy"], learner="fast").to_frame().iloc[0]
    assert abs(row["estimate"]) < 0.02 and row["p_value"] > 0.05


LEARNERS = [Linear(), Dense(), Additive(), Boosting(), Forest(), Kernel(), Network()]


@pytest.mark.parametrize("learner", LEARNERS, ids=repr)
def test_a_straight_trend_continues_through_zero(learner):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, (500, 1))
    model = learner.fit(x, 35 - 3 * x[:, 0] + rng.normal(0, 0.5, 500))
    assert_allclose(model.predict([[-20], [30]]), [95, -55], atol=4)


@pytest.mark.parametrize("learner", LEARNERS[2:], ids=repr)
def test_a_trend_that_levels_off_does_not(learner):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, (500, 1))
    model = learner.fit(x, np.minimum(x[:, 0], 6) + rng.normal(0, 0.2, 500))
    assert_allclose(model.predict([[1000]]), 6, atol=0.6)


@pytest.mark.parametrize("wild", [30, 999])
@pytest.mark.parametrize("preset", ["fast", "default"])
def test_one_wild_value_does_not_decide_the_weights_or_the_importance(preset, wild):
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(2, 300, 4))
    y = X @ [1, 0.5, 0, 0] + rng.normal(0, 0.5, 300)
    X[0, 0] = wild
    found = sl.SuperLearnerRegressor(preset).fit(X, y).predict(new)
    assert mean_squared_error(new @ [1, 0.5, 0, 0], found) < 0.06
    assert vim.importance(X, y, [0], learner=preset).to_frame()["estimate"].iloc[0] > 0.5


def test_a_validation_period_past_the_training_rows_is_extrapolated():
    (X, y), (new, truth) = sample("trend", 300, 0)
    split = [(np.arange(300), np.arange(300, 400))]
    model = sl.SuperLearnerRegressor("fast", cv=split)
    assert model.fit(pd.concat([X, new[:100]]), np.r_[y, truth[:100]]).cv_risk_.min() < 1.5


@pytest.mark.parametrize("seed", [4, 6])
def test_a_count_is_not_carried_up_an_exponential(seed):
    rng = np.random.default_rng(seed)
    X = np.exp(rng.normal(size=(1800, 3)))
    mean = 1 + 2 * X[:, 0]
    model = sl.SuperLearnerRegressor(outcome_type="count").fit(X[:300], rng.poisson(mean[:300]))
    assert model.predict(X[300:]).max() < 2 * mean.max()


def test_a_heavy_tail_is_not_followed_where_its_effect_has_ended():
    rng = np.random.default_rng(1)
    X = rng.standard_t(2, (3200, 3))
    mean = 2 * np.tanh(X[:, 0]) + np.clip(X[:, 1], -3, 3)
    model = sl.SuperLearnerRegressor().fit(X[:200], mean[:200] + rng.normal(size=200))
    assert mean_squared_error(mean[200:], model.predict(X[200:])) < 0.3


@pytest.mark.parametrize("seed", [8, 9])
def test_one_measurement_in_two_units_gets_no_huge_slopes(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1600, 4))
    X[:, 1] = np.round(2.54 * X[:, 0], 3)
    y = X[:, 0] + rng.normal(size=1600)
    model = sl.SuperLearnerRegressor("fast").fit(X[:100], y[:100])
    assert_allclose(model.predict([[1, np.nan, 0, 0], [1, 2.5, 0, 0]]), 1, atol=0.7)


def test_clusters_are_not_taken_for_cycles():
    rng, cluster = np.random.default_rng(0), np.arange(600) // 10
    X, y = rng.normal(size=(60, 3))[cluster], rng.normal(size=60)[cluster] + rng.normal(size=600)
    model = sl.SuperLearnerRegressor([Additive()]).fit(X, y, groups=cluster)
    assert "Waves" not in str(model.__getstate__()["document"])


def test_an_outcome_that_crowds_towards_zero_stays_above_it():
    rng = np.random.default_rng(0)
    x = rng.exponential(size=(500, 1))
    model = sl.SuperLearnerRegressor().fit(x, x[:, 0] * rng.gamma(20, 1, 500))
    assert 0 <= model.predict([[-5]])[0] < 3


@pytest.mark.parametrize("columns", [5, 150])
def test_dense_is_the_ridge_that_generalised_cross_validation_prefers(columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, columns))
    y = X @ rng.normal(size=columns) + rng.normal(0, 3, 100)
    Z, fits = (X - X.mean(axis=0)) / X.std(axis=0), {}
    for share in np.logspace(-12, 2, 57):
        penalty = share * np.linalg.norm(Z, 2) ** 2
        hat = Z @ np.linalg.solve(Z.T @ Z + penalty * np.eye(columns), Z.T) + 1 / 100
        if (spare := 100 - np.trace(hat)) > 10:
            fits[np.sum((y - hat @ y) ** 2) / spare**2 * (1.1 if share < 1e-5 else 1)] = hat @ y
    assert_allclose(Dense().fit(X, y).predict(X), fits[min(fits)], atol=1e-4)


def test_engineered_columns_let_trees_split_on_a_ratio():
    (X, y), (new, truth) = sample("ratio", 1000, 0)
    plain, engineered = (
        mean_squared_error(truth, Boosting(engineer=flag).fit(X, y).predict(new)) - 1
        for flag in (False, True)
    )
    assert engineered < 0.7 * plain


@pytest.mark.parametrize("kind", ["continuous", "count", "binary", "multiclass"])
def test_the_network_learns_a_product(kind):
    rng = np.random.default_rng(0)
    X, new = rng.uniform(-2, 2, (2, 1500, 3))
    signal, truth = X[:, 0] * X[:, 1], new[:, 0] * new[:, 1]
    if kind in ("continuous", "count"):
        y = rng.poisson(np.exp(signal / 2))
        model = sl.SuperLearnerRegressor([Network()], cv=2, outcome_type=kind).fit(X, y)
        assert np.mean((model.predict(new) - np.exp(truth / 2)) ** 2) < 0.1
    else:
        cuts = [0] if kind == "binary" else [-0.5, 0.5]
        model = Network().fit(X, np.array(list("abc"))[np.digitize(signal, cuts)])
        assert np.mean(model.predict_proba(new).argmax(axis=1) == np.digitize(truth, cuts)) > 0.9


@pytest.mark.parametrize("shape", ["difference", "trend", "dense", "cycle"])
@pytest.mark.parametrize("preset", ["fast", "default"])
def test_a_survival_preset_keeps_up_with_the_cox_model(shape, preset):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1400, 150 if shape == "dense" else 3))
    if shape == "difference":
        risk, X[:, 1] = X[:, 1].copy(), X[:, 1] + 300 * X[:, 0]
    elif shape == "trend":
        X[:, 0] = np.r_[rng.random(400), 1 + rng.random(1000)]
        risk = 2 * X[:, 0] - 2
    else:
        risk = X.sum(axis=1) / 8 if shape == "dense" else 1.5 * np.sin(9 * X[:, 0])
    time, end = rng.exponential(np.exp(-risk[:400])), rng.exponential(4, 400)
    y, truth = sl.censored(np.minimum(time, end), time < end), np.exp(-0.5 * np.exp(risk[400:]))

    def brier(learners):
        model = sl.SuperLearnerSurvival(learners, censoring_learners=None).fit(X[:400], y)
        found = model.predict_survival(X[400:], [0.5])[:, 0]
        return np.mean((found - truth) ** 2 + truth * (1 - truth))

    assert brier(preset) < (0.9 if shape in ("dense", "cycle") else 1.05) * brier([Cox(0)])


def test_a_booster_predicts_by_the_mean_of_its_folds_models():
    (X, y), _ = sample("friedman", 200, 0)
    model = sl.SuperLearnerRegressor([Boosting()], "discrete", KFold(4)).fit(X, y)
    (name,) = model.predict_learners(X)
    # Each fold's model again, as the one split of a table with nine more rows to validate.
    parts = [
        sl.SuperLearnerRegressor([Boosting()], cv=[(train, 200 + np.arange(9))], random_state=k)
        .fit(pd.concat([X, X[:9] + 1e-3], ignore_index=True), np.r_[y, y[:9]])
        .oof_predictions_[name][200:]
        for k, (train, _) in enumerate(KFold(4).split(X))
    ]
    assert_allclose(model.predict(X[:9] + 1e-3), np.mean(parts, axis=0))


def test_folds_that_leave_rows_untrained_get_a_refit():
    x = np.arange(300.0)[:, None]
    model = sl.SuperLearnerRegressor([Boosting()], cv=TimeSeriesSplit(3))
    assert model.fit(x, 5.0 * (x[:, 0] > 260) + np.cos(x[:, 0])).predict([[290]]) > 3


def test_recombining_rebuilds_the_folds_models():
    (X, y), _ = sample("linear", 150, 0)
    learners = {"linear": Linear(), "boosting": Boosting(), "kernel": Kernel()}
    y = y + 0.4 * np.sign(X["x0"] * X["x1"])
    direct = sl.SuperLearnerRegressor(learners).fit(X, y)
    single = sl.SuperLearnerRegressor(learners, "discrete").fit(X, y)
    with pytest.raises(ValueError, match="gives weight to.*(boosting|kernel)"):
        single.recombine("least_squares")
    again = pickle.loads(pickle.dumps(single)).recombine("least_squares", X, y)
    assert_array_equal(again.predict(X), direct.predict(X))


@pytest.mark.parametrize("inner", [None, 3])
def test_a_benchmark_judges_the_averaged_models_without_their_rows_outcomes(inner):
    (X, y), _ = sample("friedman", 200, 0)
    splits, changed = list(KFold(4).split(X)), np.r_[y[:50][::-1], y[50:]]
    model = sl.SuperLearnerRegressor([Boosting()], cv=inner)
    first, second = (
        sl.benchmark(model, X, one, cv=splits).predictions.iloc[:, 0] for one in (y, changed)
    )
    assert_array_equal(first[:50], second[:50])
    refit = sl.benchmark(model.set_params(cv=2), X, y, cv=splits).predictions.iloc[:, 0]
    assert np.abs(first - refit).max() > 0.1


@pytest.mark.parametrize("kind", ["continuous", "binary", "multiclass", "censored"])
def test_the_learners_predictions_mix_to_the_ensembles(kind):
    (X, y), (new, _) = sample("friedman", 200, 0)
    new = new[:7]
    if kind == "continuous":
        model = sl.SuperLearnerRegressor().fit(X, y)
        expected = model.predict(new)
    elif kind == "censored":
        model = sl.SuperLearnerSurvival("fast").fit(X, sl.censored(y.round() + 9, y < 20))
        expected = model.predict_survival(new)
    else:
        classes = np.digitize(y, [14] if kind == "binary" else [12, 17])
        model = sl.SuperLearnerClassifier().fit(X, classes)
        expected = model.predict_proba(new)[:, 1 if kind == "binary" else slice(None)]
    found, weights = model.predict_learners(new), model.weights_[model.weights_ > 0]
    assert found.index.equals(new.index)
    assert list(found.columns.unique(0)) == list(weights.index)
    assert_allclose(sum(weight * found[name] for name, weight in weights.items()), expected)
