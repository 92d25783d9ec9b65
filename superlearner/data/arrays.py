"""Small array helpers shared by every layer."""

from collections.abc import Iterable
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

type Array = NDArray[Any]
type Columns = tuple[int, ...]
type FilePath = str | PathLike[str]

_BLOCK_CELLS = 2**21
_OWN_STREAMS = int.from_bytes(b"superlearner")


def blocks(count: int, cells_each: int) -> Iterable[slice]:
    """Slices of ``range(count)`` small enough for temporary copies not to matter."""
    step = max(1, _BLOCK_CELLS // max(cells_each, 1))
    return (slice(start, start + step) for start in range(0, count, step))


def random_stream(seed: int, *purpose: int) -> np.random.Generator:
    """Random numbers unrelated to ``default_rng(seed)``, with which the data may have been made."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(_OWN_STREAMS, *purpose)))


def row_hashes(*parts: Array) -> Array:
    """A 64-bit fingerprint of each row of the numeric arrays, set side by side."""
    hashes = np.zeros(len(parts[0]), np.uint64)
    generator = np.random.default_rng(0)
    for part in parts:
        cells = part[:, None] if part.ndim == 1 else part.reshape(len(part), -1)
        multipliers = generator.integers(0, 2**64, cells.shape[1], np.uint64) | np.uint64(1)
        for rows in blocks(*cells.shape):
            # Round numbers differ in their high bits only, so fold those down before mixing.
            block = np.add(cells[rows], 0.0, dtype=np.float64, order="C")
            block[np.isnan(block)] = np.nan  # A gap has many patterns of bits.
            bits = block.view(np.uint64)
            bits ^= bits >> np.uint64(32)
            bits *= multipliers
            bits ^= bits >> np.uint64(29)
            hashes[rows] += bits @ multipliers
    return hashes


def distinct_rows(*parts: Array) -> tuple[Array, Array]:
    """Positions of one of each distinct row, and each row's place among them."""
    places, hashes = pd.factorize(row_hashes(*parts))
    examples = np.empty(len(hashes), np.intp)
    examples[places] = np.arange(len(places))
    return examples, places


def effective_size(weight: Array) -> float:
    """Kish's effective sample size."""
    relative = weight / weight.max()
    return float(relative.sum() ** 2 / (relative @ relative))


def listed(items: Iterable[Any], most: int = 5) -> str:
    """The first few items, quoted, for a message."""
    names = [repr(item.item() if isinstance(item, np.generic) else item) for item in items]
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def span(values: Array, digits: int = 6) -> str:
    return f"{values.min():.{digits}g} to {values.max():.{digits}g}"
