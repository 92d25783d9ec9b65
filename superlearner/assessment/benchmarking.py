"""Honest outer cross-validation of every learner, the discrete choice and the ensemble."""

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from superlearner.assessment.result import ENSEMBLES, Benchmark, Entry
from superlearner.crossfit.failures import LearnerWarning, report_failures, report_ignored_weights
from superlearner.crossfit.nuisance import CrossFitting
from superlearner.crossfit.stacking import Regressand, Stacked, StackingProblem, out_of_fold
from superlearner.crossfit.tasks import Runtime
from superlearner.data.arrays import Array, listed, random_stream
from superlearner.data.folds import Splits, as_seed, make_splits, require_spread, validated_rows
from superlearner.data.inputs import Features, Folds, Values
from superlearner.data.record import Data
from superlearner.learners.libraries import candidate_names
from superlearner.measures.base import Measure, Sample
from superlearner.measures.estimate import Estimate
from superlearner.measures.intervals import degrees_of_freedom
from superlearner.measures.names import Measures, read_measures, require_event
from superlearner.targets.base import Scoring, Target
from superlearner.targets.choice import Nuisance, divide, make_targets, plotted_measure

_PLOTTED = "plotted outcome"


def benchmark(
    model: BaseEstimator | Mapping[Hashable, BaseEstimator],
    X: Features,
    y: Values,
    measure: Measures | None = None,
    cv: Folds = 5,
    groups: Values | None = None,
    sample_weight: Values | None = None,
    positive: Hashable | None = None,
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

    Examples
    --------
    >>> from superlearner import SuperLearnerRegressor
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(500, 2))
    >>> result = benchmark(SuperLearnerRegressor("fast"), X, 2 * X[:, 0] + rng.normal(size=500))
    >>> result.to_frame()["estimate"].round(1).tolist()[-1]
    0.8

    References
    ----------
    van der Laan, Polley and Hubbard (2007). Super Learner. Statistical Applications in Genetics
    and Molecular Biology 6, 25.
    """
    models: dict[Hashable, Any] = dict(model) if isinstance(model, Mapping) else {None: model}
    if not models or not all(hasattr(one, "spec") for one in models.values()):
        raise TypeError(
            "benchmark takes a Super Learner or a dict of them. To assess other estimators, "
            "list them as its learners."
        )
    first = next(iter(models.values()))
    tables = [one.read(X, y, sample_weight, groups) for one in models.values()]
    tables = [replace(own, outcome=own.outcome.with_event(positive)) for own in tables]
    data, seed = tables[0], as_seed(first.random_state)
    family, live = data.outcome.family, data.weight > 0
    if any(own.outcome.family.has_classes != family.has_classes for own in tables):
        raise ValueError("Some models are classifiers and some are not. Compare one kind.")
    measures = read_measures(measure, family)
    require_event(measures, data.outcome)
    splits = make_splits(data, cv, random_stream(seed))
    splits = [(train, test[live[test]]) for train, test in splits if live[test].any()]
    if family.kind == "binary":
        require_spread(data, splits, "a benchmark", given=True)
    problems = [_problem(*pair, splits) for pair in zip(models.values(), tables, strict=True)]

    scorer = _Scorer(CrossFitting(data, splits, seed, Runtime(first.n_jobs, first.cache)), measures)
    entries, failures = [], {}
    messages = [m for target in scorer.targets for m in target.warnings + target.learner_warnings]
    for (name, one), own, problem in zip(models.items(), tables, problems, strict=True):
        ((*_, stacked),) = out_of_fold(own, [problem], Runtime(one.n_jobs, one.cache))
        messages += report_ignored_weights(problem.spec.library) if data.weighted else []
        for learner, prediction, weight, seconds in _contenders(problem, stacked):
            failed = learner in stacked.failures
            estimates = {} if failed else scorer.estimates(prediction)
            entries.append(
                Entry(name, learner, scorer.plotted(prediction), weight, seconds, estimates)
            )
            if failed:
                failures[entries[-1].name] = stacked.failures[learner]
    for message in dict.fromkeys(messages + report_failures(failures)):
        warnings.warn(message, LearnerWarning, stacklevel=2)
    df = degrees_of_freedom(data.groups, data.weight)
    notes = dict.fromkeys(note for target in scorer.targets for note in target.notes)
    description = "\n".join([_description(data, len(splits), df), *notes])
    return Benchmark(
        entries, scorer.measures, scorer.sample, data.outcome.classes, df, description, failures
    )


def _problem(model: Any, data: Data, splits: Splits) -> StackingProblem:
    spec = model.spec(data.outcome.family)
    if set(ENSEMBLES) & set(candidate_names(spec.library)):
        raise ValueError(f"The names {listed(ENSEMBLES)} are the ensembles'. Rename the learner.")
    spec = replace(spec, nesting="pairs" if spec.nesting is None else spec.nesting)
    regressand = Regressand(data.outcome.family, data.outcome.values, data.weight)
    return StackingProblem(
        spec, regressand, splits, [data.table.all_columns], as_seed(model.random_state)
    )


class _Scorer:
    """Scores out-of-fold predictions of the whole outcome by each measure, at each horizon."""

    def __init__(self, fitting: CrossFitting, measures: dict[str, Measure]) -> None:
        data, (self._rows, fold) = fitting.data, validated_rows(fitting.splits)
        self._units = data.units[self._rows]
        measures, parts = divide(data, measures)
        outcome, first = parts[0]
        parts[0] = outcome, first | {_PLOTTED: plotted_measure(first)}
        self.targets = [one for _, own in parts for one in make_targets(fitting, own, Nuisance())]
        self._scorings: dict[str, tuple[Target, Scoring, Sample]] = {}
        found = [(target, scoring) for target in self.targets for scoring in target.scorings()]
        for target, scoring in sorted(found, key=lambda pair: pair[1].place(measures)):
            several = len(getattr(measures.get(scoring.label), "horizons", ())) > 1
            label = f"{scoring.label} at {scoring.keys['horizon']:g}" if several else scoring.label
            sample = Sample.of(scoring.y[self._rows], data.weight[self._rows], fold, scoring.family)
            self._scorings[label] = target, scoring, sample
        self._plotted, _, self.sample = self._scorings.pop(_PLOTTED)
        self.measures = {
            label: scoring.measure for label, (_, scoring, _) in self._scorings.items()
        }

    def plotted(self, prediction: Array) -> Array:
        return self._plotted.summarise(self._rows, prediction)

    def estimates(self, prediction: Array) -> dict[str, Estimate]:
        estimates = {}
        for label, (target, scoring, sample) in self._scorings.items():
            summary = scoring.sign * target.summarise(self._rows, prediction)
            estimates[label] = scoring.measure.evaluate(sample, summary).by_unit(self._units, 1)
        return estimates


def _contenders(
    problem: StackingProblem, stacked: Stacked
) -> list[tuple[str, Array, float, float]]:
    """Name, out-of-fold predictions, weight and seconds."""
    predictions = np.concatenate([fit.predictions for fit in stacked.fits])
    seconds = np.sum([fit.seconds for fit in stacked.fits], axis=0)
    names, weights = candidate_names(problem.spec.library), stacked.weights.mean(axis=0)
    contenders = list(zip(names, predictions.transpose(1, 0, 2), weights, seconds, strict=True))
    best = np.zeros(len(stacked.fits), np.intp)
    if len(names) > 1:
        best = problem.spec.method.best(list(stacked.stacks())).argmax(axis=1)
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
