"""Where tasks run: on this machine, or on the caller's joblib backend."""

import warnings
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager
from functools import cache
from itertools import islice
from numbers import Integral
from threading import Event
from time import perf_counter
from typing import Any, NamedTuple

from joblib import effective_n_jobs
from joblib.parallel import LokyBackend, SequentialBackend, get_active_backend
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController

from superlearner.learners.progress import REPORT

_ATTEMPTS = 5
_TASKS_EACH = 16
_WORTH_PROCESSES = 5.0  # Seconds of work left; processes take about two to start.
# A process of the caller's own pool cannot end until its idle workers have.
_PROCESSES = {"idle_worker_timeout": 10}


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def one_thread() -> AbstractContextManager[Any]:
    """One BLAS and OpenMP thread a task: no oversubscription, and the same sums for any n_jobs."""
    # A thread that outlives its run must not put back the limit that the caller has since lifted.
    unlimited = [pool["filepath"] for pool in _thread_pools().info() if pool["num_threads"] > 1]
    return _thread_pools().select(filepath=unlimited).limit(limits=1)


def check_jobs(n_jobs: Any) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a number of workers, or -1 for all, not {n_jobs!r}.")


class Task(NamedTuple):
    """``size`` is the number of fits that the work reports through :func:`step`."""

    work: Callable[..., Any]
    arguments: tuple[Any, ...]
    size: int = 1


class _Stopped(BaseException):
    """Ends a task early. It is no ``Exception``, which would count as a learner's failure."""


def _is_nested() -> bool:
    """Inside a parallel search, or another ensemble, the cores are already busy."""
    return bool(get_active_backend()[0].nesting_level) or REPORT.get() is not None


def _has_own_backend() -> bool:
    is_usual = isinstance(get_active_backend()[0], LokyBackend | SequentialBackend)
    return not is_usual and not _is_nested()


def standing_workers(n_jobs: int | None) -> int:
    """How many workers of the caller's own backend, such as a cluster, are waiting for tasks."""
    return effective_n_jobs(n_jobs) if _has_own_backend() else 1


def run_tasks(
    tasks: Sequence[Task], n_jobs: int | None, large: bool, advance: Callable[[int], Any]
) -> Generator[Any]:
    """Yield the tasks' results in order, and tell ``advance`` of their progress.

    A ``large`` table goes to threads, which share it and spend their time outside the interpreter.
    Other tasks run here, until enough time is seen to remain to repay starting processes.
    """
    waiting, stopped = deque(tasks), Event()

    def report(done: int) -> None:
        if stopped.is_set():
            raise _Stopped
        advance(done)

    workers = 1 if _is_nested() else effective_n_jobs(n_jobs)
    try:
        if _has_own_backend():
            yield from _in_parallel(waiting, n_jobs, {}, advance)
        elif large and min(workers, len(tasks)) > 1:
            reporting = (Task(_run, (task, report), 0) for task in tasks)
            yield from _in_parallel(deque(reporting), workers, {"backend": "threading"}, advance)
        else:
            yield from _here_while_quick(waiting, workers, advance)
            yield from _in_parallel(waiting, workers, _PROCESSES, advance)
    finally:
        stopped.set()  # joblib can kill processes, but not threads.


def _here_while_quick(
    waiting: deque[Task], workers: int, advance: Callable[[int], Any]
) -> Generator[Any]:
    """Run tasks in this thread, and leave the rest waiting once they would repay processes."""
    started, total = perf_counter(), sum(task.size for task in waiting)
    done = begun = 0  # Fits in the finished tasks, and in the present one.

    def is_slow(fits: int) -> bool:
        return (perf_counter() - started) * (total / fits - 1) > _WORTH_PROCESSES

    def report(fits: int) -> None:
        nonlocal begun
        begun += fits
        advance(fits)
        # A task that has barely begun starts again in a process, if that saves the workers a turn.
        size, saves_a_turn = waiting[0].size, (len(waiting) - 1) % workers
        if saves_a_turn and 2 * begun < size and is_slow(done + size):
            raise _Stopped

    while waiting and not (done and min(workers, len(waiting)) > 1 and is_slow(done)):
        try:
            result = _run(waiting[0], report)
        except _Stopped:
            advance(-begun)
            return
        done, begun = done + waiting.popleft().size, 0
        yield result


def _run(task: Task, report: Callable[[int], None]) -> Any:
    token = REPORT.set(report)
    try:
        return task.work(*task.arguments)
    finally:
        REPORT.reset(token)


def _in_parallel(
    waiting: deque[Task], n_jobs: int | None, options: dict[str, Any], advance: Callable[[int], Any]
) -> Generator[Any]:
    streams = getattr(get_active_backend()[0], "supports_return_generator", False)
    return_as, cancellations = "generator" if streams else "list", 0
    while waiting:
        # joblib keeps results until they are used, so a round's size bounds the memory.
        tasks = islice(waiting, _TASKS_EACH * effective_n_jobs(n_jobs))
        calls = [delayed(task.work)(*task.arguments) for task in tasks]
        try:
            results = Parallel(n_jobs, return_as=return_as, batch_size=1, **options)(calls)
            for result in results:
                advance(waiting.popleft().size)
                yield result
        except CancelledError:
            # Dask cancels tasks whose table was only on a worker that died, so send it again.
            if (cancellations := cancellations + 1) == _ATTEMPTS:
                raise
        except GeneratorExit:
            with warnings.catch_warnings(action="ignore"):  # That unused tasks were cancelled.
                del results
            raise
