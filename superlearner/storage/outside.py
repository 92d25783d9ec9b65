"""Outside estimators in a saved model, which skops stores without pickling them."""

import re
from collections.abc import Collection
from pkgutil import resolve_name
from typing import Any

import numpy as np

from superlearner.data.arrays import Array, FilePath
from superlearner.storage.archive import reporting_damage
from superlearner.storage.schema import RECORDS

# Beyond what skops trusts: the parts of well-known estimators, which only compute.
_COMPUTING = re.compile(
    r"sklearn\.(calibration|compose|ensemble|gaussian_process|linear_model|model_selection"
    r"|neighbors|neural_network|preprocessing|svm|tree\._tree|_loss)(\.\w+)*\._?[A-Z]\w+"
    r"|sklearn\.(metrics|feature_selection)(\.\w+)+"
    r"|_loss\.Cy\w+|xgboost\.(sklearn\.XGB\w+|core\.Booster)"
)
_PLAIN = {
    "builtins.frozenset",
    "builtins.object",
    "functools.partial",
    "numpy.dtype",
    "uuid.UUID",
    "scipy.interpolate._bsplines.BSpline",
    "scipy.interpolate._bsplines._BSpline",
    "sklearn.utils._bunch.Bunch",
    "sklearn.utils.validation.check_array",
    "scipy._lib.array_api_compat.numpy._aliases.asarray",
    "sklearn.compose._column_transformer.make_column_selector",
}


def pack_outside(estimators: list[Any]) -> Array:
    import skops.io  # Slow to import, and most models have no need of it.

    try:
        packed = skops.io.dumps(estimators)
        # skops writes some things, such as a lambda, that it cannot read again.
        skops.io.loads(packed, skops.io.get_untrusted_types(data=packed))
    except Exception as error:
        raise ValueError(
            f"A learner, setting or label cannot be saved without its code ({error}). Replace "
            "lambdas by named functions, generators by lists, and unusual labels by text."
        ) from error
    return np.frombuffer(packed, np.uint8)


def unpack_outside(packed: Array, trusted: Collection[str], path: FilePath) -> list[Any]:
    import skops.io

    with reporting_damage(path):
        named = skops.io.get_untrusted_types(data=packed.tobytes())
    own = {f"{record.kind.__module__}.{record.kind.__name__}" for record in RECORDS}
    known = {*trusted, *own, *_PLAIN}
    try:
        unknown = [name for name in named if name not in known and not _only_computes(name)]
        if not unknown:
            return skops.io.loads(packed.tobytes(), named)
    except Exception as error:
        raise ValueError(
            f"The outside learners of {path} cannot be rebuilt here ({error}). Install their "
            "packages, in the versions with which it was saved."
        ) from error
    raise ValueError(
        f"{path} names code that is not known to be safe. If you trust it, pass "
        f"trusted={unknown} to superlearner.load, or each name to predict --trust."
    )


def _only_computes(name: str) -> bool:
    """It must be defined there: a module also holds whatever it has imported."""
    module, _, member = name.rpartition(".")
    return (
        bool(_COMPUTING.fullmatch(name)) and resolve_name(f"{module}:{member}").__module__ == module
    )
