"""What every plot shares. matplotlib is imported only when something is drawn."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def as_text(label: Any, width: int = 38) -> str:
    """A label that matplotlib will neither read as mathematics nor leave out of a legend."""
    lines = textwrap.wrap(str(label), width, max_lines=2, placeholder="…")
    return "\u200b" * str(label).startswith("_") + "\n".join(lines).replace("$", r"\$")


def panels(count: int, size: tuple[float, float], ax: Any = None, **sharing: Any) -> list[Axes]:
    """``count`` axes side by side: the caller's, or those of a new figure."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(1, count, figsize=size, layout="constrained", **sharing)[1]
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
    ranked = first.groupby(label, sort=False)["estimate"].mean().sort_values(kind="stable")
    place = {name: position for position, name in enumerate(ranked.index)}
    names = [as_text(name) for name in place]
    colours = table.groupby(list(series)).ngroups if series else 1
    row = max(0.4 if any("\n" in name for name in names) else 0.26, 0.13 * colours + 0.1)
    margin = 0.085 * max(len(line) for name in names for line in name.split("\n") or [""])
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
        panel.set_yticks(range(len(place)), names)
        panel.set(xlabel=as_text(title, 44), ylim=(-0.6, len(place) - 0.4))
    if series:
        axes[0].legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), fontsize="small")
    return axes[0] if len(axes) == 1 else np.array(axes)


def save_plot(axes: Any, file: Any, kind: str) -> None:
    """Write a plot's figure at print quality, the same each time, and close it."""
    from matplotlib import pyplot

    figure = np.ravel(axes)[0].figure
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
    # Journals refuse the default Type 3 fonts. A very tall figure gets fewer dots, to fit memory.
    with pyplot.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42, "svg.hashsalt": "figure"}):
        dpi = min(300, 12_000 / max(figure.get_size_inches()))
        try:
            figure.savefig(file, format=kind, dpi=dpi, **{"metadata": undated} if undated else {})
        finally:
            pyplot.close(figure)
