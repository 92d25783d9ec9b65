"""Two-phase designs and treatment rules, with the default learner and guarded intervals.

Only x1 is costly, and x3 is useless. A replicate is analysed twice: with augmentation, and by
"weighting" alone with the same probabilities. The auxiliary is x1 plus noise ("proxy"), or noise.
"""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit, ndtr

import vim
from benchmarks.simulation.runner import Cell
from superlearner.core.arrays import Array
from superlearner.measures import AverageValue

FEATURES = {"x1": [0], "x3": [2]}
# X is normal within each class, so an AUC is a function of the distance between their means.
AUC_GAIN = float(ndtr(np.hypot(1.0, 0.8) / 2**0.5) - ndtr(0.8 / 2**0.5))
R2_GAIN = 1 / 2.25


def case_control(rng: Generator, n: int, cases: int) -> tuple[Array, Array, Array, Array, float]:
    """All the cases, and about four controls for each."""
    y = np.arange(n) < cases
    X = rng.normal(size=(n, 3)) + np.outer(y, [1.0, 0.8, 0])
    return X, y, y, np.where(y, 1, 4 * cases / (n - cases)), AUC_GAIN


def stratified(rng: Generator, n: int) -> tuple[Array, Array, Array, Array, float]:
    """Six strata of y and x2; extreme outcomes are oversampled."""
    X = rng.normal(size=(n, 3))
    y = X[:, 0] + 0.5 * X[:, 1] + rng.normal(size=n)
    strata = np.digitize(y, [-1.5, 1.5]) + 3 * (X[:, 1] > 0)
    return X, y, strata, np.array([0.3, 0.1, 0.4, 0.4, 0.15, 0.3])[strata], R2_GAIN


def _rows(result: vim.Result, method: str, truths: dict[str, float]) -> pd.DataFrame:
    table = result.to_frame()
    return table.assign(
        quantity=table["feature"], method=method, truth=table["feature"].map(truths)
    )


def sampled(rng: Generator, n: int, design: partial, source: str, proxy: bool) -> pd.DataFrame:
    X, y, strata, chance, gain = design(rng, n)
    observed = rng.random(n) < chance
    auxiliary = proxy * X[:, 0] + 0.4 * rng.normal(size=n)
    X[~observed, 0] = np.nan
    given = {"known": {"probability": chance}, "strata": {"strata": strata}, "fitted": {}}[source]
    sampling = vim.TwoPhase(observed, auxiliary=auxiliary, **given)
    run = partial(
        vim.importance, features=FEATURES, random_state=int(rng.integers(2**31)), n_jobs=1
    )
    results = {"augmented": run(X, y, sampling=sampling)}
    if source == "known":
        results["weighting"] = _weighted(results["augmented"], y, observed / chance)
    return pd.concat(_rows(one, name, {"x1": gain, "x3": 0}) for name, one in results.items())


def _weighted(result: vim.Result, y: Array, weight: Array) -> vim.Result:
    """The same fits scored without augmentation. They carry no allowance for learners' bias."""
    fitted = result.predictions
    reduced = {name: fitted[f"without {name}"] for name in FEATURES}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return vim.importance_from_predictions(
            y,
            fitted["all features"],
            reduced,
            folds=fitted["fold"],
            sample_weight=weight,
            inference="guarded",
        )


def missing_outcomes(rng: Generator, n: int) -> pd.DataFrame:
    """Whether y is seen depends on x1 and on the useless x3."""
    X, y, *_ = stratified(rng, n)
    observed = rng.random(n) < 0.15 + 0.8 * expit(1.5 * X[:, 0] + X[:, 2])
    sampling, seed = vim.TwoPhase(observed), int(rng.integers(2**31))
    y = np.where(observed, y, np.nan)
    result = vim.importance(X, y, FEATURES, sampling=sampling, random_state=seed, n_jobs=1)
    return _rows(result, "augmented", {"x1": R2_GAIN, "x3": 0})


def treatment(rng: Generator, n: int) -> pd.DataFrame:
    """The benefit is x1 + 0.25. x2 drives both treatment and outcome, but not the best choice."""
    X = rng.normal(size=(n, 3))
    treated = rng.random(n) < expit(0.8 * X[:, 1] - 0.4 * X[:, 0])
    y = X[:, 1] + 0.5 * X[:, 1] ** 2 + treated * (X[:, 0] + 0.25) + rng.normal(size=n)
    result = vim.importance(
        X,
        y,
        {"modifier": [0], "confounder": [1]},
        measure=AverageValue(treated),
        random_state=int(rng.integers(2**31)),
        n_jobs=1,
    )
    gain = np.exp(-(0.25**2) / 2) / (2 * np.pi) ** 0.5 - 0.25 * ndtr(-0.25)
    return _rows(result, "guarded", {"modifier": gain, "confounder": 0})


DESIGNS = {
    "cases40": (2000, partial(case_control, cases=40)),
    "cases100": (3000, partial(case_control, cases=100)),
    "stratified": (2000, partial(stratified)),
}
SOURCES = [("known", True), ("known", False), ("strata", True), ("fitted", True)]
CELLS = [
    Cell(
        f"{name}-{source}-{'proxy' if proxy else 'noise'}",
        n,
        partial(sampled, design=design, source=source, proxy=proxy),
    )
    for name, (n, design) in DESIGNS.items()
    for source, proxy in SOURCES
] + [Cell("missing-outcomes", 800, missing_outcomes), Cell("treatment", 1000, treatment)]
