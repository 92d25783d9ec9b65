"""Every feature, from Python and the command line, on small, long, wide and categorical tables.

    python -m benchmarks.features [SHAPE ...]

The baseline of ``fit`` and ``predict`` is scikit-learn's stack of a linear model, a forest and
histogram boosting. That of reading is ``pandas.read_csv``; of a report, a matplotlib figure and a
pandas table. A command's time includes its imports and files, so its baseline gains those of a
plain script. The other analyses meet their peers in benchmarks of their own.
"""

import io
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, chdir, redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import click
import numpy as np
import pandas as pd

import vim
from benchmarks.ensembles import sklearn_stack
from benchmarks.measuring import (
    five_groups,
    in_new_process,
    peak_megabytes,
    program_seconds,
    record,
    seconds,
    table,
)
from superlearner import SuperLearnerRegressor, benchmark, censored, load
from superlearner.crossfit import fitted, tasks
from superlearner.data.reading.rules import Rules
from vim import cli
from vim.cli.files.formats import open_source
from vim.cli.reading import read_columns

SHAPES = {
    "small": (300, 8),
    "long": (10_000, 15),
    "wide": (300, 500),
    "categorical": (2000, 20, 12),
}
_STUDY = "study.csv --only x* --jobs 1"
_GROUPS = f"{_STUDY} --groups groups.json"
COMMANDS = {
    "fit": f"fit {_STUDY} --outcome y",
    "benchmark": f"benchmark {_STUDY} --outcome y",
    "importance": f"importance {_GROUPS} --outcome y",
    "survival": f"importance {_GROUPS} --time days --event died",
    "shapley": f"shapley {_GROUPS} --outcome y",
    "trajectory": f"trajectory {_GROUPS} --outcome y --time visit --clusters person",
    "two_phase": f"importance {_GROUPS} --outcome y --observed seen --probability chance",
    "panel": f"panel {_STUDY} --outcome y",
    "predict": "predict model.sl study.csv --out predictions.csv",
    "read": "describe study.csv",
    "report": "show result.vim --report report.html",
}
LEARNERS_OWN = [(tasks, "_fit_library"), (fitted, "checked_predictions")]
SCRIPT = "import pandas, sklearn.ensemble; pandas.read_csv('study.csv')"


def study(shape: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The features, and the columns that the analyses use besides."""
    X, y = table(*SHAPES[shape])
    rng, rows = np.random.default_rng(1), np.arange(len(y))
    event, dropout = rng.exponential(np.exp(-y / 5)), rng.exponential(0.1, len(y))
    followed = {"days": np.minimum(event, dropout), "died": event <= dropout}
    design = {"visit": rows % 2, "person": rows // 2, "seen": rows % 2 == 0, "chance": 0.5}
    return X, pd.DataFrame({"y": y} | followed | design)


def python_call(feature: str, shape: str) -> Callable[[], Any]:
    X, other = study(shape)
    model, y = SuperLearnerRegressor(n_jobs=1), other["y"]
    groups = {"features": five_groups(X), "n_jobs": 1}
    sampling = vim.TwoPhase(other["seen"], other["chance"])
    visits = {"time": other["visit"], "clusters": other["person"]}
    return {
        "fit": partial(model.fit, X, y),
        "benchmark": partial(benchmark, model, X, y),
        "importance": partial(vim.importance, X, y, **groups),
        "survival": partial(vim.importance, X, censored(other["days"], other["died"]), **groups),
        "shapley": partial(vim.shapley, X, y, **groups),
        "trajectory": partial(vim.trajectory, X, y, **visits, **groups),
        "two_phase": partial(vim.importance, X, y, sampling=sampling, **groups),
        "panel": partial(vim.panel, X, y, n_jobs=1),
        "predict": partial(load("model.sl").predict, X),
        "read": _read,
        "report": vim.load("result.vim").report,
    }[feature]


def _read() -> pd.DataFrame:
    source = open_source(Path("study.csv"))
    return read_columns(source, source.columns, Rules())


def _plain_report(frame: pd.DataFrame) -> str:
    from matplotlib.figure import Figure

    axes, picture = Figure(layout="constrained").subplots(), io.StringIO()
    axes.errorbar(frame["estimate"], frame["feature"], xerr=2 * frame["se"], fmt="o")
    axes.figure.savefig(picture, format="svg")
    return picture.getvalue() + frame.to_html()


def _warm(work: Callable[[], Any]) -> float:
    """For quick work, whose first call mostly imports."""
    return min(seconds(work) for _ in range(4))


def prepare(shape: str) -> dict[str, float]:
    """Write the files, and return the baselines' seconds."""
    X, other = study(shape)
    y = other["y"]
    pd.concat([X, other], axis=1).to_csv("study.csv", index=False)
    pd.Series(five_groups(X)).to_json("groups.json")
    model = SuperLearnerRegressor(n_jobs=1).fit(X, y)
    model.save("model.sl")
    result = vim.importance(X, y, five_groups(X), learner="fast", inference="split", n_jobs=1)
    result.save("result.vim")
    stack = sklearn_stack(X, "regression")
    return {
        "fit": seconds(partial(stack.fit, X, y)),
        "predict": _warm(partial(stack.predict, X)),
        "read": _warm(partial(pd.read_csv, "study.csv")),
        "report": _warm(partial(_plain_report, result.to_frame())),
    }


def measure(feature: str, shape: str, interface: str) -> dict[str, float]:
    inside = []

    def timed(work: Callable[..., Any], *arguments: Any) -> Any:
        started = time.process_time()
        result = work(*arguments)
        inside.append(time.process_time() - started)
        return result

    if interface == "python":
        work = python_call(feature, shape)
        seconds(partial(SuperLearnerRegressor(cv=2).fit, *table(50, 5)))  # Loads the solver.
        if feature in ("predict", "read", "report"):
            _warm(work)
    else:
        work = partial(cli.main, COMMANDS[feature].split(), standalone_mode=False)
    with ExitStack() as patches, redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        for module, name in LEARNERS_OWN:
            patches.enter_context(patch.object(module, name, partial(timed, getattr(module, name))))
        total = seconds(work)
    total = total if interface == "python" else time.process_time()
    share = {"outside_learners": 1 - sum(inside) / total} if inside else {}
    return {"seconds": total, "mb": peak_megabytes()} | share


@click.command(help=__doc__)
@click.argument("shapes", nargs=-1, type=click.Choice(list(SHAPES)))
def main(shapes: tuple[str, ...]) -> None:
    for shape in shapes or SHAPES:
        with TemporaryDirectory() as folder, chdir(folder):
            baselines = in_new_process(prepare, shape)
            start = {"python": 0.0, "command": program_seconds(sys.executable, "-c", SCRIPT)}
            for feature in COMMANDS:
                for interface, extra in start.items():
                    figures = in_new_process(measure, feature, shape, interface)
                    if feature in baselines:
                        figures["times_faster"] = (baselines[feature] + extra) / figures["seconds"]
                    record("features", f"{feature} {shape} {interface}", figures)


if __name__ == "__main__":
    main()
