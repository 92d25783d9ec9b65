"""Where tasks run: on this machine, or on the caller's joblib backend."""

import pickle
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager
from functools import cache
from numbers import Integral
from typing import Any

from joblib import effective_n_jobs
from joblib.parallel import LokyBackend, SequentialBackend, get_active_backend
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController

from superlearner.core.crew import Crew, Task, inside_task, leaves_gap

_ATTEMPTS = 5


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


def run_tasks(
    tasks: Sequence[Task], n_jobs: int | None, large: bool, advance: Callable[[int], Any]
) -> Generator[Any, None, None]:
    """Yield the tasks' results in order.

    A ``large`` table goes to threads, which share it and spend their time outside the interpreter.
    """
    backend, _ = get_active_backend()
    # Inside a parallel search, the cores are already busy.
    nested = bool(backend.nesting_level) or inside_task()
    if nested or isinstance(backend, LokyBackend | SequentialBackend):
        return Crew(tasks, 1 if nested else effective_n_jobs(n_jobs), large, advance).results()
    streams = getattr(backend, "supports_return_generator", False)
    return _on_backend(tasks, n_jobs, "generator" if streams else "list", advance)


def _on_backend(
    tasks: Sequence[Task], n_jobs: int | None, return_as: str, advance: Callable[[int], Any]
) -> Generator[Any, None, None]:
    has_gap = leaves_gap(tasks, effective_n_jobs(n_jobs))
    waiting = deque(task for task in tasks if has_gap or not task.spare)
    for attempts_left in reversed(range(_ATTEMPTS)):
        parallel = Parallel(n_jobs, return_as=return_as, batch_size=1)
        try:
            for result in parallel([_call(task) for task in waiting]):
                task = waiting.popleft()
                advance(task.size)
                yield pickle.loads(result) if task.spare else result
            yield from (None for task in tasks if task.spare and not has_gap)
            return
        except CancelledError:
            # Dask cancels tasks whose table was only on a worker that died, so send it again.
            if not attempts_left:
                raise


def _call(task: Task) -> Any:
    if task.spare:
        return delayed(_spare)(task.work, *task.arguments)
    return delayed(task.work)(*task.arguments)


def _spare(work: Callable[..., Any], *arguments: Any) -> bytes:
    """Pickled here, so that a model which cannot be sent back does not end the run."""
    try:
        return pickle.dumps(work(*arguments))
    except Exception:
        return pickle.dumps(None)
