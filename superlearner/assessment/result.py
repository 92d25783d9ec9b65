"""The result of a benchmark or a validation, with its figures, text and report."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd

from superlearner.assessment import figures, report
from superlearner.assessment.display import (
    SIGNS,
    as_published,
    formatted,
    is_loss,
    published_title,
    shown_df,
)
from superlearner.assessment.page import deliver
from superlearner.assessment.plotting import Panels
from superlearner.assessment.scoring import Entry, Scorer
from superlearner.assessment.tables import Performance, View
from superlearner.crossfit.failures import report_failures
from superlearner.data.arrays import Array, FilePath, listed
from superlearner.data.record import Data

MOST_NAMED = 200  # Features, in a report.


class Benchmark(Performance):
    """The result of :func:`benchmark` or :func:`validate`.

    Attributes
    ----------
    description : str
    predictions : DataFrame
        Each row's mean, risk or class probabilities by each learner.
    warnings, notes : list of str
        Reasons to doubt the result, and other things to know when reading it.
    failures : dict
        The cause of each learner's failure.
    """

    @classmethod
    def of(
        cls,
        scorer: Scorer,
        entries: list[Entry],
        data: Data,
        index: pd.Index | None,
        design: str,
        models: list[str],
        seed: int,
        is_external: bool = False,
    ) -> Self:
        """``design`` and ``models`` say in words how the predictions were made."""
        everyone = scorer.groups[0]
        by = f"; within {scorer.by}" if scorer.by else ""
        description = f"{everyone.description}; {design}{by}; 95% intervals"
        if np.isfinite(everyone.df):
            cause = "few clusters" if data.strata is None else "the survey's design"
            description += f" (t with {shown_df(everyone.df)} degrees of freedom, for {cause})"
        models = models + [f"The {k}: {listed(v, 10**6)}." for k, v in scorer.learners.items()]
        settings = {
            "is_external": is_external,
            "models": models,
            "seed": seed,
            "study": data.facts() | {"features": None if is_external else data.table.schema.names},
            "clustered": data.clusters is not None,
            "weighted": data.has_sampling_weights,
            "stratified": data.strata is not None,
        }
        index = pd.RangeIndex(len(data)) if index is None else index
        scored = scorer.measures, scorer.groups, data.outcome, scorer.rows, index
        scorer.notes += [SIGNS] * any(is_loss(one.title) for one in scorer.measures.values())
        if not data.outcome.event_is_known:
            scorer.notes.append(
                f"Risks and their calibration are for {data.outcome.level_name(1)}. If the other "
                "class is the event, name it with positive=."
            )
        notes, warnings = (list(dict.fromkeys(own)) for own in (scorer.notes, scorer.warnings))
        return cls(entries, *scored, description, settings, notes, warnings, {}, data.exposure)

    def published(self, level: float = 0.95) -> pd.DataFrame:
        """The table as it is printed: like :meth:`to_frame`, but with losses positive.

        Parameters
        ----------
        level : float, default=0.95
            The intervals' confidence level.

        Returns
        -------
        DataFrame
        """
        losses = [label for label, measure in self.measures.items() if is_loss(measure.title)]
        table = as_published(self.to_frame(level), losses)
        return table.dropna(subset="estimate") if self.settings["is_external"] else table

    def plot(self, level: float = 0.95, ax: Panels | None = None) -> Panels:
        """Each learner's performance with its interval.

        Parameters
        ----------
        level : float, default=0.95
            The intervals' confidence level.
        ax : Axes or array of Axes, optional
            One for each panel; by default a new figure.

        Returns
        -------
        Axes or array of Axes
        """
        lead = "" if self.settings["is_external"] else "Cross-validated "
        titles = {}
        for label, measure in self.measures.items():
            name = f"{published_title(measure.title or label)} {measure.settings}".strip()
            titles[label] = f"{lead}{name} ({level * 100:g}% interval)"
        table = self.published(level).assign(rank=self.to_frame(level)["estimate"])
        return figures.performance(table, titles, ax)

    def plot_roc(self, learners: str | list[str] | None = None, ax: Panels | None = None) -> Panels:
        """ROC curves of some ``learners``: by default each model, and a library's best learner.

        Parameters
        ----------
        learners : str or list of str, optional
        ax : Axes or array of Axes, optional
            One for each subgroup, horizon and class; by default a new figure.

        Returns
        -------
        Axes or array of Axes
        """
        return figures.roc(self._drawn(self._chosen(learners), ax), ax)

    def plot_calibration(
        self,
        learners: str | list[str] | None = None,
        bins: int = 10,
        ax: Panels | None = None,
        level: float = 0.95,
    ) -> Panels:
        """The smoothed mean outcome against the prediction, above the spread of the predictions.

        Parameters
        ----------
        learners : str or list of str, optional
            By default each whole model.
        bins : int, default=10
            Points also show the means of this many groups of equal size.
        ax : Axes or array of Axes, optional
            One for each subgroup and horizon; by default a new figure.
        level : float, default=0.95
            That of the pointwise confidence band.

        Returns
        -------
        Axes or array of Axes
        """
        entries = self._with_means(self._finals if learners is None else self._chosen(learners))
        return figures.calibration(self._drawn(entries, ax), bins, level, ax)

    def plot_decision_curve(
        self,
        learners: str | list[str] | None = None,
        thresholds: Sequence[float] | Array | None = None,
        ax: Panels | None = None,
        level: float = 0.95,
    ) -> Panels:
        """Net benefit against the threshold of risk, beside treating all and treating none.

        Parameters
        ----------
        learners, thresholds, level
            As for :meth:`decision_curve`.
        ax : Axes or array of Axes, optional
            One for each subgroup and horizon; by default a new figure.

        Returns
        -------
        Axes or array of Axes
        """
        table = self.decision_curve(thresholds, level, learners)
        return figures.decision_curves(table, list(self.views([])), ax)

    def _drawn(self, entries: list[Entry], ax: Panels | None) -> list[View]:
        """A lone ``ax`` has room for only the first horizon."""
        views, is_alone = list(self.views(entries)), ax is not None and np.size(np.array(ax)) == 1
        return [view for view in views if not is_alone or view.horizon == views[0].horizon]

    def plot_weights(self, ax: Panels | None = None) -> Panels:
        """Each learner's mean weight in a benchmark's ensembles.

        Parameters
        ----------
        ax : Axes or array of Axes, optional
            One for each panel; by default a new figure.

        Returns
        -------
        Axes
        """
        weights = pd.Series({entry.name: entry.weight for entry in self.entries}).dropna()
        if weights.empty:
            raise ValueError("No ensemble was fitted here. A fitted one has its own weights_.")
        return figures.weights(weights, ax)

    def report(self, path: FilePath | None = None, level: float = 0.95) -> str | None:
        """Write one self-contained web page to ``path``; without a path, return its HTML.

        Parameters
        ----------
        path : str or path, optional
        level : float, default=0.95
            The intervals' confidence level.

        Returns
        -------
        str or None
        """
        return deliver(report.page(self, level), path)

    def heading(self, level: float = 0.95) -> str:
        """The description, for intervals at this level.

        Parameters
        ----------
        level : float, default=0.95

        Returns
        -------
        str
        """
        return f"{level * 100:g}% intervals".join(self.description.rsplit("95% intervals", 1))

    def to_text(self, level: float = 0.95) -> str:
        """The result as it prints.

        Parameters
        ----------
        level : float, default=0.95
            The intervals' confidence level.

        Returns
        -------
        str
        """
        tables = [self.overall().published(level)] + [self.published(level)] * (
            len(self.groups) > 1
        )
        if self.settings["is_external"] and not all(entry.is_score for entry in self.entries):
            tables.append(self.overall().calibration(level))
        lines = [*self.notes, *(f"Warning: {one}" for one in self.warnings)]
        texts = [formatted(table).to_string(index=False) for table in tables]
        last = "\n".join([*lines, *report_failures(self.failures)])
        return "\n\n".join(filter(None, [self.heading(level), *texts, last]))

    def __repr__(self) -> str:
        return self.to_text()
