"""Prediction reads as fitting did."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from superlearner import SuperLearnerRegressor
from tests.cases.common import FLAGS, N, noise, printed

ENCODING = make_pipeline(make_column_transformer((OneHotEncoder(), ["x"])), Ridge())


def fitted(labels, learners="fast"):
    rng, X, e = noise()
    codes = rng.integers(0, len(labels), N)
    X = X.assign(x=np.array(labels)[codes])
    return SuperLearnerRegressor(learners, cv=2).fit(X, 3 * (codes == 1) + e / 2), X, codes


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("learners", ["fast", [ENCODING]], ids=["built-in", "pipeline"])
@pytest.mark.parametrize(
    ("first", "later"),
    [
        (["01", "02", "03"], [1, 2, 3]),
        (["01", "02", "03"], [1.0, 2.0, 3.0]),
        (["yes", "no"], ["Yes", " NO"]),
    ],
)
def test_labels_are_recognised_in_another_spelling(first, later, learners):
    model, X, codes = fitted(first, learners)
    assert_allclose(model.predict(X.assign(x=np.array(later)[codes])), model.predict(X))


def test_labels_in_another_coding_are_refused():
    model, X, codes = fitted(["m", "f"])
    with pytest.raises(ValueError, match="Column 'x' has .*'male'.* never saw"):
        model.predict(X.assign(x=np.array(["male", "female"])[codes]))


def test_a_few_new_labels_get_a_prediction_and_a_warning():
    model, X, _ = fitted(["AA", "Aa"])
    for new in (X.assign(x=["aa", *X["x"][1:]]), X[:1].assign(x="aa")):
        with pytest.warns(UserWarning, match="Column 'x' has 'aa', which the model never saw"):
            assert np.isfinite(model.predict(new)).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X.assign(x=X["x"].astype("int64")), "'x' held dates .* now holds numbers"),
        (lambda X: X.assign(z=X["x"]), "'z' held numbers .* now holds dates"),
        (lambda X: X.assign(x=X["x"] - X["x"].min()), "'x' held dates .* now holds durations"),
        (lambda X: X.assign(z=np.nan), "'z' had no gaps .* now empty"),
        (lambda X: X.assign(x=None), "'x' had no gaps .* now empty"),
    ],
)
def test_a_column_of_another_kind_is_refused(change, message):
    model, X, _ = fitted(pd.date_range("2020-01-01", periods=50))
    with pytest.raises(ValueError, match=message):
        model.predict(change(X))


def test_a_plain_table_that_lost_a_column_is_refused_but_one_gap_is_not():
    _, X, e = noise("ab")
    model = SuperLearnerRegressor("fast", cv=2).fit(X.to_numpy(), X["a"] + e)
    with pytest.raises(ValueError, match="Column 0 had no gaps"):
        model.predict(X.assign(a=np.nan).to_numpy())
    with pytest.warns(UserWarning, match="Column 0 had no gaps"):
        assert abs(model.predict([[np.nan, 0.0]])[0]) < 0.3


def fit_file(run, cells, values, options="", **saving):
    y = (values - values.mean()) / values.std() + noise()[2] / 5
    y = (100 * y).astype(int)  # So that it shows no decimal mark.
    pd.DataFrame({"x": cells, "y": y}).to_csv("study.csv", index=False, **saving)
    run(f"fit study.csv --outcome y {FLAGS} --save model.pkl {options}")
    return y


def predicted(run, file="study.csv"):
    return printed(run(f"predict model.pkl {file}"))["prediction"]


def test_the_decimal_mark_is_remembered(run):
    values = noise()[0].integers(1000, 9999, N)
    cells = [f"{value:,}".replace(",", ".") for value in values]
    y = fit_file(run, cells, values, "--decimal ,", sep="\t", decimal=",")
    assert np.corrcoef(predicted(run), y)[0, 1] > 0.95
    pd.DataFrame({"x": values}).to_csv("plain.csv", index=False)
    assert_allclose(predicted(run, "plain.csv"), predicted(run))


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%Y-%d-%m", "%m/%d/%y"])
def test_the_date_format_is_remembered(run, spelling):
    month, day = noise()[0].integers(1, 13, (2, N))
    dates = pd.to_datetime({"year": 2020, "month": month, "day": day})
    y = fit_file(
        run, dates.dt.strftime(spelling), dates.dt.day_of_year, f"--date-format {spelling}"
    )
    assert np.corrcoef(predicted(run), y)[0, 1] > 0.95


def test_the_order_of_day_and_month_is_remembered(run):
    steps = noise()[0].integers(0, 365, N)
    dates = pd.Timestamp("2021-01-01") + pd.to_timedelta(steps, "D")
    fit_file(run, dates.strftime("%d/%m/%Y"), steps)
    pd.DataFrame({"x": ["02/11/2021"]}).to_csv("unclear.csv", index=False)
    pd.DataFrame({"x": ["2021-11-02"]}).to_csv("clear.csv", index=False)
    assert_allclose(predicted(run, "unclear.csv"), predicted(run, "clear.csv"))


def test_the_encoding_is_remembered(run):
    codes = np.arange(N) % 2
    cells = np.array(["Łódź", "Płock"])[codes]
    y = fit_file(run, cells, codes, "--encoding cp1250", encoding="cp1250")
    assert np.corrcoef(predicted(run), y)[0, 1] > 0.95
    pd.DataFrame({"x": cells}).to_csv("unicode.csv", index=False)
    assert_allclose(predicted(run, "unicode.csv"), predicted(run))


@pytest.mark.parametrize(
    ("first", "later", "message"),
    [
        ("{}%", lambda values: values / 100, "'x' .* held values in % .* now holds plain numbers"),
        ("{} kg", lambda values: (2.2 * values).map("{:.0f} lb".format), "in kg .* in lb"),
        ("{}", lambda values: values.map("{} lb".format), "plain numbers .* in lb"),
    ],
)
def test_another_unit_is_refused(run, refused, first, later, message):
    values = pd.Series(noise()[0].integers(40, 99, N))
    fit_file(run, values.map(first.format), values)
    pd.DataFrame({"x": later(values)}).to_excel("new.xlsx", index=False)
    assert pd.Series(refused("predict model.pkl new.xlsx")).str.contains(message).all()
