"""From a file and the options that name its columns to the arguments of the library."""

import gc
from dataclasses import dataclass
from typing import Any

import click
import numpy as np
import pandas as pd

import superlearner
from superlearner.core.arrays import listed
from superlearner.core.outcome import Outcome, read_outcome
from vim.cli.messages import say
from vim.cli.options import Given
from vim.files.columns import TRUTHS, Rules, label_of, read_columns
from vim.files.formats import open_source
from vim.files.numbers import number
from vim.files.source import Source, find_name, folded, tidy
from vim.files.summary import column_table, summarize

# A column with one of these parts to play is not a feature.
_ROLES = ("outcome", "event", "clusters", "weights", "time", "observed", "probability")
_ANSWERS = {"no": False, "n": False, "0": False, "yes": True, "y": True, "1": True}


@dataclass(frozen=True)
class Inputs:
    """What was read. ``outcome`` is None where it is censored."""

    source: Source
    rules: Rules
    frame: pd.DataFrame
    roles: dict[str, str]
    X: pd.DataFrame
    y: Any
    outcome: Outcome | None
    summary: list[str]

    @property
    def event(self) -> Any:
        """The event class of a binary outcome, or None."""
        if self.outcome is None or self.outcome.classes is None or len(self.outcome.classes) > 2:
            return None
        return self.outcome.classes[1]

    def role(self, name: str) -> pd.Series | None:
        return self.frame[self.roles[name]] if name in self.roles else None


def open_file(given: Given, anchor: str | None = None) -> Source:
    gc.freeze()  # Else the collector walks every loaded library again as rows are read.
    return open_source(given["file"], given["sheet"], given["encoding"], anchor)


def read_rules(source: Source, given: Given, categorical: Any = (), numeric: Any = ()) -> Rules:
    """The options for reading cells, besides columns that must be of one type."""
    missing: dict[str | None, list[str]] = {}
    for text in given["missing"]:
        columns, _, code = text.rpartition("=")
        names: list[Any] = source.select([columns]) if columns.strip("<> ") else [None]
        for name in names:
            missing.setdefault(name, []).append(text if name is None else code)
    labels, numbers = (set(source.select(given.get(o, ()))) for o in ("categorical", "numeric"))
    if labels & numbers:
        raise ValueError(f"{listed(labels & numbers)} cannot be both --categorical and --numeric.")
    return Rules(
        missing,
        {*labels, *categorical},
        {*numbers, *numeric},
        given["decimal"],
        given["date_format"],
    )


def _chosen(source: Source, given: Given) -> list[str]:
    kept = set(source.select(given["only"]) or source.columns) - set(source.select(given["ignore"]))
    return [name for name in source.columns if name in kept]


def describe(given: Given) -> None:
    source = open_file(given)
    frame = read_columns(source, _chosen(source, given), read_rules(source, given))
    say(*summarize(source, frame))
    click.echo(column_table(frame).to_string(index=False))


def read_inputs(given: Given) -> Inputs:
    """Read the file, say what it holds, and divide its columns into outcome and features."""
    given = given | {"outcome": _outcome_name(given)}
    source = open_file(given, given["outcome"])
    roles = {role: source.find(given[role]) for role in _ROLES if given.get(role) is not None}
    for role, name in roles.items():
        first = next(other for other in roles if roles[other] == name)
        if first != role:
            raise ValueError(f"{name!r} is both --{first} and --{role}; give each its own column.")
    features = [name for name in _chosen(source, given) if name not in roles.values()]
    if not features:
        raise ValueError(f"No column of {source.name} is left to predict from; check the options.")
    design = source.select([*given.get("strata", ()), *given.get("auxiliary", ())])

    measured = "event" in roles or given["outcome_type"] in ("continuous", "count")
    amounts = ["weights", "probability", "time", *["outcome"] * measured]
    rules = read_rules(
        source,
        given,
        [roles["clusters"]] if "clusters" in roles else [],
        [roles[role] for role in amounts if role in roles],
    )
    frame = read_columns(source, dict.fromkeys([*roles.values(), *features, *design]), rules)
    source.columns = dict.fromkeys(source.columns)  # The cells' text need not outlast the reading.
    frame = _complete(frame, source, roles, given["drop_missing_outcome"])
    summary = summarize(source, frame)
    say(*summary)

    y, outcome = frame[roles["outcome"]], None
    if "event" in roles:
        events = as_flags(frame[roles["event"]], given["positive"], "--positive")
        y = superlearner.censored(y, events.astype(float).where(frame[roles["event"]].notna()))
        summary.append(f"The outcome is censored, with {events.sum():,} events.")
    else:
        outcome = read_outcome(y.dropna(), given["outcome_type"], _event_class(y, given))
        classes = f", with {outcome.describe(np.arange(y.count()))}" * outcome.family.has_classes
        summary.append(f"The outcome {y.name!r} is {outcome.family.kind}{classes}.")
    say(summary[-1])
    return Inputs(source, rules, frame, roles, frame[features], y, outcome, summary)


def _outcome_name(given: Given) -> str:
    outcome, time = given["outcome"], given.get("follow_up")
    if (outcome is None) == (time is None) or (time is not None and given["event"] is None):
        raise click.UsageError("Name what to predict with --outcome, or with --time and --event.")
    if given["event"] is not None and given["outcome_type"] is not None:
        raise click.UsageError("--event makes the outcome censored, so leave out --outcome-type.")
    return str(time if outcome is None else outcome)


def _complete(frame: pd.DataFrame, source: Source, roles: dict[str, str], drop: bool) -> Any:
    """The rows to analyse, in which every column with a role has a value."""
    outcomes = [name for role, name in roles.items() if role in ("outcome", "event")]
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
    for role, name in roles.items():
        lines = frame.index[frame[name].isna()]
        by_design = "observed" in roles and role in ("outcome", "event", "probability")
        if len(lines) and not by_design:
            other = ", or leave those rows out with --drop-missing-outcome" * (name in outcomes)
            raise ValueError(
                f"Column {name!r} is empty in {len(lines):,} of {len(frame):,} rows (lines "
                f"{listed(lines)}); fill it in{other}."
            )
    return frame


def _classes(column: pd.Series) -> dict[str, Any]:
    """A column's values by label, in the order of their codes if the file gave any."""
    return {label_of(value): value for value in column.dropna().sort_values().unique().tolist()}


def _class_named(column: pd.Series, text: str) -> Any:
    classes = _classes(column)
    value = TRUTHS.get(folded(text), number(tidy(text)))
    label = label_of(value) if label_of(value) in classes and value is not None else text
    return classes[find_name(label, classes, f"Column {column.name!r}", "value")]


def _event_class(y: pd.Series, given: Given) -> Any:
    if given["positive"] is not None:
        return _class_named(y, given["positive"])
    binary = y.nunique() == 2 and given["outcome_type"] in (None, "binary")
    return list(_classes(y).values())[-1] if binary else None


def as_flags(column: pd.Series, positive: str | None = None, flag: str = "") -> pd.Series:
    """Which rows are marked, by 1, yes or true unless ``positive`` names the mark."""
    classes = _classes(column)
    if len(classes) > 2:
        raise ValueError(
            f"Column {column.name!r} must say yes or no, but holds {listed(classes)}; recode it."
        )
    if positive is not None:
        return column == _class_named(column, positive)
    if not all(folded(label) in _ANSWERS for label in classes):
        remedy = f"name the one that marks it with {flag}" if flag else "recode it as 0 and 1"
        raise ValueError(f"Column {column.name!r} holds {listed(classes)}; {remedy}.")
    return column.isin([value for label, value in classes.items() if _ANSWERS[folded(label)]])
