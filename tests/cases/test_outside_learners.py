"""An outside learner behaves as it would alone."""

import importlib
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingRegressor, StackingRegressor, VotingRegressor
from sklearn.feature_selection import (
    RFE,
    RFECV,
    SelectKBest,
    VarianceThreshold,
    mutual_info_regression,
)
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

from superlearner import SuperLearnerClassifier, SuperLearnerRegressor, SuperLearnerSurvival
from tests.cases.common import N, noise, row


@pytest.mark.parametrize("labels", [(1, 2), ("ill", "well"), ("b", "a", "c")])
def test_class_weights_name_the_callers_labels(labels):
    rng, X, _ = noise("ab")
    y = rng.choice(labels, N)
    learner = LogisticRegression(class_weight={labels[0]: 5})
    model = SuperLearnerClassifier([learner]).fit(X, y)
    assert_allclose(model.predict_proba(X), clone(learner).fit(X, y).predict_proba(X), 1e-6)


def wards():
    rng, X, e = noise(["noise", "ward", "age"])
    X["ward"], X["age"] = rng.integers(0, 12, N), rng.integers(20, 90, N)
    return X, rng.normal(size=12)[X["ward"]] + X["age"] / 20 + e


def second_and_third(X):
    return np.asarray(X, float)[:, 1:3]


@pytest.mark.parametrize(
    "learner",
    [
        HistGradientBoostingRegressor(max_iter=30, categorical_features=[1]),
        HistGradientBoostingRegressor(max_iter=30, categorical_features=[False, True, False]),
        HistGradientBoostingRegressor(max_iter=30, monotonic_cst=[-1, 0, 1]),
        XGBRegressor(n_estimators=15, max_depth=3, monotone_constraints="(0,0,1)"),
        GridSearchCV(
            HistGradientBoostingRegressor(max_iter=30), {"categorical_features": [[1]]}, cv=2
        ),
        make_pipeline(FunctionTransformer(second_and_third), DecisionTreeRegressor(max_depth=4)),
        make_pipeline(PCA(3), Ridge()),
    ],
)
def test_a_setting_by_position_stays_with_its_column(learner):
    found = row(*wards(), "noise", learner=learner)
    # By chance, the correct regression gives this column p = 0.03.
    assert found["estimate"] < 0.03 and found["p_value"] > 0.01 and found["reduced"] > 0.2


def test_text_and_gaps_do_not_move_the_columns_that_a_setting_names():
    X, y = wards()
    X = X.assign(noise=np.where(X["noise"] > 0, "up", "down"), ward=X["ward"].map("w{}".format))
    learner = HistGradientBoostingRegressor(max_iter=30, categorical_features=[0, 1])
    model = SuperLearnerRegressor([learner]).fit(X, y)
    assert_allclose(model.predict(X), clone(learner).fit(X, y).predict(X))
    falling = DecisionTreeRegressor(monotonic_cst=[0, -1])
    model = SuperLearnerRegressor([falling]).fit(X[["noise", "age"]], y)
    assert (np.diff(model.predict(pd.DataFrame({"noise": "up", "age": range(20, 90)}))) <= 0).all()


@pytest.mark.parametrize(
    ("learner", "setting"),
    [
        (DecisionTreeRegressor(monotonic_cst=[0, 0, 1]), "monotonic_cst"),
        (RidgeCV(cv=list(KFold(2).split(range(100)))), "cv lists rows"),
        (VotingRegressor([("a", XGBRegressor(early_stopping_rounds=2))]), "early_stopping_rounds"),
    ],
)
def test_a_setting_that_cannot_be_honoured_ends_the_fit(learner, setting):
    X, y = wards()
    with pytest.raises(ValueError, match=f"Learner 'odd': .*{setting}"):
        SuperLearnerRegressor({"odd": learner, "ridge": Ridge()}).fit(
            X.astype({"ward": "category"}), y
        )


SCALED = make_pipeline(StandardScaler(), Ridge())


@pytest.mark.filterwarnings("error::superlearner.LearnerWarning")
@pytest.mark.parametrize(
    "learner",
    [
        RFE(Ridge(), n_features_to_select=1),
        RFECV(Ridge(), cv=2),
        GridSearchCV(VotingRegressor([("a", SCALED)]), {}, scoring="neg_mean_squared_error", cv=2),
        TransformedTargetRegressor(Ridge()),
        TransformedTargetRegressor(SCALED),
        VotingRegressor([("a", Ridge()), ("b", Ridge(5))]),
        VotingRegressor([("a", Ridge()), ("b", SCALED)]),
        StackingRegressor([("a", Ridge()), ("b", Ridge(5))]),
        StackingRegressor([("a", Ridge()), ("b", SCALED)]),
    ],
)
def test_weights_pass_through_wrappers(learner):
    _, X, e = noise("ab")
    counts = np.arange(N) % 2 == 0
    y = np.where(counts, X["a"] + e / 10, 50.0)
    model = SuperLearnerRegressor([learner], cv=2).fit(X, y, np.where(counts, 1, 1e-9))
    assert model.score(X[counts], y[counts]) > 0.95


def test_a_step_that_asks_for_weights_gets_them():
    _, X, e = noise("ab")
    y, weight = X["a"] + e, np.exp(2 * X["a"]).to_numpy()
    with config_context(enable_metadata_routing=True):
        steps = (
            step.set_fit_request(sample_weight=True) for step in (StandardScaler(), Ridge(500))
        )
        learner = make_pipeline(*steps)
        expected = clone(learner).fit(X, y, sample_weight=weight).predict(X)
        assert_allclose(SuperLearnerRegressor([learner]).fit(X, y, weight).predict(X), expected)


TREES = {"max_depth": [2, 3, 4, 5], "min_samples_leaf": [3, 5, 8, 13]}


@pytest.mark.parametrize(
    ("learner", "cv"),
    [
        (GridSearchCV(DecisionTreeRegressor(), TREES, cv=KFold(2, shuffle=True)), 2),
        (GridSearchCV(SCALED, {"ridge": [DecisionTreeRegressor(max_features=1)]}, cv=2), 2),
        (make_pipeline(SelectKBest(mutual_info_regression, k=2), Ridge()), 2),
        (Ridge(), KFold(3, shuffle=True)),
    ],
)
def test_one_seed_gives_one_answer(learner, cv):
    _, X, e = noise("abcdef")
    X, y = X.round(), X["a"] / 3 + e
    fits = [SuperLearnerRegressor([learner], cv=cv).fit(X, y).oof_predictions_ for _ in range(3)]
    assert_array_equal(fits[0], fits[1])
    assert_array_equal(fits[0], fits[2])


STOPPING = {"n_estimators": 3000, "early_stopping_rounds": 10, "n_jobs": 1}


@pytest.mark.parametrize(
    "learner",
    [
        XGBRegressor(max_depth=2, **STOPPING),
        make_pipeline(StandardScaler(), XGBRegressor(max_depth=2, **STOPPING)),
        GridSearchCV(XGBRegressor(**STOPPING), {"max_depth": [1, 2]}, cv=2),
    ],
)
def test_a_booster_stops_on_part_of_its_training_rows(learner, capsys):
    (_, X, e), (_, new, _) = noise("ab"), noise("ab", seed=2)
    model = SuperLearnerRegressor([learner], cv=2).fit(100 + X, X["a"] + e, 1 + np.arange(N) % 2)
    assert model.score(100 + new, new["a"]) > 0.8  # All 3,000 rounds would give under 0.5.
    assert not capsys.readouterr().out
    SuperLearnerClassifier([XGBClassifier(**STOPPING)], cv=2).fit(X, np.where(e > 0, "a", "b"))


@pytest.mark.parametrize("form", [dict, lambda pairs: pairs])
def test_a_search_can_tune_a_member(form):
    _, X, e = noise("ab")
    ridge = Ridge(1e6)
    model = SuperLearnerRegressor(form([("ridge", ridge), ("other", Ridge(1e7))]), cv=2)
    search = GridSearchCV(model, {"learners__ridge__alpha": [1e5, 2]}, cv=2).fit(X, X["a"] + e)
    assert search.best_estimator_.get_params()["learners__ridge__alpha"] == 2
    assert search.best_score_ > 0.4 and ridge.alpha == 1e6
    with pytest.raises(ValueError, match="names no learner. Use one of 'ridge', 'other'"):
        model.set_params(learners__lasso__alpha=1)


def test_a_presets_member_can_be_tuned():
    model = SuperLearnerSurvival().set_params(
        learners__cox__penalty=2, censoring_learners__forest__trees=3
    )
    assert (model.learners["cox"].penalty, model.censoring_learners["forest"].trees) == (2, 3)


LEARNER = """
from sklearn.linear_model import LinearRegression
import edited_helpers, functools, threading
{outside}

class Custom(LinearRegression):
    {member}

    def fit(self, X, y):
        return super().fit(self.basis(X), y)

    def predict(self, X):
        return super().predict(self.basis(X))

    def basis(self, X):
        {line}
"""


@pytest.mark.parametrize(
    ("outside", "member", "line"),
    [
        ("def helper(X): return X**POWER", "", "return helper(X)"),
        ("def inner(X): return X**POWER\ndef helper(X): return inner(X)", "", "return helper(X)"),
        ("def helper(X, power=POWER): return X**power", "", "return helper(X)"),
        ("SETTINGS = {'power': POWER}", "", "return X ** SETTINGS['power']"),
        ("@functools.cache\ndef power(): return POWER", "", "return X ** power()"),
        (
            "helper = functools.singledispatch(len)\nhelper.register(object, lambda X: X**POWER)",
            "lock = threading.Lock()",
            "return helper(X)",
        ),
        ("", "power = POWER", "return X**self.power"),
        ("", "raised = staticmethod(lambda X: X**POWER)", "return self.raised(X)"),
        ("", "", "return edited_helpers.helper(X)"),
        ("", "", "from edited_helpers import helper; return helper(X)"),
    ],
)
def test_the_cache_notices_an_edit_to_anything_that_a_learner_uses(
    outside, member, line, monkeypatch
):
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    _, X, e = noise("x")
    found, stored = [], []
    for power in ("1", "2", "2"):
        Path("edited_helpers.py").write_text(f"def helper(X): return X**{power}")
        code = LEARNER.format(outside=outside, member=member, line=line)
        Path("edited_learner.py").write_text(code.replace("POWER", power))
        for name in ("edited_helpers", "edited_learner"):
            monkeypatch.delitem(sys.modules, name, raising=False)
        learner = importlib.import_module("edited_learner").Custom()
        found.append(row(X, X["x"] ** 2 + e / 4, learner=learner, cache="fits")["estimate"])
        stored.append(len(list(Path("fits").rglob("*/*"))))
    assert found[0] < 0.1 and found[1] > 0.9
    assert stored[1] == stored[2]


def test_a_list_that_happens_to_be_as_long_as_the_table_is_wide_changes_nothing():
    rng, X, e = noise("xab")
    gaps = rng.random(N) < 0.4
    assert row(X.assign(x=X["x"].mask(gaps)), 3 * gaps + e, learner=RidgeCV())["estimate"] > 0.6


def test_positions_behind_a_selector_are_refused_when_a_column_is_left_out():
    boosting = HistGradientBoostingRegressor(max_iter=5, categorical_features=[1])
    with pytest.raises(ValueError, match="categorical_features counts the columns"):
        row(*wards(), "noise", learner=make_pipeline(VarianceThreshold(), boosting))


@pytest.mark.parametrize("scoring", ["neg_brier_score", make_scorer(f1_score, pos_label="yes")])
def test_a_search_can_score_text_labels(scoring):
    _, X, e = noise("xz")
    search = GridSearchCV(LogisticRegression(), {"tol": [1e9, 1e-4]}, scoring=scoring, cv=2)
    assert row(X, np.where(X["x"] + e > 0, "yes", "no"), learner=search)["estimate"] > 0.2
