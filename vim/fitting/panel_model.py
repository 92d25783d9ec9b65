"""The ensemble that needs only a panel's columns."""

from typing import Any

from sklearn.base import clone

from superlearner import SuperLearnerClassifier, SuperLearnerRegressor, SuperLearnerSurvival
from superlearner.engine import Columns, Data, SuperLearner
from vim.inputs.study import Study


def fit_panel_model(study: Study, columns: Columns) -> SuperLearner:
    data, outcome = study.data, study.data.outcome
    if outcome.classes is not None and outcome.family.kind == "binary":
        outcome = outcome.with_event(max(outcome.classes.tolist()))  # Classes go in sorted order.
    parts = (data.weight, data.clusters, data.copies, data.strata, data.exposure)
    return _unfitted(study).fit_data(Data(data.table.select(columns), outcome, *parts))


def _unfitted(study: Study) -> SuperLearner:
    options, family = study.options, study.data.outcome.family
    settings: dict[str, Any] = {
        "n_jobs": options.n_jobs,
        "random_state": study.seed,
        "cache": options.cache,
    }
    kind: type[SuperLearner] = (
        SuperLearnerClassifier if family.has_classes else SuperLearnerRegressor
    )
    learner = options.learner
    if family.grid is not None:
        # The pseudo-outcome's regressors cannot give curves, but a preset's name serves both.
        usual = learner if isinstance(learner, str) else "fast"
        kind, learner = SuperLearnerSurvival, options.nuisance.event_learner or usual
        settings["censoring_learners"] = None
    elif family.kind == "count":
        settings["outcome_type"] = "count"
    if isinstance(learner, kind):
        return clone(learner).set_params(**settings, categorical=None)
    return kind(getattr(learner, "learners", learner), **settings)
