"""Competing risks: the curves, their pseudo-outcomes, and analyses of one cause."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import superlearner
import vim
from superlearner import SuperLearnerSurvival, benchmark, censored, competing, validate
from superlearner.data.censoring import read_censored
from superlearner.data.curves import by_cause, marginal_curves
from superlearner.data.follow_up import thinned
from superlearner.data.grid import Grid
from superlearner.data.pseudo_outcomes import pseudo_outcomes
from superlearner.learners import Linear
from superlearner.measures import AUC, MSE, R2, Brier, NetBenefit, RestrictedMSE
from superlearner.survival import Cox, KaplanMeier, survival_library

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
REFERENCE = json.loads((Path(__file__).parent / "reference" / "competing.json").read_text())
QUICK = {"learner": Linear(), "event_learner": Cox(0), "censoring_learner": Cox(0), "repeats": 1}
NAMES = np.array(["alive", "relapse", "death"])


def hazards(X):
    return 0.5 * np.exp(0.8 * np.asarray(X)[:, 0]), 0.5 * np.exp(np.asarray(X)[:, 1])


def incidence(X, times, cause=1):
    own = hazards(X)
    return (own[cause - 1] / sum(own))[:, None] * -np.expm1(-np.outer(sum(own), times))


def cohort(n=600, seed=0, follow_up=2.0):
    """``a`` acts on the first cause, ``b`` on the second, and ``c`` only on censoring."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=list("abc"))
    own, other = hazards(X)
    time, cause = rng.exponential(1 / (own + other)), 1 + (rng.random(n) > own / (own + other))
    end = rng.exponential(follow_up * np.exp(-0.5 * X["a"] - 0.5 * X["c"]))
    return X, np.minimum(time, end), cause * (time <= end)


def alone(learner):
    return SuperLearnerSurvival([learner], cv=2, censoring_learners=None)


def naive_incidences(time, cause, weight, times, entry=-1.0):
    survival, found = 1.0, np.zeros((cause.max(), len(times)))
    for t in np.unique(time[cause > 0]):
        at_risk = weight @ ((time >= t) & (entry < t))
        chances = np.bincount(cause, weight * (time == t))[1:] / at_risk
        found += np.outer(survival * chances, times >= t)
        survival *= 1 - chances.sum()
    return found


@pytest.mark.parametrize("causes", [1, 2, 4])
@pytest.mark.parametrize("shape", ["few", "day 365", "heavy censoring", "weights", "late", "years"])
def test_curves_without_features_are_aalen_and_johansens_at_every_time(shape, causes):
    rng = np.random.default_rng(causes)
    n = 130 if shape == "few" else 1500
    time, cause = 30 + rng.exponential(900, n), rng.integers(1, causes + 1, n)
    end, weight, entry = rng.uniform(50, 4000, n), np.ones(n), np.zeros(n)
    if shape == "day 365":
        time[rng.random(n) < 0.3] = 365
    if shape == "heavy censoring":
        end = rng.exponential(400, n)
    if shape == "weights":
        weight = rng.lognormal(0, 1.5, n)
    time, cause = np.minimum(time, end), cause * (time <= end)
    time = np.ceil(time / 365) if shape == "years" else time
    if shape == "late":
        entry = time * rng.random(n) * (rng.random(n) < 0.9)
    model = alone(Cox()).fit(np.ones((n, 1)), competing(time, cause, entry), weight)
    times = np.r_[0, time, time * (1 - 1e-6), 1e5]
    expected = naive_incidences(time, cause, weight, times, entry)
    found = np.vstack([model.predict_incidence([[1]], times, k + 1) for k in range(causes)])
    assert_allclose(found, expected, atol=1e-9 if shape == "years" else 0.02)
    assert_allclose(model.predict_survival([[1]], times)[0], 1 - expected.sum(axis=0), atol=0.02)
    assert np.all(found[expected == 0] < 1e-12)
    assert len(model.times_) < 160


def test_curves_after_delayed_entry_are_those_of_r():
    data = pd.DataFrame(REFERENCE["data"])
    y = competing(data["time"], data["cause"], data["entry"])
    model, times = alone(KaplanMeier()).fit(data[["risk"]], y), REFERENCE["times"]
    found = [model.predict_survival(data[["risk"]], times)[0]]
    found += [model.predict_incidence(data[["risk"]], times, cause)[0] for cause in (1, 2)]
    assert_allclose(np.transpose(found), REFERENCE["late_states"], atol=0.01)


@pytest.mark.parametrize("name", [*survival_library(), "classifier"])
def test_each_learners_incidences_never_fall_sum_to_one_and_near_the_truth(name):
    X, time, cause = cohort(1500)
    learner = survival_library().get(name, LogisticRegression())
    model, times = alone(learner).fit(X, competing(time, cause)), np.linspace(0, 1.5, 40)
    new = 0.8 * X[:200]
    curves = np.array([model.predict_incidence(new, times, k) for k in (1, 2)])
    assert curves.min() >= 0 and np.diff(curves).min() >= 0
    assert_allclose(curves.sum(axis=0) + model.predict_survival(new, times), 1, atol=1e-12)
    errors = np.abs(curves - [incidence(new, times, k) for k in (1, 2)]).mean()
    assert errors > 0.08 if name == "kaplan_meier" else errors < 0.05


def test_the_weights_minimise_the_brier_score_of_the_incidences():
    X, time, cause = cohort(400, follow_up=1e9)
    model = SuperLearnerSurvival([KaplanMeier(), Cox(300), Cox(0)], cv=3)
    model.fit(X, competing(time, cause))
    happened = np.hstack([(time[:, None] <= model.times_) * (cause == k)[:, None] for k in (1, 2)])
    errors = [model.oof_predictions_[name].to_numpy() - happened for name in model.weights_.index]
    assert_allclose(model.cv_risk_, np.mean(np.square(errors), axis=(1, 2)))
    tried = np.random.default_rng(0).dirichlet(np.ones(3) / 3, 60)
    risks = [np.mean(np.tensordot(own, errors, 1) ** 2) for own in (model.weights_, *tried)]
    assert np.argmin(risks) == 0


@pytest.mark.parametrize("wrong", ["event", "censoring", "both"])
def test_pseudo_outcomes_are_unbiased_if_either_curve_is_right(wrong):
    X, time, cause = cohort(60_000, follow_up=1.2)
    y = read_censored(competing(time, cause)).values
    grid = Grid.of(y, [1.0])
    curves = 1 - np.hstack([incidence(X, grid.times, k) for k in (1, 2)])
    followed = np.exp(-np.outer(np.exp(0.5 * X["a"] + 0.5 * X["c"]) / 1.2, grid.centres))
    marginal = marginal_curves(y, np.ones(len(y)), grid, 2)
    used = (
        marginal[0] if wrong != "censoring" else curves,
        marginal[1] if wrong != "event" else followed,
    )
    errors = by_cause(pseudo_outcomes(y, grid, *used) - curves, grid)[X["a"] > 0, 0, -1]
    z = abs(errors.mean()) / errors.std() * len(errors) ** 0.5
    assert z > 8 if wrong == "both" else z < 3


def test_one_cause_gives_every_ordinary_result():
    X, time, cause = cohort(300)
    outcomes = censored(time, cause > 0), competing(time, NAMES[1 * (cause > 0)], censored="alive")
    models = [SuperLearnerSurvival("fast", cv=3).fit(X, y) for y in outcomes]
    assert_array_equal(*(model.predict_survival(X) for model in models))
    assert_allclose(
        models[1].predict_incidence(X, cause="relapse"), 1 - models[0].predict_survival(X)
    )
    for analyse in (
        lambda y: vim.importance(X, y, ["a"], measure=["auc", "c_index"], **QUICK),
        lambda y: benchmark(Cox(0), X, y, ["auc", "integrated_brier"], cv=2),
        lambda y: validate(
            models[0], X, y, "brier", event_learner=Cox(0), censoring_learner=Cox(0)
        ),
    ):
        assert_array_equal(*(analyse(y).to_frame()[["estimate", "ci_high"]] for y in outcomes))


@pytest.mark.parametrize("kind", ["uncensored", "censored"])
def test_measures_are_riskregressions(kind):
    data, prefix = pd.DataFrame(REFERENCE["data"]), "whole_" * (kind == "uncensored")
    y = competing(data[f"{prefix}time"], data[f"{prefix}cause"])
    found = validate(data["risk"], None, y, ["auc", "brier"], horizon=3.005, positive=1).published()
    for (_, row), name in zip(found.iterrows(), ("AUC", "Brier"), strict=True):
        expected = REFERENCE[kind][name.lower()]
        reach = 1e-10 if kind == "uncensored" else expected["se"] / 2
        assert row["estimate"] == pytest.approx(expected[name], abs=reach)
        assert row["se"] == pytest.approx(expected["se"], rel=0.002 if prefix else 0.1)


def test_without_censoring_a_cause_is_a_binary_outcome_and_its_time_lost_a_continuous_one():
    X, time, cause = cohort(400, follow_up=1e9)
    time = np.ceil(time * 10) / 10
    y, is_case = competing(time, cause), (cause == 2) & (time <= 1)
    folds = [(np.flatnonzero(X.index % 3 != k), np.flatnonzero(X.index % 3 == k)) for k in range(3)]
    options = {"learner": Linear(), "cv": folds, "inference": "paired"}
    measures = [AUC(), Brier(), R2(), NetBenefit(0.3)]
    timed = [AUC(horizon=1), Brier(horizon=1), R2(horizon=1), NetBenefit(0.3, horizon=1)]
    found = vim.importance(X, y, measure=timed, positive=2, **options)
    expected = vim.importance(X, is_case, measure=measures, **options)
    assert_allclose(*(one.to_frame()[["estimate", "se"]] for one in (found, expected)), atol=1e-9)
    assert f"including the {np.sum((cause == 1) & (time <= 1))} who had another" in str(found)
    assert "non-case" in found.methods()

    guess, lost = X["b"] / 10 + 0.8, is_case * (1 - time)
    supplied = {"reduced": np.full(400, 0.8), "inference": "paired"}
    found = vim.importance_from_predictions(
        y, guess, measure=RestrictedMSE(horizon=1), positive=2, **supplied
    )
    expected = vim.importance_from_predictions(1 - lost, guess, measure=MSE(), **supplied)
    assert_allclose(*(one.to_frame()[["estimate", "se"]] for one in (found, expected)))


def test_importance_is_for_the_incidence_which_a_competing_causes_feature_changes():
    X, time, cause = cohort(5000)
    y = competing(time, NAMES[cause], censored="alive")
    table = vim.importance(X, y, measure=Brier(horizon=1), positive="Relapse", **QUICK).to_frame()
    draws = np.random.default_rng(1).normal(size=(2, 400_000, 2))
    other = [np.where(np.arange(2) == k, draws[1], draws[0]) for k in (0, 1)]
    truths = [np.mean((incidence(draws[0], [1]) - incidence(one, [1])) ** 2) / 2 for one in other]
    assert np.all(np.abs(table["estimate"] - [*truths, 0]) < 3 * table["se"])
    assert list(table["p_value"] < 0.01) == [True, True, False]


def test_shapley_values_and_trajectories_take_a_cause():
    X, time, cause = cohort(1200)
    options = QUICK | {"measure": AUC(horizon=1), "positive": 2, "cv": 2}
    y, (visit, person) = competing(time, cause), np.divmod(np.arange(1200), 600)
    assert vim.shapley(X, y, **options).to_frame()["estimate"].idxmax() == 1
    result = vim.trajectory(X, y, ["b"], time=visit, clusters=person, **options)
    assert (result.to_frame()["ci_low"] > 0.05).all()


def test_benchmark_and_validate_score_the_named_cause(tmp_path):
    (X, time, cause), (new, later, ended) = cohort(800), cohort(800, 1, follow_up=1e9)
    y = competing(time, NAMES[cause], censored="alive")
    model = alone(Cox(0)).fit(X, y)
    model.save(tmp_path / "model.sl")
    model = pickle.loads(pickle.dumps(superlearner.load(tmp_path / "model.sl")))
    outcome = competing(later, NAMES[ended], censored=None)
    for code, name in ((1, "relapse"), (2, "death")):
        risk = model.predict_incidence(new, [1], name)[:, 0]
        result = validate(model, new, outcome, "brier", horizon=1, positive=name)
        expected = np.mean((risk - (ended == code) * (later <= 1)) ** 2)
        assert result.published()["estimate"].item() == pytest.approx(expected)
        predicted = benchmark(Cox(0), X, y, "auc", 2, positive=name, horizon=1).predictions
        assert np.abs(predicted.to_numpy() - incidence(X, [1], code)).mean() < 0.05
    assert "competing event" in result.report()


def test_a_score_matches_causes_by_label():
    X, time, cause = cohort(300, follow_up=1e9)
    model, only = alone(Cox(0)).fit(X, competing(time, cause)), cause == 2
    errors = [
        model.predict_incidence(X[only], cause=k) - (k == 2) * (time[only, None] <= model.times_)
        for k in (1, 2)
    ]
    found = model.score(X[only], competing(time[only], cause[only]))
    assert found == pytest.approx(-np.mean(np.square(errors)))
    with pytest.raises(ValueError, match="Build y as for fit"):
        model.score(X, censored(time, cause > 0))


def test_a_sample_of_many_rows_keeps_a_rare_cause():
    event = np.repeat([0, 1, 2], [30_000, 50, 20_000])
    weight = thinned(event, np.ones(len(event)), 4000, 0)
    assert np.all(weight[event == 1] == 1) and 3700 < np.count_nonzero(weight) < 4300
    assert_allclose(np.bincount(event, weight), np.bincount(event), 0.06)


@pytest.mark.parametrize(
    "spell, none",
    [
        (lambda cause: cause * 1.0, 0),
        (lambda cause: pd.Categorical(cause), 0),
        (lambda cause: cause.astype(str), 0),
        (lambda cause: cause + 7, 7),
        (lambda cause: np.array([None, "a", "b"])[cause], ""),
        (lambda cause: np.array(["none", "A1", "A2"])[cause], "None"),
    ],
)
def test_causes_may_be_spelled_in_any_way_and_survive_slicing(spell, none):
    _, time, cause = cohort(50)
    y = competing(pd.Series(time, 100 + np.arange(50)), spell(cause), censored=none)
    assert_array_equal(read_censored(pickle.loads(pickle.dumps(y))[5:]).values["event"], cause[5:])


def test_mistakes_get_one_error_before_any_fitting(monkeypatch):
    X, time, cause = cohort(200)
    y, rare = competing(time, cause), competing(time, np.where(X.index < 3, 3, cause))
    monkeypatch.setattr("superlearner.crossfit.tasks.run_tasks", lambda *_: pytest.fail("fitted"))
    for call, message in [
        (lambda: SuperLearnerSurvival().fit(X, rare), "only 3 events of cause 3"),
        (lambda: vim.importance(X, rare, positive=3), "only 3 events of cause 3"),
        (lambda: validate(X["a"], X, rare, positive=3), "only 3 events of cause 3"),
        (
            lambda: vim.importance(X, y, positive=1, measure=AUC(horizon=0.02)),
            r"only \d events of cause 1 by",
        ),
        (lambda: vim.importance(X, y), "there are 2: 1, 2. Name it with positive="),
        (lambda: benchmark(Cox(), X, y), "Name it with positive="),
        (lambda: vim.importance(X, y, positive=0), "the causes are 1, 2"),
        (lambda: competing(time, NAMES[cause]), "with censored="),
        (lambda: vim.importance(X, competing(time, X.index % 30)), "29 causes"),
        (lambda: vim.importance(X, competing(time, pd.Series(cause).mask(X.index < 2))), "missing"),
        (lambda: Cox().fit(X, y), "use SuperLearnerSurvival"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_plots_show_the_named_cause():
    X, time, cause = cohort(500)
    model = alone(Cox(0)).fit(X, competing(time, cause))
    times, drawn = model.plot_incidence(X[:1], 2).lines[0].get_data()
    assert_allclose(drawn, model.predict_incidence(X[:1], times, 2)[0])
    assert model.plot_calibration(1.0, cause=2).lines
    with pytest.raises(ValueError, match="Name one of 1, 2"):
        model.predict_incidence(X)


@pytest.mark.parametrize("is_tied", [False, True])
@pytest.mark.parametrize("is_given", [False, True])
def test_medians_and_restricted_means_are_those_of_the_curves(is_tied, is_given):
    X, time, cause = cohort(400)
    time = np.minimum(np.ceil(time * 5) / 5 if is_tied else time, 2)
    model, new = alone(Cox(0)).fit(X, competing(time, cause * (time < 2))), 2 * X[:30]
    given = np.linspace(0, 1.3, 30) if is_given else None
    times = (np.arange(30_000) + 0.5) / 10_000
    survival, risk = model.predict_survival(new, times), model.predict_incidence(new, times, 2)
    if is_given:
        reached = np.diag(model.predict_survival(new, given))[:, None]
        reached = np.where(reached > 1e-6, reached, np.nan)
        earlier = np.diag(model.predict_incidence(new, given, 2))[:, None]
        survival, risk = np.minimum(survival / reached, 1), np.maximum(risk - earlier, 0) / reached
    assert_allclose(model.predict_survival(new, times, given), survival, atol=1e-9)
    assert_allclose(model.predict_incidence(new, times, 2, given), risk, atol=1e-9)
    median = np.where(survival[:, -1] > 0.5, np.inf, times[(survival <= 0.5).argmax(axis=1)])
    median[np.isnan(survival[:, 0])] = np.nan
    assert 0 < np.isinf(median).sum() < 30
    assert_allclose(model.predict_median(new, given), median, atol=2e-4)
    for horizon in (0.9, 3):
        areas = [own[:, times < horizon].sum(axis=1) / 10_000 for own in (survival, risk)]
        assert_allclose(model.predict_restricted_mean(new, horizon, given), areas[0], atol=2e-4)
        assert_allclose(model.predict_time_lost(new, horizon, 2, given), areas[1], atol=2e-4)
    with pytest.raises(ValueError, match="nothing past the last event"):
        model.predict_median(new, given=2.5)


def test_validate_never_scores_another_cause_than_the_one_named():
    X, time, cause = cohort(300, follow_up=1e9)
    y, options = competing(time, cause), {"measure": "brier", "horizon": 1, "positive": 1}
    model, piped = alone(Cox(0)).fit(X, y), make_pipeline(StandardScaler(), alone(Cox(0))).fit(X, y)
    found = validate({"plain": model, "piped": piped}, X, y, **options).to_frame()["estimate"]
    assert found[0] == pytest.approx(found[1])
    with pytest.raises(ValueError, match="give the outcome's causes too"):
        validate(model, X, censored(time, cause == 1))
    with pytest.raises(ValueError, match="names the cause '1', but the causes are 2"):
        validate(alone(Cox(0)).fit(X, competing(time, cause // 2 * 2)), X, y, **options)
    assert np.isfinite(model.score(X, competing(time, np.where(X.index < 3, 3, cause))))
    assert model.predict_survival(X, [], given=0.1).shape == (300, 0)


def test_codes_without_a_zero_warn_that_nobody_is_censored():
    with pytest.warns(UserWarning, match="No row has the cause 0"):
        assert competing([1, 2, 3], [1, 2, 3])["event"].all()
