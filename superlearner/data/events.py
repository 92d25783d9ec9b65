"""Building a censored outcome from its columns."""

import warnings
from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from superlearner.data.arrays import Array, listed
from superlearner.data.inputs import Values
from superlearner.data.reading.columns import as_flags, read_column
from superlearner.data.reading.labels import match_labels
from superlearner.data.reading.text import label_of
from superlearner.data.rows import RowReader, with_row_labels


def censored(time: Values, event: Values, entry: Values | None = None) -> Array:
    """A right-censored outcome, as a structured array in scikit-survival's layout.

    Parameters
    ----------
    time : array-like of shape (n_samples,)
        When the event happened or follow-up ended, from 0 up. Durations are read as days.
    event : array-like of shape (n_samples,)
        1 or True for an event, 0 or False for censoring. An event tied with censoring is seen.
    entry : array-like of shape (n_samples,), optional
        When follow-up began, if rows came under observation late.

    Returns
    -------
    structured ndarray of shape (n_samples,)

    Examples
    --------
    >>> censored([5, 8], [1, 0])["event"]
    array([ True, False])
    """
    rows = _reader(time, event, entry)
    times, column = _times(rows, time, entry), rows.read(event, "event")
    if (flags := as_flags(column)) is None:
        raise ValueError(
            "event must be 1 or True for an event, and 0 or False for censoring, but holds "
            f"{listed(sorted(column.dropna().unique(), key=str))}. If 1 means censored and 2 an "
            "event, as in R, pass event == 2. If the codes are competing events, use "
            "competing(time, cause): recoding the others as censored would overstate the risk."
        )
    return _structured(flags, times, rows)


def competing(
    time: Values, cause: Values, entry: Values | None = None, *, censored: Hashable | None = 0
) -> Array:
    """The time to the first of several kinds of event, any of which prevents the others.

    Parameters
    ----------
    time, entry
        As for :func:`censored`.
    cause : array-like of shape (n_samples,)
        Numbers or labels that say how follow-up ended. Analyses name theirs with ``positive=``.
    censored : label or None, default=0
        The one that means no event: ``""`` if that is a gap, or None if no row is censored.

    Returns
    -------
    structured ndarray of shape (n_samples,)

    Examples
    --------
    >>> y = competing([5, 8, 9], ["relapse", "alive", "death"], censored="alive")
    >>> y["cause"][y["event"]].tolist()
    ['relapse', 'death']
    """
    rows = _reader(time, cause, entry)
    times, column = _times(rows, time, entry), read_column(rows.read(cause, "cause"))
    codes, found = pd.factorize(column.numbers())
    if column.format.kind == "labels":
        found = np.array([column.format.originals[int(code)] for code in found])
    if found.dtype.kind == "f" and not np.any(found % 1):
        found = found.astype(np.int64)
    labels = [label_of(one) for one in found]
    is_blank = censored is not None and (censored == "" or pd.isna(censored))
    (meant,) = [None] if censored is None or is_blank else match_labels([censored], labels)
    if meant is None and censored is not None and not is_blank:
        message = (
            f"No row has the cause {censored!r}, which should mean censored. Name the one of "
            f"{listed(found, 9)} that does with censored=, or pass censored=None if there is none."
        )
        if censored != 0 or found.dtype.kind not in "if":
            raise ValueError(message)
        warnings.warn(message, stacklevel=2)
    # A gap has the code -1, and so takes the value that is appended.
    flags = np.array([*(label != meant for label in labels), 0.0 if is_blank else np.nan])[codes]
    return _structured(flags, times, rows, cause=np.r_[found, np.zeros(1, found.dtype)][codes])


def _reader(time: Values, *others: Values | None) -> RowReader:
    return replace(RowReader.like(0, time, *others), count=(*np.shape(time), 0)[0])


def _times(rows: RowReader, time: Values, entry: Values | None) -> dict[str, Array]:
    times = {}
    for name, values in ({"time": time} | ({} if entry is None else {"entry": entry})).items():
        read = read_column(column := rows.read(values, name))
        if read.format.kind in ("labels", "dates"):
            raise ValueError(
                f"{name} must hold numbers or durations, not {listed(column.astype(str), 2)}. "
                "Subtract the start from dates, and convert text to numbers."
            )
        times[name] = read.numbers()
    return times


def _structured(flags: Array, times: dict[str, Array], rows: RowReader, **more: Array) -> Array:
    """A row whose event is unknown has no time either."""
    known = {name: np.where(np.isnan(flags), np.nan, own) for name, own in times.items()}
    fields = {"event": flags == 1} | known | more
    y = np.empty(rows.count, [(name, own.dtype) for name, own in fields.items()])
    for name, own in fields.items():
        y[name] = own
    return with_row_labels(y, rows.index)
