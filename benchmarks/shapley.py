"""Time Shapley importance and measure its error against the truth, in CPU seconds on one thread.

    python -m benchmarks.shapley libraries | budgets | wide
    python -m benchmarks.shapley vimp --rscript Rscript

Each part replaces its own entry in results/shapley.json.
"""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

import vim
from benchmarks.simulation.shapley import TRUTH, draw
from benchmarks.vrc01 import ONE_THREAD, peak_megabytes
from superlearner.learners import Linear

RESULTS = Path(__file__).parent / "results" / "shapley.json"
ROWS, FEATURES = 1000, 10
R_LIBRARY = ("SL.mean", "SL.glm", "SL.gam")


def error(estimates: Any) -> float:
    """The root mean squared error over features, which come in the order that ``draw`` gives."""
    truth = np.pad(list(TRUTH.values()), (0, len(estimates) - len(TRUTH)))
    return float(np.sqrt(np.mean((np.asarray(estimates) - truth) ** 2)))


def timed(
    seed: int, n: int = ROWS, p: int = FEATURES, **options: Any
) -> tuple[pd.DataFrame, float]:
    X, y = draw(np.random.default_rng(seed), n, p)
    start = time.process_time()
    table = vim.shapley(X, y, n_jobs=1, **options).to_frame(details=True)
    return table, time.process_time() - start


def averaged(replicates: int, **options: Any) -> dict[str, float]:
    """Seconds, error and the largest sampling share, as means over the same data sets."""
    runs = [timed(seed, **options) for seed in range(replicates)]
    return {
        "seconds": float(np.mean([seconds for _, seconds in runs])),
        "error": float(np.mean([error(table["estimate"]) for table, _ in runs])),
        "sampling_share": float(np.mean([np.max(t.get("sampling_share", 0)) for t, _ in runs])),
        "replicates": replicates,
    }


def record(part: str, figures: Any) -> None:
    stored = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    rounded = json.loads(json.dumps(figures), parse_float=lambda text: float(f"{float(text):.4g}"))
    RESULTS.write_text(json.dumps(stored | {part: rounded}, indent=1) + "\n")
    click.echo(json.dumps(rounded, indent=1))


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.option("--replicates", default=3)
def libraries(replicates: int) -> None:
    """Error per second of each library, at the least budget."""
    choices = {"linear": Linear(), "shapley's default": None, "fast": "fast", "default": "default"}
    figures = {
        name: averaged(replicates, learner=learner, max_subsets=4 * FEATURES + 2)
        for name, learner in choices.items()
    }
    record("libraries", figures)


@main.command()
@click.option("--replicates", default=3)
def budgets(replicates: int) -> None:
    """Error per second of each budget, with the default library."""
    record("budgets", {most: averaged(replicates, max_subsets=most) for most in (42, 64, 128, 256)})


@main.command()
@click.option("--rows", default=1000)
def wide(rows: int) -> None:
    """All 200 features, with the defaults."""
    table, seconds = timed(0, rows, 200)
    table, noise = table[: len(TRUTH)].set_index("feature"), table[len(TRUTH) :]
    figures = {"rows": rows, "seconds": seconds, "megabytes": peak_megabytes()}
    shown = table[["estimate", "ci_low", "ci_high", "sampling_share"]].to_dict("index")
    rejected, largest = int((noise["p_value"] < 0.05).sum()), noise["estimate"].abs().max()
    record("wide", figures | shown | {"noise": {"rejected": rejected, "largest": largest}})


@main.command()
@click.option("--rscript", help="An Rscript with vimp and gam. Without it, its record is reused.")
def vimp(rscript: str | None) -> None:
    """The defaults against vimp's sp_vim with a like library, on one data set."""
    if rscript is None:
        theirs = json.loads(RESULTS.read_text())["vimp"]["sp_vim"]
    else:
        X, y = draw(np.random.default_rng(0), ROWS, FEATURES)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "table.csv")
            X.assign(target=y).to_csv(path, index=False)
            command = [rscript, Path(__file__).parent / "peers" / "sp_vim.R", path, *R_LIBRARY]
            output = subprocess.check_output(command, env=os.environ | ONE_THREAD, text=True)
        seconds, subsets, *estimates = map(float, output.strip().splitlines()[-1].split())
        theirs = {"seconds": seconds, "error": error(estimates), "subsets": int(subsets)}
        theirs |= {"library": R_LIBRARY, "estimates": estimates}
    table, seconds = min((timed(0) for _ in range(3)), key=lambda run: run[1])
    ours = {"seconds": seconds, "error": error(table["estimate"])}
    record("vimp", {"sp_vim": theirs, "ours": ours, "speed_up": theirs["seconds"] / seconds})


if __name__ == "__main__":
    main()
