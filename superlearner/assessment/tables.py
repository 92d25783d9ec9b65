"""The tables of a benchmark or a validation: performance, comparisons, calibration, net benefit."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, product
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import stats

from superlearner.assessment.calibration import Calibration
from superlearner.assessment.scoring import Entry, Group
from superlearner.data.arrays import Array, listed
from superlearner.data.outcome import Outcome
from superlearner.measures.base import Measure, Sample
from superlearner.measures.classification import NetBenefit
from superlearner.measures.estimate import Estimate
from superlearner.measures.intervals import bounded_interval, check_level, critical_value, inflation

ENSEMBLES = ("discrete", "super_learner")
_LIMITS = ["estimate", "se", "ci_low", "ci_high"]
_UNKNOWN = Estimate(np.nan, np.array([np.nan]))


class View(NamedTuple):
    """One mean outcome in one group, such as a class or the event by a horizon, by its ``keys``."""

    keys: dict[str, Hashable]
    horizon: Any
    group: Group
    sample: Sample
    predictions: dict[str, Array]

    def calibration(self, name: str) -> Calibration:
        sample, group = self.sample, self.group
        kind = "binary" if sample.family.has_classes else sample.family.kind
        own = self.predictions[name]
        return Calibration(sample.y, own, sample.weight, group.units, kind)


@dataclass(repr=False, eq=False)
class Performance:
    """What a result holds, and its tables; :class:`Benchmark` describes the attributes."""

    entries: list[Entry]
    measures: dict[str, Measure]
    groups: list[Group]
    outcome: Outcome
    rows: Array
    index: pd.Index
    description: str
    settings: dict[str, Any]
    notes: list[str]
    warnings: list[str]
    failures: dict[str, str] = field(default_factory=dict)
    exposure: Array | None = None

    @property
    def _shown(self) -> list[tuple[int, dict[str, Hashable]]]:
        """The positions and keys of the subgroups, or else of everyone."""
        shown = [(k, {"subgroup": group.label}) for k, group in enumerate(self.groups) if k]
        return shown or [(0, {})]

    @property
    def _finals(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.is_final and entry.estimates]

    def overall(self) -> Self:
        """The same result for all the rows together, without its subgroups.

        Returns
        -------
        Benchmark
        """
        return replace(self, groups=self.groups[:1])

    @property
    def predictions(self) -> pd.DataFrame:
        """Each row's mean, risk or class probabilities by each learner; NaN if not scored."""
        columns = {
            name + "".join(f", {key} {value}" for key, value in view.keys.items()): values
            for view in self.overall().views([one for one in self.entries if one.predictions])
            for name, values in view.predictions.items()
        }
        frame = pd.DataFrame(columns).groupby(self.rows).mean()
        frame = frame.reindex(range(len(self.index))).set_axis(self.index)
        return frame if self.exposure is None else frame.mul(self.exposure, axis=0)

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """A row for each learner, measure and any subgroup, with ``library`` if there are several.

        Larger is better, so losses are negative. In a benchmark, ``weight`` is the mean over outer
        folds; ``seconds`` is the time of a learner's outer fits, and for the two ensembles that of
        all the fits which they need.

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
        for (label, measure), entry in product(self.measures.items(), self.entries):
            for k, keys in self._shown:
                estimate = entry.estimates[label][k] if label in entry.estimates else _UNKNOWN
                names = {"library": entry.library, "learner": entry.learner, "measure": label}
                found = limits(*_with_error(estimate, self.groups[k].df), level, measure.bounds)
                costs = {"weight": entry.weight, "seconds": entry.seconds}
                rows.append(names | keys | found | costs)
        unused = ["library"] * (self.entries[0].library is None)
        unused += ["weight", "seconds"] * self.settings["is_external"]
        return pd.DataFrame(rows).drop(columns=unused)

    def compare(
        self,
        a: Hashable | None = None,
        b: Hashable | None = None,
        level: float = 0.95,
        subgroups: bool = False,
    ) -> pd.DataFrame:
        """Differences, ``a - b``, with two-sided tests.

        Name learners, libraries (for their ensembles) or ``"library: learner"``; they are paired
        within each subgroup. By default every pair of models is compared, or a lone library's
        ensemble with each of its learners. Name two subgroups to compare those instead. Signs
        are those of :meth:`to_frame`: a positive difference favours ``a``, for a loss too.

        Parameters
        ----------
        a, b : learner or subgroup, optional
        level : float, default=0.95
            The intervals' confidence level.
        subgroups : bool, default=False
            Compare subgroups, by default every pair, even if learners have the same names.

        Returns
        -------
        DataFrame
            A row for each pair and measure, and for each subgroup or else each learner.
        """
        check_level(level)
        labels = [group.label for group in self.groups[1:]]
        is_named = a is not None or b is not None
        are_subgroups = a in labels and not any(a in (e.name, e.library) for e in self.entries)
        if subgroups or (are_subgroups if is_named else labels and len(self.entries) == 1):
            rows = self._between_subgroups(a, b, level)
        else:
            pairs = [(self._find(a), self._find(b))] if is_named else self._usual_pairs()
            rows = [
                {"a": one.name, "b": other.name, "measure": label}
                | keys
                | two_sided_test(
                    *_with_error(
                        one.estimates[label][k] - other.estimates[label][k], self.groups[k].df
                    ),
                    level,
                )
                for label, (one, other), (k, keys) in product(self.measures, pairs, self._shown)
                if label in one.estimates and label in other.estimates
            ]
        return pd.DataFrame(rows)

    def _usual_pairs(self) -> list[tuple[Entry, Entry]]:
        if len(self.entries) == 1:
            raise ValueError("There is only one model. Pass a dict of them, or subgroups as by=.")
        if len(finals := self._finals) > 1 or all(one.is_final for one in self.entries):
            return list(combinations(finals, 2))
        return [(finals[0], entry) for entry in self.entries[:-1]]

    def _between_subgroups(self, a: Any, b: Any, level: float) -> list[dict[str, Any]]:
        places = {group.label: k for k, group in enumerate(self.groups) if k}
        if len(places) < 2:
            raise ValueError("This result has no two subgroups to compare. Name them with by=.")
        pairs = list(combinations(places, 2)) if a is None and b is None else [(a, b)]
        for label in pairs[0]:
            if label not in places:
                raise ValueError(f"There is no subgroup {label!r}. Use {listed(places, 20)}.")
        count, rows = 1 + max(group.members[-1] for group in self.groups[1:]), []
        for label, entry, pair in product(self.measures, self.entries, pairs):
            if label in entry.estimates:
                own = [(entry.estimates[label][places[k]], self.groups[places[k]]) for k in pair]
                # A cluster may have rows in both.
                first, second = (one.by_unit(group.members, count) for one, group in own)
                df = min(group.df for _, group in own)
                test = two_sided_test(*_with_error(first - second, df), level)
                names = {"a": pair[0], "b": pair[1], "learner": entry.name, "measure": label}
                rows.append(names | test)
        return rows

    def calibration(
        self, level: float = 0.95, learners: str | list[str] | None = None
    ) -> pd.DataFrame:
        """Whether the predictions mean what they say.

        ``observed_expected`` is the ratio of the means, ideally 1. ``intercept`` is what must be
        added to the predictions, ideally 0, and ``slope`` what must multiply them, ideally 1: on
        the logit scale for risks, and the log scale for counts. ``mean_error`` is the mean distance
        of a smooth calibration curve from the diagonal.

        Parameters
        ----------
        level : float, default=0.95
            The intervals' confidence level.
        learners : str or list of str, optional
            By default all.

        Returns
        -------
        DataFrame
            A row for each learner and statistic, and for any subgroup, class or several horizons.
        """
        check_level(level)
        entries = self._with_means(self.entries if learners is None else self._chosen(learners))
        rows = [
            {"learner": name, "statistic": statistic}
            | view.keys
            | dict(zip(["estimate", "ci_low", "ci_high"], interval, strict=True))
            for view in self.views(entries)
            for name in view.predictions
            for statistic, interval in view.calibration(name).statistics(level).items()
        ]
        return pd.DataFrame(rows)

    def decision_curve(
        self,
        thresholds: Sequence[float] | Array | None = None,
        level: float = 0.95,
        learners: str | list[str] | None = None,
    ) -> pd.DataFrame:
        """The net benefit of treating rows from each threshold of risk, beside all and none.

        Parameters
        ----------
        thresholds : list of floats, optional
            By default every hundredth, as far as the highest risks go.
        level : float, default=0.95
            The intervals' confidence level.
        learners : str or list of str, optional
            By default each whole model.

        Returns
        -------
        DataFrame
            A row for each learner and threshold, and for any subgroup or several horizons.
        """
        check_level(level)
        if self.outcome.family.kind not in NetBenefit.outcomes:
            raise ValueError(
                "A decision curve needs a binary or censored outcome, not a "
                f"{self.outcome.family.kind} one."
            )
        self.outcome.require_event("A decision curve")
        entries = self._with_means(self._finals if learners is None else self._chosen(learners))
        if thresholds is None:
            top = max(np.quantile(p, 0.99) for e in entries for p in e.predictions.values())
            step = 0.01 if top > 0.1 else 0.001  # Rare events call for lower thresholds.
            thresholds = np.arange(step, min(max(top, 10 * step), 0.995), step).round(3)
        measures, rows = [NetBenefit(one) for one in np.ravel(thresholds).tolist()], []
        for view in self.views(entries):
            ones = np.ones(len(view.sample.y))
            rules = view.predictions | {"treat all": ones, "treat none": 0 * ones}
            for (name, risk), measure in product(rules.items(), measures):
                estimate = view.group.units.summed(measure.evaluate(view.sample, risk))
                found = limits(*_with_error(estimate, view.group.df), level)
                rows.append({"learner": name, "threshold": measure.threshold} | view.keys | found)
        return pd.DataFrame(rows)

    def views(self, entries: list[Entry]) -> Iterator[View]:
        """The entries' predictions of each mean outcome, in each group that is shown."""
        horizons, classes = list(self.groups[0].samples), np.asarray(self.outcome.classes)
        is_multiclass = self.outcome.family.kind == "multiclass"
        outputs: list[tuple[Any, Any]] = (
            list(enumerate(classes.tolist())) if is_multiclass else [(..., None)]
        )
        for horizon, (k, keys), (output, label) in product(horizons, self._shown, outputs):
            group, sample = self.groups[k], self.groups[k].samples[horizon]
            keys = keys | ({"horizon": horizon} if len(horizons) > 1 else {})
            keys = keys | ({"class": label} if is_multiclass else {})
            own = {e.name: e.predictions[horizon][group.positions, output] for e in entries}
            yield View(keys, horizon, group, replace(sample, y=sample.y[:, output]), own)

    def _with_means(self, entries: list[Entry]) -> list[Entry]:
        usable = [entry for entry in entries if entry.estimates and not entry.is_score]
        if not usable:
            raise ValueError(
                f"{listed(entry.name for entry in entries)} only ranks the rows. This needs risks "
                "from 0 to 1, and for a censored outcome the horizon that they refer to."
            )
        return usable

    def _chosen(self, learners: Any) -> list[Entry]:
        """By default the whole models, the discrete choices, and the best single learner."""
        if learners is not None:
            return [self._find(name) for name in np.atleast_1d(learners).tolist()]
        chosen = self._finals + [
            e for e in self.entries if not e.is_final and e.learner in ENSEMBLES
        ]
        label = next(iter(self.measures))
        singles = [e for e in self.entries if e.estimates and not np.isnan(e.weight)]
        return chosen + sorted(singles, key=lambda entry: -entry.estimates[label][0].value)[:1]

    def _find(self, name: Any) -> Entry:
        usable = {entry.name: entry for entry in self.entries if entry.estimates}
        found = usable.get(str(name)) or usable.get(f"{name}: super_learner")
        if found is None:
            raise ValueError(f"There is no working learner {name!r}. Use {listed(usable, 20)}.")
        return found


def limits(
    value: float,
    se: float,
    df: float,
    level: float,
    bounds: tuple[float, float] = (-np.inf, np.inf),
) -> dict[str, Any]:
    ends = bounded_interval(value, critical_value(level, df) * se, bounds)
    return dict(zip(_LIMITS, (value, se, *ends), strict=True))


def two_sided_test(value: float, se: float, df: float, level: float) -> dict[str, Any]:
    p_value = float(2 * stats.t.sf(abs(value) / se, df)) if se > 1e-9 * abs(value) else 1.0
    return limits(value, se, df, level) | {"p_value": p_value}


def _with_error(estimate: Estimate, df: float) -> tuple[float, float, float]:
    return estimate.value, estimate.se * inflation(df), df
