"""From margins to limits and p-values, for one row or allowing for several."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats

from superlearner.engine import (
    Array,
    bounded_interval,
    check_level,
    critical_value,
    inflation,
    listed,
)
from superlearner.measures import Estimate
from vim.inference.base import Inference
from vim.inference.contrast import Contrast, Margins

ADJUSTMENTS = ("holm", "bh", "simultaneous")
_DRAWS = 20_000


def infer(
    contrasts: Sequence[Contrast],
    inference: Inference,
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
    rows = [inference.margins(contrast, df) for contrast in contrasts]
    estimate, se, below, _, shrinkage, tails, *_ = np.array(rows).T
    dfs = np.array([row.degrees(df) for row in rows])
    two_sided = np.array([contrast.two_sided for contrast in contrasts])
    # Two-sided rows test a size of at most the margin, in either direction.
    excess = (
        np.where(two_sided, np.abs(estimate), estimate)
        - below
        - max(margin, 0) / shrinkage
        - min(margin, 0)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = np.where(se > 0, excess / se, np.where(excess > 0, np.inf, -np.inf))
    if margin >= 0:  # Identical predictors are no evidence at all.
        statistic[[_is_zero(contrast.difference) for contrast in contrasts]] = -np.inf
    is_doubled = two_sided | (tails == 2)
    own_p = np.minimum(stats.t.sf(statistic, dfs) * (1 + is_doubled), 1)
    score_p = np.array([_score_p(contrast, margin) for contrast in contrasts])
    p_value = np.minimum(own_p, score_p)

    critical = np.array([critical_value(level, own) for own in dfs])
    error = (1 - level) / (len(se) if adjust in ("holm", "simultaneous") else 1)
    if adjust == "simultaneous":
        draws = _joint_draws(contrasts, se / inflation(df), dfs.min())
        critical = np.maximum(critical, np.quantile(np.abs(draws).max(axis=1), level))
        largest = np.sort(np.where(is_doubled, np.abs(draws), draws).max(axis=1))
        joint = (1 + _DRAWS - np.searchsorted(largest, statistic)) / (1 + _DRAWS)
        p_value = np.minimum(
            np.clip(joint, own_p, own_p * len(se)), np.minimum(score_p * len(se), 1)
        )
    elif adjust == "holm":
        critical = np.array([critical_value(1 - error, own) for own in dfs])
        order = np.argsort(p_value)
        stepped = np.maximum.accumulate(p_value[order] * np.arange(len(se), 0, -1))
        p_value[order] = np.minimum(stepped, 1)
    elif adjust == "bh":
        p_value = stats.false_discovery_control(p_value)
    low, high = np.array(
        [interval(*own, error) for own in zip(contrasts, rows, critical, strict=True)]
    ).T
    table = pd.DataFrame(
        {
            "estimate": estimate,
            "se": se,
            "ci_low": low,
            "ci_high": high,
            "p_value": p_value if inference.has_test else np.nan,
        }
    )
    is_pooled = not np.isnan(rows[0].df)
    return table.assign(df=dfs, fmi=[row.fmi for row in rows]) if is_pooled else table


def _score_p(contrast: Contrast, margin: float) -> float:
    return min((one.p_value(margin) for one in contrast.evidence), default=1.0)


def interval(
    contrast: Contrast, margins: Margins, critical: float, error: float
) -> tuple[float, float]:
    """Each is the larger of the contrast's and the score test's, within the measure's range."""
    scored = [np.add(one.limits(error), (0, margins.unlearned)) for one in contrast.evidence]
    limits = [np.array(margins.limits(critical)), *scored]
    low, high = np.clip(np.max(limits, axis=0), *contrast.bounds)
    return low, high


def inner_workings(
    contrasts: Sequence[Contrast], inference: Inference, df: float, level: float, margin: float
) -> pd.DataFrame:
    """A guarded row's allowances, its p-value without them, and its sample-split interval."""
    rows = [inference.margins(contrast, df) for contrast in contrasts]
    bare = [
        replace(
            one,
            margins=row._replace(below=0.0, shrinkage=1.0),
            evidence=tuple(part._replace(allowance=0.0) for part in one.evidence),
        )
        for one, row in zip(contrasts, rows, strict=True)
    ]
    table = pd.DataFrame(
        {
            "p_unadjusted": infer(contrasts, inference, df, level, margin)["p_value"],
            "p_no_allowance": infer(bare, inference, df, level, margin)["p_value"],
            "allowance_low": [row.below for row in rows],
            "allowance_high": [row.above for row in rows],
        }
    )
    if any(one.evidence for one in contrasts):
        best = [
            min(one.evidence, key=lambda part: (part.p_value(), part.tries), default=None)
            for one in contrasts
        ]
        table["direction"] = [part and part.direction for part in best]
        table["score_allowance"] = [part.allowance if part else np.nan for part in best]
    halved = [Contrast(one.full, one.reduced, margins=one.split) for one in contrasts if one.split]
    if len(halved) == len(contrasts):
        table = table.join(infer(halved, inference, df, level, margin).add_prefix("split_"))
    return table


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
    side: Contrast, inference: Inference, df: float, level: float, bounds: tuple[float, float]
) -> tuple[float, float]:
    """An interval for one side's best possible predictiveness, inside the measure's range."""
    own = inference.margins(side, df)
    reach = critical_value(level, own.degrees(df)) * own.se
    low, high = bounded_interval(own.estimate, reach, bounds)
    return low, min(high + own.above, bounds[1])
