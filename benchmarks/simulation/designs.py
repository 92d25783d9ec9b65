"""Surveys, rates and imputed tables. Each design has a real feature and a useless one.

The imputed tables use the "fast" library, since each replicate is five analyses.
"""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit, kl_div
from sklearn.impute import IterativeImputer

import vim
from benchmarks.simulation.power import MANY, chain
from benchmarks.simulation.runner import Cell
from superlearner.data.arrays import Array

STRATA = np.linspace(-1, 1, 15)


def _table(result: Any, truth: float) -> pd.DataFrame:
    return result.to_frame().assign(
        quantity=["real", "useless"], method="guarded", truth=[truth, 0]
    )


def _options(rng: Generator) -> dict[str, Any]:
    return {"features": [0, 1], "n_jobs": 1, "random_state": int(rng.integers(2**31))}


def survey(rng: Generator, n: int) -> pd.DataFrame:
    """Two clusters in each of 15 strata. Sampling favours a high outcome and useless feature."""
    cluster = np.arange(2 * n) * 30 // (2 * n)
    stratum, shared = cluster // 2, rng.normal(size=(2, 30))[:, cluster]
    X = rng.normal(size=(2 * n, 4))
    X[:, 1] = X[:, 1] + 0.6 * shared[0]
    y = X @ [0.5, 0, 0.8, 0.3] + STRATA[stratum] + 0.4 * shared[1] + rng.normal(size=2 * n)
    chance = 0.3 + 0.5 * (y > 0) * (X[:, 1] > 0) + 0.2 * (stratum % 3 == 0)
    seen = rng.random(2 * n) < chance
    design = {"clusters": cluster % 2, "strata": stratum, "sample_weight": 1 / chance}
    design = {name: own[seen] for name, own in design.items()}
    result = vim.importance(X[seen], y[seen], **design, **_options(rng))
    return _table(result, 0.25 / (0.25 + 0.73 + STRATA.var() + 0.16 + 1))


def _counts(rng: Generator, n: int) -> tuple[Array, Array, Array, Array]:
    """Frailty doubles the variance at a mean of one. The useless feature sets the exposure."""
    X = rng.normal(size=(n, 4))
    exposure, rate = np.exp(0.7 * X[:, 1]) * rng.uniform(0.3, 1.7, n), np.exp(X @ [0.35, 0, 0.4, 0])
    return X, rng.poisson(rate * exposure * rng.exponential(size=n)), exposure, rate


@cache
def _deviance_truth() -> float:
    X, y, exposure, rate = _counts(np.random.default_rng(0), 10 * MANY)
    reduced = np.exp(0.4 * X[:, 2] + 0.35**2 / 2)
    return float(
        exposure @ kl_div(rate, reduced) / kl_div(y, exposure * y.sum() / exposure.sum()).sum()
    )


def rates(rng: Generator, n: int) -> pd.DataFrame:
    X, y, exposure, _ = _counts(rng, n)
    return _table(vim.importance(X, y, exposure=exposure, **_options(rng)), _deviance_truth())


def imputed(rng: Generator, n: int) -> pd.DataFrame:
    """Each tested feature lacks 30% of its values, more often where the outcome is high."""
    X = chain(rng, n, 4)
    y = X @ [0.45, 0, 0.6, 0] + rng.normal(size=n)
    both = np.column_stack([X, y])
    both[:, :2][rng.random((n, 2)) < expit(0.8 * y - 1.03)[:, None]] = np.nan
    options, results = _options(rng) | {"learner": "fast"}, []
    for seed in rng.integers(2**31, size=5):
        filled = IterativeImputer(sample_posterior=True, random_state=seed).fit_transform(both)
        results.append(vim.importance(filled[:, :4], y, **options))
    return _table(vim.pool(results), 0.45**2 * 0.75 / (0.45**2 + 0.36 + 0.45 * 0.6 / 2 + 1))


CELLS = [Cell(one.__name__, 500, one) for one in (survey, rates, imputed)]
