"""The validated input of an analysis, and its draws of the folds."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from superlearner.core.arrays import Array, listed, random_stream
from superlearner.core.censoring import Censored, is_censored
from superlearner.core.crossfit import Runtime
from superlearner.core.data import Data, RowReader, read_data
from superlearner.core.folds import (
    Splits,
    as_seed,
    deal,
    is_count,
    make_splits,
    require_room,
    require_spread,
    stratum_units,
)
from superlearner.core.methods import make_method
from superlearner.core.outcome import Family
from superlearner.core.stacking import Recipe
from superlearner.core.table import Schema
from superlearner.ensemble import SuperLearner
from superlearner.estimators import SuperLearnerClassifier, SuperLearnerRegressor
from superlearner.learners.libraries import read_library
from superlearner.measures import AtHorizon, AverageValue, IntegratedBrier, Measure
from superlearner.measures.names import read_measures, require_event
from superlearner.reading.containers import as_pandas
from superlearner.survival import SuperLearnerSurvival
from superlearner.survival.completion import settle_horizons
from superlearner.survival.libraries import predicts_curves
from vim.contrast import INFERENCES
from vim.phase_one import outcome_columns, phase_one
from vim.treatment import Treatment, read_treatment, take_treatment
from vim.two_phase import TwoPhase, read_observed, read_strata, weigh

_FEW_EVENTS = 60
_FEW_UNITS = 150
_AUTO_REPEATS = 3
_MOST_REPEATS = 1000


@dataclass(frozen=True, kw_only=True)
class Options:
    """The arguments that every analysis takes; :func:`vim.importance` describes them."""

    measure: Any = None
    learner: Any = None
    clusters: Any = None
    sample_weight: Any = None
    sampling: TwoPhase | None = None
    event_learner: Any = None
    censoring_learner: Any = None
    cv: Any = 5
    repeats: int | str = "auto"
    inference: str = "guarded"
    n_jobs: int | None = -1
    random_state: Any = 0
    cache: Any = None
    outcome_type: str | None = None
    positive: Any = None
    categorical: Any = None

    def __post_init__(self) -> None:
        if self.inference not in INFERENCES:
            raise ValueError(
                f"inference must be one of {listed(INFERENCES)}, not {self.inference!r}."
            )
        if not isinstance(self.sampling, TwoPhase | None):
            raise TypeError("sampling must be a vim.TwoPhase, such as vim.TwoPhase(observed).")
        if isinstance(self.cv, Iterator):  # The folds may be drawn more than once.
            object.__setattr__(self, "cv", list(self.cv))
        repeats = self.repeats
        if repeats != "auto" and not (
            isinstance(repeats, Integral) and 1 <= int(repeats) <= _MOST_REPEATS
        ):
            raise ValueError(
                f"repeats must be 'auto' or from 1 to {_MOST_REPEATS}, not {repeats!r}."
            )
        # An ensemble's own settings hold wherever the analysis has none.
        for name in ("random_state", "n_jobs", "cache") if self._ensembles else ():
            if getattr(self, name) == getattr(Options, name):
                object.__setattr__(self, name, getattr(self._ensembles[0], name))

    @property
    def _ensembles(self) -> list[SuperLearner]:
        given = (self.learner, self.event_learner, self.censoring_learner)
        return [one for one in given if isinstance(one, SuperLearner)]

    @property
    def categorical_columns(self) -> list[Any]:
        """Those of the analysis and of its ensembles."""
        given = [self.categorical, *(one.categorical for one in self._ensembles)]
        lists = [[own] if np.isscalar(own) else own for own in given if own is not None]
        return [column for own in lists for column in own]

    def recipe(self, family: Family) -> Recipe:
        learner = None if isinstance(self.learner, SuperLearnerSurvival) else self.learner
        if isinstance(learner, SuperLearner):
            return learner.recipe(family)
        learners = "default" if learner is None else learner
        return Recipe(read_library(learners), make_method(None, family))

    @property
    def curve_learners(self) -> tuple[Any, Any]:
        """For the event and the censoring curve. A survival ensemble as ``learner`` names both."""
        event, censoring = self.event_learner, self.censoring_learner
        if isinstance(self.learner, SuperLearnerSurvival):
            event = self.learner if event is None else event
            censoring = self.learner.censoring_learners if censoring is None else censoring
        return event, censoring


@dataclass(frozen=True)
class Period:
    """Rows that are fitted and scored apart from the rest, and the keys of their results."""

    rows: Array
    keys: dict[str, Hashable] = field(default_factory=dict)

    @property
    def where(self) -> str:
        return "".join(f" at {key} {value}" for key, value in self.keys.items())


@dataclass(frozen=True)
class Study:
    """``horizons`` holds the data and measures of each part: one, unless there are horizons."""

    data: Data
    measures: dict[str, Measure]
    options: Options
    runtime: Runtime
    seed: int
    periods: list[Period]
    treatment: Treatment | None
    horizons: tuple[tuple[Data, dict[str, Measure]], ...]

    @property
    def parts(self) -> list["Study"]:
        """The studies that have folds of their own, so that none depends on the others."""
        return [replace(self, data=data, measures=own) for data, own in self.horizons]

    def within(self, period: Period) -> Data:
        """The data with no weight outside the period."""
        return self.data.only(period.rows)


def take_columns(X: Any, **arguments: Any) -> tuple[Any, dict[str, Any]]:
    """An argument that names a column of X becomes that column, which is then no feature."""
    X = as_pandas(X)
    named = {key: value for key, value in arguments.items() if isinstance(value, str)}
    if not named or not isinstance(X, pd.DataFrame):
        return X, arguments
    Schema(tuple(X.columns)).locate(named.values())
    return X.drop(columns=list(set(named.values()))), arguments | {
        k: X[name] for k, name in named.items()
    }


def read_study(X: Any, y: Any, options: Options, time: Any = None) -> Study:
    """Validate everything. A trajectory's ``time`` may bear on which rows are observed."""
    design, rule = options.sampling or TwoPhase(None), _treatment_rule(options.measure)
    X, treatment = take_treatment(X, rule and rule.treatment)
    X, given = take_columns(
        X,
        y=y,
        clusters=options.clusters,
        sample_weight=options.sample_weight,
        observed=design.observed,
        probability=design.probability,
        strata=design.strata,
        propensity=rule and rule.propensity,
    )
    y = given["y"]
    rows = RowReader.like(
        len(X) if isinstance(X, list | tuple) else (*np.shape(X), 0)[0], X, *given.values()
    )
    observed = None if options.sampling is None else read_observed(given["observed"], rows)
    data = _read_data(X, given, options, observed)
    live = (data.weight > 0) & (True if observed is None else observed)
    measures = read_measures(options.measure, data.outcome.family)
    require_event(measures, data.outcome)
    parts = [(data, measures)]
    if data.outcome.family.kind == "censored":
        measures = _with_horizons(data, measures, live, options)
        parts = _by_horizon(data, measures, live)
    elif any(learner is not None for learner in options.curve_learners):
        raise ValueError(
            f"Survival learners are for a censored outcome, but {data.outcome.name} is "
            f"{data.outcome.family.kind}. Pass censored(time, event) as y, or leave them out."
        )
    arms = None if rule is None else read_treatment(treatment, given["propensity"], rows, live)
    runtime, seed = Runtime(options.n_jobs, options.cache), as_seed(options.random_state)
    if observed is not None:
        strata = None if design.strata is None else read_strata(given["strata"], rows, observed)
        named = (("treatment", treatment), ("time", time))
        others = [rows.read(own, name).rename(name) for name, own in named if own is not None]
        for place, (part, own) in enumerate(parts):
            columns = [*outcome_columns(part, y, rows), *others]
            known = phase_one(part, observed, strata, design.auxiliary, columns, rows)
            parts[place] = weigh(part, given["probability"], known, rows, seed, runtime), own
    periods = [Period(np.arange(len(data)))]
    return Study(parts[0][0], measures, options, runtime, seed, periods, arms, tuple(parts))


def _read_data(X: Any, given: dict[str, Any], options: Options, observed: Array | None) -> Data:
    kind, learner = options.outcome_type, options.learner
    regressor = learner if isinstance(learner, SuperLearnerRegressor) else None
    if kind is None and regressor is not None and regressor.kind == "count":
        kind = "count"
    if kind is None and not is_censored(given["y"]):
        classes = "classes" if isinstance(learner, SuperLearnerClassifier) else None
        kind = classes if options.positive is None else "binary"
    data = read_data(
        X,
        *(given[name] for name in ("y", "sample_weight", "clusters")),
        outcome_type=kind,
        categorical=options.categorical_columns or None,
        needed=observed,
    )
    outcome = data.outcome.with_event(options.positive)
    if regressor is not None and regressor.bounds is not None:
        if is_censored(given["y"]):
            raise ValueError("The horizon bounds a censored outcome. Leave out bounds.")
        outcome = outcome.within(regressor.bounds, slice(None) if observed is None else observed)
    # Outside learners' penalties depend on the weights' scale, so fix it.
    weight = data.weight / data.weight.max()
    return replace(data, outcome=outcome, weight=weight / weight[weight > 0].mean())


def _treatment_rule(measure: Any) -> AverageValue | None:
    asked = measure if isinstance(measure, list | tuple) else [measure]
    return next((one for one in asked if isinstance(one, AverageValue)), None)


def _with_horizons(
    data: Data, measures: dict[str, Measure], live: Array, options: Options
) -> dict[str, Measure]:
    """Refuse what importance cannot do with a censored outcome, and settle the horizons."""
    assert isinstance(data.outcome, Censored)
    if (data.outcome.values[:, 2] > 0).any():
        raise ValueError(
            "Importance does not allow for delayed entry. Analyse the rows at risk at a common "
            "landmark time, measuring time from there."
        )
    if any(isinstance(measure, IntegratedBrier) for measure in measures.values()):
        raise ValueError(
            "The integrated Brier score is for benchmark. Use Brier(horizon=[...]) at several "
            "times, or RestrictedMSE."
        )
    if predicts_curves(options.learner):
        raise ValueError(
            "learner regresses the outcome, completed for censoring, on each feature set, so it "
            "must be a regressor. Pass survival learners as event_learner and censoring_learner."
        )
    return settle_horizons(measures, data.only(np.flatnonzero(live)))


def _by_horizon(
    data: Data, measures: dict[str, Measure], live: Array
) -> list[tuple[Data, dict[str, Measure]]]:
    """Folds need events by the horizon. Only a risk needs rows without one as well."""
    assert isinstance(data.outcome, Censored)
    parts: dict[tuple[float, bool], dict[str, Measure]] = {}
    for label, measure in measures.items():
        assert isinstance(measure, AtHorizon)
        for horizon in measure.horizons:
            scarce = data.outcome.at(horizon).strata()[live].mean() < 0.5
            own = parts.setdefault((horizon, bool(scarce or measure.target == "risk")), {})
            own[label] = replace(measure, horizon=horizon)
    return [(replace(data, outcome=data.outcome.at(*key)), own) for key, own in parts.items()]


@dataclass(frozen=True)
class Draws:
    """Halves of the clusters, fixed so that pooled splits stay independent, and several folds."""

    half: Array
    splits: list[Splits]


def draw_folds(study: Study) -> Draws:
    data, options = study.data, study.options
    strata = data.outcome.strata().copy()
    classes = strata.max() + 1
    if study.treatment is not None:
        strata += classes * study.treatment.arm.strata()
    kinds = strata.max() + 1
    for number, period in enumerate(study.periods):
        strata[period.rows] += number * kinds
    drawn = options.cv is None or is_count(options.cv)
    if not drawn and options.repeats not in ("auto", 1):
        raise ValueError(
            "repeats draws new folds, so cv must be a number of folds, not given splits."
        )
    rng = random_stream(study.seed)
    half = deal(2, np.where(data.weight > 0, strata, strata.max() + 1 + strata), data.units, rng)
    repeats = _repeats(study) if drawn else 1
    splits = [make_splits(data, options.cv, rng, strata, half)]
    require_room(repeats * len(splits[0]), len(data), "Use fewer folds or repeats.")
    splits += [make_splits(data, options.cv, rng, strata, half) for _ in range(1, repeats)]

    validated = np.concatenate([test for _, test in splits[0]])
    if len(np.unique(validated)) < len(validated):
        raise ValueError(
            "cv validates some rows more than once, which would count them twice. "
            "Use a number of folds, with repeats for several draws."
        )
    for period in study.periods:
        each, purpose = (
            (2, "sample splitting") if options.inference == "split" else (1, "the analysis")
        )
        each *= 1 if classes > 1 else 2
        require_spread(study.within(period), splits[0], purpose, each, period.where, not drawn)
        if study.treatment is not None:
            arms = replace(study.within(period), outcome=study.treatment.arm)
            require_spread(arms, splits[0], "comparing the arms", 2, period.where, not drawn)
    return Draws(half, splits)


def fewest_of_a_kind(data: Data) -> tuple[int, int]:
    """The stratum with the fewest independent units, and their number."""
    live = data.weight > 0
    counts = stratum_units(data.outcome.strata()[live], data.units[live])
    return int(counts.argmin()), int(counts.min())


def _repeats(study: Study) -> int:
    if study.options.repeats != "auto":
        return int(study.options.repeats)
    for period in study.periods:
        data = study.within(period)
        few_events = data.outcome.strata().any() and fewest_of_a_kind(data)[1] < _FEW_EVENTS
        if few_events or np.count_nonzero(data.weight) < _FEW_UNITS:
            return _AUTO_REPEATS
    return 1
