"""The survival learners and their ensemble."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import ndtr
from sklearn.base import BaseEstimator, clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from superlearner import (
    LearnerWarning,
    SuperLearnerRegressor,
    SuperLearnerSurvival,
    benchmark,
    censored,
    ensemble_weights,
    screen,
)
from superlearner.data.censoring import read_censored
from superlearner.data.curves import marginal_curves
from superlearner.data.grid import Grid
from superlearner.data.pseudo_outcomes import pseudo_outcomes
from superlearner.learners import CorrelationScreener, Mean
from superlearner.measures import AUC, Brier
from superlearner.survival import (
    AcceleratedFailure,
    BoostedCox,
    Cox,
    Hazard,
    KaplanMeier,
    SurvivalForest,
)
from tests.reference import load


def cohort(n=300, seed=0, dependence=0.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    T = np.exp(0.8 * X[:, 0] + rng.normal(size=n))
    C = np.exp(0.4 + dependence * X[:, 0] + rng.normal(size=n))
    return X, censored(np.minimum(T, C), T <= C)


def truth(X, times):
    return ndtr(0.8 * X[:, :1] - np.log(times))


def ensemble(learners="fast", **options):
    return SuperLearnerSurvival(learners, **{"n_jobs": 1, "censoring_learners": None} | options)


@pytest.mark.parametrize(
    ("name", "learner", "weighted", "late"),
    [
        ("cox", Cox(penalty=0), False, False),
        ("cox_weighted_late", Cox(penalty=0), True, True),
        ("kaplan_meier", KaplanMeier(), True, True),
        *(
            (k, AcceleratedFailure(k, 0), True, False)
            for k in ("lognormal", "loglogistic", "weibull")
        ),
    ],
)
def test_classical_models_agree_with_r(name, learner, weighted, late):
    reference = load("survival_models")
    data = pd.DataFrame(reference["data"])
    y = censored(data["time"], data["event"], data["entry"] if late else None)
    model = ensemble([learner]).fit(data[["a", "b"]], y, data["w"] if weighted else None)
    curves = model.predict_survival(pd.DataFrame(reference["new"]), reference["times"])
    assert_allclose(curves, np.broadcast_to(reference[name], curves.shape), atol=1e-6)


LEARNERS = [
    Cox(),
    AcceleratedFailure(),
    BoostedCox(),
    SurvivalForest(30, 15),
    Hazard(LogisticRegression()),
]


@pytest.mark.parametrize("learner", LEARNERS, ids=lambda one: type(one).__name__)
def test_every_learner_allows_for_delayed_entry(learner):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(2500, 2))
    T = np.exp(0.8 * X[:, 0] + rng.normal(size=2500))
    entry = rng.uniform(0, 1.5, 2500) * (rng.random(2500) < 0.8)
    seen, times, errors = entry < T, np.array([0.5, 1, 2]), []
    for start in (entry[seen], None):
        model = ensemble([learner], cv=2).fit(X[seen], censored(T[seen], T[seen] > 0, start))
        errors.append(model.predict_survival(X, times) - truth(X, times))
    assert abs(errors[0].mean()) < 0.03 < 0.09 < errors[1].mean()
    assert errors[0].std() < truth(X, times).std(axis=0).min() / 2


def test_both_ensembles_find_their_curves_when_censoring_depends_on_the_features():
    X, y = cohort(2000, dependence=1.0)
    learners = [KaplanMeier(), AcceleratedFailure(penalty=0)]
    model, times = ensemble(learners, censoring_learners=learners).fit(X, y), np.array([0.5, 2])
    assert model.weights_.sum() == pytest.approx(1) and model.weights_.iloc[1] > 0.9
    assert np.abs(model.predict_survival(X, times) - truth(X, times)).mean() < 0.025
    lost = ndtr(0.4 + X[:, :1] - np.log(times))
    assert np.abs(model.censoring_.predict_survival(X, times) - lost).mean() < 0.025
    assert np.corrcoef(model.predict(X), X[:, 0])[0, 1] < -0.8
    assert model.recombine("discrete").weights_.tolist() == [0, 1]


def test_without_censoring_the_risk_is_the_plain_brier_score_and_the_weights_minimise_it():
    X, y = cohort()
    y["event"] = True
    model = SuperLearnerSurvival([KaplanMeier(), SurvivalForest(5, 1)], n_jobs=1).fit(X, y)
    first, second = (model.oof_predictions_[name].to_numpy() for name in model.weights_.index)
    alive = y["time"][:, None] > model.times_
    assert_allclose(model.cv_risk_, [np.mean((alive - p) ** 2) for p in (first, second)])
    best = np.vdot(alive - second, first - second) / np.vdot(first - second, first - second)
    assert 0 < best < 1 and model.weights_.iloc[0] == pytest.approx(best, abs=1e-6)
    assert model.censoring_ is None


def test_zero_times_ties_text_and_gaps_just_work():
    X, y = cohort(150)
    frame = pd.DataFrame(X).add_prefix("x").assign(interval=np.resize(["a", "b", None], 150))
    frame.iloc[::7, 0] = np.nan
    y["time"] = np.minimum(y["time"].round(), 4)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model = SuperLearnerSurvival("thorough", cv=2, n_jobs=1).fit(frame, y)
    curves = model.predict_survival(frame, [0, 0.5, 1, 3, 99])
    assert (np.diff(curves) <= 0).all() and curves.min() >= 0 and curves.max() < 1
    assert_array_equal(curves[:, 0], curves[:, 1])
    assert curves[:, 0].mean() == pytest.approx(
        1 - np.mean(y["event"] * (y["time"] == 0)), abs=0.05
    )
    restored = pickle.loads(pickle.dumps(model))
    assert_allclose(
        restored.predict_survival(frame[3:4], [0, 0.5, 1, 3, 99]), curves[3:4], atol=1e-6
    )
    assert restored.predict(frame[3:4]).shape == (1,)


class Steps:
    def __init__(self, x, y):
        self.x, self.y = x, y

    def __call__(self, times):
        assert self.x[0] <= times.min() and times.max() <= self.x[-1]
        return self.y[np.searchsorted(self.x, times, "right") - 1]


class Oracle(BaseEstimator):
    """The true curves, behind scikit-survival's interface."""

    def fit(self, X, y):
        event, time = (y[name] for name in y.dtype.names)
        if time.min() <= 0 or event.dtype != bool:
            raise ValueError("times must be positive")
        self.times_ = np.unique(time)
        return self

    def predict_survival_function(self, X):
        return [Steps(self.times_, curve) for curve in truth(X, self.times_)]


class Ranker(BaseEstimator):
    def fit(self, X, y):
        return self

    def predict(self, X):
        return -100 * X[:, 0]


def test_an_estimator_that_gives_only_scores_gets_curves_from_a_cox_model():
    X, y = cohort()
    expected = ensemble([Cox(1)]).fit(X[:, :1], y).predict_survival(X[:, :1])
    model = ensemble([Ranker()], cv=StratifiedKFold(3)).fit(X, y)
    assert_allclose(model.predict_survival(X), expected, atol=1e-3)


def test_outside_estimators_work_unwrapped_and_their_failures_are_named():
    X, y = cohort()
    model = ensemble([Oracle()]).fit(X, y)
    assert_allclose(model.predict_survival(X), truth(X, model.times_))
    y["time"][:3] = 0
    classifier = make_pipeline(StandardScaler(), LogisticRegression())
    learners = {"oracle": Oracle(), "ridge": Ridge(), "mean": Mean(), "logistic": classifier}
    with pytest.warns(LearnerWarning):
        model = ensemble(learners | screen(CorrelationScreener(1), {"cox": Cox(1)})).fit(X, y)
    assert set(model.failures_) == {"oracle", "ridge"} and "positive" in model.failures_["oracle"]
    assert model.cv_risk_.iloc[-2:].max() < model.cv_risk_["mean"]


def test_sparse_input_the_unit_of_time_and_the_workers_change_nothing():
    X, y = cohort(120)
    model = ensemble([Cox(), SurvivalForest(5), Hazard(LogisticRegression(tol=1e-10))], cv=2)
    expected = clone(model).fit(X, y).predict_survival(X, [0.5, 1])
    y["time"] *= 1024
    model.set_params(n_jobs=2).fit(sparse.csr_matrix(X), y)
    assert_allclose(model.predict_survival(sparse.csr_matrix(X), [512, 1024]), expected, atol=1e-5)


def test_a_validation_folds_outcomes_do_not_reach_its_curves():
    X, y = cohort(150)
    splits = [(np.arange(50, 150), np.arange(50)), (np.arange(50), np.arange(50, 150))]
    changed = np.r_[y[:50][::-1], y[50:]]
    first, second = (
        ensemble("default", cv=splits).fit(X, z).oof_predictions_ for z in (y, changed)
    )
    assert_array_equal(first[:50], second[:50])
    assert not np.allclose(first[50:], second[50:])


def test_benchmark_scores_curves_at_each_horizon():
    X, y = cohort(1500, dependence=0.7)
    model = ensemble({"none": KaplanMeier(), "right": AcceleratedFailure(penalty=0)})
    result = benchmark(model, X, y, [AUC(horizon=[0.5, 1]), "c_index", "integrated_brier"], cv=3)
    table = result.to_frame().set_index(["measure", "learner"])
    rng = np.random.default_rng(0)
    x = np.sort(rng.normal(size=10**6))
    case = 0.8 * x + rng.normal(size=len(x)) <= 0
    area = case.cumsum()[~case].mean() / case.sum()
    assert (
        abs(table.loc[("auc at 1", "right"), "estimate"] - area)
        < 3 * table["se"]["auc at 1", "right"]
    )
    assert table["estimate"]["c_index", "none"] == pytest.approx(0.5)
    assert (result.compare("super_learner", "none")["ci_low"] > 0).all()
    assert "still at risk" in str(result)
    false, true = result.plot_roc("right", ax=Figure().subplots()).lines[0].get_data()
    expected = table["estimate"]["auc at 0.5", "right"]
    assert np.trapezoid(true, false) == pytest.approx(expected, abs=0.01)


def test_benchmark_scores_delayed_entry_only_by_brier_scores():
    X, y = cohort(200)
    late = censored(y["time"] + 0.1, y["event"], np.resize([0, 0.1], 200))
    model = ensemble([KaplanMeier(), Cox(1)])
    risks = benchmark(model, X, late, Brier(horizon=1), cv=3).to_frame()["estimate"]
    assert -0.26 < risks[0] < risks[1] < -0.15
    with pytest.raises(ValueError, match="delayed entry"):
        benchmark(model, X, late)


def test_plots_show_the_curves_and_their_calibration():
    X, y = cohort(2000)
    model = ensemble([AcceleratedFailure(penalty=0)]).fit(X, y)
    times, curve = model.plot_survival(X[:3], ax=Figure().subplots()).lines[2].get_data()
    assert_allclose(curve, model.predict_survival(X[2:3], times)[0])
    predicted, observed = model.plot_calibration(1.0, ax=Figure().subplots()).lines[-1].get_data()
    assert np.ptp(predicted) > 0.5
    assert_allclose(observed, predicted, atol=0.08)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda t, e: censored(t - 1, e), "negative.*from 0 up"),
        (lambda t, e: censored(t, e + 1), "event == 2.*competing events"),
        (lambda t, e: censored(t, np.where(e, "dead", "alive")), "'alive', 'dead'"),
        (lambda t, e: censored(t, e * 0), "All 300 rows are censored"),
        (lambda t, e: censored(t * 0 + 2, e | True), "Every row has its event at time 2"),
        (lambda t, e: censored(t, e, t), "not after entry"),
        (lambda t, e: censored(t, np.where(t > 1, np.nan, e)), "is missing"),
        (lambda t, e: censored(pd.to_datetime(t), e), "Subtract the start"),
        (lambda t, e: censored(t, e[1:]), "299 values for 300 rows"),
        (lambda t, e: censored(t, e)[1:], "299 values for 300 rows"),
        (lambda t, e: t, r"censored\(time, event\)"),
    ],
)
def test_bad_outcomes_get_one_error(build, message):
    X, y = cohort()
    with pytest.raises(ValueError, match=message):
        ensemble().fit(X, build(y["time"], y["event"]))


def test_other_ensembles_refuse_a_censored_outcome():
    with pytest.raises(ValueError, match="SuperLearnerSurvival"):
        SuperLearnerRegressor().fit(*cohort())


def test_the_weights_are_those_of_plainly_repeated_least_squares():
    X, y = cohort(dependence=0.8)
    learners = {"km": KaplanMeier(), "cox": Cox(0), "again": Cox(0), "forest": SurvivalForest()}
    model = SuperLearnerSurvival(learners, censoring_learners=None).fit(X, y)
    Z, values = model.oof_predictions_.to_numpy().reshape(300, 4, -1), read_censored(y).values
    grid = Grid.at(model.times_, values)
    followed = np.maximum(marginal_curves(values, np.ones(300), grid)[1], 0.05)
    guess = np.full(4, 0.25)
    for _ in range(3):
        filled = pseudo_outcomes(values, grid, np.einsum("ilt,l->it", Z, guess), followed)
        weights = ensemble_weights(Z.transpose(0, 2, 1).reshape(-1, 4), filled.ravel())
        guess = (guess + 2 * weights) / 3
    assert_allclose(model.weights_, weights, atol=1e-7)
    assert model.weights_["cox"] > 0 == model.weights_["again"]


@pytest.mark.parametrize("seed", range(6))
def test_benchmark_assesses_the_discrete_choice_that_fit_makes(seed):
    X, y = cohort(150, seed, dependence=1.0)
    learners, inner = [KaplanMeier(), Cox(), AcceleratedFailure()], KFold(3)
    model = SuperLearnerSurvival(learners, "discrete", cv=inner)
    table = benchmark(model, X, y, "brier", cv=3).to_frame().set_index("learner")
    assert table["estimate"]["discrete"] == table["estimate"]["super_learner"]
