"""A reduced model that starts from what the full model has already learned.

Leaving out a strong feature turns its effect into noise, through which the other effects are
harder to see. The reduced model then falls further short of its oracle than the full one, and
importance is overstated. This learner keeps the full additive model's other effects, and learns
afresh only the left-out part's dependence on the remaining columns. It predicts from those
columns alone, so it is a fair candidate, and the ensemble ignores it where it does not help.
"""

from dataclasses import dataclass, replace

import numpy as np

from superlearner.core.arrays import Array, Columns
from superlearner.learners.additive import Additive
from superlearner.learners.base import Constant, Decoded, Learner, Model
from superlearner.learners.design import Design, Kept, Link
from superlearner.learners.linear import affordable
from superlearner.learners.terms import Path, Term, TermModel, fit_terms
from superlearner.learners.training import Training


@dataclass(frozen=True, eq=False)
class _Remaining(Term):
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
        design, kept = training.keep(columns)
        if not kept.allowed.any():
            return Constant(training.mean)
        if kept.whole is None or design.y.shape[1] > 1 or kept.allowed[kept.whole.linear].all():
            return Decoded(design, Path(Additive().fitted(design, kept).models[-1:]))
        full = Additive().fitted(design, kept.whole).models[-1]
        reduced = _reduce(affordable(design, kept), replace(kept, whole=None), full)
        return Decoded(design, Path([reduced]))


def _reduce(design: Design, kept: Kept, full: TermModel) -> TermModel:
    remaining = _Remaining(full, np.flatnonzero(~kept.allowed))
    lost = full.scores(design.X) - remaining.expand(design.X).T
    centre = design.weight @ lost / design.size
    spread = float(design.weight @ (lost[:, 0] - centre) ** 2 / design.size) ** 0.5
    if spread < 1e-9:
        return full
    if spread > 0.05:
        sibling = design.with_outcome((lost - centre) / spread, Link("continuous"))
        expected = Additive().fitted(sibling, kept).models[-1]
        remaining = replace(remaining, expected=expected, spread=spread)
    if design.link.kind == "continuous":
        return TermModel(design.link, [remaining], [np.ones((1, 1))], centre)
    # Averaging over what is left out flattens a logit, so its slope is fitted again.
    return fit_terms(design, [remaining], updates=3).model
