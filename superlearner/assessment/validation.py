"""Assessing fitted models on new rows, without refitting them."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import rankdata
from sklearn.base import BaseEstimator

from superlearner.assessment.doubts import (
    implausible,
    ranking_notes,
    rates_for_counts,
    refuse_outcome,
    require_every_class,
    require_exposure,
    short_curves,
)
from superlearner.assessment.frozen import Frozen, Given
from superlearner.assessment.result import MOST_NAMED, Benchmark
from superlearner.assessment.scoring import Forecast, Scorer
from superlearner.crossfit.failures import LearnerWarning
from superlearner.crossfit.nuisance import CrossFitting
from superlearner.crossfit.tasks import Runtime
from superlearner.data.arrays import Array, counted, listed, random_stream
from superlearner.data.censoring import is_censored
from superlearner.data.folds import as_seed, make_splits
from superlearner.data.inputs import ColumnNames, Features, Learners, Seed, Values
from superlearner.data.reading.containers import as_pandas
from superlearner.data.record import Data, read_data
from superlearner.data.rows import RowReader, row_labels
from superlearner.data.subgroups import read_subgroups
from superlearner.data.table import Schema, Table, read_table
from superlearner.learners.libraries import named_learners
from superlearner.measures.names import Measures, read_measures, require_event
from superlearner.targets.choice import Nuisance, divide, horizons_of

_ENOUGH_ROWS = 4000  # The curves have less to learn here, since they start from the predictions.


def validate(
    model: BaseEstimator | Values | Mapping[Hashable, BaseEstimator | Values],
    X: Features | None,
    y: Values,
    measure: Measures | None = None,
    by: Values | None = None,
    groups: Values | None = None,
    sample_weight: Values | None = None,
    *,
    strata: Values | None = None,
    exposure: Values | None = None,
    horizon: float | Sequence[float] | None = None,
    positive: Hashable | None = None,
    outcome_type: str | None = None,
    covariates: Features | ColumnNames | None = None,
    event_learner: Learners | None = None,
    censoring_learner: Learners | None = None,
    n_jobs: int | None = -1,
    random_state: Seed = 0,
) -> Benchmark:
    """Assess fitted models on rows that they never saw. Nothing about them is refitted.

    Parameters
    ----------
    model : fitted estimator, predictions, column of X, or dict of them
        Predictions are means, risks, or each class's probability. For a censored outcome they are
        risks by the ``horizon``, a column for each. Any other score, higher for higher risks, is
        assessed only by measures of ranking. With an ``exposure``, an estimator predicts rates,
        and predictions are expected counts.
    X : data frame, array, sparse matrix or None
        The new rows. Columns that a model was not fitted with are ignored. Only a Super Learner
        can tell if they are grossly unlike its training rows.
    y : array-like of shape (n_samples,)
        Their outcomes, as for ``fit``.
    measure, by, groups, sample_weight, strata, exposure, horizon, positive
        As for :func:`benchmark`.
    outcome_type : {"continuous", "count", "binary", "multiclass"}, optional
        By default as the models, or else the values, imply.
    covariates : list of columns of X, or table, optional
        What censoring may depend on, beside the predictions and subgroups. By default the features
        of the fitted model that has most, but no other column of X, which may come from follow-up.
    event_learner, censoring_learner : survival learner, preset or library, optional
        For the two curves that allow for censoring. By default the ``"fast"`` survival library.
    n_jobs : int, default=-1
    random_state : int, default=0
        For the fits of those curves.

    Returns
    -------
    Benchmark
        A row for each model and measure.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> risk = rng.uniform(0, 0.6, 5000)
    >>> result = validate({"published": risk}, None, rng.random(5000) < risk / 2)
    >>> result.calibration().set_index("statistic")["estimate"].round(1)["observed_expected"].item()
    0.5

    References
    ----------
    Van Calster, McLernon, van Smeden, Wynants and Steyerberg (2019). Calibration: the Achilles heel
    of predictive analytics. BMC Medicine 17, 230.
    """
    X, y = as_pandas(X), as_pandas(y)
    models = _read_models(model, X)
    fitted = [one for one in models if isinstance(one, Frozen)]
    kinds = {one.kind for one in fitted} - {None}
    if len(kinds) > 1:
        raise ValueError(f"The models are for {listed(sorted(map(str, kinds)))}. Compare one kind.")
    kind = outcome_type or next(iter(kinds), None if positive is None else "classes")
    if kind is None and any(np.shape(getattr(one, "values", ()))[1:] > (2,) for one in models):
        kind = "classes"
    if np.ndim(y) == 0:
        raise ValueError(f"y must hold each row's outcome, not {y!r}.")
    rows = RowReader.like(np.shape(X)[0] if hasattr(X, "shape") else len(y), X, y)
    if is_censored(y) and kind == "classes":
        kind = None  # The model is refused below, with the way forward.
    elif not is_censored(y) and kind != "censored":
        y = rows.read(y, "y")
    design = {"strata": strata, "exposure": exposure}
    for name, values in ({"groups": groups, "sample_weight": sample_weight} | design).items():
        if values is not None:
            rows.read(values, name)
    table = _features(fitted, X, y, covariates)
    numbered = np.arange(float(rows.count))[:, None]  # Stands in for features, and has no copies.
    data = read_data(
        table or numbered,
        y,
        sample_weight,
        groups,
        outcome_type=kind,
        strata=strata,
        exposure=exposure,
    )
    require_exposure(fitted, data)
    outcome = data.outcome
    for one in fitted:
        outcome = one.with_its_classes(outcome)
    data = replace(data, outcome=outcome.with_event(positive))
    if data.outcome.family.kind == "binary" and any(isinstance(one, Given) for one in models):
        data.outcome.require_event("The meaning of a risk")
    asked = read_measures(measure, data.outcome.family, horizon)
    if len(fitted) < len(models) and len(named := horizons_of(asked)) == 1:
        asked = read_measures(measure, data.outcome.family, named)  # Risks have but one.
    require_event(asked, data.outcome)
    require_every_class(data, asked)
    measures, parts = divide(data, asked)
    subgroups = None if by is None else read_subgroups(by, X, rows)

    seed, live = as_seed(random_state), np.flatnonzero(data.weight)
    horizons = horizons_of(measures)
    chosen = horizons if horizons_of(asked) == horizons else []
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always", UserWarning)
        forecasts = [one.forecast(data, rows, chosen) for one in models]
        splits = []
        if horizons:
            data = _with_risks(data, table, forecasts, horizons[0])
            splits = make_splits(data, None, random_stream(seed))
        fitting = CrossFitting(data, splits, seed, Runtime(n_jobs), _ENOUGH_ROWS)
        fold, nuisance = np.zeros(len(live), np.intp), Nuisance(event_learner, censoring_learner)
        scorer = Scorer(fitting, measures, parts, live, fold, subgroups, nuisance)
        entries = [
            scorer.entry(None, one.name, _among(forecast, live))
            for one, forecast in zip(models, forecasts, strict=True)
        ]
    scorer.notes += ranking_notes(entries, list(scorer.measures), bool(horizons))
    scorer.warnings += short_curves(fitted, horizons) + implausible(entries, scorer.groups[0])
    pairs = zip(models, forecasts, strict=True)
    given = {one.name: own.whole for one, own in pairs if isinstance(one, Given)}
    scorer.warnings += rates_for_counts(given, data)
    messages = {str(one.message): one.category for one in raised}
    for message, category in (messages | dict.fromkeys(scorer.warnings, LearnerWarning)).items():
        warnings.warn(message, category, stacklevel=2)
    scorer.warnings[:0] = messages
    scheme = f"{counted(len(models), 'model')} on new rows, without refitting"
    about = [one.about() for one in models]
    if scorer.learners:
        known = ["the predictions", *(table.schema.names if table else ())]
        known += ["the subgroups"] * (by is not None)
        scorer.notes.append(
            f"Censoring was modelled from {', '.join(map(str, known[:MOST_NAMED]))}."
        )
    return Benchmark.of(scorer, entries, data, rows.index, scheme, about, seed, is_external=True)


def _read_models(model: Any, X: Any) -> list[Frozen | Given]:
    def read(name: Hashable | None, one: Any) -> Frozen | Given:
        if isinstance(one, Frozen):
            return one
        if hasattr(one, "predict") and not isinstance(one, pd.DataFrame | pd.Series):
            usual = "super_learner" if hasattr(one, "spec") else named_learners([one])[0][0]
            return Frozen.of(str(usual if name is None else name), one, X)
        if isinstance(one, str):
            if not isinstance(X, pd.DataFrame):
                raise ValueError(f"To name the column {one!r}, give a data frame as X.")
            one = X.iloc[:, Schema(tuple(X.columns)).locate(one)[0]]
        if np.ndim(one) not in (1, 2) or isinstance(one, list) and hasattr(one[0], "predict"):
            raise TypeError(
                "validate takes a fitted estimator, predictions with a value for each row, or a "
                f"dict of them by name, not a {type(one).__name__}."
            )
        return Given(str(getattr(one, "name", None) or "model" if name is None else name), one)

    models = [
        read(*pair) for pair in (model if isinstance(model, Mapping) else {None: model}).items()
    ]
    if not models:
        raise ValueError("model is an empty dict. Give at least one.")
    return models


def _features(fitted: list[Frozen], X: Any, y: Any, covariates: Any) -> Table | None:
    """What shows copies of a row, and what censoring is modelled from."""
    if covariates is not None:
        if np.ndim(covariates) < 2:
            if not isinstance(X, pd.DataFrame):
                raise ValueError("To name covariates, give a data frame as X. Or pass their table.")
            covariates = X.iloc[:, list(Schema(tuple(X.columns)).locate(covariates))]
        RowReader.like(len(y), X, y).check_index(row_labels(covariates), "covariates")
        tables = [read_table(covariates)]
    else:
        tables = [one.table for one in fitted if is_censored(y) or hasattr(one.model, "schema_")]
    table = max(tables, key=lambda one: one.shape[1], default=None)
    if table is not None and is_censored(y) and table.shape[0] == len(y):
        refuse_outcome(table, y)
    return table


def _with_risks(data: Data, table: Table | None, forecasts: list[Forecast], horizon: float) -> Data:
    """Censoring may depend on whatever the predictions know, so they join the features."""
    columns = {}
    for number, one in enumerate(forecasts):
        risk = one.scores[horizon] if one.scores else -one.whole(np.array([horizon]))[:, 0]
        columns[f"prediction {number}"] = ndtri((rankdata(risk) - 0.5) / len(risk))
    known = table.appended(columns) if table else read_table(pd.DataFrame(columns))
    return replace(data, table=known)


def _among(forecast: Forecast, rows: Array) -> Forecast:
    whole, scores, _ = forecast
    if scores is not None:
        return forecast._replace(scores=type(scores)({k: one[rows] for k, one in scores.items()}))
    return Forecast((lambda times: whole(times)[rows]) if callable(whole) else whole[rows])
