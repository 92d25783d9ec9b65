"""A web page that needs nothing else, in which users' text stays text."""

from base64 import b64encode
from collections.abc import Callable, Mapping
from html import escape
from io import BytesIO
from typing import Any

import pandas as pd

from superlearner.assessment.plotting import save_plot
from superlearner.data.arrays import FilePath
from superlearner.storage.archive import replacing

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
_LABELS = {"feature", "measure", "baseline", "summary", "unit", "period", "subgroup", "class"}
_LABELS |= {"model", "library", "learner", "statistic", "a", "b", "cause", "item", "value"}


def html_list(lines: list[str]) -> str:
    items = "".join(f"<li>{escape(line)}</li>" for line in lines)
    return items and f"<ul>{items}</ul>"


def html_table(table: pd.DataFrame) -> str:
    styles = [' class="text"' if name in _LABELS else "" for name in table.columns]

    def row(tag: str, cells: Any) -> str:
        pairs = zip(styles, cells, strict=True)
        return "<tr>" + "".join(f"<{tag}{s}>{escape(str(c))}</{tag}>" for s, c in pairs) + "</tr>"

    rows = "\n".join(row("td", cells) for cells in table.itertuples(index=False))
    head = row("th", table.columns).replace("_", "_<wbr>")
    return f'<div class="wide"><table><thead>{head}</thead><tbody>\n{rows}</tbody></table></div>'


def html_text(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def html_figure(draw: Callable[[], Any], description: str, caption: str = "") -> str:
    from matplotlib import pyplot

    picture = BytesIO()
    with pyplot.ioff():
        save_plot(draw(), picture, "svg")
    return (
        f'<figure><img alt="{escape(description)}" '
        f'src="data:image/svg+xml;base64,{b64encode(picture.getvalue()).decode()}">'
        f"<figcaption>{escape(caption)}</figcaption></figure>"
    )


def closing_sections(failures: Mapping[str, str], software: Mapping[str, Any]) -> dict[str, str]:
    failed = pd.DataFrame(failures.items(), columns=["learner", "cause"])
    return {
        "Learner failures": html_table(failed) if failures else html_text("None."),
        "Seed and versions": html_table(pd.DataFrame(software.items(), columns=["item", "value"])),
    }


def html_page(title: str, heading: str, sections: Mapping[str, str]) -> str:
    """Empty sections are left out."""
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
        f"{html_text(heading)}\n{body}\n</body>\n</html>\n"
    )


def deliver(html: str, path: FilePath | None) -> str | None:
    """Write the page whole, or without a path return it."""
    if path is None:
        return html
    with replacing(path) as partial:
        partial.write_text(html, "utf-8")
    return None
