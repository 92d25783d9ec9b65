"""What the reader is told about a table, and what it decides about each column."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from superlearner.data.arrays import Array
from superlearner.data.reading.dates import in_days


class Remedies(NamedTuple):
    """The ways forward that errors offer, in the words of the caller's interface."""

    decimal: str = "convert it to numbers, as read_csv's decimal= and thousands= do"
    date_format: str = "convert it with pandas.to_datetime(format=...), or list it in categorical"
    stray: str = "mend those cells, make them NaN, or list it in categorical if it holds labels"
    infinite: str = "replace them with NaN if they are unknown, or with a finite bound"


@dataclass(frozen=True)
class Rules:
    """What the user, or the file, says about the columns.

    Attributes
    ----------
    categorical, numeric : collection of names
        Columns that hold labels, or amounts, whatever they look like.
    unmixed : collection of names
        Columns, such as the outcome, in which a stray word among a few numbers is an error. In
        others it makes them all labels, as in 1, 2, 3+.
    missing : dict
        Each column's codes for a gap, and under None those of every column.
    value_labels : dict
        The names that a file gives to each column's codes.
    usually_point : bool
        Whether ``1.234`` is a decimal when nothing shows the mark.
    comma_separated : bool
        If so, one column's ``"1,5"`` may be a list, and says nothing of the others' decimal mark.
    """

    categorical: Collection[Hashable] = ()
    numeric: Collection[Hashable] = ()
    unmixed: Collection[Hashable] = ()
    missing: Mapping[Hashable, Collection[str]] = field(default_factory=dict)
    value_labels: Mapping[Hashable, Mapping[Any, str]] = field(default_factory=dict)
    decimal: str | None = None
    date_format: str | None = None
    usually_point: bool = True
    comma_separated: bool = False
    remedies: Remedies = Remedies()


@dataclass(frozen=True)
class ColumnFormat:
    """How a column was read. A fitted model keeps this, and reads new data by it.

    Attributes
    ----------
    kind : {"numbers", "dates", "durations", "labels", "nothing", "measurements"}
        "measurements" is any of the first three, for a model that did not record which.
    labels, originals : tuple
        Each label, and the caller's own value for it.
    unit : str or None
        The one on every value, such as "kg"; None for a model that did not record it.
    open_ended : bool
        Whether most labels were rare, as identifiers are, so that new ones are to be expected.
    """

    kind: str = "numbers"
    labels: tuple[str, ...] = ()
    originals: tuple[Any, ...] = ()
    open_ended: bool = False
    unit: str | None = ""
    decimal: str | None = None
    date_format: str | None = None
    day_first: bool | None = None
    missing: tuple[str, ...] = ()


class Column(NamedTuple):
    """Floats, dates, durations, or categories that begin with the format's labels."""

    values: Any
    format: ColumnFormat

    def numbers(self) -> Array:
        """Dates and durations in days, and labels by position: -1 for one that is new."""
        if isinstance(self.values, pd.Categorical):
            codes = self.values.codes
            return np.where(codes < 0, np.nan, np.where(codes < len(self.format.labels), codes, -1))
        return in_days(self.values) if self.values.dtype.kind in "mM" else self.values
