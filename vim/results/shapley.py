"""The result of Shapley importance."""

from typing import Self

import pandas as pd

from superlearner.engine import Panels, forest
from vim.results.result import Result


class ShapleyResult(Result):
    """A :class:`Result` that also knows each feature's leave-out importance, from the same fits."""

    _stored_as = "ShapleyResult"

    @classmethod
    def of(cls, both: Result) -> Self:
        """From a result with the Shapley values' rows and then as many of leaving out."""
        result, count = cls(**vars(both)), len(both.contrasts) // 2
        result.contrasts, leave_out = both.contrasts[:count], both.contrasts[count:]
        result.keys, result.settings["leave_out"] = both.keys[:count], leave_out
        result.details = both.details[:count].assign(
            leave_out=[c.difference.value for c in leave_out]
        )
        return result

    def plot(
        self,
        level: float = 0.95,
        adjust: str | None = None,
        top: int | None = None,
        ax: Panels | None = None,
        leave_out: bool = True,
    ) -> Panels:
        """A forest plot of Shapley values beside ``leave_out`` importance.

        Parameters
        ----------
        level, adjust
            As for :meth:`to_frame`.
        top : int, optional
            Show only this many features, the largest.
        ax : Axes or array of Axes, optional
            One for each panel; by default a new figure.
        leave_out : bool, default=True

        Returns
        -------
        Axes or array of Axes
        """
        if not leave_out:
            return super().plot(level, adjust, top, ax)
        table, series = self._plotted(level, adjust, top)
        beside = self.leave_out(level, adjust=adjust).loc[table.index]
        table = table.assign(by="Shapley value")
        both = pd.concat([table, beside.assign(by="leaving out")])
        return forest(both, "feature", self._axis_titles(level), ["by", *series], True, ax)

    def leave_out(
        self, level: float = 0.95, margin: float = 0.0, adjust: str | None = None
    ) -> pd.DataFrame:
        """What is lost by leaving each player out of them all, as a table like ``to_frame``.

        Its tests are those of the contrast. :func:`vim.importance` adds the stronger score test.

        Parameters
        ----------
        level, margin, adjust
            As for :meth:`to_frame`.

        Returns
        -------
        DataFrame
        """
        return self._table(self.keys, self.settings["leave_out"], level, margin, adjust)
