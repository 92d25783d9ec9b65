"""The table and the clocks that the speed benchmarks share."""

import json
import os
import resource
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

Clock = Callable[[], float]
RESULTS = Path(__file__).parent / "results"
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}


def table(rows: int, columns: int, text: int = 0) -> tuple[pd.DataFrame, pd.Series]:
    """Friedman's first function of five columns. The last ``text`` ones are gappy categories."""
    rng = np.random.default_rng(0)
    values = rng.random((rows, columns))
    a, b, c, d, e = values[:, :5].T
    y = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e + rng.normal(0, 2, rows)
    X = pd.DataFrame(values, columns=[f"x{j}" for j in range(columns)], copy=False)
    for place, name in enumerate(X.columns[columns - text :]):
        codes = rng.integers(0, 3 + 3 * place, rows)
        y += rng.normal(0, 0.5, codes.max() + 1)[codes]
        X[name] = pd.Series([f"level {code}" for code in codes]).mask(rng.random(rows) < 0.05)
    return X, pd.Series(y, name="y")


def five_groups(X: pd.DataFrame) -> dict[str, list[str]]:
    return {f"group {k}": list(X.columns[k::5]) for k in range(5)}


def timed(work: Callable[[], Any], clock: Clock = time.process_time) -> tuple[Any, float]:
    """The result and its CPU seconds on one thread, which other work hardly disturbs."""
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        started = clock()
        return work(), clock() - started


def seconds(work: Callable[[], Any], clock: Clock = time.process_time) -> float:
    return timed(work, clock)[1]


def program_seconds(*command: Any) -> float:
    """The CPU seconds of another program, on one thread."""
    before = sum(os.times()[2:4])
    subprocess.run(command, check=True, env=os.environ | ONE_THREAD)
    return sum(os.times()[2:4]) - before


def peak_megabytes() -> float:
    """This process's peak resident memory, imports included."""
    unit = 1 if sys.platform == "darwin" else 1024  # macOS counts bytes, Linux kibibytes.
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def in_new_process(work: Callable[..., Any], *arguments: Any) -> Any:
    """So that peak memory is this work's alone. It starts from the caller's: keep that small."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


@cache
def commit() -> str:
    """Of the code being measured. "-dirty" follows if it has changed since."""
    root = RESULTS.parents[1]
    if not (root / ".git").exists():
        return "unknown"
    git = ["git", "-C", str(root)]
    name = subprocess.check_output([*git, "rev-parse", "--short", "HEAD"], text=True).strip()
    changes = subprocess.check_output([*git, "status", "--porcelain", "superlearner", "vim"])
    return name + "-dirty" * bool(changes)


def record(file: str, part: str, figures: dict[str, Any]) -> None:
    """Print some figures, and replace their entry in a file of results."""
    path = RESULTS / f"{file}.json"
    rounded = {k: float(f"{v:.4g}") if isinstance(v, float) else v for k, v in figures.items()}
    stored = json.loads(path.read_text()) if path.exists() else {}
    path.write_text(json.dumps(stored | {part: rounded | {"commit": commit()}}, indent=1) + "\n")
    print(part, rounded, flush=True)
