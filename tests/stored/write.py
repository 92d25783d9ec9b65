"""Write each kind of stored file, with the numbers that it must keep giving.

    PYTHONPATH=CHECKOUT python tests/stored/write.py tests/stored/COMMIT

Run it with the lowest libraries that the checkout allows, so that every later one can read them.
"""

import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import superlearner as sl
import vim
from superlearner import learners, measures, survival

FEATURES = ["dose", "age", "site", "code", "seen"]


def study(path):
    frame = pd.read_csv(path, dtype={"code": str}, parse_dates=["seen"])
    return frame[FEATURES], frame


def predictions(model, X):
    methods = ("predict_proba", "predict_survival", "predict")
    return next(getattr(model, name) for name in methods if hasattr(model, name))(X)


def tables(result):
    """Each table that a result gives, by name."""
    found = {
        "default": result.to_frame(details=True),
        "adjusted": result.to_frame(level=0.9, margin=0.01, adjust="holm"),
        "weights": result.weights,
        "predictions": result.predictions[:5],
    }
    if isinstance(result, vim.TrajectoryResult):
        found["summaries"] = result.summarize()
    if isinstance(result, vim.ShapleyResult):
        found["leave_out"] = result.leave_out()
    if "variation" in result.settings:
        found["variation"] = result.variation()
    if getattr(result, "model", None) is not None:
        found |= {"compared": result.compare(), "learners": result.model.summary()}
    return {name: table.select_dtypes("number") for name, table in found.items()}


def _simulate(n=120):
    rng = np.random.default_rng(1)
    dose, site, day = rng.normal(size=n).round(2), rng.choice(list("abcdef"), n), rng.random(n)
    code = rng.choice(["01", "02", "10"], n)
    mean = 2 * np.sin(2 * dose) + 2 * np.isin(site, ["b", "e"]) + 3 * day + (code == "02")
    y = (mean + rng.normal(size=n) / 2).round(2)
    time, end = rng.exponential(np.exp(3 - mean / 2)), rng.uniform(3, 20, n)
    columns = {
        "dose": dose,
        "age": np.where(rng.random(n) < 0.1, np.nan, rng.integers(20, 80, n)),
        "site": site,
        "code": code,
        "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta((900 * day).round(), "D"),
        "y": y,
        "count": rng.poisson(np.exp(mean / 3)),
        "ill": np.where(y > np.median(y), "yes", "no"),
        "grade": pd.qcut(y, 3, ["low", "middle", "high"]),
        "time": np.minimum(time, end).round() + 1,
        "event": (time < end) * 1,
    }
    return pd.DataFrame(columns)


def _ensembles(X, frame):
    followed = sl.censored(frame["time"], frame["event"])
    picks = make_column_transformer((OneHotEncoder(), ["site"]), ("passthrough", ["dose"]))
    screened = sl.screen(learners.LassoScreener(3), {"ridge": Ridge()})
    regressors = {"regressor": "default", "outside": [Ridge()], "screened": screened}
    regressors["pipeline"] = [make_pipeline(picks, Ridge())]
    # Alone, so that each is sure of some weight.
    regressors |= {one: [getattr(learners, one)()] for one in ("Boosting", "Forest", "Kernel")}
    for name, library in regressors.items():
        yield name.lower(), sl.SuperLearnerRegressor(library, cv=2).fit(X, frame["y"])
    yield from _later_ensembles(X, frame) if hasattr(learners, "Network") else ()
    yield "count", sl.SuperLearnerRegressor("fast", outcome_type="count").fit(X, frame["count"])
    yield "binary", sl.SuperLearnerClassifier("fast", "logit").fit(X, frame["ill"])
    library = sl.library("fast") | {"logistic": LogisticRegression(solver="newton-cholesky")}
    yield "multiclass", sl.SuperLearnerClassifier(library, cv=2).fit(X, frame["grade"])
    yield "logistic", sl.SuperLearnerClassifier([library["logistic"]]).fit(X, frame["ill"])
    library = [survival.KaplanMeier(), survival.Cox(), survival.AcceleratedFailure()]
    model = sl.SuperLearnerSurvival(library, cv=2, censoring_learners=[survival.Cox()])
    yield "survival", model.fit(X, followed)
    for name, learner in {
        "survival_forest": survival.SurvivalForest(3),
        "survival_boosting": survival.BoostedCox(rounds=4),
        "survival_hazard": survival.Hazard(learners.Linear()),
        "survival_outside": LogisticRegression(solver="newton-cholesky"),
    }.items():
        model = sl.SuperLearnerSurvival([learner], cv=2, censoring_learners=None)
        yield name, model.fit(X, followed)


def _later_ensembles(X, frame):
    """What the first release could not fit."""
    rich = learners.Boosting(effort=0.2, engineer=True)
    yield "engineered", sl.SuperLearnerRegressor([rich], cv=3).fit(X, frame["y"])
    yield (
        "network",
        sl.SuperLearnerRegressor([learners.Network(effort=0.1)], cv=2).fit(X, frame["y"]),
    )
    yield "dense", sl.SuperLearnerClassifier([learners.Dense()], cv=2).fit(X, frame["ill"])
    sharp = learners.Forest(3, sharpen=True)
    yield "sharp", sl.SuperLearnerClassifier([sharp], cv=2).fit(X, frame["ill"])
    # Days as labels are too many for indicators, and a dose's effect can be a cycle.
    y = 3 * np.sin(20 * X["dose"]) + X["age"].fillna(50) / 20 + X["seen"].dt.day / 10
    model = sl.SuperLearnerRegressor([learners.Additive()], cv=2, categorical=["seen"])
    yield "levels", model.fit(X, y)
    if hasattr(sl, "competing"):
        causes = sl.competing(frame["time"], frame["grade"].where(frame["event"] > 0), censored="")
        model = sl.SuperLearnerSurvival([survival.Cox()], cv=2, censoring_learners=None)
        yield "competing", model.fit(X, causes)
        model = sl.SuperLearnerRegressor([learners.Linear(), Ridge()], cv=2)
        yield "rates", model.fit(X, frame["count"], exposure=frame["time"])


def _results(X, frame):
    quick = {"features": ["dose", "site"], "learner": "fast", "cv": 2, "repeats": 1}
    y, number = frame["y"], np.arange(len(X))
    followed = sl.censored(frame["time"], frame["event"])
    yield "importance", vim.importance(X, y, **quick | {"repeats": 2})
    if hasattr(sl, "validate"):
        yield "subgroups", vim.importance(X, y, by=X["dose"] > 0, **quick)
    yield "split", vim.importance(X, frame["ill"], inference="split", baseline=["age"], **quick)
    yield "clustered", vim.importance(X, y, clusters=number % 12, sample_weight=1 + number, **quick)
    yield "predictiveness", vim.predictiveness(X, frame["grade"], **quick)
    players = {"features": None, "max_subsets": 22}
    yield "shapley", vim.shapley(X, y, **quick | players)
    visits = np.repeat(pd.to_datetime(["2020-01-01", "2020-06-01", "2021-01-01"]), 40)
    yield "trajectory", vim.trajectory(X, y, time=visits, clusters=number % 40, **quick)
    yield "censored", vim.importance(X, followed, measure=measures.AUC(horizon=[3, 6]), **quick)
    sampling = vim.TwoPhase(number % 4 > 0, 0.75)
    yield "two_phase", vim.importance(X, y, sampling=sampling, **quick)
    rule = measures.AverageValue(number % 2, 0.5)
    yield "treatment", vim.importance(X, y, measure=rule, **quick)
    if hasattr(vim, "panel"):
        shares = measures.EffectVariance(number % 2, 0.5)
        yield "shares", vim.importance(X, y + 6 * X["dose"] * (number % 2), measure=shares, **quick)
        yield (
            "panel",
            vim.panel(X, y, size=2, max_size=2, learner=learners.Linear(), cv=2, repeats=1),
        )
        design = {"strata": number % 5, "clusters": number % 3}
        yield (
            "pooled",
            vim.pool([vim.importance(X, y + k * X["dose"], **design, **quick) for k in (0, 0.2)]),
        )
    yield "supplied", vim.importance_from_predictions(y, 2 + X["dose"], np.full(len(X), 2.0))


def main(folder):
    os.makedirs(folder, exist_ok=True)
    os.chdir(folder)
    _simulate().to_csv("study.csv", index=False)
    X, frame = study("study.csv")
    numbers = {}
    for name, model in _ensembles(X, frame):
        with open(f"{name}.pkl", "wb") as file:
            pickle.dump(model, file)
        if hasattr(model, "save"):
            model.save(f"{name}.sl")
        numbers[f"{name}.pkl"] = {
            "predictions": predictions(model, X[:12]).tolist(),
            "summary": model.summary().to_numpy().tolist(),
        }
    for name, result in _results(X, frame):
        result.save(f"{name}.vim")
        numbers[f"{name}.vim"] = {k: t.to_numpy(float).tolist() for k, t in tables(result).items()}
    with open("numbers.json", "w") as file:
        json.dump(numbers, file)

    typed = (
        frame[[*FEATURES, "ill"]].fillna({"age": 999}).assign(dose=X["dose"].map("{} mg".format))
    )
    typed.to_csv("typed.csv", sep=";", index=False, date_format="%d/%m/%Y")
    for line in (
        "fit typed.csv --outcome ill --missing age=999 --categorical code --save command.pkl",
        "predict command.pkl typed.csv --out command.csv",
    ):
        subprocess.run([sys.executable, "-m", "vim.cli", *line.split()], check=True)


if __name__ == "__main__":
    main(sys.argv[1])
