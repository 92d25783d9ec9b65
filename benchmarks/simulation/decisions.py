"""Panels, and shares of the variance of a treatment's effect, with the default learners.

A panel's truth is the performance on fresh rows of the one of that size which all the rows choose.
The designs "binary" and "continuous", with other draws, set the allowance for that choice.
"""

from functools import partial

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

import vim
from benchmarks.simulation.power import chain
from benchmarks.simulation.runner import Cell
from superlearner import SuperLearnerClassifier, SuperLearnerRegressor, validate
from superlearner.data.arrays import Array
from superlearner.measures import EffectVariance
from vim.results.panel import smallest_near_best

FRESH = 10_000


def _markers(kind: str, rng: Generator, n: int) -> tuple[Array, Array]:
    if kind == "factors":  # Twenty noisy views of each of three causes.
        causes = rng.normal(size=(n, 3))
        X = rng.normal(size=(n, 300)) + np.pad(causes.repeat(20, axis=1), ((0, 0), (0, 240)))
        return X, rng.random(n) < expit(causes @ [1.2, -0.8, 0.5] - 1)
    X = rng.normal(size=(n, 1000)) if kind == "noise" else chain(rng, n, 100)
    signal = X[:, :50:10] @ [1, 0.7, 0.5, 0.3, 0.2] * (kind != "noise")
    if kind == "continuous":
        return X, signal + np.abs(X[:, 55]) + 1.5 * rng.normal(size=n)
    return X, rng.random(n) < expit(signal - 0.5)


def panel(kind: str, rng: Generator, n: int) -> pd.DataFrame:
    (X, y), (new, later) = (_markers(kind, rng, count) for count in (n, FRESH))
    result = vim.panel(X, y, size=10, n_jobs=1, random_state=int(rng.integers(2**31)))
    table, truths = result.to_frame(), {0: 0.5 * (kind != "continuous")}
    chosen = smallest_near_best(table)
    ensemble = SuperLearnerRegressor if kind == "continuous" else SuperLearnerClassifier
    for size in {2, 5, 10, chosen} - {0}:
        columns = result.selected[:size]
        model = ensemble("fast", n_jobs=1).fit(X[:, columns], y)
        truths[size] = validate(model, new[:, columns], later).to_frame()["estimate"].item()
    rows = table.loc[[2, 5, 10, chosen]].assign(method="panel", p_value=np.nan)
    names = ["size 2", "size 5", "size 10", "chosen size"]
    return rows.assign(quantity=names, truth=rows["size"].map(truths))


def effect(varies: bool, rng: Generator, n: int) -> pd.DataFrame:
    """x0 and x1 modify the effect, if it varies. x2 only confounds, and x0 does so too."""
    X = rng.normal(size=(n, 4))
    treated = rng.random(n) < expit(0.4 * X[:, 0] + 0.7 * X[:, 2])
    benefit = 1 + varies * (0.8 * X[:, 0] + 0.6 * np.abs(X[:, 1]))
    y = 0.5 * X[:, 0] + X[:, 2] + np.sin(2 * X[:, 2]) + treated * benefit + rng.normal(size=n)
    result = vim.importance(
        X,
        y,
        [0, 1, 2],
        measure=EffectVariance(treated),
        n_jobs=1,
        random_state=int(rng.integers(2**31)),
    )
    parts = varies * np.array([0.64, 0.36 * (1 - 2 / np.pi), 0])
    whole = parts.sum()
    truths = [*parts / (whole if whole and "share" in result.description else 1), whole]
    table = pd.concat([result.to_frame(), result.variation()], ignore_index=True)
    return table.assign(quantity=["x0", "x1", "x2", "variation"], method="guarded", truth=truths)


CELLS = [
    Cell(f"panel_{k}", 500, partial(panel, k)) for k in ("noise", "factors", "binary", "continuous")
] + [
    Cell(f"effect_{name}", 2000, partial(effect, name == "varies"))
    for name in ("varies", "constant")
]
