"""A result's estimates as tables, text and plots."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from html import escape
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from superlearner.engine import (
    Panels,
    as_published,
    forest,
    formatted,
    is_loss,
    listed,
    published_title,
    versions,
)
from vim.estimands.trajectory import Clock
from vim.inference.base import Inference
from vim.inference.contrast import Contrast, combination, comparison
from vim.inference.guarded import Guarded
from vim.inference.kinds import INFERENCES
from vim.inference.limits import infer, inner_workings, side_interval
from vim.results.first_guard import FirstGuard
from vim.results.trajectory_plot import draw_trajectories

_SHOWN_ROWS = 60
MOST_LINES = 10  # More than there are colours cannot be told apart.


class Scale(NamedTuple):
    """A measure's name in prose, and its range."""

    title: str
    bounds: tuple[float, float]


@dataclass(repr=False, eq=False)
class Estimates:
    """What a result holds, and its tables and plots; :class:`Result` describes the attributes."""

    keys: pd.DataFrame
    contrasts: list[Contrast]
    scales: dict[str, Scale]
    inference: str
    df: float
    description: str
    settings: dict[str, Any]
    details: pd.DataFrame
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    predictions: pd.DataFrame = field(default_factory=pd.DataFrame)
    weights: pd.DataFrame = field(default_factory=pd.DataFrame)
    failures: dict[str, str] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=versions)

    @property
    def rule(self) -> Inference:
        """The object for the kind of ``inference``."""
        is_first = self.inference == "guarded" and self.settings.get("first_guard")
        return FirstGuard() if is_first else INFERENCES[self.inference]

    def to_frame(
        self,
        level: float = 0.95,
        margin: float = 0.0,
        adjust: str | None = None,
        details: bool = False,
    ) -> pd.DataFrame:
        """The table of estimates, intervals and tests, in the order asked.

        Parameters
        ----------
        level : float
            The intervals' confidence level.
        margin : float
            Test that importance exceeds this, rather than zero.
        adjust : {"holm", "bh", "simultaneous"}, optional
            Adjust p-values for the number of rows. ``"simultaneous"`` uses their correlation and
            widens the intervals to match; ``"holm"`` widens them by Bonferroni's rule.
        details : bool
            Add intervals for ``full`` and ``reduced``; with repeats, the ``draws`` of the folds
            and the estimate's ``spread`` (standard deviation) between them; for Shapley values, the
            ``sampling_share`` of the variance that is due to sampling subsets. Guarded results
            also show their allowances for bias, p-values without those and without ``adjust``, the
            score test's strongest ``direction``, and the sample-split interval of the same fits.

        Returns
        -------
        DataFrame
            ``estimate``, ``se``, ``ci_low``, ``ci_high`` and a ``p_value`` for each row.
        """
        table = self._table(self.keys, self.contrasts, level, margin, adjust)
        if not details:
            return table
        for side in ("full", "reduced") if "full" in table else ():
            table[[f"{side}_low", f"{side}_high"]] = self._side_intervals(side, level)
        if "full" in table and type(self.rule) is Guarded:
            table = table.join(inner_workings(self.contrasts, self.rule, self.df, level, margin))
        return pd.concat([table, self.details], axis=1)

    def _table(
        self,
        keys: pd.DataFrame,
        contrasts: list[Contrast],
        level: float,
        margin: float,
        adjust: str | None,
    ) -> pd.DataFrame:
        table = pd.concat(
            [keys, infer(contrasts, self.rule, self.df, level, margin, adjust)], axis=1
        )
        if contrasts[0].reduced is not None:
            table["full"] = [contrast.full.value for contrast in contrasts]
            table["reduced"] = [c.reduced.value for c in contrasts if c.reduced is not None]
            return table
        if "summary" in keys:
            return table
        # Predictiveness has no null value to test, and its interval must respect its range.
        each = level if adjust in (None, "bh") else 1 - (1 - level) / len(table)
        table[["ci_low", "ci_high"]] = self._side_intervals("full", each)
        return table.drop(columns="p_value")

    def _side_intervals(self, side: str, level: float) -> list[tuple[float, float]]:
        return [
            side_interval(c.side(side), self.rule, self.df, level, self.scales[m].bounds)
            for c, m in zip(self.contrasts, self.keys["measure"], strict=True)
        ]

    def compare(
        self, a: Hashable, b: Hashable, level: float = 0.95, subgroups: bool = False
    ) -> pd.DataFrame:
        """Whether feature ``a`` matters more than ``b``: the difference, with a two-sided test.

        Two subgroups are compared in the same way, for each feature.

        Parameters
        ----------
        a, b : feature, group or subgroup
        level : float, default=0.95
            The intervals' confidence level.
        subgroups : bool, default=False
            Take ``a`` and ``b`` for subgroups, even if features have the same names.

        Returns
        -------
        DataFrame
            A row for each measure and baseline, and for each subgroup or else each feature.
        """
        return self._compared(a, b, subgroups).to_frame(level).drop(columns=["full", "reduced"])

    def _compared(self, a: Any, b: Any, subgroups: bool = False) -> Self:
        if subgroups and "subgroup" not in self.keys:
            raise ValueError("This result has no subgroups. Name them with by=.")
        is_feature = "subgroup" not in self.keys or a in self.keys["feature"].tolist()
        key = "feature" if is_feature and not subgroups else "subgroup"
        names = self.keys[key]
        for name in (a, b):
            if not (names == name).any():
                known = [*self.keys["feature"].unique()[:8], *self.keys.get("subgroup", [])]
                raise ValueError(
                    f"This result has no {key} {name!r}. Use {listed(dict.fromkeys(known), 16)}."
                )
        rest = self.keys.drop(columns=key).reset_index(names="row")
        pairs = rest[names == a].merge(rest[names == b], on=list(rest.columns[1:]))
        if pairs.empty:
            raise ValueError(f"{a!r} and {b!r} were never compared with the same baseline.")
        keys = pairs.assign(**{key: f"{a} - {b}"})[self.keys.columns]
        contrasts = []
        for rows in zip(pairs["row_x"], pairs["row_y"], strict=True):
            first, second = (self.contrasts[row] for row in rows)
            # Subgroups share no rows, so each keeps the whole of its own floor.
            is_apart = key == "subgroup" and first.reduced is not None
            both = combination([first, second], [1, -1], two_sided=True)
            contrasts.append(both if is_apart else comparison(first, second))
        return replace(self, keys=keys, contrasts=contrasts, inference=self.rule.comparisons)

    def plot(
        self,
        level: float = 0.95,
        adjust: str | None = None,
        top: int | None = None,
        ax: Panels | None = None,
    ) -> Panels:
        """A forest plot, a panel per measure, of all features or the ``top`` ones.

        A measure with several horizons is drawn against them instead, by default for the ten
        largest features.

        Parameters
        ----------
        level, adjust
            As for :meth:`to_frame`.
        top : int, optional
            Show only this many features, the largest.
        ax : Axes or array of Axes, optional
            One for each panel; by default a new figure.

        Returns
        -------
        Axes or array of Axes
        """
        table, series = self._plotted(level, adjust, top)
        if "horizon" in series and table.groupby("measure")["horizon"].nunique().max() > 1:
            clock = Clock(pd.Index(np.unique(table["horizon"])), "Horizon")
            return self._plot_lines("horizon", clock, False, level, adjust, top, ax)
        return forest(table, "feature", self._axis_titles(level), series, "full" in table, ax)

    def _plot_lines(
        self,
        against: str,
        clock: Clock,
        trend: bool,
        level: float,
        adjust: str | None,
        top: int | None,
        ax: Any,
    ) -> Any:
        table, series = self._plotted(level, adjust, top or MOST_LINES)
        table = table.assign(time=table[against]).sort_values("time", kind="stable")
        lines = ["feature", *(key for key in series if key != against)]
        axes = draw_trajectories(table, lines, self._axis_titles(level), clock, trend, ax)
        if top is None and (count := self.keys["feature"].nunique()) > MOST_LINES:
            np.ravel(axes)[0].set_title(f"The {MOST_LINES} largest of {count:,} features")
        return axes

    def _plotted(
        self, level: float, adjust: str | None, top: int | None
    ) -> tuple[pd.DataFrame, list[str]]:
        """The rows to draw, and the keys besides feature and measure that tell them apart."""
        table = self.to_frame(level, adjust=adjust)
        if top is not None:
            first = table[table["measure"] == table["measure"].iloc[0]]
            best = first.groupby("feature", sort=False)["estimate"].mean().nlargest(top).index
            table = table[table["feature"].isin(best)]
        table = self._published(table).assign(rank=table["estimate"])
        return table, [key for key in self.keys.columns[2:] if self.keys[key].nunique() > 1]

    def _axis_titles(self, level: float) -> dict[str, str]:
        lead = "" if self.contrasts[0].reduced is None else "Importance for "
        return {
            label: f"{lead}{published_title(scale.title)} ({level * 100:g}% interval)"
            for label, scale in self.scales.items()
        }

    def heading(self, level: float = 0.95, margin: float = 0.0, adjust: str | None = None) -> str:
        """The description, for a table with these options.

        Parameters
        ----------
        level, margin, adjust
            As for :meth:`to_frame`.

        Returns
        -------
        str
        """
        before, found, after = self.description.rpartition("95% intervals")
        parts = [f"{before}{level * 100:g}% intervals{after}" if found else after]
        if margin != 0:
            parts.append(f"tests of importance above {margin:g}")
        if adjust is not None:
            parts.append(f"adjusted for {len(self.keys):,} rows ({adjust})")
        return "; ".join(parts)

    def tables(
        self, level: float = 0.95, margin: float = 0.0, adjust: str | None = None
    ) -> dict[str, pd.DataFrame]:
        """The result's tables, by title.

        Parameters
        ----------
        level, margin, adjust
            As for :meth:`to_frame`.

        Returns
        -------
        dict of DataFrame
        """
        table = pd.concat([self.to_frame(level, margin, adjust), self.details], axis=1)
        whole = (
            {"The effect's variance": self.variation(level)} if "variation" in self.settings else {}
        )
        return {"Estimates": table} | whole

    def variation(self, level: float = 0.95) -> pd.DataFrame:
        """For ``EffectVariance``: the whole variance of the effect, and the test that it is zero.

        Parameters
        ----------
        level : float, default=0.95

        Returns
        -------
        DataFrame
        """
        if "variation" not in self.settings:
            raise ValueError("Only importance by EffectVariance has a variation.")
        return self.settings["variation_keys"].join(
            infer(self.settings["variation"], self.rule, self.df, level)
        )

    def published(
        self, level: float = 0.95, margin: float = 0.0, adjust: str | None = None
    ) -> dict[str, pd.DataFrame]:
        """:meth:`tables` with losses positive, as they are printed.

        Parameters
        ----------
        level, margin, adjust
            As for :meth:`to_frame`.

        Returns
        -------
        dict of DataFrame
        """
        return {k: self._published(own) for k, own in self.tables(level, margin, adjust).items()}

    def _published(self, table: pd.DataFrame) -> pd.DataFrame:
        return as_published(table, [k for k, scale in self.scales.items() if is_loss(scale.title)])

    def to_text(
        self,
        level: float = 0.95,
        margin: float = 0.0,
        adjust: str | None = None,
        most: int | None = None,
    ) -> str:
        """The result as it prints, with all its rows or the ``most`` largest.

        Parameters
        ----------
        level, margin, adjust
            As for :meth:`to_frame`.
        most : int, optional

        Returns
        -------
        str
        """
        tables, lines = self._shown(self.tables(level, margin, adjust), most)
        texts = [table.to_string(index=False) for table in tables]
        parts = [self.heading(level, margin, adjust), *texts, "\n".join(lines)]
        return "\n\n".join(filter(None, parts))

    def _shown(
        self, tables: dict[str, pd.DataFrame], most: int | None
    ) -> tuple[list[pd.DataFrame], list[str]]:
        """The tables as printed, and the lines below them."""
        shown, lines = [], []
        for table in tables.values():
            if most is not None and len(table) > most:
                lines.append(f"The {most} largest of {len(table):,} rows; to_frame() has all.")
                table = table.nlargest(most, "estimate")
            shown.append(formatted(self._published(table)))
        return shown, [*lines, *self.notes, *(f"Warning: {warning}" for warning in self.warnings)]

    def __repr__(self) -> str:
        return self.to_text(most=_SHOWN_ROWS)

    def _repr_html_(self) -> str:
        tables, lines = self._shown(self.tables(), _SHOWN_ROWS)
        first, *last = (f"<p>{escape(line)}</p>" for line in (self.description, *lines))
        with pd.option_context("display.max_colwidth", None):
            html = "".join([first, *(t.to_html(index=False, border=0) for t in tables), *last])
        # These classes stop notebooks from typesetting a name such as $a_1$.
        return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'
