"""From a file and the options that name its columns to the arguments of the library."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import click
import numpy as np
import pandas as pd

import superlearner
from superlearner.engine import (
    GAPS,
    Array,
    Column,
    ColumnFormat,
    Outcome,
    Table,
    as_flags,
    folded,
    label_of,
    listed,
    match_labels,
    read_censored,
    read_outcome,
)
from vim.cli.files.source import Source, find_name
from vim.cli.files.summary import column_table, summarize
from vim.cli.messages import say
from vim.cli.options import Given
from vim.cli.reading import as_frame, open_file, read_columns, read_rules

_MOST_IMPUTATIONS = 1000
_IMPUTATION_COLUMNS = {".imp", "_mi_m", "Imputation_"}  # Of mice, Stata and SPSS.
# A column with one of these parts to play is not a feature.
_OUTCOME = ("outcome", "event", "cause", "entry")
_ROLES = (
    *_OUTCOME,
    "clusters",
    "weights",
    "strata",
    "exposure",
    "time",
    "observed",
    "probability",
    "imputation",
)


@dataclass(frozen=True)
class Inputs:
    """What was read. ``outcome`` is None where it is censored.

    ``positive`` is the event or the cause, if the options or the file's codes name it.
    """

    source: Source
    frame: pd.DataFrame
    formats: dict[str, ColumnFormat]
    roles: dict[str, str]
    X: pd.DataFrame
    y: Any
    outcome: Outcome | None
    positive: Any
    summary: list[str]
    by: pd.Series | None

    def role(self, name: str) -> pd.Series | None:
        return self.frame[self.roles[name]] if name in self.roles else None

    def design(self, clusters: str) -> dict[str, pd.Series | None]:
        """The arguments that say how rows were sampled, with this name for the clusters."""
        roles = {clusters: "clusters", "sample_weight": "weights"}
        roles |= {"strata": "strata", "exposure": "exposure"}
        return {argument: self.role(role) for argument, role in roles.items()}

    def imputations(self) -> list[Inputs]:
        """Each imputed table of a long file, or else the one table."""
        if (numbers := self.role("imputation")) is None:
            return [self]
        sizes = numbers.value_counts(sort=False).loc[lambda counts: counts > 0].sort_index()
        if len(sizes) < 2 or sizes.nunique() > 1 or len(sizes) > _MOST_IMPUTATIONS:
            raise ValueError(
                f"{numbers.name!r} must number from 2 to {_MOST_IMPUTATIONS:,} whole tables of one "
                f"size, but its {len(sizes):,} value(s) have {listed(sizes)} rows. Export all "
                "rows of each imputation, as Stata's flong style does."
            )
        return [self._among((numbers == number).to_numpy()) for number in sizes.index]

    def _among(self, rows: Array) -> Inputs:
        by = None if self.by is None else self.by[rows]
        return replace(self, frame=self.frame[rows], X=self.X[rows], y=self.y[rows], by=by)

    def table(self) -> Table:
        """The features with the way that they were read, for a model to keep."""
        columns = ((name, Column(own.values, self.formats[name])) for name, own in self.X.items())
        table = Table.of(columns, self.X.shape)
        return replace(table, schema=replace(table.schema, encoding=self.source.encoding))


def _chosen(source: Source, given: Given) -> list[str]:
    kept = set(source.select(given["only"]) or source.columns) - set(source.select(given["ignore"]))
    return [name for name in source.columns if name in kept]


def describe(given: Given) -> None:
    source = open_file(given)
    columns = read_columns(source, _chosen(source, given), read_rules(source, given))
    frame = as_frame(columns, source)
    say(*summarize(source, frame))
    click.echo(column_table(frame).to_string(index=False))


class Opened(NamedTuple):
    """A file from which models have ``read`` their own features. ``scores`` are columns too."""

    source: Source
    read: pd.DataFrame
    scores: list[str]


def read_inputs(given: Given, opened: Opened | None = None) -> Inputs:
    """Read the file, say what it holds, and divide its columns into outcome and features.

    If it is already ``opened``, its scores are the only features that are left to read.
    """
    given = given | {"outcome": outcome_name(given)}
    source = opened.source if opened else open_file(given, given["outcome"])
    design = source.select([*given["strata"], *given.get("auxiliary", ())])
    given = given | {"strata": _survey_strata(source, given)}
    roles = {role: source.find(given[role]) for role in _ROLES if given.get(role) is not None}
    for role, name in roles.items():
        first = next(other for other in roles if roles[other] == name)
        if first != role:
            raise ValueError(f"{name!r} is both --{first} and --{role}; give each its own column.")
    chosen = opened.scores if opened else _chosen(source, given)
    features = [name for name in chosen if name not in roles.values()]
    if "imputation" in given and (numbers := set(features) & _IMPUTATION_COLUMNS):
        raise ValueError(
            f"Column {listed(numbers)} numbers imputed tables, whose rows are not independent; "
            "name it with --imputation, or --ignore it if the file holds only one."
        )
    if not features and not opened:
        raise ValueError(f"No column of {source.name} is left to predict from; check the options.")
    by = [source.find(given["by"])] if given.get("by") else []

    kind = given["outcome_type"] or ("count" if "exposure" in roles else None)
    measured = names_events(given) or kind in ("continuous", "count")
    amounts = [
        "weights",
        "probability",
        "time",
        "entry",
        "exposure",
        "outcome" if measured else None,
    ]
    clusters = [roles[role] for role in ("clusters", "strata") if role in roles]
    numeric = [name for role, name in roles.items() if role in amounts]
    numeric += features if opened else []
    unmixed = [] if given["outcome_type"] == "multiclass" else [roles["outcome"]]
    rules = read_rules(source, given, clusters, numeric, unmixed)
    # Among clusters and strata, NA is nobody's name.
    gaps: dict[Any, Any] = {name: [*rules.missing.get(name, ()), *GAPS] for name in clusters}
    rules = replace(rules, missing={**rules.missing, **gaps})
    columns = read_columns(source, [*roles.values(), *features, *design, *by], rules)
    frame, formats = as_frame(columns, source), {k: own.format for k, own in columns.items()}
    source.columns = dict.fromkeys(source.columns)  # The cells' text need not outlast the reading.
    others = opened.read.drop(columns=frame.columns, errors="ignore") if opened else frame[[]]
    if "imputation" in roles:
        frame = frame[_imputed_rows(frame.join(others), source, roles["imputation"])]
    is_blank = given["censored"] == ""
    needed = {role: name for role, name in roles.items() if role != "cause" or not is_blank}
    frame = _complete(frame, source, needed, given["drop_missing_outcome"])
    summary = summarize(source, frame.join(others))
    say(*summary)

    y, outcome, positive = frame[roles["outcome"]], None, None
    if names_events(given):
        y, positive = _censored(frame, roles, source, given)
        everyone = np.ones(len(y), bool)
        read = read_censored(y, ~everyone).with_event(positive)
        summary.append(f"The outcome is censored, with {read.describe(everyone)}.")
    else:
        positive = _positive(y, source, given | {"outcome_type": kind})
        kind = kind or (None if positive is None else "binary")
        outcome = read_outcome(y.dropna(), kind).with_event(positive)
        classes = (
            "" if outcome.classes is None else f", with {outcome.describe(np.arange(y.count()))}"
        )
        summary.append(f"The outcome {y.name!r} is {outcome.family.kind}{classes}.")
    say(summary[-1])
    X, subgroups = frame[features], frame[by[0]] if by else None
    return Inputs(source, frame, formats, roles, X, y, outcome, positive, summary, subgroups)


def _survey_strata(source: Source, given: Given) -> str | None:
    if given.get("observed") is not None or not given["strata"]:
        return given.get("survey_strata")
    first, *others = source.select(given["strata"])
    if others or given.get("survey_strata"):
        raise click.UsageError(
            "A survey's --strata are one column. For two-phase sampling, name --observed too."
        )
    return first


def names_events(given: Given) -> bool:
    return given["event"] is not None or given["cause"] is not None


def _censored(
    frame: pd.DataFrame, roles: dict[str, str], source: Source, given: Given
) -> tuple[Any, Any]:
    """The outcome, and any cause that is named."""
    time, entry = (frame[roles[role]] if role in roles else None for role in ("outcome", "entry"))
    if "cause" in roles:
        marks = frame[roles["cause"]]
        none, cause = (_cause(given[key], marks, source) for key in ("censored", "positive"))
        if none is None:
            none = _cause("0", marks, source, 0)
        elif folded(none) == "none" and none not in _classes(marks):
            none = None
        return superlearner.competing(time, marks, entry, censored=none), cause
    marks = frame[roles["event"]]
    if len(classes := _classes(marks)) > 2:
        raise ValueError(
            f"Column {marks.name!r} must say yes or no, but holds {listed(classes)}; if those are "
            "competing risks, name it with --cause in place of --event."
        )
    events = read_flags(marks, _positive(marks, source, given), "--positive")
    return superlearner.censored(time, events, entry), None


def _cause(text: str | None, marks: pd.Series, source: Source, absent: Any = None) -> Any:
    """The column's value that is meant by a label, or by a code that the file gives a label."""
    if text is None:
        return None
    spellings = [text]
    for pair in source.value_labels.get(marks.name, {}).items():
        both = list(map(label_of, pair))
        spellings += both if match_labels([text], both)[0] else []
    found = filter(None, match_labels(spellings, list(_classes(marks))))
    return next(found, text if absent is None else absent)


def outcome_name(given: Given) -> str:
    outcome, time = given["outcome"], given.get("follow_up")
    if (outcome is None) == (time is None) or (time is not None and not names_events(given)):
        raise click.UsageError("Name what to predict with --outcome, or with --time and --event.")
    if given["event"] is not None and given["cause"] is not None:
        raise click.UsageError("--cause takes the place of --event, so give only one.")
    if given["censored"] is not None and given["cause"] is None:
        raise click.UsageError("--censored is a value of --cause, so name that column too.")
    if given["entry"] is not None and not names_events(given):
        raise click.UsageError("--entry is for a censored outcome, so name --time and --event.")
    if names_events(given) and given["outcome_type"] is not None:
        raise click.UsageError("The outcome is censored, so leave out --outcome-type.")
    return str(time if outcome is None else outcome)


def _imputed_rows(frame: pd.DataFrame, source: Source, numbers: str) -> Any:
    """mice, Stata and SPSS put the table before imputing first, as number 0."""
    is_zero, gaps = frame[numbers].isin([0, "0"]), frame.isna()
    if not (gaps[is_zero].mean() > gaps[~is_zero].mean()).any():
        return slice(None)
    source.notes.append(f"The {is_zero.sum():,} rows of imputation 0 have gaps, and were left out.")
    return ~is_zero


def _complete(frame: pd.DataFrame, source: Source, roles: dict[str, str], drop: bool) -> Any:
    """The rows to analyse, in which every column with a role has a value."""
    outcomes = [name for role, name in roles.items() if role in _OUTCOME]
    absent = frame[outcomes].isna().any(axis=1)
    if absent.all():
        raise ValueError(
            f"No row has a value in {listed(outcomes)}; check --outcome and --missing."
        )
    if drop and absent.any():
        source.notes.append(
            f"{absent.sum():,} of {len(frame):,} rows have no outcome and were left out "
            f"(lines {listed(frame.index[absent])})."
        )
        frame = frame[~absent]
    has_weight = frame[roles["weights"]] != 0 if "weights" in roles else True
    for role, name in roles.items():
        is_needed = has_weight if role in (*_OUTCOME, "exposure") else True
        lines = frame.index[frame[name].isna() & is_needed]
        by_design = "observed" in roles and role in (*_OUTCOME, "probability")
        if len(lines) and not by_design:
            other = (
                ", or leave those rows out with --drop-missing-outcome" if name in outcomes else ""
            )
            if role == "cause":
                other = ", or if that means censored pass --censored ''"
            raise ValueError(
                f"Column {name!r} is empty in {len(lines):,} of {len(frame):,} rows (lines "
                f"{listed(lines)}); fill it in{other}."
            )
    return frame


def _classes(column: pd.Series) -> dict[str, Any]:
    return {label_of(value): value for value in column.dropna().sort_values().unique().tolist()}


def _positive(column: pd.Series, source: Source, given: Given) -> Any:
    """The value that --positive names, or else the label that a file gives to 1 of 0 and 1."""
    classes = _classes(column)
    if (text := given["positive"]) is not None:
        label = match_labels([text], list(classes))[0] or text
        return classes[find_name(label, classes, f"Column {column.name!r}", "value")]
    coded = source.value_labels.get(column.name, {})
    no, yes = (label_of(coded.get(code)) for code in (0, 1))
    binary = given["outcome_type"] in (None, "binary")
    return classes[yes] if binary and set(classes) == {no, yes} else None


def read_flags(column: pd.Series, positive: Any = None, flag: str = "") -> Any:
    """1.0 for the rows marked by ``positive``, or else by 1, yes or true; NaN for gaps."""
    classes = _classes(column)
    if len(classes) > 2:
        raise ValueError(
            f"Column {column.name!r} must say yes or no, but holds {listed(classes)}; recode it."
        )
    if positive is not None:
        return np.where(column.isna(), np.nan, column == positive)
    if (flags := as_flags(column)) is None:
        remedy = f"name the one that marks it with {flag}" if flag else "recode it as 0 and 1"
        raise ValueError(f"Column {column.name!r} holds {listed(classes)}; {remedy}.")
    return flags
