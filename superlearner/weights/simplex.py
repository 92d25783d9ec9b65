"""Many small quadratic programmes on the simplex, solved as one cvxpy problem."""

from threading import Lock

import numpy as np
from scipy import sparse

from superlearner.data.arrays import Array

_CVXPY = Lock()  # cvxpy makes no promise of thread safety.
_RIDGE = 1e-11  # Makes the optimum unique when learners are collinear.
_SLACK = 1e-10


def minimise(
    curvature: Array, slope: Array, allowed: Array, guess: Array | None = None, total: bool = True
) -> Array:
    """Minimise ``w @ curvature @ w / 2 + slope @ w`` over ``w >= 0``, for a stack of problems.

    Only ``allowed`` entries may be positive, and with ``total`` they sum to one. ``guess`` marks
    the entries expected to be positive; where it proves right, no search is needed.
    """
    # Units decide whether the solver succeeds, so give every problem a unit diagonal.
    diagonal = np.where(allowed, np.einsum("bii->bi", curvature), np.nan)
    floor = np.maximum(np.nanmedian(diagonal, axis=1, keepdims=True) * 1e-12, 1e-300)
    diagonal = np.maximum(diagonal, floor)
    least = np.nanmin(diagonal, axis=1, keepdims=True)
    scale = np.where(allowed, np.sqrt(least / diagonal), 0.0)
    quadratic = curvature * scale[:, :, None] * scale[:, None, :] / least[:, :, None]
    quadratic += np.eye(slope.shape[1]) * np.where(allowed, _RIDGE, 1.0)[:, None, :]
    linear = np.where(allowed, slope * scale / least, 1.0)
    constraint = scale if total else np.zeros_like(scale)

    solution, optimal = np.zeros_like(slope), np.zeros(len(slope), bool)
    if guess is not None:
        solution, optimal = _polish(quadratic, linear, constraint, guess & allowed)
    if not optimal.all():
        rest = (quadratic[~optimal], linear[~optimal], constraint[~optimal])
        rough = _search(*rest, total)
        exact, confirmed = _polish(*rest, rough > 1e-5 * rough.max(axis=1, keepdims=True))
        solution[~optimal] = np.where(confirmed[:, None], exact, np.where(rough > 1e-7, rough, 0))
    weights = solution * scale
    return weights / weights.sum(axis=1, keepdims=True) if total else weights


def _search(quadratic: Array, linear: Array, constraint: Array, total: bool) -> Array:
    import cvxpy as cp  # Late, as workers and predictions have no use for it.

    count, size = linear.shape
    layout = (np.arange(count), np.arange(count + 1))
    with _CVXPY:
        weights = cp.Variable(count * size, nonneg=True)
        form = sparse.bsr_array((quadratic, *layout)).tocsc()
        sums = sparse.bsr_array((constraint[:, None, :], *layout)).tocsc()
        problem = cp.Problem(
            cp.Minimize(
                cp.quad_form(weights, form / 2, assume_PSD=True) + linear.ravel() @ weights
            ),
            [sums @ weights == 1] if total else [],
        )
        problem.solve(solver=cp.CLARABEL, tol_gap_abs=1e-9, tol_gap_rel=1e-10)
    if problem.status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE) or weights.value is None:
        raise RuntimeError(
            f"The ensemble weights could not be found (solver status: {problem.status}). "
            "Check the learners for extreme predictions, or use method='discrete'."
        )
    return np.maximum(np.reshape(weights.value, (count, size)), 0)


def _polish(
    quadratic: Array, linear: Array, constraint: Array, support: Array
) -> tuple[Array, Array]:
    """Solve exactly on a support, mending it a few times; report where that is the optimum.

    An interior-point answer has no exact zeros, and its last digits depend on the other problems
    in the batch. This one depends on its own problem alone.
    """
    count, size = linear.shape
    summed = constraint.any(axis=1)
    rows = np.arange(count)
    support = support.copy()
    for _ in range(4):
        system = np.zeros((count, size + 1, size + 1))
        both = support[:, :, None] & support[:, None, :]
        system[:, :size, :size] = np.where(both, quadratic, np.eye(size))
        system[:, size, :size] = system[:, :size, size] = constraint * support
        system[:, size, size] = ~summed
        right = np.column_stack([-linear * support, summed])
        solved = np.linalg.solve(system, right[:, :, None])[:, :, 0]
        weights = solved[:, :size] * support
        pull = np.einsum("bij,bj->bi", quadratic, weights) + linear + constraint * solved[:, size:]
        pull[support] = 0
        negative = weights.min(axis=1) < 0
        optimal = ~negative & (pull.min(axis=1) > -_SLACK)
        if optimal.all():
            break
        support[rows[negative], weights.argmin(axis=1)[negative]] = False
        wanting = ~negative & ~optimal
        support[rows[wanting], pull.argmin(axis=1)[wanting]] = True
    return weights, optimal
