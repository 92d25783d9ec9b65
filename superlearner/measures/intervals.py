"""Reference distributions, and intervals that stay inside a measure's range."""

from numbers import Real

import numpy as np
from scipy.special import expit, logit, ndtri, stdtrit

from superlearner.data.arrays import Array, effective_size

FEW_CLUSTERS = 50


def check_level(level: float) -> None:
    if not isinstance(level, Real) or not 0 < level < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}.")


def degrees_of_freedom(clusters: Array | None, weight: Array, strata: Array | None = None) -> float:
    """Of the t reference: a survey's own, or else infinite unless clusters are few or uneven."""
    if strata is not None:
        live = weight > 0
        units = np.count_nonzero(live if clusters is None else np.bincount(clusters, live))
        return max(float(units - len(np.unique(strata[live]))), 1.0)
    if clusters is None:
        return np.inf
    count = effective_size(np.bincount(clusters, weight))
    return max(count - 1, 1.0) if count < FEW_CLUSTERS else np.inf


def inflation(df: float) -> float:
    """What a standard error from ``df + 1`` clusters lacks, their mean having been estimated."""
    return (1 + 1 / df) ** 0.5


def critical_value(level: float, df: float) -> float:
    upper = (1 + level) / 2
    return float(ndtri(upper) if np.isinf(df) else stdtrit(df, upper))


def bounded_interval(
    value: float, reach: float, bounds: tuple[float, float]
) -> tuple[float, float]:
    """``value ± reach``, taken on a scale that has no bounds (logit or log) and brought back."""
    low, high = bounds
    if not low < value < high or (np.isinf(low) and np.isinf(high)):
        return float(np.clip(value - reach, *bounds)), float(np.clip(value + reach, *bounds))
    if np.isinf(low) or np.isinf(high):
        edge = high if np.isinf(low) else low
        stretch = np.exp(min(reach / abs(value - edge), 30))
        ends = edge + (value - edge) * np.array([stretch, 1 / stretch])
    else:
        share = (value - low) / (high - low)
        step = reach / (high - low) / (share * (1 - share))
        ends = low + (high - low) * expit(logit(share) + np.array([-step, step]))
    return float(ends.min()), float(ends.max())
