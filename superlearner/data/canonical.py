"""An order for a table's rows and columns that follows from their contents alone.

Trees sample columns, and solvers break ties, by position. Putting both in this order first makes
a fit the same however the table was arranged, and whatever its columns' names, units and origins.
"""

import numpy as np

from superlearner.data.arrays import Array

_ROUNDS = 2
_DIGITS = 9  # Sums differ in their last digits with the order of their terms.
_MOST_CELLS = 2**21


def content_keys(values: Array, weight: Array) -> tuple[Array, Array]:
    """A sort key for each row and each column. Each is refined in turn from the other's."""
    with np.errstate(all="ignore"):
        low, high = np.fmin.reduce(values) / 2, np.fmax.reduce(values) / 2
        scaled = (values / 2 - low) / np.where(high > low, high - low, 1)
    scaled[np.isnan(scaled)] = -0.7
    share = weight / weight.sum()
    columns = share @ scaled
    for _ in range(_ROUNDS):
        rows = scaled @ np.cos(7 * columns)
        columns = (share * np.sin(3 * rows + 1)) @ scaled
    return rows.round(_DIGITS), columns.round(_DIGITS)


def key_sample(rows: int, columns: int) -> slice:
    """Enough rows to tell a table's columns apart."""
    return slice(None, None, 1 + rows // max(1_000, _MOST_CELLS // columns))


def column_order(values: Array, weight: Array) -> Array:
    return np.argsort(content_keys(values, weight)[1], kind="stable")
