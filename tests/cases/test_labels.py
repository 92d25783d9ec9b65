"""Labelled input is matched by its labels."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression, Ridge

import vim
from superlearner import (
    SuperLearnerClassifier,
    SuperLearnerRegressor,
    SuperLearnerSurvival,
    benchmark,
    censored,
    ensemble_weights,
)
from superlearner.measures import NPV, PPV, Accuracy, AverageValue, Measure, Sensitivity
from tests.cases.common import FLAGS, N, noise, row


def followed():
    rng, X, _ = noise("xb")
    frame = X.assign(time=rng.exponential(np.exp(-X["x"])), event=rng.random(N) < 0.8)
    return X, censored(frame["time"], frame["event"])


@pytest.mark.parametrize("analyse", [row, SuperLearnerSurvival("fast").fit])
def test_a_censored_outcome_is_not_paired_with_reordered_rows(analyse):
    X, y = followed()
    kept, copies = X["b"] > -1, [(X, y.copy()), (X, pickle.loads(pickle.dumps(y)))]
    for features, outcome in ((X, y), (X[kept], y[kept]), (X[:300], y[:300]), *copies):
        with pytest.raises(ValueError, match="index of y conflicts"):
            analyse(features.sort_values("b"), outcome)


def test_a_censored_outcome_may_be_reordered_with_its_rows():
    X, y = followed()
    order = np.argsort(X["b"].to_numpy())
    assert row(X.iloc[order], y[order])["estimate"] > 0.15


def test_every_other_labelled_argument_is_held_to_the_index():
    _, X, e = noise("xb")
    y, moved = X["x"] + e, X.sort_values("b")
    model = SuperLearnerRegressor([Ridge()]).fit(X, y)
    for call in (
        lambda: model.score(moved, y),
        lambda: ensemble_weights(moved, y),
        lambda: vim.importance_from_predictions(y.to_numpy(), X["x"], moved["b"]),
        lambda: model.fit(X.to_numpy(), y.to_numpy(), X["x"].abs(), moved["b"].round()),
    ):
        with pytest.raises(ValueError, match="conflicts with that of the other data"):
            call()


class MissedCases(Measure):
    def row_scores(self, y, prediction):
        return -y * (1 - prediction)


def study(no, yes):
    rng, X, _ = noise("xz")
    return X, np.where(2 * X["x"] + rng.logistic(size=N) > 1.5, yes, no)


@pytest.mark.parametrize("labels", [("control", "case"), (2, 1)])
@pytest.mark.parametrize(
    "measure",
    [
        *(Sensitivity(), PPV(quantile=0.8), NPV(), "specificity", Accuracy(cutoff=0.2)),
        *(Accuracy(quantile=0.8), MissedCases(), AverageValue(np.arange(N) % 2, 0.5)),
    ],
    ids=lambda measure: type(measure).__name__,
)
def test_the_event_is_never_guessed(measure, labels):
    with pytest.raises(ValueError, match="depends on which of .* is the event.*positive"):
        row(*study(*labels), measure=measure)


@pytest.mark.parametrize("labels", [(False, True), ("no", "Yes"), ("N", "Y"), (-1, 1), ("0", "1")])
def test_labels_that_say_yes_settle_the_event(labels):
    expected = row(*study("control", "case"), measure="sensitivity", positive="case")
    assert expected["full"] < 0.75  # That of the controls is far higher.
    assert_allclose(row(*study(*labels), measure="sensitivity"), expected)


def test_benchmark_and_the_command_ask_for_the_event_too(refused):
    X, y = study("control", "case")
    model = SuperLearnerClassifier([LogisticRegression()])
    with pytest.raises(ValueError, match="positive"):
        benchmark(model, X, y, "sensitivity")
    found = benchmark(model, X, y, "sensitivity", positive="case").to_frame()
    assert_allclose(
        found["estimate"], benchmark(model, X, y == "case", "sensitivity").to_frame()["estimate"]
    )
    X.assign(y=y).to_csv("study.csv", index=False)
    for command in ("importance", "benchmark"):
        assert "--positive" in refused(f"{command} study.csv --outcome y --measure ppv {FLAGS}")


def test_supplied_probabilities_are_matched_to_their_classes():
    X, y = study("control", "case")
    risk, even = 1 / (1 + np.exp(1.5 - 2 * X["x"])), np.full((N, 2), 0.5)
    with pytest.raises(ValueError, match="positive"):
        vim.importance_from_predictions(y, risk, even)
    chances = pd.DataFrame({"control": 1 - risk, "case": risk})
    assert vim.importance_from_predictions(y, chances, even).to_frame()["full"][0] > 0.8
