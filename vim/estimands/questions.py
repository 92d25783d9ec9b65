"""Which feature sets an analysis fits, and how each row of its result weighs them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from superlearner.engine import (
    MOST_NAMED,
    Array,
    Columns,
    Data,
    Regressand,
    Schema,
    Splits,
    counted,
)

MOST_CELLS = 30_000_000


@dataclass(frozen=True)
class Row:
    """A row of the result: the coefficient of each feature set on each side.

    Sides that sum to ``excess`` times one are rescaled, without changing their difference.
    """

    keys: dict[str, Hashable]
    full: dict[int, float]
    reduced: dict[int, float] | None
    excess: float = 1.0


@dataclass
class Question:
    """Distinct feature sets, the first of them empty, and the rows built from them.

    A set is ``guided``, and may start from the model of all the columns, only where that is the
    model that it is compared with. ``wording`` completes "AUC ...". ``sampling`` maps the
    sets' values to each row's contributions from the sampling of subsets. ``tested`` holds each
    row's features and the rest, where it compares just two models. Where the sets only hold the
    place of those that each fold chooses, ``choose`` gives those.
    """

    kind: str
    wording: str = ""
    rows: list[Row] = field(default_factory=list)
    numbers: dict[tuple[Columns, bool], int] = field(default_factory=lambda: {((), False): 0})
    labels: dict[str, int] = field(default_factory=dict)
    tested: list[tuple[Columns, Columns]] = field(default_factory=list)
    sampling: Callable[[Array], Array] | None = None
    choose: Callable[[Data, Regressand, Splits, int], list[list[Columns]]] | None = None
    notes: list[str] = field(default_factory=list)
    described: list[str] = field(default_factory=list)  # What each name stands for.

    @property
    def sets(self) -> list[Columns]:
        return [columns for columns, _ in self.numbers]

    @property
    def guided(self) -> frozenset[int]:
        return frozenset(number for (_, guided), number in self.numbers.items() if guided)

    def model(self, columns: Columns, label: str | None = None, guided: bool = False) -> int:
        """A feature set's number. Equal sets are fitted once; labelled ones keep predictions."""
        number = self.numbers.setdefault((columns, guided and bool(columns)), len(self.numbers))
        while label is not None and self.labels.setdefault(label, number) != number:
            label += "'"
        return number

    def describe(self, schema: Schema, role: str, groups: dict[Hashable, Columns]) -> None:
        """Record the columns behind each name that is not simply a column's own."""
        for name, columns in groups.items():
            names = [schema.names[column] for column in columns[:MOST_NAMED]]
            more = f", and {len(columns) - MOST_NAMED:,} more" * (len(columns) > MOST_NAMED)
            title = role if str(name) == role.lower() else f"{role} {name}".strip()
            line = f"{title}: {', '.join(map(str, names)) or 'no variables'}{more}."
            if (names != [name] or role == "Baseline") and line not in self.described:
                self.described.append(line)

    def only(self, places: list[int]) -> Question:
        """Some of the ``tested`` rows, with just the sets that they need: their full ones first."""
        part, keys = Question(self.kind), list(self.numbers)
        rows = [self.rows[place] for place in places]
        pairs = [(*row.full, *(row.reduced or {})) for row in rows]
        number = {
            model: part.model(keys[model][0], guided=keys[model][1])
            for side in zip(*pairs, strict=True)
            for model in side
        }
        part.labels = {label: number[one] for label, one in self.labels.items() if one in number}
        for row, (full, reduced) in zip(rows, pairs, strict=True):
            part.rows.append(Row(row.keys, {number[full]: 1.0}, {number[reduced]: 1.0}))
        return part

    @cached_property
    def full_models(self) -> set[int]:
        return {model for row in self.rows for model in row.full}

    @cached_property
    def labelled(self) -> dict[int, list[str]]:
        labels = defaultdict(list)
        for label, model in self.labels.items():
            labels[model].append(label)
        return dict(labels)

    @cached_property
    def uses(self) -> list[list[tuple[int, int, float]]]:
        """For each feature set: the row, side (full is 0) and coefficient of its every use."""
        uses: list[list[tuple[int, int, float]]] = [[] for _ in self.sets]
        for number, row in enumerate(self.rows):
            for side, coefficients in enumerate((row.full, row.reduced or {})):
                for model, coefficient in coefficients.items():
                    uses[model].append((number, side, coefficient))
        return uses


def read_groups(
    features: Any, schema: Schema, outside: Columns = (), empty: bool = False
) -> dict[Hashable, Columns]:
    """Named groups of columns. By default, each column that is not in ``outside``."""
    groups: dict[Hashable, Columns]
    if features is None:
        groups = {name: (place,) for place, name in enumerate(schema.names) if place not in outside}
    elif isinstance(features, Mapping):
        groups = {name: schema.locate(columns) for name, columns in features.items()}
    else:
        several = hasattr(features, "__iter__") and not isinstance(features, str)
        located = [schema.locate([column]) for column in (features if several else [features])]
        groups = {schema.names[columns[0]]: columns for columns in located}
        if len(groups) < len(located):
            raise ValueError("features names the same column twice. Name each once.")
    if not groups:
        raise ValueError(
            "There is no feature to assess outside the baseline. Name some in features."
        )
    for name, columns in groups.items():
        if not columns and not empty:
            raise ValueError(
                f"The feature group {name!r} has no columns. Fill it in, or remove it."
            )
    return groups


def union(*sets: Columns) -> Columns:
    return tuple(sorted(set().union(*sets)))


def noun(groups: dict[Hashable, Columns]) -> str:
    return "group" if any(len(columns) > 1 for columns in groups.values()) else "feature"


def leave_out(schema: Schema, features: Any) -> Question:
    groups, everything = read_groups(features, schema), tuple(range(len(schema.names)))
    if len(groups) * len(everything) > MOST_CELLS:
        raise ValueError(
            f"Leaving {len(groups):,} features out of {len(everything):,}, one at a time, is past "
            f"the limit of {MOST_CELLS // len(everything):,}. Name groups of them, or a shortlist."
        )
    question = Question(
        "importance",
        f"lost by leaving each {noun(groups)} out of {counted(len(everything), 'feature')}",
    )
    question.describe(schema, "All", {"features": everything})
    question.describe(schema, "Group", groups)
    full = question.model(everything, "all features")
    for name, columns in groups.items():
        dropped = set(columns)
        rest = tuple(column for column in everything if column not in dropped)
        reduced = question.model(rest, f"without {name}", guided=True)
        question.rows.append(Row({"feature": name}, {full: 1.0}, {reduced: 1.0}))
        question.tested.append((columns, rest))
    return question


def read_baselines(baseline: Any, schema: Schema) -> dict[Hashable, Columns]:
    named = baseline if isinstance(baseline, Mapping) else {"baseline": baseline}
    return read_groups(named, schema, empty=True)


def add_in(schema: Schema, features: Any, baseline: Any) -> Question:
    named, baselines = isinstance(baseline, Mapping), read_baselines(baseline, schema)
    question = Question("importance")
    for label, base in baselines.items():
        groups = read_groups(features, schema, base)
        question.describe(schema, "Baseline", {label: base})
        question.describe(schema, "Group", groups)
        for name, columns in groups.items():
            if set(columns) <= set(base) and not named:
                raise ValueError(
                    f"{name!r} is already in the baseline, so adding it changes nothing. "
                    "Remove it from features or from baseline."
                )
            both = union(base, columns)
            reduced = question.model(base, str(label), len(base) < len(both) == len(schema.names))
            full = question.model(both, f"{label} + {name}")
            keys = {"feature": name, "baseline": label if named else in_words(base, schema)}
            question.rows.append(Row(keys, {full: 1.0}, {reduced: 1.0}))
            question.tested.append((columns, base))
    to = baselines_in_words(baselines, schema)
    question.wording = f"gained by adding each {noun(groups)} to {to}"
    return question


def in_words(columns: Columns, schema: Schema) -> str:
    if len(columns) > 3:
        return f"{len(columns):,} baseline features"
    return ", ".join(str(schema.names[column]) for column in columns) or "no variables"


def baselines_in_words(baselines: dict[Hashable, Columns], schema: Schema) -> str:
    first, *others = baselines.values()
    return f"each of {len(baselines)} baselines" if others else in_words(first, schema)


def importance_question(schema: Schema, features: Any, baseline: Any) -> Question:
    return leave_out(schema, features) if baseline is None else add_in(schema, features, baseline)


def predictiveness_question(schema: Schema, features: Any, baseline: Any = None) -> Question:
    groups: dict[Hashable, Columns] = {"all features": tuple(range(len(schema.names)))}
    if features is not None:
        groups = read_groups(features, schema, empty=True)
    named = isinstance(baseline, Mapping)
    baselines = read_baselines([] if baseline is None else baseline, schema)
    question = Question("predictiveness", "of each set of features")
    question.describe(schema, "Baseline", {} if baseline is None else baselines)
    question.describe(schema, "Set", groups)
    for label, base in baselines.items():
        for name, columns in groups.items():
            model = question.model(
                union(base, columns), f"{label} + {name}" if named else str(name)
            )
            keys = {"feature": name} | ({"baseline": label} if named else {})
            question.rows.append(Row(keys, {model: 1.0}, None))
    if base or len(baselines) > 1:
        question.wording += f", with {baselines_in_words(baselines, schema)}"
    return question
