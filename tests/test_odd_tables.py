"""Whatever the table, the result is finite or there is one clear error, and the input is intact."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import vim
from superlearner import SuperLearnerClassifier, SuperLearnerRegressor

COLUMNS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "copy": lambda rng, n: np.arange(n) % 7,
    "constant": lambda rng, n: np.full(n, 3.0),
    "empty": lambda rng, n: np.full(n, np.nan),
    "empty text": lambda rng, n: pd.Series([None] * n, dtype=object),
    "one value": lambda rng, n: np.where(np.arange(n) == 0, 1.0, np.nan),
    "one spike": lambda rng, n: (np.arange(n) == 1) * 1.0,
    "huge": lambda rng, n: rng.uniform(-1, 1, n) * 1.7e308,
    "tiny": lambda rng, n: rng.normal(size=n) * 1e-310,
    "offset": lambda rng, n: rng.normal(size=n) + 1e15,
    "outlier": lambda rng, n: np.r_[1e200, rng.normal(size=n - 1)],
    "heavy": lambda rng, n: np.exp(20 * rng.normal(size=n)),
    "infinite": lambda rng, n: np.r_[np.inf, rng.normal(size=n - 1)],
    "dates": lambda rng, n: pd.to_datetime(rng.integers(0, 2e9, n), unit="s", utc=True),
    "days": lambda rng, n: pd.to_timedelta(rng.integers(0, 9, n), "D"),
    "months": lambda rng, n: pd.period_range("2020-01", periods=n, freq="M"),
    "mixed": lambda rng, n: [
        [1, "a", None, 2.5, True, b"x", (1,), [2]][k] for k in rng.integers(0, 8, n)
    ],
    "names": lambda rng, n: [f"name {k}" for k in range(n)],
    "one level": lambda rng, n: pd.Categorical(["a"] * n, ["a", "unused"]),
    "bands": lambda rng, n: pd.cut(rng.normal(size=n), [-1, 0, 1]),
    "flags": lambda rng, n: pd.array([[True, False, None][k] for k in rng.integers(0, 3, n)]),
}
OUTCOMES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "exact": lambda rng, n: np.arange(n) % 7 * 1e9,
    "skewed": lambda rng, n: np.exp(8 * rng.normal(size=n)),
    "spike": lambda rng, n: np.where(np.arange(n) < 2, np.arange(n) + 1, 0) * 1e-9,
    "binary": lambda rng, n: rng.random(n) < 0.4,
    "separable": lambda rng, n: np.arange(n) % 7 < 3,
    "classes": lambda rng, n: rng.choice(["a", "b", "c"], n),
}


@st.composite
def tables(draw):
    rng, n = (
        np.random.default_rng(draw(st.integers(0, 99))),
        draw(st.sampled_from([1, 2, 5, 12, 40, 150])),
    )
    kinds = draw(st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=5))
    X = pd.DataFrame({f"{kind} {k}": COLUMNS[kind](rng, n) for k, kind in enumerate(kinds)})
    return X, OUTCOMES[draw(st.sampled_from(list(OUTCOMES)))](rng, n)


def fit(X, y):
    model = SuperLearnerRegressor(cv=2) if y.dtype == float else SuperLearnerClassifier(cv=2)
    model.fit(X, y)
    return model.failures_, model.predict(X) if y.dtype == float else model.predict_proba(X)


def assess(X, y):
    result = vim.importance(X, y, X.columns[:1], cv=2, repeats=1)
    return result.failures, result.to_frame().select_dtypes("number")


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")
@pytest.mark.parametrize("analysis", [fit, assess])
@settings(
    derandomize=True,
    max_examples=80,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(tables())
def test_odd_tables(analysis, table):
    X, y = table
    before = X.copy(), y.copy()
    try:
        failures, numbers = analysis(X, y)
    except ValueError as error:
        causes = ("infinite values", "is constant", "There are only", "does not suit", "but also")
        assert any(cause in str(error) for cause in causes)
    else:
        assert not failures
        assert np.isfinite(numbers).all(axis=None)
    pd.testing.assert_frame_equal(X, before[0])
    np.testing.assert_array_equal(y, before[1])


@pytest.mark.parametrize(
    ("X", "y", "features", "message"),
    [
        (
            pd.DataFrame({"id": [f"P{k}" for k in range(50_001)]}),
            np.arange(50_001),
            None,
            "limit for text is 50,000",
        ),
        (
            np.zeros((202, 1)),
            [f"c{k % 101}" for k in range(202)],
            None,
            "101 classes.*limit is 100",
        ),
        (np.zeros((20, 20_000)), np.arange(20), None, "limit of 1,500. Name groups"),
    ],
)
def test_stated_limits(X, y, features, message):
    with pytest.raises(ValueError, match=message):
        vim.importance(X, y, features)
