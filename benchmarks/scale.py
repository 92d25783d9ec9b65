"""Large tables and several workers.

    python -m benchmarks.scale size [fit | importance]
    python -m benchmarks.scale workers

``size`` takes about half an hour. ``workers`` compares clock times, so it needs two idle cores.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import click
import joblib
import numpy as np

import vim
from benchmarks.measuring import (
    five_groups,
    in_new_process,
    peak_megabytes,
    record,
    seconds,
    table,
    timed,
)
from superlearner import SuperLearnerRegressor

WIDE, LONG, LONGER = (1000, 20_000), (100_000, 50), (1_000_000, 50)
RUNS = {
    "small": ("importance", 300, 5),
    "many fits": ("importance", 1000, 30),
    "long": ("importance", 10_000, 10),
    "fit": ("fit", 100_000, 30),
}


@click.group(help=__doc__)
def main() -> None:
    pass


def _true_importance() -> np.ndarray:
    """Of the table's first five columns, one of which is in each group."""
    grid = (np.arange(1000) + 0.5) / 1000
    joint = 10 * np.sin(np.pi * np.outer(grid, grid))
    alone = [np.var(20 * (grid - 0.5) ** 2), np.var(10 * grid), np.var(5 * grid)]
    return np.r_[[joint.var(axis=0).mean()] * 2, alone] / (joint.var() + sum(alone) + 4)


def _work(analysis: str, rows: int, columns: int, jobs: int, grouped: bool) -> Callable[[], Any]:
    X, y = table(rows, columns)
    if analysis == "fit":
        return partial(SuperLearnerRegressor(n_jobs=jobs).fit, X, y)
    return partial(vim.importance, X, y, five_groups(X) if grouped else None, n_jobs=jobs)


def _sized(analysis: str, rows: int, columns: int) -> dict[str, float]:
    result, spent = timed(_work(analysis, rows, columns, jobs=2, grouped=True))
    figures = {"seconds": spent, "mb": peak_megabytes()}
    if analysis == "importance":
        frame, truth = result.to_frame(), _true_importance()
        figures["largest_error"] = float(np.abs(frame["estimate"] - truth).max())
        figures["covered"] = int(((frame["ci_low"] <= truth) & (truth <= frame["ci_high"])).sum())
    return figures


@main.command()
@click.argument("analyses", nargs=-1, type=click.Choice(["fit", "importance"]))
def size(analyses: tuple[str, ...]) -> None:
    """CPU seconds and memory with two threads and the default learners."""
    for analysis in analyses or ("fit", "importance"):
        found = {}
        for shape in (WIDE, LONG, LONGER):
            found[shape] = own = in_new_process(_sized, analysis, *shape)
            if shape == LONGER:
                own |= {f"{key}_ratio": own[key] / found[LONG][key] for key in ("seconds", "mb")}
            record("scale", f"{analysis} {shape[0]} x {shape[1]}", own)


def _clock(name: str, jobs: int, dask: bool = False) -> float:
    work = _work(*RUNS[name], jobs, grouped=False)
    if not dask:
        return seconds(work, time.perf_counter)
    from distributed import Client

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with Client(n_workers=jobs, **options) as client:
        client.run(exec, "import superlearner")  # A standing cluster has done its imports.
        with joblib.parallel_config(backend="dask"):
            return seconds(work, time.perf_counter)


@main.command()
@click.option("--rounds", default=2, help="Each time is the least of these, taken in turns.")
def workers(rounds: int) -> None:
    """One worker against two, and against two on a Dask cluster."""
    for name in RUNS:
        ways = [(1, False), (2, False), (2, True)]
        times = [[in_new_process(_clock, name, *way) for way in ways] for _ in range(rounds)]
        one, two, dask = np.min(times, axis=0)
        figures = {"one_core_seconds": one, "two_cores_times_faster": one / two}
        record("scale", f"workers {name}", figures | {"dask_over_local": dask / two})


if __name__ == "__main__":
    main()
