"""The validated input of an analysis, and its draws of the folds."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from superlearner.core.arrays import Array, listed
from superlearner.core.crossfit import Runtime
from superlearner.core.data import Data, read_data
from superlearner.core.folds import (
    Splits,
    as_seed,
    deal,
    is_count,
    make_splits,
    require_spread,
    stratum_units,
)
from superlearner.core.outcome import Family
from superlearner.core.stacking import Recipe
from superlearner.core.table import Schema, as_pandas
from superlearner.core.weights import make_method
from superlearner.ensemble import SuperLearner
from superlearner.learners.libraries import read_library
from superlearner.measures import Measure
from superlearner.measures.names import read_measures
from vim.contrast import INFERENCES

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
        repeats = self.repeats
        if repeats != "auto" and not (
            isinstance(repeats, Integral) and 1 <= int(repeats) <= _MOST_REPEATS
        ):
            raise ValueError(
                f"repeats must be 'auto' or from 1 to {_MOST_REPEATS}, not {repeats!r}."
            )

    def recipe(self, family: Family) -> Recipe:
        if isinstance(self.learner, SuperLearner):
            return self.learner.recipe(family)
        learners = "default" if self.learner is None else self.learner
        return Recipe(read_library(learners), make_method(None, family))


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
    data: Data
    measures: dict[str, Measure]
    options: Options
    runtime: Runtime
    seed: int
    periods: list[Period]

    def within(self, period: Period) -> Data:
        """The data with no weight outside the period."""
        weight = np.zeros(len(self.data))
        weight[period.rows] = self.data.weight[period.rows]
        return replace(self.data, weight=weight)


def take_columns(X: Any, **arguments: Any) -> tuple[Any, dict[str, Any]]:
    """An argument that names a column of X becomes that column, which is then no feature."""
    X = as_pandas(X)
    named = {key: value for key, value in arguments.items() if isinstance(value, str)}
    if not named or not isinstance(X, pd.DataFrame):
        return X, arguments
    Schema(tuple(X.columns), {}, True).locate(named.values())
    return X.drop(columns=list(named.values())), arguments | {
        k: X[name] for k, name in named.items()
    }


def read_study(X: Any, y: Any, options: Options) -> Study:
    X, given = take_columns(X, y=y, clusters=options.clusters, sample_weight=options.sample_weight)
    kind = options.outcome_type
    if kind is None and getattr(options.learner, "outcome_type", None) == "count":
        kind = "count"
    data = read_data(
        X, **given, outcome_type=kind, positive=options.positive, categorical=options.categorical
    )
    # Outside learners' penalties depend on the weights' scale, so fix it.
    weight = data.weight / data.weight.max()
    data = replace(data, weight=weight / weight[weight > 0].mean())
    measures = read_measures(options.measure, data.outcome.family)
    runtime = Runtime(options.n_jobs, options.cache)
    return Study(
        data,
        measures,
        options,
        runtime,
        as_seed(options.random_state),
        [Period(np.arange(len(data)))],
    )


@dataclass(frozen=True)
class Draws:
    """Halves of the clusters, fixed so that pooled splits stay independent, and several folds."""

    half: Array
    splits: list[Splits]


def draw_folds(study: Study) -> Draws:
    data, options = study.data, study.options
    strata = data.outcome.strata().copy()
    kinds = strata.max() + 1
    for number, period in enumerate(study.periods):
        strata[period.rows] += number * kinds
    drawn = options.cv is None or is_count(options.cv)
    if not drawn and options.repeats not in ("auto", 1):
        raise ValueError(
            "repeats draws new folds, so cv must be a number of folds, not given splits."
        )
    rng = np.random.default_rng(study.seed)
    half = deal(2, np.where(data.weight > 0, strata, strata.max() + 1 + strata), data.units, rng)
    repeats = _repeats(study) if drawn else 1
    splits = [make_splits(data, options.cv, rng, strata, half) for _ in range(repeats)]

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
        each *= 1 if kinds > 1 else 2
        require_spread(study.within(period), len(splits[0]), purpose, each, period.where)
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
