"""Leave-out and add-in importance with the default learner, guarded and sample-split.

Designs named by a number come from Williamson, Gilbert, Carone and Simon (2021) and Williamson,
Gilbert, Simon and Carone (2023). Those whose names start with "new" played no part in choosing
the learners or the guard.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit, ndtr

import vim
from benchmarks.simulation.runner import Cell
from superlearner.data.arrays import Array

SIZES = (200, 500, 2000)


@dataclass
class Draw:
    """A data set, and for each feature group its columns and true importance by measure."""

    X: Array
    y: Array
    truths: dict[str, tuple[list[int], dict[str, float]]]
    shared: dict[str, Any] = field(default_factory=dict)
    baseline: list[int] | None = None


def r2(**groups: tuple[list[int], float]) -> dict[str, tuple[list[int], dict[str, float]]]:
    return {name: (columns, {"r2": truth}) for name, (columns, truth) in groups.items()}


def binary(auc: float, accuracy: float, deviance: float) -> dict[str, float]:
    return {"auc": auc, "accuracy": accuracy, "deviance": deviance}


def probit_auc(signal: float, total: float, cut: float = 0.0) -> float:
    """The AUC of a normal score of variance ``signal`` for a latent of variance ``total``."""
    z = np.linspace(-8, 8, 20_001)
    risk = ndtr((z * signal**0.5 - cut) / (total - signal) ** 0.5)
    cases, controls = (np.exp(-(z**2) / 2) * part for part in (risk, 1 - risk))
    return float(cases @ (controls.cumsum() - controls / 2) / cases.sum() / controls.sum())


def scenario_1a(rng: Generator, n: int) -> Draw:
    X = rng.uniform(-1, 1, (n, 2))
    y = X[:, 0] ** 2 * (X[:, 0] + 1.4) + 25 / 9 * X[:, 1] ** 2 + rng.normal(size=n)
    return Draw(X, y, r2(x1=([0], 0.1583), x2=([1], 0.3424)))


def scenario_1b(rng: Generator, n: int) -> Draw:
    X = rng.uniform(-1, 1, (n, 2))
    return Draw(X, 25 / 9 * X[:, 0] ** 2 + rng.normal(size=n), r2(x1=([0], 0.4068), x2=([1], 0)))


def scenario_1c(rng: Generator, n: int) -> Draw:
    X = rng.normal(0, 2, (n, 15))
    steps = np.floor(X[:, 0]) * (np.abs(X[:, 0]) < 2) + (X[:, 1] <= 0) + (X[:, 2] > 0)
    curves = np.abs(X[:, 5] / 4) ** 3 + np.abs(X[:, 6] / 4) ** 5 + 7 / 3 * np.cos(X[:, 10] / 2)
    truths = r2(x1_to_x5=([0, 1, 2, 3, 4], 0.2950), x11=([10], 0.2423))
    return Draw(X, steps + curves + rng.normal(size=n), truths)


def _probit(rng: Generator, X: Array) -> Array:
    return 2.5 * X[:, 0] + 3.5 * X[:, 1] + rng.normal(size=len(X)) > 0


def scenario_2a(rng: Generator, n: int) -> Draw:
    X = rng.normal(size=(n, 4))
    truths = {"x1": ([0], binary(0.1049, 0.1360, 0.3901)), "x3": ([2], binary(0, 0, 0))}
    return Draw(X, _probit(rng, X), truths)


def scenario_2b(rng: Generator, n: int) -> Draw:
    X = rng.normal(size=(n, 50))
    for copy, original, correlation in ((2, 0, 0.7), (3, 1, 0.2)):
        X[:, copy] = correlation * X[:, original] + (1 - correlation**2) ** 0.5 * X[:, copy]
    truths = {"x1": ([0], binary(0.0526, 0.0807, 0.2429)), "x3": ([2], binary(0, 0, 0))}
    return Draw(X, _probit(rng, X), truths)


def scenario_2c(rng: Generator, n: int) -> Draw:
    y = rng.random(n) < 0.6
    truths = {"x1": ([0], binary(0.3556, 0.1814, 0.3173)), "x2": ([1], binary(0, 0, 0))}
    return Draw(rng.normal(size=(n, 2)) + np.outer(y, [1.5, 0]), y, truths)


def clustered(rng: Generator, n: int) -> Draw:
    """Clusters of five share most of the variance of every feature and of the error."""
    cluster = np.arange(n) // 5
    Z = 0.7**0.5 * rng.normal(size=(n // 5, 4))[cluster] + 0.3**0.5 * rng.normal(size=(n, 4))
    y = Z[:, 0] + 0.25 * Z[:, 1] + Z[:, 3]
    return Draw(Z[:, :3], y, r2(small=([1], 0.0625 / 2.0625), null=([2], 0)), {"clusters": cluster})


def weighted(rng: Generator, n: int) -> Draw:
    """Sampling depends on the outcome and on a useless feature, so ignoring weights misleads."""
    X = rng.normal(size=(4 * n, 3))
    y = X[:, 0] + 0.25 * X[:, 1] + rng.normal(size=4 * n)
    chance = 0.2 + 0.8 * expit(y * X[:, 2])
    rows = np.flatnonzero(rng.random(4 * n) < chance)[:n]
    truths = r2(small=([1], 0.0625 / 2.0625), null=([2], 0))
    return Draw(X[rows], y[rows], truths, {"sample_weight": 1 / chance[rows]})


def rare(rng: Generator, n: int) -> Draw:
    """5% events, fixed at that share so that every draw can be analysed."""
    y = np.arange(n) < n // 20
    X = rng.normal(size=(n, 3)) + np.outer(y, [1.2, 0.8, 0])
    gain = ndtr(np.hypot(1.2, 0.8) / 2**0.5) - ndtr(1.2 / 2**0.5)
    return Draw(X, y, {"small": ([1], {"auc": float(gain)}), "null": ([2], {"auc": 0})})


def low_noise(rng: Generator, n: int) -> Draw:
    X = rng.uniform(-1, 1, (n, 3))
    y = np.sin(np.pi * X[:, 0]) + 0.2 * X[:, 1] + 0.1 * rng.normal(size=n)
    return Draw(X, y, r2(small=([1], 0.04 / 3 / (0.51 + 0.04 / 3)), null=([2], 0)))


def no_variables(rng: Generator, n: int) -> Draw:
    X = rng.normal(size=(n, 2))
    y = 0.3 * X[:, 0] + rng.normal(size=n) > 0
    small = {"auc": probit_auc(0.09, 1.09) - 0.5, "r2": 2 / np.pi * np.arcsin(0.09 / 1.09)}
    return Draw(X, y, {"small": ([0], small), "null": ([1], {"auc": 0, "r2": 0})}, baseline=[])


def many_noise(rng: Generator, n: int) -> Draw:
    """A large and a small effect among 30 useless features."""
    X = rng.normal(size=(n, 33))
    y = 2 * np.sin(X[:, 0]) + (X[:, 1] ** 2 - 1) / 2 + 0.35 * X[:, 2] + rng.normal(size=n)
    large = 2 * (1 - np.exp(-2))
    total = large + 0.5 + 0.35**2 + 1
    return Draw(X, y, r2(large=([0], large / total), small=([2], 0.35**2 / total)))


def proxy(signal: Callable[[Array], Array], columns: int, rng: Generator, n: int) -> Draw:
    """The last feature is a noisy copy of a nonlinear function of the others, so it is useless."""
    X = rng.normal(size=(n, columns))
    mean = signal(X)
    X = np.column_stack([X, mean + 0.5 * rng.normal(size=n)])
    return Draw(X, mean + rng.normal(size=n), r2(proxy=([columns], 0)))


def new_interaction(rng: Generator, n: int) -> Draw:
    """A large effect that is half interaction, among 20 useless features."""
    X = rng.uniform(-(3**0.5), 3**0.5, (n, 23))
    y = X[:, 0] * (1 + X[:, 1]) + (X[:, 2] > 0) * 0.7 + rng.normal(size=n)
    total = 3 + 0.35**2
    return Draw(X, y, r2(large=([0], 2 / total), small=([2], 0.35**2 / total)))


def new_dense(rng: Generator, n: int) -> Draw:
    """Ten weak effects on a binary outcome."""
    X = rng.normal(size=(n, 11))
    y = 0.3 * X[:, :9].sum(axis=1) + 0.5 * X[:, 9] + rng.normal(size=n) > 0.8
    gain = probit_auc(1.06, 2.06, 0.8) - probit_auc(0.81, 2.06, 0.8)
    return Draw(X, y, {"small": ([9], {"auc": gain}), "null": ([10], {"auc": 0})})


DESIGNS: dict[str, Callable[[Generator, int], Draw]] = {
    "1a": scenario_1a,
    "1b": scenario_1b,
    "1c": scenario_1c,
    "2a": scenario_2a,
    "2b": scenario_2b,
    "2c": scenario_2c,
    "clustered": clustered,
    "weighted": weighted,
    "rare": rare,
    "low_noise": low_noise,
    "no_variables": no_variables,
    "many_noise": many_noise,
    "proxy_product": partial(proxy, lambda X: X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]), 4),
    "proxy_smooth": partial(proxy, lambda X: 2 * np.sin(X[:, 0] + X[:, 1]), 4),
    "proxy_unlearnable": partial(proxy, lambda X: 1.5 * np.sin(8 * X.prod(axis=1)), 3),
    "new_interaction": new_interaction,
    "new_dense": new_dense,
    "new_proxy_radial": partial(proxy, lambda X: 2 * np.hypot(X[:, 0], X[:, 1]), 5),
    "new_proxy_maximum": partial(proxy, lambda X: 1.5 * X[:, :3].max(axis=1), 4),
}


def analyse(
    design: Callable[[Generator, int], Draw], rng: Generator, n: int, **settings: Any
) -> pd.DataFrame:
    """Both kinds of inference, from one set of fits."""
    draw = design(rng, n)
    groups = {name: columns for name, (columns, _) in draw.truths.items()}
    options = {"measure": list(next(iter(draw.truths.values()))[1]), **draw.shared}
    seed = int(rng.integers(2**31))
    settings = {"baseline": draw.baseline, "n_jobs": 1, "random_state": seed} | settings
    result = vim.importance(draw.X, draw.y, groups, **settings, **options)
    tables = [result.to_frame().assign(method="guarded")]
    fitted = result.predictions
    for name in groups:
        full, reduced = ("all features", f"without {name}")
        if draw.baseline is not None:
            full, reduced = (f"baseline + {name}", "baseline")
        split = vim.importance_from_predictions(
            draw.y,
            fitted[full],
            {name: fitted[reduced]},
            folds=fitted.fold,
            halves=fitted.half,
            **options,
        )
        tables.append(split.to_frame().assign(method="split"))
    table = pd.concat(tables, ignore_index=True)
    rows = list(zip(table["feature"], table["measure"], strict=True))
    return table.assign(
        quantity=[f"{name} {measure}" for name, measure in rows],
        truth=[draw.truths[name][1][measure] for name, measure in rows],
    )


CELLS = [Cell(name, n, partial(analyse, design)) for name, design in DESIGNS.items() for n in SIZES]
