"""Shapley R² among correlated features (Williamson and Feng, 2020); truths by quadrature."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import vim
from benchmarks.simulation.runner import Cell

TRUTH = {
    "X1": 0.1918,
    "X3": 0.2915,
    "X5": 0.2290,
    "X11": 0.0373,
    "X12": 0.0106,
    "X13": 0.0106,
    "X14": 0.0001,
}
_CORRELATIONS = {(0, 3): 0.7, (1, 4): 0.3, (1, 5): 0.3, (2, 6): 0.05}


def draw(rng: np.random.Generator, n: int, p: int) -> tuple[pd.DataFrame, np.ndarray]:
    """The seven features that matter or are correlated with one that does, then noise."""
    covariance = np.eye(len(TRUTH))
    for (i, j), correlation in _CORRELATIONS.items():
        covariance[i, j] = covariance[j, i] = correlation
    X = rng.standard_normal((n, p))
    X[:, : len(TRUTH)] = X[:, : len(TRUTH)] @ np.linalg.cholesky(covariance).T
    third, fifth = np.digitize(X[:, 1:3], [-4, -2, 0, 2, 4]).T
    y = np.sign(X[:, 0]) + (2 * third - 6) + (2 * (fifth % 2) - 1) + rng.standard_normal(n)
    noise = [name for j in range(1, p + 15) if (name := f"X{j}") not in TRUTH]
    return pd.DataFrame(X, columns=[*TRUTH, *noise][:p]), y


def analyse(rng: np.random.Generator, n: int, p: int, **options: Any) -> pd.DataFrame:
    X, y = draw(rng, n, p)
    table = vim.shapley(X, y, n_jobs=1, random_state=rng, **options).to_frame()
    quantity = table["feature"].where(table["feature"].isin(list(TRUTH)), "noise")
    return table.assign(quantity=quantity, method="guarded", truth=quantity.map(TRUTH).fillna(0))


# The least budget is three times as quick, and leans hardest on the subsets' standard error.
CELLS = [Cell("3-least-budget", n, partial(analyse, p=10, max_subsets=42)) for n in (500, 4000)]
