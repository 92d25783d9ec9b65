"""Small panels of features, chosen inside each training fold."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import KFold

import vim
from superlearner import SuperLearnerClassifier, censored, competing, validate
from superlearner.learners import Linear
from superlearner.learners.forward import _Search
from superlearner.measures import AUC, AverageValue
from superlearner.survival import Cox

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
QUICK = {"learner": Linear(), "repeats": 1}


def markers(n=300, p=30, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, p))).add_prefix("m")
    return X, 2 * X["m3"] + X["m7"] + rng.normal(size=n) / 2


@pytest.mark.parametrize("penalty", [1e-4, 0.5])
def test_each_step_is_the_best_addition_to_a_ridge_regression(penalty):
    rng = np.random.default_rng(0)
    terms = rng.normal(size=(12, 80)) + rng.normal(size=80)
    y = terms.T @ rng.normal(size=(12, 2)) + rng.normal(size=(80, 2))

    def loss(used):
        X = terms[used]
        slopes = np.linalg.solve(X @ X.T + 80 * penalty * np.eye(len(X)), X @ y)
        return np.sum(y**2) - np.sum(slopes * (X @ y))

    expected = [0, 1]
    for _ in range(6):
        expected.append(min(set(range(12)) - set(expected), key=lambda k: loss([*expected, k])))
    search = _Search([0, 1], [[k] for k in range(2, 12)], np.ones(10), 6)
    assert [2 + k for k in search.run(terms, y, 80, penalty)] == expected[2:]


def test_the_curve_is_that_of_plain_refits_and_the_model_needs_only_the_panel(tmp_path):
    (X, y), (new, later) = markers(), markers(seed=1)
    result = vim.panel(X, y, max_size=4, measure="mse", learner=LinearRegression(), cv=KFold(3))
    result.save(tmp_path / "panel.vim")
    result = vim.load(tmp_path / "panel.vim")
    table = result.to_frame()
    assert list(table["size"]) == [0, 1, 2, 3, 4] and result.selected == ["m3", "m7"]
    assert result.frequency.to_dict() == {name: float(name in ("m3", "m7")) for name in X}

    def score(columns):
        fits = ((LinearRegression().fit(X.loc[a, columns], y[a]), b) for a, b in KFold(3).split(X))
        return -np.mean([mean_squared_error(y[b], m.predict(X.loc[b, columns])) for m, b in fits])

    assert_allclose(table["estimate"][1:3], [score(["m3"]), score(["m3", "m7"])])
    assert result.compare(1)["estimate"].item() == pytest.approx(score(["m3"]) - score(X.columns))
    expected = LinearRegression().fit(X[["m3", "m7"]], y).predict(new[["m3", "m7"]])
    assert_allclose(result.model.predict(new[["m7", "m3"]]), expected)
    assert validate(result.model, new, later).to_frame()["estimate"].item() > 0.9
    assert result.plot()[0].get_ylabel().startswith("MSE") and "m7 (100%)" in result.report()


def test_on_pure_noise_the_curve_stays_at_chance():
    X, _ = markers(500, 1000)
    y = np.random.default_rng(1).random(500) < 0.5
    table = vim.panel(X, y, **QUICK).to_frame()
    assert abs(table["estimate"].mean() - 0.5) < 0.05 and (table["ci_low"] < 0.55).all()
    result = vim.panel(X.iloc[:, :50], np.random.default_rng(2).normal(size=500), **QUICK)
    assert result.selected == [] and result.model is None and "empty" in result.report()


def test_a_folds_outcomes_do_not_choose_the_panel_that_predicts_it():
    X, y = markers()
    options = {"learner": LinearRegression(), "cv": KFold(3), "max_size": 5}
    changed = y.mask(X.index < 100, 50 * X["m20"])
    first, second = (vim.panel(X, own, **options).predictions for own in (y, changed))
    assert_array_equal(first[:100].drop(columns="half"), second[:100].drop(columns="half"))
    assert not np.allclose(first["panel of 1"][100:], second["panel of 1"][100:])


def test_groups_baselines_costs_categories_and_bends_decide_the_order():
    X, y = markers(600, 12)
    X["cheap"], X["site"] = X["m3"] + X["m11"] / 3, np.resize(list("abcde"), 600)
    y += 1.5 * (X["site"] == "c") + 0.6 * X["m5"] ** 2
    assert set(vim.panel(X, y, size=4, **QUICK).selected) == {"m3", "m7", "m5", "site"}
    result = vim.panel(X, y, size=1, costs={"m3": 10, "m0": 0.001}, **QUICK)
    assert result.selected == ["cheap"] and result.to_frame()["cost"][1] == 1
    assert vim.panel(X, y, baseline=["m3"], size=1, **QUICK).columns == ["m3", "m7"]
    groups = {"noise": ["m0", "m1", "m2", "m4", "m6"], "assay": ["m7", "m8"], "both": ["m7", "m3"]}
    result = vim.panel(X, y, groups, **QUICK)
    assert result.selected == ["both"] and list(result.model.feature_names_in_) == ["m3", "m7"]


def test_the_order_of_the_columns_and_their_container_change_nothing():
    X, y = markers()
    first, second = (vim.panel(own, y, size=6, **QUICK) for own in (X, X.iloc[:, ::-1]))
    assert first.selected == second.selected
    result = vim.panel(sparse.csr_array(X), y, size=6, **QUICK)
    assert [f"m{k}" for k in result.selected] == first.selected
    assert_allclose(result.model.predict(X.to_numpy()[:, result.columns]), first.model.predict(X))


@pytest.mark.parametrize(
    "kind", ["binary", "multiclass", "rate", "censored", "competing", "sampled"]
)
def test_every_outcome_gets_a_model_of_its_own_kind(kind):
    (X, y), rng, options = markers(400, 8), np.random.default_rng(1), {"learner": Linear()}
    time, exposure = rng.exponential(np.exp(-y / 2)), rng.uniform(1, 3, 400)
    if kind == "binary":
        options = {"learner": SuperLearnerClassifier([Linear()], categorical=[]), "positive": "ill"}
        y = np.where(y > 0, "ill", "well")
    elif kind == "multiclass":
        y = pd.qcut(y, 3, list("xyz"))
    elif kind == "rate":
        y, options["exposure"] = rng.poisson(exposure * np.exp(y / 3)), exposure
    elif kind == "sampled":
        options["sampling"] = vim.TwoPhase(X.index % 4 > 0, 0.75)
        y = y.where(X.index % 4 > 0)
    else:
        options |= {
            "event_learner": Cox(0),
            "censoring_learner": Cox(0),
            "measure": AUC(horizon=1.5),
        }
        cause = (time < exposure) * (1 + (X.index % 5 == 0))
        y = censored(np.minimum(time, exposure), cause > 0)
        if kind == "competing":
            y, options["positive"] = competing(y["time"], cause), 1
    result = vim.panel(X, y, max_size=3, size=2, cv=3, **options)
    assert result.selected == ["m3", "m7"] and result.to_frame()["estimate"].diff()[1] > 0.1
    model, ends = result.model, pd.DataFrame({"m3": [-1.0, 1], "m7": 0.0})
    if kind == "binary":
        assert list(model.classes_) == ["ill", "well"]
    if kind in ("binary", "multiclass"):
        assert list(model.predict(ends)) == (["well", "ill"] if kind == "binary" else ["x", "z"])
    else:
        assert np.diff(model.predict(ends)) > 0
    assert kind != "rate" or model.has_exposure_
    assert kind != "competing" or list(model.causes_) == [1, 2]


def test_mistakes_get_one_error_before_any_fitting(monkeypatch):
    X, y = markers()
    monkeypatch.setattr("superlearner.crossfit.tasks.run_tasks", lambda *_: pytest.fail("fitted"))
    for options, message in [
        ({"max_size": 0}, "from 1 to 100"),
        ({"max_size": 3, "size": 4}, "from 0 to 3"),
        ({"costs": {"m99": 1}}, "no candidate"),
        ({"costs": {"m1": 0}}, "above 0"),
        ({"features": ["m1"], "baseline": ["m1"]}, "already in the baseline"),
        ({"measure": ["r2", "mse"]}, "one measure"),
        ({"measure": AverageValue(X["m0"] > 0)}, "not a treatment's effect"),
    ]:
        with pytest.raises(ValueError, match=message):
            vim.panel(X, y, **options)


def test_a_table_too_wide_for_one_encoding_keeps_its_baseline_and_its_last_categories(monkeypatch):
    monkeypatch.setattr("superlearner.learners.training._WIDEST", 200)
    rng, (X, _) = np.random.default_rng(1), markers(200, 700)
    base, signal = rng.normal(size=(2, 200))
    y = signal + 0.6 * X["m1"] + 0.2 * rng.normal(size=200)
    options = QUICK | {"size": 1, "max_size": 1, "cv": 2}
    masked = X.assign(m650=signal + 3 * base, base=base)
    assert vim.panel(masked, y, baseline=["base"], **options).selected == ["m650"]
    labels = pd.DataFrame(rng.integers(0, 3, (200, 250))).add_prefix("s")
    y = 2 * labels["s240"] + signal
    assert vim.panel(labels.astype("category"), y, **options).selected == ["s240"]


class Mine(LinearRegression):
    pass


def test_a_saved_panel_opens_without_trusting_its_model_and_doubts_a_useless_choice(tmp_path):
    X, y = markers()
    result = vim.panel(X, y, ["m0", "m1"], size=1, learner=Mine())
    assert "may be chance" in str(result)
    result.save(tmp_path / "panel.vim")
    saved = vim.load(tmp_path / "panel.vim")
    assert str(saved) == str(result)
    with pytest.raises(ValueError, match="The panel's model .* vim.load"):
        saved.model.predict(X)
    trusting = vim.load(tmp_path / "panel.vim", [f"{__name__}.Mine"])
    assert_allclose(trusting.model.predict(X), result.model.predict(X))
