"""What every Super Learner does, whatever its outcome."""

import warnings
from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from superlearner.core.arrays import Array, listed, random_stream
from superlearner.core.crossfit import Job, Runtime, Split, crossfit
from superlearner.core.data import Data, RowReader, row_labels
from superlearner.core.estimate import Estimate
from superlearner.core.failures import (
    LearnerWarning,
    report_failures,
    report_ignored_weights,
    require_survivor,
)
from superlearner.core.folds import as_seed, make_splits
from superlearner.core.methods import make_method
from superlearner.core.outcome import Family
from superlearner.core.stacking import Recipe
from superlearner.core.table import Schema, read_table
from superlearner.core.versions import Versioned
from superlearner.core.weights import Stack, learner_risks
from superlearner.learners.base import Model
from superlearner.learners.libraries import (
    Library,
    candidate_names,
    is_estimator,
    library,
    named_learners,
    read_library,
)


class SuperLearner(Versioned):
    """What the ensembles share: cross-validate a library, weight it, and refit what counts."""

    _libraries: ClassVar[tuple[str, ...]] = ("learners",)
    _preset = staticmethod(library)

    def __init__(
        self,
        learners: Any = "default",
        method: str | None = None,
        cv: Any = None,
        n_jobs: int | None = -1,
        random_state: Any = 0,
        categorical: Any = None,
        cache: Any = None,
    ) -> None:
        self.learners = learners
        self.method = method
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.categorical = categorical
        self.cache = cache

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings; with ``deep``, each learner's too, as in ``learners__ridge__alpha``."""
        settings = super().get_params(deep)
        for argument in self._libraries if deep else ():
            if isinstance(settings[argument], Mapping | list | tuple):
                for name, member in self._members(argument).items():
                    own = member.get_params() if is_estimator(member) else {}
                    settings[f"{argument}__{name}"] = member
                    settings |= {f"{argument}__{name}__{key}": value for key, value in own.items()}
        return settings

    def set_params(self, **params: Any) -> Self:
        """Change settings, including a learner's, as in ``learners__ridge__alpha``.

        ``learners__ridge`` replaces that learner. A preset's learners can be changed too.
        """
        inner = {k: v for k, v in params.items() if k.partition("__")[0] in self._libraries}
        inner = {key: value for key, value in inner.items() if "__" in key}
        super().set_params(**{key: value for key, value in params.items() if key not in inner})
        for key in sorted(inner, key=len):
            argument, _, path = key.partition("__")
            if is_estimator(getattr(self, argument)):
                super().set_params(**{key: inner[key]})
                continue
            members = self._members(argument)
            owners = [name for name in members if f"{path}__".startswith(f"{name}__")]
            if not owners:
                raise ValueError(f"{key} names no learner. Use one of {listed(members, 20)}.")
            setting = path[len(name := max(owners, key=len)) + 2 :]
            changed = clone(members[name]).set_params(**{setting: inner[key]}) if setting else None
            setattr(self, argument, members | {name: changed if setting else inner[key]})
        return self

    def _members(self, argument: str) -> dict[str, Any]:
        learners = getattr(self, argument)
        learners = self._preset(learners) if isinstance(learners, str) else learners or {}
        return {str(name): member for name, member in named_learners(learners)}

    def read(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Data:
        """Validate input the way that ``fit`` does."""
        raise NotImplementedError

    def recipe(self, family: Family) -> Recipe:
        """This ensemble's library, method and folds, for cross-fitting it elsewhere."""
        return Recipe(read_library(self.learners), make_method(self.method, family), self.cv)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Cross-validate the learners, find their weights, and refit those with any.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (n_samples, n_features)
            Text, categories, dates and gaps need no preparation.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
        groups : array-like of shape (n_samples,), optional
            Rows with the same label stay in the same fold.
        """
        data = self.read(X, y, sample_weight, groups)
        recipe, runtime = self.recipe(data.outcome.family), Runtime(self.n_jobs, self.cache)
        seed = as_seed(self.random_state)
        splits = make_splits(data, self.cv, random_stream(seed))
        notes = self._check_folds(data, splits)
        if data.weighted:
            notes += report_ignored_weights(recipe.library)

        y, weight = data.outcome.values, data.weight
        folds = [
            Split.of(train, test, y, weight, data, seed + k)
            for k, (train, test) in enumerate(splits)
        ]
        jobs = [Job(recipe.library, data.outcome.family, folds, [data.table.all_columns])]
        if self.cache is None:  # A cached refit must be the same task on every run.
            jobs.append(replace(_refit(recipe.library, data, seed), spare=True))
        fits, *refits = (fits for *_, fits in crossfit(data.table, jobs, runtime))
        rows = np.concatenate([test for _, test in splits])

        self._schema, self._outcome = data.table.schema, replace(data.outcome, values=y[:0])
        self._recipe, self._seed = replace(recipe, nesting=None), seed
        self._rows, self._count, self._units = rows, len(data), data.units[rows]
        self._stack = Stack(
            np.concatenate([fit.predictions for fit in fits]), y[rows], weight[rows]
        )
        self._seconds = np.sum([fit.seconds for fit in fits], axis=0)
        self._models: dict[str, Model] = refits[0][0].models if any(refits) else {}
        self.failures_ = {name: why for fit in reversed(fits) for name, why in fit.failures.items()}
        self.n_features_in_ = data.table.shape[1]
        self.n_copies_ = data.count_copies()
        self.__dict__.pop("feature_names_in_", None)
        if self._schema.named and all(isinstance(name, str) for name in self._schema.names):
            self.feature_names_in_ = np.array(self._schema.names, dtype=object)
        self._weigh(data)
        for note in notes + report_failures(self.failures_):
            warnings.warn(note, LearnerWarning, stacklevel=2)
        return self

    def _check_folds(self, data: Data, splits: Any) -> list[str]:
        return []

    def _weigh(self, data: Data | None) -> None:
        """Solve for the weights, and again if a learner with weight then fails to refit."""
        library, method = self._recipe.library, self._recipe.method
        names = candidate_names(library)
        while True:
            require_survivor(self.failures_, library)
            self._stack.predictions[:, [name in self.failures_ for name in names]] = np.nan
            self.weights_ = pd.Series(method.solve([self._stack])[0], names, name="weight")
            used = set(self.weights_.index[self.weights_ > 0])
            needed = {k: v for k, v in library.items() if used & set(v.candidates(k))}
            absent = {k: v for k, v in needed.items() if k not in self._models}
            if not absent:
                break
            if data is None:
                raise ValueError(
                    f"This method gives weight to {', '.join(absent)}, which had none and so was "
                    "not kept. Pass the training X and y as well."
                )
            job = _refit(absent, data, self._seed)
            ((*_, (fit,)),) = crossfit(data.table, [job], Runtime(1, self.cache))
            self._models |= fit.models
            self.failures_ |= fit.failures
            if not fit.failures:
                break
        self._models = {name: self._models[name] for name in needed}
        self.cv_risk_ = pd.Series(learner_risks(method, self._stack), names, name="risk")

    def recombine(
        self,
        method: str,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
    ) -> Self:
        """A copy weighted by another method, without repeating the cross-validation.

        Learners without weight were not kept. If the new method wants one of them, pass
        the training data again: the model keeps no copy of ``X``.
        """
        check_is_fitted(self)
        data = None if X is None else self.read(X, y, sample_weight, groups)
        if data is not None and not (
            len(data) == self._count
            and data.table.schema.names == self._schema.names
            and np.array_equal(data.outcome.values[self._rows], self._stack.y)
            and np.array_equal(data.weight[self._rows], self._stack.weight)
        ):
            raise ValueError("recombine needs the same X, y and sample_weight that fit was given.")
        other = copy(self).set_params(method=method)
        other._recipe = replace(self._recipe, method=other.recipe(self._outcome.family).method)
        other._stack = self._stack._replace(predictions=self._stack.predictions.copy())
        other._models, other.failures_ = dict(self._models), dict(self.failures_)
        other._weigh(data)
        for note in report_failures(
            {k: v for k, v in other.failures_.items() if k not in self.failures_}
        ):
            warnings.warn(note, LearnerWarning, stacklevel=2)
        return other

    def _check_rows(self, X: Any, y: Any, sample_weight: Any) -> None:
        rows = RowReader.like(len(y), X, y)
        for name, values in (("y", y), ("sample_weight", sample_weight)):
            rows.check_index(row_labels(values), name)

    def _predict(self, X: Any) -> Array:
        """The ensemble's predictions, of shape (rows, outputs)."""
        check_is_fitted(self)
        table, weights = read_table(X, like=self._schema), self.weights_.to_numpy()
        return self._recipe.predict(self._models, weights, table, np.arange(table.shape[0]))

    @property
    def schema_(self) -> Schema:
        """How each column was read in fitting, and so how it is read in new data."""
        check_is_fitted(self)
        return self._schema

    @property
    def oof_predictions_(self) -> pd.DataFrame:
        """Each learner's out-of-fold predictions, by row position; NaN if never validated."""
        check_is_fitted(self)
        values = self._stack.predictions
        columns = self.weights_.index
        if self._outcome.family.kind == "multiclass":
            columns = pd.MultiIndex.from_product([columns, self._outcome.classes])
        elif self._outcome.family.grid is not None:
            columns = pd.MultiIndex.from_product([columns, self._outcome.family.grid.times])
        frame = pd.DataFrame(values.reshape(len(values), -1), self._rows, columns)
        return frame.groupby(level=0).mean().reindex(range(self._count))

    def summary(self) -> pd.DataFrame:
        """Each learner's cross-validated risk, its standard error, weight and seconds."""
        check_is_fitted(self)
        predictions, y, weight = self._stack
        errors = []
        for prediction in predictions.transpose(1, 0, 2):
            losses = self._recipe.method.losses(y, prediction)
            spread = (losses - np.average(losses, weights=weight)) * weight / weight.sum()
            errors.append(Estimate(0.0, spread).by_unit(self._units, 1).se)
        columns = {
            "risk": self.cv_risk_,
            "se": errors,
            "weight": self.weights_,
            "seconds": self._seconds,
        }
        return pd.DataFrame(columns).rename_axis("learner")

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "file_types_" in state:  # The command of 0781db2 kept these beside the schema.
            types, missing = state.pop("file_types_"), state.pop("file_missing_")
            schema = state["_schema"]
            for place, name in enumerate(schema.names):
                kind = {"f": "numbers", "M": "dates", "O": "labels"}[types[name].kind]
                codes = (*missing.get(None, ()), *missing.get(name, ()))
                earlier = schema.formats[place]
                schema.formats[place] = replace(earlier, kind=kind, missing=codes, unit=None)
        super().__setstate__(state)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cv_risk_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags


def _refit(library: Library, data: Data, seed: int) -> Job:
    rows = np.arange(len(data))
    tried = rows[:: 1 + len(rows) // 64]  # Predicting some exposes a refit that gives NaN.
    split = Split.of(rows, tried, data.outcome.values, data.weight, data, seed)
    return Job(library, data.outcome.family, [split], [data.table.all_columns], keep_models=True)
