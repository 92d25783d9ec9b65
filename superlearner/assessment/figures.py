"""The pictures of a benchmark or a validation."""

from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from superlearner.assessment.calibration import Calibration
from superlearner.assessment.plotting import as_text, forest, panels
from superlearner.assessment.tables import View
from superlearner.measures.intervals import check_level
from superlearner.measures.ranking import AUC

_ACROSS, _SIDE = 3, 4.4  # Panels in a row, and their size in inches.
_SHOWN = [0.005, 0.995]  # A curve stops short of the rarest predictions, where it says little.
_STRIP = 0.14  # The share of a panel's height that shows the spread of the predictions.


def performance(table: pd.DataFrame, titles: dict[str, str], ax: Any) -> Any:
    series = [key for key in ("library", "subgroup") if key in table]
    return forest(table.dropna(subset="estimate"), "learner", titles, series, zero=False, ax=ax)


def _panels(views: list[View], ax: Any) -> list[Any]:
    axes = panels(len(views), (_SIDE * min(len(views), _ACROSS), _SIDE), ax, across=_ACROSS)
    for panel, view in zip(axes, views, strict=True):
        rest = f"{view.keys['class']} against the rest" if "class" in view.keys else ""
        words = [view.group.title, rest]
        panel.set_title(as_text(", ".join(filter(None, words))), fontsize="medium")
    return axes


def _returned(axes: list[Any]) -> Any:
    return axes[0] if len(axes) == 1 else np.array(axes)


def _by(view: View) -> str:
    return "" if view.horizon is None else f" by time {view.horizon:g}"


def roc(views: list[View], ax: Any) -> Any:
    """For several classes, each is set against the rest."""
    if not (family := views[0].sample.family).has_classes:
        raise ValueError(f"ROC curves need classes, not a {family.kind} outcome. Use plot().")
    axes = _panels(views, ax)
    for panel, view in zip(axes, views, strict=True):
        if not (sample := view.sample).y.any():
            panel.text(0.5, 0.5, "No rows of this class", horizontalalignment="center")
            continue
        for name, score in view.predictions.items():
            label = as_text(f"{name} (AUC {AUC().evaluate(sample, score).value:.3f})")
            # A censored row's pseudo-outcome is part case and part control.
            ranks = np.unique(-score, return_inverse=True)[1] + 1
            parts = (1 - sample.y, sample.y)
            sums = [np.bincount(ranks, sample.weight * part).cumsum() for part in parts]
            panel.plot(*(part / part[-1] for part in sums), label=label)
        panel.plot([0, 1], [0, 1], color="0.7", linewidth=0.8, zorder=0)
        panel.set(xlabel="1 − specificity", ylabel=f"Sensitivity{_by(view)}", aspect="equal")
        panel.legend(frameon=False, loc="lower right", fontsize="small")
    return _returned(axes)


def calibration(views: list[View], bins: int, level: float, ax: Any) -> Any:
    from matplotlib.collections import LineCollection

    check_level(level)
    if bins < 1:
        raise ValueError(f"bins must be at least 1, not {bins!r}.")
    shared = [list(own) for _, own in groupby(views, lambda view: (view.horizon, id(view.group)))]
    views = [own[0]._replace(keys={}) for own in shared]  # A panel holds every class.
    axes = _panels(views, ax)
    for panel, view, classes in zip(axes, views, shared, strict=True):
        models = {
            name + (f", {own.keys['class']}" if "class" in own.keys else ""): own.calibration(name)
            for own in classes
            for name in own.predictions
        }
        drawn = [
            _calibration_curve(panel, one, as_text(name), f"C{number}", bins, level)
            for number, (name, one) in enumerate(models.items())
        ]
        low, high = np.nanmin(np.concatenate(drawn)), np.nanmax(np.concatenate(drawn))
        margin = 0.04 * (high - low or 1)
        is_risk = view.sample.family.has_classes
        low, high = (0, min(high + margin, 1)) if is_risk else (low - margin, high + margin)
        floor = low - _STRIP * (high - low)
        edges = np.linspace(low, high, 41)
        for number, one in enumerate(models.values()):
            counts = np.histogram(np.clip(one.prediction, low, high), edges, weights=one.weight)[0]
            heights = floor + 0.85 * (low - floor) * counts / counts.max()
            panel.stairs(heights, edges, baseline=floor, fill=True, color=f"C{number}", alpha=0.35)
        guides = [[(low, low), (high, high)], [(low, low), (high, low)]]
        style: dict[str, Any] = {"colors": ["0.6", "0.85"], "linestyles": ["--", "-"], "zorder": 0}
        panel.add_collection(LineCollection(guides, linewidths=0.8, **style))
        panel.set(xlim=(low, high), ylim=(floor, high))
        panel.set_yticks([tick for tick in panel.get_xticks() if low <= tick <= high])
        noun = f"risk{_by(view)}" if is_risk else "mean"
        panel.set(xlabel=f"Predicted {noun}", ylabel=f"Observed {noun} ({level * 100:g}% band)")
    axes[0].legend(frameon=False, loc="upper left", fontsize="small")
    return _returned(axes)


def _calibration_curve(
    panel: Any, one: Calibration, label: str, colour: str, bins: int, level: float
) -> Any:
    """Draw one model's, and return the values that the axes should reach."""
    first, last = one.quantiles(_SHOWN)
    predicted = np.linspace(first, last, 100)
    observed, low, high = one.curve(predicted, level)
    panel.plot(predicted, observed, color=colour, label=label)
    panel.fill_between(predicted, low, high, color=colour, alpha=0.15, linewidth=0)
    edges = one.quantiles(np.arange(1, bins) / bins)
    group = np.unique(np.searchsorted(edges, one.prediction), return_inverse=True)[1]
    mass = np.bincount(group, one.weight)
    means = [np.bincount(group, one.weight * part) / mass for part in (one.prediction, one.y)]
    panel.plot(*means, "o", color=colour, markersize=4)
    return np.concatenate([predicted, observed, *means])


def decision_curves(table: pd.DataFrame, views: list[View], ax: Any) -> Any:
    axes = _panels(views, ax)
    styles = {"treat all": {"color": "0.45", "linestyle": "--"}, "treat none": {"color": "0.1"}}
    size = len(table) // len(views)
    for place, (panel, view) in enumerate(zip(axes, views, strict=True)):
        own = table[place * size : (place + 1) * size]
        for number, (name, line) in enumerate(own.groupby("learner", sort=False)):
            style = styles.get(str(name), {"color": f"C{number}"})
            thresholds, width = line["threshold"], 1 if name in styles else 1.6
            panel.plot(thresholds, line["estimate"], label=as_text(name), linewidth=width, **style)
            if name not in styles:
                limits = line["ci_low"], line["ci_high"]
                panel.fill_between(thresholds, *limits, alpha=0.15, linewidth=0, **style)
        top = max(own["ci_high"].max(), 1e-3)
        panel.set(xlabel=f"Threshold of risk{_by(view)}", ylabel="Net benefit")
        panel.set(xlim=(0, None), ylim=(-0.2 * top, 1.05 * top))
    axes[0].legend(frameon=False, loc="upper right", fontsize="small")
    return _returned(axes)


def weights(shares: pd.Series, ax: Any) -> Any:
    (panel,) = panels(1, (6, 1 + 0.3 * len(shares)), ax)
    shares = shares.sort_values(kind="stable")
    panel.barh(range(len(shares)), shares, tick_label=[as_text(name) for name in shares.index])
    panel.set(xlabel="Mean weight in the ensemble")
    return panel
