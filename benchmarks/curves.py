"""The four curves of Polley and van der Laan (2010): is the ensemble close to its best learner?

    python -m benchmarks.curves

Each replicate has 100 training points, ten folds and 10,000 test points. The curves are as given
in Keil's replication (CIRL-UNC/SuperLearnerMacro); the best possible R² is 0.80 for each.
"""

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score

from benchmarks.measuring import record
from superlearner import SuperLearnerRegressor, library
from superlearner.crossfit.tasks import Job, Runtime, Split, crossfit
from superlearner.data.record import read_data

REPLICATES, TRAINING, TEST = 30, 100, 10_000
CURVES = {
    "steps": lambda x: -2 * (x < -3) + 2.55 * (x > -2) - 2 * (x > 0) + 4 * (x > 2) - 1 * (x > 3),
    "cubic": lambda x: 6 + 0.4 * x - 0.36 * x**2 + 0.005 * x**3,
    "slow sine": lambda x: 2.83 * np.sin(np.pi * x / 2),
    "fast sine": lambda x: 4 * np.sin(3 * np.pi * x) * (x > 0),
}


def replicate(curve: str, seed: int) -> pd.Series:
    """The test R² of the ensemble and of each of its learners."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-4, 4, (TRAINING + TEST, 1))
    y = CURVES[curve](X[:, 0]) + rng.normal(size=len(X))
    train, test = np.split(np.arange(len(X)), [TRAINING])
    model, data = SuperLearnerRegressor(cv=10, n_jobs=1).fit(X[train], y[train]), read_data(X, y)
    split = Split.of(train, test, y, data.weight, data, 0)
    job = Job(library(), data.outcome.family, [split], [(0,)])
    ((*_, (fit,)),) = crossfit(data.table, [job], Runtime(1))
    predictions = dict(zip(model.weights_.index, fit.predictions[:, :, 0].T, strict=True))
    predictions["ensemble"] = model.predict(X[test])
    return pd.Series({name: r2_score(y[test], values) for name, values in predictions.items()})


if __name__ == "__main__":
    for curve in CURVES:
        means = pd.DataFrame(replicate(curve, seed) for seed in range(REPLICATES)).mean()
        ensemble, best = float(means.pop("ensemble")), means.idxmax()
        record("curves", curve, {"ensemble": ensemble, "best": float(means[best]), "learner": best})
