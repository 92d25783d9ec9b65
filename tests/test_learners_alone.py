"""Built-in learners are scikit-learn estimators."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import superlearner as sl
from superlearner import survival
from superlearner.learners import Additive, Boosting, Forest, Kernel, Linear, Mean
from tests.helpers import linear_data, messy_data

LEARNERS = [Linear(), Additive(), Boosting(), Forest(), Kernel()]


@pytest.mark.parametrize("learner", LEARNERS, ids=repr)
def test_a_learner_predicts_means_and_classes(learner):
    X, y = messy_data()
    assert cross_val_score(learner, X, y, cv=2).min() > 0.5
    labels = np.where(y > 1, "high", "low")
    assert cross_val_score(learner, X, labels, cv=2, scoring="roc_auc").min() > 0.8
    grades = np.array(["a", "b", "c"])[np.digitize(y, [0, 2.5])]
    fitted = clone(learner).fit(X, grades)
    assert_allclose(fitted.predict_proba(X).sum(axis=1), 1, 1e-5)
    assert fitted.score(X, grades) > 0.6
    assert not hasattr(fitted.fit(X, y), "predict_proba")


def test_alone_it_is_the_model_that_an_ensemble_fits():
    X, y = messy_data()
    weight = np.arange(len(y)) % 3
    alone = Forest().fit(X, y, weight)
    assert_allclose(
        alone.predict(X), sl.SuperLearnerRegressor([alone]).fit(X, y, weight).predict(X)
    )
    assert_allclose(Mean().fit(X, y, weight).predict(X), np.average(y, weights=weight))
    with pytest.raises(NotFittedError):
        Forest().predict(X)


def test_it_can_be_searched_and_wrapped():
    X, y = linear_data()
    assert GridSearchCV(Boosting(), {"depth": [1, 2]}, cv=2).fit(X, y).best_score_ > 0.5
    wrapped = make_pipeline(StandardScaler(), Linear())
    probabilities = sl.SuperLearnerClassifier([wrapped]).fit(X, y > 0).predict_proba(X)
    assert_allclose(probabilities, wrapped.fit(X, y > 0).predict_proba(X), atol=1e-3)


@pytest.mark.parametrize("name", survival.survival_library())
def test_a_survival_learner_predicts_curves(name):
    X, y = linear_data()
    time = np.exp(-y / 3)
    followed = sl.censored(np.minimum(time, 2), time < 2)
    fitted = survival.survival_library()[name].fit(X, followed)
    curves = fitted.predict_survival(X, [0.5, 1])
    alive = time.to_numpy()[:, None] > [0.5, 1]
    if name == "kaplan_meier":
        assert_allclose(curves[0], alive.mean(axis=0), atol=0.01)
    else:
        assert np.mean((curves - alive) ** 2) < 0.7 * alive.var(axis=0).mean()
        assert np.corrcoef(fitted.predict(X), y)[0, 1] > 0.6
    with pytest.raises(ValueError, match="Hazard"):
        Linear().fit(X, followed)


def test_wrappers_get_means_of_two_values_and_probabilities_of_several_classes():
    X, y = linear_data()
    ill, grades = (y > 0) * 1, np.digitize(y, [-1, 1])
    means = TransformedTargetRegressor(Linear()).fit(X, ill).predict(X)
    assert_allclose(means, Linear().fit(X, y > 0).predict_proba(X)[:, 1])
    model = sl.SuperLearnerClassifier([make_pipeline(StandardScaler(), Linear())]).fit(X, grades)
    assert model.score(X, grades) > 0.65
