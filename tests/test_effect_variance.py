"""The share of a treatment effect's variance that a feature explains."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import vim
from superlearner.data.outcome import CONTINUOUS
from superlearner.learners import Linear
from superlearner.measures import AverageValue, EffectVariance, Sample
from vim.inference.contrast import Contrast
from vim.results.effect_shares import _share

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
QUICK = {"learner": Linear(), "repeats": 1}


def trial(n=1500, varies=1.0, seed=0):
    """The effect is always good, so no feature changes the best treatment. ``c`` confounds."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-1, 1, (n, 3)), columns=list("abc"))
    X["drug"] = rng.random(n) < expit(1.5 * X["c"])
    return X, 2 * X["c"] + X["drug"] * (4 + varies * (2 * X["a"] + X["b"])) + rng.normal(size=n)


def test_estimates_and_errors_are_those_of_tevims_given_its_pseudo_outcomes():
    stored = json.loads((Path(__file__).parent / "reference" / "effect_variance.json").read_text())
    benefit, *predictions = (np.array(stored[k]) for k in ("benefit", "full", "reduced"))
    ones = np.ones(len(benefit))
    sample = Sample.of(np.column_stack([ones, 1 + benefit]), ones, ones, CONTINUOUS)
    full, reduced = (EffectVariance(0).evaluate(sample, own) for own in predictions)
    share = _share(Contrast(full, reduced), Contrast(full, 0 * full)).difference
    found = [part for one in (full - reduced, share, full) for part in (one.value, one.se)]
    assert_allclose(found, stored["tevims"], 1e-9)


def test_modifiers_that_never_change_the_best_treatment_get_their_true_shares(tmp_path):
    X, y = trial(4000)
    measures = [EffectVariance("drug"), AverageValue("drug")]
    vim.importance(X, y, measure=measures, **QUICK).save(tmp_path / "result.vim")
    result = vim.load(tmp_path / "result.vim")
    shares, values = (own for _, own in result.to_frame().groupby("measure", sort=False))
    assert np.all(np.abs(shares["estimate"] - [0.8, 0.2, 0]) < 3 * shares["se"])
    assert list(shares["p_value"] < 0.01) == [True, True, False] and shares["ci_high"].max() <= 1
    assert (values["estimate"].abs() < 1e-9).all()
    (whole,) = result.variation().itertuples()
    assert abs(whole.estimate - 5 / 3) < 3 * whole.se and whole.p_value < 1e-6
    unscaled = vim.importance(
        X, y, measure=EffectVariance("drug", scaled=False), **QUICK
    ).to_frame()
    assert_allclose(unscaled["estimate"] / whole.estimate, shares["estimate"])
    assert "share of the treatment effect" in result.plot()[0].get_xlabel().replace("\n", " ")
    assert "Hines" in result.report() and "all features" in str(result)


def test_a_constant_effect_gets_no_shares():
    X, y = trial(varies=0)
    with pytest.warns(vim.InferenceWarning, match="unclear whether the treatment's effect varies"):
        result = vim.importance(X, y, measure=EffectVariance("drug"), **QUICK)
    assert "share" not in result.description and result.to_frame()["ci_high"].max() < 0.2
    assert result.variation()["ci_low"].item() == 0
    with pytest.raises(ValueError, match=r"scaled=False"):
        vim.pool([result, vim.importance(*trial(), measure=EffectVariance("drug"), **QUICK)])


def test_every_analysis_gives_shares():
    X, y = trial(2400)
    options = QUICK | {"measure": EffectVariance("drug"), "cv": 3}
    values = vim.shapley(X, y, **options)
    assert values.to_frame()["estimate"].sum() == pytest.approx(1, abs=0.01)
    assert values.leave_out()["estimate"][0] == pytest.approx(0.8, abs=0.15)
    visit, person = np.divmod(np.arange(2400), 1200)
    over_time = vim.trajectory(X, y, ["a"], time=visit, clusters=person, **options)
    assert len(over_time.variation()) == 2
    means = over_time.summarize(summaries="mean")
    added = vim.importance(X, y, ["a"], baseline=[], by=visit, **options)
    benefit = 4 + 2 * X["a"] + X["b"]
    supplied = vim.importance_from_predictions(
        y, benefit, 4 + X["b"], measure=EffectVariance(X["drug"]), covariates=X[["c"]]
    )
    for table in (means, added.to_frame(), vim.pool([supplied] * 2).to_frame()):
        assert np.all(np.abs(table["estimate"] - 0.8) < 3 * table["se"])
    explained = vim.predictiveness(X, y, ["b"], **options).to_frame()
    assert abs(explained["estimate"].item() - 1 / 3) < 3 * explained["se"].item()


def test_two_measures_must_share_their_treatment():
    X, y = trial(100)
    with pytest.raises(ValueError, match="differ in their treatment"):
        vim.importance(X, y, measure=[EffectVariance("drug"), AverageValue(X["a"] > 0)])


def test_an_effect_that_differs_only_between_subgroups_does_not_vary_within_them():
    X, y = trial(varies=0)
    X["sex"] = X.index % 2
    y += 2 * X["drug"] * X["sex"]
    result = vim.importance(X, y, ["a"], by="sex", measure=EffectVariance("drug"), **QUICK)
    assert (result.variation()["ci_low"] == 0).all() and "share" not in result.description


def test_a_benefit_to_everyone_leaves_a_rule_nothing_to_add():
    X, y = trial(varies=0)
    with pytest.warns(vim.InferenceWarning, match="no better than treating everyone alike"):
        vim.importance(X, y + 3 * X["drug"], ["a"], measure=AverageValue("drug"), **QUICK)


def test_rows_where_one_arm_is_hardly_seen_do_not_drown_a_modifier(monkeypatch):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2000, 2)), columns=["a", "b"])
    chance = np.where(X["b"] > 0, 0.5, 0.01)
    treated = rng.random(2000) < chance
    y = 0.4 * treated * X["a"] + rng.normal(size=2000)
    measure = EffectVariance(treated, chance, scaled=False)
    weighted = vim.importance(X, y, ["a"], measure=measure, **QUICK).to_frame()
    monkeypatch.setattr("superlearner.targets.treatment.Arms.overlap", 1.0)
    alike = vim.importance(X, y, ["a"], measure=measure, **QUICK).to_frame()
    assert weighted["p_value"].item() < min(0.001, alike["p_value"].item() / 100)
