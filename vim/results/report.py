"""A result as one web page that needs nothing else."""

from functools import partial

import pandas as pd

from superlearner.engine import (
    closing_sections,
    formatted,
    html_figure,
    html_list,
    html_page,
    html_table,
    html_text,
)
from vim.results.methods_text import paragraph
from vim.results.tables import MOST_LINES, Estimates

_MOST_ROWS = 60
_TITLES = {
    "importance": "Variable importance",
    "predictiveness": "Predictiveness",
    "shapley": "Shapley importance",
    "panel": "A panel of features",
}


def page(result: Estimates, level: float, margin: float, adjust: str | None) -> str:
    title = _TITLES.get(result.settings["analysis"], "Variable importance")
    title += " over time" if "time" in result.keys else ""
    top, caption = legible(result)
    tables = result.published(level, margin, adjust)
    figure = partial(result.plot, level=level, adjust=adjust, top=top)
    settings = result.settings
    sections = {
        "Warnings": html_list(result.warnings),
        "Figure": html_figure(figure, "The estimates and intervals of the table below", caption),
        **{name: html_table(formatted(table)) for name, table in tables.items()},
        "Notes": html_list(result.notes),
        "Methods": html_text(paragraph(result, level, margin, adjust)),
        "Data": html_list(settings.get("source", [])),
        "Features": html_list(settings.get("features", [])),
        "Learner weights": _weights(result.weights),
        **closing_sections(result.failures, {"seed": settings["seed"], **result.versions}),
    }
    return html_page(title, result.heading(level, margin, adjust), sections)


def _weights(weights: pd.DataFrame) -> str:
    if weights.empty:
        return ""
    shown = weights.map("{:.2f}".format, na_action="ignore").fillna("")
    return "<p>Each model's ensemble weights, averaged over folds.</p>" + html_table(
        shown.reset_index(allow_duplicates=True)
    )


def legible(result: Estimates) -> tuple[int | None, str]:
    """How many features one figure can hold, and a caption if that is not all."""
    count = 1 if "size" in result.keys else result.keys["feature"].nunique()
    over_time = result.keys.filter(["time", "horizon"]).nunique().gt(1).any()
    top = MOST_LINES if over_time else _MOST_ROWS
    return (top, f"The figure has the {top} largest of {count:,}.") if count > top else (None, "")
