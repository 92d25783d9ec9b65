import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.linear_model import (
    LassoCV,
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
    Ridge,
)
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    TimeSeriesSplit,
    cross_val_predict,
    cross_validate,
)
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks
from xgboost import XGBClassifier

from superlearner import (
    LearnerWarning,
    SuperLearnerClassifier,
    SuperLearnerRegressor,
    expand_grid,
    library,
    screen,
)
from superlearner.learners import (
    CorrelationScreener,
    FixedScreener,
    ForestScreener,
    LassoScreener,
    Mean,
)
from superlearner.storage.models import state_of
from tests.helpers import Broken, Recorder, linear_data, messy_data


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([SuperLearnerRegressor("fast", cv=2), SuperLearnerClassifier("fast")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def numbered(n=120):
    Recorder.log.clear()
    return np.arange(n, dtype=float)[:, None], np.random.default_rng(0).normal(size=n)


def test_predictions_match_a_naive_stack():
    X, y = linear_data()
    learners = {"ridge": Ridge(50), "neighbours": KNeighborsRegressor(), "mean": DummyRegressor()}
    model = SuperLearnerRegressor(learners, cv=KFold(4)).fit(X, y)
    for name, learner in learners.items():
        expected = cross_val_predict(learner, X, y, cv=KFold(4))
        assert_allclose(model.oof_predictions_[name], expected)
        errors = (y - expected) ** 2
        assert model.summary().loc[name, "risk"] == pytest.approx(errors.mean())
        assert model.summary().loc[name, "se"] == pytest.approx(errors.std(ddof=0) / 200**0.5)
    refits = np.column_stack([clone(one).fit(X, y).predict(X) for one in learners.values()])
    assert_allclose(model.predict(X), refits @ model.weights_)


@pytest.mark.parametrize("binary", [False, True])
def test_a_folds_outcomes_never_train_the_learners_that_predict_it(binary):
    X, y = messy_data()
    X["postcode"] = pd.Categorical(np.random.default_rng(0).integers(0, 90, len(X)))
    y = y > y.median() if binary else np.exp(y)
    changed = y.copy()
    changed[:100] = y[:100].to_numpy()[::-1]
    learners = library() | screen(CorrelationScreener(keep=2), {"ridge": Ridge()})
    kind = SuperLearnerClassifier if binary else SuperLearnerRegressor
    before, after = (
        kind(learners, cv=KFold(3)).fit(X, one).oof_predictions_ for one in (y, changed)
    )
    assert_array_equal(before[:100], after[:100])
    assert not np.allclose(before[100:], after[100:])


def test_clusters_stay_whole_and_their_events_are_spread():
    X, _ = numbered(200)
    groups = np.arange(200) // 4
    y = np.isin(groups, [3, 4, 5, 20, 41]) & (np.arange(200) % 4 < 3)
    SuperLearnerClassifier([Recorder()], cv=5).fit(X, y, groups=groups)
    for fit in Recorder.log[:5]:
        assert not set(groups[fit["rows"]]) & set(groups[fit["predicted"]])
        assert y[fit["predicted"]].sum() == 3
    with pytest.raises(ValueError, match=r"only 5 clusters with events.*Use cv=5"):
        SuperLearnerClassifier([Recorder()], cv=8).fit(X, y, groups=groups)
    with pytest.raises(ValueError, match="clusters on both sides"):
        SuperLearnerClassifier([Recorder()], cv=KFold(3)).fit(X, y, groups=groups)


def test_time_series_splits_never_train_on_the_future():
    X, y = numbered()
    model = SuperLearnerRegressor([Recorder()], cv=TimeSeriesSplit(5)).fit(X, y)
    *folds, refit = Recorder.log
    assert [fit["rows"].max() < fit["predicted"].min() for fit in folds] == [True] * 5
    assert len(refit["rows"]) == 120
    predictions = model.oof_predictions_["Recorder"]
    assert predictions[:20].isna().all()
    assert model.cv_risk_.iloc[0] == pytest.approx(np.mean((y - predictions)[20:] ** 2))


@pytest.mark.parametrize("routing", [False, True])
def test_weights_and_groups_reach_learners_inside_pipelines_and_searches(routing):
    X, y = numbered()
    groups, weight = np.arange(120) // 3, np.arange(1.0, 121)
    search = GridSearchCV(make_pipeline("passthrough", Recorder()), {}, cv=GroupKFold(2))
    with sklearn.config_context(enable_metadata_routing=routing):
        model = SuperLearnerRegressor([search], cv=2).fit(X, y, weight, groups)
    assert not model.failures_
    assert len(Recorder.log) == 9
    for fit in Recorder.log:
        assert_array_equal(fit["weight"], weight[fit["rows"]])
        assert set(np.bincount(groups[fit["rows"]])) <= {0, 3}


def test_a_learner_without_weights_is_named():
    X, y = linear_data()
    with pytest.warns(LearnerWarning, match="'KNeighborsRegressor' takes no sample_weight"):
        SuperLearnerRegressor([KNeighborsRegressor(), Ridge()]).fit(X, y, np.arange(200) + 1)


def test_weights_are_convex_when_nothing_predicts():
    X, _ = linear_data()
    y = 5 + np.random.default_rng(1).normal(size=200)
    for method in ("least_squares", "nnls"):
        model = SuperLearnerRegressor("fast", method).fit(X, y)
        assert model.weights_.min() >= 0
        assert model.weights_.sum() == pytest.approx(1)
        assert model.predict(X).mean() == pytest.approx(5, abs=0.3)
    assert list(SuperLearnerRegressor([Broken(rows=999)]).fit(X, -X["x0"]).weights_) == [1]


def test_a_copy_of_a_learner_changes_nothing():
    X, y = linear_data()
    once = SuperLearnerRegressor([Ridge(), KNeighborsRegressor()]).fit(X, y)
    twice = SuperLearnerRegressor([Ridge(), Ridge(), KNeighborsRegressor()]).fit(X, y)
    assert list(twice.weights_.index) == ["Ridge", "Ridge_2", "KNeighborsRegressor"]
    assert_allclose(twice.predict(X), once.predict(X))


@pytest.mark.parametrize(
    ("how", "cause"), [("raise", "out of order"), ("nan", "NaN"), ("inf", "NaN")]
)
@pytest.mark.parametrize("rows", [0, 161, 201], ids=["always", "some folds", "refit"])
def test_a_failing_learner_is_named_and_gets_no_weight(how, cause, rows):
    X, y = linear_data(201)
    with pytest.warns(LearnerWarning, match=f"'bad' failed.*{cause}"):
        model = SuperLearnerRegressor({"bad": Broken(how, rows), "mean": Mean()}).fit(X, y)
    assert cause in model.failures_["bad"]
    assert model.weights_.to_dict() == {"bad": 0, "mean": 1}
    assert_allclose(model.predict(X), y.mean())


def test_one_error_lists_the_causes_when_all_fail():
    with pytest.raises(ValueError, match="Every learner failed.*out of order.*NaN"):
        SuperLearnerRegressor([Broken(), Broken("nan")]).fit(*linear_data())


@pytest.mark.parametrize(
    "screener",
    [
        CorrelationScreener(keep=2),
        CorrelationScreener(p_value=1e-4),
        LassoScreener(2),
        ForestScreener(2),
        FixedScreener(["x0", "x1"]),
    ],
    ids=repr,
)
def test_screeners_keep_the_columns_that_matter(screener):
    X, y = linear_data(400, 12)
    model = SuperLearnerRegressor(screen(screener, [LinearRegression()])).fit(X, y)
    useful = X[["x0", "x1"]]
    assert_allclose(model.predict(X), LinearRegression().fit(useful, y).predict(useful))


def test_a_screener_runs_once_for_all_its_learners(monkeypatch):
    calls, select = [], LassoScreener.select
    monkeypatch.setattr(LassoScreener, "select", lambda *a: calls.append(1) or select(*a))
    learners = screen(LassoScreener(), expand_grid(Ridge(), {"alpha": [1, 10, 100]}))
    clone(SuperLearnerRegressor(learners, cv=4)).fit(*linear_data())
    assert len(calls) == 5


def test_an_empty_selection_is_the_mean():
    X, y = linear_data()
    model = SuperLearnerRegressor(screen(CorrelationScreener(p_value=1e-300), [Ridge()])).fit(X, y)
    assert_allclose(model.predict(X), y.mean())


def test_a_grid_does_not_share_estimators_between_candidates():
    pipeline = make_pipeline(StandardScaler(), Ridge())
    grid = expand_grid(pipeline, {"ridge": [Ridge()], "ridge__alpha": [1, 2]})
    assert [learner[-1].alpha for learner in grid.values()] == [1, 2]


def test_a_class_absent_from_a_training_fold():
    X, y = linear_data()
    labels = np.where(y > 0, "high", "low").astype(object)
    labels[0] = "a rare one"
    learners = library("fast") | {"xgboost": XGBClassifier(n_estimators=3), "svm": LinearSVC()}
    with pytest.warns(LearnerWarning, match="a rare one"):
        model = SuperLearnerClassifier(learners).fit(X, labels)
    assert not model.failures_
    assert np.isfinite(model.cv_risk_).all()
    assert list(model.classes_) == ["a rare one", "high", "low"]
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert model.score(X, labels) > 0.8
    assert (model.oof_predictions_["xgboost"].idxmax(axis=1) == labels).mean() > 0.75


@pytest.mark.parametrize(
    "learners",
    ["fast", "default", "thorough", [Ridge()], [make_pipeline(StandardScaler(), Ridge())]],
    ids=str,
)
def test_messy_tables_need_no_preparation(learners):
    (X, y), (new, truth) = messy_data(), messy_data(seed=1)
    original = X.copy()
    model = SuperLearnerRegressor(learners, cv=3).fit(X, y)
    pd.testing.assert_frame_equal(X, original)
    assert not model.failures_
    assert model.score(new, truth) > 0.85
    new.loc[0, "site"], new["smokes"] = "never seen", new["smokes"].astype(float).shift()
    predictions = model.predict(new)
    assert np.isfinite(predictions).all()
    assert_allclose(model.predict(new.iloc[[7]]), predictions[[7]])
    assert_allclose(model.predict(new[new.columns[::-1]]), predictions)


def test_pipelines_still_see_names_whatever_the_index():
    X, y = messy_data()
    picks = make_column_transformer((OneHotEncoder(), ["site"]), ("passthrough", ["dose"]))
    model = SuperLearnerRegressor([make_pipeline(picks, Ridge()), Mean()])
    expected = model.fit(X, y).predict(X)
    assert model.score(X, y) > 0.85
    for index in (np.arange(300)[::-1], np.arange(300) // 2, [f"r{i}" for i in range(300)]):
        assert_allclose(model.fit(X.set_axis(index), y.set_axis(index)).predict(X), expected)
    with pytest.raises(ValueError, match="index of y conflicts"):
        model.fit(X, y.sample(frac=1, random_state=0))


def test_polars_and_arrays_match_pandas():
    X, y = messy_data()
    X = X[["dose", "site"]]
    expected = SuperLearnerRegressor("fast").fit(X, y).predict(X)
    frame = pl.DataFrame({name: X[name].tolist() for name in X})
    for features, outcome in ((frame, pl.Series(y.to_numpy())), (X.to_numpy(), y.tolist())):
        assert_allclose(
            SuperLearnerRegressor("fast").fit(features, outcome).predict(features), expected
        )


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_matrix])
def test_sparse_matches_dense(form):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 2500)) * (rng.random((150, 2500)) < np.r_[0.9, np.full(2499, 0.05)])
    y = 3 * X[:, 0] + rng.normal(size=150)
    learners = library("fast") | {"dense only": GaussianProcessRegressor()}
    expected = SuperLearnerRegressor(learners, cv=2).fit(X, y).predict(X)
    model = SuperLearnerRegressor(learners, cv=2).fit(form(X), y)
    assert not model.failures_
    assert_allclose(model.predict(form(X)), expected, atol=1e-6)


def test_a_sparse_table_too_large_to_densify():
    rng = np.random.default_rng(0)
    X = sparse.random_array((2000, 2_000_000), density=1e-5, rng=rng, format="csr")
    signal = rng.normal(size=(2000, 1))
    X = sparse.hstack([X, sparse.csr_array(signal)])
    assert SuperLearnerRegressor("fast", cv=2).fit(X, signal[:, 0]).score(X, signal[:, 0]) > 0.99


def test_one_seed_gives_one_answer_and_touches_nothing():
    X, y = linear_data(6000)  # Large enough to use the workers.
    forest = RandomForestRegressor(2, max_depth=3)
    state = np.random.get_state()[1].copy()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", LearnerWarning)
        learners = library() | {"outside": forest, "bad": Broken()}
        one, two = (SuperLearnerRegressor(learners, n_jobs=k).fit(X, y) for k in (1, 2))
    pd.testing.assert_frame_equal(one.oof_predictions_, two.oof_predictions_, check_exact=True)
    assert_array_equal(one.predict(X), two.predict(X))
    assert one.failures_ == two.failures_
    assert forest.random_state is None and not hasattr(forest, "estimators_")
    assert_array_equal(np.random.get_state()[1], state)


@pytest.mark.parametrize("learners", ["default", [Ridge(), Ridge(100)]], ids=str)
def test_a_pickle_holds_no_copy_of_x(learners):
    X, y = linear_data(2000, 200)
    model = SuperLearnerRegressor(learners).fit(X, y)
    stored = pickle.dumps(model)
    assert max(array.nbytes for array in state_of(model)["arrays"].values()) < X.size
    assert X.iloc[7, 7].tobytes() not in stored
    assert_array_equal(pickle.loads(stored).predict(X), model.predict(X))


@pytest.mark.parametrize("method", ["least_squares", "logit", "auc", "nnls", "discrete"])
def test_recombining_equals_fitting_with_that_method(method):
    X, y = linear_data(150)
    first = SuperLearnerClassifier("fast").fit(X, y > 0)
    weights = first.weights_.copy()
    expected = SuperLearnerClassifier("fast", method).fit(X, y > 0)
    assert_allclose(first.recombine(method, X, y > 0).predict_proba(X), expected.predict_proba(X))
    assert first.weights_.equals(weights)


def test_recombining_repeats_no_fit():
    X, y = numbered()
    model = SuperLearnerRegressor([Recorder(), Ridge()]).fit(X, y)
    fits = len(Recorder.log)
    assert model.recombine("discrete").weights_.max() == 1
    assert len(Recorder.log) == fits


def test_counts_and_bounded_outcomes_stay_in_range():
    X, y = linear_data(400)
    counts = np.random.default_rng(0).poisson(np.exp(X["x0"]))
    model = SuperLearnerRegressor(library() | {"line": Ridge()}, outcome_type="count").fit(
        X, counts
    )
    assert model.predict(10 * X).min() >= 0
    correct_model = PoissonRegressor(alpha=0).fit(X, counts).predict(X)
    assert np.median(np.abs(np.log(model.predict(X) / correct_model))) < 0.1
    shares = np.clip(0.5 + y / 4, 0, 1)
    predictions = SuperLearnerRegressor([Ridge()], bounds=(0, 1)).fit(X, shares).predict(10 * X)
    assert (predictions.min(), predictions.max()) == (0, 1)


@pytest.mark.parametrize("routing", [False, True])
def test_inside_scikit_learn_tools(routing):
    X, y = linear_data()
    weight = np.where(np.arange(200) % 2, 1.0, 1e-9)
    y = y + 100 * (weight < 1)  # Only a fit that got the weights can ignore these rows.
    model = SuperLearnerRegressor([Ridge(), Mean()])
    with sklearn.config_context(enable_metadata_routing=routing):
        scaler, name = StandardScaler(), "superlearnerregressor__sample_weight"
        if routing:
            model.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
            scaler, name = scaler.set_fit_request(sample_weight=False), "sample_weight"
        pipeline = make_pipeline(scaler, model)
        grid = {"superlearnerregressor__method": ["discrete", "nnls"]}
        search = GridSearchCV(pipeline, grid, cv=2).fit(X, y, **{name: weight})
        scores = cross_validate(pipeline, X, y, cv=2, params={name: weight}, return_estimator=True)
    for fitted in (search, *scores["estimator"]):
        assert abs(fitted.predict(X).mean()) < 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": np.r_[np.nan, np.nan, np.arange(198)]}, "missing .* in 2 of 200 rows"),
        ({"y": [None, *"ab" * 99, "a"]}, "missing .* in 1 of 200 rows"),
        ({"y": np.ones(200)}, "constant"),
        ({"y": np.arange(199)}, "199 values for 200 rows"),
        ({"sample_weight": -np.ones(200)}, "negative"),
        ({"groups": np.zeros(200)}, "at least 2 clusters"),
        ({"X": pd.DataFrame({"a": np.r_[np.inf, np.ones(199)]})}, "infinite values in column 'a'"),
        ({"X": pd.DataFrame(np.ones((200, 2)), columns=["a", "a"])}, "more than one column"),
    ],
)
def test_impossible_input_is_refused_before_any_fit(change, message):
    X, y = numbered(200)
    with pytest.raises(ValueError, match=message):
        SuperLearnerRegressor([Recorder()]).fit(**{"X": X, "y": y} | change)
    assert not Recorder.log


def test_classifiers_with_any_labels():
    X, y = linear_data()
    for no, yes in ((False, True), ("control", "case"), (1, 2), (-1.5, 0.5)):
        labels = np.where(y > 0, yes, no)
        model = SuperLearnerClassifier([LogisticRegression(), Mean()]).fit(X, labels)
        column = list(model.classes_).index(yes)
        assert model.predict_proba(X)[y > 2, column].min() > 0.4


@pytest.mark.parametrize("cv", [GroupKFold(3), 3])
def test_a_learner_that_tunes_itself_keeps_its_clusters_whole(cv):
    X, y = linear_data()
    groups = np.arange(200) % 40
    tuned = make_pipeline(StandardScaler(), LassoCV(cv=cv))
    model = SuperLearnerRegressor([tuned], cv=2).fit(X, y, groups=groups)
    expected = clone(tuned).set_params(lassocv__cv=list(GroupKFold(3).split(X, y, groups)))
    assert_allclose(model.predict(X), expected.fit(X, y).predict(X))


def test_estimators_that_use_names_get_them():
    class ByName(Ridge):
        def fit(self, X, y):
            return super().fit(X[["dose", "site=b", "site=e"]], y)

        def predict(self, X):
            return super().predict(X[["dose", "site=b", "site=e"]])

    X, y = messy_data()
    native = HistGradientBoostingRegressor(max_iter=40, categorical_features=["site"])
    model = SuperLearnerRegressor([ByName(), native], cv=2).fit(X[["dose", "site"]], y)
    assert model.cv_risk_.max() < 0.2 * y.var()


def test_default_folds_suit_few_events_and_refuse_a_single_one():
    X, _ = numbered()
    SuperLearnerClassifier([Recorder()]).fit(X, X[:, 0] < 3)
    assert [(fit["predicted"] < 3).sum() for fit in Recorder.log[:-1]] == [1, 1, 1]
    with pytest.raises(ValueError, match="only 1 events"):
        SuperLearnerClassifier([Recorder()]).fit(X, X[:, 0] < 1)
