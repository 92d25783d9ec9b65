"""Small tables and learners that several test files use."""

import os
import time

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge

from vim.inputs.draws import draw_folds
from vim.inputs.options import Options
from vim.inputs.study import read_study


def halvings(X, y, **options):
    """For each fold of the first draw, the rows on which the guard's extra fits train."""
    return draw_folds(read_study(X, y, Options(**options)), False).halvings[0]


def linear_data(n=200, p=4, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, p)), columns=[f"x{j}" for j in range(p)])
    return X, (2 * X["x0"] + X["x1"] + rng.normal(size=n)).rename("y")


def messy_data(n=300, seed=0):
    """Only ``dose`` and ``site`` matter."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "dose": rng.normal(size=n),
            "site": rng.choice(list("abcdef"), n),
            "sex": pd.Categorical(rng.choice(["f", "m"], n)),
            "smokes": rng.random(n) < 0.3,
            "visits": pd.array(rng.integers(0, 9, n), dtype="Int64"),
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 999, n), "D"),
            "note": pd.Series(rng.choice(["x", "y"], n), dtype=object),
        }
    )
    y = X["dose"] + 3 * X["site"].isin(["b", "e"]) + rng.normal(0, 0.5, n)
    for column, gap in {"dose": np.nan, "visits": pd.NA, "note": None, "seen": pd.NaT}.items():
        X.loc[rng.random(n) < 0.05, column] = gap
    return X, y.rename("y")


class Recorder(RegressorMixin, BaseEstimator):
    """Logs every fit. Its first column must hold row numbers."""

    log = []

    def fit(self, X, y, sample_weight=None, groups=None):
        self.rows_ = np.asarray(X)[:, 0].astype(int)
        self.mean_ = np.mean(y)
        Recorder.log.append({"rows": self.rows_, "weight": sample_weight, "groups": groups})
        return self

    def predict(self, X):
        if len(Recorder.log):
            Recorder.log[-1].setdefault("predicted", np.asarray(X)[:, 0].astype(int))
        return np.full(len(X), self.mean_)


class Broken(RegressorMixin, BaseEstimator):
    """Predicts ``X[:, 0] * 2``, but goes wrong when it has ``rows`` or more training rows."""

    def __init__(self, how="raise", rows=0):
        self.how = how
        self.rows = rows

    def fit(self, X, y):
        self.broken_ = len(y) >= self.rows
        if self.broken_ and self.how == "raise":
            raise RuntimeError("out of order")
        return self

    def predict(self, X):
        return np.asarray(X)[:, 0] * 2 + (float(self.how) if self.broken_ else 0)


class Logged(RegressorMixin, BaseEstimator):
    """Ridge regression that writes its process to a file, and may kill it at the n-th fit."""

    def __init__(self, log, alpha=1.0, pause=0.0, die_at=None):
        self.log = log
        self.alpha = alpha
        self.pause = pause
        self.die_at = die_at

    def fit(self, X, y, sample_weight=None):
        with self.log.open("a") as file:
            print(os.getpid(), file=file)
        died = self.log.with_suffix(".died")
        if self.die_at and len(self.log.read_text().split()) >= self.die_at and not died.exists():
            died.touch()
            os._exit(1)
        time.sleep(self.pause)
        self.model_ = Ridge(self.alpha).fit(np.ascontiguousarray(X), y, sample_weight)
        return self

    def predict(self, X):
        return self.model_.predict(np.ascontiguousarray(X))
