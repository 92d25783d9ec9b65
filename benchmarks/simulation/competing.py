"""Importance with competing risks, delayed entry or both, by the default learners and intervals.

x0 raises the hazard of the cause of interest, and x2 only that of the competing cause, which still
changes the first one's incidence. x3 is useless. Censoring and entry depend on x0 and x3. Delayed
entry hides 40% of the population.
"""

from functools import cache, partial

import numpy as np
import pandas as pd
from numpy.random import Generator
from sklearn.metrics import roc_auc_score

import vim
from benchmarks.simulation.runner import Cell
from superlearner import competing
from superlearner.data.arrays import Array
from superlearner.measures import AUC, Brier, RestrictedMSE

HORIZON = 1.0
FEATURES = {"x0": [0], "x2": [2], "x3": [3]}
# Each design's competing hazard, and the latest entry of a typical row.
DESIGNS = {"competing": (0.5, 0.0), "truncated": (0.0, 2.0), "both": (0.5, 0.9)}


def _hazards(X: Array, other: float) -> tuple[Array, Array]:
    return 0.5 * np.exp(X[:, :2] @ [0.7, 0.4]), other * np.exp(X[:, 1:3] @ [0.3, 0.8])


def draw(rng: Generator, n: int, other: float, latest: float) -> tuple[Array, Array]:
    X = rng.normal(size=(3 * n, 5))
    own, rest = _hazards(X, other)
    time, cause = rng.exponential(1 / (own + rest)), 1 + (rng.random(3 * n) > own / (own + rest))
    entry = rng.uniform(0, latest * np.exp(0.2 * X[:, 0] - 0.2 * X[:, 3]))
    lost = entry + rng.exponential(2 * np.exp(-0.4 * X[:, 0] - 0.4 * X[:, 3]))
    seen = np.flatnonzero(entry < time)[:n]
    return X[seen], competing(np.minimum(time, lost), cause * (time <= lost), entry)[seen]


def _means(X: Array, other: float) -> Array:
    """The incidence by the horizon, and the time lost to the cause."""
    own, rest = _hazards(X, other)
    total = own + rest
    any_event = -np.expm1(-total * HORIZON)
    return own / total * np.array([any_event, HORIZON - any_event / total])


@cache
def truths(other: float) -> dict[str, float]:
    X = np.random.default_rng(0).normal(size=(1_000_000, 4))
    risk, lost = _means(X, other)
    nodes, masses = np.polynomial.hermite_e.hermegauss(15)
    labels, weight = np.repeat([1, 0], len(X)), np.r_[risk, 1 - risk]
    area = partial(roc_auc_score, labels, sample_weight=weight)
    found = {}
    for name, (column,) in FEATURES.items():
        given = (_means(np.where(np.arange(4) == column, node, X), other) for node in nodes)
        reduced = sum(mass * own for mass, own in zip(masses / masses.sum(), given, strict=True))
        found[f"{name} auc"] = area(np.tile(risk, 2)) - area(np.tile(reduced[0], 2))
        found[f"{name} brier"] = np.mean((risk - reduced[0]) ** 2)
        found[f"{name} restricted_mse"] = np.mean((lost - reduced[1]) ** 2)
    return {name: round(float(value), 7) for name, value in found.items()}


def analyse(other: float, latest: float, rng: Generator, n: int) -> pd.DataFrame:
    measures = (AUC, Brier) if latest else (AUC, Brier, RestrictedMSE)
    table = vim.importance(
        *draw(rng, n, other, latest),
        FEATURES,
        measure=[measure(horizon=HORIZON) for measure in measures],
        positive=1,
        random_state=int(rng.integers(2**31)),
        n_jobs=1,
    ).to_frame()
    quantity = table["feature"] + " " + table["measure"]
    return table.assign(quantity=quantity, method="guarded", truth=quantity.map(truths(other)))


CELLS = [
    Cell(name, n, partial(analyse, *design))
    for name, design in DESIGNS.items()
    for n in (500, 1500)
]
