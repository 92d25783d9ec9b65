"""Tasks on this machine, where the caller works until helpers would pay, and then beside them.

joblib leaves the caller idle while its processes start, which costs a ten-second run much of what
a second core could give.
"""

import os
import warnings
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future
from contextvars import ContextVar
from functools import partial
from threading import Semaphore, Thread
from time import perf_counter
from typing import Any, NamedTuple

from joblib.externals.loky import ProcessPoolExecutor
from sklearn import config_context, get_config

_PROBE_SECONDS = 0.1
_WORTH_PROCESSES = 2.5  # Seconds of work left that repay starting them.
_IDLE_SECONDS = 60
_AHEAD = 3  # Results that may await the caller, for each worker.
_STEP: ContextVar[Callable[[int], None] | None] = ContextVar("step", default=None)
# Between runs, a pool and its size. A forked child has another key, and so a pool of its own.
_idle: dict[int, tuple[ProcessPoolExecutor, int]] = {}


class Task(NamedTuple):
    """``size`` is in the units of :func:`step`.

    A ``spare`` task comes last, and is only for a worker that would be idle. Else, or if it fails,
    its result is None.
    """

    work: Callable[..., Any]
    arguments: tuple[Any, ...]
    size: int = 1
    spare: bool = False


class _Stopped(BaseException):
    """Ends a helper's task. It is no ``Exception``, which would count as a learner's failure."""


def step(done: int = 0) -> None:
    """Called from within a task: report progress, and give up if the run has ended."""
    if report := _STEP.get():
        report(done)


def inside_task() -> bool:
    return _STEP.get() is not None


def leaves_gap(tasks: Sequence[Task], workers: int) -> bool:
    """Whether the last round of the needed tasks has no work for some worker."""
    return sum(not task.spare for task in tasks) % workers > 0


def _borrow(count: int) -> tuple[ProcessPoolExecutor, int]:
    """A pool for one run alone, so that the run may kill it."""
    pool, size = _idle.pop(os.getpid(), (None, 0))
    if size < count:
        pool, size = ProcessPoolExecutor(count, timeout=_IDLE_SECONDS), count
    return pool, size


def _run(task: Task, config: dict[str, Any], report: Callable[[int], None]) -> Any:
    token = _STEP.set(report)
    try:
        with config_context(**config):
            return task.work(*task.arguments)
    finally:
        _STEP.reset(token)


def _run_remotely(task: Task, config: dict[str, Any], filters: list[Any]) -> Any:
    warnings.resetwarnings()
    warnings.filters[:] = filters  # type: ignore[index]
    return _run(task, config, lambda done: None)


class Crew:
    """Each worker takes the next task when it is free. ``advance`` is told of all progress."""

    def __init__(
        self, tasks: Sequence[Task], workers: int, threads: bool, advance: Callable[[int], Any]
    ) -> None:
        self._results: deque[Future[Any]] = deque(Future() for _ in tasks)
        self._waiting = deque(zip(self._results, tasks, strict=True))
        self._workers, self._room = min(workers, len(tasks)), Semaphore(_AHEAD * workers)
        self._in_threads = threads and self._workers > 1
        self._has_gap = leaves_gap(tasks, workers)
        self._advance, self._done, self._total = advance, 0, sum(task.size for task in tasks)
        self._config, self._started, self._stopped = get_config(), perf_counter(), False
        self._helpers: list[Thread] = []
        self._pool: tuple[ProcessPoolExecutor, int] | None = None

    def results(self) -> Generator[Any, None, None]:
        """Each task's result, in order."""
        try:
            if self._in_threads:  # They start at once, so the caller stays free to hear Ctrl-C.
                self._recruit(self._workers, partial(self._serve, self._here))
            while self._results:
                while not (self._in_threads or self._results[0].done()):
                    if not self._take(self._here, wait=False):
                        break
                yield self._results[0].result()
                self._results.popleft()
                self._room.release()
        finally:
            self._stop()

    def _take(self, run: Callable[[Task], Any], wait: bool) -> bool:
        if not self._room.acquire(wait):
            return False
        try:
            result, task = self._waiting.popleft()
        except IndexError:
            self._room.release()
            return False
        try:
            result.set_result(None if task.spare and not self._is_idle() else run(task))
        except Exception as error:
            if task.spare:
                result.set_result(None)
            else:
                result.set_exception(error)
        except BaseException as error:
            result.set_exception(error)
            if not wait:  # Only the caller does not wait, and its Ctrl-C must not queue.
                raise
        return True

    def _is_idle(self) -> bool:
        """Whether the last round of tasks leaves a worker out, and is still under way."""
        return self._has_gap and not all(result.done() for result in list(self._results)[:-1])

    def _here(self, task: Task) -> Any:
        left = task.size

        def report(done: int) -> None:
            nonlocal left
            left -= done
            self._count(done)

        result = _run(task, self._config, report)
        self._count(left)
        return result

    def _there(self, pool: ProcessPoolExecutor, task: Task) -> Any:
        result = pool.submit(_run_remotely, task, self._config, warnings.filters).result()
        self._count(task.size)
        return result

    def _count(self, done: int) -> None:
        if self._stopped:
            raise _Stopped
        self._done += done
        self._advance(done)
        if self._workers > 1 and not self._helpers and self._waiting and self._is_long():
            self._pool = _borrow(self._workers - 1)
            self._recruit(self._workers - 1, partial(self._serve_from, self._pool[0]))

    def _is_long(self) -> bool:
        spent = perf_counter() - self._started
        left = spent * (self._total / max(self._done, 1) - 1)
        return spent > _PROBE_SECONDS and left > _WORTH_PROCESSES

    def _recruit(self, count: int, duty: Callable[[], None]) -> None:
        self._helpers = [Thread(target=duty, daemon=True) for _ in range(count)]
        for helper in self._helpers:
            helper.start()

    def _serve(self, run: Callable[[Task], Any]) -> None:
        while self._take(run, wait=True):
            pass

    def _serve_from(self, pool: ProcessPoolExecutor) -> None:
        try:
            # A process takes no task until its imports are done, so that nobody waits for them.
            pool.submit(step).result()
        except RuntimeError:  # It was shut down or killed, so the caller works alone.
            self._pool = None
        else:
            self._serve(partial(self._there, pool))

    def _stop(self) -> None:
        self._stopped = True
        self._waiting.clear()
        self._room.release()  # A helper that finds no task passes this on to the next.
        if self._in_threads:
            for helper in self._helpers:
                helper.join(1 / len(self._helpers))
        elif borrowed := self._pool:
            if all(result.done() and not result.exception() for result in self._results):
                _idle[os.getpid()] = borrowed
            else:
                borrowed[0].shutdown(kill_workers=True)
