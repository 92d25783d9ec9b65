"""What a fitted model, or a column of its predictions, says of new rows."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from superlearner.assessment.result import MOST_NAMED
from superlearner.assessment.scoring import Forecast
from superlearner.data.arrays import Array, listed, span
from superlearner.data.censoring import place_of_cause
from superlearner.data.exposure import per_exposure
from superlearner.data.follow_up import has_delayed_entry
from superlearner.data.outcome import Family, Outcome
from superlearner.data.reading.containers import as_pandas
from superlearner.data.reading.labels import match_labels
from superlearner.data.reading.numerals import number
from superlearner.data.reading.text import label_of
from superlearner.data.record import Data
from superlearner.data.rows import RowReader, row_labels
from superlearner.data.table import Schema, Table, read_table
from superlearner.learners.survival.outside import step_curves


@dataclass(frozen=True)
class Given:
    """Predictions that were made elsewhere."""

    name: str
    values: Any

    def columns(self, rows: RowReader) -> Array:
        values, name = as_pandas(self.values), f"the predictions of {self.name}"
        if np.ndim(values) == 2:
            rows.check_index(row_labels(values), name)
            return np.column_stack([rows.numbers(one, name) for one in np.asarray(values).T])
        return rows.numbers(values, name)[:, None]

    def forecast(self, data: Data, rows: RowReader, horizons: list[float]) -> Forecast:
        """``horizons`` are those that the caller chose, by which any risks must be."""
        values, outcome, family = self.columns(rows), data.outcome, data.outcome.family
        are_risks = bool(values.min() >= 0 and values.max() <= 1)
        if family.kind == "multiclass" or family.kind == "binary" and values.shape[1] == 2:
            assert outcome.classes is not None
            labels = getattr(as_pandas(self.values), "columns", None)
            is_named = labels is not None and not isinstance(labels, pd.RangeIndex)
            classes = list(labels) if labels is not None and is_named else np.sort(outcome.classes)
            return _probabilities(self.name, values, classes, outcome)
        if values.shape[1] not in (1, len(horizons)):
            wanted = f"one for each of the {len(horizons)} horizons" if horizons else "one"
            raise ValueError(
                f"{self.name} has {values.shape[1]} columns, but needs {wanted}. Give several "
                "models as a dict."
            )
        if family.grid is not None:
            if has_delayed_entry(outcome.values):
                raise ValueError(
                    f"With delayed entry each row is scored from its entry, so {self.name} must be "
                    "a model that predicts whole curves. Or keep the rows that entered at zero."
                )
            values = self._by_horizon(values, horizons) if values.shape[1] > 1 else values
            columns = np.broadcast_to(values, (len(values), max(len(horizons), 1))).T
            scores = _ByHorizon(zip(horizons or [np.inf], columns, strict=True))
            return Forecast(None, scores, are_risks and values.shape[1] == len(horizons))
        if family.kind == "binary":
            return Forecast(None, {None: values[:, 0]}, are_risks)
        if family.kind == "count" and values.min() < 0:
            raise ValueError(
                f"{self.name} predicts counts down to {values.min():g}. Give the means, not their "
                "logarithms, or use outcome_type='continuous'."
            )
        return Forecast(per_exposure(values, data.exposure))

    def _by_horizon(self, values: Array, horizons: list[float]) -> Array:
        labels = [number(str(label)) for label in getattr(as_pandas(self.values), "columns", ())]
        if set(labels) == set(horizons):
            values = values[:, [labels.index(horizon) for horizon in horizons]]
        if (np.diff(values.mean(axis=0)[np.argsort(horizons)]) < 0).any():
            raise ValueError(
                f"The risks of {self.name} fall as the horizon grows. Put its columns in the order "
                f"of the horizons, {listed(horizons)}, and give risks rather than survival."
            )
        return values

    def about(self) -> str:
        return f"{self.name}: predictions that were made elsewhere."


class _ByHorizon(dict[Hashable, Array]):
    """At a horizon that has no column of its own, the last one still ranks the rows."""

    def __missing__(self, horizon: Hashable) -> Array:
        return list(self.values())[-1]


@dataclass(frozen=True)
class Frozen:
    """A fitted model, and the new rows as it should be given them."""

    name: str
    model: Any
    X: Any

    @classmethod
    def of(cls, name: str, model: Any, X: Any) -> Frozen:
        """A search or a pipeline would hide a survival model's curves, so it is opened."""
        whole = cls(name, model, X)
        best, last = getattr(model, "best_estimator_", model), _last_step(model)
        if last is model or not hasattr(last, "predict_survival"):
            return whole
        has_steps = last is not best and len(best) > 1
        return cls(name, last, best[:-1].transform(whole.features) if has_steps else X)

    def __post_init__(self) -> None:
        if isinstance(self.model, BaseEstimator):
            remedy = "Fit it first, or cross-validate it with benchmark."
            check_is_fitted(self.model, msg=f"%(name)s is not fitted. {remedy}")
        if self.X is None:
            raise ValueError(f"{self.name} is a model, so it needs the new rows' features as X.")

    @cached_property
    def features(self) -> Any:
        """Only the columns that it was fitted with, if it knows them."""
        X, names = as_pandas(self.X), getattr(self.model, "feature_names_in_", None)
        if hasattr(self.model, "schema_"):
            return read_table(X, like=self.model.schema_)
        if names is None or not isinstance(X, pd.DataFrame):
            return X
        if len(names) == X.shape[1] and not set(names) <= set(X.columns):
            return X  # Some libraries respell the names, and check them themselves.
        Schema(tuple(X.columns)).locate(map(str, names))
        return X[list(names)]

    @property
    def table(self) -> Table:
        return read_table(self.features)

    @property
    def kind(self) -> str | None:
        """The kind of outcome, as far as the model says."""
        if hasattr(self.model, "predict_survival"):
            return "censored"
        if hasattr(self.model, "classes_"):
            return "classes"
        is_count = getattr(self.model, "kind", None) == "count" or self.predicts_rates
        return "count" if is_count else None

    @property
    def predicts_rates(self) -> bool | None:
        """None if it does not say."""
        return getattr(_last_step(self.model), "has_exposure_", None)

    def with_its_classes(self, outcome: Outcome) -> Outcome:
        """The outcome, with any classes of the model that the new rows happen to lack."""
        classes = np.asarray(getattr(self.model, "classes_", ()))
        if outcome.classes is None or len(classes) <= len(outcome.classes):
            return outcome
        values = np.array(_places(self.name, classes, outcome), float)[outcome.strata()]
        family = Family("multiclass", len(classes), (0.0, 1.0), labels=classes)
        return replace(outcome, values=values, family=family, classes=classes)

    def forecast(self, data: Data, rows: RowReader, horizons: list[float]) -> Forecast:
        model, X, outcome = self.model, self.features, data.outcome
        if outcome.family.grid is not None:
            causes = getattr(model, "causes_", ())
            if outcome.family.labels is not None and len(causes):
                place = place_of_cause(outcome.family.labels[0], np.asarray(causes), "The outcome")
                return Forecast(partial(_cause_curves, model, X, place))
            if len(causes) > 1:
                raise ValueError(
                    f"{self.name} is a model of competing risks, so give the outcome's causes too, "
                    "and name one with positive=."
                )
            if hasattr(model, "predict_survival"):
                return Forecast(partial(model.predict_survival, X))
            if hasattr(model, "predict_survival_function"):
                return Forecast(partial(step_curves, model, X))
        if hasattr(model, "predict_proba") and outcome.family.grid is None:
            return _probabilities(self.name, model.predict_proba(X), model.classes_, outcome)
        if hasattr(model, "classes_") and outcome.family.grid is None:
            if not hasattr(model, "decision_function") or len(model.classes_) > 2:
                raise ValueError(
                    f"{self.name} gives no probabilities. Wrap it in CalibratedClassifierCV."
                )
            is_reversed = _places(self.name, model.classes_, outcome)[0] == 1
            return Forecast(None, {None: model.decision_function(X) * (-1) ** is_reversed})
        if hasattr(model, "classes_"):
            raise ValueError(
                f"{self.name} is a classifier, but y is censored. Pass its risks by the horizon "
                "instead, as in model.predict_proba(X)[:, 1]."
            )
        values = np.asarray(model.predict(X))
        if outcome.classes is not None and outcome.classes[0] > outcome.classes[-1]:
            values = 1 - values  # A regression predicts the higher label, whichever is the event.
        found = Given(self.name, values).forecast(replace(data, exposure=None), rows, horizons)
        # A survival model's own predictions are scores, in whatever range they lie.
        return found._replace(are_risks=found.are_risks and outcome.family.grid is None)

    def about(self) -> str:
        weights = getattr(self.model, "weights_", None)
        if hasattr(self.model, "schema_") and weights is not None:
            parts = ", ".join(f"{name} {weight:.2f}" for name, weight in weights.items())
            what = f"a Super Learner, with weights {parts}"
        else:
            what = " ".join(repr(self.model).split())
        names = getattr(self.model, "feature_names_in_", None)
        features = "" if names is None else f" Features: {listed(names, MOST_NAMED)}."
        return f"{self.name}: {what}.{features}"


def _last_step(model: Any) -> Any:
    best = getattr(model, "best_estimator_", model)
    return best[-1] if isinstance(best, Pipeline) else best


def _cause_curves(model: Any, X: Any, place: int, times: Array) -> Array:
    """One minus the incidence of that cause, and then of all the others."""
    incidence = model.lifetimes(X).incidence(times)
    own = incidence[:, place]
    return 1 - np.hstack([own, incidence.sum(axis=1) - own])


def _places(name: str, classes: Any, outcome: Outcome) -> list[int]:
    """For each class of the outcome, its position among a model's."""
    assert outcome.classes is not None
    known = [label_of(label) for label in classes]
    found = match_labels(outcome.classes.tolist(), known)
    if None in found or len(set(found)) < len(found):
        raise ValueError(
            f"{outcome.name} has the classes {listed(outcome.classes, 9)}, but {name} predicts "
            f"{listed(classes, 9)}. Recode it to match."
        )
    return [known.index(str(label)) for label in found]


def _probabilities(name: str, values: Array, classes: Any, outcome: Outcome) -> Forecast:
    values = np.asarray(values, float)
    totals = values.sum(axis=1)
    if values.shape[1] != len(classes) or not (
        values.min() >= 0 and np.allclose(totals, 1, 0, 0.02)
    ):
        raise ValueError(
            f"{name} must give a probability for each of {listed(classes, 9)}, summing to one. It "
            f"has {values.shape[1]} column(s), which sum to {span(totals, 3)}."
        )
    values = values[:, _places(name, classes, outcome)]
    if values.shape[1] < len(classes):
        raise ValueError(
            f"{name} predicts {listed(classes, 9)}, but {outcome.name} lacks some of those "
            "classes. Pass the fitted model instead."
        )
    return Forecast(values[:, 1:] if values.shape[1] == 2 else values)
