"""What every plot shares. matplotlib is imported only when something is drawn."""

import textwrap
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from superlearner.data.arrays import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type Panels = Axes | Array  # One, or an array of them.

_MANY_ROWS = 25
# Journals refuse the default Type 3 fonts. In SVG, text stays text for the viewer's fonts.
_SAVING: Any = {
    "pdf.fonttype": 42,
    "ps.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "figure",
}


def as_text(label: Any, width: int = 38, whole: bool = False) -> str:
    """A label that matplotlib will neither read as mathematics nor leave out of a legend.

    Unless ``whole``, a long one loses its middle: similar names usually differ at the end.
    """
    lines = textwrap.wrap(str(label), width)
    if len(lines) > 2 and not whole:
        lines = [lines[0], "…" + " ".join(str(label).split())[1 - width :].lstrip()]
    text = "\n".join(lines).replace("$", r"\$")
    return f"\u200b{text}" if text.startswith("_") else text  # A legend hides such names.


def panels(
    count: int, size: tuple[float, float], ax: Any = None, across: int | None = None, **sharing: Any
) -> list[Axes]:
    """``count`` axes: the caller's, or a new figure's, in rows of this ``size`` and ``across``."""
    if ax is None:
        from matplotlib import pyplot

        across = min(across or count, count)
        rows = -(-count // across)
        size = size[0], size[1] * rows
        ax = np.ravel(
            pyplot.subplots(rows, across, figsize=size, layout="constrained", **sharing)[1]
        )
        for unused in ax[count:]:
            unused.remove()
        ax = ax[:count]
    axes = list(np.ravel(ax))
    if len(axes) != count:
        raise ValueError(f"This plot has {count} panels, so ax must hold {count} axes, or be None.")
    for one in axes:
        one.spines[["top", "right"]].set_visible(False)
    return axes


def forest(
    table: pd.DataFrame,
    label: str,
    titles: dict[str, str],
    series: Sequence[str] = (),
    zero: bool = True,
    ax: Any = None,
) -> Any:
    """Estimates with intervals, a panel per measure and a colour for each of the ``series``."""
    first = table[table["measure"] == table["measure"].iloc[0]]
    order = "rank" if "rank" in first else "estimate"  # A table may bring its own order.
    ranked = first.groupby(label, sort=False)[order].mean().sort_values(kind="stable")
    place = {name: position for position, name in enumerate(ranked.index)}
    names = [as_text(name) for name in place]
    if len(set(names)) < len(names):
        names = [as_text(name, 60, whole=True) for name in place]
    tall = len(place) > _MANY_ROWS
    points = 8 if tall else 10
    lines = [name.split("\n") for name in names]
    colours = table.groupby(list(series)).ngroups if series else 1
    row = points * max(0.016 * max(map(len, lines)) + 0.008, 0.012 * colours + 0.01)
    margin = 0.0085 * points * max(len(line) for name in lines for line in name)
    size = (margin + 1 + 3.8 * len(titles), min(1.3 + row * len(place), 200))
    axes = panels(len(titles), size, ax, sharey=True)
    for panel, (measure, title) in zip(axes, titles.items(), strict=True):
        own = table[table["measure"] == measure]
        parts = list(own.groupby(list(series), sort=False, dropna=False)) if series else [((), own)]
        for number, (key, part) in enumerate(parts):
            height = part[label].map(place) - 0.7 * ((number + 0.5) / len(parts) - 0.5)
            name = as_text(", ".join(f"{k} {v}" for k, v in zip(series, key, strict=True)))
            panel.hlines(height, part["ci_low"], part["ci_high"], color=f"C{number}")
            panel.plot(part["estimate"], height, "o", color=f"C{number}", markersize=5, label=name)
        if zero:
            panel.axvline(0, color="0.5", linewidth=0.8, zorder=0)
        panel.grid(axis="y", color="0.93")
        panel.set_axisbelow(True)
        panel.set_yticks(range(len(place)), names, fontsize=points)
        if tall:  # The largest estimates are far from the axis below.
            panel.grid(axis="x", color="0.93")
            panel.tick_params(labeltop=True)
        parts_of_title = title.rsplit(" (", 1) if len(title) > 44 else [title]
        xlabel = "\n(".join(as_text(part, 44, whole=True) for part in parts_of_title)
        panel.set(xlabel=xlabel, ylim=(-0.6, len(place) - 0.4))
    if series:
        axes[0].legend(
            frameon=False,
            loc="lower left",
            bbox_to_anchor=(0, 1),
            borderaxespad=2.2 if tall else 0.5,
            fontsize="small",
        )
    return axes[0] if len(axes) == 1 else np.array(axes)


def save_plot(axes: Any, file: Any, kind: str) -> None:
    """Write a plot's figure at print quality, the same each time, and close it."""
    from matplotlib import pyplot

    figure = np.ravel(axes)[0].figure
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
    dpi = min(300, 12_000 / max(figure.get_size_inches()))  # A very tall one must fit memory.
    with pyplot.rc_context(_SAVING), warnings.catch_warnings():
        if kind == "svg":
            warnings.filterwarnings("ignore", "Glyph .* missing from")
        try:
            figure.savefig(file, format=kind, dpi=dpi, **{"metadata": undated} if undated else {})
        finally:
            pyplot.close(figure)
