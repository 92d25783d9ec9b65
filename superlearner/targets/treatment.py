"""A binary treatment, and the outcome and propensity models behind its benefit."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from superlearner.crossfit.nuisance import CrossFitting, FoldModels, least_probability
from superlearner.crossfit.stacking import EnsembleSpec, Regressand
from superlearner.data.arrays import Array, effective_size, listed, span
from superlearner.data.outcome import BINARY, CONTINUOUS, Outcome, read_outcome, refuse_gaps
from superlearner.data.reading.containers import as_pandas
from superlearner.data.record import Data
from superlearner.data.rows import RowReader
from superlearner.data.table import Schema
from superlearner.measures.base import Measure
from superlearner.measures.treatment import UnderTreatment
from superlearner.targets.base import Scoring, Target


class _Arm(Outcome):
    def stratum_name(self, code: int) -> str:
        return f"rows with {self.level_name(code)}"


@dataclass(frozen=True)
class Treatment:
    """Each row's arm, coded like a binary outcome, and its propensity score if known."""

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
    probability = rows.numbers(rows.read(given, "propensity").where(live, 0.5), "propensity")
    if not 0 < probability.min() <= probability.max() < 1:
        raise ValueError(
            f"propensity must lie strictly between 0 and 1, but runs from "
            f"{span(probability[live])}. Drop the rows that could receive only one treatment."
        )
    return Treatment(arm, probability)


class Arms:
    """Each arm's mean outcome and the propensity, on all the features, without each fold."""

    def __init__(self, fitting: CrossFitting, treatment: Treatment, learner: Any) -> None:
        self._data: Data = fitting.data
        self._treatment, self._splits = treatment, fitting.splits
        outcome, weight, treated = self._data.outcome, self._data.weight, treatment.arm.values
        self._models = [
            FoldModels(
                f"outcome model of the {treatment.arm.level_name(code)} arm",
                fitting,
                EnsembleSpec.of(learner, outcome.family),
                Regressand(outcome.family, outcome.values, weight * (treated == code)),
            )
            for code in (0, 1)
        ]
        self._least, self._propensity = 0.0, np.full(len(weight), 0.5)
        if treatment.propensity is None:
            # The caller's learner suits the outcome, which may not be binary.
            own = EnsembleSpec.of("fast", BINARY)
            target = Regressand(BINARY, treated, weight)
            self._models.append(FoldModels("propensity model", fitting, own, target))
            share = np.average(treated, weights=weight)
            self._least = min(least_probability((weight > 0).sum()), share / 4, (1 - share) / 4)
        self.learners = {k: names for one in self._models for k, names in one.learners.items()}
        self.learner_warnings = [
            message for models in self._models for message in models.learner_warnings
        ]

    def inputs(self, k: int, rows: Array) -> tuple[Array, Array, Array, Array]:
        """The rows' outcomes and arms, with the arms' means and the propensity from split ``k``."""
        fitted = np.hstack([models.predict(k, rows) for models in self._models])
        known = self._treatment.propensity
        probability = fitted[:, 2] if known is None else known[rows]
        held_out = np.isin(rows, self._splits[k][1])
        self._propensity[rows[held_out]] = probability[held_out]
        y, treated = self._data.outcome.values[rows], self._treatment.arm.values[rows]
        return y, treated, fitted[:, :2], np.clip(probability, self._least, 1 - self._least)

    @property
    def overlap(self) -> Array:
        """One where both arms are as likely, and near zero where one is hardly seen."""
        probability = np.clip(self._propensity, self._least, 1 - self._least)
        return 4 * probability * (1 - probability)

    def report(self, aims: list[str]) -> tuple[list[str], list[str]]:
        """A note on the arms, and warnings where they hardly overlap."""
        live, arm = self._data.weight > 0, self._treatment.arm
        treated, probability = arm.values[live] == 1, self._propensity[live]
        source = "estimated" if self._treatment.propensity is None else "known"
        warnings: list[str] = []
        arms = [f"{arm.level_name(k)} ({np.sum(treated == k):,} rows)" for k in (0, 1)]
        aim = " ".join(dict.fromkeys(aims))
        extent = (
            f"runs from {span(probability, 2)}"
            if np.ptp(probability)
            else f"is {probability[0]:.2g}"
        )
        notes = [f"{aim.format(*arms, self._data.outcome.name)} The {source} propensity {extent}."]
        bounded = int((np.minimum(probability, 1 - probability) < self._least).sum())
        if bounded:
            fact = (
                f"In {bounded:,} rows one arm's probability is below {self._least:.2g}, and was "
                "raised to that."
            )
            if bounded > 0.05 * len(probability):
                warnings.append(f"{fact} The arms hardly overlap there; consider dropping them.")
            else:
                notes.append(fact)
        received = np.maximum(np.where(treated, probability, 1 - probability), self._least)
        for code, own in enumerate((~treated, treated)):
            size = effective_size((self._data.weight[live] / received)[own])
            if size < 0.25 * own.sum():
                warnings.append(
                    f"The weights are extreme: the {own.sum():,} rows with {arm.level_name(code)} "
                    f"count as {size:.0f} (the effective sample size). Check the propensity."
                )
        return notes, warnings


class TreatmentTarget(Target):
    """The doubly robust benefit of treatment."""

    label = ": benefit"

    def __init__(self, fitting: CrossFitting, measures: dict[str, Measure], arms: Arms) -> None:
        super().__init__(fitting, measures)
        treated = [one for one in measures.values() if isinstance(one, UnderTreatment)]
        measure, aims = treated[0], [one.aim for one in treated]
        size, live = len(fitting.data), np.flatnonzero(fitting.data.weight)
        self._scored, self._benefits = np.zeros((size, 2)), []
        for k, (_, test) in enumerate(fitting.splits):
            outcomes = np.zeros((size, 2))
            outcomes[live] = measure.outcome(*arms.inputs(k, live))
            self._scored[test] = outcomes[test]
            self._benefits.append(np.diff(outcomes).ravel())
        self.notes, self.warnings = arms.report(aims)
        self.learners, self.learner_warnings = arms.learners, arms.learner_warnings
        self.precision = arms.overlap

    def regressand(self) -> Regressand:
        return Regressand(CONTINUOUS, self._benefits[0], self.fitting.data.weight, self._benefits)

    def scorings(self) -> list[Scoring]:
        return [
            Scoring(k, measure, self._scored, CONTINUOUS) for k, measure in self.measures.items()
        ]
