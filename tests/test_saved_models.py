"""A saved model predicts as it did, runs no code, and holds no outcomes."""

import json
import pickle
from copy import deepcopy
from datetime import date
from zipfile import ZipFile

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.ensemble import (
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
    VotingRegressor,
)
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, SplineTransformer, StandardScaler
from xgboost import XGBRegressor

import superlearner as sl
import vim
from superlearner import learners
from superlearner.storage import codec, schema
from tests.helpers import Recorder, linear_data, messy_data
from tests.stored.write import FEATURES, _ensembles, _simulate, predictions
from tests.test_saved_results import rewritten


def reopened(model, folder, **options):
    model.save(folder / "model.sl")
    return sl.load(folder / "model.sl", **options)


@pytest.fixture(scope="module")
def every_kind():
    frame = _simulate()
    return frame[FEATURES], dict(_ensembles(frame[FEATURES], frame))


def test_every_kind_of_ensemble_comes_back_the_same(every_kind, tmp_path):
    X, models = every_kind
    for model in models.values():
        for other in (reopened(model, tmp_path), pickle.loads(pickle.dumps(model))):
            assert type(other) is type(model) and repr(other) == repr(model)
            assert_array_equal(predictions(other, X), predictions(model, X))
            assert_array_equal(other.predict(X), model.predict(X))
            pd.testing.assert_frame_equal(other.summary(), model.summary())
    survival = models["survival"]
    assert_array_equal(
        reopened(survival, tmp_path).censoring_.predict(X), survival.censoring_.predict(X)
    )


def test_the_schema_covers_every_attribute_and_built_in_learner(every_kind, monkeypatch):
    remade, fields_of, unstored = (
        {"last", "used", "levels", "_positions"},
        codec.Record.fields_of,
        set(),
    )

    def checked(record, value):
        unstored.update(set(getattr(value, "__dict__", ())) - set(record.attributes.values()))
        return fields_of(record, value)

    monkeypatch.setattr(codec.Record, "fields_of", checked)
    for model in every_kind[1].values():
        outside = model.__getstate__()["outside"]
        assert all(type(one).__module__.startswith("sklearn") for one in outside)
    assert unstored <= remade
    public = {getattr(m, name) for m in (learners, sl.survival) for name in m.__all__}
    recorded = {record.kind for record in schema.RECORDS}
    assert public - recorded == {learners.Screener, sl.survival.survival_library}


def test_a_pickle_names_only_the_public_class(every_kind):
    for model in every_kind[1].values():
        assert b"superlearner." not in pickle.dumps(model).replace(b"superlearner.Model", b"")


def test_a_saved_model_holds_no_outcome_and_a_pickle_keeps_its_record(tmp_path):
    X, y = linear_data(400)
    model = sl.SuperLearnerRegressor().fit(X, y)
    loaded = reopened(model, tmp_path)
    with ZipFile(tmp_path / "model.sl") as file:
        content = b"".join(map(file.read, file.namelist()))
    inner = np.r_[np.sort(y)[1:-1], model.oof_predictions_["forest"]]
    assert not any(value.tobytes() in content for value in inner)
    assert all(value.tobytes() in pickle.dumps(model) for value in inner[:20])
    with pytest.raises(ValueError, match="saved model leaves out"):
        loaded.recombine("nnls")
    model.note = "mine"
    copy = deepcopy(model)
    assert copy.note == "mine" and copy.oof_predictions_.equals(model.oof_predictions_)
    assert copy.recombine("nnls", X, y).weights_.equals(model.recombine("nnls", X, y).weights_)
    assert loaded.fit(X, y).weights_.equals(model.weights_)


def test_labels_and_names_of_any_type_come_back(tmp_path):
    X, y = messy_data()
    X[("band", 1)], X[7] = pd.cut(X["dose"], 3), X["seen"].dt.to_period("Y").astype("category")
    X[date(2020, 1, 1)] = np.where(y > 1, b"a", b"b").astype(object)
    classes = pd.cut(y, 3)
    model = sl.SuperLearnerClassifier("fast", categorical={"visits"}, cv=KFold(3)).fit(X, classes)
    loaded = reopened(model, tmp_path)
    assert loaded.schema_ == model.schema_ and loaded.categorical == {"visits"}
    assert loaded.predict(X).tolist() == model.predict(X).tolist()


@pytest.mark.parametrize(
    "learner",
    [
        RandomForestRegressor(3),
        HistGradientBoostingRegressor(max_iter=3),
        XGBRegressor(n_estimators=3),
        GridSearchCV(Ridge(), {"alpha": [1, 2]}, cv=KFold(2), scoring="r2"),
        sl.SuperLearnerRegressor("fast"),
        VotingRegressor([("a", GradientBoostingRegressor(n_estimators=3))]),
        make_pipeline(SplineTransformer(), Ridge()),
        make_pipeline(StandardScaler(), learners.Linear()),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_well_known_outside_learners_need_no_trust(learner, tmp_path):
    X, y = linear_data()
    X["site"] = pd.Categorical(np.where(y > 1, "a", "b"))
    model = sl.SuperLearnerRegressor([learner], cv=2).fit(X, y)
    assert_array_equal(reopened(model, tmp_path).predict(X), model.predict(X))


def test_other_code_opens_only_if_trusted(tmp_path):
    X, y = linear_data()
    model = sl.SuperLearnerRegressor([Recorder()], cv=2).fit(X, y)
    with pytest.raises(ValueError, match=r"trusted=\['tests.helpers.Recorder'\]"):
        reopened(model, tmp_path)
    loaded = reopened(model, tmp_path, trusted=["tests.helpers.Recorder"])
    assert_array_equal(loaded.predict(X), model.predict(X))


def test_what_cannot_be_saved_says_so_and_writes_nothing(tmp_path):
    class Mine(sl.SuperLearnerRegressor):
        pass

    X, y = linear_data()
    unnamed = make_pipeline(FunctionTransformer(lambda X: X), Ridge())
    with pytest.raises(ValueError, match="lambdas"):
        sl.SuperLearnerRegressor([unnamed], cv=2).fit(X, y).save(tmp_path / "model.sl")
    with pytest.raises(TypeError, match="Pickle it"):
        Mine("fast").fit(X, y).save(tmp_path / "model.sl")
    assert not list(tmp_path.iterdir())


@pytest.fixture
def saved(tmp_path):
    sl.SuperLearnerRegressor("fast").fit(*linear_data()).save(tmp_path / "model.sl")
    return tmp_path / "model.sl"


def test_a_damaged_file_gets_one_error_or_is_whole(saved):
    X, whole = linear_data()[0], saved.read_bytes()
    expected, rng, refused = sl.load(saved).predict(X), np.random.default_rng(0), 0
    for place in rng.choice(len(whole), 150):
        flipped = whole[:place] + bytes([whole[place] ^ 16]) + whole[place + 1 :]
        for content in (flipped, whole[:place]):
            saved.write_bytes(content)
            try:
                assert_array_equal(sl.load(saved).predict(X), expected)  # A zip's unread fields.
            except ValueError as error:
                assert "model.sl is damaged" in str(error)
                refused += 1
    assert refused > 200


def test_a_newer_file_or_another_kind_is_named(saved, tmp_path):
    with pytest.raises(ValueError, match="Open it with superlearner.load"):
        vim.load(saved)
    with pytest.raises(ValueError, match="format 99.*Upgrade"):
        sl.load(rewritten(saved, lambda document, _: document.update(version=99)))
    for content in (pickle.dumps([1]), pickle.dumps(sl.SuperLearnerRegressor())[:-9]):
        (tmp_path / "other.pkl").write_bytes(content)
        with pytest.raises(ValueError, match="other.pkl (holds no ensemble|is damaged)"):
            sl.load(tmp_path / "other.pkl")


def test_a_file_can_name_no_class_outside_the_schema(saved):
    def rename(document, _):
        document["model"] = json.loads(json.dumps(document["model"]).replace("Schema", "Cache"))

    with pytest.raises(ValueError, match="damaged"):
        sl.load(rewritten(saved, rename))


def test_joblib_files_open_and_a_pickle_only_under_its_own_name(tmp_path):
    X, y = linear_data()
    model = sl.SuperLearnerRegressor("fast").fit(X, y)
    for name in ("model.joblib", "model.sl"):
        joblib.dump(model, tmp_path / name)
    assert_array_equal(sl.load(tmp_path / "model.joblib").predict(X), model.predict(X))
    with pytest.raises(ValueError, match="is a pickle"):
        sl.load(tmp_path / "model.sl")


def test_an_ensemble_inside_a_wrapper_leaves_its_outcomes_out_too(tmp_path):
    inner = make_pipeline(FunctionTransformer(np.tanh), sl.SuperLearnerRegressor("fast"))
    model = sl.SuperLearnerRegressor({"inner": inner}, cv=2).fit(*linear_data())
    assert reopened(model, tmp_path)._fitted.models["inner"].estimator[-1]._training is None
    assert deepcopy(model)._fitted.models["inner"].estimator[-1]._training is not None


def test_times_keep_their_zone(tmp_path):
    X, y = linear_data()
    X.index = y.index = pd.date_range("2020", periods=len(X), freq="7D", tz="Europe/Paris")
    vim.importance(X, y, ["x0"], learner=Ridge()).save(tmp_path / "result.vim")
    index = vim.load(tmp_path / "result.vim").predictions.index
    assert str(index.tz) == "Europe/Paris" and index.tolist() == X.index.tolist()
