from io import StringIO

import numpy as np
import pandas as pd

import vim

N = 400
QUICK = {"learner": "fast", "cv": 3, "n_jobs": 1}
FLAGS = "--learners fast --cv 3 --jobs 1"
NUMBERS = ["estimate", "se", "ci_low", "ci_high", "p_value", "full", "reduced"]


def noise(names="z", n=N, seed=1):
    """A generator, independent normal columns, and noise for the outcome."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, len(names))), columns=list(names))
    return rng, X, rng.normal(size=n)


def row(X, y, feature="x", **options):
    """One feature's row of the importance table."""
    table = vim.importance(X, y, [feature], **QUICK | options).to_frame()
    return table[NUMBERS].iloc[0]


def printed(done):
    return pd.read_csv(StringIO(done.stdout))


def file_row(run, file, options=""):
    done = run(f"importance {file} --outcome y --features x {FLAGS} --out - {options}")
    return printed(done)[NUMBERS].iloc[0]
