"""Large tables and several workers.

    python -m benchmarks.scale size fit | importance ROWS COLUMNS [--learners fast] [--jobs 2]
    python -m benchmarks.scale workers

``workers`` compares clock times, so it needs two idle cores.
"""

import time
from functools import partial

import click
import joblib

import vim
from benchmarks.measuring import five_groups, in_new_process, peak_megabytes, record, seconds, table
from superlearner import SuperLearnerRegressor


@click.group(help=__doc__)
def main() -> None:
    pass


def _sized(analysis: str, rows: int, columns: int, learners: str, jobs: int) -> dict[str, float]:
    X, y = table(rows, columns)
    work = partial(vim.importance, X, y, five_groups(X), learner=learners, n_jobs=jobs)
    if analysis == "fit":
        work = partial(SuperLearnerRegressor(learners, n_jobs=jobs).fit, X, y)
    return {"cpu_seconds": seconds(work), "mb": peak_megabytes(), "jobs": jobs}


@main.command()
@click.argument("analysis", type=click.Choice(["fit", "importance"]))
@click.argument("rows", type=int)
@click.argument("columns", type=int)
@click.option("--learners", default="default")
@click.option("--jobs", default=1)
def size(analysis: str, rows: int, columns: int, learners: str, jobs: int) -> None:
    figures = in_new_process(_sized, analysis, rows, columns, learners, jobs)
    record("scale", f"{analysis} {rows} x {columns} {learners}", figures)


def _clock(rows: int, columns: int, jobs: int, dask: bool = False) -> float:
    work = partial(vim.importance, *table(rows, columns), n_jobs=jobs)
    if not dask:
        return seconds(work, time.perf_counter)
    from distributed import Client

    with Client(n_workers=jobs, threads_per_worker=1, dashboard_address=None) as client:
        client.run(exec, "import superlearner")  # A standing cluster has done its imports.
        with joblib.parallel_config(backend="dask"):
            return seconds(work, time.perf_counter)


@main.command()
def workers() -> None:
    for name, shape in {"small": (300, 5), "many fits": (1000, 40), "long": (20_000, 6)}.items():
        one, two = (in_new_process(_clock, *shape, jobs) for jobs in (1, 2))
        figures = {"one_core_seconds": one, "two_cores_times_faster": one / two}
        if name != "small":
            figures["dask_over_local"] = in_new_process(_clock, *shape, 2, True) / two
        record("scale", f"workers {name}", figures)


if __name__ == "__main__":
    main()
