"""Honest outer cross-validation of every learner, the discrete choice and the ensemble."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from superlearner import benchmark_plots
from superlearner.core.arrays import Array, listed, random_stream
from superlearner.core.crossfit import Runtime
from superlearner.core.data import Data
from superlearner.core.estimate import Estimate
from superlearner.core.failures import LearnerWarning, report_failures, report_ignored_weights
from superlearner.core.folds import as_seed, make_splits, require_spread
from superlearner.core.intervals import (
    bounded_interval,
    check_level,
    critical_value,
    freedom,
    inflation,
)
from superlearner.core.stacking import Problem, Stacked, Target, out_of_fold
from superlearner.ensemble import SuperLearner
from superlearner.learners.libraries import candidate_names
from superlearner.measures import Measure, Sample
from superlearner.measures.names import read_measures, require_event
from superlearner.nuisance import CrossFitting
from superlearner.survival.judging import CurveJudge

ENSEMBLES = ("discrete", "super_learner")


@dataclass(frozen=True)
class Entry:
    """One contender's out-of-fold predictions, and its estimates unless it failed."""

    library: Any
    learner: str
    prediction: Array
    weight: float
    seconds: float
    estimates: dict[str, Estimate]

    @property
    def name(self) -> str:
        return self.learner if self.library is None else f"{self.library}: {self.learner}"


@dataclass(repr=False)
class Benchmark:
    """The result of :func:`benchmark`.

    Attributes
    ----------
    description : str
    failures : dict
        The cause of each learner's failure.
    """

    entries: list[Entry]
    measures: dict[str, Measure]
    sample: Sample
    classes: Array | None
    df: float
    description: str
    failures: dict[str, str]

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """A row for each learner and measure, with ``library`` if there are several.

        ``weight`` is the mean over outer folds. ``seconds`` is the time of a learner's outer fits,
        and for the two ensembles that of all the fits which they need.
        """
        check_level(level)
        rows = []
        for label, measure in self.measures.items():
            for entry in self.entries:
                estimate = entry.estimates.get(label, Estimate(np.nan, np.array([np.nan])))
                se = estimate.se * inflation(self.df)
                reach = critical_value(level, self.df) * se
                limits = bounded_interval(estimate.value, reach, measure.bounds)
                names = (entry.library, entry.learner, label)
                rows.append((*names, estimate.value, se, *limits, entry.weight, entry.seconds))
        numbers = ["estimate", "se", "ci_low", "ci_high", "weight", "seconds"]
        table = pd.DataFrame(rows, columns=["library", "learner", "measure", *numbers])
        return table.drop(columns="library") if self.entries[0].library is None else table

    def compare(self, a: Any = None, b: Any = None, level: float = 0.95) -> pd.DataFrame:
        """Paired differences, ``a - b``, with two-sided tests.

        Name learners, libraries (for their ensembles) or ``"library: learner"``. By default every
        pair of libraries is compared, or a lone library's ensemble with each of its learners.
        """
        check_level(level)
        ensembles = [entry for entry in self.entries if entry.learner == "super_learner"]
        if a is not None or b is not None:
            pairs = [(self._find(a), self._find(b))]
        elif len(ensembles) > 1:
            pairs = list(combinations(ensembles, 2))
        else:
            pairs = [(ensembles[0], entry) for entry in self.entries[:-1] if entry.estimates]
        rows = []
        for label in self.measures:
            for first, second in pairs:
                difference = first.estimates[label] - second.estimates[label]
                value, se = difference.value, difference.se * inflation(self.df)
                reach = critical_value(level, self.df) * se
                p_value = 2 * stats.t.sf(abs(value) / se, self.df) if se > 1e-9 * abs(value) else 1
                names = (first.name, second.name, label)
                rows.append((*names, value, se, value - reach, value + reach, float(p_value)))
        numbers = ["estimate", "se", "ci_low", "ci_high", "p_value"]
        return pd.DataFrame(rows, columns=["a", "b", "measure", *numbers])

    def _find(self, name: Any) -> Entry:
        usable = {entry.name: entry for entry in self.entries if entry.estimates}
        found = usable.get(name) or usable.get(f"{name}: super_learner")
        if found is None:
            raise ValueError(f"There is no working learner {name!r}. Use {listed(usable, 20)}.")
        return found

    def plot(self, level: float = 0.95, ax: Any = None) -> Any:
        """Each learner's performance with its interval; returns the axes."""
        titles = {label: m.title or label for label, m in self.measures.items()}
        return benchmark_plots.performance(self.to_frame(level), titles, level, ax)

    def plot_roc(self, learners: Any = None, ax: Any = None) -> Any:
        """ROC curves of some ``learners``: by default the ensembles and the best single one."""
        return benchmark_plots.roc(self.sample, self._curves(learners), self.classes, ax)

    def plot_calibration(self, learners: Any = None, bins: int = 10, ax: Any = None) -> Any:
        """Mean outcome against mean prediction, in groups of equal size."""
        return benchmark_plots.calibration(self.sample, self._curves(learners), bins, ax)

    def plot_weights(self, ax: Any = None) -> Any:
        """Each learner's mean weight in the ensemble."""
        weights = {e.name: e.weight for e in self.entries if e.learner not in ENSEMBLES}
        return benchmark_plots.weights(pd.Series(weights), ax)

    def _curves(self, learners: Any) -> dict[str, Array]:
        if learners is not None:
            chosen = [self._find(name) for name in np.atleast_1d(learners)]
        else:
            label = next(iter(self.measures))
            singles = [e for e in self.entries if e.estimates and e.learner not in ENSEMBLES]
            chosen = [entry for entry in self.entries[::-1] if entry.learner in ENSEMBLES]
            chosen.append(max(singles, key=lambda entry: entry.estimates[label].value))
        return {entry.name: entry.prediction for entry in chosen}

    def __repr__(self) -> str:
        table = self.to_frame().to_string(index=False, float_format="{:.4g}".format, na_rep="")
        return "\n".join([self.description, "", table, *report_failures(self.failures)])


def benchmark(
    model: Any,
    X: Any,
    y: Any,
    measure: Any = None,
    cv: Any = 5,
    groups: Any = None,
    sample_weight: Any = None,
    positive: Any = None,
) -> Benchmark:
    """Cross-validate Super Learners, with everything in their libraries, on the same folds.

    No validation outcome reaches a learner or its weight. The other outer folds serve as each
    fold's inner folds, so V folds take V(V + 1)/2 fits of a learner rather than V(V + 1). A model
    with its own ``cv`` is nested on that instead.

    Parameters
    ----------
    model : Super Learner, or dict of them
        The first one's ``random_state`` draws the folds that they share.
    X, y, groups, sample_weight
        As for ``fit``.
    measure : str, Measure or list, optional
        By default R² for a continuous outcome, AUC for a binary one, deviance for multiclass.
    cv : int, splitter or list of splits, default=5
    positive : label, optional
        The event of a binary outcome. A measure such as sensitivity needs it, unless the labels
        are 0 and 1, booleans, or no and yes.

    Returns
    -------
    Benchmark
    """
    models = dict(model) if isinstance(model, Mapping) else {None: model}
    if not models or not all(isinstance(one, SuperLearner) for one in models.values()):
        raise TypeError(
            "benchmark takes a Super Learner or a dict of them. To assess other estimators, "
            "list them as its learners."
        )
    first = next(iter(models.values()))
    tables = [one.read(X, y, sample_weight, groups) for one in models.values()]
    tables = [replace(own, outcome=own.outcome.with_event(positive)) for own in tables]
    data, seed = tables[0], as_seed(first.random_state)
    if any(own.outcome.family.has_classes != data.outcome.family.has_classes for own in tables):
        raise ValueError("Some models are classifiers and some are not. Compare one kind.")
    family, live = data.outcome.family, data.weight > 0
    measures = read_measures(measure, family)
    require_event(measures, data.outcome)
    splits = make_splits(data, cv, random_stream(seed))
    splits = [(train, test[live[test]]) for train, test in splits if live[test].any()]
    if family.kind == "binary":
        require_spread(data, splits, "a benchmark", given=True)

    problems, notes = [], []
    for one, own in zip(models.values(), tables, strict=True):
        recipe = one.recipe(own.outcome.family)
        recipe = replace(recipe, nesting="pairs" if recipe.nesting is None else recipe.nesting)
        if set(ENSEMBLES) & set(candidate_names(recipe.library)):
            raise ValueError(
                f"The names {listed(ENSEMBLES)} are the ensembles'. Rename the learner."
            )
        target = Target(own.outcome.family, own.outcome.values, own.weight)
        own_seed = seed if one is first else as_seed(one.random_state)
        problems.append(Problem(recipe, target, splits, [own.table.all_columns], own_seed))
        notes += report_ignored_weights(recipe.library) * data.weighted

    rows = np.concatenate([test for _, test in splits])
    fold = np.repeat(np.arange(len(splits)), [len(test) for _, test in splits])
    runtime, judge = Runtime(first.n_jobs, first.cache), None
    if family.kind == "censored":
        judge = CurveJudge(measures, CrossFitting(data, splits, seed, runtime), fold)
        measures, sample, notes = dict(judge.measures), judge.sample, notes + judge.warnings
    else:
        sample = Sample.of(data.outcome.values[rows], data.weight[rows], fold, family)

    def score(prediction: Array) -> dict[str, Estimate]:
        if judge is None:
            found = {label: one.evaluate(sample, prediction) for label, one in measures.items()}
        else:
            found = judge.score(prediction)
        return {label: one.by_unit(data.units[rows], 1) for label, one in found.items()}

    entries, failures = [], {}
    for (name, one), own, problem in zip(models.items(), tables, problems, strict=True):
        ((*_, stacked),) = out_of_fold(own, [problem], Runtime(one.n_jobs, one.cache))
        for learner, prediction, weight, seconds in _contenders(problem, stacked):
            own = prediction[:, 0] if family.outputs == 1 else prediction
            failed = learner in stacked.failures
            shown = own if judge is None else judge.risk(own)
            estimates = {} if failed else score(own)
            entries.append(Entry(name, learner, shown, weight, seconds, estimates))
            if failed:
                failures[entries[-1].name] = stacked.failures[learner]
    for note in dict.fromkeys(notes + report_failures(failures)):
        warnings.warn(note, LearnerWarning, stacklevel=2)
    df = freedom(data.groups, data.weight)
    description = "\n".join([_description(data, len(splits), df), *(judge.notes if judge else ())])
    return Benchmark(entries, measures, sample, data.outcome.classes, df, description, failures)


def _contenders(problem: Problem, stacked: Stacked) -> list[tuple[str, Array, float, float]]:
    """Name, out-of-fold predictions, weight and seconds."""
    predictions = np.concatenate([fit.predictions for fit in stacked.fits])
    seconds = np.sum([fit.seconds for fit in stacked.fits], axis=0)
    names, weights = candidate_names(problem.recipe.library), stacked.weights.mean(axis=0)
    contenders = list(zip(names, predictions.transpose(1, 0, 2), weights, seconds, strict=True))
    best = np.zeros(len(stacked.fits), np.intp)
    if len(names) > 1:
        best = problem.recipe.method.best(list(stacked.stacks())).argmax(axis=1)
    chosen = [fit.predictions[:, k] for fit, k in zip(stacked.fits, best, strict=True)]
    return contenders + [
        (name, np.concatenate(parts), np.nan, float(stacked.seconds.sum()))
        for name, parts in zip(ENSEMBLES, (chosen, stacked.predictions), strict=True)
    ]


def _description(data: Data, folds: int, df: float) -> str:
    live = data.weight > 0
    reference = "" if np.isinf(df) else f" (t with {df:.3g} degrees of freedom, for few clusters)"
    return (
        f"{data.describe_rows()}, {data.outcome.describe(live)}; {data.table.shape[1]:,} features; "
        f"{folds}-fold nested cross-validation; 95% intervals{reference}"
    )
