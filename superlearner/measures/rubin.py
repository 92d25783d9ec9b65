"""Rubin's rules, for one estimate from several imputed tables."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from superlearner.data.arrays import Array


class Pooled(NamedTuple):
    """``fmi`` is the fraction of the information that is missing."""

    estimate: float
    se: float
    df: float
    fmi: float


def rubins_rules(
    estimates: Sequence[float] | Array, errors: Sequence[float] | Array, df: float
) -> Pooled:
    """With Barnard and Rubin's (1999) degrees of freedom. ``df`` are those of complete data."""
    count, within = len(estimates), float(np.mean(np.square(errors)))
    # Taken from the first, so that equal estimates differ by exactly nothing.
    between = (1 + 1 / count) * float(np.var(np.subtract(estimates, estimates[0]), ddof=1))
    share = between / (within + between) if between else 0.0
    observed = (df + 1) / (df + 3) * df * max(1 - share, 1e-6) if np.isfinite(df) else np.inf
    inverse = share**2 / (count - 1) + 1 / observed
    fmi = share + (1 - share) * 2 * inverse / (1 + 3 * inverse)
    return Pooled(
        float(np.mean(estimates)),
        (within + between) ** 0.5,
        1 / inverse if inverse else np.inf,
        fmi,
    )


def require_same(facts: Sequence[dict[str, Any]]) -> None:
    """Refuse results that differ in any of these facts, each named in words."""
    for number, own in enumerate(facts[1:], 2):
        for name, value in facts[0].items():
            if own.get(name) != value:
                first, other = (f"{one!s:.80}" for one in (value, own.get(name)))
                raise ValueError(
                    f"Results 1 and {number} differ in their {name} ({first}, against {other}). "
                    "Run the same analysis on each imputed table, with any horizon named."
                )


def pooling_sentence(count: int) -> str:
    return (
        f"Results from {count} imputed tables were pooled by Rubin's rules, with the degrees of "
        "freedom of Barnard and Rubin (1999)."
    )
