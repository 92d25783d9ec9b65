"""Results on disk: a zip of one JSON document and NumPy arrays, with nothing that can run."""

import json
import os
import warnings
import zlib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from datetime import date, timedelta
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd

import vim
from superlearner.core.arrays import Array
from superlearner.core.estimate import Estimate
from vim.contrast import Contrast
from vim.files.writing import replacing
from vim.result import Result, Scale

FORMAT, VERSION = "vim.Result", 1
_CHECKED = ["estimate", "se", "ci_low", "ci_high"]


def save(result: Result, path: str | os.PathLike[str]) -> None:
    arrays: dict[str, Any] = {}
    document = {
        "format": FORMAT,
        "version": VERSION,
        "result": _encode(result, arrays),
        "table": _encode(result.to_frame()[_CHECKED].to_numpy(), arrays),
    }
    arrays["document"] = np.frombuffer(json.dumps(document, allow_nan=False).encode(), np.uint8)
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez_compressed(file, **arrays)


def load(path: str | os.PathLike[str]) -> Result:
    """Read a result that :meth:`Result.save` wrote. Nothing is unpickled or fitted."""
    name = os.fspath(path)
    with open(path, "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
                document = json.loads(arrays["document"].tobytes())
                version = document["version"]
                if version <= VERSION:
                    result, table = (
                        _decode(document[part], arrays) for part in ("result", "table")
                    )
        except (BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError) as error:
            raise ValueError(
                f"{name} is damaged, or is not a file that result.save() or --save wrote. "
                "Check its name, or copy it again."
            ) from error
    if version > VERSION:
        raise ValueError(
            f"{name} is in format {version}, but this release reads only up to {VERSION}. "
            "Upgrade superlearner."
        )
    if not np.allclose(result.to_frame()[_CHECKED], table, rtol=1e-8, atol=0, equal_nan=True):
        warnings.warn(
            f"This release makes intervals differently, so the table of {name} is not the one that "
            f"was saved. To get that one, use superlearner {result.versions['superlearner']}.",
            stacklevel=2,
        )
    return result


def _records() -> dict[str, Any]:
    """The only classes that a file can name."""
    results = [getattr(vim, name) for name in vim.__all__ if name[0].isupper()]
    results = [kind for kind in results if issubclass(kind, Result)]
    return {kind.__name__: kind for kind in (Estimate, Contrast, Scale, *results)}


def _encode(value: Any, arrays: dict[str, Array]) -> Any:
    """JSON's own values as they are; any other as ``{kind: content}``."""
    if isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = value.item()
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if np.isfinite(value) else {"float": str(value)}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufmM":
        arrays[key := str(len(arrays))] = value
        return {"array": key}
    if isinstance(value, pd.DataFrame):
        columns = [_column(column) for _, column in value.items()]
        parts = [_column(value.index), list(value.index.names), list(value.columns), columns]
        return {"frame": _encode(parts, arrays)}
    if isinstance(value, Scale):
        return {"Scale": _encode(value._asdict(), arrays)}
    if isinstance(value, Result | Estimate | Contrast) and is_dataclass(value):
        known = _records() if isinstance(value, Result) else {type(value).__name__: type(value)}
        kind = next(kind for kind in type(value).__mro__ if kind in known.values())
        content = {field.name: getattr(value, field.name) for field in fields(kind)}
        return {kind.__name__: _encode(content, arrays)}
    if isinstance(value, Mapping):
        return {"dict": [[_encode(k, arrays), _encode(v, arrays)] for k, v in value.items()]}
    if isinstance(value, list | tuple | np.ndarray):
        items = [_encode(item, arrays) for item in value]
        return {"tuple": items} if isinstance(value, tuple) else items
    if isinstance(value, date | np.datetime64):
        return {"time": pd.Timestamp(value).isoformat()}
    if isinstance(value, timedelta | np.timedelta64):
        return {"duration": pd.Timedelta(value).isoformat()}
    return str(value)  # A label of some other type, such as an interval, is kept as it prints.


def _column(values: pd.Series | pd.Index) -> Any:
    plain = isinstance(values.dtype, np.dtype) and values.dtype.kind != "O"
    return values.to_numpy() if plain else values.tolist()


def _decode(value: Any, arrays: Mapping[str, Array]) -> Any:
    if isinstance(value, list):
        return [_decode(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    content = _decode(content, arrays)
    readers = {
        "float": float,
        "array": arrays.__getitem__,
        "frame": lambda parts: _frame(*parts),
        "dict": dict,
        "tuple": tuple,
        "time": pd.Timestamp,
        "duration": pd.Timedelta,
    }
    return readers[kind](content) if kind in readers else _records()[kind](**content)


def _frame(index: Any, levels: list[Any], names: list[Any], columns: list[Any]) -> pd.DataFrame:
    frame = pd.DataFrame(dict(enumerate(map(pd.Series, columns))), pd.RangeIndex(len(index)))
    rows = pd.Index(index, tupleize_cols=len(levels) > 1).set_names(levels)
    return frame.set_axis(rows).set_axis(names or pd.RangeIndex(0), axis=1)
