"""The question that Shapley values ask: who the players are, and which subsets to fit."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from superlearner.engine import (
    Array,
    Columns,
    Schema,
    Table,
    column_order,
    key_sample,
    listed,
    random_stream,
)
from vim.estimands.questions import (
    MOST_CELLS,
    Question,
    Row,
    baselines_in_words,
    in_words,
    noun,
    read_baselines,
    read_groups,
    union,
)
from vim.estimands.subsets import Subsets, choose_subsets, fewest_subsets
from vim.inputs.study import Study

MOST_PLAYERS = 500
_MOST_SUBSETS = 2**16
_MOST_COEFFICIENTS = 4_000_000
_USUAL_SUBSETS = 128
_SUBSETS_EACH = 8
_MOST_ORDERED_COLUMNS = 30_000


@dataclass(frozen=True)
class _Game:
    """The players beside one baseline, and the feature set that each of their subsets makes."""

    players: dict[Hashable, Columns]
    keys: dict[str, Hashable]
    subsets: Subsets
    models: list[int]

    def rows(self) -> list[Row]:
        rows = []
        for name, own in zip(self.players, self.subsets.coefficients.tolist(), strict=True):
            full = {model: c for model, c in zip(self.models, own, strict=True) if c > 0}
            reduced = {model: -c for model, c in zip(self.models, own, strict=True) if c < 0}
            rows.append(Row({"feature": name} | self.keys, full, reduced, sum(full.values())))
        return rows

    def leave_out_rows(self) -> list[Row]:
        members, everyone = self.subsets.members, {self.models[-1]: 1.0}
        all_but_one = np.flatnonzero((~members).sum(axis=1) == 1)
        without = all_but_one[np.argsort(members[all_but_one].argmin(axis=1))]
        return [
            Row({"feature": name} | self.keys, everyone, {self.models[subset]: 1.0})
            for name, subset in zip(self.players, without, strict=True)
        ]


def shapley_question(
    study: Study, features: Any, baseline: Any, max_subsets: Any, leave_out: bool = False
) -> Question:
    """A row for each player. ``leave_out`` repeats them with that importance, at no more fits."""
    schema, question, games = study.data.table.schema, Question("shapley"), []
    named = isinstance(baseline, Mapping)
    baselines = read_baselines([] if baseline is None else baseline, schema)
    for label, base in baselines.items():
        players = read_groups(features, schema, base)
        _require_disjoint(players, base, schema)
        question.describe(schema, "Baseline", {} if baseline is None else {label: base})
        question.describe(schema, "Group", players)
        groups = list(players.values())
        columns = union(base, *groups)
        budget = _budget(max_subsets, players, columns)
        subsets = choose_subsets(len(players), budget, random_stream(study.seed, 6))
        if len(subsets.pairs):
            subsets = replace(subsets, members=subsets.members[:, _ranks(study.data.table, groups)])
        sets = [union(base, *(groups[k] for k in np.flatnonzero(own))) for own in subsets.members]
        whole = len(columns) == len(schema.names)
        models = [question.model(own, guided=whole and own != columns) for own in sets]
        question.model(columns, f"{label} + all features" if named else "all features")
        keys = {} if baseline is None else {"baseline": label if named else in_words(base, schema)}
        games.append(_Game(players, keys, subsets, models))

    question.rows = [row for game in games for row in game.rows()]
    if leave_out:
        question.rows += [row for game in games for row in game.leave_out_rows()]
    if any(len(game.subsets.pairs) for game in games):
        question.sampling = lambda scores: _sampling(games, scores, len(question.rows))
    fitted = sum(len(game.models) for game in games)
    question.wording = (
        f"credited to each {noun(players)} by its Shapley value"
        + (f", beside {baselines_in_words(baselines, schema)}" if any(baselines.values()) else "")
        + f", from {'a sample of' if question.sampling else 'all'} {fitted:,} subsets"
    )
    question.notes = _notes(study, question)
    return question


def _ranks(table: Table, groups: list[Columns]) -> Array:
    """Each player's place in an order that does not depend on how they were listed."""
    columns = np.concatenate(groups)
    if len(columns) > _MOST_ORDERED_COLUMNS:
        return np.argsort(np.argsort([len(own) for own in groups], kind="stable"))
    values = table.dense(key_sample(table.shape[0], len(columns)), columns)
    players = np.repeat(np.arange(len(groups)), [len(own) for own in groups])
    return np.argsort(pd.unique(players[column_order(values, np.ones(len(values)))]))


def _notes(study: Study, question: Question) -> list[str]:
    names, notes = study.data.table.schema.names, []
    if question.sampling:
        notes.append(
            "sampling_share is the part of each variance that comes from sampling subsets. Where "
            "it is large, a higher max_subsets narrows the interval."
        )
    if unused := sorted(set(range(len(names))).difference(*question.sets)):
        notes.append(
            f"No model uses column {listed(names[column] for column in unused)}, which is in "
            "neither features nor baseline."
        )
    return notes


def _sampling(games: list[_Game], scores: Array, rows: int) -> Array:
    """Each game draws its own pairs, and leave-out rows depend on none."""
    parts = block_diag(*(game.subsets.sampling(scores[game.models]) for game in games))
    return np.pad(parts, ((0, rows - len(parts)), (0, 0)))


def _require_disjoint(players: dict[Hashable, Columns], base: Columns, schema: Schema) -> None:
    owners = dict.fromkeys(base, "the baseline")
    for name, columns in players.items():
        if shared := [column for column in columns if column in owners]:
            other = owners[shared[0]]
            both = listed(schema.names[column] for column in shared if owners[column] == other)
            raise ValueError(
                f"{name!r} and {other} overlap in {both}, but Shapley values need disjoint groups. "
                "Keep each column in one place, or use vim.importance, whose groups may overlap."
            )
        owners |= dict.fromkeys(columns, repr(name))


def _budget(max_subsets: Any, players: dict[Hashable, Columns], columns: Columns) -> int:
    count, what = len(players), f"{len(players):,} {noun(players)}s"
    fewest = fewest_subsets(count)
    most = min(_MOST_SUBSETS, _MOST_COEFFICIENTS // count, MOST_CELLS // len(columns))
    if count > MOST_PLAYERS or fewest > most:
        raise ValueError(
            f"Shapley values for {what} are past the limit of {min(MOST_PLAYERS, (most - 2) // 4)}"
            ". Name groups of them, or a shortlist with the rest as baseline."
        )
    if max_subsets is None:
        return min(max(_USUAL_SUBSETS, _SUBSETS_EACH * count), most)
    if not isinstance(max_subsets, Integral):
        raise ValueError(f"max_subsets must be a whole number or None, not {max_subsets!r}.")
    if int(max_subsets) < fewest:
        raise ValueError(
            f"max_subsets={max_subsets} is too few to identify the Shapley values of {what} and "
            f"their standard errors. Raise it to at least {fewest:,}, or name fewer groups."
        )
    if min(int(max_subsets), 2**count) > most:
        raise ValueError(
            f"max_subsets={max_subsets} is past the limit of {most:,} for {what}. Lower it: "
            "sampling_share shows whether more subsets would help."
        )
    return int(max_subsets)
