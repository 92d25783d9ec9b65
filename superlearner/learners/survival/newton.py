"""Penalised maximum likelihood, for likelihoods that are not reweighted least squares.

Penalties follow the fixed point of ``learners.penalised``, applied to each Newton step's quadratic.
"""

from collections.abc import Callable

import numpy as np

from superlearner.data.arrays import Array

Objective = Callable[[Array], tuple[float, Array, Array]]  # Log-likelihood, score, information.

_TUNING_STEPS = 3
_DROPPED = 1e12


def maximise(
    objective: Objective,
    start: Array,
    groups: Array,
    strictness: Array,
    penalty: float,
    is_fixed: bool,
) -> Array:
    """The best parameters. The last ``len(groups)`` start from ``penalty``, tuned by group."""
    theta, free = start, len(start) - len(groups)
    value, score, information = objective(theta)
    least = 1e-11 * information.diagonal().max() + 1e-12
    penalties = np.r_[np.zeros(free), np.full(len(groups), penalty)] + least
    for step in range(40):
        target = score + information @ theta
        tuning = not is_fixed and step < _TUNING_STEPS
        if tuning:
            _tune(information, target, penalties, groups, strictness)
            np.maximum(penalties, least, out=penalties)
        proposal = np.linalg.solve(information + np.diag(penalties), target)
        change, before = proposal - theta, value - penalties @ theta**2 / 2
        if not tuning and (score - penalties * theta) @ change < (
            1e-12 if is_fixed and not penalty else 1e-2
        ):
            break
        for _ in range(20):
            tried = objective(theta + change)
            if tried[0] - penalties @ (theta + change) ** 2 / 2 >= before - 1e-9:
                theta, (value, score, information) = theta + change, tried
                break
            change = change / 2
        else:
            break
    return np.where(penalties < _DROPPED, theta, 0.0)


def _tune(
    information: Array, target: Array, penalties: Array, groups: Array, strictness: Array
) -> None:
    own = slice(len(target) - len(groups), None)
    for _ in range(5):
        covariance = np.linalg.inv(information + np.diag(penalties))
        df = np.bincount(groups, (1 - penalties * covariance.diagonal())[own])[groups]
        length = np.bincount(groups, (covariance @ target)[own] ** 2)[groups]
        wanted = strictness * np.maximum(df, 1e-12) / (length + 1e-100)
        dying = (df < 0.02) & (wanted > penalties[own])
        penalties[own] = np.where(
            dying | (penalties[own] >= _DROPPED), _DROPPED, np.clip(wanted, 1e-9, _DROPPED)
        )
