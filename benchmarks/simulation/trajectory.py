"""AUC importance at four times (Williamson, Moodie, Simon, Rossom and Shortreed), in closed form.

Each feature is added to X4 to X7 and dropped from all ten. X8 is noise, so its trajectory is flat
at zero. In the "flat" design nothing changes with time, so X1's is flat too.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import vim
from benchmarks.simulation.runner import Cell
from superlearner.learners import Linear

TIMES = np.arange(1, 5)
NAMES = [f"X{j}" for j in range(1, 11)]
BASE = NAMES[3:7]
# Features 1 to 3 each take up a twentieth of the sum of features 4 to 7.
_MIXING = np.eye(10) + 0.05 * np.outer(np.arange(10) < 3, np.isin(NAMES, BASE))
_REMEMBERED = np.diag(np.arange(10) < 7)


def schedule(flat: bool) -> list[np.ndarray]:
    """The coefficients at each step. A flat design first runs until its features are stationary."""
    times = [1] * 30 if flat else TIMES
    return [np.r_[2, 2 + (t - 1) / 4, 2 - expit(t - 1), [0.05] * 4, [0] * 3] for t in times]


def true_auc(columns: list[str], rho: float, flat: bool = False) -> np.ndarray:
    """The best AUC from some columns at each time, by the share of latent variance they explain."""
    covariance, memory, kept = np.zeros((10, 10)), rho * _REMEMBERED, np.isin(NAMES, columns)
    shares = []
    for beta in schedule(flat):
        covariance = _MIXING @ (memory @ covariance @ memory + np.eye(10)) @ _MIXING.T
        shared = (covariance @ beta)[kept]
        explained = shared @ np.linalg.solve(covariance[np.ix_(kept, kept)], shared)
        shares.append(explained / (beta @ covariance @ beta + 1))
    return 0.5 + 2 / np.pi * np.arcsin(np.sqrt(np.array(shares[-len(TIMES) :]) / 2))


def draw(
    rng: np.random.Generator, n: int, rho: float = 0.0, missing: float = 0.0, flat: bool = False
) -> pd.DataFrame:
    X, steps = np.zeros((n, 10)), []
    for beta in schedule(flat):
        X = (rho * X @ _REMEMBERED + rng.standard_normal((n, 10))) @ _MIXING.T
        steps.append((X, X @ beta + rng.standard_normal(n) > 0))
    table = pd.concat(
        pd.DataFrame(X, columns=NAMES).assign(y=y, time=time, person=np.arange(n))
        for time, (X, y) in zip(TIMES, steps[-len(TIMES) :], strict=True)
    )
    return table[rng.random(len(table)) >= missing].reset_index(drop=True)


def analyse(
    rng: np.random.Generator,
    n: int,
    rho: float,
    missing: float,
    flat: bool = False,
    learner: Any = None,
    features: tuple[str, ...] = ("X1", "X2", "X3", "X8"),
) -> pd.DataFrame:
    visits, tables = draw(rng, n, rho, missing, flat), []
    options = {"time": "time", "clusters": "person", "learner": learner, "n_jobs": 1}
    for contrast, baseline in (("add", BASE), ("drop", None)):
        result = vim.trajectory(visits, "y", features, baseline=baseline, **options)
        truth = []
        for name in features:
            full = NAMES if baseline is None else [*baseline, name]
            reduced = [other for other in full if other != name]
            values = true_auc(full, rho, flat) - true_auc(reduced, rho, flat)
            truth += [values.mean(), np.polyfit(TIMES, values, 1)[0], np.trapezoid(values, TIMES)]
        # The same fits also give the plain interval, which shows what the guard costs.
        for method in ("guarded", "paired"):
            table = replace(result, inference=method).summarize(summaries=["mean", "slope", "area"])
            quantity = table["summary"] + f" of {contrast} " + table["feature"]
            tables.append(table.assign(quantity=quantity, method=method, truth=np.round(truth, 10)))
    return pd.concat(tables)


# The outcome is a probit in the features, so a linear learner allows many more replicates.
_linear = partial(analyse, learner=Linear())
CELLS = [
    *(
        Cell(f"5-rho{rho}-{name}", 1000, partial(_linear, rho=rho, missing=missing))
        for rho in (0, 0.5)
        for name, missing in (("balanced", 0), ("missing", 0.4))
    ),
    Cell("flat", 1000, partial(_linear, rho=0.5, missing=0.4, flat=True, features=("X1",))),
]
