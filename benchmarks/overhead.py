"""What we add to outside learners' own time, beside scikit-learn and hidimstat; and designs' cost.

python -m benchmarks.overhead stacking | one-row | designs
python -m benchmarks.overhead loco | tests --python PYTHON_WITH_HIDIMSTAT_AND_PYCOMETS
"""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import repeat
from typing import Any

import click
import numpy as np
import pandas as pd
from sklearn.ensemble import (
    HistGradientBoostingRegressor,
    RandomForestRegressor,
    StackingRegressor,
)
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import vim
from benchmarks.measuring import record, seconds, table
from superlearner import SuperLearnerRegressor
from superlearner.crossfit.workers import one_thread

LIBRARIES: dict[str, dict[str, Any]] = {
    "light": {
        "ridge": Ridge(),
        "tree": DecisionTreeRegressor(max_depth=5),
        "neighbours": KNeighborsRegressor(),
    },
    "usual": {
        "ridge": Ridge(),
        "forest": RandomForestRegressor(30, random_state=0),
        "boosting": HistGradientBoostingRegressor(random_state=0),
    },
}
_PYTHON = click.option("--python", default=sys.executable, help="An interpreter with the peers.")


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
def stacking() -> None:
    for name, learners in LIBRARIES.items():
        for rows in (300, 3000):
            X, y = table(rows, 10)
            pair = (
                SuperLearnerRegressor(learners, cv=KFold(5), n_jobs=1),
                StackingRegressor(list(learners.items()), cv=KFold(5)),
            )
            # In turns, since the machine's speed drifts.
            times = [[seconds(partial(model.fit, X, y)) for model in pair] for _ in range(5)]
            ours, theirs = np.min(times, axis=0)
            record("overhead", f"stacking {name} {rows}", {"seconds": ours, "ratio": ours / theirs})


@main.command()
def designs() -> None:
    """An analysis with strata or an exposure, against the same one without, over three seeds."""
    for rows in (600, 6000):
        (X, y), rng = table(rows, 6), np.random.default_rng(0)
        clusters, exposure = np.arange(rows) % 60, rng.uniform(0.5, 1.5, rows)
        counts = {"outcome_type": "count", "measure": "deviance"}
        cases = {
            "strata": (y, {"clusters": clusters}, {"strata": clusters // 2}),
            "exposure": (
                rng.poisson(np.exp(y / 10 - 1) * exposure),
                counts,
                {"exposure": exposure},
            ),
        }
        for name, (outcome, options, added) in cases.items():
            work = partial(vim.importance, X, outcome, ["x0"], repeats=1, n_jobs=1, **options)
            times = [
                [seconds(partial(work, random_state=seed, **own)) for own in ({}, added)]
                for seed in range(3)
            ]
            plain, designed = np.sum(times, axis=0) / 3
            record("overhead", f"{name} {rows}", {"seconds": designed, "ratio": designed / plain})


@main.command()
def one_row() -> None:
    X, y = table(1000, 10)
    for name, learners in LIBRARIES.items():
        model = SuperLearnerRegressor(learners, n_jobs=1).fit(X, y)
        used = [learners[k].fit(X.to_numpy(), y) for k in model.weights_.index[model.weights_ > 0]]
        row, values = X[:1], X[:1].to_numpy()
        calls = [partial(model.predict, row), *(partial(one.predict, values) for one in used)]
        with one_thread():
            ours, *theirs = (1000 * min(repeat(call, number=1, repeat=200)) for call in calls)
        record("overhead", f"one row {name}", {"ms": ours, "extra_ms": ours - sum(theirs)})


def _peer_seconds(python: str, script: str, frame: pd.DataFrame) -> dict[str, float]:
    with TemporaryDirectory() as folder:
        frame.to_csv(path := Path(folder, "table.csv"), index=False)
        command = [python, Path(__file__).parent / "peers" / script, path]
        return json.loads(subprocess.check_output(command).splitlines()[-1])


@main.command()
@_PYTHON
def tests(python: str) -> None:
    """Testing each of 20 features of 2,000 rows."""
    X, y = table(2000, 20)
    theirs = _peer_seconds(python, "feature_tests.py", X.assign(y=y))
    record("overhead", "tests by peers", theirs)
    for learner in ("fast", "default"):
        ours = seconds(partial(vim.importance, X, y, learner=learner, n_jobs=1))
        ratios = {f"ratio_to_{name}": ours / own for name, own in theirs.items()}
        record("overhead", f"tests {learner}", {"seconds": ours} | ratios)


@main.command()
@_PYTHON
def loco(python: str) -> None:
    X, y = table(500, 6)
    theirs = _peer_seconds(python, "hidimstat_loco.py", X.assign(y=y))
    learners = {"ridge": Ridge(), "boosting": HistGradientBoostingRegressor(), "stacking": None}
    for name, learner in learners.items():
        figures = {"hidimstat_seconds": theirs[name]}
        for inference in ("guarded", "paired"):
            options = {"learner": learner, "inference": inference, "n_jobs": 1}
            work = partial(vim.importance, X, y, cv=KFold(5), **options)
            figures[f"times_faster_{inference}"] = theirs[name] / min(
                seconds(work) for _ in range(2)
            )
        record("overhead", f"loco {name}", figures)


if __name__ == "__main__":
    main()
