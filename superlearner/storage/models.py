"""Ensembles as files and as the state of a pickle, both through one schema."""

from collections.abc import Collection
from contextvars import ContextVar
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

from superlearner.crossfit.fitted import TrainingRecord
from superlearner.data.arrays import Array, FilePath
from superlearner.storage.archive import (
    read_archive,
    reporting_damage,
    require_known_format,
    write_archive,
)
from superlearner.storage.codec import Encoding, decode
from superlearner.storage.outside import pack_outside, unpack_outside
from superlearner.storage.pickles import ensemble_of_0781db2, read_pickle
from superlearner.storage.schema import MODEL_FORMAT, RECORDS, record_of
from superlearner.storage.versions import versions

_KIND = "superlearner.Model"
PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib")
# It also reaches an ensemble inside an outside learner, whose state skops asks for.
_OMITTED: ContextVar[tuple[type, ...]] = ContextVar("omitted", default=())


def state_of(model: object) -> dict[str, Any]:
    """The model's ``document`` and ``arrays``, and the ``outside`` objects that have no record."""
    outside: dict[int, tuple[int, Any]] = {}

    def set_aside(value: Any) -> dict[str, int]:
        return {"outside": outside.setdefault(id(value), (len(outside), value))[0]}

    encoding = Encoding(RECORDS, set_aside, _OMITTED.get())
    document = {
        "format": _KIND,
        "version": MODEL_FORMAT,
        "versions": versions(),
        "model": encoding.record(model, record_of(model)),
    }
    objects = [value for _, value in outside.values()]
    return {"document": document, "arrays": encoding.arrays, "outside": objects}


def model_of(document: dict[str, Any], arrays: dict[str, Array], outside: list[Any]) -> Any:
    require_known_format("This model", document["version"], MODEL_FORMAT)
    readers = {record.tag: record.build for record in RECORDS}
    return decode(document["model"], readers, arrays, outside)


def save_model(model: object, path: FilePath) -> None:
    if record_of(model).kind is not type(model):
        raise TypeError(
            f"A saved model holds no code, so it cannot be a {type(model).__name__}. Pickle it."
        )
    token = _OMITTED.set((TrainingRecord,))
    try:
        state = state_of(model)
        if state["outside"]:
            state["arrays"]["outside"] = pack_outside(state["outside"])
    finally:
        _OMITTED.reset(token)
    write_archive(path, state["document"], state["arrays"])


def load_model(path: FilePath, trusted: Collection[str]) -> Any:
    with open(path, "rb") as file:
        is_pickle = file.read(1) == b"\x80"
    if Path(path).suffix.lower() in PICKLE_SUFFIXES and (is_pickle or not is_zipfile(path)):
        return read_pickle(path)
    if is_pickle:
        raise ValueError(
            f"{path} is a pickle, which can run any code. If you trust it, give it a name that "
            "ends in .pkl."
        )
    document, arrays = read_archive(path, _KIND, MODEL_FORMAT)
    outside = unpack_outside(arrays["outside"], trusted, path) if "outside" in arrays else []
    with reporting_damage(path):
        return model_of(document, arrays, outside)


def pickled_state(model: object) -> dict[str, Any]:
    """``added`` holds the attributes that a subclass or the caller has set."""
    stored = record_of(model).attributes.values()
    return state_of(model) | {"added": {k: v for k, v in vars(model).items() if k not in stored}}


def unpickled_attributes(state: dict[str, Any]) -> dict[str, Any]:
    if "document" not in state:
        return ensemble_of_0781db2(state)
    return vars(model_of(state["document"], state["arrays"], state["outside"])) | state["added"]
