"""Survival importance with the default learners and guarded intervals.

Designs 4a and 4b are those of Wolock, Gilbert, Simon and Carone (Biometrika), named here with the
percentage censored. True values are from 8 million uncensored draws. In "dependent", censoring
depends strongly on both features that are left out. "wrong-event" has the same data, and an event
curve that ignores the features.
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

import vim
from benchmarks.simulation.runner import Cell
from superlearner import censored
from superlearner.data.arrays import Array
from superlearner.measures import AUC, Brier, CIndex
from superlearner.survival import KaplanMeier

HORIZON = 0.9
SHIFTS = {30: 0.85, 50: 0.0, 70: -0.85}
# The importance of x1, without and with correlated features. That of x6 is zero.
TRUTHS = {
    False: {"auc": 0.1128, "brier": 0.0308, "c_index": 0.0946},
    True: {"auc": 0.0498, "brier": 0.0158, "c_index": 0.0424},
}


def draw(
    rng: Generator, n: int, correlated: bool = False, shift: float = 0.0, dependent: bool = False
) -> tuple[Array, Array]:
    X = rng.normal(size=(n, 25))
    for copy, original, correlation in ((5, 0, 0.7), (2, 1, -0.3)) if correlated else ():
        X[:, copy] = correlation * X[:, original] + (1 - correlation**2) ** 0.5 * X[:, copy]
    x1, x2, x3, x4, x5, x6 = X[:, :6].T
    time = np.exp(0.5 * x1 - 0.3 * x2 + 0.1 * (x1 * x2 - x3 * x4 + x1 * x5) + rng.normal(size=n))
    drift = 0.8 * x1 + 0.4 * x6 if dependent else 0.2 * (x2 - x1)
    lost = np.minimum(np.exp(shift + drift + rng.normal(size=n)), 100)
    return X, censored(np.minimum(time, lost), time <= lost)


def analyse(rng: Generator, n: int, event_learner: Any = None, **design: Any) -> pd.DataFrame:
    table = vim.importance(
        *draw(rng, n, **design),
        features={"x1": [0], "x6": [5]},
        measure=[measure(horizon=HORIZON) for measure in (AUC, Brier, CIndex)],
        event_learner=event_learner,
        random_state=int(rng.integers(2**31)),
        n_jobs=1,
    ).to_frame()
    truth = table["measure"].map(TRUTHS[design.get("correlated", False)])
    return table.assign(
        quantity=table["feature"] + " " + table["measure"],
        method="guarded",
        truth=truth.where(table["feature"] == "x1", 0.0),
    )


CELLS = [
    Cell(f"{name}-{percent}", n, partial(analyse, correlated=name == "4b", shift=shift))
    for name in ("4a", "4b")
    for percent, shift in SHIFTS.items()
    for n in (500, 1500)
] + [
    Cell(name, 1000, partial(analyse, event_learner=learner, shift=0.5, dependent=True))
    for name, learner in (("dependent", None), ("wrong-event", KaplanMeier()))
]
