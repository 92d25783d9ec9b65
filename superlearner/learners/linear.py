"""Penalised linear, logistic and Poisson regression."""

from dataclasses import replace

import numpy as np

from superlearner.data.arrays import Array
from superlearner.learners.base import EncodedLearner
from superlearner.learners.encoded_fold import EncodedFold, SelectedColumns
from superlearner.learners.terms import Lines, ModelPath, fit_terms


def affordable(fold: EncodedFold, selected: SelectedColumns) -> EncodedFold:
    """Enough rows to pin down a regression on these columns, and no more."""
    return fold.thinned(100_000 if len(selected.linear) <= 100 else 40_000)


class Linear(EncodedLearner):
    """A path from dense to sparse: ridge, then only the columns that earn their place.

    The sparse fit has a penalty for each column, and hardly shrinks a strong effect. With three
    rows or events a column its search starts from no penalty, so that it finds the difference of
    two nearly equal columns. Several classes are fitted by least squares, and then calibrated by
    a multinomial logit on leave-one-out scores.

    Parameters
    ----------
    max_columns : int, optional
        Wider feature sets are screened, inside the fold, down to this many encoded columns.
        The default is a quarter of the rows, between 100 and 500.
    """

    variants = ("ridge", "sparse")

    def __init__(self, max_columns: int | None = None) -> None:
        self.max_columns = max_columns

    def _fit(self, fold: EncodedFold, selected: SelectedColumns) -> ModelPath:
        fold = affordable(fold, selected)
        # From a large penalty, the difference of two nearly equal columns is never found. So start
        # from none, if there are rows enough for that fit to mean something.
        unpenalised = 3 * len(selected.linear) < fold.information
        start: Array | float = 0.0 if unpenalised else np.nan
        ridge = fit_terms(fold, [Lines(selected.linear, penalties=start)], updates=5)
        # The best of p useless columns has a z-score squared near 2 log p.
        strictness = 2 + 1.2 * np.log(len(selected.linear)) / fold.y.shape[1] ** 0.5
        strictness = strictness if fold.y.shape[1] == 1 else strictness / 2
        if ridge.model.terms and not unpenalised:
            start = ridge.model.terms[0].penalties / strictness
        candidates = Lines(selected.linear, separate=True, strictness=strictness, penalties=start)
        chosen = fit_terms(fold, [candidates], ridge, updates=12)
        relaxed = [replace(term, strictness=1.0) for term in chosen.model.terms]
        sparse = fit_terms(fold, relaxed, chosen, updates=3)
        return ModelPath([ridge.model, sparse.model], sparse)
