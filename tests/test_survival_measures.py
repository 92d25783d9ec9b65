"""One-step survival measures, against the reference numbers and naive recomputation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import ndtr

from superlearner import censored
from superlearner.data.censoring import read_censored
from superlearner.data.curves import kaplan_meier, marginal_curves
from superlearner.data.grid import Grid
from superlearner.data.pseudo_outcomes import pseudo_outcomes
from superlearner.measures import (
    AUC,
    R2,
    Accuracy,
    Brier,
    CIndex,
    IntegratedBrier,
    RestrictedMSE,
    Sample,
)
from tests.reference import load

REFERENCE = load("survival")
DATA = {name: np.array(values, float) for name, values in REFERENCE["data"].items()}
MEASURES = {
    "auc": AUC(),
    "brier": Brier(),
    "r_squared": R2(),
    "accuracy": Accuracy(),
    "c_index": CIndex(),
    "survival_time_mse": RestrictedMSE(),
}


def rows_of(time, event):
    return read_censored(censored(time, event)).values


def evaluate(measure, curves, grid, prediction, weight=None):
    weight = np.ones(len(curves)) if weight is None else weight
    y, family = measure.outcome(curves, grid)
    return measure.evaluate(Sample.of(y, weight, np.zeros(len(y)), family), prediction)


def reference_curves(tau):
    """The grid, the fitted curves and the completed ones. The reference has a column for time 0."""
    y = rows_of(DATA["time"], DATA["event"])
    times = np.unique(np.r_[DATA["grid"][(DATA["grid"] > 0) & (DATA["grid"] <= tau)], tau])
    columns = np.searchsorted(DATA["grid"], times, "right") - 1
    before = np.searchsorted(DATA["grid"], times) - 1
    grid, S = Grid.at(times, y), DATA["S"][:, columns]
    return grid, S, pseudo_outcomes(y, grid, S, DATA["G"][:, before])


def test_curve_influence_matches_the_reference():
    _, S, curves = reference_curves(DATA["grid"][-1])
    assert_allclose(curves - S, np.array(REFERENCE["curve_influence"])[:, 1:], atol=1e-9)


@pytest.mark.parametrize("case", REFERENCE["cases"], ids=lambda c: c["measure"] + c["prediction"])
def test_measures_match_the_reference(case):
    measure, prediction = MEASURES[case["measure"]], DATA[case["prediction"]]
    grid, S, curves = reference_curves(case["tau"])
    correct, n = case["correct"], len(S)
    assert_allclose(evaluate(measure, curves, grid, prediction).value, correct["one_step"], 1e-9)
    assert_allclose(evaluate(measure, S, grid, prediction).value, correct["plug_in"], 1e-9)
    # The reference's influence is at the plug-in: that of a completed row of negligible weight.
    weight = np.repeat([1, 1e-13], n)
    both = evaluate(measure, np.vstack([S, curves]), grid, np.tile(prediction, 2), weight)
    assert_allclose(both.contributions[n:] * n / 1e-13, correct["influence"], atol=1e-9)


def uncensored(time, horizon):
    y = rows_of(time, np.ones(len(time)))
    grid = Grid.of(y, [horizon])
    return grid, pseudo_outcomes(y, grid, np.ones((1, len(grid))), np.ones((1, len(grid))))


@pytest.mark.parametrize(("n", "digits", "error"), [(300, 1, 1e-12), (1500, 9, 2e-4)])
def test_c_index_counts_pairs_as_harrell_does(n, digits, error):
    """Exactly when times are few, and to second order on 64 quantiles."""
    rng = np.random.default_rng(0)
    risk = rng.normal(size=n).round(1)
    time, weight = rng.exponential(np.exp(-risk)).round(digits), rng.uniform(0.5, 2, n)
    pairs = ((time[:, None] < time) & (time[:, None] <= 2)) * np.outer(weight, weight)
    expected = (pairs * (1 + np.sign(risk[:, None] - risk)) / 2).sum() / pairs.sum()
    grid, curves = uncensored(time, 2)
    assert evaluate(CIndex(), curves, grid, risk, weight).value == pytest.approx(
        expected, abs=error
    )


def test_time_based_losses_equal_their_definitions():
    time = np.random.default_rng(1).integers(0, 9, 200).astype(float)
    grid, curves = uncensored(time, 5.5)
    squared = evaluate(RestrictedMSE(), curves, grid, np.full(200, 3.0)).value
    assert squared == pytest.approx(-np.mean((np.minimum(time, 5.5) - 3) ** 2))
    moments = np.arange(0.25, 5.5, 0.5)
    integrated = evaluate(IntegratedBrier(), curves, grid, np.full(curves.shape, 0.7)).value
    assert integrated == pytest.approx(-np.mean(((time[:, None] > moments) - 0.7) ** 2))


def test_completion_by_marginal_curves_averages_to_kaplan_meier():
    rng = np.random.default_rng(2)
    y, weight = rows_of(rng.integers(0, 12, 300), rng.random(300) < 0.6), rng.uniform(1, 3, 300)
    grid = Grid.of(y, [8])
    followed = marginal_curves(y, weight, grid)[1]
    wrong = np.linspace(0.9, 0.1, len(grid))[None]
    mean = np.average(pseudo_outcomes(y, grid, wrong, followed), axis=0, weights=weight)
    assert_allclose(mean, kaplan_meier(y, weight, grid.times))


@pytest.mark.parametrize(("event", "lost"), [(1, 0), (0, 1), (0, 0)])
def test_completion_needs_one_right_curve_even_on_a_coarse_grid(event, lost):
    rng = np.random.default_rng(3)
    x = rng.choice([-1.0, 1.0], 100_000)
    T, C = np.exp(0.7 * x + rng.normal(size=(2, len(x))) + [[0], [0.3]])
    y = rows_of(np.minimum(T, C), T <= C)
    grid = Grid.of(y, [1.0], most=24)
    S = ndtr(event * 0.7 * x[:, None] - np.log(grid.times))
    G = ndtr(lost * 0.7 * x[:, None] + 0.3 - np.log(grid.centres))
    bias = np.mean(pseudo_outcomes(y, grid, S, G)[:, -1] - (T > 1))
    assert (abs(bias) < 0.004) if event or lost else (abs(bias) > 0.03)


def test_a_grid_is_small_and_holds_horizons_and_tied_times():
    rng = np.random.default_rng(4)
    time = np.r_[rng.exponential(size=5000), np.full(500, 0.77)]
    grid = Grid.of(rows_of(time, np.arange(5500) < 4000), [0.3, 2.0])
    assert len(grid) <= 66 and grid.times[-1] == 2 and {0.3, 0.77} <= set(grid.times)
    assert_array_equal(Grid.of(rows_of([0, 2, 2, 5], [1, 1, 1, 0])).times, [0, 2])
