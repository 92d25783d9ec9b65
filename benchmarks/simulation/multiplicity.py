"""Five real markers among 100 useless ones, under Holm's and Benjamini and Hochberg's rules.

The markers are correlated, and every other one is skewed. Each is added to a baseline. "quick" has
a linear learner and no baseline, which allows enough replicates to judge an error rate.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

import vim
from benchmarks.simulation.power import Draw, chain, wald_p_values
from benchmarks.simulation.runner import Cell
from superlearner.data.arrays import Array
from superlearner.learners import Linear

REAL, USELESS = 5, 100


def _adjusted(p: Array, rule: str) -> Array:
    if rule == "bh":
        return stats.false_discovery_control(p)
    order = np.argsort(p)
    return np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))[np.argsort(order)]


def analyse(is_quick: bool, rng: np.random.Generator, n: int) -> pd.DataFrame:
    """``estimate`` is the number found or the false share; ``p_value``, the least false one."""
    covariates = rng.normal(size=(n, 0 if is_quick else 2))
    markers = np.column_stack([rng.normal(size=(n, REAL)), chain(rng, n, USELESS)])
    markers[:, ::2] = (np.exp(markers[:, ::2] / 2) - 1.133) / 0.604
    y = 4.5 / n**0.5 * markers[:, :REAL].sum(axis=1) + covariates.sum(axis=1) + rng.normal(size=n)
    markers += 0.4 * covariates[:, :1].sum(axis=1, keepdims=True)
    X = np.column_stack([markers, covariates])
    baseline = list(range(REAL + USELESS, X.shape[1]))
    learner = Linear() if is_quick else None
    result = vim.importance(X, y, baseline=baseline, learner=learner, n_jobs=1)
    wald = [wald_p_values(Draw(np.column_stack([one, covariates]), y, {}))[0] for one in markers.T]
    rows = []
    for rule in ("holm", "bh"):
        ours = result.to_frame(adjust=rule)["p_value"].to_numpy()
        for method, p in {"guarded": ours, "regression": _adjusted(np.array(wald), rule)}.items():
            real, false = np.sum(p[:REAL] < 0.05), np.sum(p[REAL:] < 0.05)
            rows += [
                (f"{rule} found", method, REAL, real, np.nan),
                (f"{rule} false", method, 0, false / max(real + false, 1), p[REAL:].min()),
            ]
    table = pd.DataFrame(rows, columns=["quantity", "method", "truth", "estimate", "p_value"])
    return table.assign(se=np.nan, ci_low=np.nan, ci_high=np.nan)


CELLS = [Cell(name, 500, partial(analyse, name == "quick")) for name in ("quick", "default")]
