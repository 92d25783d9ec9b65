"""Noticing new data that are grossly unlike the training data, as age in months is."""

import warnings

import numpy as np
from scipy import sparse

from superlearner.data.arrays import Array
from superlearner.data.reading.dates import from_days
from superlearner.data.table import Table

_SAMPLED_ROWS, _SAMPLED_CELLS = 2000, 2_000_000
_MANY_ROWS = 20  # Fewer may all be unusual by chance.
_SHARES = np.array([0, 0.01, 0.1, 0.5, 0.9, 0.99, 1])
_SHRUNKEN, _RESCALED = 20, 6  # Ratios of spreads, and of positive medians.
_MOST_NAMED = 8


class ShiftWarning(UserWarning):
    """Some columns of new data are grossly unlike those that the model was fitted to.

    Their median lies a whole training range outside that range, or is a sixth of the least of a
    narrow positive one. From 20 rows, it is enough that a tenth of them lie that far out, that
    their median is a tenth beyond the middle 98% of the training values or has changed sixfold,
    that their spread has shrunk twentyfold, or that the share of gaps has risen by 50 points.
    Sparse tables, and models that were saved without those quantiles, are not checked.
    """


def profile(table: Table) -> Array | None:
    """For a sample of the rows: seven quantiles of each column, then its share of gaps."""
    if sparse.issparse(table.values):
        return None
    rows, columns = table.shape
    most = np.clip(_SAMPLED_CELLS // columns, 200, _SAMPLED_ROWS)
    ordered = np.sort(table.values[:: 1 + rows // most], axis=0)  # Gaps come last.
    known = np.count_nonzero(ordered == ordered, axis=0)
    places = np.rint(np.outer(_SHARES, np.maximum(known - 1, 0))).astype(np.intp)
    return np.vstack([np.take_along_axis(ordered, places, axis=0), 1 - known / len(ordered)])


@np.errstate(over="ignore", invalid="ignore")
def warn_of_shift(table: Table, training: Array | None) -> None:
    """``training`` is the profile of the table that the model was fitted to."""
    if training is None or (new := profile(table)) is None:
        return
    least, low, tenth, typical, _, high, most, gaps = training
    _, first, lower, median, upper, last, _, empty = new
    is_many = table.shape[0] >= _MANY_ROWS
    lower, upper, reach = lower if is_many else median, upper if is_many else median, most - least
    is_moved = (reach > 0) & ((lower < least - reach) | (upper > most + reach))
    is_moved |= (median > 0) & (_RESCALED * median < least) & (most < 100 * least)
    is_emptied = is_many & (empty > gaps + 0.5)
    if is_many:
        is_moved |= (median < low - (high - low) / 10) | (median > high + (high - low) / 10)
        is_moved |= (last > first) & (_SHRUNKEN * (last - first) < high - low)
        is_amount = (least >= 0) & (tenth > 0) & (last > first) & (median > 0)
        is_moved |= is_amount & ((median > _RESCALED * typical) | (_RESCALED * median < typical))
    found = []
    for place in np.flatnonzero(is_moved | is_emptied).tolist():
        name, kind = table.schema.names[place], table.schema.format_of(place).kind
        if is_emptied[place]:
            found.append(f"{name!r} is {empty[place]:.0%} empty, but was {gaps[place]:.0%}")
        elif kind != "labels":
            now, then = (_usual_range(one[[1, 5], place], kind) for one in (new, training))
            found.append(f"{name!r} is {now}, but was {then}")
    if found:
        more = f"; and {len(found) - _MOST_NAMED:,} more" * (len(found) > _MOST_NAMED)
        warnings.warn(
            f"The new data are unlike the training data: {'; '.join(found[:_MOST_NAMED])}{more}. "
            "Check the units and codes; if they are right, these predictions are extrapolations.",
            ShiftWarning,
            stacklevel=6,
        )


def _usual_range(ends: Array, kind: str) -> str:
    if kind == "dates":
        texts = [str(day)[:10] for day in from_days(ends, kind)]
    else:
        texts = [f"{end:.4g}" for end in ends]
    return " to ".join(dict.fromkeys(texts))
