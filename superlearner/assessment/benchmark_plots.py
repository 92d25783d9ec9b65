"""The pictures of a benchmark."""

from typing import Any

import numpy as np
import pandas as pd

from superlearner.assessment.plotting import as_text, forest, panels
from superlearner.data.arrays import Array
from superlearner.measures.base import Sample
from superlearner.measures.ranking import AUC


def performance(table: pd.DataFrame, titles: dict[str, str], level: float, ax: Any) -> Any:
    labels = {m: f"Cross-validated {t} ({level * 100:g}% interval)" for m, t in titles.items()}
    series = ["library"] if "library" in table else []
    return forest(table.dropna(subset="estimate"), "learner", labels, series, zero=False, ax=ax)


def roc(sample: Sample, curves: dict[str, Array], classes: Array | None, ax: Any) -> Any:
    """For several classes, a panel for each class against the rest."""
    if not sample.family.has_classes:
        raise ValueError(
            f"ROC curves need classes, not a {sample.family.kind} outcome. Use plot()."
        )
    outcomes = np.atleast_2d(sample.y.T)
    axes = panels(len(outcomes), (4.6 * len(outcomes), 4.6), ax, sharey=True)
    for code, (panel, y) in enumerate(zip(axes, outcomes, strict=True)):
        own = Sample(y, sample.weight, sample.fold, sample.family, sample.centre)
        for name, prediction in curves.items():
            score = np.atleast_2d(prediction.T)[code]
            label = as_text(f"{name} (AUC {AUC().evaluate(own, score).value:.3f})")
            # A censored row's pseudo-outcome is part case and part control.
            ranks = np.unique(-score, return_inverse=True)[1] + 1
            sums = [np.bincount(ranks, sample.weight * part).cumsum() for part in (1 - y, y)]
            panel.plot(*(part / part[-1] for part in sums), label=label)
        panel.plot([0, 1], [0, 1], color="0.7", linewidth=0.8, zorder=0)
        panel.set(xlabel="1 − specificity", ylabel="Sensitivity", aspect="equal")
        if len(outcomes) > 1 and classes is not None:
            panel.set_title(as_text(f"{classes[code]} against the rest"))
        panel.legend(frameon=False, loc="lower right", fontsize="small")
    return axes[0] if len(axes) == 1 else np.array(axes)


def calibration(sample: Sample, curves: dict[str, Array], bins: int, ax: Any) -> Any:
    """For several classes, every class's probabilities are pooled."""
    (panel,) = panels(1, (4.8, 4.6), ax)
    y = sample.y.ravel()
    weight = np.repeat(sample.weight, len(y) // len(sample.weight))
    for name, prediction in curves.items():
        predicted = prediction.ravel()
        edges = np.quantile(predicted, np.linspace(0, 1, bins + 1)[1:-1])
        group = np.unique(np.searchsorted(edges, predicted), return_inverse=True)[1]
        mass = np.bincount(group, weight)
        means = [np.bincount(group, weight * values) / mass for values in (predicted, y)]
        panel.plot(*means, "o-", markersize=4, label=as_text(name))
    panel.axline((y.mean(), y.mean()), slope=1, color="0.7", linewidth=0.8, zorder=0)
    panel.set(xlabel="Mean prediction", ylabel="Mean outcome")
    panel.legend(frameon=False, fontsize="small")
    return panel


def weights(shares: pd.Series, ax: Any) -> Any:
    (panel,) = panels(1, (6, 1 + 0.3 * len(shares)), ax)
    shares = shares.sort_values(kind="stable")
    panel.barh(range(len(shares)), shares, tick_label=[as_text(name) for name in shares.index])
    panel.set(xlabel="Mean weight in the ensemble")
    return panel
