"""Plots of survival curves and of their calibration."""

from typing import Any

import numpy as np

from superlearner.assessment.plotting import as_text, panels
from superlearner.data.arrays import Array
from superlearner.data.curves import after_entry, marginal_curves, pseudo_outcomes
from superlearner.data.grid import Grid
from superlearner.measures.estimate import Estimate
from superlearner.measures.intervals import bounded_interval, critical_value

_MOST_NAMED = 10


def curves(grid: Grid, survival: Array, labels: Any, ax: Any) -> Any:
    (axes,) = panels(1, (6, 4), ax)
    few = len(survival) <= _MOST_NAMED
    times = np.unique(np.r_[np.linspace(0, grid.times[-1], 400), grid.times])
    style = {} if few else {"color": "C0", "alpha": max(0.03, 2 / len(survival) ** 0.7)}
    lines = axes.plot(times, grid.interpolate(survival, times).T, drawstyle="steps-post", **style)
    if few:
        names = range(len(survival)) if labels is None else labels
        axes.legend(lines, [as_text(name) for name in names], title="Row", frameon=False)
    axes.set(xlabel="Time", ylabel="Predicted survival", xlim=(0, None), ylim=(0, 1.02))
    return axes


def _observed_risk(y: Array, weight: Array, units: Array, horizon: float) -> Estimate:
    """One minus Kaplan-Meier, as the mean of the pseudo-outcomes."""
    grid = Grid.of(y, [horizon])
    marginal = marginal_curves(y, weight, grid)
    survival, followed = (after_entry(curve, y, grid) for curve in marginal)
    alive = pseudo_outcomes(y, grid, survival, np.maximum(followed, 1e-6))[:, -1]
    value = marginal[0][0, -1]
    errors = (alive - survival[:, -1]) * weight / weight.sum()
    return Estimate(1 - value, errors).by_unit(units, 1)


def calibration(
    risk: Array, y: Array, weight: Array, units: Array, horizon: float, bins: int, ax: Any
) -> Any:
    if bins < 1:
        raise ValueError(f"bins must be at least 1, not {bins!r}.")
    (axes,) = panels(1, (4.6, 4.4), ax)
    group = np.searchsorted(np.quantile(risk[weight > 0], np.arange(1, bins) / bins), risk)
    points = []
    for rows in ((group == k) & (weight > 0) for k in np.unique(group[weight > 0])):
        seen = _observed_risk(y[rows], weight[rows], units[rows], horizon)
        limits = bounded_interval(seen.value, critical_value(0.95, np.inf) * seen.se, (0, 1))
        points.append((np.average(risk[rows], weights=weight[rows]), seen.value, *limits))
    predicted, observed, low, high = np.transpose(points)
    top = min(1.05 * max(high.max(), predicted.max()), 1)
    axes.plot([0, top], [0, top], color="0.6", linewidth=0.8)
    axes.vlines(predicted, low, high)
    axes.plot(predicted, observed, "o")
    axes.set(
        xlabel=f"Predicted risk by time {horizon:g} (out of fold)",
        ylabel="Kaplan–Meier risk (95% interval)",
    )
    return axes
