"""Family-wise error among 200 useless features, under each adjustment.

With no true effect the false-discovery rate is the family-wise rate. Least squares never ignores a
feature, so every one of its tests can go wrong; it is also quick enough for 200 features.
"""

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression

import vim
from benchmarks.simulation.runner import Cell
from vim.inference.limits import ADJUSTMENTS


def analyse(rng: np.random.Generator, n: int) -> pd.DataFrame:
    """A row for each adjustment, which covers only if all 200 intervals do."""
    X = 0.5 * rng.normal(size=(n, 1)) + rng.normal(size=(n, 201))
    y = X[:, 0] + rng.normal(size=n)
    result = vim.importance(X, y, baseline=[0], learner=LinearRegression(), n_jobs=1)
    worst = {"ci_low": "max", "ci_high": "min", "p_value": "min", "estimate": "mean", "se": "mean"}
    rows = {
        adjust or "none": result.to_frame(adjust=adjust).agg(worst)
        for adjust in (None, *ADJUSTMENTS)
    }
    return pd.DataFrame(rows).T.reset_index(names="method").assign(quantity="any", truth=0.0)


CELLS = [Cell("useless_200", 300, analyse)]
