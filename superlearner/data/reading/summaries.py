"""Rows of totals and means, recognised by their arithmetic, whatever they are called."""

from collections.abc import Callable, Iterator

import numpy as np

from superlearner.data.arrays import Array

_LAST_ROWS = 12
_SCANNED_ROWS = 5_000  # The first subtotal comes early.
_MOST_COLUMNS = 200
_CHANCE = 1e-5


def refuse_summaries(
    columns: list[Array], labels: list[Array], name_of: Callable[[int], str]
) -> None:
    """Refuse a row whose numbers are the sums or the means of the other rows' numbers.

    A row of means that shares one of its ``labels``' codes is a person whose gaps were filled.
    """
    columns = columns[:: 1 + len(columns) // _MOST_COLUMNS]
    if not columns or len(columns[0]) < 5:
        return
    with np.errstate(all="ignore"):
        found = (
            row
            for row, any_extreme in _summaries(columns)
            if any_extreme or not any(np.sum(codes == codes[row]) > 1 for codes in labels)
        )
        row = next(found, None)
    if row is not None:
        raise ValueError(
            f"{name_of(row)} holds the sums or means of other rows, so it is a summary, not an "
            "observation; delete it and any others like it, or move it if it is one."
        )


def _summaries(columns: list[Array]) -> Iterator[tuple[int, bool]]:
    """Each such row, and whether some cell of it is outside the others' range."""
    for row, cells, body, sums, counts in _candidates(columns):
        is_summary, any_extreme = _compare(cells, body, sums, counts)
        if is_summary:
            yield row, any_extreme


def _candidates(columns: list[Array]) -> Iterator[tuple[int, Array, list[Array], Array, Array]]:
    """A row and its cells, then the rows that it might summarise with their sums and counts."""
    top = np.nan_to_num(np.column_stack([column[:_SCANNED_ROWS] for column in columns]))
    running = np.isclose(top[1:], top[:-1].cumsum(axis=0), 1e-9, 0) & (top[1:] != 0)
    subtotals = 1 + np.flatnonzero(2 * running.sum(axis=1) > np.count_nonzero(top[1:], axis=1))
    for row in subtotals[subtotals >= 4][:_LAST_ROWS].tolist():
        body = [column[:row] for column in columns]
        yield row, np.where(top[row] == 0, np.nan, top[row]), body, *_totals(body)
    # Each column is summed once, and the rows near the end are added to that.
    start = max(len(columns[0]) - _LAST_ROWS, 4)
    sums, counts = _totals([column[:start] for column in columns])
    for row in range(start, len(columns[0])):
        cells = np.array([column[row] for column in columns])
        yield row, cells, [column[:row] for column in columns], sums, counts
        sums, counts = sums + np.nan_to_num(cells), counts + ~np.isnan(cells)
    cells, body = np.array([column[0] for column in columns]), [column[1:] for column in columns]
    yield 0, cells, body, sums - np.nan_to_num(cells), counts - ~np.isnan(cells)


def _totals(columns: list[Array]) -> tuple[Array, Array]:
    sums, counts = np.array([(np.nansum(c), np.count_nonzero(c == c)) for c in columns]).T
    return sums, counts


def _rounding(cells: Array) -> Array:
    """Half a unit in each number's last decimal."""
    steps = 10.0 ** -np.arange(10)[:, None]
    whole = np.abs(cells / steps - np.round(cells / steps)) < 1e-5
    return np.where(whole, steps / 2, 0).max(axis=0) + 1e-9 * np.abs(cells)


def _compare(cells: Array, body: list[Array], sums: Array, counts: Array) -> tuple[bool, bool]:
    """Whether most cells match, and an ordinary row would hardly ever match so well."""
    # A sum may be of values that were then rounded, each with an error of its own.
    rounding = _rounding(cells)
    slack = np.where(cells % 1 == 0, rounding, rounding * (1 + 2 * np.sqrt(counts)))
    is_sum, is_mean = np.abs(cells - sums) <= slack, np.abs(cells - sums / counts) <= 2 * rounding
    matches, filled = np.flatnonzero(is_sum | is_mean), np.count_nonzero(cells == cells)
    if 2 * len(matches) < filled or not len(matches):
        return False, False
    probability, any_extreme, all_match = 1.0, False, len(matches) == filled
    for place in matches:
        others, cell = body[place][body[place] == body[place]], cells[place]
        if np.count_nonzero(others) < 3:
            continue
        window = 2 * (slack[place] if is_sum[place] else 2 * rounding[place])
        if others.min() <= cell <= others.max():
            all_match &= not 0 < others.std() < window  # A 0 or 1 is near any mean of such.
            probability *= min(
                max(np.mean(np.abs(others - cell) <= window), window / others.std()), 1
            )
        else:
            probability *= min(window / abs(cell - others.mean()), 1) / len(others)
            any_extreme = True
    # The centre of a designed experiment is at every mean but the outcome's.
    return probability < _CHANCE and (any_extreme or all_match), any_extreme
