"""The software behind a fit, remembered in saved results and models."""

import platform
from functools import cache
from importlib import import_module
from importlib.metadata import version

_LIBRARIES = ("superlearner", "numpy", "scipy", "pandas", "sklearn", "xgboost")


@cache
def _installed() -> dict[str, str]:
    found = {"Python": platform.python_version()} | {
        name.replace("sklearn", "scikit-learn"): import_module(name).__version__
        for name in _LIBRARIES
    }
    return found | {"cvxpy": version("cvxpy")}  # Without importing it.


def versions() -> dict[str, str]:
    return dict(_installed())
