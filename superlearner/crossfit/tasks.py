"""The one cross-fitter: seeds, failures, progress, caching and workers are handled here alone."""

import sys
import warnings
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import islice
from math import ceil
from time import perf_counter
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from superlearner.crossfit.cache import Cache, fingerprint, identity
from superlearner.crossfit.workers import Task, check_jobs, one_thread, run_tasks, standing_workers
from superlearner.data.arrays import Array, Columns
from superlearner.data.outcome import Family
from superlearner.data.record import Data
from superlearner.data.table import Table
from superlearner.learners.base import Model, SettingError
from superlearner.learners.libraries import Library, candidate_names
from superlearner.learners.progress import step
from superlearner.learners.training import Rows, Training

_MOST_SETS = 64  # Per task: enough to share a fold's encoding, few enough to show progress.
_HELD_CELLS = 12_000_000
_LARGE_ROWS, _LARGE_CELLS = 4_000, 10_000_000
_LONG_FITS, _LONG_ROWS = 20_000, 3_000_000


@dataclass(frozen=True)
class Runtime:
    """How to run; none of it changes a result."""

    n_jobs: int | None = -1
    cache: Any = None

    def __post_init__(self) -> None:
        check_jobs(self.n_jobs)
        if self.cache is not None:
            Cache(self.cache)


@dataclass(frozen=True)
class Split:
    """Rows to train on, with their outcomes, and rows to predict, without theirs."""

    train: Array
    test: Array
    y: Array
    weight: Array
    clusters: Array | None
    copies: Array | None
    seed: int

    @classmethod
    def of(cls, train: Array, test: Array, y: Array, weight: Array, data: Data, seed: int) -> Split:
        """Cut a split from arrays that cover the whole table."""
        train = train[weight[train] > 0]
        clusters, copies = (None if c is None else c[train] for c in (data.clusters, data.copies))
        return cls(train, test, y[train], weight[train], clusters, copies, seed % 2**31)

    def training(self, table: Table, family: Family) -> Training:
        rows = self.train, self.y, self.weight, self.clusters
        return Training(table, *rows, family, self.seed, copies=self.copies)


@dataclass(frozen=True)
class Job:
    """A library, to be fitted on each feature set in each split.

    The sets at the positions in ``guided`` may start from the model of all the columns. Only
    the learners named in ``kept`` send back their models. With ``sets_by_split``, each split has
    its own columns in each set's place.
    """

    library: Library
    family: Family
    splits: Sequence[Split]
    sets: Sequence[Columns]
    kept: tuple[str, ...] = ()
    guided: frozenset[int] = frozenset()
    sets_by_split: Sequence[Sequence[Columns]] | None = None


@dataclass
class Fitted:
    """A library after one fit. A failed learner's predictions are NaN."""

    predictions: Array  # (test rows, candidates, outputs)
    seconds: Array  # per candidate
    failures: dict[str, str] = field(default_factory=dict)  # by candidate
    models: dict[str, Model] = field(default_factory=dict)  # by learner


def first_failures(fits: Sequence[Fitted]) -> dict[str, str]:
    """Each failed candidate's cause, from the first split in which it failed."""
    return {name: cause for fit in reversed(fits) for name, cause in fit.failures.items()}


def crossfit(
    table: Table, jobs: Sequence[Job], runtime: Runtime
) -> Generator[tuple[int, int, list[Fitted]]]:
    """Yield (job, feature set, one fit per split), in order, holding only a few sets at a time."""
    cache = None if runtime.cache is None else Cache(runtime.cache)
    data = cache and fingerprint(table.values, table.schema, _types(table))
    salts = [cache and fingerprint(data, identity(job.library)) for job in jobs]
    fewest = ceil(standing_workers(runtime.n_jobs) / sum(len(job.splits) for job in jobs))
    batches = [(k, part) for k, job in enumerate(jobs) for part in _batches(job, table, fewest)]
    tasks = [
        Task(
            _fit_sets,
            (table, split, own, cache, salts[number]),
            len(own.sets) * len(own.library),
        )
        for number, part in batches
        for split, own in _by_split(jobs[number], part)
    ]
    most_rows = max(len(split.train) for job in jobs for split in job.splits)
    large = most_rows >= _LARGE_ROWS or table.values.size >= _LARGE_CELLS
    progress = _progress(
        sum(task.size for task in tasks),
        sum(len(split.train) * len(job.sets) for job in jobs for split in job.splits),
    )
    results = run_tasks(tasks, runtime.n_jobs, large, progress.update)
    unsaved: set[str] = set()
    with one_thread(), progress, closing(results):
        for number, part in batches:
            done = list(islice(results, len(jobs[number].splits)))
            unsaved.update(*(causes for _, causes in done))
            for place in range(len(jobs[number].sets))[part]:
                yield number, place, [fits.pop(0) for fits, _ in done]
        next(results, None)
    for cause in unsaved:
        warnings.warn(
            f"Some fits could not be cached ({cause}). The result is complete, but a rerun will "
            "repeat them.",
            stacklevel=2,
        )


def _by_split(job: Job, part: slice) -> list[tuple[Split, Job]]:
    """Each split, with as much of the job as its task needs."""
    guided = frozenset(place - part.start for place in job.guided)
    bare = replace(job, splits=(), guided=guided, sets_by_split=None)
    sets = job.sets_by_split or [job.sets] * len(job.splits)
    pairs = zip(job.splits, sets, strict=True)
    return [(split, replace(bare, sets=own[part])) for split, own in pairs]


def _progress(fits: int, rows: int) -> tqdm:
    """A bar for long work: at once if it is plainly long. A log file gets few updates."""
    logged = "ipykernel" not in sys.modules and not (sys.stderr and sys.stderr.isatty())
    delay = 0 if fits > _LONG_FITS or rows > _LONG_ROWS else 30 if logged else 2
    pace = 30 if logged else 0.2
    return tqdm(total=fits, unit=" fits", delay=delay, mininterval=pace, leave=False, smoothing=0)


def _types(table: Table) -> list[str]:
    return [] if table.frame is None else [str(dtype) for dtype in table.frame.dtypes]


def _batches(job: Job, table: Table, fewest: int) -> list[slice]:
    """Few tasks, as each repeats the encoding and the full model, but none too big to hold."""
    rows = sum(len(split.test) for split in job.splits)
    cells = max(rows * len(candidate_names(job.library)) * job.family.outputs, 1)
    most = int(np.clip(max(_HELD_CELLS, 2 * table.values.size) // cells, 1, _MOST_SETS))
    size = ceil(len(job.sets) / max(ceil(len(job.sets) / most), fewest))
    return [slice(start, start + size) for start in range(0, len(job.sets), size)]


def _fit_sets(
    table: Table,
    split: Split,
    job: Job,
    cache: Cache | None,
    salt: str | None,
) -> tuple[list[Fitted], set[str]]:
    """One task: a split's encodings are built once and serve all its feature sets."""
    training = split.training(table, job.family)
    rows = Rows(table, split.test, is_validation=True)
    task = cache and fingerprint(salt, split, job.family, job.kept)
    fits, causes = [], set()
    with one_thread():
        for place, columns in enumerate(job.sets):
            training.guided = place in job.guided
            key = fingerprint(task, columns, training.guided) if cache else ""
            fitted = cache.load(key) if cache else None
            if fitted is not None:
                step(len(job.library))
            else:
                fitted = _fit_library(job.library, training, rows, columns, job.kept)
                # A failure may pass, as when memory ran short, so it is tried again next time.
                if cache and not fitted.failures and (cause := cache.store(key, fitted)):
                    causes.add(cause)
            fits.append(fitted)
    return fits, causes


def _fit_library(
    library: Library, training: Training, rows: Rows, columns: Columns, kept: tuple[str, ...]
) -> Fitted:
    count = len(candidate_names(library))
    fitted = Fitted(np.full((len(rows), count, training.family.outputs), np.nan), np.zeros(count))
    trivial = not columns or training.is_constant
    start = 0
    for name, learner in library.items():
        candidates = learner.candidates(name)
        own = slice(start, start + len(candidates))
        start, started = own.stop, perf_counter()
        try:
            model = learner.featureless(training) if trivial else learner.learn(training, columns)
            fitted.predictions[:, own] = checked_predictions(model, rows, training.family)
        except SettingError as error:
            raise SettingError(f"Learner {name!r}: {error}") from None
        except Exception as error:
            cause = " ".join(f"{type(error).__name__}: {error}".split())
            fitted.failures |= dict.fromkeys(candidates, cause[:300])
        else:
            if name in kept:
                fitted.models[name] = model
        fitted.seconds[own] = (perf_counter() - started) / len(candidates)
        step(1)
    return fitted


def checked_predictions(model: Model, rows: Rows, family: Family) -> Array:
    predictions = model.predict(rows)
    if not np.isfinite(predictions).all():
        raise FloatingPointError("its predictions include NaN or infinity")
    return np.minimum(np.maximum(predictions, family.bounds[0]), family.bounds[1])
