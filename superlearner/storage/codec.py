"""Values as JSON and arrays. JSON's own stay as they are; any other is ``{tag: content}``."""

import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import is_dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd
import xgboost

from superlearner.data.arrays import Array


class Record:
    """A class's stored form: a ``tag`` and field names, which never change once released.

    ``fields`` lists the names. One whose attribute is called otherwise is ``stored=attribute``.
    """

    def __init__(self, tag: str, kind: type, fields: str = "") -> None:
        self.tag, self.kind = tag, kind
        self.attributes = {one.split("=")[0]: one.split("=")[-1] for one in fields.split()}

    def fields_of(self, value: Any) -> dict[str, Any]:
        pairs = self.attributes.items()
        return {name: getattr(value, own) for name, own in pairs if hasattr(value, own)}

    def build(self, fields: Mapping[str, Any]) -> Any:
        held = {self.attributes[name]: value for name, value in fields.items()}
        if is_dataclass(self.kind) or issubclass(self.kind, tuple):
            return self.kind(**held)
        value: Any = object.__new__(self.kind)  # Its constructor would fit it.
        vars(value).update(held)
        return value


class Encoding:
    """One document's ``arrays``, and the way to its JSON. ``other`` encodes any unknown value."""

    def __init__(
        self, records: Iterable[Record], other: Callable[[Any], Any], omit: Iterable[type] = ()
    ) -> None:
        self.arrays: dict[str, Array] = {}
        self._records, self._other = {record.kind: record for record in records}, other
        self._omitted = tuple(omit)
        self._seen: dict[int, tuple[int, Any]] = {}

    def of(self, value: Any) -> Any:
        if value is None or isinstance(value, self._omitted):
            return None
        if type(value) in self._records:
            return self.record(value, self._records[type(value)])
        if type(value) in (str, int, bool) or (type(value) is float and np.isfinite(value)):
            return value
        if isinstance(value, np.str_):
            return str(value)
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            if isinstance(value, np.generic) and value.dtype.kind in "biuf":
                return {"scalar": [value.dtype.name, self.of(value.item())]}
            self.arrays[key := str(len(self.arrays))] = np.asarray(value)
            return {"array" if isinstance(value, np.ndarray) else "item": key}
        if isinstance(value, list):
            return [self.of(item) for item in value]
        for tag, (kind, taken_apart, _) in _BUILT_IN.items():
            if isinstance(value, kind):
                return {tag: self.of(taken_apart(value))}
        return self._other(value)

    def record(self, value: Any, record: Record) -> Any:
        """What several models share, such as an encoder, is stored once."""
        if id(value) in self._seen:
            return {"same": self._seen[id(value)][0]}
        content = self.of(record.fields_of(value))
        self._seen[id(value)] = len(self._seen), value
        return {record.tag: content}


def decode(
    document: Any,
    readers: Mapping[str, Callable[[Any], Any]],
    arrays: Mapping[str, Array],
    outside: Sequence[Any] = (),
) -> Any:
    """The value of ``Encoding.of``. ``readers`` build the records, and no other class is made."""
    built: list[Any] = []
    plain: dict[str, Callable[[Any], Any]] = {tag: how[2] for tag, how in _BUILT_IN.items()} | {
        "array": arrays.__getitem__,
        "item": lambda key: arrays[key][()],
        "scalar": lambda parts: np.dtype(parts[0]).type(parts[1]),
        "same": built.__getitem__,
        "outside": outside.__getitem__,
    }

    def read(value: Any) -> Any:
        if isinstance(value, list):
            return [read(item) for item in value]
        if not isinstance(value, dict):
            return value
        ((tag, content),) = value.items()
        if tag in plain:
            return plain[tag](read(content))
        built.append(readers[tag](read(content)))
        return built[-1]

    return read(document)


def _column(values: pd.Series | pd.Index) -> Any:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.array
    plain = isinstance(values.dtype, np.dtype) and values.dtype.kind != "O"
    return values.to_numpy() if plain else values.tolist()


def _frame_parts(frame: pd.DataFrame) -> list[Any]:
    columns = [_column(column) for _, column in frame.items()]
    return [_column(frame.index), list(frame.index.names), list(frame.columns), columns]


def _frame(index: Any, levels: list[Any], names: list[Any], columns: list[Any]) -> pd.DataFrame:
    frame = pd.DataFrame(dict(enumerate(map(pd.Series, columns))), pd.RangeIndex(len(index)))
    rows = pd.Index(index, tupleize_cols=len(levels) > 1).set_names(levels)
    return frame.set_axis(rows).set_axis(names or pd.RangeIndex(0), axis=1)


def _time_text(value: datetime) -> str:
    """ISO 8601, followed by the name of any time zone."""
    zone = getattr(value.tzinfo, "key", None) or getattr(value.tzinfo, "zone", None) or ""
    return f"{pd.Timestamp(value).isoformat()} {zone}".strip()


def _time(text: str) -> pd.Timestamp:
    stamp, _, zone = text.partition(" ")
    return pd.Timestamp(stamp).tz_convert(zone) if zone else pd.Timestamp(stamp)


def _booster_bytes(booster: xgboost.Booster) -> Array:
    """xgboost's stable format. Trees are most of a pickle, which nothing else compresses."""
    return np.frombuffer(zlib.compress(booster.save_raw("ubj")), np.uint8)


def _booster(raw: Array) -> xgboost.Booster:
    booster = xgboost.Booster(model_file=bytearray(zlib.decompress(raw.tobytes())))
    booster.set_param({"nthread": 1})
    return booster


# Each tag's type, its parts, and the way back. A subclass comes before its base.
_BUILT_IN: dict[str, tuple[Any, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "float": (float, str, float),
    "tuple": (tuple, list, tuple),
    "dict": (Mapping, lambda v: [list(pair) for pair in v.items()], dict),
    "set": (set, list, set),
    "frozenset": (frozenset, sorted, frozenset),
    "range": (range, lambda v: [v.start, v.stop, v.step], lambda parts: range(*parts)),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "path": (PurePath, str, Path),
    "decimal": (Decimal, str, Decimal),
    "missing": (type(pd.NA), lambda _: None, lambda _: pd.NA),
    "time": (datetime, _time_text, _time),
    "date": (date, date.isoformat, date.fromisoformat),
    "time of day": (time, time.isoformat, time.fromisoformat),
    "duration": (timedelta, lambda v: pd.Timedelta(v).isoformat(), pd.Timedelta),
    "period": (pd.Period, lambda v: [v.start_time, v.freqstr], lambda parts: pd.Period(*parts)),
    "interval": (pd.Interval, lambda v: [v.left, v.right, v.closed], lambda p: pd.Interval(*p)),
    "objects": (np.ndarray, list, lambda items: np.fromiter(items, object, len(items))),
    "index": (pd.Index, _column, lambda items: pd.Index(items, tupleize_cols=False)),
    "categorical": (
        pd.Categorical,
        lambda v: [v.codes, v.categories, v.ordered],
        lambda parts: pd.Categorical.from_codes(*parts),
    ),
    "series": (
        pd.Series,
        lambda v: [_column(v), v.index, v.name],
        lambda parts: pd.Series(parts[0], parts[1], name=parts[2]),
    ),
    "frame": (pd.DataFrame, _frame_parts, lambda parts: _frame(*parts)),
    "booster": (xgboost.Booster, _booster_bytes, _booster),
}
