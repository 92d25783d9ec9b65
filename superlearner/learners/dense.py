"""Ridge regression on every column, with least squares at one end of its path."""

from dataclasses import replace

import numpy as np
from scipy.linalg import eigh

from superlearner.data.arrays import Array
from superlearner.learners.base import EncodedLearner
from superlearner.learners.class_scores import held_out_scores, multinomial_calibration
from superlearner.learners.encoded_fold import EncodedFold, SelectedColumns
from superlearner.learners.terms import Lines, ModelPath, TermModel, fit_terms

_PENALTIES = np.logspace(-12, 2, 57)  # As multiples of the largest eigenvalue.
_SLIGHT, _STRONG = 1e-5, 10  # A penalty, and the chi-square that it takes to go below it.
_MOST_CELLS = 30_000_000


class Dense(EncodedLearner):
    """Ridge regression without screening, for many columns that each count a little.

    Generalised cross-validation chooses the penalty, which may be none. Classes and counts are
    fitted by least squares too, and then calibrated on the leave-one-out scores.
    """

    def _inputs(self, selected: SelectedColumns) -> tuple[Array, ...]:
        return (selected.unscreened,)

    def _used(self, fold: EncodedFold, selected: SelectedColumns) -> Array:
        return selected.unscreened

    def _fit(self, fold: EncodedFold, selected: SelectedColumns) -> ModelPath:
        columns = selected.unscreened
        fold = fold.thinned(min(_MOST_CELLS // len(columns), 100_000))
        X = fold.X[columns].astype(float)
        coefficients, intercept, held_out = ridge(fold, X)
        model = TermModel(fold.link, [Lines(columns)], [coefficients], intercept)
        if fold.link.kind != "continuous":
            model.calibration = calibration(fold, held_out)
        return ModelPath([model])


def ridge(fold: EncodedFold, X: Array) -> tuple[Array, Array, Array]:
    """The coefficients, the intercept, and each row's leave-one-out prediction."""
    root, centre = np.sqrt(fold.weight), X @ fold.weight / fold.size
    X, y = (X - centre[:, None]) * root, (fold.y - fold.mean) * root[:, None]
    is_wide = len(X) > fold.rows
    squares, vectors = eigh(X.T @ X if is_wide else X @ X.T, driver="evd", check_finite=False)
    rank = squares > 1e-13 * squares[-1]
    squares, vectors = squares[rank], vectors[:, rank]
    left = vectors if is_wide else X.T @ (vectors / np.sqrt(squares))
    along = left.T @ y
    kept = squares / (squares + squares.max(initial=0) * _PENALTIES[:, None])
    unexplained = np.maximum(np.vdot(y, y) - (kept * (2 - kept)) @ (along**2).sum(axis=1), 0)
    spare = fold.size - 1 - kept.sum(axis=1)
    # Near interpolation the criterion is nothing over nothing.
    criterion = np.where(
        spare > 0.1 * fold.size, unexplained / np.maximum(spare, 1e-9) ** 2, np.inf
    )
    # Columns that agree but for rounding invite huge slopes, which takes strong evidence.
    criterion[_PENALTIES < _SLIGHT] *= 1 + _STRONG / fold.size
    best = kept[len(kept) - 1 - criterion[::-1].argmin()]
    scores = fold.mean + left @ (best[:, None] * along) / root[:, None]
    if is_wide:
        coefficients = X @ (left @ ((best / squares)[:, None] * along))
    else:
        coefficients = vectors @ ((best / np.sqrt(squares))[:, None] * along)
    held_out = held_out_scores(fold, scores, left**2 @ best / fold.weight)
    return coefficients, fold.mean - centre @ coefficients, held_out


def calibration(fold: EncodedFold, held_out: Array) -> Array:
    """The intercept and slopes that take least-squares scores to the link's scale."""
    if fold.link.kind == "multiclass":
        return multinomial_calibration(fold, held_out)
    line = fit_terms(replace(fold, X=held_out.T), [Lines(np.arange(1))], updates=3).model
    return np.vstack([line.intercept, *(line.coefficients or [np.zeros(1)])])
