"""Seeded properties: one table gives one answer, and an ensemble of one learner is that learner."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import (
    calibration,
    compose,
    config_context,
    discriminant_analysis,
    dummy,
    ensemble,
    feature_selection,
    gaussian_process,
    impute,
    linear_model,
    model_selection,
    multiclass,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.base import clone, is_classifier
from sklearn.pipeline import make_pipeline
from xgboost import XGBRegressor

import vim
from superlearner import SuperLearnerClassifier, SuperLearnerRegressor
from tests.cases.common import NUMBERS, printed
from vim.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
N = 160
COLUMNS = {
    "normal": lambda rng: rng.normal(size=N).round(4),
    "count": lambda rng: rng.poisson(3, N) * 1.0,
    "flag": lambda rng: rng.integers(0, 2, N) * 1.0,
    "label": lambda rng: rng.choice(np.array(["north", "South", "Île", "x y", "w"], object), N),
    "date": lambda rng: (
        np.datetime64("1995-01-01", "us") + rng.integers(0, 9000, N).astype("m8[D]")
    ),
}


def seeded(examples):
    quiet = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
    return settings(derandomize=True, max_examples=examples, **quiet)


@st.composite
def studies(draw, kinds=tuple(COLUMNS)):
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    chosen = ["normal", *draw(st.lists(st.sampled_from(kinds), min_size=2, max_size=4))]
    X = pd.DataFrame({f"c{k}": COLUMNS[kind](rng) for k, kind in enumerate(chosen)})
    ranks = X.rank(pct=True)
    y = (4 * ranks["c0"] * ranks["c1"] + 2 * ranks["c2"] + rng.normal(size=N) / 2).round(4)
    X = X.mask(rng.random(X.shape) < draw(st.sampled_from([0.1, 0])))
    return X, (y > y.median()) * 1.0 if draw(st.booleans()) else y


def as_text(X):
    return X.astype(str).mask(X.isna())


HELD = {
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "arrow types": lambda X: pa.Table.from_pandas(X).to_pandas(types_mapper=pd.ArrowDtype),
    "nullable": lambda X: X.convert_dtypes(),
    "objects": lambda X: X.astype(object),
    "categories": lambda X: X.astype({k: "category" for k in X if X[k].dtype.kind == "O"}),
    "text": as_text,
    "text with NA": lambda X: as_text(X).fillna("NA"),
    "reversed": lambda X: X.iloc[:, ::-1],
}


def blank(X):
    """Text's gaps as these formats store them."""
    return X.fillna({name: "" for name in X if X[name].dtype.kind == "O"})


SAVED = {
    "a.csv": lambda X, path: X.to_csv(path, index=False),
    "b.csv": lambda X, path: X.to_csv(
        path, index=False, sep=";", decimal=",", date_format="%d.%m.%Y"
    ),
    "c.txt": lambda X, path: X.to_csv(path, index=False, sep=" ", na_rep="NA", encoding="utf-16"),
    "d.xlsx": lambda X, path: X.to_excel(path, index=False),
    "e.parquet": lambda X, path: X.to_parquet(path),
    "f.sav": lambda X, path: pyreadstat.write_sav(blank(X), path),
    "g.dta": lambda X, path: pyreadstat.write_dta(blank(X), path),
    "h.xpt": lambda X, path: pyreadstat.write_xport(blank(X), path),
}


def importance(X, y, feature="c1", **options):
    result = vim.importance(X, y, [feature], cv=2, repeats=1, n_jobs=1, **options)
    return result.to_frame()[NUMBERS]


def command(line):
    done = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    return done


@seeded(4)
@given(studies())
def test_one_table_gives_one_answer_and_one_prediction_however_it_is_held(study):
    X, y = study
    outside = [linear_model.Ridge(), ensemble.HistGradientBoostingRegressor(max_iter=5)]
    models = [SuperLearnerRegressor(own, cv=2).fit(X, y) for own in ("default", outside)]
    expected = importance(X, y, learner="fast")
    for name, hold in HELD.items():
        found = importance(hold(X), y, learner="fast")
        assert_allclose(found, expected, 1e-6, 1e-9, err_msg=name)
        for model in models:
            assert_allclose(model.predict(hold(X)), model.predict(X), 1e-6, err_msg=name)


@seeded(3)
@given(studies(("normal", "count", "flag")))
def test_numbers_give_one_answer_in_any_array(study):
    X, y = study
    learners = {"trees": XGBRegressor(n_estimators=5), "line": linear_model.Ridge()}
    for learner in ("default", learners):
        expected, model = importance(X, y, learner=learner), SuperLearnerRegressor(learner, cv=2)
        predicted = model.fit(X, y).predict(X)
        for held in (
            sparse.csc_array(X),
            np.ma.masked_invalid(X),
            X.to_numpy(str),
            X.values.tolist(),
        ):
            assert_allclose(importance(held, y, 1, learner=learner), expected, 1e-6, 1e-9)
            assert_allclose(model.predict(held), predicted, 1e-6)


@seeded(4)
@given(study=studies())
def test_one_table_gives_one_answer_and_one_prediction_in_any_file(tmp_path_factory, study):
    (X, y), folder = study, Path(tmp_path_factory.mktemp("files"))
    expected, options = importance(X, y, learner="fast"), "--learners fast --cv 2 --jobs 1"
    predicted = SuperLearnerRegressor("fast", cv=2).fit(X, y).predict(X)
    for name, save in SAVED.items():
        save(X.assign(y=y), str(folder / name))
    for name, other in zip(SAVED, np.roll(list(SAVED), 1), strict=True):
        line = f"importance '{folder / name}' --outcome y --features c1 --repeats 1 {options}"
        assert_allclose(
            printed(command(f"{line} --out -"))[NUMBERS], expected, 1e-5, 1e-8, err_msg=name
        )
        model = folder / "model.sl"
        line = f"fit '{folder / name}' --outcome y --outcome-type continuous {options}"
        command(f"{line} --save '{model}'")
        found = printed(command(f"predict '{model}' '{folder / other}'"))["prediction"]
        assert_allclose(found, predicted, 1e-5, err_msg=f"{name}, {other}")


def ridge(alpha=1.0):
    return make_pipeline(preprocessing.StandardScaler(), linear_model.Ridge(alpha))


BOOSTING = ensemble.HistGradientBoostingRegressor(max_iter=8)
LOGISTIC = linear_model.LogisticRegression()
# Each learner, and the name under which it alone takes weights.
ALONE = [
    (linear_model.LassoCV(cv=3), "sample_weight"),
    (linear_model.SGDRegressor(random_state=3), "sample_weight"),
    (svm.SVR(), "sample_weight"),
    (neighbors.KNeighborsRegressor(), None),
    (
        gaussian_process.GaussianProcessRegressor(
            gaussian_process.kernels.RBF([1, 2, 3]), alpha=0.5, optimizer=None
        ),
        None,
    ),
    (
        neural_network.MLPRegressor(hidden_layer_sizes=(3,), max_iter=20, random_state=1),
        "sample_weight",
    ),
    (ensemble.RandomForestRegressor(4, random_state=1), "sample_weight"),
    (ensemble.AdaBoostRegressor(n_estimators=4, random_state=1), "sample_weight"),
    (ensemble.BaggingRegressor(n_estimators=3, random_state=1), "sample_weight"),
    (XGBRegressor(n_estimators=5, interaction_constraints="[[0, 1], [2]]"), "sample_weight"),
    (ridge(), "ridge__sample_weight"),
    (feature_selection.RFE(linear_model.Ridge(), n_features_to_select=2), "sample_weight"),
    (
        compose.TransformedTargetRegressor(ridge(), func=np.arcsinh, inverse_func=np.sinh),
        "ridge__sample_weight",
    ),
    (ensemble.VotingRegressor([("a", BOOSTING), ("b", linear_model.Ridge())]), "sample_weight"),
    (ensemble.StackingRegressor([("a", linear_model.Ridge())], cv=2), "sample_weight"),
    (model_selection.GridSearchCV(linear_model.Ridge(), {"alpha": [1, 90]}, cv=2), "sample_weight"),
    (clone(LOGISTIC).set_params(class_weight={"b": 4}), "sample_weight"),
    (dummy.DummyClassifier(strategy="constant", constant="c"), "sample_weight"),
    (naive_bayes.GaussianNB(), "sample_weight"),
    (discriminant_analysis.LinearDiscriminantAnalysis(), None),
    (tree.DecisionTreeClassifier(max_depth=3, random_state=0), "sample_weight"),
    (calibration.CalibratedClassifierCV(svm.LinearSVC(random_state=0), cv=2), "sample_weight"),
    (multiclass.OneVsRestClassifier(LOGISTIC), None),
    (
        ensemble.VotingClassifier(
            [("a", LOGISTIC), ("b", naive_bayes.GaussianNB())], voting="soft"
        ),
        "sample_weight",
    ),
]


def assert_is_that_learner(learner, X, y, weight=None, name=None):
    kind, method = SuperLearnerRegressor, "predict"
    if is_classifier(learner):
        kind, method = SuperLearnerClassifier, "predict_proba"
    alone = clone(learner).fit(X, y, **{name: weight} if name else {})
    model = kind([learner], cv=2).fit(X, y, weight if name else None)
    assert_allclose(getattr(model, method)(X), getattr(alone, method)(X), 1e-5, 1e-6)


@pytest.mark.parametrize(("learner", "name"), ALONE, ids=lambda value: type(value).__name__)
@seeded(4)
@given(seed=st.integers(0, 999), weighted=st.booleans(), routing=st.booleans())
def test_an_ensemble_of_one_learner_is_that_learner(learner, name, seed, weighted, routing):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(N, 3)), columns=["u", "v", "w"])
    y = X["u"] + X["v"] ** 2 + rng.normal(size=N)
    y = np.array(list("cab"))[np.digitize(y, [0, 1.5])] if is_classifier(learner) else y
    with config_context(enable_metadata_routing=routing and not weighted):
        assert_is_that_learner(learner, X, y, rng.uniform(0.2, 3, N), name if weighted else None)


BY_TYPE = compose.make_column_transformer(
    (preprocessing.OneHotEncoder(), compose.make_column_selector(dtype_include="category")),
    remainder=impute.SimpleImputer(),
)


@pytest.mark.parametrize(
    "learner",
    [
        BOOSTING,
        clone(BOOSTING).set_params(monotonic_cst={"c0": 1}),
        compose.TransformedTargetRegressor(BOOSTING, func=np.arcsinh, inverse_func=np.sinh),
        ensemble.VotingRegressor([("a", BOOSTING), ("b", clone(BOOSTING).set_params(max_depth=1))]),
        XGBRegressor(n_estimators=5, enable_categorical=True),
        make_pipeline(BY_TYPE, linear_model.Ridge()),
    ],
    ids=lambda value: type(value).__name__,
)
@seeded(4)
@given(study=studies(("label", "count")))
def test_a_learner_that_reads_gaps_and_categories_gets_them(learner, study):
    assert_is_that_learner(learner, HELD["categories"](study[0]), study[1])
