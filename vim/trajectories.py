"""Importance over time."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from superlearner.core.arrays import listed
from superlearner.core.data import RowReader
from vim.analysis import analyse
from vim.games import shapley_question
from vim.questions import importance_question, predictiveness_question
from vim.study import Options, Period, Study, read_study, take_columns
from vim.times import read_periods, read_times
from vim.trajectory_result import TrajectoryResult

KINDS = ("importance", "shapley", "predictiveness")


def trajectory(
    X: Any,
    y: Any,
    features: Any = None,
    *,
    time: Any,
    clusters: Any,
    baseline: Any = None,
    breaks: Any = None,
    kind: str = "importance",
    max_subsets: int | None = None,
    **options: Any,
) -> TrajectoryResult:
    """Estimate importance at each time, from long data with a row for each person and visit.

    Models are fitted at each time on that time's rows alone. People keep one fold throughout, and
    may miss any visits.

    Parameters
    ----------
    time : array-like of shape (n_samples,), or a column of X
        Numbers, dates or durations, evenly spaced or not.
    clusters : array-like of shape (n_samples,), or a column of X
        The person to whom each row belongs.
    breaks : list, int or {"week", "month", "quarter", "year"}, optional
        Group the times into periods: between these edges, this many of equal length, or by the
        calendar. A period holds its start, and its ``time`` in the result is its middle.
    kind : {"importance", "shapley", "predictiveness"}, default="importance"
        What to estimate at each time.
    X, y, features, baseline, max_subsets, **options
        As for the function that ``kind`` names.

    Returns
    -------
    TrajectoryResult
        ``summarize`` gives each trajectory's mean, linear trend and area.
    """
    if kind not in KINDS:
        raise ValueError(f"kind must be one of {listed(KINDS)}, not {kind!r}.")
    if max_subsets is not None and kind != "shapley":
        raise ValueError("max_subsets is for Shapley values. Add kind='shapley', or leave it out.")
    if clusters is None:
        raise ValueError(
            "A trajectory needs to know which rows are one person's. Pass their identifier as "
            "clusters; if nobody appears twice, the row numbers will do."
        )
    X, given = take_columns(X, time=time)
    study = read_study(X, y, Options(clusters=clusters, **options), given["time"])
    reader = RowReader.like(len(study.data), X, y, clusters)
    column = reader.complete(given["time"], "time")
    name = "time" if column.name is None else str(column.name)
    periods, spans = read_periods(column, breaks, name)
    study = replace(study, periods=periods)
    counts = pd.DataFrame([_counts(study, period) for period in periods])
    if spans:
        counts.insert(0, "period", spans)

    if kind == "shapley":
        question = shapley_question(study, features, baseline, max_subsets)
    else:
        ask = importance_question if kind == "importance" else predictiveness_question
        question = ask(study.data.table.schema, features, baseline)
    question.wording += f", at {len(periods)} time{'s' * (len(periods) > 1)}"
    if breaks is None and (counts["rows"] > counts["people"]).any():
        question.notes.append("Some people have several rows at one time, and each row counts.")

    result = TrajectoryResult(**vars(analyse(study, question)))
    places = {period.keys["time"]: place for place, period in enumerate(periods)}
    own = counts.iloc[[places[time] for time in result.keys["time"]]].reset_index(drop=True)
    result.details = pd.concat([own, result.details], axis=1)
    result.keys["time"] = read_times(result.keys["time"], name)
    result.settings["time"] = name
    return result


def _counts(study: Study, period: Period) -> dict[str, int]:
    """What a period holds. It must have something to predict."""
    data = study.data
    rows = period.rows[data.weight[period.rows] > 0]
    if not len(rows):
        raise ValueError(f"Every row{period.where} has weight zero. Drop that time.")
    counts = {"rows": len(rows), "people": len(np.unique(data.units[rows]))}
    if data.outcome.family.kind in ("binary", "censored"):
        values = data.outcome.values[rows]
        counts["events"] = int(np.sum(values[:, 1] if values.ndim > 1 else values))
    elif len(np.unique(data.outcome.values[rows])) < 2:
        raise ValueError(
            f"{data.outcome.name} does not vary among the {len(rows):,} rows{period.where}, so "
            "there is nothing to predict. Drop that time, or merge it with another using breaks."
        )
    return counts
