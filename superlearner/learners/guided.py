"""A reduced model that starts from what the full model has already learned.

Leaving out a strong feature turns its effect into noise, through which the other effects are
harder to see. The reduced model then falls further short of its oracle than the full one, and
importance is overstated. This learner keeps the full additive model's other effects, and learns
afresh only the left-out part's dependence on the remaining columns. It predicts from those
columns alone, so it is a fair candidate, and the ensemble ignores it where it does not help.
"""

from dataclasses import dataclass, replace

import numpy as np

from superlearner.data.arrays import Array, Columns
from superlearner.learners.additive import Additive
from superlearner.learners.base import Constant, Decoded, Learner, Model
from superlearner.learners.encoded_fold import EncodedFold, Link, SelectedColumns
from superlearner.learners.extrapolation import Extrapolation
from superlearner.learners.linear import affordable
from superlearner.learners.terms import ModelPath, Term, TermModel, fit_terms
from superlearner.learners.training import Training


@dataclass(frozen=True, eq=False)
class Remaining(Term):
    """The full model with the left-out columns at their medians, plus their expected effect."""

    full: TermModel
    hidden: Array
    expected: TermModel | None = None
    spread: float = 1.0

    def expand(self, X: Array) -> Array:
        visible = X.copy()
        visible[self.hidden] = 0
        scores = self.full.scores(visible)
        if self.expected is not None:
            scores += self.spread * self.expected.scores(visible)
        return scores.T


class Guided(Learner):
    """The additive model of all columns, reduced to a feature set."""

    def learn(self, training: Training, columns: Columns) -> Model:
        fold, selected = training.select(columns)
        if not selected.allowed.any():
            return Constant(training.mean)
        if (
            selected.whole is None
            or fold.y.shape[1] > 1
            or selected.allowed[selected.whole.linear].all()
        ):
            reduced = Additive().fitted(fold, selected).models[-1]
        else:
            full = Additive().fitted(fold, selected.whole).models[-1]
            reduced = _reduce(affordable(fold, selected), replace(selected, whole=None), full)
        return Decoded(fold, ModelPath([reduced]), Extrapolation.of(fold, selected.linear))


def _reduce(fold: EncodedFold, selected: SelectedColumns, full: TermModel) -> TermModel:
    remaining = Remaining(full, np.flatnonzero(~selected.allowed))
    lost = full.scores(fold.X) - remaining.expand(fold.X).T
    centre = fold.weight @ lost / fold.size
    spread = float(fold.weight @ (lost[:, 0] - centre) ** 2 / fold.size) ** 0.5
    if spread < 1e-9:
        return full
    if spread > 0.05:
        sibling = fold.with_outcome((lost - centre) / spread, Link("continuous"))
        expected = Additive().fitted(sibling, selected).models[-1]
        remaining = replace(remaining, expected=expected, spread=spread)
    if fold.link.kind == "continuous":
        return TermModel(fold.link, [remaining], [np.ones((1, 1))], centre)
    # Averaging over what is left out flattens a logit, so its slope is fitted again.
    return fit_terms(fold, [remaining], updates=3).model
