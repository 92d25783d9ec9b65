"""Screeners: they choose columns inside each fold, once for all the learners behind them."""

from collections.abc import Sequence
from typing import Any

import joblib
import numpy as np
from scipy.stats import chi2
from sklearn.base import BaseEstimator
from sklearn.linear_model import lasso_path

from superlearner.data.arrays import Array, Columns
from superlearner.learners.base import Learner, Model
from superlearner.learners.encoded_fold import EncodedFold
from superlearner.learners.forest import Forest
from superlearner.learners.training import Training


class Screener(BaseEstimator):
    """Subclass this and write ``select`` to add a screener."""

    def select(self, training: Training, columns: Columns) -> Columns:
        """The positions to keep, from among ``columns``."""
        raise NotImplementedError


def _best(fold: EncodedFold, encoded: Array, score: Array, keep: int | None) -> Columns:
    """Table columns in the order of their best encoded column, if its score is positive."""
    order = np.argsort(-score, kind="stable")
    ranked = dict.fromkeys(fold.encoder.source[encoded[order[score[order] > 0]]].tolist())
    return tuple(sorted(list(ranked)[:keep]))


class CorrelationScreener(Screener):
    """Keep the columns correlated with the outcome: at most ``keep``, and below ``p_value``.

    Parameters
    ----------
    keep : int, optional
    p_value : float, optional
        Of the score test. By default 0.1, unless ``keep`` is given.
    """

    def __init__(self, keep: int | None = None, p_value: float | None = None) -> None:
        self.keep = keep
        self.p_value = p_value

    def select(self, training: Training, columns: Columns) -> Columns:
        fold = training.encoded(columns)
        encoded = fold.select(columns, len(fold.X)).linear
        level = self.p_value if self.p_value is not None else 1.0 if self.keep else 0.1
        df = max(fold.y.shape[1] - 1, 1)
        score = fold.correlation_score[encoded] * df - chi2.isf(level, df)
        return _best(fold, encoded, score, self.keep)


class LassoScreener(Screener):
    """Keep the columns of the lasso path's best model by BIC, or its first ``keep`` columns.

    Parameters
    ----------
    keep : int, optional
    """

    def __init__(self, keep: int | None = None) -> None:
        self.keep = keep

    def select(self, training: Training, columns: Columns) -> Columns:
        fold = training.encoded(columns).thinned(20_000)
        encoded = fold.select(columns, len(fold.X)).linear
        root = np.sqrt(fold.weight)[:, None]
        X = fold.X[encoded].T.astype(float)
        X = (X - fold.weight @ X / fold.size) * root
        score = np.zeros(len(encoded))
        for y in ((fold.y - fold.mean) * root).T:
            path = lasso_path(X, y, eps=0.02, tol=1e-3)[1]
            used = path != 0
            if self.keep is None:
                error = ((y[:, None] - X @ path) ** 2).sum(axis=0)
                bic = fold.size * np.log(error) + np.log(fold.size) * used.sum(axis=0)
                used = used[:, [bic.argmin()]]
            score = np.maximum(score, used.sum(axis=1))
        return _best(fold, encoded, score, self.keep)


class ForestScreener(Screener):
    """Keep the ``keep`` columns whose splits gain most in a random forest.

    Parameters
    ----------
    keep : int, default=10
    """

    def __init__(self, keep: int = 10) -> None:
        self.keep = keep

    def select(self, training: Training, columns: Columns) -> Columns:
        fold = training.encoded(columns)
        selected = fold.select(columns, len(fold.X))
        return _best(
            fold, selected.compact, Forest(100).fitted(fold, selected).trees.relevance(), self.keep
        )


class FixedScreener(Screener):
    """Keep the given columns, by name or position.

    Parameters
    ----------
    columns : list of columns
    """

    def __init__(self, columns: Sequence[Any]) -> None:
        self.columns = columns

    def select(self, training: Training, columns: Columns) -> Columns:
        return tuple(sorted(set(training.table.schema.locate(self.columns)) & set(columns)))


class Screened(Learner):
    """A learner behind a screener; see :func:`screen`."""

    def __init__(self, screener: Screener, learner: Learner) -> None:
        self.screener = screener
        self.learner = learner

    def candidates(self, name: str) -> list[str]:
        return self.learner.candidates(name)

    def featureless(self, training: Training) -> Model:
        return self.learner.featureless(training)

    def averages_folds(self) -> bool:
        return self.learner.averages_folds()

    def ignores_weights(self) -> bool:
        return self.learner.ignores_weights()

    def learn(self, training: Training, columns: Columns) -> Model:
        key = (type(self.screener), joblib.hash(self.screener.get_params()), columns)
        selected = training.memo.get(key, lambda: self.screener.select(training, columns))
        return self.learner.learn(training, selected) if selected else self.featureless(training)
