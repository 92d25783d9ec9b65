"""The default test's power and level, beside the regression that a user would run.

These designs were written after the test's constants were fixed, but "pcm_interacting_0" then led
to one more allowance. Those named "pcm" come from Lundborg, Kim, Shah and Samworth (2024).
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import stats
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import vim
from benchmarks.simulation.runner import Cell
from superlearner import censored
from superlearner.data.arrays import Array
from superlearner.measures import CIndex

SIZES = (200, 500, 2000)
WALD = 2.8  # The expected z-score at which a Wald test has 80% power.
MANY = 400_000


@dataclass
class Draw:
    """``truths`` gives the importance of each tested column, by its position."""

    X: Array
    y: Any
    truths: dict[int, float]
    options: dict[str, Any] = field(default_factory=dict)


def chain(rng: Generator, n: int, columns: int) -> Array:
    """Standard normal columns, each correlated 0.5 with the one before."""
    X = rng.normal(size=(n, columns))
    for j in range(1, columns):
        X[:, j] = 0.5 * X[:, j - 1] + 0.75**0.5 * X[:, j]
    return X


def linear(rng: Generator, n: int) -> Draw:
    X, slope = chain(rng, n, 6), WALD / (0.75 * n) ** 0.5
    beta = np.array([0.8, 0, -0.5, 0.4, 0, slope])
    explained = beta @ 0.5 ** np.abs(np.subtract.outer(*[np.arange(6)] * 2)) @ beta
    return Draw(X, X @ beta + rng.normal(size=n), {5: 0.75 * slope**2 / (1 + explained), 1: 0})


@cache
def _logistic_truth(n: int) -> tuple[float, float]:
    """The last column's slope, and the AUC that it adds."""
    X = chain(np.random.default_rng(0), MANY, 5)
    rest, own = X[:, :4] @ [0.7, 0, -0.6, 0.3] - 0.8, X[:, 4] - 0.5 * X[:, 3]
    slope = 0.0
    for _ in range(4):
        risk = expit(rest + slope * own)
        slope = WALD / (n * np.mean(risk * (1 - risk) * own**2)) ** 0.5
    labels, weight = np.repeat([1, 0], MANY), np.r_[risk, 1 - risk]
    full, reduced = (
        roc_auc_score(labels, np.tile(s, 2), sample_weight=weight) for s in (risk, rest)
    )
    return slope, float(full - reduced)


def logistic(rng: Generator, n: int) -> Draw:
    X, (slope, gain) = chain(rng, n, 5), _logistic_truth(n)
    logits = X[:, :4] @ [0.7, 0, -0.6, 0.3] - 0.8 + slope * (X[:, 4] - 0.5 * X[:, 3])
    return Draw(X, rng.random(n) < expit(logits), {4: gain, 1: 0})


def hazards(rng: Generator, n: int) -> Draw:
    """Follow-up ends between times 0.5 and 2, by when 65% have had the event."""
    X, slope = rng.normal(size=(n, 4)), WALD / (0.65 * n) ** 0.5
    time, end = rng.exponential(np.exp(-X @ [0.5, 0, -0.5, slope])), rng.uniform(0.5, 2, n)
    pairs = np.random.default_rng(0).normal(size=(2, 2, MANY))
    rest, rates = 0.5**0.5 * pairs[0], np.exp(0.5**0.5 * pairs[0] + slope * pairs[1])
    first = rates[0] / rates.sum(axis=0) * -np.expm1(-1.25 * rates.sum(axis=0))
    gain = first @ (1.0 * (rates[0] > rates[1]) - (rest[0] > rest[1])) / first.sum()
    options = {"measure": CIndex(horizon=1.25)}
    return Draw(X, censored(np.minimum(time, end), time < end), {3: gain, 1: 0}, options)


def heteroscedastic(rng: Generator, n: int) -> Draw:
    X = chain(rng, n, 4)
    return Draw(X, X[:, 0] + X[:, 2] ** 2 + np.exp(0.6 * X[:, 3]) * rng.normal(size=n), {3: 0})


def clustered(rng: Generator, n: int) -> Draw:
    """Clusters of eight share the useless feature and half the noise."""
    cluster = np.arange(n) // 8
    X, shared = chain(rng, n, 3), rng.normal(size=(2, cluster.max() + 1))[:, cluster]
    y = np.abs(X[:, 0]) + X[:, 1] + shared[0] + rng.normal(size=n)
    return Draw(np.column_stack([X, shared[1]]), y, {3: 0}, {"clusters": cluster})


def weighted(rng: Generator, n: int) -> Draw:
    """Rows are likelier to be sampled where the useless feature and the noise agree."""
    X, noise = chain(rng, 4 * n, 4), rng.normal(size=4 * n)
    probability = np.where(noise * X[:, 3] > 0, 0.8, 0.2)
    rows = np.flatnonzero(rng.random(4 * n) < probability)[:n]
    y = X[:, 0] + np.maximum(X[:, 2], 0) + noise
    return Draw(X[rows], y[rows], {3: 0}, {"sample_weight": 1 / probability[rows]})


def rare(rng: Generator, n: int) -> Draw:
    """6% events, and a skewed feature that follows a real one."""
    y = np.arange(n) < 0.06 * n
    X = rng.normal(size=(n, 3)) + np.outer(y, [1.3, 0.6, 0])
    return Draw(np.column_stack([X, np.exp(0.5 * X[:, 0] + rng.normal(size=n))]), y, {3: 0})


def proxy(signal: Callable[[Array], Array], blur: float, rng: Generator, n: int) -> Draw:
    X = chain(rng, n, 5)
    copy = signal(X) + blur * rng.normal(size=n)
    return Draw(np.column_stack([X, copy]), signal(X) + rng.normal(size=n), {5: 0})


def _pcm(family: str, setting: int, rng: Generator, Z: Array) -> tuple[Array, Array, Array]:
    """A draw of the feature given the rest, with the outcome's mean and noise."""
    is_additive = family == "additive"
    shared = np.sin(2 * np.pi * Z[:, 0]) if is_additive else np.sin(np.pi * Z[:, 0]) * (1 + Z[:, 2])
    x = shared + rng.normal(size=len(Z)) * (0.1 if is_additive and not setting else 1)
    if setting == 2:
        x = shared * (2 - rng.exponential(size=len(Z)))
    size = [0, 0.2, 0.4, 0.4][setting] if is_additive else 0.04 * (setting > 0)
    effect = size * x**2 * (Z[:, 1] if setting == 3 else 1)
    spread = 1 if is_additive else np.sqrt(0.5 + (x > 0))
    return x, shared + effect, spread * rng.normal(size=len(Z))


@cache
def _pcm_truth(family: str, setting: int) -> float:
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(MANY, 3))
    (_, mean, noise), (_, other, _) = (_pcm(family, setting, rng, Z) for _ in range(2))
    return float(np.mean((mean - other) ** 2) / 2 / np.var(mean + noise))


def pcm(family: str, setting: int, rng: Generator, n: int) -> Draw:
    Z = rng.normal(size=(n, 7))
    x, mean, noise = _pcm(family, setting, rng, Z)
    return Draw(np.column_stack([Z, x]), mean + noise, {7: _pcm_truth(family, setting)})


DESIGNS: dict[str, Callable[[Generator, int], Draw]] = {
    "linear": linear,
    "logistic": logistic,
    "hazards": hazards,
    "heteroscedastic": heteroscedastic,
    "clustered": clustered,
    "weighted": weighted,
    "rare": rare,
    "proxy_ridge": partial(proxy, lambda X: 2 * np.tanh(X[:, 0] - X[:, 1] + X[:, 4]), 0.3),
    "proxy_steps": partial(proxy, lambda X: 2.0 * (X[:, 0] > 0.3) * (X[:, 3] < 0.5) + X[:, 1], 0.7),
} | {
    f"pcm_{family}_{setting}": partial(pcm, family, setting)
    for family in ("additive", "interacting")
    for setting in range(4)
}


def wald_p_values(draw: Draw) -> Array:
    """Of least squares, logistic or Cox regression, with no regard for the design."""
    X = np.column_stack([draw.X, np.ones(len(draw.X))])
    if np.asarray(draw.y).dtype.names:
        order = np.argsort(-draw.y["time"])
        X, event, beta = draw.X[order], draw.y["event"][order] > 0, np.zeros(draw.X.shape[1])
        for _ in range(6):
            risk = np.exp(X @ beta)[:, None]
            mean = ((risk * X).cumsum(0) / risk.cumsum(0))[event]
            squares = np.einsum("ni,nj->nij", risk * X, X).cumsum(0) / risk.cumsum(0)[:, None]
            information = squares[event].sum(axis=0) - mean.T @ mean
            beta += np.linalg.solve(information, (X[event] - mean).sum(axis=0))
    elif draw.y.dtype == bool:
        model = LogisticRegression(C=1e9, solver="newton-cholesky", fit_intercept=False)
        beta = model.fit(X, draw.y).coef_[0]
        information = X.T * (expit(X @ beta) * expit(-X @ beta)) @ X
    else:
        beta, (squares,) = np.linalg.lstsq(X, draw.y)[:2]
        information = X.T @ X * (len(X) - X.shape[1]) / squares
    return 2 * stats.norm.sf(np.abs(beta) / np.linalg.inv(information).diagonal() ** 0.5)


def analyse(design: Callable[[Generator, int], Draw], rng: Generator, n: int) -> pd.DataFrame:
    draw, seed = design(rng, n), int(rng.integers(2**31))
    tested, truths = list(draw.truths), list(draw.truths.values())
    result = vim.importance(draw.X, draw.y, tested, n_jobs=1, random_state=seed, **draw.options)
    labels = {"quantity": ["real" if truth else "useless" for truth in truths], "truth": truths}
    regression = pd.DataFrame({"p_value": wald_p_values(draw)[tested], "method": "regression"})
    tables = (result.to_frame().assign(method="guarded"), regression)
    return pd.concat([table.assign(**labels) for table in tables], ignore_index=True)


CELLS = [Cell(name, n, partial(analyse, design)) for name, design in DESIGNS.items() for n in SIZES]
