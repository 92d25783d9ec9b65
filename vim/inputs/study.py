"""The validated input of an analysis."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from superlearner import SuperLearnerClassifier, SuperLearnerRegressor
from superlearner.engine import (
    Array,
    CrossFitting,
    Data,
    RowReader,
    Runtime,
    Schema,
    Splits,
    Subgroups,
    Target,
    Treatment,
    UnderTreatment,
    Units,
    as_pandas,
    as_seed,
    at_each_horizon,
    beyond_landmark,
    degrees_of_freedom,
    divide,
    is_censored,
    make_targets,
    read_data,
    read_measures,
    read_subgroups,
    read_treatment,
    require_early_follow_up,
    require_event,
    require_regressands,
    take_treatment,
)
from superlearner.measures import Measure
from vim.inputs.options import Options
from vim.inputs.phase_one import outcome_columns, phase_one
from vim.inputs.two_phase import TwoPhase, read_observed, read_strata, weigh


@dataclass(frozen=True, eq=False)
class Period:
    """Rows that are fitted and scored apart from the rest, and the keys of their results."""

    rows: Array
    keys: dict[str, Hashable] = field(default_factory=dict)

    @property
    def where(self) -> str:
        return "".join(f" at {key} {value}" for key, value in self.keys.items())

    def about(self, message: str) -> str:
        return f"Among the rows{self.where}: {message}" if self.keys else message


@dataclass(frozen=True, eq=False)
class Scored:
    """The ``positions`` of a subgroup among the scored rows, and its ``place`` in the result."""

    positions: Array
    place: int = 0
    keys: dict[str, Hashable] = field(default_factory=dict)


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
    subgroups: Subgroups | None = None

    @property
    def parts(self) -> list[Study]:
        """The studies that have folds of their own, so that none depends on the others."""
        return [replace(self, data=data, measures=own) for data, own in self.horizons]

    @cached_property
    def df(self) -> float:
        """The degrees of freedom of the period and subgroup that has fewest."""
        data = self.data
        return min(
            degrees_of_freedom(data.groups, data.only(own).weight, data.strata)
            for period in self.periods
            for own in (period.rows[part.positions] for part in self.scored_parts(period.rows))
        )

    @cached_property
    def units(self) -> Units:
        return Units.of(self.data.units, self.df, self.data.strata)

    def targets(
        self, period: Period, splits: Splits, seed: int, kept: dict[float, Any] | None = None
    ) -> list[Target]:
        data = self.within(period)
        if self.subgroups is not None and data.outcome.family.grid is not None:
            data = replace(data, table=self.subgroups.known_to(data.table))  # For their censoring.
        fitting = CrossFitting(data, splits, seed, self.runtime)
        nuisance = replace(self.options.nuisance, treatment=self.treatment)
        return make_targets(fitting, self.measures, nuisance, kept)

    def with_scorable_subgroups(self, splits_sample: bool) -> Study:
        """Without any subgroup that is too small at some horizon or time."""
        if self.subgroups is None:
            return self
        studies = [
            (data, period.where)
            for period in self.periods
            for data in at_each_horizon(self.within(period), self.measures)
        ]
        return replace(self, subgroups=self.subgroups.scorable(studies, 1 + splits_sample))

    def scored_parts(self, rows: Array) -> list[Scored]:
        """Each subgroup among some scored rows, or else all of them as one part."""
        if self.subgroups is None:
            return [Scored(np.arange(len(rows)))]
        codes, labels = self.subgroups.codes[rows], self.subgroups.labels
        return [
            Scored(np.flatnonzero(codes == code), place, {"subgroup": label})
            for place, (code, label) in enumerate(labels.items())
        ]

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
    taken = {key: X[name] for key, name in named.items()}
    return X.drop(columns=list(set(named.values()))), arguments | taken


def read_study(X: Any, y: Any, options: Options, time: Any = None) -> Study:
    """Validate everything. A trajectory's ``time`` may bear on which rows are observed."""
    design, rule = options.sampling or TwoPhase(None), _treatment_rule(options.measure)
    whole = X
    X, treatment = take_treatment(X, rule and rule.treatment)
    X, given = take_columns(
        X,
        y=y,
        clusters=options.clusters,
        sample_weight=options.sample_weight,
        strata=options.strata,
        exposure=options.exposure,
        observed=design.observed,
        probability=design.probability,
        sampling_strata=design.strata,
        propensity=rule and rule.propensity,
    )
    rows = RowReader.like(
        len(X) if isinstance(X, list | tuple) else (*np.shape(X), 0)[0], X, *given.values()
    )
    observed = None if options.sampling is None else read_observed(given["observed"], rows)
    data, reached = beyond_landmark(_read_data(X, given, options, observed), options.landmark)
    live = (data.weight > 0) & reached & (True if observed is None else observed)
    measures = read_measures(options.measure, data.outcome.family)
    require_event(measures, data.outcome)
    require_regressands(data, measures, options.nuisance)
    measures, outcomes = divide(data.only(np.flatnonzero(live)), measures)
    parts = [(replace(data, outcome=outcome), own) for outcome, own in outcomes]
    arms = None if rule is None else read_treatment(treatment, given["propensity"], rows, live)
    runtime, seed = Runtime(options.n_jobs, options.cache), as_seed(options.random_state)
    if observed is not None:
        strata = (
            None if design.strata is None else read_strata(given["sampling_strata"], rows, observed)
        )
        named = (("treatment", treatment), ("time", time), ("exposure", given["exposure"]))
        others = [rows.read(own, name).rename(name) for name, own in named if own is not None]
        for place, (part, own) in enumerate(parts):
            columns = [*outcome_columns(part.outcome), *others]
            known = phase_one(part, observed, strata, design.auxiliary, columns, rows)
            parts[place] = weigh(part, given["probability"], known, rows, seed, runtime), own
    # Those who did not reach the landmark still count in the design of a two-phase sample.
    parts = [(replace(part, weight=part.weight * reached), own) for part, own in parts]
    require_early_follow_up(parts[0][0], measures)
    periods = [Period(np.arange(len(data)))]
    subgroups = None if options.by is None else read_subgroups(options.by, whole, rows)
    return Study(
        parts[0][0], measures, options, runtime, seed, periods, arms, tuple(parts), subgroups
    )


def _read_data(X: Any, given: dict[str, Any], options: Options, observed: Array | None) -> Data:
    kind, learner = options.outcome_type, options.learner
    regressor = learner if isinstance(learner, SuperLearnerRegressor) else None
    if kind is None and regressor is not None and regressor.kind == "count":
        kind = "count"
    if kind is None and not is_censored(given["y"]):
        classes = options.positive is not None or isinstance(learner, SuperLearnerClassifier)
        kind = "classes" if classes else None
    data = read_data(
        X,
        *(given[name] for name in ("y", "sample_weight", "clusters")),
        strata=given["strata"],
        exposure=given["exposure"],
        outcome_type=kind,
        categorical=options.categorical_columns or None,
        needed=observed,
    )
    outcome = data.outcome.with_event(options.positive)
    if regressor is not None and regressor.bounds is not None:
        outcome = outcome.within(regressor.bounds, slice(None) if observed is None else observed)
    # Outside learners' penalties depend on the weights' scale, so fix it.
    weight = data.weight / data.weight.max()
    return replace(data, outcome=outcome, weight=weight / weight[weight > 0].mean())


def _treatment_rule(measure: Any) -> UnderTreatment | None:
    asked = measure if isinstance(measure, list | tuple) else [measure]
    found = [one for one in asked if isinstance(one, UnderTreatment)]
    for one, part in product(found[1:], ("treatment", "propensity")):
        if not np.array_equal(getattr(one, part), getattr(found[0], part)):
            raise ValueError(f"The measures differ in their {part}. Run an analysis for each.")
    return found[0] if found else None
