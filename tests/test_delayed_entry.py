"""Importance for the population before truncation, and beyond a landmark."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import vim
from superlearner import LearnerWarning, SuperLearnerSurvival, censored, competing
from superlearner.data.folds import splits_of
from superlearner.learners import Linear
from superlearner.measures import AUC, Brier
from superlearner.survival import Cox, KaplanMeier
from vim.inputs.options import Options
from vim.inputs.study import read_study

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
QUICK = {"learner": Linear(), "event_learner": Cox(0), "censoring_learner": Cox(0), "repeats": 1}


def target(X, y, horizon, **options):
    study = read_study(X, y, Options(measure=Brier(horizon=horizon), **QUICK | options)).parts[0]
    return study.targets(study.periods[0], splits_of(np.arange(len(X)) % 2), 0)[0]


def truncated(n, seed=0, other=0.0):
    """High risks are seldom seen: over half of those with ``a`` = 1 have an event before entry."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.integers(0, 2, n), "b": rng.normal(size=n)})
    own = np.where(X["a"], 1.2, 0.2)
    time, cause = rng.exponential(1 / (own + other)), 1 + (rng.random(n) > own / (own + other))
    entry = rng.uniform(-0.5, 2, n).clip(0)
    end = entry + rng.exponential(2 * np.exp(0.3 * X["b"]))
    seen = entry < time
    y = competing(np.minimum(time, end), cause * (time <= end), entry)[seen]
    risks = [rate / (rate + other) * -np.expm1(-rate - other) for rate in (0.2, 1.2)]
    return X[seen].reset_index(drop=True), y, np.array(risks)


@pytest.mark.parametrize("other", [0.0, 0.3])
def test_estimates_are_for_the_population_before_truncation(other):
    X, y, risks = truncated(12_000, other=other)
    result = vim.importance(X, y, measure=Brier(horizon=1), positive=1, cv=2, **QUICK)
    real, seen = result.contrasts[0], X["a"].mean()
    assert abs(real.difference.value - risks.var()) < 3 * real.difference.se
    assert abs(real.full.value + np.mean(risks * (1 - risks))) < 3 * real.full.se
    assert abs(real.reduced.value + risks.mean() * (1 - risks.mean())) < 3 * real.reduced.se
    among_the_seen = risks @ [1 - seen, seen]
    assert abs(real.reduced.value + among_the_seen * (1 - among_the_seen)) > 3 * real.reduced.se
    assert list(result.to_frame()["p_value"] < 0.01) == [True, False]
    hidden = float(re.search(r"about (\d+)%", str(result))[1]) / 100
    assert hidden == pytest.approx(1 - len(X) / 12_000, abs=0.03)
    assert "before delayed entry" in result.methods()


def test_the_weights_correction_removes_the_first_order_error_of_a_wrong_curve():
    """The population has as many with ``a`` = 1 as without, whatever is seen."""
    X, y, _ = truncated(30_000)
    factor, tilt, _ = target(X, y, 1, event_learner=Cox(1500)).scorings()[0].reweighting
    plain, corrected = (np.average(X["a"], weights=w) for w in (factor, factor * (1 + tilt)))
    assert abs(plain - 0.5) > 0.03 and abs(corrected - 0.5) < 0.012


def test_without_features_the_pseudo_outcomes_mean_is_the_product_limit_estimate():
    X, y, _ = truncated(2000)
    (scoring,) = target(
        X, y, 1, event_learner=KaplanMeier(), censoring_learner=KaplanMeier()
    ).scorings()
    events = y["time"][y["event"] & (y["time"] <= 1)]
    at_risk = np.array([np.sum((y["entry"] < t) & (y["time"] >= t)) for t in events])
    assert scoring.y.mean() == pytest.approx(1 - np.prod(1 - 1 / at_risk), abs=0.005)
    greenwood = np.prod(1 - 1 / at_risk) * np.sum(1 / at_risk / (at_risk - 1)) ** 0.5
    assert scoring.y.std() / len(y) ** 0.5 == pytest.approx(greenwood, rel=0.1)


def test_a_folds_outcomes_change_neither_the_outcomes_nor_the_weights_that_train_its_model():
    X, y, _ = truncated(900)
    # Times are few, so that every one stays on the grid, and are exchanged within the fold.
    time, entry = np.minimum(np.ceil(y["time"] * 4), 12), np.floor(y["entry"] * 4)
    order = np.arange(len(y))
    order[::2] = np.random.default_rng(0).permutation(order[::2])
    outcomes = [censored(time[own], y["event"][own], entry[own]) for own in (slice(None), order)]
    first, second = (target(X, one, 4).regressand() for one in outcomes)
    for one, other in zip(first.for_split(0), second.for_split(0), strict=True):
        assert_array_equal(one[1::2], other[1::2])
    assert not np.allclose(first.for_split(1)[1][::2], second.for_split(1)[1][::2])


def by_age(n=1500):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n, 2)), columns=["a", "b"])
    age, entry = 85 * rng.weibull(8, n) * np.exp(-X["a"] / 12), rng.uniform(50, 75, n)
    seen, end = (entry < age).to_numpy(), entry + 20
    return X[seen], censored(np.minimum(age, end), age <= end, entry)[seen]


def test_unseen_early_times_are_refused_with_a_landmark_that_works(monkeypatch):
    X, y = by_age()
    options = QUICK | {"measure": AUC(horizon=80), "cv": 2}
    with monkeypatch.context() as patch, pytest.raises(ValueError, match="nobody is") as refusal:
        patch.setattr("superlearner.crossfit.tasks.run_tasks", lambda *_: pytest.fail("fitted"))
        vim.importance(X, y, **options)
    landmark = float(re.search(r"landmark=([\d.]*\d)", str(refusal.value))[1])
    assert 50 < landmark < 51
    result = vim.importance(X, y, landmark=landmark, **options)
    assert list(result.to_frame()["p_value"] < 0.01) == [True, False]
    assert f"followed past time {landmark:g}" in result.description
    age = pd.Series(y["entry"], X.index)
    for column in (age.round(1), age.where(X.index % 20 > 0), age // 5):
        with pytest.raises(ValueError, match="'age' gives the time of entry"):
            vim.importance(X.assign(age=column), y, landmark=landmark, **options)


def test_a_gap_in_the_middle_of_follow_up_is_refused_too():
    X, y, _ = truncated(800)
    shift = 30 * (np.arange(len(y)) % 2)
    y = censored(y["time"] + shift, y["event"], y["entry"] + shift)
    with pytest.raises(
        ValueError, match="too few are under observation until time 30.*landmark=30"
    ):
        vim.importance(X, y, measure=AUC(horizon=31), **QUICK)


def test_a_landmark_past_every_entry_is_the_ordinary_analysis_of_those_who_reach_it():
    X, y = by_age()
    options = QUICK | {"measure": AUC(horizon=85), "cv": 2}
    found = vim.importance(X, y, landmark=75, **options)
    ordinary = censored(y["time"], y["event"])
    expected = vim.importance(X, ordinary, sample_weight=y["time"] > 75, **options)
    assert_allclose(*(one.to_frame()[["estimate", "ci_high"]] for one in (found, expected)), 1e-6)
    assert f"{np.sum(y['time'] > 75):,} rows (of {len(y):,})" in found.description
    for outcome, landmark, message in ((y, 200, "below the last event"), (X["a"], 1, "censored")):
        with pytest.raises(ValueError, match=message):
            vim.importance(X, outcome, landmark=landmark)


@pytest.mark.parametrize("causes", [1, 2])
def test_one_event_among_the_first_rows_does_not_sink_the_ensembles_curves(causes):
    X, y = by_age(700)
    cause = y["event"] * (1 + np.arange(len(y)) % causes)
    time, entry, model = y["time"].copy(), y["entry"].copy(), SuperLearnerSurvival("fast", cv=3)
    expected = model.fit(X, competing(time, cause, entry)).predict_survival(X, [80], given=60)
    time[0], cause[0], entry[0] = 31, 1, 30
    with pytest.warns(LearnerWarning, match="Predict with given=5"):
        model.fit(X, competing(time, cause, entry))
    assert np.abs(model.predict_survival(X, [80], given=60) - expected).mean() < 0.03
    assert model.predict_survival(X, [40]).mean() > 0.7


def test_a_horizon_that_counts_from_the_landmark_is_refused():
    with pytest.raises(ValueError, match="for 10 past the landmark, use 70"):
        vim.importance(*by_age(), landmark=60, measure=AUC(horizon=10))
