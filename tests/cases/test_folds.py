"""Folds are sound, whoever draws them."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, LeaveOneOut
from sklearn.neighbors import KNeighborsClassifier

import vim
from superlearner import SuperLearnerClassifier, SuperLearnerRegressor, benchmark
from tests.cases.common import QUICK, N, noise, row

NEAREST = KNeighborsClassifier(1)


def resampled(how="bootstrap", columns=5):
    rng, X, e = noise(range(columns))
    y = e > (1 if how == "oversampled" else 0)
    drawn = rng.integers(0, N, N)
    if how == "oversampled":
        drawn = np.r_[np.arange(N), rng.choice(np.flatnonzero(y), N - 2 * y.sum())]
    return X.iloc[drawn].reset_index(drop=True), y[drawn]


COPIED = {
    "bootstrap": lambda: resampled(),
    "oversampled": lambda: resampled("oversampled"),
    "clinical": lambda: (
        (resampled(columns=4)[0] * [17, 0.5, 4, 0.4]).round(),
        resampled(columns=4)[1],
    ),
    "one feature": lambda: resampled(columns=1),
    "rounded": lambda: (resampled()[0].round(1), resampled()[1]),
    "indicators": lambda: (resampled(columns=60)[0] > 0, resampled(columns=60)[1]),
    "sparse": lambda: (sparse.csr_array(resampled()[0].clip(-1) + 1), resampled()[1]),
    "renumbered": lambda: (
        resampled()[0].assign(id=np.arange(N)) * [9e3, *[9e3] * 4, 1],
        resampled()[1],
    ),
}


@pytest.mark.filterwarnings("ignore::vim.InferenceWarning")
@pytest.mark.parametrize("cv", [5, KFold(5)], ids=["drawn", "given"])
@pytest.mark.parametrize("name", COPIED)
def test_copies_of_noise_predict_nothing(name, cv):
    result = vim.predictiveness(*COPIED[name](), learner=NEAREST, cv=cv)
    table = result.to_frame(level=0.99)
    assert table["ci_low"][0] < 0.5 < table["ci_high"][0] and table["estimate"][0] < 0.62
    assert "copies of other rows" in result.description


@pytest.mark.filterwarnings("ignore::vim.InferenceWarning")
def test_copies_stay_together_in_every_analysis():
    X, y = resampled("oversampled")
    found = vim.importance(X, y, {"all": list(X)}, n_jobs=1).to_frame()
    assert found["full"][0] < 0.62 and found["p_value"][0] > 0.05
    model = SuperLearnerClassifier([NEAREST], "least_squares")
    assert model.fit(X, y).cv_risk_.iloc[0] > 0.4 and model.n_copies_ == len(X) - N
    assert benchmark(model, X, y).to_frame()["estimate"].max() < 0.62
    relabelled = vim.predictiveness(X, y, learner=NEAREST, clusters=np.arange(len(X)))
    assert relabelled.to_frame()["estimate"][0] < 0.62


def answers(rng, items, levels, n=2000):
    trait = rng.normal(size=(n, 1))
    return np.clip(np.round(1.5 * trait + rng.normal(size=(n, items)) / 2), 0, levels - 1)


COINCIDENT = {
    "a few answers": lambda rng: rng.integers(0, 4, (2000, 4)),
    "a long questionnaire": lambda rng: answers(rng, 40, 4),
    "a checklist": lambda rng: answers(rng, 100, 2),
    "age, sex and weight": lambda rng: np.round(rng.normal(size=(2000, 3)) * [15, 0.4, 12]),
    "many who use nothing": lambda rng: (
        rng.exponential(size=(2000, 6)) * (rng.random((2000, 1)) < 0.6)
    ),
    "hospitals' traits": lambda rng: rng.normal(size=(100, 8)).repeat(20, axis=0),
    "one wide category": lambda rng: pd.DataFrame(
        {"x": rng.integers(0, 600, 2000)}, dtype="category"
    ),
}


@pytest.mark.parametrize("risk", [0.5, 0.05])
@pytest.mark.parametrize("name", COINCIDENT)
def test_people_who_gave_the_same_answers_are_not_copies(name, risk):
    rng = np.random.default_rng(1)
    X, y = COINCIDENT[name](rng), rng.random(2000) < risk
    assert pd.DataFrame(X).assign(y=y).duplicated().sum() > 20
    assert SuperLearnerClassifier([DummyClassifier()]).fit(X, y).n_copies_ == 0


def test_folds_do_not_follow_data_made_with_the_same_seed():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: rng.normal(size=6000) for name in "xz"})
    y = rng.random(6000) < 1 / (1 + np.exp(2 - X["x"] / 2))
    result = vim.importance(X, y, ["x"], learner=LogisticRegression(), n_jobs=1)
    assert result.to_frame()["estimate"][0] == pytest.approx(0.136, abs=0.035)
    assert result.to_frame()["p_value"][0] < 0.001
    for name in X:  # Dealt in the order of a column, folds would hold it far too evenly.
        spread = X[name][~y].groupby(result.predictions["fold"][~y]).mean().std()
        assert spread > 0.2 / np.sqrt(1000)


@pytest.mark.parametrize(
    "call",
    [
        lambda X, y: SuperLearnerRegressor([DummyRegressor()], cv=30_000).fit(X, y),
        lambda X, y: SuperLearnerRegressor([DummyRegressor()], cv=LeaveOneOut()).fit(X, y),
        lambda X, y: row(X, y, cv=30_000),
        lambda X, y: row(X, y, repeats=1000),
        lambda X, y: benchmark(SuperLearnerRegressor("fast"), X, y, cv=200),
        lambda X, y: vim.importance(X.reindex(columns=range(40)), y, repeats=150, cv=2),
    ],
)
def test_more_folds_than_memory_holds_are_refused_at_once(call, monkeypatch):
    monkeypatch.setattr("superlearner.crossfit.tasks.run_tasks", None)
    _, X, y = noise("xz", 30_000)
    with pytest.raises(ValueError, match="the limit"):
        call(X, y)


def test_a_splitter_meets_the_same_checks_as_a_number():
    _, X, _ = noise("xz")
    for cv in (5, KFold(5, shuffle=True)):
        with pytest.raises(ValueError, match="only 3 events.*Use cv=3"):
            SuperLearnerClassifier([DummyClassifier()], cv=cv).fit(X, np.arange(N) < 3)
    for cv in (30, LeaveOneOut()):
        SuperLearnerClassifier([DummyClassifier()], cv=cv).fit(X[:30], np.arange(30) < 3)
    with pytest.raises(ValueError, match="Fold 1 has no events"):
        vim.importance(X, np.arange(N) < 60, **QUICK | {"cv": KFold(5)})


class ByTheSignOfZ:
    def split(self, X, y):
        for side in (X["z"] > 0, X["z"] <= 0):
            yield np.flatnonzero(~side), np.flatnonzero(side)


def test_a_splitter_sees_the_table():
    _, X, y = noise("xz")
    result = vim.predictiveness(X, y, learner=DummyRegressor(), cv=ByTheSignOfZ())
    assert (result.predictions["fold"] == (X["z"] <= 0)).all()
