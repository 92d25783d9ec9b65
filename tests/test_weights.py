import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit, logit, softmax
from sklearn.metrics import roc_auc_score

from superlearner import ensemble_weights
from tests.reference import load

REFERENCE = load("weights")
METHODS = {"CC_LS": "least_squares", "NNLS": "nnls", "CC_nloglik": "logit", "AUC": "auc"}
CASES = [case for case in REFERENCE["cases"] if case["method"] in METHODS]


def risk(method, Z, y, weights, w=None):
    if method == "auc":
        return 1 - roc_auc_score(y, Z @ weights, sample_weight=w)
    if method in ("least_squares", "nnls"):
        return np.average((y - Z @ weights) ** 2, weights=w)
    if method == "poisson":
        return np.average(Z @ weights - y * np.log(Z @ weights), weights=w)
    if Z.ndim == 3:
        mixed = np.einsum("nlk,l->nk", np.log(Z) if method == "logit" else Z, weights)
        p = softmax(mixed, axis=1) if method == "logit" else mixed
        return np.average(-np.log(p[np.arange(len(y)), y]), weights=w)
    p = expit(logit(Z) @ weights) if method == "logit" else Z @ weights
    return np.average(-np.log(np.where(y == 1, p, 1 - p)), weights=w)


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['data']}-{case['method']}")
def test_reference(case):
    data, method, correct = (
        REFERENCE["data"][case["data"]],
        METHODS[case["method"]],
        case["correct"],
    )
    Z, y, w = np.array(data["Z"]), np.array(data["y"]), data["obs_weights"]
    weights = ensemble_weights(Z, y, method=method, sample_weight=w, clip=0.001)
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1)
    if correct["weights"] is None:  # No non-negative fit exists, so the convex one stands in.
        assert_allclose(weights, ensemble_weights(Z, y))
        return
    found = risk(method, np.clip(Z, 0.001, 0.999) if method == "logit" else Z, y, weights, w)
    if method == "auc":  # The reference is the best point that a search found.
        assert found <= correct["risk"] + 1e-6
    else:
        assert found == pytest.approx(correct["risk"], rel=1e-6, abs=1e-6)
    if correct["unique"]:
        assert_allclose(weights, correct["weights"], atol=1e-4)


def problem(method, n, learners, classes=2, seed=0):
    rng = np.random.default_rng(seed)
    noise = np.linspace(0.5, 1.5, learners)
    if classes > 2:
        truth = rng.normal(size=(n, classes))
        Z = softmax(
            truth[:, None] + noise[:, None] * rng.normal(size=(n, learners, classes)), axis=2
        )
        return Z, (truth + rng.gumbel(size=truth.shape)).argmax(axis=1)
    truth = rng.normal(size=n)
    Z = truth[:, None] + noise * rng.normal(size=(n, learners))
    if method == "least_squares":
        return Z, truth + rng.normal(size=n)
    if method == "poisson":
        return np.exp(Z), rng.poisson(np.exp(truth))
    shift = 6 * (n > 10_000)  # Rare events.
    return expit(Z - shift), (rng.random(n) < expit(truth - shift)).astype(int)


@pytest.mark.parametrize(
    ("method", "classes"),
    [
        ("least_squares", 2),
        ("log_loss", 2),
        ("logit", 2),
        ("poisson", 2),
        ("log_loss", 4),
        ("logit", 4),
    ],
)
def test_weighted_optimum_matches_a_general_optimiser(method, classes):
    Z, y = problem(method, 300, 5, classes)
    w = np.random.default_rng(1).exponential(size=300)
    expected = minimize(
        lambda a: risk(method, Z, y, a, w),
        np.full(5, 0.2),
        bounds=[(0, 1)] * 5,
        constraints={"type": "eq", "fun": lambda a: a.sum() - 1},
        tol=1e-13,
    )
    assert_allclose(ensemble_weights(Z, y, method, w), expected.x, atol=1e-4)


@pytest.mark.parametrize("method", ["least_squares", "log_loss", "logit"])
@pytest.mark.parametrize(("n", "learners"), [(20, 5), (20, 200), (2000, 200), (1_000_000, 4)])
def test_no_move_towards_any_learner_lowers_the_risk(method, n, learners):
    Z, y = problem(method, n, learners)
    weights = ensemble_weights(Z, y, method, clip=1e-12)
    best = risk(method, Z, y, weights)
    for corner in np.eye(learners):
        assert risk(method, Z, y, weights + 1e-3 * (corner - weights)) > best * (1 - 1e-9)


@pytest.mark.parametrize("method", ["least_squares", "nnls", "poisson"])
@pytest.mark.parametrize("unit", [1e-6, 1e4, 1e9])
def test_weights_do_not_depend_on_the_unit_of_y(method, unit):
    Z, y = problem("poisson", 200, 5)
    assert_allclose(
        ensemble_weights(Z * unit, y * unit, method), ensemble_weights(Z, y, method), atol=1e-7
    )


def test_a_wild_or_a_perfect_learner_does_not_upset_the_solver():
    Z, y = problem("least_squares", 200, 4)
    wild = ensemble_weights(np.column_stack([Z, np.full(200, 1e12)]), y)
    assert (
        np.mean((y - np.column_stack([Z, np.full(200, 1e12)]) @ wild) ** 2)
        <= risk("nnls", Z, y, ensemble_weights(Z, y)) + 1e-9
    )
    assert_allclose(ensemble_weights(np.column_stack([Z, y]), y), [0, 0, 0, 0, 1], atol=1e-8)


def test_discrete_picks_the_least_weighted_error():
    Z, y = np.array([[0.0, 1.0], [0.0, 1.0], [0.0, 1.0]]), [0, 0, 1]
    assert list(ensemble_weights(Z, y, "discrete")) == [1, 0]
    assert list(ensemble_weights(Z, y, "discrete", [1, 1, 5])) == [0, 1]


@pytest.mark.parametrize(
    ("Z", "y", "method", "message"),
    [
        ([[np.nan, 1], [0, 1]], [0, 1], "least_squares", "finite predictions"),
        ([[0.2, 0.3], [0.4, 0.1]], [1, 2], "logit", "coded 0 to 1"),
        ([[2, 0.3], [0.4, 0.1]], [1, 0], "log_loss", "probabilities"),
        ([[0.2, 0.3], [0.4, 0.1]], [1, 0], "best", "does not suit"),
    ],
)
def test_bad_input(Z, y, method, message):
    with pytest.raises(ValueError, match=message):
        ensemble_weights(Z, y, method)
