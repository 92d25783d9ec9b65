"""Tasks on this machine: the calling thread works, and helpers join it when they would pay.

joblib leaves the caller idle while its processes start, which costs a ten-second run a third of
what a second core could give.
"""

import os
import warnings
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future
from contextvars import ContextVar
from functools import cache, partial
from threading import Thread
from time import perf_counter
from typing import Any, NamedTuple

from joblib.externals.loky import ProcessPoolExecutor
from sklearn import config_context, get_config

_PROBE_SECONDS = 0.1
_WORTH_PROCESSES = 2.5  # Seconds of work left that repay starting them.
_IDLE_SECONDS = 60
_STEP: ContextVar[Callable[[int], None] | None] = ContextVar("step", default=None)


class Task(NamedTuple):
    """``size`` is in the units of :func:`step`. A ``spare`` task is only for an idle worker."""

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


@cache
def _processes(count: int, parent: int) -> ProcessPoolExecutor:
    """Kept for the next run, but not for a forked child, which has another ``parent``."""
    return ProcessPoolExecutor(count, timeout=_IDLE_SECONDS)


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
        self, tasks: Sequence[Task], helpers: int, threads: bool, advance: Callable[[int], Any]
    ) -> None:
        self._results: deque[Future[Any]] = deque(Future() for _ in tasks)
        self._waiting = deque(zip(self._results, tasks, strict=True))
        self._vacancies, self._in_threads = min(helpers, len(tasks) - 1), threads
        self._advance, self._done, self._total = advance, 0, sum(task.size for task in tasks)
        self._config, self._started, self._stopped = get_config(), perf_counter(), False
        self._helpers: list[Thread] = []
        self._pool: ProcessPoolExecutor | None = None

    def results(self) -> Generator[Any, None, None]:
        """Each task's result in order; None for a spare one that no worker was idle for."""
        try:
            self._count(0)
            while self._results:
                while not self._results[0].done() and self._take(self._here):
                    pass
                yield self._results[0].result()
                self._results.popleft()
        finally:
            self._stop()

    def _take(self, run: Callable[[Task], Any]) -> bool:
        try:
            result, task = self._waiting.popleft()
        except IndexError:
            return False
        if task.spare and all(other.done() for other in list(self._results) if other is not result):
            result.set_result(None)
            return True
        try:
            result.set_result(run(task))
        except BaseException as error:
            result.set_exception(error)
            if not self._helpers or isinstance(error, KeyboardInterrupt):
                raise
        return True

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
        if self._vacancies > 0 and self._waiting and (self._in_threads or self._is_long()):
            count, self._vacancies = self._vacancies, 0
            self._pool = None if self._in_threads else _processes(count, os.getpid())
            self._helpers = [Thread(target=self._help, daemon=True) for _ in range(count)]
            for helper in self._helpers:
                helper.start()

    def _is_long(self) -> bool:
        spent = perf_counter() - self._started
        left = spent * (self._total / max(self._done, 1) - 1)
        return spent > _PROBE_SECONDS and left > _WORTH_PROCESSES

    def _help(self) -> None:
        run: Callable[[Task], Any] = self._here
        if self._pool is not None:
            # A process takes no task until its imports are done, so that nobody waits for them.
            try:
                self._pool.submit(step).result()
            except RuntimeError:  # The pool was shut down or killed, so the caller works alone.
                _processes.cache_clear()
                return
            run = partial(self._there, self._pool)
        while self._take(run):
            pass

    def _stop(self) -> None:
        self._stopped = True
        self._waiting.clear()
        unfinished = any(not result.done() or result.exception() for result in self._results)
        if self._pool is None:
            for helper in self._helpers:
                helper.join(1 / len(self._helpers))
        elif unfinished:
            _processes.cache_clear()
            self._pool.shutdown(kill_workers=True)
