"""The intervals of ``superlearner.validate``, for a right model and for one that is overfitted.

The cell "importance" has those of importance by the same measures, in two subgroups.
"""

from functools import cache, partial

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import stats
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn.metrics import average_precision_score, roc_auc_score

import superlearner
import vim
from benchmarks.simulation.runner import Cell
from superlearner.data.arrays import Array
from superlearner.measures import NetBenefit

THRESHOLD, HORIZON = 0.3, 1.0
MODELS = {"right": (0.0, 1.0), "overfitted": (0.5, 1.5)}  # Intercept and slope on the true logit.
MEASURES = ["auc", "brier", "average_precision", NetBenefit(THRESHOLD)]


def risks(X: Array) -> Array:
    return expit(X @ [1, 0.6] - 1.2)


def predictions(X: Array) -> dict[str, Array]:
    return {name: expit(a + b * logit(risks(X))) for name, (a, b) in MODELS.items()}


def _performance(risk: Array, p: Array) -> dict[str, float]:
    both = np.repeat([1, 0], len(p)), np.tile(p, 2)
    return {
        "auc": roc_auc_score(*both, sample_weight=np.r_[risk, 1 - risk]),
        "average_precision": average_precision_score(*both, sample_weight=np.r_[risk, 1 - risk]),
        "brier": -np.mean(risk * (1 - risk) + (p - risk) ** 2),
        "net_benefit": np.mean((p >= THRESHOLD) * (risk - THRESHOLD)) / (1 - THRESHOLD),
    }


@cache
def truths() -> dict[str, float]:
    X = np.random.default_rng(0).normal(size=(400_000, 2))
    risk, found = risks(X), {}
    for name, p in predictions(X).items():
        own = _performance(risk, p) | {
            "observed_expected": risk.mean() / p.mean(),
            "intercept": brentq(lambda a, p=p: expit(a + logit(p)).mean() - risk.mean(), -3, 3),
            "slope": 1 / MODELS[name][1],
            "mean_error": round(np.abs(risk - p).mean(), 9),
        }
        low, high = (_performance(risk[rows], p[rows]) for rows in (X[:, 1] < 0, X[:, 1] >= 0))
        own |= {f"{key} between subgroups": high[key] - low[key] for key in low}
        found |= {f"{name} {key}": value for key, value in own.items()}
    return found | {"difference brier": found["right brier"] - found["overfitted brier"]}


def analyse(design: str, rng: Generator, n: int) -> pd.DataFrame:
    """Clusters of ten share half of each feature and of the noise. Censoring follows the risk."""
    cluster, Z = np.arange(n) // 10, rng.normal(size=(n, 3))
    options = {"groups": cluster} if "clustered" in design else {}
    if options:
        Z = (Z + rng.normal(size=(n // 10, 3))[cluster]) / 2**0.5
    X, uniform = Z[:, :2], stats.norm.cdf(Z[:, 2])
    y = uniform < risks(X)
    if "censored" in design:  # About 30% are lost before the horizon.
        time, end = (
            np.log1p(-uniform) / np.log1p(-risks(X)),
            rng.exponential(np.exp(0.9 - 0.5 * X[:, 0])),
        )
        options["covariates"] = X
        y, options["horizon"] = superlearner.censored(np.minimum(time, end), time < end), HORIZON
    result = superlearner.validate(
        predictions(X), X, y, MEASURES, X[:, 1] >= 0, n_jobs=1, **options
    )
    overall = result.overall()
    tables = [
        overall.to_frame(),
        overall.calibration().rename(columns={"statistic": "measure"}),
        overall.compare().query("measure == 'brier'").assign(learner="difference"),
    ]
    if len(result.groups) == 3:
        between = result.compare(True, False)
        tables.append(between.assign(measure=between["measure"] + " between subgroups"))
    table = pd.concat(tables, ignore_index=True).assign(method="validate")
    table["quantity"] = table["learner"] + " " + table["measure"]
    columns = ["quantity", "method", "estimate", "se", "ci_low", "ci_high", "p_value"]
    return table[columns].assign(truth=table["quantity"].map(truths()))


@cache
def importance_truths() -> dict[str, float]:
    X, found = np.random.default_rng(0).normal(size=(400_000, 2)), {}
    nodes, weights = np.polynomial.hermite_e.hermegauss(15)
    risk, reduced = risks(X), expit(np.add.outer(0.6 * X[:, 1] - 1.2, nodes)) @ weights
    for high in (False, True):
        rows = (X[:, 1] >= 0) == high
        full, without = (_performance(risk[rows], p[rows]) for p in (risk, reduced / weights.sum()))
        found |= {f"x0 {key} {high}": full[key] - without[key] for key in full}
    return found


def importance(rng: Generator, n: int) -> pd.DataFrame:
    X = rng.normal(size=(n, 3))
    y, options = rng.random(n) < risks(X[:, :2]), {"learner": "fast", "n_jobs": 1}
    table = vim.importance(X, y, [0, 2], measure=MEASURES, by=X[:, 1] >= 0, **options).to_frame()
    names = [f"x{row.feature} {row.measure} {row.subgroup}" for row in table.itertuples()]
    truth = [importance_truths().get(name, 0.0) for name in names]
    return table.assign(quantity=names, method="guarded", truth=truth)


CELLS = [Cell("importance", 800, importance)] + [
    Cell(design, n, partial(analyse, design))
    for design in ("binary", "clustered", "censored", "censored_clustered")
    for n in (400, 1500)
]
