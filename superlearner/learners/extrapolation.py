"""How far a model follows each column past its training range.

Random folds hardly ever ask for extrapolation, so they cannot settle this alone. The outer rows
of a column can: a broken line shows whether its trend levels off there.
"""

from dataclasses import dataclass

import numpy as np

from superlearner.data.arrays import Array
from superlearner.learners.encoded_fold import EncodedFold

_MOST_COLUMNS = 64
_STEADYING = 0.01  # A ridge penalty per row: collinear columns' slopes must not cancel.
_MARGIN = 0.05  # Of the range. New rows from the same population often fall just outside it.
_CLEAR = 2.5  # Standard errors.
_HEAVY = 3  # The length of a heavy tail, in interquartile ranges.
_OUTWARD = np.array([-np.inf, np.inf])[:, None, None]


@dataclass(frozen=True)
class Extrapolation:
    """For some encoded ``columns``: the ``edges`` of the training range, and ``limits`` beyond.

    ``slopes`` give the trend on the link's scale. ``is_proven`` marks heavy tails along which a
    line is seen to hold. These three have shape (2, columns, 1), for the low and the high side.
    """

    columns: Array
    edges: Array
    limits: Array
    is_proven: Array
    slopes: Array  # (columns, outputs)

    @classmethod
    def of(cls, fold: EncodedFold, columns: Array) -> Extrapolation:
        measured = columns[fold.encoder.is_number[columns] & (fold.distinct[columns] > 2)]
        measured = np.sort(fold.strongest(measured, _MOST_COLUMNS))
        return fold.parts.get(("edges", measured.tobytes()), lambda: cls._learn(fold, measured))

    @classmethod
    def _learn(cls, fold: EncodedFold, columns: Array) -> Extrapolation:
        X, quartiles = fold.X[columns], fold.quartiles(columns).T[:, :, None]
        ends = np.stack([X.min(axis=1), X.max(axis=1)])[:, :, None]
        is_heavy = np.abs(ends - quartiles).max(axis=0) > _HEAVY * (quartiles[1] - quartiles[0])
        sample = fold.thinned(20_000)
        X = sample.X[columns].astype(float)
        slopes, errors, is_real = _line(sample, X, _STEADYING)
        length = fold.ordered.shape[1]
        tails = fold.ordered[:, [length // 20, length - 1 - length // 20]][columns].T[:, :, None]
        keeps_up = _keeping_up(sample, X, np.where(is_heavy, tails, quartiles), slopes, errors)
        is_proven = is_heavy & (keeps_up > _CLEAR)
        # The difference of two dates shows only in a fit without a penalty.
        is_sloped = (is_real | _line(sample, X, 1e-10)[2])[:, None]
        edges = _widened(ends, _MARGIN)
        is_followed = is_proven | ~is_heavy & is_sloped
        limits = np.where(is_followed, _OUTWARD, _widened(ends, 0.5))
        levels_off = np.where(is_heavy & is_real[:, None], ~is_proven, keeps_up < -_CLEAR)
        limits = np.where(levels_off, edges, limits)
        if fold.link.kind in ("binary", "multiclass"):
            # From probabilities to logits, as in discriminant analysis.
            slopes = slopes / (sample.weight @ errors**2 / sample.size + 1e-12)
        return cls(columns, edges, limits, is_proven, slopes * is_real[:, None])

    def apply(self, X: Array, is_local: bool, is_validation: bool) -> tuple[Array, Array | None]:
        """Encoded rows, pulled in to where a model may be asked, and the trend beyond the edges.

        A local model knows nothing beyond them. A few validation rows far beyond are more likely
        slips than a trend, and would decide the ensemble's weights. Only regressions follow them,
        and only along a proven tail, so cross-validation can choose between the two.
        """
        values, limits = X[self.columns], self.limits
        at_edges = np.clip(values, *self.edges)
        if np.array_equal(values, at_edges):
            return X, None
        if is_validation:
            near = _widened(self.edges, 0.4)
            far = np.stack([values < near[0], values > near[1]]).sum(axis=2, keepdims=True)
            is_held = (far <= max(2, X.shape[1] / 50)) & (is_local | ~self.is_proven)
            limits = np.where(is_held, np.clip(limits, *near), limits)
        X, values = X.copy(), np.clip(values, *limits)
        X[self.columns] = at_edges if is_local else values
        return X, (values - at_edges).T @ self.slopes


def _widened(ends: Array, share: float) -> Array:
    return ends + share * (ends - ends[::-1])


def _line(fold: EncodedFold, X: Array, penalty: float) -> tuple[Array, Array, Array]:
    """A ridge fit's slopes and errors, and which slopes are clearly not zero."""
    X, y = X - (X @ fold.weight / fold.size)[:, None], fold.y - fold.mean
    gram = (X * fold.weight) @ X.T
    inverse = np.linalg.inv(gram + penalty * fold.size * np.eye(len(X)))
    slopes = inverse @ ((X * fold.weight) @ y)
    errors = y - X.T @ slopes
    noise = np.sum(fold.weight @ errors**2) / max(fold.size - len(X) - 1, 1e-9)
    return slopes, errors, (slopes**2).sum(axis=1) > _CLEAR**2 * noise * inverse.diagonal()


def _keeping_up(fold: EncodedFold, X: Array, breaks: Array, slopes: Array, errors: Array) -> Array:
    """By how many standard errors each outer slope of a broken line exceeds half the inner one."""
    pieces = np.stack([np.minimum(X, breaks[0]), np.clip(X, *breaks), np.maximum(X, breaks[1])], 1)
    pieces -= (pieces @ fold.weight / fold.size)[:, :, None]
    weighted = pieces * fold.weight
    inverse = np.linalg.inv(weighted @ pieces.transpose(0, 2, 1) + 1e-9 * fold.size * np.eye(3))
    fitted = slopes[:, None] + inverse @ (weighted @ errors)
    inner = fitted[:, 1] / (np.linalg.norm(fitted[:, 1], axis=1, keepdims=True) + 1e-300)
    contrasts = np.array([[1, -0.5, 0], [0, -0.5, 1]])
    variance = np.einsum("si,cij,sj->sc", contrasts, inverse, contrasts)
    variance *= np.mean(fold.weight @ errors**2) / fold.size + 1e-12
    return (np.einsum("si,cio,co->sc", contrasts, fitted, inner) / np.sqrt(variance))[:, :, None]
