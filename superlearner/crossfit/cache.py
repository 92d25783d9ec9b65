"""Finished fits on disk. An entry is whole and verified, or it is ignored."""

import hashlib
import os
import pickle
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any
from uuid import uuid4

import joblib
import xgboost

from superlearner.crossfit.code_digest import code_digest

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
    """A library's settings, with all the code and the values that its fits can reach."""
    try:
        return fingerprint(learners, code_digest(learners))
    except (pickle.PicklingError, TypeError, AttributeError, ImportError) as error:
        raise ValueError(
            "A learner holds a lambda or a local class, or uses an object that cannot be stored "
            f"({error}), so its fits cannot be recognised in the cache. Define it at the top of a "
            "module, or leave cache out."
        ) from None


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
