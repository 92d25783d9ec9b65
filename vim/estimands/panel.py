"""Panels of each size, whose members every training fold chooses for itself."""

from collections.abc import Hashable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from superlearner.engine import (
    Array,
    Columns,
    Data,
    Regressand,
    Shortlist,
    Splits,
    choose,
    listed,
)
from vim.estimands.questions import Question, Row, in_words, noun, read_groups, union
from vim.inputs.study import Study

_USUAL_SIZE, _MOST_SIZE = 10, 100


class PanelSearch:
    """The ``question`` has a row for each size from zero, and then one for all the candidates.

    ``orders`` gathers each fold's choices, as positions among the candidates' ``names``.
    """

    def __init__(
        self, study: Study, features: Any, baseline: Any, max_size: Any, size: Any, costs: Any
    ) -> None:
        schema = study.data.table.schema
        if isinstance(baseline, Mapping):
            raise ValueError("A panel has one baseline. Give its columns as a list.")
        base = () if baseline is None else schema.locate(baseline)
        groups = read_groups(features, schema, base)
        if inside := [name for name, columns in groups.items() if set(columns) <= set(base)]:
            raise ValueError(f"{listed(inside)} is already in the baseline. Remove it from one.")
        self.names, self.has_costs = list(groups), costs is not None
        self.shortlist = Shortlist(base, list(groups.values()), _read_costs(costs, self.names))
        self.max_size = _read_sizes(max_size, size, len(groups))
        self.orders: list[list[int]] = []
        self._study = study

        beside = f", beside {in_words(base, schema)}" if base else ""
        self.question = question = Question(
            "panel", f"of panels chosen from {len(groups):,} {noun(groups)}s{beside}"
        )
        question.describe(schema, "Baseline", {"baseline": base} if base else {})
        question.describe(schema, "Group", groups)
        # Negative columns hold the place of a fold's own choice.
        places = [base, *((-count,) for count in range(1, self.max_size + 1))]
        for count, columns in enumerate(places):
            model = question.model(columns, f"panel of {count}")
            question.rows.append(Row({"feature": f"panel of {count}"}, {model: 1.0}, None))
        everything = question.model(self.columns(range(len(groups))), "all features")
        question.rows.append(Row({"feature": "all features"}, {everything: 1.0}, None))
        question.choose = self._choose

    def columns(self, members: Any) -> Columns:
        return union(self.shortlist.baseline, *(self.shortlist.candidates[k] for k in members))

    def _choose(
        self, data: Data, regressand: Regressand, splits: Splits, seed: int
    ) -> list[list[Columns]]:
        if not self.orders:
            self._scored = _out_of_fold(regressand, splits)
        by_fold = []
        for k, (train, _) in enumerate(splits):
            order = choose(self.shortlist, self.max_size, data, regressand, k, train, seed)
            self.orders.append(order)
            by_fold.append(
                [
                    self.columns(order[: -own[0]]) if min(own, default=0) < 0 else own
                    for own in self.question.sets
                ]
            )
        return by_fold

    def final_order(self) -> list[int]:
        """The choice that all the rows make."""
        data, seed = self._study.data, self._study.seed
        return choose(
            self.shortlist, self.max_size, data, self._scored, 0, np.arange(len(data)), seed
        )


def _out_of_fold(regressand: Regressand, splits: Splits) -> Regressand:
    """With each pseudo-outcome from the curves that never saw its row."""
    y, weight = (own.copy() for own in regressand.for_split(0))
    for k, (_, test) in enumerate(splits):
        y[test], weight[test] = (own[test] for own in regressand.for_split(k))
    return Regressand(regressand.family, y, weight)


def _read_sizes(max_size: Any, size: Any, candidates: int) -> int:
    """The largest size to try."""
    if max_size is not None and max_size not in range(1, _MOST_SIZE + 1):
        raise ValueError(
            f"max_size must be a whole number from 1 to {_MOST_SIZE}, not {max_size!r}."
        )
    most = min(candidates, max_size or _MOST_SIZE)
    if size is not None and not (isinstance(size, Integral) and 0 <= int(size) <= most):
        raise ValueError(f"size must be a whole number from 0 to {most}, not {size!r}.")
    return int(min(max_size or max(_USUAL_SIZE, size or 0), candidates))


def _read_costs(costs: Any, names: list[Hashable]) -> Array:
    if costs is None:
        return np.ones(len(names))
    if not isinstance(costs, Mapping | pd.Series):
        raise ValueError("costs must give each feature's cost by its name, as a dict.")
    given, known = dict(costs), set(names)
    if unknown := [name for name in given if name not in known]:
        raise ValueError(
            f"costs names {listed(unknown)}, which is no candidate. Use {listed(names)}."
        )
    if wrong := [
        k for k, cost in given.items() if not (isinstance(cost, Real) and 0 < float(cost) < np.inf)
    ]:
        raise ValueError(
            f"The cost of {listed(wrong)} must be a number above 0. Free ones go in the baseline."
        )
    return np.array([given.get(name, 1.0) for name in names], float)
