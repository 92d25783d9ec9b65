from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold

import vim
from benchmarks.simulation.shapley import TRUTH, draw
from superlearner import censored
from superlearner.learners import Linear
from superlearner.measures import AUC
from superlearner.targets import choice
from superlearner.targets.nuisance_curves import NuisanceCurves
from tests.helpers import linear_data
from tests.reference import load
from vim.estimands.subsets import Subsets, choose_subsets
from vim.fitting.pilot import SMOOTH

REFERENCE = load("shapley")
SCORES = np.array(REFERENCE["data"]["predictiveness"])
INFLUENCE = np.array(REFERENCE["data"]["influence"])
MEMBERS = np.array(REFERENCE["data"]["subsets"], bool)
QUICK = {"learner": Linear(), "n_jobs": 1, "cv": 3, "repeats": 1}
EXACTLY = {"rtol": 1e-9, "atol": 1e-9}


def linear(rows=300, columns=4, seed=0):
    """Correlated features; the first two matter."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns)) + 0.8 * rng.normal(size=(rows, 1))
    y = X[:, 0] + 0.5 * X[:, 1] + rng.normal(size=rows)
    return pd.DataFrame(X, columns=list("abcdefghijkl")[:columns]), y


def test_enumeration_matches_the_reference():
    subsets = choose_subsets(4, 16, np.random.default_rng(0))
    order = [MEMBERS.tolist().index(members) for members in subsets.members.tolist()]
    influence, exact = subsets.coefficients @ INFLUENCE[order], REFERENCE["exact"]
    assert_allclose(subsets.coefficients @ SCORES[order], exact["values"][1:], **EXACTLY)
    assert_allclose(influence, exact["influence"][1:], **EXACTLY)
    assert_allclose(np.linalg.norm(influence, axis=1) / 220, exact["se"][1:], **EXACTLY)


@pytest.mark.parametrize("case", REFERENCE["cases"], ids=lambda case: f"gamma={case['gamma']}")
def test_weighted_subsets_match_the_reference(case):
    counts, correct = np.array(case["counts"], float), case["correct"]
    subsets = Subsets(MEMBERS, counts, np.empty((0, 2), int), np.empty(0))
    influence, drawn = subsets.coefficients @ INFLUENCE, counts > 0
    each_draw = subsets.influence(SCORES)[:, drawn] / counts[drawn]
    variance = (influence**2).sum(axis=1) / 220**2 + each_draw**2 @ counts[drawn]
    assert_allclose(subsets.coefficients @ SCORES, correct["values"][1:], **EXACTLY)
    assert_allclose(influence, correct["influence"][1:], **EXACTLY)
    assert_allclose(each_draw * counts.sum(), correct["sampling_influence"][1:], **EXACTLY)
    assert_allclose(variance**0.5, correct["se"][1:], **EXACTLY)


def redundant_trio(members):
    """Any of players 0 to 2 earns 1, and 3 to 6 earn 2 together. Pairs cannot fit this exactly."""
    return members[:, :3].any(axis=1) + 2.0 * members[:, 3:7].all(axis=1)


def test_sampling_converges_to_the_true_values_and_knows_its_error():
    truth, rng, spreads = np.r_[[1 / 3] * 3, [0.5] * 4, [0] * 3], np.random.default_rng(0), []
    for budget in (64, 256, 900):
        samples = [choose_subsets(10, budget, rng) for _ in range(60)]
        errors = np.array([s.coefficients @ redundant_trio(s.members) - truth for s in samples])
        variance = np.mean([(s.sampling(redundant_trio(s.members)) ** 2).sum(1) for s in samples])
        spreads.append(np.mean(errors**2) ** 0.5)
        assert 0.9 < variance**0.5 / spreads[-1] < 1.35
    assert spreads[0] > 2 * spreads[1] > 4 * spreads[2]
    everything = choose_subsets(10, 1024, rng)
    assert_allclose(everything.coefficients @ redundant_trio(everything.members), truth, atol=1e-12)


@pytest.mark.parametrize(("players", "budget"), [(1, 2), (2, 9), (5, 23), (6, 63), (200, 1600)])
def test_the_budget_is_spent_on_distinct_complementary_subsets(players, budget):
    members = choose_subsets(players, budget, np.random.default_rng(0)).members
    distinct = {row.tobytes() for row in members}
    assert len(distinct) == len(members) == min(budget - budget % 2, 2**players)
    assert distinct == {row.tobytes() for row in ~members}


def test_a_pairs_contribution_is_the_change_from_leaving_it_out():
    subsets = choose_subsets(7, 40, np.random.default_rng(0))
    scores, changes = redundant_trio(subsets.members), []
    for pair in subsets.pairs:
        weight = np.where(np.isin(np.arange(len(scores)), pair), 0, subsets.weight)
        without = Subsets(subsets.members, weight, subsets.pairs, subsets.probability)
        changes.append((subsets.coefficients - without.coefficients) @ scores)
    expected = np.transpose(changes) * np.sqrt(1 - subsets.probability)
    assert_allclose(subsets.sampling(scores), expected, atol=1e-12)


def test_values_and_errors_are_the_average_gain_over_orders_of_entry():
    X, y = linear(columns=3)
    options = QUICK | {"learner": LinearRegression(), "inference": "paired"}
    sets = {"".join(sorted(o[:k])): list(o[:k]) for o in permutations("abc") for k in range(4)}
    fits = vim.predictiveness(X, y, sets, **options)
    score = dict(zip(sets, (contrast.full for contrast in fits.contrasts), strict=True))
    expected = dict.fromkeys("abc", 0)
    for order in permutations("abc"):
        for k, name in enumerate(order):
            before, after = ("".join(sorted(order[:end])) for end in (k, k + 1))
            expected[name] += (score[after] - score[before]) / 6
    table = vim.shapley(X, y, **options).to_frame()
    assert_allclose(table["estimate"], [gain.value for gain in expected.values()], **EXACTLY)
    assert_allclose(table["se"], [gain.se for gain in expected.values()], **EXACTLY)


@pytest.mark.parametrize(
    ("outcome", "measure"),
    [("continuous", "r2"), ("binary", ["auc", "deviance"]), ("multiclass", "accuracy")],
)
def test_sampled_values_sum_to_the_total_with_clusters_and_weights(outcome, measure):
    X, y = linear(columns=6)
    y = {"continuous": y, "binary": y > 0, "multiclass": pd.qcut(y, 3).astype(str)}[outcome]
    weight = np.random.default_rng(1).uniform(0.5, 2, len(X))
    options = QUICK | {"measure": measure, "clusters": np.arange(300) // 2, "sample_weight": weight}
    result = vim.shapley(X, y, baseline=["f"], max_subsets=22, **options)
    total = vim.importance(X, y, {"all": list("abcde")}, baseline=["f"], **options).to_frame()
    sums = result.to_frame().groupby("measure", sort=False)["estimate"].sum()
    assert_allclose(sums, total["estimate"], **EXACTLY)


def test_survival_values_sum_to_the_total_at_each_horizon():
    X, y = linear(rows=400, columns=3)
    time, end = np.exp(-y / 2), np.random.default_rng(1).exponential(4, 400)
    outcome = censored(np.minimum(time, end), time <= end)
    options = QUICK | {"measure": [AUC(horizon=[0.7, 1.5]), "c_index"]}
    table = vim.shapley(X, outcome, **options).to_frame()
    total = vim.importance(X, outcome, {"all": list(X)}, **options).to_frame()
    sums = table.groupby(["measure", "horizon"], sort=False)["estimate"].sum()
    assert_allclose(sums, total["estimate"], **EXACTLY)
    assert (table.query("feature == 'a'")["ci_low"] > 0).all()


def test_the_pilot_shares_its_curves_and_changes_no_answer(monkeypatch):
    X, y = linear(rows=200, columns=2)
    outcome, fitted = censored(np.exp(-y / 2), np.arange(200) % 4 > 0), []
    monkeypatch.setattr(choice, "NuisanceCurves", lambda *a: fitted.append(a) or NuisanceCurves(*a))
    options = {"cv": 2, "repeats": 1, "event_learner": "fast", "censoring_learner": "fast"}
    piloted = vim.shapley(X, outcome, **options)
    assert len(fitted) == 1
    assert piloted.settings["learners"] == [*SMOOTH, "guided"]
    direct = vim.shapley(X, outcome, learner=SMOOTH, **options)
    pd.testing.assert_frame_equal(piloted.to_frame(), direct.to_frame())


def test_a_two_phase_sample_recovers_the_values_of_its_cohort():
    X, y = linear(rows=3000, columns=3)
    chance = np.where(abs(y) < 1, 0.9, 0.15)
    seen = np.random.default_rng(1).random(3000) < chance
    cohort = vim.shapley(X, y, **QUICK).to_frame()
    design = vim.TwoPhase(seen, chance)
    table = vim.shapley(X.assign(a=X["a"].where(seen)), y, sampling=design, **QUICK).to_frame()
    naive = vim.shapley(X[seen], y[seen], **QUICK).to_frame()
    assert (abs(table["estimate"] - cohort["estimate"]) < 3 * table["se"]).all()
    assert abs(naive["estimate"][0] - cohort["estimate"][0]) > 3 * table["se"][0]


def test_twins_share_what_leaving_out_denies_to_both():
    X, y = linear(columns=2)
    X["twin"] = X["a"]
    result = vim.shapley(X, y, **QUICK)
    table = result.to_frame(details=True).set_index("feature")
    assert table.loc["a", "estimate"] == pytest.approx(table.loc["twin", "estimate"], abs=1e-6)
    assert table.loc[["a", "twin"], "ci_low"].min() > 0.1
    assert table.loc[["a", "twin"], "leave_out"].abs().max() < 0.01


def test_a_useless_feature_gets_zero_and_is_seldom_called_important():
    tables = []
    for seed in range(20):
        X, y = linear(rows=200, columns=2, seed=seed)
        X[["u", "v"]] = np.random.default_rng([seed, 1]).normal(size=(200, 2))
        tables.append(vim.shapley(X, y, **QUICK).to_frame()[2:])
    useless = pd.concat(tables)
    assert abs(useless["estimate"].mean()) < 0.005
    assert (useless["p_value"] < 0.05).sum() <= 4  # Of 40; a 5% test passes 95% of the time.
    assert ((useless["ci_low"] <= 0) & (useless["ci_high"] >= 0)).sum() >= 36


def test_the_default_library_recovers_the_published_scenario():
    X, y = draw(np.random.default_rng(0), 4000, 7)
    table = vim.shapley(X, y, max_subsets=30, cv=3, inference="paired", n_jobs=1).to_frame()
    assert (abs(table["estimate"] - list(TRUTH.values())) < 3 * table["se"] + 0.002).all()
    assert table["se"].max() < 0.01


@pytest.mark.parametrize("interacting", [False, True])
def test_trees_join_the_default_library_only_when_they_are_needed(interacting):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 3))
    signal = 3 * (X > 0).all(axis=1) if interacting else X.sum(axis=1) / 3**0.5
    result = vim.shapley(X, signal + rng.normal(size=1500), n_jobs=1)
    table = result.to_frame()
    assert ("boosting" in result.settings["learners"]) == interacting
    # The learners fall short of the product, which the interval allows for and se does not.
    assert ((table["ci_low"] < 1 / 6) & (table["ci_high"] > 1 / 6)).all()


def test_the_standard_error_includes_the_sampling_of_subsets():
    X, y = linear(columns=6)
    options = QUICK | {"inference": "paired"}
    exact = vim.shapley(X, y, **options).to_frame(details=True)
    sampled = vim.shapley(X, y, max_subsets=26, **options).to_frame(details=True)
    assert "sampling_share" not in exact
    assert sampled["sampling_share"].between(0, 1, "neither").all()
    from_rows = sampled["se"] * np.sqrt(1 - sampled["sampling_share"])
    assert_allclose(from_rows, exact["se"], rtol=0.25)
    from_subsets = sampled["se"] * np.sqrt(sampled["sampling_share"])
    assert (
        0.3
        < np.linalg.norm(sampled["estimate"] - exact["estimate"]) / np.linalg.norm(from_subsets)
        < 3
    )


def test_leave_out_importance_comes_from_the_same_fits(tmp_path):
    X, y = linear(columns=5)
    result = vim.shapley(X, y, max_subsets=22, measure=["r2", "mse"], **QUICK)
    expected = vim.importance(X, y, measure=["r2", "mse"], **QUICK).to_frame(0.9)
    result.save(tmp_path / "result")
    found = vim.load(tmp_path / "result").leave_out(0.9)
    pd.testing.assert_frame_equal(found, result.leave_out(0.9))
    tested = ["ci_low", "ci_high", "p_value"]  # Only importance has the score test.
    pd.testing.assert_frame_equal(found.drop(columns=tested), expected.drop(columns=tested))
    assert list(result.predictions) == ["fold", "half", "all features"]


def test_each_named_baseline_gives_its_own_values():
    X, y = linear()
    groups, baselines = {"first": ["a"], "rest": ["b", "c"]}, {"none": [], "d": ["d"]}
    both = vim.shapley(X, y, groups, baseline=baselines, **QUICK).to_frame()
    for name, columns in baselines.items():
        alone = vim.shapley(X, y, groups, baseline=columns, **QUICK)
        assert_allclose(both["ci_low"][both["baseline"] == name], alone.to_frame()["ci_low"])
        assert any("No model uses column 'd'" in note for note in alone.notes) == (not columns)


def test_the_plot_shows_both_kinds_of_importance_and_keeps_names_as_text():
    X, y = linear(columns=3)
    result = vim.shapley(X.rename(columns={"a": "$a_{$"}), y, **QUICK)
    axes = result.plot(top=1)
    axes.figure.canvas.draw()
    drawn = [line.get_xdata()[0] for line in axes.lines[:2]]
    assert_allclose(drawn, result.to_frame(details=True).loc[0, ["estimate", "leave_out"]].tolist())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"features": {"x": ["a", "b"], "z": ["b"]}}, "'z' and 'x' overlap in 'b'.*vim.importance"),
        ({"features": ["a", "b"], "baseline": ["b"]}, "'b' and the baseline overlap"),
        ({"max_subsets": 25}, "too few to identify.*at least 26"),
        ({"max_subsets": 0.5}, "whole number"),
    ],
)
def test_bad_requests_say_what_to_change(arguments, message):
    with pytest.raises(ValueError, match=message):
        vim.shapley(*linear(columns=6), **arguments)


@pytest.mark.parametrize(("columns", "budget"), [(501, None), (30, 10**9)])
def test_requests_past_the_limits_are_refused(columns, budget):
    X = np.random.default_rng(0).normal(size=(50, columns))
    with pytest.raises(ValueError, match="past the limit"):
        vim.shapley(X, X[:, 0] + X[:, 1], max_subsets=budget)


def test_the_pilot_fit_does_not_use_up_a_generator_of_splits():
    X, y = linear_data(100, 2)
    once, again = (vim.shapley(X, y, cv=cv).to_frame() for cv in (KFold(3).split(X), KFold(3)))
    pd.testing.assert_frame_equal(once, again)
