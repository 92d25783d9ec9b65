"""Reading a saved result, in any format that a release has written."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from superlearner.engine import (
    FilePath,
    Record,
    bounded_interval,
    critical_value,
    decode,
    read_archive,
    reporting_damage,
)
from superlearner.measures import Estimate
from vim.inference.contrast import Contrast, Margins
from vim.results.panel import PanelResult
from vim.results.result import Result
from vim.results.shapley import ShapleyResult
from vim.results.storage import RESULT_FIELDS, RESULT_FORMAT, RESULT_KIND, RESULT_PARTS
from vim.results.trajectory import TrajectoryResult

_METHODS_OF_FORMAT_1 = {
    "Method": "least_squares",
    "NonNegativeLeastSquares": "nnls",
    "LogLoss": "log_loss",
    "Logit": "logit",
    "Poisson": "poisson",
    "RankLoss": "auc",
    "Discrete": "discrete",
}


def load(path: FilePath, trusted: Collection[str] = ()) -> Result:
    """Read a result that :meth:`Result.save` wrote. Nothing is unpickled or fitted.

    Parameters
    ----------
    path : str or path
    trusted : list of str, optional
        For a panel's model, as in :func:`superlearner.load`.

    Returns
    -------
    Result
        Of the class that was saved, and with the table that it had then.

    Examples
    --------
    >>> import vim
    >>> y = np.arange(50.0)
    >>> vim.importance_from_predictions(y, y + 1, y * 0 + 25).save("result.vim")
    >>> vim.load("result.vim").inference
    'split'
    """
    result = _read(path)
    if isinstance(result, PanelResult):
        result.trusted = trusted
    return result


def _read(path: FilePath) -> Result:
    document, arrays = read_archive(path, RESULT_KIND, RESULT_FORMAT)
    kinds = (Result, PanelResult, ShapleyResult, TrajectoryResult)
    records = [*RESULT_PARTS, *(Record(kind._stored_as, kind, RESULT_FIELDS) for kind in kinds)]
    readers: dict[str, Any] = {record.tag: record.build for record in records}
    with reporting_damage(path):
        if document["version"] > 1:
            result = decode(document["result"], readers, arrays)
            result.settings |= {"first_guard": True} if document["version"] == 2 else {}
            return result
        readers |= {"Estimate": dict, "Contrast": _contrast_of_format_1}
        result, table = decode([document["result"], document["table"]], readers, arrays)
        result.settings["first_guard"] = True
        if (method := result.settings.get("method")) in _METHODS_OF_FORMAT_1:
            result.settings["method"] = _METHODS_OF_FORMAT_1[method]
        rows = zip(result.contrasts, result.keys["measure"], table, strict=True)
        result.contrasts = [_as_saved(result, one, measure, *row) for one, measure, row in rows]
        return result


def _contrast_of_format_1(fields: dict[str, Any]) -> Contrast:
    """There each estimate held its own gain."""
    sides: list[Any] = [None, None]
    gains: list[Any] = [None, None]
    for place, old in enumerate((fields["full"], fields["reduced"])):
        if old is not None:
            sides[place] = Estimate(old["value"], old["contributions"], old["sampling"])
            gains[place] = Estimate(old["gain"], old.get("changes", np.zeros(1)))
    has_gains = any(one is not None and (one.value or one.variance) for one in gains)
    gained = Contrast(gains[0], gains[1]) if has_gains else None
    return Contrast(sides[0], sides[1], fields["least_se"], fields["two_sided"], gained)


def _as_saved(
    result: Result, row: Contrast, measure: str, estimate: float, se: float, low: float, high: float
) -> Contrast:
    """Format 1 kept the 95% limits alone. These margins, nearest its rule's, give them."""
    width = critical_value(0.95, result.df) * se
    own = result.rule.margins(row, result.df)
    if row.reduced is None:
        bounds = result.scales[measure].bounds
        usual = bounded_interval(estimate, width, bounds)[1]
        above = own.above if high == bounds[1] <= usual + own.above else high - usual
        return replace(row, margins=Margins(estimate, se, above=above))
    below, shrinkage = estimate - width - low, own.shrinkage
    if low > 0:
        below = min(below, own.below)
        shrinkage = low / (estimate - width - below)
    return replace(row, margins=Margins(estimate, se, below, high - estimate - width, shrinkage))
