"""The command's time against that of a script which reads the file and calls the library.

    python -m benchmarks.command_line [--rounds 3]

Each run is a new process with one worker. Times are CPU seconds, the least of the rounds.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

SHAPES = {"small": (500, 10), "wide": (600, 800), "long": (50_000, 20)}
SCRIPT = """
import sys, pandas, vim
study = pandas.read_csv(sys.argv[1])
print(vim.importance(study, "y", [f"x{k}" for k in range(5)], n_jobs=1))
"""
COMMAND = [sys.executable, "-m", "vim.cli"]


def cpu_seconds(command):
    before = os.times()
    subprocess.run(command, check=True, capture_output=True)
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def write_study(path, rows, columns):
    rng = np.random.default_rng(0)
    study = pd.DataFrame(rng.normal(size=(rows, columns)).round(4)).add_prefix("x")
    study = study.assign(site=rng.choice(["North", "South", "West"], rows))
    study.assign(y=(study["x0"] + rng.normal(size=rows)).round(4)).to_csv(path, index=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--tables", nargs="+", choices=SHAPES, default=list(SHAPES))
    given = parser.parse_args()
    print(f"--help: {min(cpu_seconds([*COMMAND, '--help']) for _ in range(given.rounds)):.2f} s")
    for name in given.tables:
        with TemporaryDirectory() as folder:
            path = Path(folder, "study.csv")
            write_study(path, *SHAPES[name])
            options = ["--outcome", "y", "--features", "x0,x1,x2,x3,x4", "--jobs", "1"]
            pair = ([sys.executable, "-c", SCRIPT, path], [*COMMAND, "importance", path, *options])
            times = [[cpu_seconds(command) for command in pair] for _ in range(given.rounds)]
        script, command = np.min(times, axis=0)
        rows, columns = SHAPES[name]
        print(
            f"{rows:,} x {columns}: library {script:.2f} s, command {command:.2f} s, "
            f"ratio {command / script:.3f}"
        )


if __name__ == "__main__":
    main()
