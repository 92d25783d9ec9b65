"""The result of Shapley importance."""

from typing import Any, Self

import pandas as pd

from superlearner.engine import forest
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
        ax: Any = None,
        leave_out: bool = True,
    ) -> Any:
        """A forest plot of Shapley values beside ``leave_out`` importance; returns axes."""
        if not leave_out:
            return super().plot(level, adjust, top, ax)
        table, series = self._plotted(level, adjust, top)
        beside = self.leave_out(level, adjust=adjust).loc[table.index]
        table = table.assign(by="Shapley value", rank=table["estimate"])
        both = pd.concat([table, beside.assign(by="leaving out")])
        return forest(both, "feature", self._axis_titles(level), ["by", *series], True, ax)

    def leave_out(
        self, level: float = 0.95, margin: float = 0.0, adjust: str | None = None
    ) -> pd.DataFrame:
        """What is lost by leaving each player out of them all, as a table like ``to_frame``."""
        return self._table(self.keys, self.settings["leave_out"], level, margin, adjust)
