"""Variable importance with confidence intervals, whatever the model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vim.leave_out import importance, predictiveness
    from vim.reporting import InferenceWarning
    from vim.result import Result
    from vim.saving import load
    from vim.shapley_values import ShapleyResult, shapley
    from vim.supplied import importance_from_predictions
    from vim.trajectories import trajectory
    from vim.trajectory_result import TrajectoryResult
    from vim.two_phase import TwoPhase

# Names load on first use, so that the command line's help needs no numerical library.
_MODULES = {
    "InferenceWarning": "reporting",
    "Result": "result",
    "ShapleyResult": "shapley_values",
    "TrajectoryResult": "trajectory_result",
    "TwoPhase": "two_phase",
    "importance": "leave_out",
    "importance_from_predictions": "supplied",
    "load": "saving",
    "predictiveness": "leave_out",
    "shapley": "shapley_values",
    "trajectory": "trajectories",
}
__all__ = [
    "InferenceWarning",
    "Result",
    "ShapleyResult",
    "TrajectoryResult",
    "TwoPhase",
    "importance",
    "importance_from_predictions",
    "load",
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
