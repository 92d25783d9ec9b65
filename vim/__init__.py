"""Variable importance with confidence intervals, whatever the model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vim.api import importance, importance_from_predictions, predictiveness, shapley, trajectory
    from vim.inputs.two_phase import TwoPhase
    from vim.panels import panel
    from vim.results.diagnostics import InferenceWarning
    from vim.results.loading import load
    from vim.results.panel import PanelResult
    from vim.results.pooling import pool
    from vim.results.result import Result
    from vim.results.shapley import ShapleyResult
    from vim.results.trajectory import TrajectoryResult

# Names load on first use, so that the command line's help needs no numerical library.
_MODULES = {
    "InferenceWarning": "results.diagnostics",
    "PanelResult": "results.panel",
    "Result": "results.result",
    "ShapleyResult": "results.shapley",
    "TrajectoryResult": "results.trajectory",
    "TwoPhase": "inputs.two_phase",
    "importance": "api",
    "importance_from_predictions": "api",
    "load": "results.loading",
    "panel": "panels",
    "pool": "results.pooling",
    "predictiveness": "api",
    "shapley": "api",
    "trajectory": "api",
}
__all__ = [
    "InferenceWarning",
    "PanelResult",
    "Result",
    "ShapleyResult",
    "TrajectoryResult",
    "TwoPhase",
    "importance",
    "importance_from_predictions",
    "load",
    "panel",
    "pool",
    "predictiveness",
    "shapley",
    "trajectory",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'vim' has no attribute {name!r}")
    return getattr(import_module(f"vim.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
