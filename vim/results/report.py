"""A result as one web page that needs nothing else."""

from base64 import b64encode
from html import escape
from io import BytesIO
from typing import Any

import pandas as pd

from superlearner.engine import save_plot
from vim.results.methods_text import paragraph
from vim.results.tables import MOST_LINES, Estimates, formatted

_MOST_ROWS = 60
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2024; background: #fff;
       max-width: 66rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h2 { margin-top: 2.2rem; font-size: 1.2rem; }
img { max-width: 100%; }
figure { margin: 0; }
.wide { overflow-x: auto; }
table { border-collapse: collapse; font-size: 0.9rem; font-variant-numeric: tabular-nums; }
th, td { padding: 0.2rem 0.6rem; border-bottom: 1px solid #dfe2e6; text-align: right;
         white-space: nowrap; vertical-align: top; }
th { border-bottom-color: #1c2024; vertical-align: bottom; }
section:not(#learner-weights) wbr { display: none; }
#learner-weights th { white-space: normal; overflow-wrap: normal; font-size: 0.8rem; }
.text { text-align: left; white-space: normal; overflow-wrap: break-word; max-width: 24rem; }
.text:first-child { min-width: 8rem; overflow-wrap: anywhere; }
#warnings ul { border-left: 4px solid #c77700; background: #fff6e5; padding: 0.6rem 2rem; }
@media print { body { max-width: none; } table { font-size: 7pt; }
               tr, figure { break-inside: avoid; } }
"""
# The page runs no script and fetches nothing, whatever its text holds.
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_TITLES = {
    "importance": "Variable importance",
    "predictiveness": "Predictiveness",
    "shapley": "Shapley importance",
}
_LABELS = {"feature", "measure", "baseline", "summary", "unit", "period"}
_LABELS |= {"model", "learner", "cause", "item", "value"}


def page(result: Estimates, level: float, margin: float, adjust: str | None) -> str:
    title = _TITLES.get(result.settings["analysis"], "Variable importance")
    title += " over time" if "time" in result.keys else ""
    tables = {
        name: _table(formatted(table))
        for name, table in result.tables(level, margin, adjust).items()
    }
    failures = pd.DataFrame(result.failures.items(), columns=["learner", "cause"])
    software = pd.DataFrame(
        {"seed": result.settings["seed"], **result.versions}.items(), columns=["item", "value"]
    )
    sections = {
        "Warnings": _list(result.warnings),
        "Figure": _figure(result, level, adjust),
        **tables,
        "Notes": _list(result.notes),
        "Methods": f"<p>{escape(paragraph(result, level, margin, adjust))}</p>",
        "Data": _list(result.settings.get("source", [])),
        "Learner weights": _weights(result.weights),
        "Learner failures": _table(failures) if len(failures) else "<p>None.</p>",
        "Seed and versions": _table(software),
    }
    body = "\n".join(
        f'<section id="{name.lower().replace(" ", "-")}"><h2>{name}</h2>\n{content}\n</section>'
        for name, content in sections.items()
        if content
    )
    return (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{title}</title>\n<style>{_STYLE}</style>\n</head>\n<body>\n<h1>{title}</h1>\n"
        f"<p>{escape(result.heading(level, margin, adjust))}</p>\n{body}\n</body>\n</html>\n"
    )


def _list(lines: list[str]) -> str:
    items = "".join(f"<li>{escape(line)}</li>" for line in lines)
    return items and f"<ul>{items}</ul>"


def _table(table: pd.DataFrame) -> str:
    styles = [' class="text"' if name in _LABELS else "" for name in table.columns]

    def row(tag: str, cells: Any) -> str:
        pairs = zip(styles, cells, strict=True)
        return "<tr>" + "".join(f"<{tag}{s}>{escape(str(c))}</{tag}>" for s, c in pairs) + "</tr>"

    rows = "\n".join(row("td", cells) for cells in table.itertuples(index=False))
    head = row("th", table.columns).replace("_", "_<wbr>")
    return f'<div class="wide"><table><thead>{head}</thead><tbody>\n{rows}</tbody></table></div>'


def _weights(weights: pd.DataFrame) -> str:
    if weights.empty:
        return ""
    shown = weights.map("{:.2f}".format, na_action="ignore").fillna("")
    return "<p>Each model's ensemble weights, averaged over folds.</p>" + _table(
        shown.reset_index(allow_duplicates=True)
    )


def legible(result: Estimates) -> tuple[int | None, str]:
    """How many features one figure can hold, and a caption if that is not all."""
    count = result.keys["feature"].nunique()
    over_time = result.keys.filter(["time", "horizon"]).nunique().gt(1).any()
    top = MOST_LINES if over_time else _MOST_ROWS
    return (top, f"The figure has the {top} largest of {count:,}.") if count > top else (None, "")


def _figure(result: Estimates, level: float, adjust: str | None) -> str:
    from matplotlib import pyplot

    top, caption = legible(result)
    picture = BytesIO()
    with pyplot.ioff():
        save_plot(result.plot(level=level, adjust=adjust, top=top), picture, "svg")
    return (
        '<figure><img alt="The estimates and intervals of the table below" '
        f'src="data:image/svg+xml;base64,{b64encode(picture.getvalue()).decode()}">'
        f"<figcaption>{caption}</figcaption></figure>"
    )
