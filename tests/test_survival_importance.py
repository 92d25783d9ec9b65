"""Importance for a censored outcome."""

import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold

import vim
from superlearner import LearnerWarning, SuperLearnerSurvival, censored
from superlearner.data.censoring import read_censored
from superlearner.data.curves import marginal_curves
from superlearner.data.grid import Grid
from superlearner.data.pseudo_outcomes import pseudo_outcomes
from superlearner.measures import AUC, R2, Accuracy, Brier, CIndex, RestrictedMSE
from superlearner.survival import AcceleratedFailure, Cox, KaplanMeier

pytestmark = pytest.mark.filterwarnings("ignore::vim.InferenceWarning")
RIGHT = AcceleratedFailure(penalty=0)
QUICK = {
    "learner": LinearRegression(),
    "event_learner": RIGHT,
    "censoring_learner": RIGHT,
    "n_jobs": 1,
}
NUMBERS = ["estimate", "se", "ci_low", "ci_high", "p_value", "full", "reduced"]


def cohort(n=400, seed=0, dependence=0.3):
    """Features, the censored outcome, and the times that censoring hides."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=["a", "b", "noise"])
    T = np.exp(0.8 * X["a"] + 0.5 * X["b"] + rng.normal(size=n))
    C = np.exp(0.5 + dependence * X["a"] + rng.normal(size=n))
    return X, censored(np.minimum(T, C), T <= C), T


@pytest.mark.parametrize("inference", ["guarded", "split"])
def test_without_censoring_results_are_those_of_the_binary_analysis(inference):
    X, _, T = cohort(200)
    kinds, options = (AUC, Brier, R2, Accuracy), {"inference": inference, "n_jobs": 1, "cv": 3}
    binary = vim.importance(X, T <= 1, ["a"], measure=[kind() for kind in kinds], **options)
    measures = [kind(horizon=1) for kind in kinds]
    survival = vim.importance(X, censored(T, T > 0), ["a"], measure=measures, **options)
    assert_frame_equal(survival.to_frame().drop(columns="horizon"), binary.to_frame())


def test_one_right_curve_undoes_censoring_that_depends_on_the_feature_left_out():
    X, y, T = cohort(20_000, dependence=0.9)
    measures = [kind(horizon=1) for kind in (AUC, Brier, CIndex, RestrictedMSE)]

    def table(outcome, **learners):
        options = QUICK | learners | {"measure": measures, "inference": "paired", "cv": 2}
        return vim.importance(X, outcome, ["a"], **options).to_frame()

    truth, none = table(censored(T, T > 0)), KaplanMeier()
    for wrong in ({}, {"event_learner": none}, {"censoring_learner": none}):
        found = table(y, **wrong)
        assert (abs(found["estimate"] - truth["estimate"]) < 2 * found["se"]).all()
    naive = table(y, event_learner=none, censoring_learner=none)
    assert (abs(naive["estimate"] - truth["estimate"]) > 3 * naive["se"]).any()


def test_standard_errors_match_the_spread_between_samples():
    tables = []
    for seed in range(60):
        X, y, _ = cohort(500, seed)
        options = {"measure": [AUC(horizon=1), CIndex(horizon=1)], "inference": "paired"}
        result = vim.importance_from_predictions(
            y, -0.8 * X["a"] - 0.5 * X["b"], -X["b"], **options
        )
        tables.append(result.to_frame())
    groups = pd.concat(tables).groupby("measure")
    assert_allclose(groups["estimate"].std(), groups["se"].mean(), rtol=0.25)


class Counting(KaplanMeier):
    fits = 0

    def learn(self, training, columns):
        Counting.fits += 1
        return super().learn(training, columns)


def test_measures_share_their_horizons_curves_and_are_printed_and_plotted():
    X, y, _ = cohort()
    Counting.fits = 0
    measures = [AUC(horizon=[0.5, 1]), AUC(horizon=2), CIndex(horizon=1)]
    result = vim.importance(
        X, y, ["a", "b"], measure=measures, **QUICK | {"event_learner": Counting()}
    )
    table = result.to_frame()
    assert Counting.fits == 5 * 3
    assert table["horizon"].tolist() == [0.5, 1, 2, 1] * 2
    assert table["measure"].tolist() == ["auc", "auc", "auc", "c_index"] * 2
    assert f"horizon 2, {(y['time'] > 2).sum()} of 400 rows are still at risk" in str(result)
    line = result.plot(ax=Figure().subplots(1, 2))[0].lines[0]
    assert_allclose(line.get_xdata(), [0.5, 1, 2], atol=0.05)
    assert_allclose(line.get_ydata(), table["estimate"][:3])


def test_the_default_is_the_c_index_and_finds_the_features_that_matter():
    X, y, _ = cohort(800)
    table = vim.importance(X, y, ["a", "noise"], n_jobs=1).to_frame()
    assert set(table["measure"]) == {"c_index"}
    assert_allclose(table["horizon"], np.quantile(y["time"][y["event"]], 0.9), rtol=0.03)
    assert table["p_value"][0] < 0.001 and table["ci_low"][1] == 0 < table["ci_high"][1]


def test_a_validation_folds_outcomes_do_not_reach_its_predictions():
    X, y, _ = cohort()
    changed = np.r_[y[:100][::-1], y[100:]]
    options = QUICK | {"measure": [AUC(horizon=1), CIndex()], "cv": KFold(4)}
    first, second = (vim.importance(X, z, ["a"], **options).predictions for z in (y, changed))
    assert_array_equal(first.iloc[:100, 2:], second.iloc[:100, 2:])
    assert not np.allclose(first.iloc[100:, 2:], second.iloc[100:, 2:])


@pytest.mark.parametrize("censors", [False, True])
def test_a_validation_folds_outcomes_do_not_set_the_c_indexs_clock(censors):
    X, y, T = cohort()
    y = censored(np.ceil(2 * (y["time"] if censors else T)), y["event"] | (not censors))
    changed = y.copy()
    changed["time"][:100] = 1
    options = QUICK | {"measure": CIndex(horizon=4), "cv": KFold(4)}
    first, second = (vim.importance(X, z, ["a"], **options).predictions for z in (y, changed))
    assert_array_equal(first.iloc[:100, 2:], second.iloc[:100, 2:])
    assert not np.allclose(first.iloc[100:, 2:], second.iloc[100:, 2:])


def test_copies_within_clusters_and_weights_are_the_same_thing():
    X, y, _ = cohort(150)
    y["time"] = np.ceil(y["time"] * 5)
    copies = np.repeat(np.arange(150), counts := 1 + np.arange(150) % 3)

    def table(rows, **given):
        splits = [(np.flatnonzero(rows % 2 != k), np.flatnonzero(rows % 2 == k)) for k in (0, 1)]
        options = {"measure": [Brier(horizon=4), CIndex(horizon=4)], "inference": "paired"}
        learners = QUICK | {"event_learner": Cox(0), "censoring_learner": KaplanMeier()}
        result = vim.importance(
            X.to_numpy()[rows], y[rows], cv=splits, **options, **learners, **given
        )
        return result.to_frame()[["estimate", "se"]]

    assert_allclose(
        table(copies, clusters=copies), table(np.arange(150), sample_weight=counts), 1e-4
    )


def test_shapley_values_trajectories_and_repeats_need_nothing_more():
    X, y, _ = cohort(600)
    options = QUICK | {"measure": AUC(horizon=1), "cv": 3}
    whole = vim.predictiveness(X, y, **options).to_frame()["estimate"][0]
    assert vim.shapley(X, y, **options).to_frame()["estimate"].sum() == pytest.approx(whole - 0.5)
    people = np.arange(600)
    path = vim.trajectory(X, y, ["a"], time=people % 2, clusters=people // 2, repeats=2, **options)
    assert path.to_frame()[["horizon", "time"]].to_numpy().tolist() == [[1, 0], [1, 1]]
    assert path.summarize(summaries="mean")["p_value"][0] < 0.01


def test_a_survival_ensemble_as_learner_supplies_both_curves():
    X, y, _ = cohort(200)
    model = SuperLearnerSurvival([Cox(1)], censoring_learners=[KaplanMeier()])
    options = {"features": ["a"], "cv": 2, "n_jobs": 1, "inference": "paired"}
    named = vim.importance(X, y, event_learner=Cox(1), censoring_learner=KaplanMeier(), **options)
    assert_frame_equal(vim.importance(X, y, learner=model, **options).to_frame(), named.to_frame())


def test_a_failed_curve_learner_is_named_with_its_curve():
    X, y, _ = cohort()
    with pytest.warns(LearnerWarning, match="censoring curve.*'bad'"):
        vim.importance(X, y, **QUICK | {"censoring_learner": {"bad": Cox(-1), "good": Cox(1)}})


def test_zero_times_ties_and_a_fold_that_ends_early_just_work():
    X, y, _ = cohort()
    y["time"] = y["time"].round()
    y["event"][:100] &= y["time"][:100] <= 1
    y["time"][:100] = np.minimum(y["time"][:100], 1)
    measures = [kind(horizon=2) for kind in (AUC, CIndex, RestrictedMSE)] + [Brier(horizon=0)]
    with warnings.catch_warnings():
        warnings.simplefilter("error", LearnerWarning)
        warnings.simplefilter("error", RuntimeWarning)
        result = vim.importance(
            X, y, ["a"], measure=measures, cv=KFold(4), learner=LinearRegression(), n_jobs=1
        )
    assert result.description.startswith("400 rows")
    assert (result.to_frame()["estimate"] > 0).all() and np.isfinite(
        result.to_frame()[NUMBERS]
    ).all(axis=None)


def test_chances_of_follow_up_near_zero_are_bounded_and_reported():
    X, y, _ = cohort(dependence=3.0)
    with pytest.warns(vim.InferenceWarning, match=r"followed until 1 is below 0.042 in \d+ rows"):
        result = vim.importance(X, y, ["a"], measure=Brier(horizon=1), **QUICK)
    assert result.to_frame()["se"][0] < 0.05


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measure": AUC(horizon=500)}, r"500 is beyond follow-up. Use one from 0\.\d+ to"),
        ({"measure": CIndex(horizon=1e-9)}, "before the first event"),
        ({"measure": "deviance"}, "does not suit a censored outcome.*'c_index'"),
        ({"measure": "integrated_brier"}, "for benchmark"),
        ({"learner": Cox()}, "event_learner and censoring_learner"),
    ],
)
def test_impossible_requests_are_refused_before_any_fit(options, message):
    X, y, _ = cohort()
    Counting.fits = 0
    with pytest.raises(ValueError, match=message):
        vim.importance(X, y, event_learner=Counting(), **options)
    assert Counting.fits == 0


def test_survival_options_must_match_the_outcome():
    X, y, T = cohort()
    with pytest.raises(ValueError, match="has a horizon, but the outcome is binary"):
        vim.importance(X, T < 1, measure=AUC(horizon=1))
    with pytest.raises(ValueError, match="for a censored outcome"):
        vim.importance(X, T, event_learner=Cox())
    with pytest.raises(ValueError, match="horizon must be a time from 0 up"):
        AUC(horizon=-1)
    with pytest.raises(ValueError, match="different predictions"):
        vim.importance_from_predictions(y, T, T, measure=[CIndex(), RestrictedMSE()])


def test_the_c_indexs_models_regress_the_log_rank_scores():
    _, y, _ = cohort(2000, dependence=0)
    outcome = read_censored(y)
    y, horizon = outcome.values, 3.0
    grid = Grid.of(y, [horizon])
    marginal = marginal_curves(y, np.ones(2000), grid)
    curves = pseudo_outcomes(y, grid, *marginal)
    regressed = CIndex().regressed(curves, grid, (marginal[0][0], marginal[1][0]))
    events = y["time"][(y["event"] > 0) & (y["time"] <= horizon)]
    is_at_risk = y["time"][:, None] >= events
    scores = (y["event"] > 0) * (y["time"] <= horizon) - is_at_risk @ (1 / is_at_risk.sum(axis=0))
    assert np.corrcoef(regressed, scores)[0, 1] < -0.999


@pytest.mark.parametrize("kind", [CIndex, RestrictedMSE])
def test_a_time_restricted_to_zero_is_refused(kind):
    X, y, _ = cohort()
    y["time"] = np.floor(3 * y["time"])
    with pytest.raises(ValueError, match="no time has passed"):
        vim.importance(X, y, measure=kind(horizon=0), **QUICK)
