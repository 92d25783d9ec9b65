"""Calling the optional libraries that know each kind of file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def needs_extra(purpose: str, extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise ValueError(
            f"{purpose} needs more packages; install them from the project's folder with "
            f'pip install ".[{extra}]".'
        ) from None


@contextmanager
def reading(path: Path, remedy: str = "check its extension, or save it again") -> Iterator[None]:
    with needs_extra(f"Reading {path.suffix} files", "files"):
        try:
            yield
        except ImportError:
            raise
        except Exception as error:  # Each reader has exceptions of its own.
            raise ValueError(
                f"{path.name} cannot be read as a {path.suffix} file ({error}); {remedy}."
            ) from None
