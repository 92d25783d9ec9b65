"""Where tasks run: here, in threads, in processes, or on the caller's joblib backend."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager
from functools import cache
from numbers import Integral
from time import perf_counter
from typing import Any, TypeVar

from joblib import effective_n_jobs
from joblib.parallel import LokyBackend, SequentialBackend, get_active_backend
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
_ATTEMPTS = 5
_PROBE_SECONDS = 0.1
_WORTH_PROCESSES = 5.0  # Seconds of work left that repay starting them.


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def one_thread() -> AbstractContextManager[Any]:
    """One BLAS and OpenMP thread a task: no oversubscription, and the same sums for any n_jobs."""
    return _thread_pools().limit(limits=1)


def check_jobs(n_jobs: Any) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a number of workers, or -1 for all, not {n_jobs!r}.")


def run_tasks(
    work: Callable[..., T],
    tasks: Iterable[tuple[Any, ...]],
    share_done: Callable[[], float],
    n_jobs: int | None,
    large: bool,
) -> Generator[T, None, None]:
    """Yield ``work(*task)`` in order.

    Large tables go to threads, which share them and spend their time outside the interpreter.
    Small ones start here, and move to processes only if the time left repays starting them.
    """
    tasks = iter(tasks)
    backend, _ = get_active_backend()
    nested = bool(backend.nesting_level)  # Inside a parallel search, the cores are already busy.
    chosen = not nested and not isinstance(backend, LokyBackend | SequentialBackend)
    alone = nested or not chosen and effective_n_jobs(n_jobs) == 1
    if alone or not (chosen or large):
        started = perf_counter()
        for task in tasks:
            yield work(*task)
            spent = perf_counter() - started
            left = spent * (1 / max(share_done(), 1e-9) - 1)
            if not alone and spent > _PROBE_SECONDS and left > _WORTH_PROCESSES:
                break
        else:
            return
    streams = getattr(backend, "supports_return_generator", False) or not chosen
    waiting = deque(tasks)
    for attempts_left in reversed(range(_ATTEMPTS)):
        parallel = Parallel(
            n_jobs,
            prefer="threads" if large and not chosen else None,
            return_as="generator" if streams else "list",
            batch_size=1,
        )
        try:
            for result in parallel([delayed(work)(*task) for task in waiting]):
                waiting.popleft()
                yield result
            return
        except CancelledError:
            # Dask cancels tasks whose table was only on a worker that died, so send it again.
            if not attempts_left:
                raise
