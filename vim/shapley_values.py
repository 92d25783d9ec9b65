"""Shapley importance, and its result."""

from typing import Any

import pandas as pd

from superlearner.plotting import forest
from vim.analysis import analyse
from vim.games import shapley_question
from vim.result import Result
from vim.study import Options, read_study


class ShapleyResult(Result):
    """A :class:`Result` that also knows each feature's leave-out importance, from the same fits."""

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


def shapley(
    X: Any,
    y: Any,
    features: Any = None,
    *,
    baseline: Any = None,
    max_subsets: int | None = None,
    **options: Any,
) -> ShapleyResult:
    """Estimate each feature's gain in predictiveness, averaged over subsets of the others.

    The values sum to the predictiveness of all the features minus that of none, and correlated
    features share the credit that leaving one out would deny to both.

    Parameters
    ----------
    features : list of columns or dict of lists, optional
        The players: columns, or named groups that do not overlap. By default each column outside
        the baseline. Columns in neither are not used.
    baseline : list of columns or dict of lists, optional
        Columns that are in every subset. A dict gives a set of values for each baseline.
    max_subsets : int, optional
        The most subsets to fit. If all ``2 ** p`` fit within it the values are exact; otherwise
        subsets are sampled, which the standard errors allow for. By default ``max(128, 8 * p)``,
        and at least ``4 * p + 2``.
    X, y, **options
        As for :func:`importance`, but the default ``learner`` is quicker: linear and additive
        models, and boosted trees only if they improve the model of all the features.

    Returns
    -------
    ShapleyResult
        ``full`` and ``reduced`` are the average predictiveness of subsets with and without the
        feature.
    """
    study = read_study(X, y, Options(**options))
    question = shapley_question(study, features, baseline, max_subsets, leave_out=True)
    result = ShapleyResult(**vars(analyse(study, question)))
    count = len(result.contrasts) // 2
    result.contrasts, leave_out = result.contrasts[:count], result.contrasts[count:]
    result.keys, result.settings["leave_out"] = result.keys[:count], leave_out
    result.details = result.details[:count].assign(
        leave_out=[c.difference.value for c in leave_out]
    )
    return result
