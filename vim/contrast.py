"""The one contrast, ``full - reduced``, and its intervals and tests."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from superlearner.core.arrays import Array, listed
from superlearner.core.estimate import Estimate
from superlearner.core.intervals import bounded_interval, check_level, critical_value, inflation

INFERENCES = ("guarded", "split", "paired")
ADJUSTMENTS = ("holm", "bh", "simultaneous")
_FLOOR = 0.1  # Of the standard error that sample splitting would have.
_GAINS = 1.25  # What learners have yet to learn, in units of their last doubling's gain.
_DRAWS = 20_000


@dataclass(frozen=True)
class Contrast:
    """Two weighted sums of predictiveness. Without ``reduced``, it is predictiveness itself.

    ``least_se`` stands in where the reduced model is no better than chance and so has no variance.
    """

    full: Estimate
    reduced: Estimate | None
    least_se: float = 0.0
    two_sided: bool = False

    @property
    def difference(self) -> Estimate:
        return self.full if self.reduced is None else self.full - self.reduced


def total(estimates: Sequence[Estimate], coefficients: Sequence[float] | Array) -> Estimate:
    terms = [e if c == 1 else c * e for e, c in zip(estimates, coefficients, strict=True)]
    return sum(terms[1:], terms[0])


def combination(
    contrasts: Sequence[Contrast], coefficients: Sequence[float] | Array, two_sided: bool = False
) -> Contrast:
    """A weighted sum of contrasts, side by side."""
    reduced = [contrast.reduced for contrast in contrasts if contrast.reduced is not None]
    return Contrast(
        total([contrast.full for contrast in contrasts], coefficients),
        total(reduced, coefficients) if reduced else None,
        float(
            np.linalg.norm([c.least_se * k for c, k in zip(contrasts, coefficients, strict=True)])
        ),
        two_sided or any(contrast.two_sided for contrast in contrasts),
    )


def comparison(first: Contrast, second: Contrast) -> Contrast:
    """``first - second``, with sides that still have the variance of a predictiveness."""
    middle, half = (first.full + second.full) / 2, (first.difference - second.difference) / 2
    least_se = float(np.hypot(first.least_se, second.least_se))
    return Contrast(middle + half, middle - half, least_se, two_sided=True)


class Margins(NamedTuple):
    """An estimate, its standard error, and the allowance for bias at each end.

    A positive lower limit is also multiplied by ``credit``, which leaves the test of zero alone.
    """

    estimate: float
    se: float
    below: float
    above: float
    credit: float

    def limits(self, critical: float) -> tuple[float, float]:
        low = self.estimate - critical * self.se - self.below
        return min(low, low * self.credit), self.estimate + critical * self.se + self.above


def margins(contrast: Contrast, inference: str, df: float) -> Margins:
    difference, full, reduced = contrast.difference, contrast.full, contrast.reduced
    variance, below, above, noise, credit = difference.variance, 0.0, 0.0, 0.0, 1.0
    if inference == "guarded":
        above = _GAINS * max(full.gain, 0)
    if inference == "guarded" and reduced is not None:
        unpaired = _row_variance(full) + _row_variance(reduced)
        variance = max(variance + 2 * _FLOOR**2 * unpaired, contrast.least_se**2)
        below = _GAINS * max(-difference.gain, 0)
        # A real effect makes the models unlike, and then neither their shortfalls cancel, nor
        # the noise of their training, which influence values take as given.
        unlikeness = min(_row_variance(difference) / unpaired, 1) if unpaired else 0.0
        noise = float(unlikeness * difference.changes @ difference.changes) ** 0.5
        if difference.value > 0:
            shortfall = _GAINS * unlikeness * max(reduced.gain, 0)
            credit = max(1 - (shortfall + noise) / difference.value, 0.5)
        # True importance is not negative, so a negative estimate is itself a sign of bias.
        above += noise + max(-difference.value, 0)
    if inference == "guarded" and contrast.two_sided:
        below = above = _GAINS * abs(difference.gain) + noise
        credit = 1.0
    return Margins(difference.value, variance**0.5 * inflation(df), below, above, credit)


def _row_variance(side: Estimate) -> float:
    return float(side.contributions @ side.contributions)


def infer(
    contrasts: Sequence[Contrast],
    inference: str,
    df: float,
    level: float = 0.95,
    margin: float = 0.0,
    adjust: str | None = None,
) -> pd.DataFrame:
    """Estimates, intervals and p-values, each p-value inverting its interval's limit."""
    check_level(level)
    if adjust is not None and adjust not in ADJUSTMENTS:
        raise ValueError(f"adjust must be None or one of {listed(ADJUSTMENTS)}, not {adjust!r}.")
    if not np.isfinite(margin):
        raise ValueError(f"margin must be a finite number, not {margin!r}.")
    rows = [margins(contrast, inference, df) for contrast in contrasts]
    estimate, se, below, _, credit = np.array(rows).T
    two_sided = np.array([contrast.two_sided for contrast in contrasts])
    # Two-sided rows test a size of at most the margin, in either direction.
    excess = (
        np.where(two_sided, np.abs(estimate), estimate)
        - below
        - max(margin, 0) / credit
        - min(margin, 0)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = np.where(se > 0, excess / se, np.where(excess > 0, np.inf, -np.inf))
    if margin >= 0:  # Identical predictors are no evidence at all.
        statistic[[_is_zero(contrast.difference) for contrast in contrasts]] = -np.inf
    p_value = np.minimum(stats.t.sf(statistic, df) * (1 + two_sided), 1)

    critical = critical_value(level, df)
    if adjust == "simultaneous":
        draws = _joint_draws(contrasts, se / inflation(df), df)
        critical = max(critical, float(np.quantile(np.abs(draws).max(axis=1), level)))
        largest = np.sort(np.where(two_sided, np.abs(draws), draws).max(axis=1))
        joint = (1 + _DRAWS - np.searchsorted(largest, statistic)) / (1 + _DRAWS)
        p_value = np.clip(joint, p_value, np.minimum(p_value * len(se), 1))
    elif adjust == "holm":
        critical = critical_value(1 - (1 - level) / len(se), df)
        order = np.argsort(p_value)
        stepped = np.maximum.accumulate(p_value[order] * np.arange(len(se), 0, -1))
        p_value[order] = np.minimum(stepped, 1)
    elif adjust == "bh":
        p_value = stats.false_discovery_control(p_value)
    low, high = np.array([row.limits(critical) for row in rows]).T
    return pd.DataFrame(
        {
            "estimate": estimate,
            "se": se,
            "ci_low": low,
            "ci_high": high,
            "p_value": np.nan if inference == "paired" else p_value,
        }
    )


def _is_zero(difference: Estimate) -> bool:
    return difference.value == 0 and difference.variance == 0


def _joint_draws(contrasts: Sequence[Contrast], se: Array, df: float) -> Array:
    """The Gaussian multiplier bootstrap, drawn from the covariance that it converges to."""
    differences = [contrast.difference for contrast in contrasts]
    covariance = np.zeros((len(se), len(se)))
    for part in ("contributions", "sampling"):
        values = np.array(np.broadcast_arrays(*(getattr(d, part) for d in differences)))
        covariance += values @ values.T
    scale = np.where(se > 0, se, 1)
    correlation = covariance / np.outer(scale, scale)
    np.fill_diagonal(correlation, 1)  # The guard's floor counts as independent noise.
    rng = np.random.default_rng(0)
    strengths, directions = np.linalg.eigh(correlation)
    root = (directions * np.sqrt(np.maximum(strengths, 0))).astype(np.float32)
    draws = rng.standard_normal((_DRAWS, len(se)), np.float32) @ root.T
    return draws if np.isinf(df) else draws / np.sqrt(rng.chisquare(df, (_DRAWS, 1)) / df)


def side_interval(
    side: Estimate, inference: str, df: float, level: float, bounds: tuple[float, float]
) -> tuple[float, float]:
    """An interval for one side's best possible predictiveness, inside the measure's range."""
    _, se, _, above, _ = margins(Contrast(side, None), inference, df)
    low, high = bounded_interval(side.value, critical_value(level, df) * se, bounds)
    return low, min(high + above, bounds[1])
