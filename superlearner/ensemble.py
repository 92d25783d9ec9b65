"""What every Super Learner does, whatever its outcome."""

import warnings
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from superlearner.crossfit.failures import (
    LearnerWarning,
    report_failures,
    report_ignored_weights,
    require_survivor,
)
from superlearner.crossfit.fitted import TrainingRecord
from superlearner.crossfit.stacking import EnsembleSpec, averaged_learners
from superlearner.crossfit.tasks import Fitted, Job, Runtime, Split, crossfit, first_failures
from superlearner.data.arrays import Array, FilePath, listed, random_stream
from superlearner.data.folds import Splits, as_seed, make_splits, splits_of, validated_rows
from superlearner.data.inputs import ColumnNames, Features, Folds, Learners, Seed, Values
from superlearner.data.outcome import Family
from superlearner.data.record import Data, read_data
from superlearner.data.rows import RowReader, row_labels
from superlearner.data.shift import profile, warn_of_shift
from superlearner.data.table import Schema, Table, read_table
from superlearner.learners.base import Averaged, Model
from superlearner.learners.libraries import Library, candidate_names, library, named_learners
from superlearner.learners.outside.inspection import is_estimator
from superlearner.storage.models import pickled_state, save_model, unpickled_attributes
from superlearner.weights.base import Stack, Weighting, learner_risks
from superlearner.weights.names import make_weighting


class SuperLearner(BaseEstimator):
    """What the ensembles share: cross-validate a library, weight it, and refit what counts."""

    _libraries: ClassVar[tuple[str, ...]] = ("learners",)
    _preset = staticmethod(library)
    _profile: Array | None = None  # Early stored models lack it.

    def __init__(
        self,
        learners: Learners = "default",
        method: str | None = None,
        cv: Folds | None = None,
        n_jobs: int | None = -1,
        random_state: Seed = 0,
        categorical: ColumnNames | None = None,
        cache: FilePath | None = None,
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

    def read(
        self,
        X: Features,
        y: Values,
        sample_weight: Values | None = None,
        groups: Values | None = None,
        strata: Values | None = None,
        exposure: Values | None = None,
    ) -> Data:
        """Validate input the way that ``fit`` does."""
        y, kind = self._outcome(y, exposure is not None)
        data = read_data(
            X,
            y,
            sample_weight,
            groups,
            strata=strata,
            exposure=exposure,
            outcome_type=kind,
            categorical=self.categorical,
        )
        return self._settled(data)

    def _outcome(self, y: Any, has_exposure: bool) -> tuple[Any, str]:
        """The outcome as it should be read, and its kind."""
        raise NotImplementedError

    def _settled(self, data: Data) -> Data:
        return data

    def spec(self, family: Family) -> EnsembleSpec:
        """This ensemble's library, method and folds, for cross-fitting it elsewhere."""
        return EnsembleSpec.of(self.learners, family, self.method, self.cv)

    def fit(
        self,
        X: Features,
        y: Values,
        sample_weight: Values | None = None,
        groups: Values | None = None,
        *,
        strata: Values | None = None,
        exposure: Values | None = None,
    ) -> Self:
        """Cross-validate the learners, find their weights, and refit those with any.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (n_samples, n_features)
            Text, categories, dates and gaps need no preparation.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
        groups : array-like of shape (n_samples,), optional
            Rows with the same label stay in the same fold.
        strata : array-like of shape (n_samples,), optional
            A survey's strata. ``groups`` are read within them, and folds spread over them.
        exposure : array-like of shape (n_samples,), optional
            The time at risk for each count in ``y``. The learners then model the rate.

        Returns
        -------
        self
        """
        return self.fit_data(self.read(X, y, sample_weight, groups, strata, exposure))

    def fit_data(self, data: Data) -> Self:
        """Fit to input that has been read already."""
        spec, runtime = self.spec(data.outcome.family), Runtime(self.n_jobs, self.cache)
        seed = as_seed(self.random_state)
        splits = make_splits(data, self.cv, random_stream(seed))
        notes = self._check_folds(data, splits)
        if data.weighted:
            notes += report_ignored_weights(spec.library)

        averaged = averaged_learners(spec.library, splits)
        fits = _fit_splits(spec.library, data, splits, seed, averaged, runtime)
        y, weight, (rows, folds) = data.outcome.values, data.weight, validated_rows(splits)
        stack = Stack(np.concatenate([fit.predictions for fit in fits]), y[rows], weight[rows])

        self._schema, self._classes = data.table.schema, data.outcome.classes
        self._training: TrainingRecord | None = TrainingRecord(
            spec.library,
            seed,
            stack,
            rows,
            len(data),
            data.units[rows],
            folds if averaged else None,
        )
        self._profile = profile(data.table)
        self._seconds = np.sum([fit.seconds for fit in fits], axis=0)
        self.failures_ = first_failures(fits)
        self.n_features_in_ = data.table.shape[1]
        self.n_copies_ = data.count_copies()
        self.__dict__.pop("feature_names_in_", None)
        if (names := self._schema.feature_names) is not None:
            self.feature_names_in_ = names
        self._weigh(spec.method, _mean_models(fits), data)
        for note in notes + report_failures(self.failures_):
            warnings.warn(note, LearnerWarning, stacklevel=3)
        return self

    def _check_folds(self, data: Data, splits: Any) -> list[str]:
        return []

    def _record(self, purpose: str) -> TrainingRecord:
        check_is_fitted(self)
        if self._training is None:
            raise NotFittedError(
                f"{purpose} needs the training outcomes, which a saved model leaves out. Fit it "
                "again, or keep it as a pickle."
            )
        return self._training

    def _weigh(self, method: Weighting, models: dict[str, Model], data: Data | None) -> None:
        """Solve for the weights, and again if a learner with weight then fails to refit."""
        record = self._training
        assert record is not None
        library, stack, names = record.library, record.stack, candidate_names(record.library)
        while True:
            require_survivor(self.failures_, library)
            stack.predictions[:, [name in self.failures_ for name in names]] = np.nan
            self.weights_ = pd.Series(method.solve([stack])[0], names, name="weight")
            used = set(self.weights_.index[self.weights_ > 0])
            needed = {k: v for k, v in library.items() if used & set(v.candidates(k))}
            absent = {k: v for k, v in needed.items() if k not in models}
            if not absent:
                break
            if data is None:
                raise ValueError(
                    f"This method gives weight to {', '.join(absent)}, which had none and so was "
                    "not kept. Pass the training X and y as well."
                )
            refitted, failures = _final_models(absent, data, record, Runtime(1, self.cache))
            models, self.failures_ = models | refitted, self.failures_ | failures
            if not failures:
                break
        models = {name: models[name] for name in needed}
        self._fitted = EnsembleSpec(library, method).fitted(models, self.weights_.to_numpy())
        self.__dict__.pop("_errors", None)
        self.cv_risk_ = pd.Series(learner_risks(method, stack), names, name="risk")

    def recombine(
        self,
        method: str,
        X: Features | None = None,
        y: Values | None = None,
        sample_weight: Values | None = None,
        groups: Values | None = None,
        *,
        strata: Values | None = None,
        exposure: Values | None = None,
    ) -> Self:
        """A copy weighted by another method, without repeating the cross-validation.

        Learners without weight were not kept. If the new method wants one of them, pass
        the training data again: the model keeps no copy of ``X``.

        Parameters
        ----------
        method : str
        X, y, sample_weight, groups, strata, exposure : optional
            Those that ``fit`` was given.

        Returns
        -------
        A fitted ensemble of the same class.
        """
        record = self._record("recombine")
        data = None if X is None else self.read(X, y, sample_weight, groups, strata, exposure)
        if data is not None and not (
            len(data) == record.count
            and pd.Index(data.table.schema.names).equals(pd.Index(self._schema.names))
            and np.array_equal(data.outcome.values[record.rows], record.stack.y)
            and np.array_equal(data.weight[record.rows], record.stack.weight)
        ):
            raise ValueError(
                "recombine needs the same X, y and sample_weight as fit, with any exposure."
            )
        other = object.__new__(type(self))
        other.__dict__.update(vars(self), method=method)
        other._training = replace(record, stack=deepcopy(record.stack))
        other._weigh(make_weighting(method, self._fitted.method.family), self._fitted.models, data)
        for note in report_failures(
            {k: v for k, v in other.failures_.items() if k not in self.failures_}
        ):
            warnings.warn(note, LearnerWarning, stacklevel=2)
        return other

    def _check_rows(self, X: Any, y: Any, sample_weight: Any) -> None:
        rows = RowReader.like(len(y), X, y)
        for name, values in (("y", y), ("sample_weight", sample_weight)):
            rows.check_index(row_labels(values), name)

    def _read_new(self, X: Any) -> Table:
        table = read_table(X, like=self.schema_)
        warn_of_shift(table, self._profile)
        return table

    def _predict(self, X: Any) -> Array:
        """The ensemble's predictions, of shape (rows, outputs)."""
        table = self._read_new(X)
        fitted = replace(self._fitted, weights=self.weights_.to_numpy())
        return fitted.predict(table, np.arange(table.shape[0]))

    @property
    def schema_(self) -> Schema:
        """How each column was read in fitting, and so how it is read in new data."""
        check_is_fitted(self)
        return self._schema

    @property
    def oof_predictions_(self) -> pd.DataFrame:
        """Each learner's out-of-fold predictions, by row position; NaN if never validated."""
        record = self._record("oof_predictions_")
        frame = self._by_learner(record.stack.predictions, self.weights_.index, record.rows)
        return frame.groupby(level=0).mean().reindex(range(record.count))

    def predict_learners(self, X: Features) -> pd.DataFrame:
        """What each learner with weight predicts, before the weights mix them.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        DataFrame
            A column for each such learner, laid out as in ``oof_predictions_``: means, the later
            class's probability, or under each learner a column for every class or time. Of
            competing risks, each cause's incidence.
        """
        table, is_used = self._read_new(X), self.weights_.to_numpy() > 0
        parts = self._fitted.candidates(table, np.arange(table.shape[0]), self._fitted.models)
        values = np.concatenate([part[:, is_used] for part in parts])
        return self._by_learner(values, self.weights_.index[is_used], row_labels(X))

    def _by_learner(self, values: Array, columns: pd.Index, index: Any) -> pd.DataFrame:
        if self._fitted.method.family.kind == "multiclass":
            columns = pd.MultiIndex.from_product([columns, self._classes])
        return pd.DataFrame(values.reshape(len(values), -1), index, columns)

    @cached_property
    def _errors(self) -> Array:
        """Computed when first shown or stored: for survival curves they are slow."""
        return self._record("summary").standard_errors(self._fitted.method)

    def summary(self) -> pd.DataFrame:
        """Each learner's cross-validated ``risk``, its ``se``, its ``weight`` and ``seconds``."""
        check_is_fitted(self)
        columns = {"risk": self.cv_risk_, "se": self._errors, "weight": self.weights_}
        return pd.DataFrame(columns | {"seconds": self._seconds}).rename_axis("learner")

    def save(self, path: FilePath) -> None:
        """Write the model to one file, without its training outcomes or any code.

        Parameters
        ----------
        path : str or path
            :func:`superlearner.load` opens it, also under other versions of the libraries.
        """
        check_is_fitted(self)
        save_model(self, path)

    def __getstate__(self) -> dict[str, Any]:
        return pickled_state(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(unpickled_attributes(state))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cv_risk_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags


def _fit_splits(
    library: Library, data: Data, splits: Splits, seed: int, kept: tuple[str, ...], runtime: Runtime
) -> list[Fitted]:
    y, weight = data.outcome.values, data.weight
    own = [Split.of(*split, y, weight, data, seed + k) for k, split in enumerate(splits)]
    job = Job(library, data.outcome.family, own, [data.table.all_columns], kept)
    ((*_, fits),) = crossfit(data.table, [job], runtime)
    return fits


def _mean_models(fits: list[Fitted]) -> dict[str, Model]:
    """For each learner that every fit kept."""
    names = [name for name in fits[0].models if all(name in fit.models for fit in fits)]
    return {name: Averaged([fit.models[name] for fit in fits]) for name in names}


def _final_models(
    library: Library, data: Data, record: TrainingRecord, runtime: Runtime
) -> tuple[dict[str, Model], dict[str, str]]:
    """The models that are to predict, and the causes of any failures."""
    averaged = {k: v for k, v in library.items() if record.folds is not None and v.averages_folds()}
    refitted = {name: learner for name, learner in library.items() if name not in averaged}
    models: dict[str, Model] = {}
    fits: list[Fitted] = []
    if averaged and record.folds is not None:
        splits = [(np.sort(record.rows[a]), record.rows[b]) for a, b in splits_of(record.folds)]
        fits += _fit_splits(averaged, data, splits, record.seed, tuple(averaged), runtime)
        models |= _mean_models(fits)
    if refitted:
        rows = np.arange(len(data))
        tried = rows[:: 1 + len(rows) // 64]  # Predicting some exposes a refit that gives NaN.
        fits += _fit_splits(refitted, data, [(rows, tried)], record.seed, tuple(refitted), runtime)
        models |= fits[-1].models
    return models, first_failures(fits)
