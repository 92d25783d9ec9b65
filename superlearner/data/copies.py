"""Telling copies of a row, as in a resampled table, from rows that agree by coincidence."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from superlearner.data.arrays import Array, blocks, distinct_rows, row_hashes
from superlearner.data.canonical import column_order, key_sample
from superlearner.data.table import Table

_FALSE_SHARE = 0.25  # Of the sets of copies found, at most this share is expected by chance.
_CROWD = 10
_MOST_DENSE_CELLS = 2**24


def find_copies(table: Table, y: Array, rows: Array) -> Array | None:
    """Codes that are equal for copies among ``rows``; None if there are none.

    Rows are copies if they agree in the outcome and in every feature but a serial number, and
    that is too unlikely for chance. The probability of a row is the product of those of its outcome
    and of the two halves of its features, which allows for dependence within each half.
    """
    outcome = row_hashes(y[rows])
    columns = np.setdiff1d(np.arange(table.shape[1]), _serial_numbers(table, rows))
    if pd.Index(outcome + _hashes(table, rows, columns[:4])).is_unique:  # The usual case, quickly.
        return None
    features = _hashes(table, rows, columns)
    examples, places = distinct_rows(pd.factorize(features)[0], pd.factorize(outcome)[0])
    sizes = np.bincount(places)
    if sizes.max() == 1 or (features == features[0]).all():
        return None

    distinct = rows[examples]
    if len(columns) * min(len(distinct), 1_000) <= _MOST_DENSE_CELLS:
        sample = table.dense(distinct[key_sample(len(distinct), len(columns))], columns)
        columns = columns[column_order(sample, np.ones(len(sample)))]
    first, second = (_frequency(_hashes(table, distinct, columns[k::2])) for k in (0, 1))
    # Rows with the same features but another outcome show that features do recur by themselves.
    whole = _frequency(features[examples], least_pairs=0)
    probability = np.maximum(first * second, whole) * _frequency(outcome[examples])

    # One set far larger than the others is a common answer, such as zero throughout.
    repeated = np.flatnonzero((sizes > 1) & (sizes <= _CROWD * np.sort(sizes)[-3:][0]))
    repeated = repeated[np.argsort(probability[repeated], kind="stable")]
    expected = probability[repeated] * len(rows) ** 2 / 2
    passing = np.flatnonzero(expected <= _FALSE_SHARE * (np.arange(len(repeated)) + 0.2))
    if not len(passing):
        return None
    # If most sets are copies the table was resampled, and then so are most of the others.
    count = passing[-1] + 1
    copied = np.isin(places, repeated if 2 * count > len(repeated) else repeated[:count])
    codes = np.arange(table.shape[0])
    codes[rows[copied]] = distinct[places[copied]]
    return pd.factorize(codes)[0]


def joined(clusters: Array, copies: Array) -> Array:
    """Clusters, with those merged that hold copies of one row."""
    count = clusters.max() + 1
    size = count + copies.max() + 1
    links = sparse.coo_array((np.ones(len(clusters)), (clusters, count + copies)), (size, size))
    return pd.factorize(connected_components(links, directed=False)[1][clusters], sort=True)[0]


def _serial_numbers(table: Table, rows: Array) -> list[int]:
    """Columns with another whole number or label in every row."""
    if table.shape[1] * min(len(rows), 50) > _MOST_DENSE_CELLS:
        return []
    top = np.sort(table.dense(rows[:50], table.all_columns), axis=0)
    likely = (top == top.round()).all(axis=0) & (top[1:] > top[:-1]).all(axis=0)
    return [
        column
        for column in np.flatnonzero(likely).tolist()
        if len(pd.unique(table.dense(rows, (column,))[:, 0])) == len(rows)
    ]


def _hashes(table: Table, rows: Array, columns: Array) -> Array:
    if not len(columns):
        return np.zeros(len(rows), np.uint64)
    if not sparse.issparse(table.values):
        parts = blocks(len(rows), len(columns))
        return np.concatenate([row_hashes(table.dense(rows[part], columns)) for part in parts])
    matrix = table.values[rows][:, columns]
    matrix.eliminate_zeros()
    running = np.r_[np.uint64(0), row_hashes(matrix.indices, matrix.data).cumsum()]
    return np.diff(running[matrix.indptr])


def _frequency(hashes: Array, least_pairs: int = 1) -> Array:
    """The probability of each row's value in a new row: the others' share, or if none has it, the
    share of all pairs that agree."""
    codes = pd.factorize(hashes)[0]
    counts, size = np.bincount(codes), max(len(codes), 2)
    agreeing = (counts @ (counts - 1) / 2 + least_pairs) / (size * (size - 1) / 2)
    others = counts[codes] - 1
    return np.where(others > 0, others / (size - 1), min(agreeing, 1 / size))
