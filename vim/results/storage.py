"""The stored form of a result, and writing it."""

from dataclasses import replace
from typing import Any

from superlearner.engine import Encoding, FilePath, Record, write_archive
from superlearner.measures import Estimate
from vim.inference.contrast import Contrast, Evidence, Margins
from vim.results.tables import Estimates, Scale

RESULT_KIND, RESULT_FORMAT = "vim.Result", 3
RESULT_FIELDS = (
    "keys contrasts scales inference df description settings details warnings notes predictions "
    "weights failures versions"
)
OTHER_ROWS = ("leave_out", "variation", "all_features")  # Settings that hold contrasts.
RESULT_PARTS = [
    Record("Estimate", Estimate, "value contributions sampling"),
    Record(
        "Contrast",
        Contrast,
        "full reduced least_se two_sided gains margins evidence regret split bounds imputed",
    ),
    Record("Evidence", Evidence, "direction statistic allowance dimensions tries unit df spread"),
    Record("Margins", Margins, "estimate se below above shrinkage tails unlearned df fmi"),
    Record("Scale", Scale, "title bounds"),
]


def write_result(result: Estimates, tag: str, path: FilePath) -> None:
    """Each row is stored with its margins, so that its table outlives any change to the method."""

    def fixed(contrasts: list[Contrast]) -> list[Contrast]:
        return [replace(one, margins=result.rule.margins(one, result.df)) for one in contrasts]

    settings: dict[str, Any] = dict(result.settings)
    settings |= {name: fixed(settings[name]) for name in OTHER_ROWS if name in settings}
    stored = replace(result, contrasts=fixed(result.contrasts), settings=settings)
    encoding = Encoding(RESULT_PARTS, str)  # A label of some other type is kept as it prints.
    content = encoding.record(stored, Record(tag, type(result), RESULT_FIELDS))
    document = {"format": RESULT_KIND, "version": RESULT_FORMAT, "result": content}
    write_archive(path, document, encoding.arrays)
