"""A panel, and the performance of panels against their size."""

from collections.abc import Collection, Hashable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
import pandas as pd

import superlearner
from superlearner.engine import FilePath, Panels, SuperLearner, listed
from vim.estimands.panel import PanelSearch
from vim.inference.base import Inference, OfFittedModels
from vim.inference.contrast import comparison
from vim.inference.guarded import Guarded
from vim.inference.limits import infer
from vim.results.panel_plot import draw_panel
from vim.results.result import Result

_MOST_DRAWN = 15


def smallest_near_best(table: pd.DataFrame) -> int:
    best = table.loc[table["estimate"].idxmax()]
    return int((table["estimate"] >= best["estimate"] - best["se"]).argmax())


class PanelResult(Result):
    """A :class:`Result` with a row for each size of panel.

    Attributes
    ----------
    selected : list
        The panel's features or groups, in the order of their choice.
    columns : list
        Its columns with the baseline's, in the table's order: all that ``model`` needs.
    frequency : Series
        The share of the folds whose own panel of that size held each candidate, largest first.
    """

    _stored_as = "PanelResult"
    trusted: Collection[str] = ()  # For opening the model of a saved result.

    @classmethod
    def of(
        cls, curve: Result, panels: PanelSearch, names: tuple[Hashable, ...], size: int | None
    ) -> Self:
        """From a result whose last row is for all the candidates. ``names`` are the columns'."""
        *contrasts, everything = curve.contrasts
        result = replace(cls(**vars(curve)), contrasts=contrasts, details=curve.details[:-1])
        result.keys = curve.keys[:-1].assign(size=range(len(contrasts)))
        result.settings |= {
            "all_features": [everything],
            "size_rule": "the size that was asked for",
        }
        if panels.has_costs:
            spent = panels.shortlist.costs[np.array(panels.orders)].cumsum(axis=1).mean(axis=0)
            result.details = result.details.assign(cost=np.r_[0, spent])
        if size is None:
            size = smallest_near_best(result.to_frame())
            result.settings["size_rule"] = "the smallest size within a standard error of the best"
        members = panels.final_order()[:size]
        counts = np.bincount(np.array(panels.orders)[:, :size].ravel(), minlength=len(panels.names))
        frequency = pd.Series(
            counts / len(panels.orders),
            pd.Index(panels.names, tupleize_cols=False),
            name="frequency",
        )
        result.settings |= {
            "selected": [panels.names[k] for k in members],
            "columns": [names[k] for k in panels.columns(members)],
            "frequency": frequency.sort_values(ascending=False, kind="stable"),
        }
        result.notes[:0] = result._verdict(
            panels.shortlist.costs[members].sum() if panels.has_costs else None
        )
        return result

    def _verdict(self, cost: float | None) -> list[str]:
        size = len(self.selected)
        if not size:
            return [f"The panel, at {self.settings['size_rule']}, is empty."]
        members = ", ".join(f"{name} ({self.frequency[name]:.0%})" for name in self.selected)
        notes = [
            f"The panel, at {self.settings['size_rule']}, with the share of the folds that chose "
            f"each: {members}." + ("" if cost is None else f" It costs {cost:g}.")
        ]
        if self.compare(size)["ci_high"].item() < 0:
            notes.append("It is clearly worse than all the features. A larger one may come closer.")
        if self.compare(size, 0)["ci_low"].item() <= 0:
            notes.append("It is not clearly better than no panel, so its members may be chance.")
        return notes

    @property
    def rule(self) -> Inference:
        return OfFittedModels()

    @property
    def selected(self) -> list[Hashable]:
        return list(self.settings["selected"])

    @property
    def columns(self) -> list[Hashable]:
        return list(self.settings["columns"])

    @property
    def frequency(self) -> pd.Series:
        return self.settings["frequency"]

    def to_frame(
        self,
        level: float = 0.95,
        margin: float = 0.0,
        adjust: str | None = None,
        details: bool = False,
    ) -> pd.DataFrame:
        """Each size's performance on rows that played no part in choosing or fitting its panel.

        Parameters
        ----------
        level, margin, adjust, details
            As for :meth:`Result.to_frame`.

        Returns
        -------
        DataFrame
            ``size``, ``estimate``, ``se``, ``ci_low`` and ``ci_high``, with any mean ``cost``.
        """
        table = super().to_frame(level, margin, adjust, details).drop(columns="feature")
        table.insert(0, "size", table.pop("size"))
        return table if details else table.join(self.details.filter(["cost"]))

    def compare(
        self, a: Any = None, b: Any = None, level: float = 0.95, subgroups: bool = False
    ) -> pd.DataFrame:
        """Paired differences in performance, with two-sided tests.

        Parameters
        ----------
        a : int, optional
            A size; by default each in turn.
        b : int, optional
            The size to subtract; by default all the features.
        level : float, default=0.95
        subgroups : bool
            Not used.

        Returns
        -------
        DataFrame
        """
        sizes = self.keys["size"].tolist()
        if wrong := [one for one in (a, b) if one is not None and one not in sizes]:
            raise ValueError(f"There is no size {listed(wrong)}. Use 0 to {sizes[-1]}.")
        other = self.settings["all_features"][0] if b is None else self.contrasts[int(b)]
        shown = sizes if a is None else [int(a)]
        table = infer(
            [comparison(self.contrasts[k], other) for k in shown], Guarded(), self.df, level
        )
        keys = {
            "size": shown,
            "against": "all" if b is None else b,
            "measure": self.keys["measure"][0],
        }
        return pd.DataFrame(keys).join(table)

    def _of_all(self, level: float) -> pd.DataFrame:
        keys = self.keys[:1].assign(feature="all features").drop(columns="size")
        whole = replace(self, keys=keys, contrasts=self.settings["all_features"])
        return Result.to_frame(whole, level)

    def tables(
        self, level: float = 0.95, margin: float = 0.0, adjust: str | None = None
    ) -> dict[str, pd.DataFrame]:
        """Performance by size, that of all the features, and the differences.

        Parameters
        ----------
        level, margin, adjust
            As for :meth:`to_frame`.

        Returns
        -------
        dict of DataFrame
        """
        return {
            "Performance by size": self.to_frame(level, margin, adjust),
            "All the features": self._of_all(level),
            "Each size less all the features": self.compare(level=level),
        }

    def plot(
        self,
        level: float = 0.95,
        adjust: str | None = None,
        top: int | None = None,
        ax: Panels | None = None,
    ) -> Panels:
        """Performance against size, beside how often the ``top`` candidates were chosen.

        Parameters
        ----------
        level, adjust
            As for :meth:`to_frame`.
        top : int, optional
        ax : array of two Axes, optional

        Returns
        -------
        array of Axes
        """
        curve, whole = (
            self._published(one)
            for one in (self.to_frame(level, adjust=adjust), self._of_all(level))
        )
        common = self.frequency[self.frequency > 0].index[: top or _MOST_DRAWN]
        shown = self.frequency[self.frequency.index.isin([*common, *self.selected])]
        (title,) = self._axis_titles(level).values()
        return draw_panel(curve, whole.iloc[0], shown, self.selected, title, ax)

    def save(self, path: FilePath) -> None:
        """Write everything to one file, with the model, for :func:`vim.load`.

        Parameters
        ----------
        path : str or path
        """
        settings = dict(self.settings)
        if "model" not in settings and self.model is not None:
            with TemporaryDirectory() as folder:
                self.model.save(file := Path(folder, "model.sl"))
                settings["model"] = np.fromfile(file, np.uint8)
        Result.save(replace(self, settings=settings), path)

    @cached_property
    def model(self) -> SuperLearner | None:
        """The fitted ensemble, or None if it has no columns. A saved one opens when asked."""
        if "model" not in self.settings:
            return None
        with TemporaryDirectory() as folder:
            self.settings["model"].tofile(file := Path(folder, "model.sl"))
            try:
                return superlearner.load(file, self.trusted)
            except ValueError as error:
                cause = str(error).replace(str(file), "The panel's model")
                raise ValueError(cause.replace("superlearner.load", "vim.load")) from None
