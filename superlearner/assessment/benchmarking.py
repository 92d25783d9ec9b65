"""Honest outer cross-validation of every learner, the discrete choice and the ensemble."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier

from superlearner.assessment.result import MOST_NAMED, Benchmark
from superlearner.assessment.scoring import Entry, Forecast, Scorer
from superlearner.assessment.tables import ENSEMBLES
from superlearner.crossfit.failures import (
    LearnerWarning,
    NoSurvivorError,
    report_failures,
    report_ignored_weights,
)
from superlearner.crossfit.nuisance import CrossFitting
from superlearner.crossfit.stacking import (
    EnsembleSpec,
    Regressand,
    Stacked,
    StackingProblem,
    out_of_fold,
)
from superlearner.crossfit.tasks import Runtime
from superlearner.data.arrays import Array, listed, random_stream
from superlearner.data.censoring import is_censored
from superlearner.data.folds import Splits, as_seed, make_splits, require_spread, validated_rows
from superlearner.data.inputs import Features, Folds, Values
from superlearner.data.record import Data, read_data
from superlearner.data.rows import RowReader, row_labels
from superlearner.data.subgroups import read_subgroups
from superlearner.learners.base import Learner
from superlearner.learners.libraries import candidate_names
from superlearner.learners.outside.inspection import is_estimator
from superlearner.measures.names import Measures, read_measures, require_event
from superlearner.targets.choice import Nuisance, divide


def benchmark(
    model: BaseEstimator | Mapping[Hashable, BaseEstimator],
    X: Features,
    y: Values,
    measure: Measures | None = None,
    cv: Folds = 5,
    groups: Values | None = None,
    sample_weight: Values | None = None,
    positive: Hashable | None = None,
    *,
    strata: Values | None = None,
    exposure: Values | None = None,
    by: Values | None = None,
    horizon: float | Sequence[float] | None = None,
    outcome_type: str | None = None,
) -> Benchmark:
    """Cross-validate models on the same folds, a Super Learner with everything in its library.

    No validation outcome reaches a learner or its weight. The other outer folds serve as each
    fold's inner folds, so V folds take V(V + 1)/2 fits of a learner rather than V(V + 1). A model
    with its own ``cv`` is nested on that instead.

    Parameters
    ----------
    model : estimator, or dict of them
        Super Learners, or any others. The first Super Learner's ``random_state`` draws the folds.
    X, y, groups, sample_weight, strata, exposure
        As for ``fit``.
    measure : str, Measure or list, optional
        By default R² for a continuous outcome, AUC for a binary one, deviance for multiclass
        and for rates.
    cv : int, splitter or list of splits, default=5
    positive : label, optional
        The event of a binary outcome. A measure such as sensitivity needs it, unless the labels
        are 0 and 1, booleans, or no and yes. Of competing risks, the cause to assess.
    by : column or array-like of shape (n_samples,), optional
        Subgroups, within which the shared predictions are scored. A column stays a feature.
    horizon : float or list of floats, optional
        For a censored outcome: the time for each measure that names none.
    outcome_type : {"continuous", "count", "binary", "multiclass"}, optional
        Where no model is a Super Learner, which would say so itself.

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
    if not models or not all(map(is_estimator, models.values())):
        raise TypeError(
            "benchmark takes an estimator, like SuperLearnerRegressor() or Ridge(), or a dict of "
            "them. For predictions that are already made, use validate."
        )
    ensembles = {name: one for name, one in models.items() if hasattr(one, "spec")}
    first = next(iter(ensembles.values()), None)
    if ensembles and outcome_type is not None:
        raise ValueError("A Super Learner has its own outcome_type. Set it there instead.")
    given = X, y, sample_weight, groups
    tables = {name: one.read(*given, strata, exposure) for name, one in ensembles.items()}
    data = next(iter(tables.values()), None) or read_data(
        *given, strata=strata, exposure=exposure, outcome_type=outcome_type or _kind(models, y)
    )
    tables = {name: tables.get(name, data) for name in models}
    tables = {
        k: replace(own, outcome=own.outcome.with_event(positive)) for k, own in tables.items()
    }
    data = replace(data, outcome=data.outcome.with_event(positive))
    family, live = data.outcome.family, data.weight > 0
    if any(own.outcome.family.has_classes != family.has_classes for own in tables.values()):
        raise ValueError("Some models are classifiers and some are not. Compare one kind.")
    measures = read_measures(measure, family, horizon)
    require_event(measures, data.outcome)
    subgroups = None if by is None else read_subgroups(by, X, RowReader.like(len(data), X, y))
    seed, runtime = _settings(first)
    splits = make_splits(data, cv, random_stream(seed))
    splits = [(train, test[live[test]]) for train, test in splits if live[test].any()]
    if family.kind == "binary":
        require_spread(data, splits, "a benchmark", given=True)
    problems = {name: _problem(name, one, tables[name], splits) for name, one in models.items()}

    fitting = CrossFitting(data, splits, seed, runtime)
    scorer = Scorer(
        fitting, *divide(data, measures), *validated_rows(splits), subgroups, Nuisance()
    )
    entries: list[Entry] = []
    failures: dict[str, str] = {}
    messages = []
    for name, problem in problems.items():
        library = name if ensembles else None
        try:
            ((*_, stacked),) = out_of_fold(tables[name], [problem], _settings(models[name])[1])
        except NoSurvivorError as error:
            if name in ensembles or len(failures) == len(models) - 1 and not ensembles:
                raise
            entries.append(Entry(library, str(name), {}, {}))
            failures[str(name)] = next(iter(error.args[0].values()))
            continue
        messages += report_ignored_weights(problem.spec.library) if data.weighted else []
        contenders = _contenders(problem, stacked)
        if name not in ensembles:  # A learner's last candidate is the one that it uses alone.
            _, prediction, _, seconds = contenders[-1 - len(ENSEMBLES)]
            contenders = [(next(iter(problem.spec.library)), prediction, np.nan, seconds)]
        for place, (learner, prediction, weight, seconds) in enumerate(contenders, 1):
            facts = {"is_final": place == len(contenders), "weight": weight, "seconds": seconds}
            entries.append(scorer.entry(library, learner, Forecast(prediction), **facts))
            if learner in stacked.failures:
                failures[entries[-1].name] = stacked.failures[learner]
    for message in dict.fromkeys(scorer.warnings + messages + report_failures(failures)):
        warnings.warn(message, LearnerWarning, stacklevel=2)
    design = f"{data.table.shape[1]:,} features; {len(splits)}-fold nested cross-validation"
    about = [
        f"{'The learners' if name is None else name}: {listed(problem.spec.library, 10**6)}."
        for name, problem in problems.items()
    ]
    about.append(f"Features: {listed(data.table.schema.names, MOST_NAMED)}.")
    result = Benchmark.of(scorer, entries, data, row_labels(X), design, about, seed)
    result.failures, result.warnings = failures, result.warnings + messages
    return result


def _kind(models: dict[Hashable, Any], y: Any) -> str | None:
    """Without a Super Learner to say what the outcome is, the estimators do."""
    outside = [one for one in models.values() if not isinstance(one, Learner)]
    return "classes" if any(map(is_classifier, outside)) and not is_censored(y) else None


def _settings(model: Any) -> tuple[int, Runtime]:
    if not hasattr(model, "spec"):
        return 0, Runtime()
    return as_seed(model.random_state), Runtime(model.n_jobs, model.cache)


def _problem(name: Hashable, model: Any, data: Data, splits: Splits) -> StackingProblem:
    family = data.outcome.family
    if hasattr(model, "spec"):
        spec = model.spec(family)
        if set(ENSEMBLES) & set(candidate_names(spec.library)):
            raise ValueError(
                f"The names {listed(ENSEMBLES)} are the ensembles'. Rename the learner."
            )
    else:
        spec = EnsembleSpec.of([model] if name is None else {str(name): model}, family)
    spec = replace(spec, nesting="pairs" if spec.nesting is None else spec.nesting)
    regressand = Regressand(family, data.outcome.values, data.weight)
    return StackingProblem(spec, regressand, splits, [data.table.all_columns], _settings(model)[0])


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
