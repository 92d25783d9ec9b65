"""A binary treatment, and the outcome and propensity models behind the value of a rule."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from superlearner.core.arrays import Array, effective_size, listed
from superlearner.core.data import Data, RowReader
from superlearner.core.methods import make_method
from superlearner.core.outcome import BINARY, Family, Outcome, read_outcome, refuse_gaps
from superlearner.core.stacking import Recipe, Target
from superlearner.core.table import Schema
from superlearner.learners.libraries import library
from superlearner.nuisance import CrossFitting, FoldModels, least_chance
from superlearner.reading.containers import as_pandas


class _Arm(Outcome):
    def stratum_name(self, code: int) -> str:
        return f"rows with {self.level_name(code)}"


@dataclass(frozen=True)
class Treatment:
    """Each row's arm, coded like a binary outcome, and its chance of the later one if known."""

    arm: Outcome
    propensity: Array | None


def take_treatment(X: Any, treatment: Any) -> tuple[Any, Any]:
    """X without the treatment's column, whether that is given by name, position or value."""
    X = as_pandas(X)
    if treatment is None:
        return X, None
    if isinstance(treatment, str | Integral):
        X = pd.DataFrame(X)
        (place,) = Schema(tuple(X.columns)).locate(treatment)
        return X.drop(columns=X.columns[place]), X.iloc[:, place]
    values = np.ravel(as_pandas(treatment))
    if np.ndim(X) != 2 or sparse.issparse(X) or len(values) != len(X):
        return X, treatment
    frame, column = pd.DataFrame(X), pd.Series(values, dtype=object)
    copies = [
        name
        for name, own in frame.items()
        if own.iloc[:8].nunique() < 3 and own.astype(object).reset_index(drop=True).equals(column)
    ]
    return (frame.drop(columns=copies) if copies else X), treatment


def read_treatment(treatment: Any, propensity: Any, rows: RowReader, live: Array) -> Treatment:
    column = rows.read(treatment, "treatment")
    column = column.rename("treatment" if column.name is None else column.name)
    refuse_gaps(column.isna().to_numpy() & live, None, str(column.name))
    arms, seen = column.dropna().unique(), column[live].unique()
    if len(arms) == 2 and len(seen) < 2:
        raise ValueError(
            f"Nobody with {column.name} = {listed(arms[~pd.Index(arms).isin(seen)])} is observed, "
            "so the arms cannot be compared. Check observed and sample_weight."
        )
    if len(arms) != 2:
        raise ValueError(
            f"{column.name} must have two arms, but holds {listed(arms)}. "
            + ("Compare two at a time." if len(arms) > 2 else "Add rows from the other arm.")
        )
    arm = _Arm(**vars(read_outcome(column, "binary", needed=live)))
    if propensity is None:
        return Treatment(arm, None)
    given = np.full(rows.count, propensity) if np.isscalar(propensity) else propensity
    chance = rows.numbers(rows.read(given, "propensity").where(live, 0.5), "propensity")
    if not 0 < chance.min() <= chance.max() < 1:
        raise ValueError(
            f"propensity must lie strictly between 0 and 1, but runs from {chance[live].min():g} "
            f"to {chance[live].max():g}. Drop the rows that could receive only one treatment."
        )
    return Treatment(arm, chance)


class Arms:
    """Each arm's mean outcome and the propensity, on all the features, without each fold."""

    def __init__(
        self, fitting: CrossFitting, treatment: Treatment, recipe: Callable[[Family], Recipe]
    ) -> None:
        self._data: Data = fitting.data
        self._treatment, self._splits = treatment, fitting.splits
        outcome, weight, treated = self._data.outcome, self._data.weight, treatment.arm.values
        self._models = [
            FoldModels(
                f"outcome model of the {treatment.arm.level_name(code)} arm",
                fitting,
                recipe(outcome.family),
                Target(outcome.family, outcome.values, weight * (treated == code)),
            )
            for code in (0, 1)
        ]
        self._least, self._chance = 0.0, np.full(len(weight), 0.5)
        if treatment.propensity is None:
            # The caller's learner suits the outcome, which may not be binary.
            own = Recipe(library("fast"), make_method(None, BINARY))
            target = Target(BINARY, treated, weight)
            self._models.append(FoldModels("propensity model", fitting, own, target))
            share = np.average(treated, weights=weight)
            self._least = min(least_chance((weight > 0).sum()), share / 4, (1 - share) / 4)
        self.troubles = [message for models in self._models for message in models.troubles]

    def inputs(self, k: int, rows: Array) -> tuple[Array, Array, Array, Array]:
        """The rows' outcomes and arms, with the arms' means and the propensity from split ``k``."""
        fitted = np.hstack([models.predict(k, rows) for models in self._models])
        known = self._treatment.propensity
        chance = fitted[:, 2] if known is None else known[rows]
        held_out = np.isin(rows, self._splits[k][1])
        self._chance[rows[held_out]] = chance[held_out]
        y, treated = self._data.outcome.values[rows], self._treatment.arm.values[rows]
        return y, treated, fitted[:, :2], np.clip(chance, self._least, 1 - self._least)

    def report(self) -> tuple[list[str], list[str]]:
        """A note on the arms, and warnings where they hardly overlap."""
        live, arm = self._data.weight > 0, self._treatment.arm
        treated, chance = arm.values[live] == 1, self._chance[live]
        source = "estimated" if self._treatment.propensity is None else "known"
        doubts: list[str] = []
        notes = [
            f"Rules choose between {arm.level_name(0)} ({(~treated).sum():,} rows) and "
            f"{arm.level_name(1)} ({treated.sum():,} rows) to make {self._data.outcome.name} "
            f"large. The {source} propensity runs from {chance.min():.2g} to {chance.max():.2g}."
        ]
        bounded = int((np.minimum(chance, 1 - chance) < self._least).sum())
        if bounded:
            serious = bounded > 0.05 * len(chance)
            (doubts if serious else notes).append(
                f"In {bounded:,} rows one arm's chance is below {self._least:.2g}, and was raised "
                f"to that.{' The arms hardly overlap there; consider dropping them.' * serious}"
            )
        received = np.maximum(np.where(treated, chance, 1 - chance), self._least)
        for code, own in enumerate((~treated, treated)):
            size = effective_size((self._data.weight[live] / received)[own])
            if size < 0.25 * own.sum():
                doubts.append(
                    f"The weights are extreme: the {own.sum():,} rows with {arm.level_name(code)} "
                    f"count as {size:.0f} (the effective sample size). Check the propensity."
                )
        return notes, doubts
