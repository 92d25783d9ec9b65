"""Where results go. Every path is tried before anything is fitted."""

import os
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any

import click
import pandas as pd

from superlearner.engine import replacing, save_plot
from vim.cli.files.libraries import needs_extra
from vim.cli.files.writing import TABLES, delimited, write_table
from vim.cli.messages import say
from vim.cli.options import Given

_PLOTS = (".png", ".pdf", ".svg", ".eps", ".tiff", ".tif", ".jpg", ".jpeg")
FIGURES = ("plot", "roc", "calibration", "decision_curve")
_SUFFIXES = {
    "out": tuple(TABLES),
    "summary": tuple(TABLES),
    **dict.fromkeys(FIGURES, _PLOTS),
    "report": (".html", ".htm"),
    "save": (),
    "save_model": (),
}
STANDARD_OUTPUT = Path("-")


def check_outputs(given: Given) -> None:
    read = [given.get(name) for name in ("file", "groups", "model")] + [*given.get("models", ())]
    taken = dict.fromkeys(filter(None, read), "an input file")
    for option, suffixes in _SUFFIXES.items():
        path, name = given.get(option), option.replace("_", "-")
        if path is None or (name, path) == ("out", STANDARD_OUTPUT):
            continue
        for other, use in taken.items():
            if _same(path, other):
                raise ValueError(f"--{name} {path} would overwrite {use}; choose another name.")
        taken[path] = f"the file of --{name}"
        suffix = path.suffix.lower()
        if suffixes and suffix not in suffixes:
            raise ValueError(f"--{name} {path} must end in one of {', '.join(suffixes)}.")
        if problem := _unwritable(path):
            raise ValueError(f"--{name} {path} cannot be written ({problem}); choose another path.")
        if suffixes and (package := TABLES.get(suffix)):
            with needs_extra(f"Writing {suffix} files", "files"):
                import_module(package)
    if any(given.get(name) for name in (*FIGURES, "report")):
        os.environ.setdefault("MPLBACKEND", "agg")  # Files need no window.


def _same(one: Path, other: Path) -> bool:
    return (
        one.samefile(other) if one.exists() and other.exists() else one.resolve() == other.resolve()
    )


def _unwritable(path: Path) -> str | None:
    try:
        if path.exists() and not path.is_file():
            return "it is a folder or a device"
        if path.exists():  # Also fails while Excel holds the file open.
            path.open("r+b").close()
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        return "its folder does not exist" if not path.parent.exists() else error.strerror
    return None


def print_table(text: str, table: pd.DataFrame, out: Path | None) -> None:
    """The table on standard output: for reading, or with ``--out -`` as CSV."""
    if out == STANDARD_OUTPUT:
        say(text)
        click.echo(delimited(table), nl=False)
    else:
        click.echo(text)


def put_table(table: pd.DataFrame, path: Path | None) -> None:
    if path is not None and path != STANDARD_OUTPUT:
        write_table(table, path)
        wrote(path)


def put_plot(axes: Any, path: Path) -> None:
    with replacing(path) as partial:
        save_plot(axes, partial, path.suffix.lower()[1:])
    wrote(path)


def wrote(path: Path) -> None:
    say(f"Wrote {path}.")
