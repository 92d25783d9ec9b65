import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from sklearn.linear_model import LinearRegression
from sklearn.metrics import log_loss

from superlearner import SuperLearnerClassifier, SuperLearnerRegressor
from superlearner.data.record import read_data
from superlearner.learners import Additive, Boosting, Forest, Kernel, Linear, training
from superlearner.learners.encoded_fold import Link
from superlearner.learners.guided import Guided
from superlearner.learners.training import Rows, Training


def predictions(learner, X, y, new, columns=None, weight=None, guided=False):
    """One fit's predictions of new rows, of shape (rows, variants, outputs)."""
    data = read_data(X, y, weight)
    rows = np.arange(len(data))
    fold = Training(
        data.table, rows, data.outcome.values, data.weight, None, data.outcome.family, 0, guided
    )
    model = learner.learn(fold, columns or data.table.all_columns)
    return model.predict(Rows(read_data(new, np.arange(len(new))).table, np.arange(len(new))))


@pytest.mark.parametrize(
    ("learner", "signal", "error"),
    [
        (Linear(), lambda X: X[:, 0] - 2 * X[:, 1], 0.005),
        (Additive(), lambda X: np.sin(2 * X[:, 0]) + X[:, 1] ** 2, 0.02),
        (Additive(), lambda X: 2.0 * (np.abs(X[:, 0]) > 1) + X[:, 1] * X[:, 2], 0.02),
        (Kernel(), lambda X: np.sin(X[:, 0] + X[:, 1]) * X[:, 2], 0.12),
        (Boosting(), lambda X: 2.0 * ((X[:, 0] > 0) & (X[:, 1] > 1)), 0.06),
        (Forest(50), lambda X: 2.0 * ((X[:, 0] > 0) & (X[:, 1] > 1)), 0.06),
    ],
)
def test_each_learner_finds_its_kind_of_signal_among_noise(learner, signal, error):
    rng = np.random.default_rng(0)
    X, new = rng.uniform(-2, 2, (2, 1000, 12))
    found = predictions(learner, X, signal(X) + rng.normal(0, 0.5, 1000), new)[:, -1, 0]
    assert np.mean((found - signal(new)) ** 2) < error


def test_with_much_data_ridge_is_weighted_least_squares():
    rng = np.random.default_rng(0)
    X, weight = rng.normal(size=(3000, 3)), rng.exponential(size=3000)
    y = X @ [1, 2, 3] + X[:, 0] ** 2
    expected = LinearRegression().fit(X, y, weight).predict(X)
    assert_allclose(predictions(Linear(), X, y, X, weight=weight)[:, 0, 0], expected, atol=0.02)


def test_screening_keeps_a_column_that_matters_only_beside_another():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 1000))
    y = X[:, 0].copy()
    X[:, 0] += X[:, 1]  # Column 1 is unrelated to y, but removes the noise from column 0.
    assert np.mean((predictions(Linear(), X, y, X)[:, -1, 0] - y) ** 2) < 0.01


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_change_nothing(unit):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + rng.normal(0, 0.3, 300)
    expected = SuperLearnerRegressor().fit(X, y).predict(X)
    scaled = SuperLearnerRegressor().fit(X * unit, y / unit).predict(X * unit)
    assert_allclose(scaled * unit, expected, atol=1e-3)


def test_merging_identical_rows_reproduces_the_plain_fit(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 4, (8000, 3)).astype(float)
    y = rng.random(8000) < expit(X[:, 0] - 0.5 * X[:, 1] - 3)
    merged = predictions(Linear(), X, y, X)
    monkeypatch.setattr(training, "_is_coarse", lambda sample: False)
    assert_allclose(merged, predictions(Linear(), X, y, X), rtol=0.02)


def test_rare_risks_stay_calibrated():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 3, (100_000, 2))
    risk = np.array([0.0005, 0.005, 0.05])[X[:, 0]]
    y = rng.random(len(X)) < risk
    predicted = SuperLearnerClassifier().fit(X, y).predict_proba(X)[:, 1]
    assert_allclose(np.bincount(X[:, 0], predicted), np.bincount(X[:, 0], y), rtol=0.25)


@pytest.mark.parametrize("learner", [Linear(), Additive(), Kernel(), Boosting(), Forest(30)])
def test_multiclass_probabilities_approach_the_truth(learner):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 3))
    logits = np.outer(X[:, 0], [-1, 0, 1, 0]) + np.outer(X[:, 1], [0, 0, 0, 1])
    y = np.array(list("abcd"))[(logits + rng.gumbel(size=logits.shape)).argmax(axis=1)]
    errors = np.abs(predictions(learner, X, y, X) - softmax(logits, axis=1)[:, None])
    assert errors.mean(axis=(0, 2)).min() < 0.065


def test_a_column_with_many_levels_is_learned_without_overfitting():
    rng = np.random.default_rng(0)
    effects, level = rng.normal(size=300), rng.integers(0, 300, 8000)
    X = pd.DataFrame({"useful": level, "useless": rng.integers(0, 3000, 8000)}, dtype="category")
    y = effects[level] + rng.normal(size=8000)
    model = SuperLearnerRegressor().fit(X[:6000], y[:6000])
    assert np.mean((model.predict(X[6000:]) - effects[level[6000:]]) ** 2) < 0.13


@pytest.mark.parametrize("binary", [False, True])
def test_a_guided_model_never_reads_the_left_out_column(binary):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3))
    X[:, 0] += X[:, 1]
    y = 2 * X[:, 0] + X[:, 2] ** 2 + rng.normal(size=2000)
    y = y > 1 if binary else y
    found = predictions(Guided(), X, y, X, (1, 2), guided=True)
    assert_allclose(predictions(Guided(), X, y, X * [-5, 1, 1], (1, 2), guided=True), found)
    mean = 2 * X[:, 1] + X[:, 2] ** 2
    truth = expit(1.7 * (mean - 1) / 5**0.5) if binary else mean
    assert np.mean((found[:, 0, 0] - truth) ** 2) < 0.02 * truth.var()


@pytest.mark.parametrize("seed", range(6))
def test_heavy_tailed_counts_do_not_derail_a_logistic_fit(seed):
    rng = np.random.default_rng(seed)
    X = np.floor(np.exp(2 * rng.normal(size=(2000, 8))) * (rng.random((2000, 8)) < 0.3))
    y = rng.random(2000) < expit(np.log1p(X) @ [3, -3, 2, -2, 1, 0, 0, 0] - 3)
    for found in predictions(Additive(), X, y, X)[:, :, 0].T:
        assert log_loss(y, found) < 0.6 * log_loss(y, np.full(2000, y.mean()))


def test_bins_from_a_sample_keep_a_rare_value_that_it_lacks(monkeypatch):
    X = np.random.default_rng(0).normal(size=(42_000, 2))
    X[:, 1] = 0
    X[1:300:3, 1] = 1  # The sample takes every third row.
    given = (Boosting(), X, X[:, 0] + 10 * X[:, 1], np.array([[0.0, 0], [0, 1]]))
    found, bin_rows = predictions(*given), xgboost.QuantileDMatrix
    monkeypatch.setattr(xgboost, "QuantileDMatrix", lambda X, ref=None, **k: bin_rows(X, **k))
    assert_allclose(found, predictions(*given), rtol=0.05, atol=0.1)
    assert found[1, -1, 0] > 5


def test_a_heavy_row_never_trains_the_trees_that_it_is_held_back_to_judge(monkeypatch):
    rng, given = np.random.default_rng(0), []
    X, weight = rng.normal(size=(600, 3)), rng.choice([1.0, 6.0], 600, p=[0.8, 0.2])
    set_info = xgboost.QuantileDMatrix.set_info

    def spy(matrix, **info):
        given.extend([info["weight"]] * (info.get("weight") is not None))
        set_info(matrix, **info)

    monkeypatch.setattr(xgboost.QuantileDMatrix, "set_info", spy)
    predictions(Boosting(), X, rng.normal(size=600), X, weight=weight)
    assert np.unique((given[0] / given[0].max()).round(6)) == pytest.approx([0, 1 / 6, 1], abs=1e-5)


@pytest.mark.parametrize("kind, y", [("binary", [[1.0]]), ("multiclass", [[1.0, 0.0]])])
def test_an_extreme_fit_has_no_negative_loss(kind, y):
    assert Link(kind).losses(np.array(y), 5000 * np.array(y)) == pytest.approx(0)


def test_a_lone_wild_value_is_held_only_if_its_outcome_is_ordinary():
    X = np.random.default_rng(0).normal(size=(200, 2))
    y, new = X[:, 0] + X[:, 1] / 10, np.array([[-1.0, 0], [1, 0], [500, 0]])
    X[0, 0] = 999
    assert_allclose(Linear().fit(X, y).predict(new[:2]), [-1, 1], atol=0.1)
    y[0] = 999
    assert_allclose(Linear().fit(X, y).predict(new), [-1, 1, 500], 0.05)
