"""The importance of features for choosing a treatment."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy.special import expit
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold

import vim
from superlearner.data.outcome import CONTINUOUS
from superlearner.measures import AverageValue, Sample
from tests.reference import load

QUICK = {"learner": LinearRegression(), "n_jobs": 1}
GAIN = (2 * np.pi) ** -0.5  # The mean positive part of a standard normal benefit.


def trial(n=500, seed=0, confounding=1.0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 2)), columns=["modifier", "confounder"])
    chance = expit(confounding * X["confounder"])
    X["arm"] = rng.random(n) < chance
    return X, 2 * X["confounder"] + X["arm"] * X["modifier"] + rng.normal(size=n), chance


def test_the_value_matches_the_reference():
    reference = load("measures")
    (case,) = (case for case in reference["cases"] if case["measure"] == "average_value")
    data = {
        name: np.array(values, float) for name, values in reference["data"]["treatment"].items()
    }
    measure, rule, q, n = AverageValue("a"), data["rule"], data["q"], len(data["y"])
    chance = np.where(rule, data["propensity"], 1 - data["propensity"])
    outcomes = measure.outcome(data["y"], data["a"], np.column_stack([q, q]), chance)
    estimate = measure.evaluate(Sample.of(outcomes, np.ones(n), np.zeros(n), CONTINUOUS), rule)
    assert_allclose(estimate.value, case["correct"]["estimate"], 1e-9)
    assert_allclose(n * estimate.contributions, case["correct"]["influence"], atol=1e-9)


def test_only_a_feature_that_changes_the_best_treatment_matters():
    X, y, _ = trial(4000)
    result = vim.importance(X, y, measure=AverageValue("arm"), learner="fast", n_jobs=1)
    table = result.to_frame().set_index("feature")
    assert table.index.tolist() == ["modifier", "confounder"]
    assert abs(table["estimate"]["modifier"] - GAIN) < 3 * table["se"]["modifier"] < 0.15
    assert abs(table["estimate"]["confounder"]) < 0.02 and table["p_value"]["confounder"] > 0.05


def test_either_the_propensity_or_the_outcome_model_may_be_wrong():
    X, y, _ = trial(6000)

    def value(learner, propensity):
        measure = AverageValue("arm", propensity)
        result = vim.predictiveness(X, y, {"none": []}, measure=measure, learner=learner, n_jobs=1)
        return result.to_frame()["estimate"][0]

    # Treating everyone, or no one, has the value 0.
    assert abs(value(LinearRegression(), 0.5)) < 0.15 and abs(value(DummyRegressor(), None)) < 0.15
    assert value(DummyRegressor(), 0.5) > 0.6


def test_the_treatment_is_never_a_feature_however_it_is_given():
    X, y, chance = trial()
    expected = vim.importance(X, y, measure=AverageValue("arm", chance), **QUICK).to_frame()
    named = X.assign(arm=np.where(X["arm"], "new", "control"), p=chance)
    for table, measure in [
        (X, AverageValue(X["arm"], chance)),
        (X.drop(columns="arm"), AverageValue(X["arm"].to_numpy(), chance)),
        (named, AverageValue("arm", "p")),
    ]:
        assert_frame_equal(vim.importance(table, y, measure=measure, **QUICK).to_frame(), expected)
    plain = vim.importance(X.to_numpy(float), y, measure=AverageValue(2, chance), **QUICK)
    assert_allclose(plain.to_frame()["estimate"], expected["estimate"])


def test_a_validation_folds_outcomes_do_not_reach_its_rules():
    X, y, _ = trial(400)
    options = QUICK | {"measure": AverageValue("arm", 0.5), "cv": KFold(4)}
    changed = y.where(y.index >= 100, -y)
    first, second = (vim.importance(X, z, **options).predictions for z in (y, changed))
    assert_array_equal(first[:100], second[:100])
    assert not first[100:].equals(second[100:])


def test_binary_outcomes_two_phases_and_other_measures_combine_with_it():
    X, y, _ = trial(3000, confounding=0)
    y, observed = y > 2 * X["confounder"], np.arange(3000) % 2 == 0
    options = {
        "measure": ["auc", AverageValue("arm", 0.5)],
        "sampling": vim.TwoPhase(observed, 0.5),
    }
    X["modifier"] = X["modifier"].where(observed)
    table = vim.importance(X, y, ["modifier"], learner="fast", n_jobs=1, **options).to_frame()
    assert table["measure"].tolist() == ["auc", "average_value"]
    assert abs(table["estimate"][1] - 0.125) < 3 * table["se"][1] < 0.07


def test_supplied_rules_are_valued_with_their_covariates():
    X, y, _ = trial(2000)
    rules = (X["modifier"] > 0, np.ones(2000))
    options = {"measure": AverageValue("arm"), "covariates": X, "inference": "paired"}
    row = vim.importance_from_predictions(y, *rules, **options).to_frame().iloc[0]
    assert abs(row["estimate"] - GAIN) < 3 * row["se"] < 0.2


def test_poor_overlap_is_bounded_and_reported():
    X, y, _ = trial(confounding=6)
    with pytest.warns(vim.InferenceWarning) as caught:
        vim.importance(X, y, measure=AverageValue("arm"), **QUICK)
    assert any("hardly overlap" in str(warning.message) for warning in caught)
    X, y, _ = trial()
    with pytest.warns(vim.InferenceWarning, match="arm = True count as .*effective sample size"):
        extreme = np.where(X.index == X["arm"].argmax(), 1e-3, 0.5)
        vim.importance(X, y, measure=AverageValue("arm", extreme), **QUICK)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (lambda X: {"measure": AverageValue("arm", 1.0)}, "strictly between 0 and 1"),
        (lambda X: {"measure": AverageValue(X.index % 3)}, "two arms, but holds 0, 1, 2"),
        (lambda X: {"measure": AverageValue(X.index < 3)}, "only 3 rows with treatment = True"),
        (lambda X: {"measure": AverageValue("arms")}, "Did you mean 'arm'"),
        (lambda X: {"measure": "average_value"}, "needs a treatment"),
        (
            lambda X: {"measure": AverageValue("arm"), "sampling": vim.TwoPhase(X["arm"], 0.5)},
            "Nobody with arm = False is observed",
        ),
    ],
)
def test_bad_treatments_get_one_error(options, message):
    X, y, _ = trial()
    with pytest.raises(ValueError, match=message):
        vim.importance(X, y, **options(X))
