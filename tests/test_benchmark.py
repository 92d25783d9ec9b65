import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor

from superlearner import LearnerWarning, SuperLearnerClassifier, SuperLearnerRegressor, benchmark
from superlearner.learners import Mean
from tests.helpers import Broken, Recorder, linear_data

LEARNERS = {"ridge": Ridge(100), "neighbours": KNeighborsRegressor()}


@pytest.mark.parametrize("inner", [None, KFold(2)])
def test_equals_naive_nested_cross_validation(inner):
    X, y = linear_data()
    table = benchmark(SuperLearnerRegressor(LEARNERS, cv=inner), X, y, "mse", KFold(4)).to_frame()
    assert list(table) == [
        "learner",
        "measure",
        "estimate",
        "se",
        "ci_low",
        "ci_high",
        "weight",
        "seconds",
    ]
    contenders = LEARNERS | {
        "discrete": SuperLearnerRegressor(LEARNERS, "discrete", inner or KFold(3)),
        "super_learner": SuperLearnerRegressor(LEARNERS, cv=inner or KFold(3)),
    }
    assert list(table["learner"]) == list(contenders)
    errors = np.array(
        [(y - cross_val_predict(one, X, y, cv=KFold(4))) ** 2 for one in contenders.values()]
    )
    assert_allclose(table["estimate"], -errors.mean(axis=1))
    assert_allclose(table["se"], errors.std(axis=1) / 200**0.5)
    assert table["weight"].sum() == pytest.approx(1)


def test_ten_folds_take_55_fits_and_keep_clusters_whole():
    Recorder.log.clear()
    X, groups = np.arange(200.0)[:, None], np.arange(200) // 2
    benchmark(SuperLearnerRegressor([Recorder(), Mean()]), X, np.sin(X[:, 0]), cv=10, groups=groups)
    assert len(Recorder.log) == 55
    assert not any(set(groups[fit["rows"]]) & set(groups[fit["predicted"]]) for fit in Recorder.log)


def test_libraries_are_compared_in_pairs():
    X, y = linear_data()
    models = {name: SuperLearnerRegressor([learner]) for name, learner in LEARNERS.items()}
    row = benchmark(models, X, y, "mse", KFold(4)).compare().iloc[0]
    first, second = (
        (y - cross_val_predict(one, X, y, cv=KFold(4))) ** 2 for one in LEARNERS.values()
    )
    assert (row["a"], row["b"]) == ("ridge: super_learner", "neighbours: super_learner")
    assert row["estimate"] == pytest.approx((second - first).mean())
    assert row["se"] == pytest.approx((second - first).std(ddof=0) / 200**0.5)


def test_a_failed_learner_keeps_its_row():
    with pytest.warns(LearnerWarning, match="out of order"):
        result = benchmark(
            SuperLearnerRegressor({"bad": Broken(), "ridge": Ridge()}), *linear_data()
        )
    row = result.to_frame().iloc[0]
    assert np.isnan(row["estimate"]) and row["weight"] == 0
    assert "out of order" in repr(result)


@pytest.mark.parametrize("classes", [2, 3])
def test_plots_show_the_table(classes):
    X, y = linear_data()
    result = benchmark(
        SuperLearnerClassifier("fast"), X, np.digitize(y, [0, 2][: classes - 1]), cv=3
    )
    table = result.to_frame()
    assert_allclose(np.sort(result.plot().lines[0].get_xdata()), np.sort(table["estimate"]))
    assert sum(bar.get_width() for bar in result.plot_weights().patches) == pytest.approx(1)
    curve = np.ravel(result.plot_roc())[0].lines[0]
    assert np.trapezoid(curve.get_ydata(), curve.get_xdata()) > 0.85
    assert np.abs(np.diff(result.plot_calibration().lines[0].get_xydata())).mean() < 0.1
    pyplot.close("all")
