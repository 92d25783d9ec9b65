"""A column means the same however it is held."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from numpy.testing import assert_allclose
from pyarrow import parquet
from scipy import sparse
from sklearn.linear_model import Ridge
from xgboost import XGBRegressor

import vim
from superlearner import SuperLearnerRegressor, SuperLearnerSurvival, censored
from superlearner.measures import AUC
from superlearner.survival import KaplanMeier
from tests.cases.common import QUICK, N, file_row, noise, row


def trend(count, seed=1):
    """Whole numbers below ``count`` that explain half of the outcome."""
    rng, X, e = noise(seed=seed)
    steps = rng.integers(0, count, N)
    return steps, X, (steps - steps.mean()) / steps.std() + e


def days(steps):
    return pd.Series(pd.Timestamp("2015-01-01") + pd.to_timedelta(steps, "D"))


@pytest.mark.parametrize(
    "hold",
    [
        lambda dates: dates.dt.strftime("%Y-%m-%d"),
        lambda dates: dates.dt.strftime("%Y-%m-%dT%H:%M:%S+00:00"),
        lambda dates: dates.dt.strftime("%d/%m/%Y"),
        lambda dates: dates.dt.strftime("%A, %B %d, %Y"),
        lambda dates: dates.dt.to_period("D"),
        lambda dates: (dates - dates.min()).dt.days.astype(str),
        lambda dates: (dates - dates.min()).astype(str),
        lambda dates: (dates - dates.min()).dt.days.map("{}kg".format),
        lambda dates: (dates - dates.min()).dt.days.map(Decimal),
        lambda dates: dates.dt.date.astype(pd.ArrowDtype(pa.date32())),
    ],
)
def test_dates_and_numbers_as_text_or_periods_keep_their_trend(hold):
    steps, X, y = trend(2000)
    expected = row(X.assign(x=days(steps)), y)
    assert expected["estimate"] > 0.4
    assert_allclose(row(X.assign(x=hold(days(steps))), y), expected, 1e-3, 1e-5)


@pytest.mark.parametrize("spelling", ["%Y-%m", "%b-%Y", "%B %Y", "%m/%Y", "%H:%M", "%I:%M %p"])
def test_months_and_clock_times_in_a_file_keep_their_trend(run, spelling):
    is_clock = ":" in spelling
    steps, X, y = trend(1440 if is_clock else 200)
    times = pd.date_range("2000-01-01", periods=1440, freq="min" if is_clock else "MS")[steps]
    X.assign(x=times.strftime(spelling), y=y).to_csv("study.csv", index=False)
    assert_allclose(file_row(run, "study.csv"), row(X.assign(x=times), y), 1e-3, 1e-5)


@pytest.mark.parametrize("hold", [lambda x: x, lambda x: x.map(str), lambda x: x.astype("M8[s]")])
def test_the_last_date_of_the_calendar_is_read(hold):
    _, X, e = noise()
    is_open = np.arange(N) % 3 == 0
    ends = pd.Series(
        [datetime.date(9999, 12, 31) if k else datetime.date(2020, 1, 1) for k in is_open]
    )
    assert_allclose(
        row(X.assign(x=hold(ends)), 2 * is_open + e),
        row(X.assign(x=is_open), 2 * is_open + e),
        1e-3,
    )


def test_the_last_date_of_the_calendar_is_read_from_int96(run):
    dates = np.array(["2020-01-01", "9999-12-31"], "datetime64[us]")
    parquet.write_table(
        pa.table({"x": dates}), "study.parquet", use_deprecated_int96_timestamps=True
    )
    assert "2020-01-01 to 9999-12-31" in run("describe study.parquet").stdout


def gappy_labels():
    rng, X, e = noise()
    labels = rng.choice(np.array(["a", "b", "c", None]), N)
    return X.assign(x=labels), 3 * pd.isna(labels) + (labels == "a") + e


@pytest.mark.parametrize(
    "hold",
    [
        lambda z, x: pa.table({"z": z, "x": x}),
        lambda z, x: pa.record_batch({"z": z, "x": x}),
        lambda z, x: pa.table({"z": z, "x": x}).to_pandas(types_mapper=pd.ArrowDtype),
        lambda z, x: pl.DataFrame({"z": z, "x": pl.Series(x.to_pylist(), dtype=pl.Categorical)}),
    ],
)
def test_gaps_in_a_dictionary_column_stay_gaps(hold):
    X, y = gappy_labels()
    table = hold(
        X["z"].to_numpy(),
        pa.array(X["x"].tolist(), pa.string(), from_pandas=True).dictionary_encode(),
    )
    assert row(X, y)["estimate"] > 0.5
    assert_allclose(row(table, y), row(X, y))


def test_masked_cells_are_gaps():
    _, X, e = noise("zx")
    mask = np.column_stack([np.zeros(N, bool), np.arange(N) % 3 == 0])
    y = 3 * mask[:, 1] + e
    assert_allclose(row(np.ma.array(X, mask=mask), y, 1), row(X.mask(mask), y))
    with pytest.raises(ValueError, match="missing .* in 134 of 400"):
        row(X, np.ma.array(y, mask=mask[:, 1]))


@pytest.mark.parametrize("learner", [XGBRegressor(n_estimators=20), Ridge()], ids=["xgb", "ridge"])
def test_sparse_and_dense_tables_agree_for_outside_learners(learner):
    rng, X, e = noise("abcd")
    X = X.to_numpy() * (rng.random((N, 4)) < 0.5)
    y = X[:, 0] + np.abs(X[:, 1]) + e
    X[:5, 2] = np.nan
    dense, thin = (SuperLearnerRegressor([learner]).fit(x, y) for x in (X, sparse.csr_array(X)))
    for model in (dense, thin):
        assert_allclose(model.predict(sparse.csr_array(X)), dense.predict(X))
    assert_allclose(thin.predict(X), dense.predict(X))


def test_a_sparse_table_too_large_to_densify_has_its_gaps_filled():
    _, X, e = noise("a")
    y, X.iloc[0] = X["a"] + e / 10, np.nan
    wide = sparse.hstack([sparse.csr_array(X), sparse.csr_array((N, 100_000))])
    assert SuperLearnerRegressor([Ridge()], cv=2).fit(wide, y).score(wide, y) > 0.95


@pytest.mark.parametrize(("file", "shown"), [("study.sav", "TIME8"), ("study.xpt", "TIME8.")])
def test_durations_past_a_day_do_not_wrap(run, file, shown):
    steps, X, y = trend(96)
    write = pyreadstat.write_sav if file.endswith("sav") else pyreadstat.write_xport
    write(X.assign(x=3600.0 * (steps + 1), y=y), file, variable_format={"x": shown})
    assert_allclose(file_row(run, file), row(X.assign(x=steps), y), 1e-3, 1e-5)


def monthly():
    rng, X, _ = noise("xz", 800)
    months = np.ceil(rng.exponential(12 * np.exp(-X["x"])))
    end, entry = rng.integers(1, 36, 800), rng.uniform(40, 80, 800)
    exact = np.minimum(months, end) / 12
    return X, censored(exact, months <= end), censored((entry + exact) - entry, months <= end)


@pytest.mark.parametrize("horizon", [1 / 12, 1.0])
def test_times_that_differ_by_rounding_are_tied(horizon):
    X, exact, computed = monthly()
    assert len(np.unique(computed["time"])) > len(np.unique(exact["time"]))
    model = SuperLearnerSurvival([KaplanMeier()], censoring_learners=None)
    one, other = (model.fit(X, y).predict_survival(X[:1], [horizon]) for y in (exact, computed))
    assert_allclose(other, one)
    one, other = (row(X, y, measure=AUC(horizon=horizon)) for y in (exact, computed))
    assert_allclose(other, one, 1e-4)


def test_visits_that_differ_by_rounding_are_one_time():
    rng, X, e = noise("xz")
    entry, visit = rng.uniform(40, 80, N), (1 + np.arange(N) % 2) / 12
    options = QUICK | {"time": (entry + visit) - entry, "clusters": np.arange(N) // 2}
    assert_allclose(vim.trajectory(X, X["x"] + e, ["x"], **options).times["time"], [1 / 12, 1 / 6])


@pytest.mark.parametrize("spelling", ["%Y-%d-%m", "%Y%m%d", "%y/%m/%d"])
def test_a_stated_date_format_is_obeyed(run, spelling):
    dates = pd.to_datetime(["2020-01-02", "2020-02-11"])
    pd.DataFrame({"x": dates.strftime(spelling), "y": [1, 2011]}).to_csv("study.csv", index=False)
    shown = run(f"describe study.csv --date-format {spelling}").stdout
    assert "2020-01-02 to 2020-02-11" in shown and "1 to 2011" in shown


def test_a_stray_word_among_numbers_is_an_error_unless_they_are_few():
    steps, X, y = trend(2000)
    with pytest.raises(ValueError, match="'x' holds numbers, but also '<LOD' .first in row 0"):
        row(X.assign(x=["<LOD", *steps[1:].astype(str)]), y)
    with pytest.raises(ValueError, match="'y' holds numbers, but also '.'"):
        row(X.assign(x=steps), pd.Series(["?", *(y[1:] > 0) * 1], name="y"))
    parity = np.array(["0", "1", "2", "3+"])[steps // 500]
    assert_allclose(row(X.assign(x=parity), y), row(X.assign(x=pd.Categorical(parity)), y))


@pytest.mark.parametrize(
    "labels",
    [
        [f"Market {k}" for k in range(1, 31)],
        [f"{k}{letter}" for k in range(5, 12) for letter in "AB"],
        ["< 1 year", "1 year", *(f"{k} years" for k in range(2, 10)), "10+ years"],
        [f"{year}-{(year + 1) % 100:02}" for year in range(2000, 2020)],
        [f"2020-{k:02}" for k in range(1, 60)],
        ["1.2.11", "1.3.10", "2.1.12"],
        ["1.1", "1.10", "1.2"],
    ],
    ids=lambda labels: labels[0],
)
def test_labels_that_look_a_little_like_amounts_stay_labels(labels):
    steps, X, y = trend(len(labels))
    cells = np.array(labels)[steps]
    assert_allclose(row(X.assign(x=cells), y), row(X.assign(x=pd.Categorical(cells)), y))


def test_declared_codes_are_never_merged():
    steps, X, e = trend(3)
    cells = np.array(["250", "250.0", "401"])[steps]
    assert row(X.assign(x=cells), 9 * (steps == 1) + e, categorical=["x"])["estimate"] > 0.8


@pytest.mark.parametrize(
    "spell", [lambda k: f"{k // 60}h {k % 60}m", lambda k: f"{1900 + k // 12}M{k % 12 + 1:02}"]
)
def test_times_in_parts_keep_their_trend(spell):
    steps, X, y = trend(2000)
    found = row(X.assign(x=list(map(spell, steps))), y)
    assert found["estimate"] == pytest.approx(row(X.assign(x=steps), y)["estimate"], abs=0.02)
