"""Penalised regression that tunes its own penalties: the engine of every smooth learner.

Columns come in groups, each with a ridge penalty set by the marginal likelihood, through the
fixed point ``penalty = strictness * dispersion * degrees of freedom / |coefficients|^2``. One
group is ridge regression. A group per column is a sparse fit that drops a column unless its
z-score squared exceeds the strictness, and hardly shrinks a strong one. Classes and counts wrap
the same step in iteratively reweighted least squares.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from superlearner.data.arrays import Array
from superlearner.learners.encoded_fold import EncodedFold


@dataclass
class Solution:
    coefficients: Array  # (columns, outputs)
    intercept: Array
    penalties: Array  # per group; infinite once it is dropped
    df: Array  # per group
    dispersion: float
    link: Array  # (rows, outputs)


def working(fold: EncodedFold, link: Array) -> tuple[Array, Array]:
    """Working weights, and weighted residuals. Several classes are fitted by least squares."""
    if fold.link.kind in ("continuous", "multiclass"):
        return fold.weight, (fold.y - link) * fold.weight[:, None]
    mean = fold.link.mean(link)
    variance = mean * (1 - mean) if fold.link.kind == "binary" else mean
    return fold.weight * (variance[:, 0] + 1e-9), (fold.y - mean) * fold.weight[:, None]


def _loss(fold: EncodedFold, link: Array) -> float:
    return float(fold.weight @ fold.link.losses(fold.y, link))


def inverse_root(matrix: Array) -> Array:
    """Lower triangular R with ``R.T @ R`` the inverse of a positive definite matrix."""
    factor, failed = dpotrf(matrix, lower=1, clean=1)
    if failed:
        raise np.linalg.LinAlgError("the penalised system is singular")
    return dtrtri(factor, lower=1, overwrite_c=1)[0]


def solve(
    fold: EncodedFold,
    basis: Array,
    groups: Array,
    strictness: Array,
    penalties: Array,
    link: Array | None = None,
    updates: int = 8,
) -> Solution:
    """Fit ``basis`` (columns, rows), from ``penalties`` (NaN if unknown) and a nearby ``link``."""
    linear = fold.link.kind in ("continuous", "multiclass")
    origin = fold.mean if linear else fold.link.of(fold.mean)
    fit = Solution(
        np.zeros((len(basis), fold.y.shape[1])),
        origin,
        penalties.copy(),
        np.zeros(len(penalties)),
        1.0,
        np.tile(origin, (fold.rows, 1)) if link is None else link,
    )
    each = updates if linear else min(updates, 3)
    for step in range(1 if linear else 15):
        live = np.flatnonzero(~np.isinf(fit.penalties[groups]))
        columns = basis if len(live) == len(basis) else basis[live]
        before, offset, previous = fit.coefficients[live], fit.intercept, fit.link
        weight, residual = working(fold, fit.link)
        tuning = each if step * each < updates + 6 else 0
        _weighted_step(fold, fit, columns, live, groups, strictness, weight, residual, tuning)
        fit.link = columns.T @ fit.coefficients[live] + fit.intercept
        if linear:
            break
        _backtrack(fold, fit, columns, live, fit.penalties[groups[live]], before, offset)
        moved = weight @ (fit.link - previous)[:, 0] ** 2 / fit.dispersion
        if moved < 0.25 + 0.02 * fit.df.sum() and (step + 1) * each >= updates - 2:
            break
    return fit


def _weighted_step(
    fold: EncodedFold,
    fit: Solution,
    columns: Array,
    live: Array,
    groups: Array,
    strictness: Array,
    weight: Array,
    residual: Array,
    updates: int,
) -> None:
    total, count, outputs = weight.sum(), len(fit.penalties), residual.shape[1]
    response = fit.link * weight[:, None] + residual
    level, centre = response.sum(axis=0) / total, columns @ weight / total
    response -= level * weight[:, None]
    scaled = columns - centre[:, None]
    scaled *= np.sqrt(weight)
    gram, products = scaled @ scaled.T, columns @ response
    squares = float((response**2).sum(axis=1) @ (1 / weight))

    member, penalties = groups[live], fit.penalties
    members = np.maximum(np.bincount(member, minlength=count), 1)
    size = np.bincount(member, gram.diagonal(), count) / members + 1e-12
    unknown = np.isnan(penalties)
    penalties[unknown] = size[unknown] * (0.002 + 0.1 * len(live) / fold.information)
    least = 1e-11 * size * members
    active, coefficients = np.arange(len(live)), products
    for update in range(updates + 1):
        if not len(active):
            break
        ridge = np.maximum(penalties, least)[member]
        system = gram.copy()
        system.flat[:: len(system) + 1] += ridge
        root = inverse_root(system)
        coefficients = root.T @ (root @ products)
        lengths = (coefficients**2).sum(axis=1)
        fit.df = np.bincount(member, 1 - ridge * np.einsum("ij,ij->j", root, root), count)
        if fold.link.kind != "binary":
            left = squares - np.vdot(coefficients, products) - ridge @ lengths
            if fold.is_rate and fold.link.kind == "count":
                # A ratio of sums: one event at a tiny exposure would swamp Pearson's statistic.
                left = float(np.sum(residual**2)) / total * fold.size
            residual_df = max(fold.size - 1 - fit.df.sum(), 0.1 * fold.size)
            fit.dispersion = max(left / (outputs * residual_df), 1e-10)
        if update == updates:
            break
        wanted = (
            strictness * (outputs * fit.dispersion) * np.maximum(fit.df, 1e-12)
            / (np.bincount(member, lengths, count) + 1e-100)
        )  # fmt: skip
        if np.abs(np.log(wanted[member] / ridge)).max() < 0.1:
            break
        penalties[member] = wanted[member]
        dying = (fit.df[member] < 0.02) & (wanted[member] > ridge)
        if dying.any():
            penalties[member[dying]] = np.inf
            alive = np.flatnonzero(~dying)
            gram, products = gram.take(alive, 0).take(alive, 1), products[alive]
            active, member, coefficients = active[alive], member[alive], coefficients[alive]
    fit.df[np.isinf(penalties)] = 0
    fit.coefficients = np.zeros_like(fit.coefficients)
    fit.coefficients[live[active]] = coefficients
    fit.intercept = level - centre[active] @ coefficients


def _backtrack(
    fold: EncodedFold,
    fit: Solution,
    columns: Array,
    live: Array,
    ridge: Array,
    before: Array,
    offset: Array,
) -> None:
    """Halve a Newton step that overshot, as the first ones do when events are rare."""
    dropped = np.isinf(ridge)
    ridge, before = np.where(dropped, 0, ridge), np.where(dropped[:, None], 0, before)
    start = columns.T @ before + offset
    bar = _loss(fold, start) + ridge @ before[:, 0] ** 2 / 2
    # Dropping a column can wreck the last point, and nothing may be worse than no columns at all.
    origin = fold.link.of(fold.mean)
    if bar > (null := fold.parts.get("null", lambda: _loss(fold, origin[None]))):
        bar, before, offset, start = null, 0 * before, origin, origin
    for _ in range(30):
        if _loss(fold, fit.link) + ridge @ fit.coefficients[live, 0] ** 2 / 2 <= bar + 1e-6:
            break
        fit.coefficients[live] = (fit.coefficients[live] + before) / 2
        fit.intercept, fit.link = (fit.intercept + offset) / 2, (fit.link + start) / 2
