"""The default test's power and level, beside the regression that a user would run.

These designs were written after the test's constants were fixed, except those named "pcm". They
come from Lundborg, Kim, Shah and Samworth (2024), and helped to choose the constants.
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

    @property
    def quantities(self) -> list[str]:
        return ["real" if truth else f"useless x{column}" for column, truth in self.truths.items()]


def chain(rng: Generator, n: int, columns: int) -> Array:
    """Standard normal columns, each correlated 0.5 with the one before."""
    X = rng.normal(size=(n, columns))
    for j in range(1, columns):
        X[:, j] = 0.5 * X[:, j - 1] + 0.75**0.5 * X[:, j]
    return X


def _regression(own: Array, rng: Generator, n: int) -> Draw:
    """The effect is that of a column's ``own`` part, which has a variance of one."""
    Z, slope = chain(rng, n, 7), WALD / n**0.5
    treated, beta = rng.random(n) < 0.5, np.array([-0.6, 0.3, 0, 0, 0.9, 0, 0.2])
    explained = beta @ 0.5 ** np.abs(np.subtract.outer(*[np.arange(7)] * 2)) @ beta + 0.16
    y = Z @ beta + 0.8 * treated + slope * own + rng.normal(size=n)
    X = np.column_stack([Z, treated, own + 0.7 * Z[:, 0] - 0.4 * Z[:, 6]])
    return Draw(X, y, {8: slope**2 / (1 + explained + slope**2), 3: 0})


def linear(rng: Generator, n: int) -> Draw:
    return _regression(rng.normal(size=n), rng, n)


def skewed(rng: Generator, n: int) -> Draw:
    return _regression(rng.exponential(size=n) - 1, rng, n)


def _logistic(rng: Generator, n: int) -> tuple[Array, Array]:
    """The features, of which the last is uniform, and the log odds from the others."""
    Z = chain(rng, n, 4)
    X = np.column_stack([Z, rng.normal(size=n), rng.uniform(-1, 1, n)])
    return X, Z @ [-0.5, 0.9, 0.2, 0] + 0.4


@cache
def _logistic_truth(n: int) -> tuple[float, float]:
    """The last column's slope, and the AUC that it adds."""
    (X, rest), slope = _logistic(np.random.default_rng(0), MANY), 0.0
    for _ in range(4):
        risk = expit(rest + slope * X[:, 5])
        slope = WALD / (n * np.mean(risk * (1 - risk) * X[:, 5] ** 2)) ** 0.5
    labels, weight = np.repeat([1, 0], MANY), np.r_[risk, 1 - risk]
    full, reduced = (
        roc_auc_score(labels, np.tile(s, 2), sample_weight=weight) for s in (risk, rest)
    )
    return slope, float(full - reduced)


def logistic(rng: Generator, n: int) -> Draw:
    (X, rest), (slope, gain) = _logistic(rng, n), _logistic_truth(n)
    return Draw(X, rng.random(n) < expit(rest + slope * X[:, 5]), {5: gain, 4: 0})


def hazards(rng: Generator, n: int) -> Draw:
    """A rising Weibull hazard. Follow-up ends between times 0.8 and 1.3, after 64% of events."""
    X, slope = np.column_stack([chain(rng, n, 4), rng.normal(size=n)]), WALD / (0.64 * n) ** 0.5
    time = rng.exponential(np.exp(-X @ [0.4, 0.4, 0, 0, slope])) ** (2 / 3)
    end, horizon = rng.uniform(0.8, 1.3, n), 1.1
    pairs = np.random.default_rng(0).normal(size=(2, 2, MANY))
    rest = 0.48**0.5 * pairs[0]
    rates = np.exp(rest + slope * pairs[1])
    first = rates[0] / rates.sum(axis=0) * -np.expm1(-(horizon**1.5) * rates.sum(axis=0))
    gain = first @ (1.0 * (rates[0] > rates[1]) - (rest[0] > rest[1])) / first.sum()
    options = {"measure": CIndex(horizon=horizon)}
    return Draw(X, censored(np.minimum(time, end), time < end), {4: gain, 2: 0}, options)


Effect = Callable[[Array, Array], Array]


def _nonlinear(effect: Effect, rng: Generator, Z: Array) -> tuple[Array, Array, Array]:
    """A draw of the feature given the rest, its effect, and the outcome without that."""
    x = 0.4 * Z[:, 1] + rng.normal(size=len(Z))
    noise = np.sqrt(2 * expit(2 * Z[:, 4])) * rng.normal(size=len(Z))
    return x, effect(x, Z), 0.8 * Z[:, 0] - np.tanh(Z[:, 2]) + noise


@cache
def _nonlinear_truth(effect: Effect, n: int) -> tuple[float, float]:
    """The size at which a test that knew the shape would expect z = 5, and the R² that it adds."""
    rng = np.random.default_rng(0)
    Z = chain(rng, MANY, 5)
    (_, one, rest), (_, other, _) = (_nonlinear(effect, rng, Z) for _ in range(2))
    size = 5 / (n * np.mean((one - other) ** 2) / 2) ** 0.5
    return size, float(25 / n / np.var(rest + size * one))


def nonlinear(effect: Effect, rng: Generator, n: int) -> Draw:
    """The useless feature sets the outcome's variance."""
    Z, (size, truth) = chain(rng, n, 5), _nonlinear_truth(effect, n)
    x, own, rest = _nonlinear(effect, rng, Z)
    return Draw(np.column_stack([Z, x]), rest + size * own, {5: truth, 4: 0})


def clustered(rng: Generator, n: int) -> Draw:
    """Clusters of ten share the useless feature, half of the real one, and a third of the noise."""
    cluster = np.arange(n) // 10
    X, shared = rng.normal(size=(n, 3)), rng.normal(size=(3, cluster.max() + 1))[:, cluster]
    X[:, 2] = (X[:, 2] + shared[2]) / 2**0.5
    y = X @ [1, -0.5, 0.4] + 0.5**0.5 * shared[0] + rng.normal(size=n)
    return Draw(np.column_stack([X, shared[1]]), y, {2: 0.16 / 2.91, 3: 0}, {"clusters": cluster})


def weighted(rng: Generator, n: int) -> Draw:
    """Rows are likelier to be sampled where the useless feature and the outcome are both high."""
    X = rng.normal(size=(5 * n, 4))
    y = X @ [0.8, 0.5, 0.35, 0] + rng.normal(size=5 * n)
    probability = 0.15 + 0.6 * (y > 0) * (X[:, 3] > 0) + 0.2 * (X[:, 0] > 0)
    rows = np.flatnonzero(rng.random(5 * n) < probability)[:n]
    truths = {2: 0.35**2 / (1.89 + 0.35**2), 3: 0}
    return Draw(X[rows], y[rows], truths, {"sample_weight": 1 / probability[rows]})


def rare(rng: Generator, n: int) -> Draw:
    """7% events, and a skewed feature that follows a real one."""
    y = np.arange(n) < 0.07 * n
    X = rng.normal(size=(n, 4)) + np.outer(y, [1, 0.7, 0, 0])
    gain = float(np.diff(stats.norm.cdf(np.sqrt([0.5, 0.745])))[0])
    return Draw(
        np.column_stack([X, (1 + X[:, 0] / 2 + rng.normal(size=n)) ** 2]), y, {1: gain, 4: 0}
    )


def proxies(rng: Generator, n: int) -> Draw:
    """Two useless features are noisy copies of parts of the signal, beside a large real effect."""
    Z = rng.uniform(-2, 2, (n, 5))
    parts = np.column_stack([np.abs(Z[:, 0] - Z[:, 1]), 2 * expit(2 * Z[:, 2]) * (Z[:, 3] > -0.5)])
    rest, effect = parts.sum(axis=1), np.cos(np.pi * Z[:, 4] / 2)
    X = np.column_stack([Z, parts + [0.6, 0.4] * rng.normal(size=(n, 2))])
    variance = 8 / 9 + 0.625 * (2 - np.tanh(2) / 2) - 0.625**2 + 0.5 + 1
    return Draw(X, rest + effect + rng.normal(size=n), {4: 0.5 / variance, 5: 0, 6: 0})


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
    "skewed": skewed,
    "logistic": logistic,
    "hazards": hazards,
    "bend": partial(nonlinear, lambda x, Z: np.abs(x - 0.3)),
    "interaction": partial(nonlinear, lambda x, Z: np.tanh(x) * np.sign(Z[:, 3])),
    "clustered": clustered,
    "weighted": weighted,
    "rare": rare,
    "proxies": proxies,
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
        model = LogisticRegression(alpha=0, solver="newton-cholesky", fit_intercept=False)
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
    labels = {"quantity": draw.quantities, "truth": truths}
    regression = pd.DataFrame({"p_value": wald_p_values(draw)[tested], "method": "regression"})
    tables = (result.to_frame().assign(method="guarded"), regression)
    return pd.concat([table.assign(**labels) for table in tables], ignore_index=True)


CELLS = [Cell(name, n, partial(analyse, design)) for name, design in DESIGNS.items() for n in SIZES]
