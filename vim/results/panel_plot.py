"""The figure of a panel."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from superlearner.engine import as_text, panels


def draw_panel(
    curve: pd.DataFrame,
    whole: pd.Series,
    frequency: pd.Series,
    selected: list[Hashable],
    title: str,
    ax: Any,
) -> Any:
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    left, right = panels(2, (10, max(4, 1 + 0.22 * len(frequency))), ax)
    left.axhspan(whole["ci_low"], whole["ci_high"], color="0.92")
    left.axhline(whole["estimate"], color="0.4", linestyle="--", label="All the features")
    left.vlines(curve["size"], curve["ci_low"], curve["ci_high"], color="C0")
    left.plot(curve["size"], curve["estimate"], "o-", color="C0", markersize=4, label="Each size")
    left.plot(
        len(selected),
        curve["estimate"][len(selected)],
        "o",
        color="C1",
        markersize=9,
        label="Size chosen",
    )
    left.xaxis.set_major_locator(MaxNLocator(integer=True))
    left.set(xlabel="Size of the panel", ylabel=as_text(title, 44, whole=True))
    left.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), ncols=2)

    heights, is_member = -np.arange(len(frequency)), frequency.index.isin(selected)
    for own, colour, label in ((is_member, "C1", "In the panel"), (~is_member, "0.7", "Not in it")):
        if own.any():
            right.barh(heights[own], frequency[own], color=colour, label=label)
    right.set_yticks(heights, [as_text(name) for name in frequency.index])
    right.xaxis.set_major_formatter(PercentFormatter(1))
    right.set(xlabel="Folds that chose it", xlim=(0, 1))
    if len(frequency):
        right.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    else:
        right.text(0.5, 0.5, "The panel is empty", ha="center", transform=right.transAxes)
    return np.array([left, right])
