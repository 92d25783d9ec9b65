"""The result of a benchmark: its table, comparisons and plots."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from superlearner.assessment import benchmark_plots
from superlearner.assessment.plotting import Panels
from superlearner.crossfit.failures import report_failures
from superlearner.data.arrays import Array, listed
from superlearner.measures.base import Measure, Sample
from superlearner.measures.estimate import Estimate
from superlearner.measures.intervals import bounded_interval, check_level, critical_value, inflation

ENSEMBLES = ("discrete", "super_learner")


@dataclass(frozen=True)
class Entry:
    """One contender's out-of-fold predictions, and its estimates unless it failed."""

    library: Any
    learner: str
    prediction: Array
    weight: float
    seconds: float
    estimates: dict[str, Estimate]

    @property
    def name(self) -> str:
        return self.learner if self.library is None else f"{self.library}: {self.learner}"


@dataclass(repr=False)
class Benchmark:
    """The result of :func:`benchmark`.

    Attributes
    ----------
    description : str
    failures : dict
        The cause of each learner's failure.
    """

    entries: list[Entry]
    measures: dict[str, Measure]
    sample: Sample
    classes: Array | None
    df: float
    description: str
    failures: dict[str, str]

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """A row for each learner and measure, with ``library`` if there are several.

        ``weight`` is the mean over outer folds. ``seconds`` is the time of a learner's outer fits,
        and for the two ensembles that of all the fits which they need.

        Parameters
        ----------
        level : float, default=0.95
            The intervals' confidence level.

        Returns
        -------
        DataFrame
        """
        check_level(level)
        rows = []
        for label, measure in self.measures.items():
            for entry in self.entries:
                estimate = entry.estimates.get(label, Estimate(np.nan, np.array([np.nan])))
                se = estimate.se * inflation(self.df)
                reach = critical_value(level, self.df) * se
                limits = bounded_interval(estimate.value, reach, measure.bounds)
                names = (entry.library, entry.learner, label)
                rows.append((*names, estimate.value, se, *limits, entry.weight, entry.seconds))
        numbers = ["estimate", "se", "ci_low", "ci_high", "weight", "seconds"]
        table = pd.DataFrame(rows, columns=["library", "learner", "measure", *numbers])
        return table.drop(columns="library") if self.entries[0].library is None else table

    def compare(
        self, a: Hashable | None = None, b: Hashable | None = None, level: float = 0.95
    ) -> pd.DataFrame:
        """Paired differences, ``a - b``, with two-sided tests.

        Name learners, libraries (for their ensembles) or ``"library: learner"``. By default every
        pair of libraries is compared, or a lone library's ensemble with each of its learners.

        Parameters
        ----------
        a, b : str, optional
        level : float, default=0.95
            The intervals' confidence level.

        Returns
        -------
        DataFrame
            A row for each pair and measure.
        """
        check_level(level)
        ensembles = [entry for entry in self.entries if entry.learner == "super_learner"]
        if a is not None or b is not None:
            pairs = [(self._find(a), self._find(b))]
        elif len(ensembles) > 1:
            pairs = list(combinations(ensembles, 2))
        else:
            pairs = [(ensembles[0], entry) for entry in self.entries[:-1] if entry.estimates]
        rows = []
        for label in self.measures:
            for first, second in pairs:
                difference = first.estimates[label] - second.estimates[label]
                value, se = difference.value, difference.se * inflation(self.df)
                reach = critical_value(level, self.df) * se
                p_value = 2 * stats.t.sf(abs(value) / se, self.df) if se > 1e-9 * abs(value) else 1
                names = (first.name, second.name, label)
                rows.append((*names, value, se, value - reach, value + reach, float(p_value)))
        numbers = ["estimate", "se", "ci_low", "ci_high", "p_value"]
        return pd.DataFrame(rows, columns=["a", "b", "measure", *numbers])

    def _find(self, name: Any) -> Entry:
        usable = {entry.name: entry for entry in self.entries if entry.estimates}
        found = usable.get(name) or usable.get(f"{name}: super_learner")
        if found is None:
            raise ValueError(f"There is no working learner {name!r}. Use {listed(usable, 20)}.")
        return found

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
        titles = {label: m.title or label for label, m in self.measures.items()}
        return benchmark_plots.performance(self.to_frame(level), titles, level, ax)

    def plot_roc(self, learners: str | list[str] | None = None, ax: Panels | None = None) -> Panels:
        """ROC curves of some ``learners``: by default the ensembles and the best single one.

        Parameters
        ----------
        learners : str or list of str, optional
        ax : Axes or array of Axes, optional
            One for each panel; by default a new figure.

        Returns
        -------
        Axes or array of Axes
        """
        return benchmark_plots.roc(self.sample, self._curves(learners), self.classes, ax)

    def plot_calibration(
        self, learners: str | list[str] | None = None, bins: int = 10, ax: Panels | None = None
    ) -> Panels:
        """Mean outcome against mean prediction, in groups of equal size.

        Parameters
        ----------
        learners : str or list of str, optional
            As for :meth:`plot_roc`.
        bins : int, default=10
        ax : Axes or array of Axes, optional
            One for each panel; by default a new figure.

        Returns
        -------
        Axes
        """
        return benchmark_plots.calibration(self.sample, self._curves(learners), bins, ax)

    def plot_weights(self, ax: Panels | None = None) -> Panels:
        """Each learner's mean weight in the ensemble.

        Parameters
        ----------
        ax : Axes or array of Axes, optional
            One for each panel; by default a new figure.

        Returns
        -------
        Axes
        """
        weights = {e.name: e.weight for e in self.entries if e.learner not in ENSEMBLES}
        return benchmark_plots.weights(pd.Series(weights), ax)

    def _curves(self, learners: Any) -> dict[str, Array]:
        if learners is not None:
            chosen = [self._find(name) for name in np.atleast_1d(learners)]
        else:
            label = next(iter(self.measures))
            singles = [e for e in self.entries if e.estimates and e.learner not in ENSEMBLES]
            chosen = [entry for entry in self.entries[::-1] if entry.learner in ENSEMBLES]
            chosen.append(max(singles, key=lambda entry: entry.estimates[label].value))
        return {entry.name: entry.prediction for entry in chosen}

    def __repr__(self) -> str:
        table = self.to_frame().to_string(index=False, float_format="{:.4g}".format, na_rep="")
        return "\n".join([self.description, "", table, *report_failures(self.failures)])
