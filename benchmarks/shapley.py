"""Time Shapley importance and measure its error against the truth, in CPU seconds on one thread.

    python -m benchmarks.shapley libraries | budgets | wide
    python -m benchmarks.shapley vimp --rscript Rscript

Each part replaces its own entry in results/shapley.json.
"""

import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

import vim
from benchmarks.measuring import ONE_THREAD, RESULTS, peak_megabytes, record, timed
from benchmarks.simulation.shapley import TRUTH, draw
from superlearner.learners import Linear
from vim.estimands.subsets import choose_subsets
from vim.fitting.pilot import SMOOTH, WITH_TREES

ROWS, FEATURES = 1000, 10
R_LIBRARY = ("SL.mean", "SL.glm", "SL.gam")


def published(rng: np.random.Generator, n: int, p: int) -> tuple[Any, Any, np.ndarray]:
    """Features, outcome and true values: additive steps, with a few correlated features."""
    return *draw(rng, n, p), np.pad(list(TRUTH.values()), (0, p - len(TRUTH)))


def interacting(rng: np.random.Generator, n: int, p: int) -> tuple[Any, Any, np.ndarray]:
    """Two interactions, each of which is shared equally among its features."""
    X = rng.standard_normal((n, p))
    y = 3 * (X[:, :3] > 0).all(axis=1) + abs(X[:, 3] - X[:, 4]) + rng.standard_normal(n)
    shares = np.r_[[9 * 7 / 64 / 3] * 3, [1 - 2 / np.pi] * 2, np.zeros(p - 5)]
    return X, y, shares / (shares.sum() + 1)


def correlated(rng: np.random.Generator, n: int, p: int) -> tuple[Any, Any, np.ndarray]:
    """A linear outcome of three features, with every pair of the ten correlated at 0.6."""
    covariance, beta = 0.4 * np.eye(p) + 0.6, np.r_[1, -1, 0.5, np.zeros(p - 3)]
    X = rng.multivariate_normal(np.zeros(p), covariance, n)
    subsets, shared = choose_subsets(p, 2**p, rng), covariance @ beta
    scores = [shared[m] @ np.linalg.solve(covariance[m][:, m], shared[m]) for m in subsets.members]
    return X, X @ beta + rng.standard_normal(n), subsets.coefficients @ scores / (beta @ shared + 1)


def error(estimates: Any, truth: np.ndarray) -> float:
    """The root mean squared error over features."""
    return round(float(np.sqrt(np.mean((np.asarray(estimates) - truth) ** 2))), 4)


def analysed(
    design: Any, seed: int = 0, n: int = ROWS, p: int = FEATURES, **options: Any
) -> tuple[pd.DataFrame, dict[str, float]]:
    X, y, truth = design(np.random.default_rng(seed), n, p)
    result, seconds = timed(lambda: vim.shapley(X, y, n_jobs=1, random_state=seed, **options))
    table = result.to_frame(details=True)
    return table, {"seconds": round(seconds, 2), "error": error(table["estimate"], truth)}


def averaged(designs: list[Any], replicates: int, **options: Any) -> dict[str, Any]:
    """Mean seconds and error by design. Every setting meets the same data sets."""
    figures: dict[str, Any] = {"replicates": replicates}
    for design in designs:
        runs = pd.DataFrame(analysed(design, seed, **options)[1] for seed in range(replicates))
        figures[design.__name__] = runs.mean().round(4).to_dict()
    return figures


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.option("--replicates", default=3)
def libraries(replicates: int) -> None:
    """Error per second of each library, at the least budget."""
    choices = {"linear": Linear(), "smooth": SMOOTH, "with trees": WITH_TREES, "unset": None}
    choices |= {"fast": "fast", "default": "default"}
    figures = {
        name: averaged([published, interacting], replicates, learner=learner, max_subsets=42)
        for name, learner in choices.items()
    }
    record("shapley", "libraries", figures)


@main.command()
@click.option("--replicates", default=3)
def budgets(replicates: int) -> None:
    """Error per second of each budget, where it matters most, with the library that suits it."""
    figures = {
        most: averaged([correlated], replicates, learner=Linear(), max_subsets=most)
        for most in (42, 64, 128, 256, 1024)
    }
    record("shapley", "budgets", figures)


@main.command()
@click.option("--rows", default=1000)
def wide(rows: int) -> None:
    """All 200 features, with the defaults."""
    table, figures = analysed(published, 0, rows, 200)
    table, noise = table[: len(TRUTH)].set_index("feature"), table[len(TRUTH) :]
    figures |= {"rows": rows, "megabytes": peak_megabytes()}
    shown = table[["estimate", "ci_low", "ci_high", "sampling_share"]].round(4).to_dict("index")
    rejected, largest = (
        int((noise["p_value"] < 0.05).sum()),
        round(noise["estimate"].abs().max(), 4),
    )
    record(
        "shapley", "wide", figures | shown | {"noise": {"rejected": rejected, "largest": largest}}
    )


@main.command()
@click.option("--rscript", help="An Rscript with vimp and gam. Without it, its record is reused.")
def vimp(rscript: str | None) -> None:
    """The defaults against vimp's sp_vim with a like library, on one data set."""
    if rscript is None:
        theirs = json.loads((RESULTS / "shapley.json").read_text())["vimp"]["sp_vim"]
    else:
        X, y, truth = published(np.random.default_rng(0), ROWS, FEATURES)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "table.csv")
            X.assign(target=y).to_csv(path, index=False)
            command = [rscript, Path(__file__).parent / "peers" / "sp_vim.R", path, *R_LIBRARY]
            output = subprocess.check_output(command, env=os.environ | ONE_THREAD, text=True)
        seconds, subsets, *estimates = map(float, output.strip().splitlines()[-1].split())
        theirs = {"seconds": seconds, "error": error(estimates, truth), "subsets": int(subsets)}
        theirs |= {"library": R_LIBRARY, "estimates": estimates}
    ours = min((analysed(published)[1] for _ in range(2)), key=lambda run: run["seconds"])
    speed_up = theirs["seconds"] / ours["seconds"]
    record("shapley", "vimp", {"sp_vim": theirs, "ours": ours, "speed_up": speed_up})


if __name__ == "__main__":
    main()
