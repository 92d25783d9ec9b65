"""Two-phase sampling and missing outcomes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold

import vim
from superlearner import censored
from superlearner.data.outcome import CONTINUOUS
from superlearner.measures import AUC, R2, Sample
from superlearner.measures.estimate import Estimate
from superlearner.survival import Cox, KaplanMeier
from tests.reference import load
from vim import TwoPhase
from vim.inputs.augmentation import Augmentation, augmented
from vim.inputs.options import Options
from vim.inputs.study import read_study

REFERENCE = load("coarsened")
QUICK = {"learner": LinearRegression(), "n_jobs": 1}


def cohort(n=1500, seed=0):
    """Extreme outcomes are oversampled, so the observed rows alone overstate R²."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=["costly", "cheap", "noise"])
    y = X["costly"] + 0.5 * X["cheap"] + rng.normal(size=n)
    chance = np.where(abs(y) > 1.5, 0.6, 0.15)
    return X, y, rng.random(n) < chance, chance


def hidden(X, observed):
    return X.assign(costly=X["costly"].where(observed))


@pytest.mark.parametrize("case", REFERENCE["cases"], ids=lambda c: c["measure"] + c["estimator"])
def test_estimates_match_the_reference(case):
    data = {name: np.array(v, float) for name, v in REFERENCE["data"][case["data"]].items()}
    n, rows = len(data["y"]), np.flatnonzero(data["observed"])
    inverse = data["observed"] * data["weight"]
    sample = Sample.of(data["y"][rows], inverse[rows], 0 * rows, CONTINUOUS)
    measure = AUC() if case["measure"] == "auc" else R2()
    estimate = measure.evaluate(sample, data["prediction"][rows]).by_unit(rows, n)
    if case["estimator"] == "aipw":
        estimate = augmented(estimate, np.ones(n), inverse, data["projection"] / n)
    assert_allclose(estimate.value, case["correct"]["estimate"], 1e-9)
    assert_allclose(estimate.contributions * n, case["correct"]["influence"], atol=1e-9)
    assert_allclose(estimate.se, case["correct"]["se"], 1e-9)


@pytest.mark.parametrize("design", [{}, {"probability": 1.0}, {"strata": np.arange(300) % 2}])
def test_with_everyone_observed_the_result_is_the_ordinary_one(design):
    X, y, *_ = cohort(300)
    result = vim.importance(X, y, sampling=TwoPhase(np.ones(300, bool), **design), **QUICK)
    assert_frame_equal(result.to_frame(), vim.importance(X, y, **QUICK).to_frame())


@pytest.mark.parametrize("source", ["given", "strata", "estimated"])
def test_the_sampling_bias_is_undone(source):
    X, y, observed, chance = cohort(8000)
    design = {"given": {"probability": chance}, "strata": {"strata": chance}}.get(source, {})
    result = vim.importance(
        hidden(X, observed), y, ["costly"], sampling=TwoPhase(observed, **design), **QUICK
    )
    row = result.to_frame().iloc[0]
    naive = vim.importance(X[observed], y[observed], ["costly"], **QUICK).to_frame()["estimate"][0]
    assert abs(row["estimate"] - 1 / 2.25) < 3 * row["se"] < naive - 1 / 2.25
    assert source in result.notes[0] and "'y', 'cheap', 'noise'" in result.notes[0]


def test_augmentation_adds_precision_and_its_standard_error_is_honest():
    found = []
    for seed in range(100):
        X, y, observed, chance = cohort(1000, seed)
        rng, reduced = np.random.default_rng([seed, 1]), 0.5 * X["cheap"]
        proxy = X[["cheap"]].assign(proxy=X["costly"] + 0.3 * rng.normal(size=1000))
        designs = {
            "weighting": {"sample_weight": observed / chance},
            "proxy": {"sampling": TwoPhase(observed, chance, auxiliary=proxy)},
            "noise": {"sampling": TwoPhase(observed, chance, auxiliary=rng.normal(size=(1000, 9)))},
        }
        full = (X["costly"] + reduced).where(observed)
        for name, design in designs.items():
            result = vim.importance_from_predictions(y, full, reduced, inference="paired", **design)
            difference = result.contrasts[0].difference
            found.append((name, difference.value, difference.se))
    groups = pd.DataFrame(found, columns=["design", "estimate", "se"]).groupby("design")
    spread = groups["estimate"].std()
    assert_allclose(groups["estimate"].mean(), 1 / 2.25, atol=0.015)
    assert_allclose(groups["se"].mean(), spread, rtol=0.2)
    assert (
        spread["proxy"] < 0.85 * spread["weighting"]
        and spread["noise"] < 1.05 * spread["weighting"]
    )


def test_the_smoother_is_linear_and_never_sees_a_clusters_own_influence():
    X, y, observed, chance = cohort(600)
    clusters = np.arange(600) // 3
    options = Options(sampling=TwoPhase(observed, chance), clusters=clusters)
    data = read_study(hidden(X, observed), y, options).data
    augment = Augmentation(data.basis, data.cohort, data.inverse)
    a, b = (
        Estimate(1.0, column * observed)
        for column in np.random.default_rng(1).normal(size=(2, 600))
    )
    together, apart = augment(a - 2 * b), augment(a) - 2 * augment(b)
    assert_allclose(
        [together.value, *together.contributions], [apart.value, *apart.contributions], atol=1e-9
    )
    own = clusters == clusters[observed.argmax()]
    lone = Estimate(0.0, 1.0 * (own & observed))
    change = augment(lone).contributions - lone.contributions
    assert np.ptp(change[own]) < 1e-12 < np.ptp(change[~own])


def test_outcomes_may_be_missing_where_not_observed():
    X, y, *_ = cohort(4000)
    observed = np.random.default_rng(1).random(4000) < 0.1 + 0.8 * expit(-3 * X["costly"] ** 2 + 2)
    sampling = TwoPhase(observed)
    row = (
        vim.importance(X, y.where(observed), ["costly"], sampling=sampling, **QUICK)
        .to_frame()
        .iloc[0]
    )
    naive = vim.importance(X[observed], y[observed], ["costly"], **QUICK).to_frame()["estimate"][0]
    assert abs(row["estimate"] - 1 / 2.25) < 3 * row["se"] < 1 / 2.25 - naive
    with pytest.raises(ValueError, match="set observed to False there"):
        vim.importance(X, y.mask(X["noise"] > 2), sampling=sampling)


def test_placeholders_in_unobserved_rows_and_column_names_change_nothing():
    X, y, observed, chance = cohort(500)
    expected = vim.importance(hidden(X, observed), y, sampling=TwoPhase(observed, chance), **QUICK)
    table = (
        hidden(X, observed).fillna(-99).assign(seen=observed, p=np.where(observed, chance, np.nan))
    )
    result = vim.importance(table, y, sampling=TwoPhase("seen", "p"), **QUICK)
    assert_frame_equal(result.to_frame(), expected.to_frame())
    assert np.ptp(np.bincount(result.predictions["fold"][observed])) <= 1


def test_a_validation_folds_outcomes_do_not_reach_its_predictions():
    X, y, observed, chance = cohort(400)
    options = QUICK | {"sampling": TwoPhase(observed, chance), "cv": KFold(4)}
    changed = y.where(y.index >= 100, -y)
    first, second = (vim.importance(X, z, **options).predictions for z in (y, changed))
    assert_array_equal(first[:100], second[:100])
    assert not first[100:].equals(second[100:])


def test_split_sides_and_times_are_augmented_by_their_own_rows_only():
    X, y, observed, chance = cohort()
    X, options = hidden(X, observed), QUICK | {"sampling": TwoPhase(observed, chance)}
    result = vim.importance(X, y, ["costly"], inference="split", **options)
    contrast, half = result.contrasts[0], result.predictions["half"]
    assert_array_equal(contrast.full.contributions != 0, half == 0)
    assert_array_equal(contrast.reduced.contributions != 0, half == 1)
    people = np.arange(len(y))
    path = vim.trajectory(X, y, ["costly"], time=people % 2, clusters=people, **options)
    assert_array_equal(path.contrasts[1].full.contributions != 0, people % 2 == 1)
    whole = vim.predictiveness(X, y, {"all": list(X), "none": []}, **options).to_frame()["estimate"]
    assert vim.shapley(X, y, **options).to_frame()["estimate"].sum() == pytest.approx(
        whole[0] - whole[1]
    )


def test_a_case_cohort_study_recovers_the_whole_cohorts_answer():
    rng = np.random.default_rng(2)
    X, risk, *_ = cohort(5000)
    T, C = np.exp(2.3 - risk), rng.uniform(0.5, 3, 5000)
    y = censored(np.minimum(T, C), T <= C)
    observed = y["event"] | (rng.random(5000) < 0.15)
    options = QUICK | {
        "measure": AUC(horizon=1.5),
        "event_learner": Cox(1),
        "censoring_learner": KaplanMeier(),
    }
    whole = vim.importance(X, y, ["costly"], **options).to_frame().iloc[0]
    sampling = TwoPhase(observed, strata=y["event"])
    row = (
        vim.importance(hidden(X, observed), y, ["costly"], sampling=sampling, **options)
        .to_frame()
        .iloc[0]
    )
    assert whole["se"] < row["se"] < 2 * whole["se"]
    assert_allclose(
        row[["full", "reduced"]].tolist(), whole[["full", "reduced"]].tolist(), atol=0.02
    )


def test_learners_are_not_starved_by_heavily_weighted_controls():
    rng = np.random.default_rng(3)
    y = np.arange(30_000) < 100
    X = rng.normal(size=(30_000, 6)) + np.outer(y, [1, 0.8, 0, 0, 0, 0])
    sampling = TwoPhase(y | (rng.random(30_000) < 0.015), strata=y)
    result = vim.predictiveness(
        X, y, measure="deviance", learner="fast", sampling=sampling, n_jobs=1
    )
    assert result.to_frame()["estimate"][0] > 0.06  # The best possible is 0.12.


@pytest.mark.parametrize(
    ("design", "message"),
    [
        (lambda seen, p: TwoPhase(seen, 1 / p), "probability must be above 0 and at most 1"),
        (lambda seen, p: TwoPhase(seen, p * seen), "such as 0 in row"),
        (lambda seen, p: TwoPhase(seen, np.ceil(p)), "1 in .* rows that are not observed"),
        (lambda seen, p: TwoPhase(seen, strata=np.where(seen, "a", "b")), "stratum 'b'"),
        (lambda seen, p: TwoPhase(seen * 2), "observed must be True or False"),
        (lambda seen, p: TwoPhase(seen & False), "False in every row"),
        (lambda seen, p: TwoPhase(seen[1:]), "observed has 299 values"),
        (lambda seen, p: TwoPhase(seen, p, auxiliary=["costly"]), "'costly' is missing in"),
    ],
)
def test_bad_designs_get_one_error(design, message):
    X, y, observed, chance = cohort(300)
    with pytest.raises(ValueError, match=message):
        vim.importance(hidden(X, observed), y, sampling=design(observed, chance))


def test_doubtful_weights_get_a_warning():
    X, y, observed, chance = cohort()
    rare = np.where(np.arange(len(y)) == observed.argmax(), 0.002, chance)
    with pytest.warns(vim.InferenceWarning, match=r"count as \d+ \(the effective sample size\)"):
        vim.importance(X, y, ["costly"], sampling=TwoPhase(observed, rare), **QUICK)
    with pytest.warns(vim.InferenceWarning, match="weighted without augmentation"):
        result = vim.importance(X, y, ["costly"], sampling=TwoPhase(observed, chance / 3), **QUICK)
    plain = vim.importance(X, y, ["costly"], sample_weight=observed / chance, **QUICK)
    assert_frame_equal(result.to_frame(), plain.to_frame())
    with pytest.warns(vim.InferenceWarning, match="almost no chance of being observed"):
        vim.importance(X, y, ["costly"], sampling=TwoPhase(y > 0, LogisticRegression()), **QUICK)
