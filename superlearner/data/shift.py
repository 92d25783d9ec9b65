"""Noticing new data that are grossly unlike the training data, as age in months is."""

import warnings

import numpy as np
from scipy import sparse

from superlearner.data.arrays import Array
from superlearner.data.reading.dates import from_days
from superlearner.data.table import Table

_SAMPLED_ROWS, _SAMPLED_CELLS = 2000, 2_000_000
_MANY_ROWS = 20  # Fewer may all be unusual by chance.
_SHARES = np.array([0, 0.01, 0.5, 0.99, 1])
_SHRUNKEN = 20
_MOST_NAMED = 8


class ShiftWarning(UserWarning):
    """Some columns of new data are grossly unlike those that the model was fitted to."""


def profile(table: Table) -> Array | None:
    """For a sample of the rows: five quantiles of each column, then its share of gaps."""
    if sparse.issparse(table.values):
        return None
    rows, columns = table.shape
    most = np.clip(_SAMPLED_CELLS // columns, 200, _SAMPLED_ROWS)
    ordered = np.sort(table.values[:: 1 + rows // most], axis=0)  # Gaps come last.
    known = np.count_nonzero(ordered == ordered, axis=0)
    places = np.rint(np.outer(_SHARES, np.maximum(known - 1, 0))).astype(np.intp)
    return np.vstack([np.take_along_axis(ordered, places, axis=0), 1 - known / len(ordered)])


def warn_of_shift(table: Table, training: Array | None) -> None:
    """``training`` is the profile of the table that the model was fitted to."""
    if training is None or (new := profile(table)) is None:
        return
    least, low, _, high, most, gaps = training
    median, is_many = new[2], table.shape[0] >= _MANY_ROWS
    reach = most - least
    is_moved = (reach > 0) & ((median < least - reach) | (median > most + reach))
    is_shrunken = is_emptied = np.zeros(len(median), bool)
    if is_many:
        usual, spread = high - low, new[3] - new[1]
        is_moved |= (median < low - usual / 10) | (median > high + usual / 10)
        is_shrunken, is_emptied = (spread > 0) & (_SHRUNKEN * spread < usual), new[5] > gaps + 0.5
    found = []
    for place in np.flatnonzero(is_moved | is_shrunken | is_emptied).tolist():
        name, kind = table.schema.names[place], table.schema.format_of(place).kind
        if is_emptied[place]:
            found.append(f"{name!r} is {new[5, place]:.0%} empty, but was {gaps[place]:.0%}")
        elif kind != "labels":
            now, then = (_usual_range(one[[1, 3], place], kind) for one in (new, training))
            found.append(f"{name!r} is {now}, but was {then}")
    if found:
        more = f"; and {len(found) - _MOST_NAMED:,} more" * (len(found) > _MOST_NAMED)
        warnings.warn(
            f"The new data are unlike the training data: {'; '.join(found[:_MOST_NAMED])}{more}. "
            "Check the units and codes; if they are right, these predictions are extrapolations.",
            ShiftWarning,
            stacklevel=5,
        )


def _usual_range(ends: Array, kind: str) -> str:
    if kind == "dates":
        texts = [str(day)[:10] for day in from_days(ends, kind)]
    else:
        texts = [f"{end:.4g}" for end in ends]
    return " to ".join(dict.fromkeys(texts))
