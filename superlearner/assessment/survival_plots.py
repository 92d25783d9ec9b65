"""Plots of a survival ensemble's curves, and of their calibration out of fold."""

from collections.abc import Callable
from typing import Any

import numpy as np

from superlearner.assessment import figures
from superlearner.assessment.plotting import as_text, panels
from superlearner.assessment.scoring import Group
from superlearner.assessment.tables import View
from superlearner.data.arrays import Array
from superlearner.data.curves import after_entry, marginal_curves
from superlearner.data.grid import Grid
from superlearner.data.outcome import BINARY
from superlearner.data.pseudo_outcomes import pseudo_outcomes
from superlearner.measures.base import Sample
from superlearner.measures.intervals import degrees_of_freedom
from superlearner.measures.units import Units

_MOST_NAMED = 10


def curves(grid: Grid, predict: Callable[[Array], Array], title: str, labels: Any, ax: Any) -> Any:
    (axes,) = panels(1, (6, 4), ax)
    times = np.unique(np.r_[np.linspace(0, grid.times[-1], 400), grid.times])
    values = predict(times)
    few = len(values) <= _MOST_NAMED
    style = {} if few else {"color": "C0", "alpha": max(0.03, 2 / len(values) ** 0.7)}
    lines = axes.plot(times, values.T, drawstyle="steps-post", **style)
    if few:
        names = range(len(values)) if labels is None else labels
        axes.legend(lines, [as_text(name) for name in names], title="Row", frameon=False)
    axes.set(
        xlabel="Time",
        ylabel=as_text(title, 50),
        xlim=(0, None),
        ylim=(0, min(1.02, 1.1 * values.max())),
    )
    return axes


def calibration(
    predict: Callable[[Array], Array],
    y: Array,
    weight: Array,
    units: Array,
    horizon: float,
    cause: int,
    bins: int,
    ax: Any,
) -> Any:
    """A fitted ensemble keeps no features, so censoring is taken to be unrelated to them.

    ``predict`` gives curves of shape (rows, causes, times), of which ``cause`` is a position.
    """
    live = np.flatnonzero(weight)
    y, weight, grid = y[live], weight[live], Grid.of(y[live], [horizon])
    curves = after_entry(predict(grid.times)[live].reshape(len(y), -1), y, grid)
    followed = after_entry(marginal_curves(y, weight, grid)[1], y, grid)
    last = (cause + 1) * len(grid) - 1
    event = 1 - pseudo_outcomes(y, grid, curves, np.maximum(followed, 1e-6))[:, last]
    members, units = np.unique(units[live], return_inverse=True)
    group = Group(None, live, members, Units.of(units, degrees_of_freedom(units, weight)))
    sample = Sample.of(event, weight, np.zeros(len(y)), BINARY)
    view = View({}, horizon, group, sample, {"out of fold": 1 - curves[:, last]})
    return figures.calibration([view], bins, 0.95, ax)
