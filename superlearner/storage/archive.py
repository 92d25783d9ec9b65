"""A file that cannot run code: a zip of one JSON document and NumPy arrays."""

import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4
from zipfile import BadZipFile

import numpy as np

from superlearner.data.arrays import Array, FilePath

_DAMAGE = (BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, AttributeError)
_OPENERS = {"vim.Result": "vim.load", "superlearner.Model": "superlearner.load"}


def write_archive(path: FilePath, document: dict[str, Any], arrays: dict[str, Any]) -> None:
    text = np.frombuffer(json.dumps(document, allow_nan=False).encode(), np.uint8)
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez_compressed(file, document=text, **arrays)


def read_archive(path: FilePath, kind: str, newest: int) -> tuple[dict[str, Any], dict[str, Array]]:
    """The document and arrays of a file of this ``kind``, in a format up to ``newest``."""
    with open(path, "rb") as file, reporting_damage(path):
        with np.lib.npyio.NpzFile(file, allow_pickle=False) as members:
            if members.zip and members.zip.testzip():  # A garbled header can fail in any way.
                raise BadZipFile
            arrays = dict(members)
        document = json.loads(arrays.pop("document").tobytes())
        opener, version = _OPENERS[document["format"]], int(document["version"])
    if document["format"] != kind:
        raise ValueError(f"{os.fspath(path)} holds a {document['format']}. Open it with {opener}.")
    require_known_format(os.fspath(path), version, newest)
    return document, arrays


def require_known_format(name: str, version: int, newest: int) -> None:
    if version > newest:
        raise ValueError(
            f"{name} is in format {version}, but this release reads only up to {newest}. "
            "Upgrade superlearner."
        )


@contextmanager
def reporting_damage(path: FilePath) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, NotImplementedError, RuntimeError, OSError) as error:  # A zip's odd headers.
        raise ValueError(
            f"{os.fspath(path)} is damaged, or is not a file that save() or --save wrote. "
            "Check its name, or copy it again."
        ) from error


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """A temporary file beside ``path``, which takes its place once written in full."""
    target = Path(path).resolve()
    partial = target.with_name(f".{uuid4().hex[:12]}{Path(path).suffix.lower()}")
    try:
        partial.touch()
        if target.exists():  # Results may be confidential, so keep whatever access was chosen.
            partial.chmod(target.stat().st_mode)
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None
    finally:
        if partial.exists():
            partial.unlink()
