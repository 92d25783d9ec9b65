"""Finished fits on disk. An entry is whole and verified, or it is ignored."""

import hashlib
import inspect
import os
import pickle
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from types import CodeType
from typing import Any
from uuid import uuid4

import joblib
import xgboost

_DIGEST = 16


@cache
def _software() -> str:
    """Changes whenever a fit might: with a library's version, or with this package's source."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    versions = [version(name) for name in ("numpy", "scipy", "scikit-learn", "pandas")]
    return joblib.hash((versions, xgboost.__version__, [path.read_bytes() for path in sources]))


def fingerprint(*parts: Any) -> str:
    return joblib.hash((_software(), parts), hash_name="sha1", coerce_mmap=True)


def identity(learners: Mapping[str, Any]) -> str:
    """A library's settings, with the version or else the code of each class and function."""
    parts = [p for one in learners.values() for p in (one, *one.get_params(deep=True).values())]
    code = [_code(p if inspect.isroutine(p) else type(p)) for p in parts]
    try:
        return fingerprint(learners, code)
    except pickle.PicklingError:
        raise ValueError(
            "A learner holds a lambda or a local class, so its fits cannot be recognised in the "
            "cache. Define it at the top of a module, or leave cache out."
        ) from None


def _code(definition: Any) -> Any:
    package = sys.modules.get(str(getattr(definition, "__module__", "")).split(".")[0])
    if hasattr(package, "__version__"):
        return str(getattr(package, "__version__", ""))
    classes = getattr(definition, "__mro__", ())
    members = [definition, *(member for one in classes for member in vars(one).values())]
    # Compiled code is there even in a notebook, where the source may not be.
    return [_instructions(member.__code__) for member in members if inspect.isfunction(member)]


def _instructions(code: CodeType) -> Any:
    constants = [
        _instructions(c)
        if isinstance(c, CodeType)
        else sorted(map(repr, c))
        if isinstance(c, frozenset)
        else repr(c)
        for c in code.co_consts
    ]
    return code.co_code, code.co_names, constants


class Cache:
    """joblib's store has no checksum, so it can serve a damaged entry as a right one."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).resolve()
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.folder).close()
        except OSError as error:
            raise ValueError(
                f"The cache {str(folder)!r} cannot be written ({error.strerror}). "
                "Choose another folder."
            ) from None

    def load(self, key: str) -> Any:
        try:
            content = (self.folder / key[:2] / key).read_bytes()
        except OSError:
            return None
        digest, body = content[:_DIGEST], content[_DIGEST:]
        return pickle.loads(body) if digest == _digest(key, body) else None

    def store(self, key: str, value: Any) -> str | None:
        """Keep a value; if that fails, return the reason."""
        path = self.folder / key[:2] / key
        partial = path.with_suffix(f".{uuid4().hex}")
        try:
            body = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(_digest(key, body) + body)
            partial.replace(path)
        except (OSError, pickle.PicklingError, AttributeError) as error:
            with suppress(OSError):
                partial.unlink()
            return getattr(error, "strerror", None) or str(error)
        return None


def _digest(key: str, body: bytes) -> bytes:
    return hashlib.blake2b(body, digest_size=_DIGEST, key=key.encode()).digest()
