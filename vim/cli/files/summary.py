"""Saying what was read."""

import pandas as pd

from superlearner.engine import listed
from vim.cli.files.source import Source

KINDS = {"f": "numbers", "M": "dates", "m": "durations", "O": "categories"}


def summarize(source: Source, frame: pd.DataFrame) -> list[str]:
    """Rows, columns by type, gaps, and whatever was changed on the way in."""
    kinds = pd.Series([KINDS[dtype.kind] for dtype in frame.dtypes], frame.columns)
    groups = [
        f"{kind} in {len(names):,} ({listed(names, 3 if kind == 'numbers' else 8)})"
        for kind in KINDS.values()
        if len(names := kinds.index[kinds == kind])
    ]
    gaps = frame.isna().sum()
    gaps = gaps[gaps > 0].sort_values(ascending=False, kind="stable")
    return [
        f"Read {len(frame):,} rows and {frame.shape[1]:,} columns from {source.name}: "
        f"{'; '.join(groups)}.",
        f"Gaps: {gaps.sum():,}, in {listed(gaps.index)}." if len(gaps) else "Gaps: none.",
        *source.notes,
    ]


def column_table(frame: pd.DataFrame) -> pd.DataFrame:
    """Each column's type, gaps, and range or labels."""
    rows = [
        (name, KINDS[column.dtype.kind], column.isna().sum(), column.nunique(), _values(column))
        for name, column in frame.items()
    ]
    return pd.DataFrame(rows, columns=["column", "type", "gaps", "distinct", "values"])


def _values(column: pd.Series) -> str:
    if column.isna().all():
        return ""
    if column.dtype.kind == "O":
        return listed(column.cat.categories)
    ends = column.min(), column.max()
    if column.dtype.kind == "m":
        return " to ".join(map(str, ends))
    return " to ".join(str(end.date()) if column.dtype.kind == "M" else f"{end:g}" for end in ends)
