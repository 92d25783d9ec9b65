"""Out-of-fold predictions of a whole ensemble, on shared folds or fully nested."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, islice
from typing import Any, Self

import numpy as np

from superlearner.crossfit.failures import require_survivor
from superlearner.crossfit.fitted import FittedEnsemble
from superlearner.crossfit.tasks import Fitted, Job, Runtime, Split, crossfit, first_failures
from superlearner.data.arrays import Array, Columns, random_stream
from superlearner.data.folds import Splits, is_count, make_splits, require_room
from superlearner.data.outcome import Family
from superlearner.data.record import Data
from superlearner.learners.base import Model
from superlearner.learners.libraries import Library, candidate_names, read_library
from superlearner.learners.survival.libraries import read_survival_library
from superlearner.weights.base import Stack, Weighting
from superlearner.weights.names import make_weighting

_SOLVED_CELLS = 2**20


@dataclass(frozen=True)
class EnsembleSpec:
    """A library and the way to weight it.

    ``nesting`` says where a fold's weights come from. None is the other folds' own predictions
    (shared folds). "pairs" nests in full, with the other folds as inner folds, so that the model
    which omits two folds serves both. A count or splitter nests on folds of its own.
    """

    library: Library
    method: Weighting
    nesting: Any = None

    @classmethod
    def of(cls, learners: Any, family: Family, method: str | None = None, cv: Any = None) -> Self:
        """From a library in any form, or from an ensemble, which has a method and folds too."""
        if hasattr(learners, "spec"):
            return learners.spec(family)
        if family.grid is None:
            library = read_library(learners)
        else:
            library = read_survival_library(learners, family.n_causes)
        return cls(library, make_weighting(method, family), cv)

    def fitted(self, models: dict[str, Model], weights: Array) -> FittedEnsemble:
        owners = [name for name, one in self.library.items() for _ in one.candidates(name)]
        return FittedEnsemble(self.method, models, owners, weights)


@dataclass(frozen=True)
class Regressand:
    """What to predict.

    ``by_fold`` and ``weight_by_fold`` hold any built from each split's training rows alone.
    """

    family: Family
    y: Array
    weight: Array
    by_fold: Sequence[Array] | None = None
    weight_by_fold: Sequence[Array] | None = None

    def for_split(self, k: int) -> tuple[Array, Array]:
        """The outcomes and weights that train split ``k``."""
        y = self.y if self.by_fold is None else self.by_fold[k]
        return y, self.weight if self.weight_by_fold is None else self.weight_by_fold[k]

    def validated(self, splits: Splits) -> Array:
        """The outcomes of the validation rows in turn, each built without its own fold."""
        return np.concatenate([self.for_split(k)[0][test] for k, (_, test) in enumerate(splits)])


@dataclass(frozen=True)
class StackingProblem:
    """A target on one draw of the folds. With ``training_rows``, only those rows train each split.

    ``guided`` is as for a :class:`Job`, and ``sets_by_fold`` holds any sets chosen in each split.
    """

    spec: EnsembleSpec
    regressand: Regressand
    splits: Splits
    sets: Sequence[Columns]
    seed: int
    training_rows: Sequence[Array] | None = None
    keep_models: bool = False
    guided: frozenset[int] = frozenset()
    sets_by_fold: Sequence[Sequence[Columns]] | None = None


@dataclass(frozen=True)
class Stacked:
    """One feature set's fits, by split."""

    fits: list[Fitted]
    stacks: Callable[[], Iterator[Stack]]  # Made on demand: each is nearly as big as the fits.
    weights: Array  # (splits, candidates)
    predictions: list[Array]  # (test rows, outputs)
    failures: dict[str, str]
    seconds: Array


@dataclass(frozen=True)
class _Layout:
    """The fits that a problem needs: outer ones first.

    For each split, ``sources`` feed its weights, and ``averaged`` are the inner fits' predictions
    of its test rows, whose mean stands for some learners.
    """

    job: Job
    sources: list[list[tuple[int, slice]]]
    averaged: list[list[tuple[int, slice]]]


def averaged_learners(library: Library, splits: Splits) -> tuple[str, ...]:
    """Those that predict by the mean of these splits' models, which must share the rows evenly."""
    names = tuple(name for name, learner in library.items() if learner.averages_folds())
    return names if names and len(splits) > 2 and _is_partition(splits) else ()


def out_of_fold(
    data: Data, problems: Sequence[StackingProblem], runtime: Runtime
) -> Iterator[tuple[int, int, Stacked]]:
    """Yield (problem, feature set, result) in order, from one flat list of fits."""
    layouts = [_lay_out(data, problem) for problem in problems]
    # Closing stops the workers, and lifts the limit on threads, even if an error is kept around.
    with closing(crossfit(data.table, [layout.job for layout in layouts], runtime)) as fitted:
        for number, (problem, layout) in enumerate(zip(problems, layouts, strict=True)):
            width = len(candidate_names(problem.spec.library)) * problem.regressand.family.outputs
            step = max(1, _SOLVED_CELLS // (width * sum(len(train) for train, _ in problem.splits)))
            for first in range(0, len(problem.sets), step):
                batch = [fits for *_, fits in islice(fitted, min(step, len(problem.sets) - first))]
                for offset, result in enumerate(_stacked(problem, layout, batch)):
                    yield number, first + offset, result
        next(fitted, None)


def _stacked(
    problem: StackingProblem, layout: _Layout, batch: list[list[Fitted]]
) -> Iterator[Stacked]:
    """Weigh the fits of several feature sets, whose small problems are solved together."""
    method, count = problem.spec.method, len(problem.splits)
    failures = [_exclude_failed(fits, problem.spec.library) for fits in batch]
    for fits in batch:
        _average_inner_fits(problem.spec.library, layout, fits)
    stacks = [partial(_stacks, problem, layout, fits) for fits in batch]
    parts = map(method.solve, _bundles(stack for own in stacks for stack in own()))
    solved = np.split(np.concatenate(list(parts)), len(batch))
    for fits, own, weights, failed in zip(batch, stacks, solved, failures, strict=True):
        mixed = [method.combine(fits[k].predictions, weights[k]) for k in range(count)]
        seconds = np.sum([fit.seconds for fit in fits], axis=0)
        yield Stacked(fits[:count], own, weights, mixed, failed, seconds)


def _average_inner_fits(library: Library, layout: _Layout, fits: list[Fitted]) -> None:
    own = [one.averages_folds() for name, one in library.items() for _ in one.candidates(name)]
    for outer, inner in zip(fits, layout.averaged, strict=False):
        if inner:
            parts = [fits[fit].predictions[rows][:, own] for fit, rows in inner]
            outer.predictions[:, own] = np.mean(parts, axis=0)


def _bundles(stacks: Iterator[Stack]) -> Iterator[list[Stack]]:
    for first in stacks:
        yield [first, *islice(stacks, 4 * _SOLVED_CELLS // first.predictions.size)]


def _exclude_failed(fits: list[Fitted], library: Library) -> dict[str, str]:
    """A learner that failed in any fold is out in all of them."""
    failures = first_failures(fits)
    require_survivor(failures, library)
    if failures:
        failed = [name in failures for name in candidate_names(library)]
        for fit in fits:
            fit.predictions[:, failed] = np.nan
    return failures


def _stacks(problem: StackingProblem, layout: _Layout, fits: list[Fitted]) -> Iterator[Stack]:
    for k, sources in enumerate(layout.sources):
        rows = np.concatenate([layout.job.splits[fit].test[part] for fit, part in sources])
        predictions = np.concatenate([fits[fit].predictions[part] for fit, part in sources])
        y, weight = problem.regressand.for_split(k)
        yield Stack(predictions, y[rows], weight[rows])


def _lay_out(data: Data, problem: StackingProblem) -> _Layout:
    regressand, outer, nesting = problem.regressand, problem.splits, problem.spec.nesting
    splits: list[Split] = []
    sets: list[Sequence[Columns]] = []

    def add(train: Array, test: Array, k: int) -> int:
        # Nesting multiplies the folds, but the usual five by five must suit any table.
        require_room(len(splits) // 2, len(data), "Use fewer folds, as they are nested here.")
        if (
            problem.training_rows is not None
            and regressand.weight[train[problem.training_rows[k][train]]].any()
        ):
            train = train[problem.training_rows[k][train]]
        splits.append(Split.of(train, test, *regressand.for_split(k), data, problem.seed + k))
        sets.append(problem.sets if problem.sets_by_fold is None else problem.sets_by_fold[k])
        return len(splits) - 1

    for k, (train, test) in enumerate(outer):
        add(train, test, k)
    everything, count = slice(None), len(outer)
    sources: list[list[tuple[int, slice]]] = [[] for _ in outer]
    averaged: list[list[tuple[int, slice]]] = [[] for _ in outer]
    library = problem.spec.library
    # Nested fits stand for the whole of ``fit``, so they are averaged as its folds are.
    may_average = nesting is not None and not problem.keep_models
    may_average &= any(learner.averages_folds() for learner in library.values())
    if len(candidate_names(library)) == 1 and not may_average:
        sources = [[(k, slice(0, 1))] for k in range(count)]  # A lone learner needs no weights.
    elif nesting is None and _is_partition(outer):
        sources = [[(j, everything) for j in range(count) if j != k] for k in range(count)]
    elif _is_pairs(nesting) and count > 2 and _is_partition(outer) and regressand.by_fold is None:
        for j, k in combinations(range(count), 2):
            first, second = outer[j][1], outer[k][1]
            train = np.setdiff1d(outer[j][0], second, assume_unique=True)
            fit = add(train, np.concatenate([first, second]), j)
            sources[k].append((fit, slice(0, len(first))))
            sources[j].append((fit, slice(len(first), None)))
            if may_average and count > 3:
                averaged[j].append(sources[k][-1])
                averaged[k].append(sources[j][-1])
    else:
        for k, (train, test) in enumerate(outer):
            inner = _inner_splits(data, train, nesting, problem.seed + k)
            also = test if may_average and averaged_learners(library, inner) else test[:0]
            for inner_train, inner_test in inner:
                fit = add(train[inner_train], np.r_[train[inner_test], also], k)
                sources[k].append((fit, slice(len(inner_test))))
                if len(also):
                    averaged[k].append((fit, slice(len(inner_test), None)))
    kept = tuple(library) if problem.keep_models else ()
    job = Job(library, regressand.family, splits, problem.sets, kept, problem.guided, sets)
    return _Layout(job, sources, averaged)


def _is_pairs(nesting: Any) -> bool:
    return isinstance(nesting, str) and nesting == "pairs"


def _is_partition(splits: Splits) -> bool:
    """Whether each split trains on exactly the rows that the others validate."""
    rows = np.sort(np.concatenate([test for _, test in splits]))
    return len(splits) > 1 and all(
        np.array_equal(np.sort(np.concatenate(split)), rows) for split in splits
    )


def _inner_splits(data: Data, rows: Array, nesting: Any, seed: int) -> Splits:
    clusters, copies = (
        None if codes is None else np.unique(codes[rows], return_inverse=True)[1]
        for codes in (data.clusters, data.copies)
    )
    outcome = replace(data.outcome, values=data.outcome.values[rows])
    if nesting is None or _is_pairs(nesting):
        nesting = None
    elif not is_count(nesting) and not hasattr(nesting, "split"):
        raise ValueError(
            "A list of splits describes one table, so it cannot be nested inside other folds. "
            "Give the Super Learner a number of folds or a splitter as its cv."
        )
    # Only a splitter looks at the features.
    table = data.table.take(rows) if hasattr(nesting, "split") else data.table
    strata, exposure = (None if own is None else own[rows] for own in (data.strata, data.exposure))
    inner = Data(table, outcome, data.weight[rows], clusters, copies, strata, exposure)
    return make_splits(inner, nesting, random_stream(seed))
