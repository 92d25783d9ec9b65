"""Pickled ensembles, including those of release 0781db2, which hold its own classes."""

from collections.abc import Callable
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from joblib.numpy_pickle import NumpyUnpickler

from superlearner.crossfit.fitted import TrainingRecord
from superlearner.crossfit.stacking import EnsembleSpec
from superlearner.data.arrays import FilePath
from superlearner.data.censoring import follow_up
from superlearner.data.reading.rules import ColumnFormat
from superlearner.storage.codec import Record
from superlearner.storage.schema import RECORDS

Fields = dict[str, Any]

# That release's names, where they are not the tags of their records.
_TAGS = {
    "SuperLearnerRegressor": "Regressor",
    "SuperLearnerClassifier": "Classifier",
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
                f"{path} is damaged, or needs other packages or versions ({error}). Copy it "
                "again, or install those with which it was saved."
            ) from error
    if unpickler.is_old is None:
        raise ValueError(f"{path} holds no ensemble. Make one with superlearner fit --save.")
    return model


class _Unpickler(NumpyUnpickler):
    """joblib's, which reads plain pickles too."""

    is_old: bool | None = None

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] != "superlearner":
            return super().find_class(module, name)
        if self.is_old is None and name.startswith("SuperLearner"):
            self.is_old = module != "superlearner"
        if not self.is_old:
            return super().find_class(module, name)
        if name in ("Recipe", "Outcome", "Censored"):
            return SimpleNamespace
        boosted = "BoostedHazards" if "survival" in module else "BoostedTrees"
        tag = boosted if name == "_Boosted" else _TAGS.get(name, name)
        record = next((one for one in RECORDS if one.tag == tag), None)
        if record is None:
            return super().find_class(module, name)
        is_given_state = record.attributes and name != "Stack" and not name.endswith("_curves")
        return _stand_in(record) if is_given_state else record.kind


def _stand_in(record: Record) -> type:
    class StandIn:
        """It becomes the record's class once it has its state."""

        def __setstate__(self, state: Fields) -> None:
            fields = _UPDATES.get(record.tag, dict)({k.lstrip("_"): v for k, v in state.items()})
            built = record.build({k: v for k, v in fields.items() if k in record.attributes})
            vars(self).update(vars(built))
            self.__class__ = record.kind

    return StandIn


def _ensemble(old: Fields) -> Fields:
    if "recipe" not in old:  # It was never fitted.
        return old
    recipe, schema, stack = old["recipe"], old["schema"], old["stack"]
    if recipe.method.family.grid is not None:
        stack = stack._replace(y=follow_up(*stack.y.T))
    for place, name in enumerate(schema.names if "file_types_" in old else ()):
        # The command kept each column's type and codes for gaps beside the schema.
        kind = {"f": "numbers", "M": "dates", "O": "labels"}[old["file_types_"][name].kind]
        codes = (*old["file_missing_"].get(None, ()), *old["file_missing_"].get(name, ()))
        schema.formats[place] = replace(schema.formats[place], kind=kind, missing=codes, unit=None)
    training = TrainingRecord(
        recipe.library, old["seed"], stack, old["rows"], old["count"], old["units"]
    )
    spec = EnsembleSpec(recipe.library, recipe.method)
    renamed = {
        "weights": "weights_",
        "risks": "cv_risk_",
        "failures": "failures_",
        "columns": "n_features_in_",
        "names": "feature_names_in_",
        "censoring": "censoring_",
    }
    return {
        **old,
        **{name: old[earlier] for name, earlier in renamed.items() if earlier in old},
        "classes": old["outcome"].classes,
        "fitted": spec.fitted(old["models"], old["weights_"].to_numpy()),
        "training": training,
        "errors": training.standard_errors(recipe.method),
        "copies": 0,
    }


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
    **dict.fromkeys(("Regressor", "Classifier", "Survival", "Censoring"), _ensemble),
    "Schema": _schema,
    "Preparation": _preparation,
    "AveragedTrees": lambda old: old | {"shrinkage": old["doubt"]},
    # Each way to a curve was a partial function, whose arguments are now a record's fields.
    "RegressionCurves": lambda old: {"fits": [(*fit[:2], fit[2]()) for fit in old["fits"]]},
}
