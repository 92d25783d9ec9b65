"""The subgroups within which shared fits are scored."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from superlearner.data.arrays import Array, listed
from superlearner.data.outcome import Outcome
from superlearner.data.reading.columns import Reader
from superlearner.data.reading.containers import as_pandas
from superlearner.data.reading.dates import from_days
from superlearner.data.reading.labels import natural_order
from superlearner.data.reading.rules import Rules
from superlearner.data.record import Data
from superlearner.data.rows import RowReader
from superlearner.data.table import Schema, Table

MOST_SUBGROUPS = 100
_LEAST_UNITS, _LEAST_OF_A_KIND, _LEAST_OF_MANY_CLASSES = 10, 5, 2


@dataclass(frozen=True)
class Subgroups:
    """Each row's code, the label of each code that is scored, and ``warnings`` for the others."""

    name: str
    codes: Array
    labels: dict[int, Hashable]
    warnings: list[str] = field(default_factory=list)

    @property
    def in_words(self) -> str:
        return f"each subgroup of {self.name}" if self.name else "each subgroup"

    def title(self, label: Hashable) -> str:
        return f"{self.name} = {label}" if self.name else str(label)

    def scorable(self, studies: Sequence[tuple[Data, str]], copies: int = 1) -> Subgroups:
        """Those with enough rows, ``copies`` times over, in each study, whose place is in words."""
        labels, warnings = {}, []
        for code, label in self.labels.items():
            lacks = (
                f"{lack}{where}"
                for data, where in studies
                if (lack := _shortage(data, (self.codes == code) & (data.weight > 0), copies))
            )
            if lack := next(lacks, None):
                warnings.append(f"The subgroup {self.title(label)} is not scored: it has {lack}.")
            else:
                labels[code] = label
        if not labels:
            raise ValueError(
                f"No subgroup is large enough to score. {warnings[0]} Merge some, or leave out by=."
            )
        return replace(self, labels=labels, warnings=warnings)

    def deciding_columns(self, table: Table) -> set[int]:
        """The features from whose value alone a row's subgroup follows, as age bands do."""
        count = len(np.unique(self.codes))

        def decides(column: int, rows: slice) -> bool:
            values = table.dense(rows, (column,))[:, 0]
            codes = pd.Series(self.codes[rows]).groupby(values, dropna=False)
            # A number that never repeats would decide anything, so it must do so in bands.
            in_bands = np.count_nonzero(np.diff(codes.first())) <= 2 * count
            return codes.nunique().max() == 1 and bool(in_bands or column in table.schema.levels)

        sample = slice(None, None, 1 + len(self.codes) // 200)
        return {k for k in table.all_columns if decides(k, sample) and decides(k, slice(None))}

    def known_to(self, table: Table) -> Table:
        """The table with the subgroups as a feature, unless they follow from one already."""
        if self.deciding_columns(table):
            return table
        codes = np.unique(self.codes)
        return table.appended({f"subgroup {k}": 1.0 * (self.codes == k) for k in codes[1:]})


def _shortage(data: Data, rows: Array, copies: int) -> str | None:
    def count(own: Array) -> int:
        return len(np.unique(data.units[own]))

    if (units := count(rows)) < _LEAST_UNITS * copies:
        noun = "rows" if data.clusters is None else "clusters"
        return f"only {units} {noun}, of the {_LEAST_UNITS * copies} needed"
    outcome: Outcome = data.outcome
    kinds = outcome.kinds()
    least = copies * (_LEAST_OF_A_KIND if len(kinds) < 3 else _LEAST_OF_MANY_CLASSES)
    for name, is_kind in kinds.items():
        if (found := count(rows & is_kind)) < least:
            noun = "" if data.clusters is None else "clusters with "
            return f"only {found} {noun}{name}, of the {least} needed"
    if not kinds and not np.ptp(outcome.values[rows]):
        return f"only one value of {outcome.name}"
    return None


def read_subgroups(by: Any, X: Any, rows: RowReader) -> Subgroups:
    """``by`` holds a label for each row, or names a column of X. Gaps form a subgroup too."""
    X = as_pandas(X)
    if isinstance(by, str | int):
        if not isinstance(X, pd.DataFrame):
            raise ValueError(f"by={by!r} needs a data frame as X. Or give each row's label.")
        by = X.iloc[:, Schema(tuple(X.columns)).locate(by)[0]]
    given = rows.read(by, "by")
    name = "by" if given.name is None else str(given.name)
    column = Reader({name: given}, Rules()).read(name)
    codes, found = pd.factorize(column.numbers(), sort=True)
    if len(found) > MOST_SUBGROUPS:
        raise ValueError(
            f"by={name!r} has {len(found):,} values, such as {listed(given.unique(), 3)}; the "
            f"limit is {MOST_SUBGROUPS}. Cut it into bands first."
        )
    if column.format.kind == "labels":
        labels = [column.format.originals[int(code)] for code in found]
    else:
        labels = pd.Series(from_days(found, column.format.kind)).tolist()
        if column.format.kind == "numbers" and not (found % 1).any():
            labels = [(bool if given.dtype.kind == "b" else int)(value) for value in found]
    order = list(range(len(labels)))
    if column.format.kind == "labels" and isinstance(given.dtype, pd.CategoricalDtype):
        order.sort(key=lambda code: given.cat.categories.get_loc(labels[code]))
    elif column.format.kind == "labels":
        order.sort(key=lambda code: natural_order(str(labels[code])))
    named = {code: labels[code] for code in order}
    if (codes < 0).any():
        codes = np.where(codes < 0, len(labels), codes)
        named[len(labels)] = "(missing)"
    return Subgroups("" if given.name is None else name, codes, named)
