"""Two-phase designs and treatment rules, with the default learner and guarded intervals.

Only x1 is costly, and x3 is useless; the auxiliary is x1 plus noise. Probabilities are "known",
are the sampling fractions of "strata", or are "fitted" by the Super Learner.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit, ndtr

import vim
from benchmarks.simulation.runner import Cell
from superlearner.data.arrays import Array
from superlearner.measures import AverageValue

# Features, outcome, sampling strata, chances of being observed, and the importance of x1.
Cohort = tuple[Array, Array, Array, Array, float]
# X is normal within each class, so an AUC is a function of the distance between their means.
AUC_GAIN = float(ndtr(np.hypot(1.0, 0.8) / 2**0.5) - ndtr(0.8 / 2**0.5))
R2_GAIN = 1 / 2.25


def case_control(rng: Generator, n: int, cases: int) -> Cohort:
    """All the cases, and about four controls for each."""
    y = np.arange(n) < cases
    X = rng.normal(size=(n, 3)) + np.outer(y, [1.0, 0.8, 0])
    return X, y, y, np.where(y, 1, 4 * cases / (n - cases)), AUC_GAIN


def stratified(rng: Generator, n: int) -> Cohort:
    """Six strata of y and x2; extreme outcomes are oversampled."""
    X = rng.normal(size=(n, 3))
    y = X[:, 0] + 0.5 * X[:, 1] + rng.normal(size=n)
    strata = np.digitize(y, [-1.5, 1.5]) + 3 * (X[:, 1] > 0)
    return X, y, strata, np.array([0.3, 0.1, 0.4, 0.4, 0.15, 0.3])[strata], R2_GAIN


def _analyse(
    rng: Generator, X: Array, y: Array, truths: dict[str, float], **options: Any
) -> pd.DataFrame:
    features = {name: [int(name[1]) - 1] for name in truths}
    seed = int(rng.integers(2**31))
    table = vim.importance(X, y, features, random_state=seed, n_jobs=1, **options).to_frame()
    return table.assign(quantity=list(truths), method="guarded", truth=list(truths.values()))


def sampled(rng: Generator, n: int, design: Callable[..., Cohort], source: str) -> pd.DataFrame:
    X, y, strata, chance, gain = design(rng, n)
    observed = rng.random(n) < chance
    auxiliary = X[:, 0] + 0.4 * rng.normal(size=n)
    X[~observed, 0] = np.nan
    given = {"known": {"probability": chance}, "strata": {"strata": strata}, "fitted": {}}[source]
    sampling = vim.TwoPhase(observed, auxiliary=auxiliary, **given)
    return _analyse(rng, X, y, {"x1": gain, "x3": 0}, sampling=sampling)


def missing_outcomes(rng: Generator, n: int) -> pd.DataFrame:
    """Whether y is seen depends on x1 and on the useless x3."""
    X, y, *_ = stratified(rng, n)
    observed = rng.random(n) < 0.15 + 0.8 * expit(1.5 * X[:, 0] + X[:, 2])
    y = np.where(observed, y, np.nan)
    return _analyse(rng, X, y, {"x1": R2_GAIN, "x3": 0}, sampling=vim.TwoPhase(observed))


def treatment(rng: Generator, n: int) -> pd.DataFrame:
    """The benefit is x1 + 0.25. x2 drives both treatment and outcome, but not the best choice."""
    X = rng.normal(size=(n, 3))
    treated = rng.random(n) < expit(0.8 * X[:, 1] - 0.4 * X[:, 0])
    y = X[:, 1] + 0.5 * X[:, 1] ** 2 + treated * (X[:, 0] + 0.25) + rng.normal(size=n)
    gain = np.exp(-(0.25**2) / 2) / (2 * np.pi) ** 0.5 - 0.25 * ndtr(-0.25)
    return _analyse(rng, X, y, {"x1": gain, "x2": 0}, measure=AverageValue(treated))


DESIGNS = {
    "cases40": (2000, partial(case_control, cases=40)),
    "cases100": (3000, partial(case_control, cases=100)),
    "stratified": (2000, stratified),
}
CELLS = [
    Cell(f"{name}-{source}", n, partial(sampled, design=design, source=source))
    for name, (n, design) in DESIGNS.items()
    for source in ("known", "strata", "fitted")
] + [Cell("missing-outcomes", 800, missing_outcomes), Cell("treatment", 1000, treatment)]
