"""The variables of a two-phase study that are known for everyone."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from superlearner.engine import (
    Array,
    Data,
    Outcome,
    RowReader,
    Table,
    as_pandas,
    blocks,
    read_table,
)

_MOST_FEATURES = 100


@dataclass(frozen=True)
class PhaseOne:
    """``table`` holds the design's own variables, then the last ``features`` columns from X."""

    observed: Array
    strata: Array | None
    table: Table | None
    features: int
    names: list[Hashable]


def phase_one(
    data: Data,
    observed: Array,
    strata: Array | None,
    auxiliary: Any,
    others: list[Any],
    rows: RowReader,
) -> PhaseOne:
    """Gather the strata, ``auxiliary``, and whichever features and ``others`` are always known."""
    columns: list[pd.Series] = []
    if strata is not None:
        columns.append(pd.Series(strata, dtype="category", name="strata"))
    columns += [column for column in others if _is_known(column.isna().to_numpy(), observed)]
    features = _known_features(data.table, observed)
    schema = data.table.schema

    def feature(place: int) -> pd.Series:
        values = pd.Series(data.table.dense(slice(None), (place,))[:, 0], name=schema.names[place])
        return values.astype("category") if place in schema.levels else values

    auxiliary, given = as_pandas(auxiliary), []
    is_list = isinstance(auxiliary, list | tuple)
    if isinstance(auxiliary, str) or (is_list and len(auxiliary) != len(data)):
        places = schema.locate(auxiliary)
        given, features = [feature(p) for p in places], [p for p in features if p not in places]
    elif auxiliary is not None:
        frame = pd.DataFrame(auxiliary)
        indexed = isinstance(auxiliary, pd.DataFrame | pd.Series)
        given = [
            rows.read(column if indexed else column.to_numpy(), "auxiliary").rename(
                name if isinstance(name, str) else f"auxiliary {name}"
            )
            for name, column in frame.items()
        ]
    for column in given:
        if not _is_known(column.isna().to_numpy(), observed):
            raise ValueError(
                f"The auxiliary variable {column.name!r} is missing in "
                f"{column[~observed].isna().sum():,} of the {(~observed).sum():,} unobserved rows, "
                "but must be known for everyone. Leave it out."
            )
    columns += [*given, *map(feature, features)]
    numbered = {place: column.reset_index(drop=True) for place, column in enumerate(columns)}
    table = read_table(pd.DataFrame(numbered)) if columns else None
    return PhaseOne(observed, strata, table, len(features), [c.name for c in columns])


def outcome_columns(outcome: Outcome) -> list[pd.Series]:
    """The outcome as columns, with its gaps."""
    columns = [
        pd.Series(own, name=name).mask(outcome.gaps) for name, own in outcome.columns().items()
    ]
    return (
        [column.astype("category") for column in columns] if outcome.family.has_classes else columns
    )


def _is_known(gaps: Array, observed: Array) -> Array:
    """Whether gaps are hardly more common among the unobserved rows, as chance alone would have."""
    if observed.all():
        return np.ones(gaps.shape[1:], bool)
    usual = gaps[observed].mean(axis=0)
    noise = np.sqrt(usual * (1 - usual) * (1 / observed.sum() + 1 / (~observed).sum()))
    return gaps[~observed].mean(axis=0) <= usual + 3 * noise + 0.02


def _known_features(table: Table, observed: Array) -> list[int]:
    """Columns measured on everyone; if they are many, those most related to being observed."""
    if observed.all():
        return []
    everything, scores = np.arange(table.shape[1]), []
    for block in blocks(len(everything), len(observed)):
        values = table.dense(slice(None), everything[block])
        rest = values[~observed]
        # A column with one value in all the unobserved rows holds a placeholder there.
        known = _is_known(np.isnan(values), observed) & (
            np.fmax.reduce(rest) > np.fmin.reduce(rest)
        )
        values = np.nan_to_num(values / np.fmax.reduce(np.abs(values), initial=1e-300))
        shift = values[observed].mean(axis=0) - values[~observed].mean(axis=0)
        scores.append(np.where(known, np.abs(shift) / (values.std(axis=0) + 1e-300), -1))
    score = np.concatenate(scores)
    best = np.argsort(-score, kind="stable")[:_MOST_FEATURES]
    return sorted(best[score[best] >= 0].tolist())
