"""Every analysis on small, long, wide and categorical tables, with default learners.

    python -m benchmarks.features [SHAPE ...]

The baseline is scikit-learn's stack of a linear model, a forest and histogram boosting: one timed
fit to four fifths of the rows, times the number of fits that the same analysis would need.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest.mock import patch

import click
import numpy as np
import pandas as pd

import vim
from benchmarks.ensembles import sklearn_stack
from benchmarks.measuring import five_groups, in_new_process, peak_megabytes, record, seconds, table
from superlearner import SuperLearnerRegressor, benchmark, censored
from superlearner.core import crossfit

SHAPES = {
    "small": (300, 8),
    "long": (10_000, 15),
    "wide": (300, 500),
    "categorical": (2000, 20, 12),
}
# Stack fits: five folds for the full model and each of five groups, or of the 31 subsets. Two
# times, or a subsample of a half, make about the same work as one fit to all the rows, or half.
FITS = {"fit": 1.25, "benchmark": 5, "importance": 30, "survival": 30, "shapley": 155}
FITS |= {"trajectory": 30, "two_phase": 15}


def analysis(feature: str, X: pd.DataFrame, y: pd.Series) -> Callable[[], Any]:
    rng, rows = np.random.default_rng(1), np.arange(len(y))
    model, options = SuperLearnerRegressor(n_jobs=1), {"features": five_groups(X), "n_jobs": 1}
    event, dropout = rng.exponential(np.exp(-y / 5)), rng.exponential(0.1, len(y))
    followed = censored(np.minimum(event, dropout), event <= dropout)
    sampling = vim.TwoPhase(rows % 2 == 0, probability=np.full(len(y), 0.5))
    return {
        "fit": partial(model.fit, X, y),
        "benchmark": partial(benchmark, model, X, y),
        "importance": partial(vim.importance, X, y, **options),
        "survival": partial(vim.importance, X, followed, **options),
        "shapley": partial(vim.shapley, X, y, **options),
        "trajectory": partial(vim.trajectory, X, y, time=rows % 2, clusters=rows // 2, **options),
        "two_phase": partial(vim.importance, X, y, sampling=sampling, **options),
    }[feature]


def measure(feature: str, shape: str) -> dict[str, float]:
    work = analysis(feature, *table(*SHAPES[shape]))
    seconds(partial(SuperLearnerRegressor(cv=2).fit, *table(50, 5)))  # Loads the solver.
    inside, fit_library = [], crossfit._fit_library

    def timed(*arguments: Any) -> Any:
        started = time.process_time()
        fitted = fit_library(*arguments)
        inside.append(time.process_time() - started)
        return fitted

    with patch.object(crossfit, "_fit_library", timed):
        total = seconds(work)
    return {"seconds": total, "outside_learners": 1 - sum(inside) / total, "mb": peak_megabytes()}


@click.command(help=__doc__)
@click.argument("shapes", nargs=-1, type=click.Choice(list(SHAPES)))
def main(shapes: tuple[str, ...]) -> None:
    for shape in shapes or SHAPES:
        X, y = table(*SHAPES[shape])
        stack, most = sklearn_stack(X, "regression"), slice(len(y) * 4 // 5)
        one_fit = seconds(partial(stack.fit, X[most], y[most]))
        for feature, fits in FITS.items():
            figures = in_new_process(measure, feature, shape)
            faster = fits * one_fit / figures["seconds"]
            record("features", f"{feature} {shape}", figures | {"times_faster": faster})
        model = SuperLearnerRegressor(n_jobs=1).fit(X[most], y[most])
        for label, rows in (("predict", X), ("predict_one", X[:1])):
            ours, theirs = (
                min(seconds(partial(one.predict, rows)) for _ in range(5)) for one in (model, stack)
            )
            record("features", f"{label} {shape}", {"seconds": ours, "times_faster": theirs / ours})


if __name__ == "__main__":
    main()
