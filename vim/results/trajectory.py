"""Importance at each time, and what can be made of it without refitting."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from superlearner.engine import Panels
from vim.estimands.trajectory import SUMMARIES, Clock, summary_weights
from vim.inference.contrast import combination
from vim.inputs.times import read_times
from vim.results.result import Result

_COUNTS = ("period", "rows", "people", "events")


class TrajectoryResult(Result):
    """A :class:`Result` with a row for each time, whose influence values are joined by person."""

    _stored_as = "TrajectoryResult"

    @classmethod
    def of(cls, by_period: Result, counts: pd.DataFrame, name: str) -> Self:
        """``counts`` describes each period and is indexed by its time; ``name`` is the times'."""
        result = cls(**vars(by_period))
        own = counts.loc[result.keys["time"].tolist()].reset_index(drop=True)
        result.details = pd.concat([own, result.details], axis=1)
        result.keys["time"], result.settings["time"] = read_times(result.keys["time"], name), name
        return result

    @property
    def times(self) -> pd.DataFrame:
        """The rows, people and events at each time, and with ``breaks`` its period."""
        counts = self.details[[name for name in _COUNTS if name in self.details]]
        table = pd.concat([self.keys["time"], counts], axis=1).drop_duplicates("time")
        return table.sort_values("time", ignore_index=True)

    def summarize(
        self,
        window: tuple[Any, Any] | None = None,
        *,
        summaries: str | Sequence[str] = SUMMARIES,
        compare: tuple[Any, Any] | None = None,
        area: str = "trapezoid",
        unit: str | None = None,
        level: float = 0.95,
        margin: float = 0.0,
        adjust: str | None = None,
    ) -> pd.DataFrame:
        """Summarise each trajectory, with standard errors, intervals and tests.

        Parameters
        ----------
        window : (first, last), optional
            The times to use, both ends included; None leaves an end open.
        summaries : str or list of str
            ``"mean"`` weighs the times equally. ``"slope"`` and ``"intercept"`` are the least
            squares line, and are tested two-sided. ``"area"`` is not divided by the duration.
        compare : (feature, feature), optional
            Summarise the first one's trajectory minus the second's, with two-sided tests.
        area : {"trapezoid", "spline"}
            Join the times by straight lines, or by a natural cubic spline.
        unit : {"hour", "day", "week", "month", "year"}, optional
            For dates and durations; by default days. The ``unit`` column states it.
        level, margin, adjust
            As for :meth:`to_frame`. The adjustment is over the rows of this table.

        Returns
        -------
        DataFrame
            A row for each trajectory and summary.
        """
        if compare is not None and (isinstance(compare, str) or len(compare) != 2):
            raise ValueError(f"compare must name two features, as ('a', 'b'), not {compare!r}.")
        summaries = [summaries] if isinstance(summaries, str) else list(summaries)
        if not summaries:
            raise ValueError("summaries is empty. Name some, or leave it out for all four.")
        source = self if compare is None else self._compared(*compare)
        clock = self._clock(unit)
        inside = source.keys[source.keys["time"].isin(clock.within(window))].sort_values("time")
        names = [name for name in inside.columns if name != "time"]
        lines = [line for _, line in inside.groupby(names, sort=False, dropna=False)]
        keys, contrasts = [], []
        for line in sorted(lines, key=lambda line: line.index.min()):
            positions = clock.positions(pd.Index(line["time"]))
            own = [source.contrasts[row] for row in line.index]
            for summary in summaries:
                weights = summary_weights(summary, positions, area)
                contrasts.append(combination(own, weights, summary in ("slope", "intercept")))
                keys.append(line[names][:1].to_dict("records")[0] | {"summary": summary})
        table = source._table(pd.DataFrame(keys), contrasts, level, margin, adjust)
        if compare is not None:
            table = table.drop(columns=["full", "reduced"])
        elif "full" not in table:  # Predictiveness has no null level, only a null slope.
            table["p_value"] = table["p_value"].where(table["summary"] == "slope")
        return table.assign(unit=table["summary"].map(clock.unit_of))

    def tables(
        self, level: float = 0.95, margin: float = 0.0, adjust: str | None = None
    ) -> dict[str, pd.DataFrame]:
        """The estimates by time, and their summaries over ``settings["window"]`` or all times.

        Parameters
        ----------
        level, margin, adjust
            As for :meth:`to_frame`.

        Returns
        -------
        dict of DataFrame
        """
        window = self.settings.get("window")
        names = SUMMARIES if len(self._clock(None).within(window)) > 1 else "mean"
        table = self.summarize(window, summaries=names, level=level, margin=margin, adjust=adjust)
        return super().tables(level, margin, adjust) | {"Summaries": table}

    def predictiveness(self) -> Self:
        """The trajectories of the feature sets that were compared, from the same fits.

        Returns
        -------
        TrajectoryResult
        """
        if self.settings["analysis"] != "importance":
            raise ValueError(
                "Only importance compares plain feature sets. Call vim.trajectory with "
                "kind='predictiveness' instead."
            )
        features = self.keys["feature"].astype(str)
        reduced, full = "without " + features, pd.Series("all features", features.index)
        if "baseline" in self.keys:
            reduced = self.keys["baseline"].astype(str)
            full = reduced + " + " + features
        sides = [
            self.keys.assign(feature=reduced, side="reduced"),
            self.keys.assign(feature=full, side="full"),
        ]
        keys = pd.concat(sides).drop(columns="baseline", errors="ignore").sort_index(kind="stable")
        keys = keys[~keys.drop(columns="side").duplicated()]
        keys = keys.iloc[np.argsort(pd.factorize(keys["feature"])[0], kind="stable")]
        contrasts = [self.contrasts[row].side(side) for row, side in keys["side"].items()]
        question = f"predictiveness of the sets behind the {self.settings['question']}"
        return replace(
            self,
            keys=keys.drop(columns="side").reset_index(drop=True),
            contrasts=contrasts,
            details=self.details.loc[keys.index].filter(_COUNTS).reset_index(drop=True),
            description=f"Predictiveness of the sets compared in: {self.description}",
            settings={k: v for k, v in self.settings.items() if k != "variation"}
            | {"analysis": "predictiveness", "question": question},
        )

    def plot(
        self,
        level: float = 0.95,
        adjust: str | None = None,
        top: int | None = None,
        ax: Panels | None = None,
        trend: bool = True,
    ) -> Panels:
        """Each trajectory with intervals and its ``trend`` line, a panel per measure.

        ``top`` keeps the features with the largest mean; by default, ten.

        Parameters
        ----------
        level, adjust
            As for :meth:`to_frame`.
        top : int, optional
            Show only this many features, the largest.
        ax : Axes or array of Axes, optional
            One for each panel; by default a new figure.
        trend : bool, default=True

        Returns
        -------
        Axes or array of Axes
        """
        return self._plot_lines("time", self._clock(None), trend, level, adjust, top, ax)

    def _clock(self, unit: str | None) -> Clock:
        return Clock(pd.Index(self.times["time"]), self.settings["time"], unit)
