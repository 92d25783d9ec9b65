"""Pickled ensembles, including those of release 0781db2, which hold its own classes."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from joblib.numpy_pickle import NumpyUnpickler

from superlearner.crossfit.fitted import TrainingRecord
from superlearner.crossfit.stacking import EnsembleSpec
from superlearner.data.arrays import FilePath
from superlearner.data.follow_up import follow_up
from superlearner.data.reading.rules import ColumnFormat
from superlearner.storage.codec import Record
from superlearner.storage.schema import RECORDS

Fields = dict[str, Any]

# That release's names, where they are not the tags of their records.
_TAGS = {
    "SuperLearnerSurvival": "Survival",
    "_Censoring": "Censoring",
    "Method": "LeastSquares",
    "Path": "ModelPath",
    "_Category": "Category",
    "_Forest": "AveragedTrees",
    "_Habits": "Needs",
    "_OutsideModel": "OutsideModel",
    "_Encoded": "DecodedCurves",
    "_Variants": "RegressionCurves",
    "_Neighbours": "Neighbours",
    "_Hazards": "IntervalHazards",
    "_Calibrated": "CalibratedScores",
    "_Steps": "StepFunctions",
    "_OnLogRanks": "LogRankScreener",
    "proportional_curves": "ProportionalCurves",
    "_failure_curves": "FailureCurves",
}


def read_pickle(path: FilePath) -> Any:
    with open(path, "rb") as file:
        unpickler = _Unpickler(str(path), file, ensure_native_byte_order=True)
        try:
            model = unpickler.load()
        except Exception as error:  # Unpickling can raise anything.
            raise ValueError(
                f"{path} is damaged, or holds something that this installation lacks ({error}). "
                "Copy it again, or install the packages and versions that it was saved with."
            ) from error
    if not unpickler.has_ensemble:
        raise ValueError(f"{path} holds no ensemble. Make one with superlearner fit --save.")
    return model


class _Unpickler(NumpyUnpickler):
    """joblib's, which reads plain pickles too."""

    has_ensemble = False

    def find_class(self, module: str, name: str) -> Any:
        try:
            found = super().find_class(module, name)
        except ImportError, AttributeError:
            if not module.startswith("superlearner.") or not (found := _moved(module, name)):
                raise
        self.has_ensemble |= hasattr(found, "recombine")
        return found


class _Parts:
    """Stands for a class whose fields now belong to others."""


def _moved(module: str, name: str) -> type | None:
    if name in ("Recipe", "Outcome", "Censored"):
        return _Parts
    boosted = "BoostedHazards" if "survival" in module else "BoostedTrees"
    tag = boosted if name == "_Boosted" else _TAGS.get(name, name)
    record = next((one for one in RECORDS if one.tag == tag), None)
    if record is None:
        return None
    return _stand_in(record) if tag in _UPDATES else record.kind


def _stand_in(record: Record) -> type:
    class StandIn:
        """It becomes the record's class once it has its state."""

        def __setstate__(self, state: Fields) -> None:
            fields = _UPDATES[record.tag](state)
            built = record.build({k: v for k, v in fields.items() if k in record.attributes})
            vars(self).update(vars(built))
            self.__class__ = record.kind

    return StandIn


def ensemble_of_0781db2(state: Fields) -> Fields:
    """Today's attributes. Any that are not named here are as they were."""
    old = {key: value for key, value in state.items() if key != "_versions"}
    if "_recipe" not in old:  # It was never fitted.
        return old
    recipe, schema, stack = old.pop("_recipe"), old["_schema"], old.pop("_stack")
    if recipe.method.family.grid is not None:
        stack = stack._replace(y=follow_up(*stack.y.T))
    # The command kept each column's type and codes for gaps beside the schema.
    types, missing = old.pop("file_types_", None), old.pop("file_missing_", {})
    for place, name in enumerate(() if types is None else schema.names):
        kind = {"f": "numbers", "M": "dates", "O": "labels"}[types[name].kind]
        codes = (*missing.get(None, ()), *missing.get(name, ()))
        schema.formats[place] = replace(schema.formats[place], kind=kind, missing=codes, unit=None)
    seed, rows, count, units = (old.pop(key) for key in ("_seed", "_rows", "_count", "_units"))
    training = TrainingRecord(recipe.library, seed, stack, rows, count, units)
    spec = EnsembleSpec(recipe.library, recipe.method)
    old["_fitted"] = spec.fitted(old.pop("_models"), old["weights_"].to_numpy())
    old["_classes"], old["_training"] = old.pop("_outcome").classes, training
    return old | {"n_copies_": 0}


def _schema(old: Fields) -> Fields:
    """It recorded labels only, not what other columns held or which had gaps."""
    everything = range(len(old["names"]))
    formats = dict.fromkeys(everything, ColumnFormat("measurements")) if old["named"] else {}
    for position, labels in old["levels"].items():
        formats[position] = ColumnFormat("labels", tuple(labels), open_ended=True)
    return old | {"formats": formats, "gappy": frozenset(everything)}


def _preparation(old: Fields) -> Fields:
    constants = {place: pd.Series([value]) for place, value in old.get("constants", {}).items()}
    added = {"needs": old["habits"], "held": 0.0, "native": np.empty(0, np.intp)}
    return {"fills": np.zeros(len(old["columns"]))} | old | added | {"constants": constants}


_UPDATES: dict[str, Callable[[Fields], Fields]] = {
    "Schema": _schema,
    "Preparation": _preparation,
    "AveragedTrees": lambda old: old | {"shrinkage": old["doubt"]},
    # Each way to a curve was a partial function, whose arguments are now a record's fields.
    "RegressionCurves": lambda old: {"fits": [(*fit[:2], fit[2]()) for fit in old["fits"]]},
}
