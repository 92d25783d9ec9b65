"""Scoring predictions by each measure, at each horizon, for everyone and in each subgroup."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from superlearner.crossfit.nuisance import CrossFitting
from superlearner.data.arrays import Array
from superlearner.data.design import design_notes
from superlearner.data.outcome import Outcome
from superlearner.data.record import Data
from superlearner.data.subgroups import Subgroups
from superlearner.measures.base import Measure, Sample
from superlearner.measures.estimate import Estimate
from superlearner.measures.intervals import degrees_of_freedom
from superlearner.measures.units import Units
from superlearner.targets.base import Scoring, Target
from superlearner.targets.choice import (
    Nuisance,
    at_each_horizon,
    make_targets,
    plotted_measure,
    require_scorable_from_entry,
)

_PLOTTED = "plotted outcome"


class Forecast(NamedTuple):
    """Predictions of the ``whole`` outcome, as a target summarises them; or else only ``scores``.

    Those are higher for higher risks, by horizon, and are the risks themselves if ``are_risks``.
    """

    whole: Any = None
    scores: dict[Hashable, Array] | None = None
    are_risks: bool = False


@dataclass(frozen=True)
class Group:
    """Everyone, or one subgroup: its ``positions`` among the scored rows.

    Its ``units`` are coded by their place in ``members``, which are the study's codes for them.
    ``samples`` holds, by horizon, the outcomes that predictions are plotted against.
    """

    label: Hashable
    positions: Array
    members: Array
    units: Units
    description: str = ""
    title: str = ""
    samples: dict[Hashable, Sample] = field(default_factory=dict)

    @property
    def df(self) -> float:
        return self.units.df


@dataclass(frozen=True)
class Entry:
    """One contender's predictions by horizon, and each measure's estimate for each group.

    One that failed has no estimates. ``is_final`` marks a whole model rather than a part of one.
    """

    library: Any
    learner: str
    predictions: dict[Hashable, Array]
    estimates: dict[str, list[Estimate]]
    is_final: bool = True
    is_score: bool = False
    weight: float = np.nan
    seconds: float = np.nan

    @property
    def name(self) -> str:
        is_alone = self.library is None or str(self.library) == self.learner
        return self.learner if is_alone else f"{self.library}: {self.learner}"


class Scorer:
    """Scores predictions of some ``rows``, each made in a ``fold``.

    ``fitting`` is for any models of censoring. ``measures`` and ``parts`` are from ``divide``.
    """

    def __init__(
        self,
        fitting: CrossFitting,
        measures: dict[str, Measure],
        parts: list[tuple[Outcome, dict[str, Measure]]],
        rows: Array,
        fold: Array,
        subgroups: Subgroups | None,
        nuisance: Nuisance,
    ) -> None:
        data, self.rows, self.fold = fitting.data, rows, fold
        require_scorable_from_entry(data, measures)
        self.by = subgroups and subgroups.in_words
        self.notes = design_notes(data.strata, data.units)
        self.warnings: list[str] = []
        self.groups = [self._group(None, data, np.arange(len(rows)))]
        if subgroups is not None:
            self._add_subgroups(data.only(rows), measures, subgroups)
            if data.outcome.family.grid is not None:  # Subgroups may differ in their censoring.
                fitting = replace(fitting, data=replace(data, table=subgroups.known_to(data.table)))

        horizons: set[Hashable] = set()
        targets = []
        for _, own in parts:
            plotted = plotted_measure(own)
            is_new = plotted.horizon not in horizons
            horizons.add(plotted.horizon)
            targets += make_targets(fitting, own | {_PLOTTED: plotted} if is_new else own, nuisance)
        self.notes += [note for target in targets for note in target.notes]
        self.warnings += [
            m for target in targets for m in target.warnings + target.learner_warnings
        ]
        self.learners = {role: names for one in targets for role, names in one.learners.items()}

        self._plotted: dict[Hashable, tuple[Target, Scoring]] = {}
        self._scorings: dict[str, tuple[Target, Scoring, list[Sample]]] = {}
        found = [(target, scoring) for target in targets for scoring in target.scorings()]
        for target, scoring in sorted(found, key=lambda pair: pair[1].place(measures)):
            y, weight, horizon = scoring.y[rows], data.weight[rows], scoring.keys.get("horizon")
            samples = [
                Sample.of(y[own], weight[own], fold[own], scoring.family)
                for own in (group.positions for group in self.groups)
            ]
            if scoring.label == _PLOTTED:
                self._plotted[horizon] = target, scoring
                for group, sample in zip(self.groups, samples, strict=True):
                    group.samples[horizon] = sample
            else:
                several = len(getattr(measures[scoring.label], "horizons", ())) > 1
                label = f"{scoring.label} at {horizon:g}" if several else scoring.label
                self._scorings[label] = target, scoring, samples
        self.measures = {label: own.measure for label, (_, own, _) in self._scorings.items()}

    def _group(self, label: Hashable, data: Data, positions: Array) -> Group:
        rows = self.rows[positions]
        own = data.only(rows)
        words = f"{own.describe_rows(of_all=label is None)}, {own.outcome.describe(own.weight > 0)}"
        if data.strata is not None:
            df = degrees_of_freedom(data.groups, own.weight, data.strata)
            units = Units.of(data.units, df, data.strata).among(rows)
            return Group(label, positions, np.arange(units.count), units, words)
        members, codes = np.unique(data.units[rows], return_inverse=True)
        # A subgroup may have as few rows as a study has clusters.
        counted = None if label is None and data.groups is None else codes
        units = Units.of(codes, degrees_of_freedom(counted, data.weight[rows]))
        return Group(label, positions, members, units, words)

    def _add_subgroups(self, data: Data, measures: dict[str, Measure], found: Subgroups) -> None:
        if data.clusters is not None:
            pairs = np.unique(np.column_stack([found.codes, data.clusters])[self.rows], axis=0)
            if len(pairs) == len(np.unique(pairs[:, 0])):  # As when each site is left out in turn.
                data = replace(data, clusters=None, strata=None)
                self.notes.append(
                    "Each subgroup lies in one cluster, so its intervals are for that cluster's "
                    "own rows, taken to be independent."
                )
        found = found.scorable([(own, "") for own in at_each_horizon(data, measures)])
        self.warnings += found.warnings
        for code, label in found.labels.items():
            positions = np.flatnonzero(found.codes[self.rows] == code)
            group = self._group(label, data, positions)
            self.groups.append(replace(group, title=found.title(label)))

    def entry(self, library: Any, learner: str, forecast: Forecast, **more: Any) -> Entry:
        """A measure that needs more than the forecast gives is left out."""
        estimates, summaries = {}, {}

        def scored(target: Target, scoring: Scoring) -> Array | None:
            if forecast.scores is None:
                if target not in summaries:
                    summaries[target] = target.summarise(self.rows, forecast.whole)
                return scoring.sign * summaries[target]
            is_risk = forecast.are_risks and getattr(scoring.measure, "target", "risk") == "risk"
            usable = is_risk or scoring.measure.needs_only_ranks
            return forecast.scores[scoring.keys.get("horizon")] if usable else None

        for label, (target, scoring, samples) in self._scorings.items():
            if (values := scored(target, scoring)) is not None and not np.isnan(values).any():
                estimates[label] = [
                    own.units.summed(scoring.measure.evaluate(sample, values[own.positions]))
                    for own, sample in zip(self.groups, samples, strict=True)
                ]
        plotted: dict[Hashable, Any] = {key: scored(*pair) for key, pair in self._plotted.items()}
        is_score = forecast.scores is not None and not forecast.are_risks
        return Entry(library, learner, plotted, estimates, is_score=is_score, **more)
