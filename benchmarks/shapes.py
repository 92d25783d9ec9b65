"""Simulated shapes of signal, on which a preset must keep up with the usual single models.

Each function draws ``rows`` rows. A text outcome is classes.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

Sample = tuple[pd.DataFrame, Any]
Shape = Callable[[Generator, int], Sample]
SHAPES: dict[str, Shape] = {}
TEST_ROWS = 4000


def shape(draw: Shape) -> Shape:
    SHAPES[draw.__name__] = draw
    return draw


def sample(name: str, rows: int, seed: int) -> tuple[Sample, Sample]:
    """Training and test rows. The test rows come last, which matters where rows are in order."""
    X, y = SHAPES[name](np.random.default_rng([seed, rows]), rows + TEST_ROWS)
    return (X.iloc[:rows], y[:rows]), (X.iloc[rows:], y[rows:])


def _frame(values: Any, **others: Any) -> pd.DataFrame:
    return pd.DataFrame(values).add_prefix("x").assign(**others)


def _normal(rng: Generator, rows: int, columns: int, correlation: float = 0.0) -> Any:
    own = rng.normal(size=(rows, columns))
    return (1 - correlation) ** 0.5 * own + correlation**0.5 * rng.normal(size=(rows, 1))


def _noisy(rng: Generator, signal: Any, sd: float = 1.0) -> Any:
    return signal + rng.normal(0, sd, len(signal))


def _events(rng: Generator, logits: Any) -> Any:
    return np.where(rng.random(len(logits)) < expit(logits), "yes", "no")


def _time(rng: Generator, rows: int) -> Any:
    """From 0 to 1 in the training rows, and from 1 to 3 in the test rows."""
    return np.r_[rng.random(rows - TEST_ROWS), rng.uniform(1, 3, TEST_ROWS)]


def _stays(rng: Generator, rows: int) -> tuple[pd.DataFrame, Any]:
    admitted, stay = rng.uniform(0, 3650, rows), rng.gamma(3, 2, rows)
    dates = {"admitted": admitted, "discharged": admitted + stay}
    return _frame(_normal(rng, rows, 4), **dates, copy=_noisy(rng, stay, 3)), stay


def _labels(codes: Any) -> list[str]:
    return [f"level {code}" for code in codes]


@shape
def noise(rng: Generator, rows: int) -> Sample:
    return _frame(_normal(rng, rows, 10)), rng.normal(size=rows)


@shape
def linear(rng: Generator, rows: int) -> Sample:
    X = _normal(rng, rows, 8, 0.3)
    return _frame(X), _noisy(rng, X @ rng.normal(size=8))


@shape
def difference(rng: Generator, rows: int) -> Sample:
    X, stay = _stays(rng, rows)
    return X, _noisy(rng, 0.8 * stay)


@shape
def dense(rng: Generator, rows: int) -> Sample:
    X = _normal(rng, rows, 150)
    signal = X @ rng.choice([-0.3, 0.3], 150)
    return _frame(X, copy=_noisy(rng, signal, 3)), _noisy(rng, signal)


@shape
def trend(rng: Generator, rows: int) -> Sample:
    X, time = _normal(rng, rows, 3), _time(rng, rows)
    return _frame(X, time=time), _noisy(rng, 20 - 8 * time + X[:, 0])


@shape
def large_rows(rng: Generator, rows: int) -> Sample:
    X = np.exp(1.5 * _normal(rng, rows, 5, 0.5))
    return _frame(X), _noisy(rng, 10 + X @ [2, 1, 0.5, 0, 0], 2)


@shape
def saturating(rng: Generator, rows: int) -> Sample:
    X = np.exp(1.5 * _normal(rng, rows, 5))
    return _frame(X), _noisy(rng, np.log1p(X) @ [2, 1, -1, 0, 0], 0.7)


@shape
def categories(rng: Generator, rows: int) -> Sample:
    X, level = _normal(rng, rows, 3), rng.integers(0, 300, rows)
    signal = rng.normal(size=300)[level] + 0.5 * X[:, 0]
    return _frame(X, level=_labels(level)), _noisy(rng, signal, 0.1)


@shape
def crossed(rng: Generator, rows: int) -> Sample:
    X, (a, b) = _normal(rng, rows, 3), rng.integers(0, 6, (2, rows))
    signal = rng.normal(size=(6, 6))[a, b] + X[:, 0]
    return _frame(X, a=_labels(a), b=_labels(b)), _noisy(rng, signal, 0.7)


@shape
def periodic(rng: Generator, rows: int) -> Sample:
    X = rng.uniform(-4, 4, (rows, 5))
    return _frame(X), _noisy(rng, 2 * np.sin(3 * np.pi * X[:, 0]) + 0.3 * X[:, 1])


@shape
def seasons(rng: Generator, rows: int) -> Sample:
    X, day = _normal(rng, rows, 3), rng.integers(0, 3650, rows)
    signal = 3 * np.maximum(np.cos(2 * np.pi * day / 365.25), 0) + day / 2000 + X[:, 0]
    return _frame(X, day=day), _noisy(rng, signal, 0.7)


@shape
def collinear(rng: Generator, rows: int) -> Sample:
    X = _normal(rng, rows, 20, 0.99)
    return _frame(X), _noisy(rng, X @ rng.normal(0, 3, 20))


@shape
def spectra(rng: Generator, rows: int) -> Sample:
    factors = _normal(rng, rows, 12)
    curves = np.cos(np.outer(np.arange(12), np.linspace(0, np.pi, 60)))
    X = (factors * 0.5 ** np.arange(12)) @ curves + 1e-4 * _normal(rng, rows, 60)
    return _frame(X), _noisy(rng, factors[:, 4:9].sum(axis=1))


@shape
def sparse(rng: Generator, rows: int) -> Sample:
    X = _normal(rng, rows, 200, 0.3)
    return _frame(X), _noisy(rng, X[:, :6] @ [1.5, -1, 1, 0.5, -0.5, 0.3])


@shape
def wide(rng: Generator, rows: int) -> Sample:
    X = _normal(rng, rows, 1000)
    return _frame(X), _noisy(rng, X[:, :20] @ rng.normal(0, 0.6, 20))


@shape
def wide_factors(rng: Generator, rows: int) -> Sample:
    factors = _normal(rng, rows, 8)
    X = factors @ rng.normal(0, 0.15, (8, 600)) + _normal(rng, rows, 600)
    return _frame(X), _noisy(rng, factors @ rng.normal(0, 0.7, 8))


@shape
def rare_columns(rng: Generator, rows: int) -> Sample:
    X = (rng.random((rows, 60)) < 0.03).astype(float)
    return _frame(X), _noisy(rng, X @ rng.normal(0, 2, 60))


@shape
def heavy_noise(rng: Generator, rows: int) -> Sample:
    X = _normal(rng, rows, 8)
    return _frame(X), X[:, :4].sum(axis=1) + rng.standard_t(2.5, rows)


@shape
def skewed(rng: Generator, rows: int) -> Sample:
    X = _normal(rng, rows, 8, 0.2)
    return _frame(X), np.exp(_noisy(rng, X[:, :4] @ [0.4, 0.3, -0.3, 0.2], 0.4))


@shape
def gaps(rng: Generator, rows: int) -> Sample:
    X = _normal(rng, rows, 8, 0.5)
    return _frame(X).mask(rng.random(X.shape) < 0.2), _noisy(rng, X[:, :5].sum(axis=1))


@shape
def friedman(rng: Generator, rows: int) -> Sample:
    X = rng.random((rows, 10))
    a, b, c, d, e = X[:, :5].T
    return _frame(X), _noisy(rng, 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e)


@shape
def ratio(rng: Generator, rows: int) -> Sample:
    X = np.exp(0.5 * _normal(rng, rows, 8, 0.6))
    return _frame(X), _noisy(rng, 3.0 * (X[:, 0] / X[:, 1] > 1.2) + X[:, 2])


@shape
def tree(rng: Generator, rows: int) -> Sample:
    X = _normal(rng, rows, 8)
    signal = np.where(X[:, 0] > 0, 4 * (X[:, 1] > 0.5), 2 - 5 * (X[:, 2] > 0) * (X[:, 3] < 0.5))
    return _frame(X), _noisy(rng, signal)


@shape
def logistic(rng: Generator, rows: int) -> Sample:
    X = _normal(rng, rows, 8, 0.3)
    return _frame(X), _events(rng, X @ rng.normal(0, 0.7, 8))


@shape
def logistic_rare(rng: Generator, rows: int) -> Sample:
    X = _normal(rng, rows, 5)
    return _frame(X), _events(rng, X @ [1, 0.7, -0.5, 0.3, 0] - 3.8)


@shape
def logistic_sharp(rng: Generator, rows: int) -> Sample:
    X = _normal(rng, rows, 4)
    return _frame(X), _events(rng, X @ [6, -4, 3, 2])


@shape
def logistic_difference(rng: Generator, rows: int) -> Sample:
    X, stay = _stays(rng, rows)
    return X, _events(rng, 0.7 * (stay - 6))


@shape
def logistic_dense(rng: Generator, rows: int) -> Sample:
    X = _normal(rng, rows, 130)
    return _frame(X), _events(rng, X @ rng.choice([-0.25, 0.25], 130))


@shape
def logistic_trend(rng: Generator, rows: int) -> Sample:
    X, time = _normal(rng, rows, 3), _time(rng, rows)
    return _frame(X, time=time), _events(rng, 2.5 * time - 3 + X[:, 0])


@shape
def checkerboard(rng: Generator, rows: int) -> Sample:
    X = _normal(rng, rows, 6)
    return _frame(X), _events(rng, 2 * np.sign(X[:, 0] * X[:, 1]))


@shape
def classes(rng: Generator, rows: int) -> Sample:
    X = _normal(rng, rows, 6)
    logits = X @ rng.normal(0, 1.5, (6, 5))
    return _frame(X), np.array(_labels((logits + rng.gumbel(size=logits.shape)).argmax(axis=1)))


@shape
def ordered_classes(rng: Generator, rows: int) -> Sample:
    X = _normal(rng, rows, 5)
    severity = X @ [3, 2, -2, 1, 0] + rng.logistic(size=rows)
    return _frame(X), np.array(_labels(np.digitize(severity, [-3, 0, 3])))
