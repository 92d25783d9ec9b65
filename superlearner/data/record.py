"""The one validated record that everything downstream trusts."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from superlearner.data.arrays import Array
from superlearner.data.censoring import is_censored, read_censored
from superlearner.data.copies import find_copies, joined
from superlearner.data.design import read_design
from superlearner.data.exposure import as_count, as_rates, per_exposure, read_exposure
from superlearner.data.outcome import Outcome, read_outcome
from superlearner.data.reading.summaries import refuse_summaries
from superlearner.data.rows import RowReader, row_labels
from superlearner.data.table import Table, read_table


@dataclass(frozen=True)
class Data:
    """Features, outcome, weights and clusters, row by row.

    Rows of weight zero neither train nor score. ``clusters`` holds codes from zero, or is None
    when the caller names none. ``copies`` holds codes that are equal for copies of one row, or is
    None if there are none; no cluster divides them. ``strata`` holds a survey's, as codes. With an
    ``exposure``, the outcome is a rate and the weight includes it, which gives the same Poisson
    likelihood as an offset.
    """

    table: Table
    outcome: Outcome
    weight: Array
    clusters: Array | None = None
    copies: Array | None = None
    strata: Array | None = None
    exposure: Array | None = None

    def __len__(self) -> int:
        return len(self.weight)

    @property
    def groups(self) -> Array | None:
        """Codes of the rows that must stay together, if any must."""
        return self.copies if self.clusters is None else self.clusters

    @property
    def units(self) -> Array:
        """The independent unit of each row."""
        return np.arange(len(self)) if self.groups is None else self.groups

    def describe_rows(self, of_all: bool = True) -> str:
        live = self.weight > 0
        words = f"{live.sum():,} {'weighted rows' if self.has_sampling_weights else 'rows'}"
        if of_all and not live.all():
            words += f" (of {len(self):,})"
        if self.clusters is not None:
            words += f" in {len(np.unique(self.clusters[live])):,} clusters"
        if self.strata is not None:
            words += f" within {len(np.unique(self.strata[live])):,} strata"
        if count := self.count_copies():
            words += f" ({count:,} are copies of other rows, and are kept together with them)"
        return words

    def facts(self) -> dict[str, Any]:
        """What two analyses must share, if they are to be the same one of two imputed tables."""
        return {
            "rows": len(self),
            "outcome": self.outcome.name,
            "kind of outcome": self.outcome.family.kind,
            "event": self.outcome.event_label,
            "landmark": getattr(self.outcome, "landmark", None),
            "clusters": self.clusters is not None,
            "strata": self.strata is not None,
            "exposure": self.exposure is not None,
            "weights": self.has_sampling_weights,
        }

    def stratum_name(self, code: int) -> str:
        """What the independent units of a stratum are called."""
        name = self.outcome.stratum_name(code)
        return name if self.clusters is None else f"clusters with {name}"

    def count_copies(self) -> int:
        """How many rows repeat an earlier one."""
        copies = np.empty(0) if self.copies is None else self.copies[self.weight > 0]
        return len(copies) - len(np.unique(copies))

    @property
    def weighted(self) -> bool:
        return bool(np.ptp(self.weight[self.weight > 0]) > 0)

    @property
    def sampling_weight(self) -> Array:
        """The weight without any exposure."""
        return per_exposure(self.weight, self.exposure)

    @property
    def has_sampling_weights(self) -> bool:
        weight = self.sampling_weight[self.weight > 0]
        return bool(np.ptp(weight) > 1e-12 * weight.max())

    def only(self, rows: Array) -> Self:
        """The data with no weight outside these rows."""
        weight = np.zeros(len(self))
        weight[rows] = self.weight[rows]
        return replace(self, weight=weight)


def read_data(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    clusters: Any = None,
    *,
    strata: Any = None,
    exposure: Any = None,
    outcome_type: str | None = None,
    categorical: Any = None,
    needed: Array | None = None,
) -> Data:
    """Validate a caller's input. Rows are matched by position; y may have gaps if not needed."""
    table = read_table(X, categorical)
    rows = RowReader.like(table.shape[0], X, y, sample_weight, clusters, strata, exposure)
    weight = rows.weights(sample_weight)
    if not weight.all():
        needed = (weight > 0) & (True if needed is None else needed)
    if exposure is not None:
        outcome_type = as_count("censored" if is_censored(y) else outcome_type)
    outcome: Outcome
    if is_censored(y):
        if outcome_type not in (None, "censored"):
            raise ValueError(
                "y is a censored outcome, which takes no outcome_type. To predict it, use "
                "SuperLearnerSurvival."
            )
        rows.check_index(row_labels(y), "y")
        rows.read(np.empty(len(y)), "y")
        outcome = read_censored(y, needed, weight)
        _refuse_summaries(table, pd.Series(outcome.values["time"]))
    elif outcome_type == "censored":
        raise ValueError("y must be a censored outcome. Build it with censored(time, event).")
    elif getattr(y, "shape", ())[1:] == (2,):
        raise ValueError(
            f"y must be one column, but has shape {np.shape(y)}. For a time and an event, pass "
            "censored(time, event)."
        )
    else:
        _refuse_summaries(table, y := rows.read(y, "y"))
        outcome = read_outcome(y, outcome_type, needed)
    codes, strata = read_design(clusters, strata, rows)
    exposure = None if exposure is None else read_exposure(exposure, rows, weight > 0)
    known = np.flatnonzero(weight if needed is None else needed)
    telling = [*outcome.columns().values(), *(own for own in (strata, exposure) if own is not None)]
    copies = find_copies(table, np.column_stack(telling), known)
    if codes is not None and copies is not None:
        codes = joined(codes, copies)
    if exposure is not None:
        units = len(weight) if codes is None else codes.max() + 1
        outcome, weight = as_rates(outcome, weight, exposure, units)
    return Data(table, outcome, weight, codes, copies, strata, exposure)


def _refuse_summaries(table: Table, y: pd.Series) -> None:
    if sparse.issparse(table.values):
        return
    kinds = (table.schema.format_of(place).kind for place in table.all_columns)
    columns = [own for own, kind in zip(table.values.T, kinds, strict=True) if kind == "numbers"]
    labels = [table.values[:, place] for place in table.schema.levels]
    if pd.api.types.is_numeric_dtype(y):
        columns.insert(0, y.to_numpy(float, na_value=np.nan))
    else:
        labels.append(y.to_numpy(object, na_value=np.nan))
    refuse_summaries(columns, labels, lambda row: f"The row at position {row:,}")
