from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold

import vim
from benchmarks.simulation import importance as study
from benchmarks.simulation import runner
from superlearner.measures import Estimate
from tests.helpers import halvings, linear_data
from tests.reference import load

REFERENCE = load("contrasts")
pytestmark = pytest.mark.filterwarnings("ignore::vim.InferenceWarning")


@pytest.mark.parametrize(
    "case", REFERENCE["cases"], ids=lambda c: "-".join(map(str, list(c.values())[:5]))
)
def test_reference(case):
    data, correct = REFERENCE["data"][case["data"]], case["correct"]
    row = (
        vim.importance_from_predictions(
            data["y"],
            data[case["full"]],
            data[case["reduced"]],
            measure=case["measure"].replace("r_squared", "r2"),
            folds=data["fold"],
            halves=data["half"],
            inference="split" if case["sample_splitting"] else "paired",
        )
        .to_frame()
        .iloc[0]
    )
    for column in ("estimate", "full", "reduced"):
        assert row[column] == pytest.approx(correct[column], abs=1e-9)
    assert row["se"] in [pytest.approx(correct[k], rel=0.06) for k in ("se", "se_delta")]
    assert (row["ci_low"], row["ci_high"]) == pytest.approx(
        stats.norm.interval(0.95, row["estimate"], row["se"])
    )
    expected = stats.norm.sf(row["estimate"] / row["se"]) if case["sample_splitting"] else np.nan
    assert row["p_value"] == pytest.approx(expected, nan_ok=True)


@pytest.fixture(scope="module")
def result():
    X, y = linear_data(300, 6)
    return vim.importance(X, y + 0.25 * X["x2"], learner=LinearRegression(), repeats=1)


@pytest.mark.parametrize("level", [0.5, 0.9, 0.999])
def test_the_p_value_inverts_the_lower_limit(result, level):
    lows = result.to_frame(level)["ci_low"]
    assert (lows > 0).sum() >= 2
    for row, low in lows[lows > 0].items():
        assert result.to_frame(margin=low)["p_value"][row] == pytest.approx(1 - level)


def test_adjustments_follow_their_definitions(result):
    plain = result.to_frame()
    p = plain["p_value"].to_numpy()
    holm = [min(1, max(q * (p >= q).sum() for q in p[p <= own])) for own in p]
    bh = [min(1, min(q * 6 / (p <= q).sum() for q in p[p >= own])) for own in p]
    assert_allclose(result.to_frame(adjust="holm")["p_value"], holm)
    assert_allclose(result.to_frame(adjust="bh")["p_value"], bh)
    # The score test's limits follow Bonferroni's rule, so set them aside.
    result = replace(result, contrasts=[replace(one, evidence=()) for one in result.contrasts])
    plain, joint = result.to_frame(), result.to_frame(adjust="simultaneous")
    assert_allclose(
        (joint["ci_high"] - plain["ci_high"]) / plain["se"] + 1.96,
        stats.norm.isf(0.025 / 6),
        atol=0.06,
    )


def test_simultaneous_intervals_do_not_pay_for_copies():
    X, y = linear_data()
    copies = vim.importance(
        X, y, {k: ["x0"] for k in range(10)}, learner=LinearRegression(), inference="paired"
    )
    assert_allclose(
        copies.to_frame(adjust="simultaneous")["ci_low"], copies.to_frame()["ci_low"], atol=0.003
    )


def test_compare_pairs_the_two_features(result):
    p, y = result.predictions, linear_data(300, 6)[1] + 0.25 * linear_data(300, 6)[0]["x2"]
    paired = vim.importance_from_predictions(
        y, p["without x1"], p["without x0"], folds=p["fold"], inference="guarded"
    ).to_frame()
    forward, backward = result.compare("x0", "x1").iloc[0], result.compare("x1", "x0").iloc[0]
    assert forward["estimate"] == pytest.approx(paired["estimate"][0]) == -backward["estimate"]
    assert forward["se"] == pytest.approx(paired["se"][0], rel=0.03)
    assert forward["p_value"] == backward["p_value"] < 0.001
    assert result.compare("x4", "x5")["p_value"][0] > 0.05


def test_few_clusters_use_a_t_reference():
    rng = np.random.default_rng(0)
    y, full, clusters = rng.normal(size=80), rng.normal(size=80), np.arange(80) % 8
    result = vim.importance_from_predictions(
        y, full, 0 * y, measure="mse", clusters=clusters, inference="paired"
    )
    means = np.bincount(clusters, y**2 - (y - full) ** 2) / 10
    assert_allclose(
        result.to_frame().loc[0, ["ci_low", "ci_high"]].astype(float),
        stats.ttest_1samp(means, 0).confidence_interval(),
    )
    assert "t with 7 degrees of freedom" in repr(result)


def test_identical_and_constant_predictors_are_no_evidence():
    y = np.arange(100) % 2
    constant = np.full(100, 0.5)
    row = (
        vim.importance_from_predictions(y, constant, constant, inference="guarded")
        .to_frame()
        .iloc[0]
    )
    assert row["p_value"] == 1
    assert row["se"] == pytest.approx(((1 / 50 + 1 / 50) / 6) ** 0.5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"full": np.linspace(-1, 2, 40), "measure": "deviance"}, "need probabilities"),
        ({"full": np.r_[np.nan, np.zeros(39)]}, "full is missing in 1 rows"),
        ({"halves": np.arange(40) % 3}, "two labels"),
        ({"halves": np.arange(40) % 2}, "One half has no"),
        ({"folds": np.arange(40) % 4, "clusters": np.arange(40) // 2}, "several folds"),
    ],
)
def test_bad_supplied_predictions(arguments, message):
    given = {"y": np.arange(40) % 2, "full": np.linspace(0, 1, 40), "reduced": np.full(40, 0.5)}
    with pytest.raises(ValueError, match=message):
        vim.importance_from_predictions(**given | arguments)


def test_a_part_of_the_simulation_study_holds_its_level(tmp_path):
    quick = {"learner": "fast", "repeats": 1, "cv": 3}
    cells = [
        runner.Cell(name, 200, partial(study.analyse, study.DESIGNS[name], **quick))
        for name in ("1b", "proxy_product")
    ]
    for cell in cells:
        runner.run(cell, range(5), tmp_path)
        runner.run(cell, range(25), tmp_path)
    table = runner.summarise(runner.stored(cells, tmp_path))
    guarded, split = (table[table["method"] == one] for one in ("guarded", "split"))
    assert list(guarded["replicates"]) == [25] * 3
    assert guarded["coverage"].mean() > 0.88  # Three Monte Carlo errors below 95%.
    assert guarded.loc[guarded["truth"] == 0, "rejection"].mean() < 0.14
    assert guarded["width"].iloc[1] < 0.5 * split["width"].iloc[1]


def test_a_useless_reduced_model_keeps_its_least_standard_error_beside_a_strong_full_one():
    y, constant = np.arange(100) % 2, np.full(100, 0.5)
    nearly_constant = np.where(np.arange(100) < 1, 0.6, 0.5)
    reduced = {"useless": nearly_constant, "none": constant}
    table = vim.importance_from_predictions(y, y, reduced, inference="guarded").to_frame()
    assert_allclose(table["se"], [((1 / 50 + 1 / 50) / 6) ** 0.5, 0], atol=1e-9)


def test_under_weights_the_guard_allows_for_the_noise_of_training():
    X, y = (part.to_numpy() for part in linear_data())
    weight = np.tile(np.linspace(0.2, 1.8, 50), 4)  # Each fold has the same total.
    options = {"learner": LinearRegression(), "measure": "mse", "cv": KFold(4)}
    result = vim.importance(X, y, [1], sample_weight=weight, **options)
    halves = halvings(X, y, sample_weight=weight, **options)

    def contributions(columns, halved):
        scores = np.empty(200)
        for k, (train, test) in enumerate(KFold(4).split(X)):
            train = train[halves[k][train]] if halved else train
            model = LinearRegression().fit(X[train][:, columns], y[train], weight[train])
            scores[test] = -((y[test] - model.predict(X[test][:, columns])) ** 2)
        return weight * (scores - np.average(scores, weights=weight)) / 200

    (full, reduced), (half_full, half_reduced) = (
        [contributions(columns, halved) for columns in ([0, 1, 2, 3], [0, 2, 3])]
        for halved in (False, True)
    )
    unlikeness = np.sum((full - reduced) ** 2) / (full @ full + reduced @ reduced)
    noise = unlikeness**0.5 * np.linalg.norm(full - reduced - half_full + half_reduced)
    (contrast,), row = result.contrasts, result.to_frame().iloc[0]
    gains = contrast.gains
    steady = replace(gains, full=Estimate(gains.full.value), reduced=Estimate(gains.reduced.value))
    result.contrasts = [replace(contrast, gains=steady)]
    plain = result.to_frame().iloc[0]
    assert row["se"] ** 2 - plain["se"] ** 2 == pytest.approx(noise**2)
    assert 0 < row["ci_low"] < plain["ci_low"]


def test_nearly_equal_weights_give_nearly_the_unweighted_intervals(result):
    X, y = linear_data(300, 6)
    weight = np.r_[1 + 1e-9, np.ones(299)]
    options = {"learner": LinearRegression(), "repeats": 1}
    nearly = vim.importance(X, y + 0.25 * X["x2"], sample_weight=weight, **options)
    limits = ["ci_low", "ci_high"]
    assert_allclose(nearly.to_frame()[limits], result.to_frame()[limits], atol=1e-8)
