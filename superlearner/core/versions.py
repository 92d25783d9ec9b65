"""The software behind a fit, remembered in results and in pickles."""

import platform
import warnings
from functools import cache
from importlib import import_module
from importlib.metadata import version
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.exceptions import InconsistentVersionWarning

_LIBRARIES = ("superlearner", "numpy", "scipy", "pandas", "sklearn", "xgboost")
# A fitted model holds objects of these; the others only computed its numbers.
_PICKLED = ("superlearner", "scikit-learn", "xgboost")


@cache
def _installed() -> dict[str, str]:
    found = {"Python": platform.python_version()} | {
        name.replace("sklearn", "scikit-learn"): import_module(name).__version__
        for name in _LIBRARIES
    }
    return found | {"cvxpy": version("cvxpy")}  # Without importing it.


def versions() -> dict[str, str]:
    return dict(_installed())


class VersionWarning(InconsistentVersionWarning):
    """scikit-learn's warning, for any library."""

    def __str__(self) -> str:
        return (
            f"This {self.estimator_name} was saved with {self.original_sklearn_version}, but you "
            f"have {self.current_sklearn_version}, so its predictions may be wrong. Fit it again, "
            "or install those versions."
        )


class Versioned(BaseEstimator):
    """scikit-learn stamps the pickles of its own estimators only."""

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_versions": versions()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        then, now = state.pop("_versions", {}), versions()
        changed = [name for name in _PICKLED if then.get(name) != now[name]]
        if changed:
            original, current = (
                ", ".join(f"{name} {own.get(name, 'unknown')}" for name in changed)
                for own in (then, now)
            )
            warnings.warn(
                VersionWarning(
                    estimator_name=type(self).__name__,
                    original_sklearn_version=original,
                    current_sklearn_version=current,
                ),
                stacklevel=2,
            )
        super().__setstate__(state)
