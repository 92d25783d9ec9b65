"""Fitting an outside estimator with the seeds, weights, groups and validation rows it needs."""

import inspect
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import clone, is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.feature_selection import RFE, RFECV
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import get_scorer
from sklearn.model_selection import GroupKFold, PredefinedSplit, StratifiedGroupKFold
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from superlearner.data.arrays import Array, random_stream
from superlearner.data.folds import deal, is_count, takes_groups
from superlearner.learners.base import SettingError
from superlearner.learners.outside.inspection import is_search, members, package_of, parts, settings
from superlearner.learners.training import Training

_STOPPING_PARTS = 8  # One of them decides when to stop.


def fresh_copy(estimator: Any, seed: int) -> Any:
    """An unfitted copy, seeded wherever the caller left the seed open."""
    copy = clone(estimator)
    for part in list(parts(copy)):
        if isinstance(part, FrozenEstimator):  # It is not copied, so it is still the caller's.
            continue
        for name, value in part.get_params(deep=False).items():
            if name == "random_state" and value is None:
                part.set_params(random_state=seed)
            elif hasattr(value, "split") and getattr(value, "random_state", 0) is None:
                value.random_state = seed
            elif inspect.isfunction(value) and _is_unseeded(value):  # As mutual_info_classif is.
                part.set_params(**{name: partial(value, random_state=seed)})
    return copy


def _is_unseeded(function: Any) -> bool:
    seed = inspect.signature(function).parameters.get("random_state")
    return seed is not None and seed.default is None


def fit_estimator(estimator: Any, X: Any, y: Array, training: Training) -> None:
    """Fit with the weights and groups that the estimator can use, however it takes them."""
    if any(name == "cv" and _lists_rows(value) for name, value in settings(estimator)):
        raise SettingError(
            "its cv lists rows by position, but it is fitted to other rows in each fold. Give it "
            "a number of folds or a splitter."
        )
    weight, groups = training.weight, training.clusters
    arguments: dict[str, Any] = {}
    weighted = bool(np.any(weight != 1))
    if any(map(_stops_early, parts(estimator))):
        strata = np.unique(y, return_inverse=True)[1] * is_classifier(estimator)
        units = np.unique(training.units, return_inverse=True)[1]
        piles = deal(_STOPPING_PARTS, strata, units, random_stream(training.seed, 4))
        held, selected = np.flatnonzero(piles == piles.max()), np.flatnonzero(piles < piles.max())
        validation = _safe_indexing(X, held), y[held], weight[held] if weighted else None
        X, y, weight = _safe_indexing(X, selected), y[selected], weight[selected]
        groups = None if groups is None else groups[selected]
        arguments |= _stopping_arguments(estimator, X, y, *validation)
    if groups is not None:
        arguments |= _share_groups(estimator, y, groups)
    name = _weight_argument(estimator) if weighted else None
    asking = _requesting_steps(estimator) if weighted else []
    if routed := weighted and not arguments and (name is None or bool(asking)):
        name = "sample_weight" if _request_weights(estimator, asking) else None
    arguments |= {name: weight} if name else {}
    # Arguments are addressed in one way or the other, whichever the caller has switched on.
    with config_context(enable_metadata_routing=routed if arguments else None):
        estimator.fit(X, y, **arguments)


def _lists_rows(cv: Any) -> bool:
    return isinstance(cv, list | tuple | PredefinedSplit)


def takes_weights(estimator: Any) -> bool:
    """Whether weights can reach each part that predicts."""
    return _weight_argument(estimator) is not None or all(
        has_fit_parameter(one, "sample_weight") for one in _predictors(estimator)
    )


def _predictors(estimator: Any) -> Iterator[Any]:
    if isinstance(estimator, Pipeline):
        inner = [estimator[-1]]
    else:
        inner = [estimator.estimator] if isinstance(estimator, RFE) else members(estimator)
    yield from (one for member in inner for one in _predictors(member)) if inner else [estimator]


def _weight_argument(estimator: Any) -> str | None:
    """The name under which ``fit`` takes weights when metadata routing is off."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        inner = _weight_argument(last)
        return inner and f"{name}__{inner}"
    if is_search(estimator) or type(estimator) is RFE:
        return _weight_argument(estimator.estimator)
    names = {_weight_argument(member) for member in members(estimator)}
    if isinstance(estimator, TransformedTargetRegressor):
        return names.pop() if names else "sample_weight"
    direct = has_fit_parameter(estimator, "sample_weight") or hasattr(estimator, "estimators")
    return "sample_weight" if direct and names <= {"sample_weight"} else None


def _requesting_steps(estimator: Any) -> list[Any]:
    """The steps that do not predict but ask for weights, if the caller routes metadata."""
    return [
        part
        for part in (parts(estimator) if get_config()["enable_metadata_routing"] else ())
        if hasattr(part, "set_fit_request") and not hasattr(part, "predict")
        if get_routing_for_object(part).consumes("fit", ["sample_weight"])
    ]


def _request_weights(estimator: Any, asking: list[Any]) -> bool:
    """Route weights to the parts that predict or ask for them; return whether there are any."""
    found = False
    with config_context(enable_metadata_routing=True):
        for part in list(parts(estimator)):
            if hasattr(part, "set_fit_request") and has_fit_parameter(part, "sample_weight"):
                wanted = hasattr(part, "predict") or any(part is step for step in asking)
                part.set_fit_request(sample_weight=wanted)
                found |= wanted
            if hasattr(part, "set_score_request"):
                part.set_score_request(sample_weight=True)
            if is_search(part) or isinstance(part, RFECV):
                scoring = part.scoring or ("accuracy" if is_classifier(part) else "r2")
                if isinstance(scoring, str):
                    part.set_params(
                        scoring=get_scorer(scoring).set_score_request(sample_weight=True)
                    )
    return found


def _share_groups(estimator: Any, y: Array, groups: Array, prefix: str = "") -> dict[str, Any]:
    """Make a learner's own tuning keep clusters whole; return the arguments that its fit needs."""
    if isinstance(estimator, Pipeline):
        found = [_share_groups(s, y, groups, f"{prefix}{name}__") for name, s in estimator.steps]
        return {name: value for arguments in found for name, value in arguments.items()}
    if hasattr(estimator, "fit") and has_fit_parameter(estimator, "groups"):
        return {f"{prefix}groups": groups}
    cv: Any = getattr(estimator, "cv", None)
    if is_count(cv) or cv is None and is_search(estimator):
        kind = StratifiedGroupKFold if is_classifier(estimator) else GroupKFold
        cv = kind(min(cv or 5, len(np.unique(groups))))
    if hasattr(cv, "split") and not isinstance(cv, str) and takes_groups(cv):
        estimator.set_params(cv=list(cv.split(groups, y, groups)))
    return {}


def _stops_early(part: Any) -> bool:
    if not hasattr(part, "fit") or not has_fit_parameter(part, "eval_set"):
        return False
    own = part.get_params(deep=False)
    called = any("EarlyStopping" in type(one).__name__ for one in own.get("callbacks") or ())
    return called or bool(own.get("early_stopping_rounds") or own.get("early_stopping_round"))


def _stopping_arguments(
    estimator: Any, X: Any, y: Array, held: Any, held_y: Array, held_weight: Array | None
) -> dict[str, Any]:
    """The arguments that give a booster its validation rows, prepared like its training rows."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        if len(estimator) > 1:
            head = clone(estimator[:-1])
            X, held = head.fit_transform(X, y), head.transform(held)
        inner = _stopping_arguments(last, X, y, held, held_y, held_weight)
        return {f"{name}__{key}": value for key, value in inner.items()}
    if is_search(estimator) and _stops_early(estimator.estimator):
        estimator = estimator.estimator
    if not _stops_early(estimator):
        raise SettingError(
            f"early_stopping_rounds needs validation rows, which {type(estimator).__name__} cannot "
            "pass on. Use the booster alone or as a pipeline's last step, or fix its rounds."
        )
    arguments: dict[str, Any] = {"eval_set": [(held, held_y)]}
    if package_of(estimator) == "xgboost":
        arguments["verbose"] = False
    for name in ("sample_weight_eval_set", "eval_sample_weight"):
        if held_weight is not None and has_fit_parameter(estimator, name):
            arguments[name] = [held_weight]
    return arguments
