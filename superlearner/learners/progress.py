"""How a long fit reports its progress, and learns that its run has been stopped."""

from collections.abc import Callable
from contextvars import ContextVar

REPORT: ContextVar[Callable[[int], None] | None] = ContextVar("report", default=None)


def step(done: int = 0) -> None:
    """Called from within a task: count finished fits, and give up if the run has ended."""
    if report := REPORT.get():
        report(done)
