"""Random effects, for categories with too many levels to have an indicator each."""

from dataclasses import dataclass, replace

import numpy as np

from superlearner.data.arrays import Array
from superlearner.learners.encoded_fold import EncodedFold, SelectedColumns
from superlearner.learners.terms import Lines, Term, TermModel, fit_terms

_SWEEPS = 3
_PRIOR_ROWS = np.logspace(-4, 4, 33)


@dataclass(frozen=True, eq=False)
class Levels(Term):
    column: int
    effects: Array

    def expand(self, X: Array) -> Array:
        return self.effects[X[self.column].astype(np.intp)][None]


def with_random_effects(
    fold: EncodedFold, selected: SelectedColumns, model: TermModel
) -> TermModel:
    """The model of a continuous outcome, refitted with an effect for each such level.

    It came from the levels' mean outcomes, which also hold the other columns' effects as noise.
    """
    encoder = fold.encoder
    is_wanted = np.isin(encoder.source, encoder.source[selected.linear])
    factors = np.flatnonzero(is_wanted & ~encoder.linear & ~encoder.compact)
    if not len(factors) or fold.link.kind != "continuous":
        return model
    others = selected.linear[~np.isin(encoder.source[selected.linear], encoder.source[factors])]
    strong = [t.columns for t in model.terms if isinstance(t, Lines) and t.separate]
    is_strong = np.isin(others, np.concatenate([[], *strong]))
    terms = [term for term in model.terms if not isinstance(term, Lines)]
    terms += [Lines(others[is_strong], separate=True, penalties=0.0)]
    terms += [Lines(others[~is_strong])] * bool((~is_strong).any())

    effects = {column: np.zeros(encoder.slots_of(column)) for column in factors.tolist()}
    slots = {column: fold.X[column].astype(np.intp) for column in effects}
    fixed = np.full(fold.rows, fold.mean[0])
    for column in list(effects) * _SWEEPS:
        slot, masses = slots[column], np.bincount(slots[column], fold.weight, len(effects[column]))
        y = fold.y[:, 0] - sum(effects[other][slots[other]] for other in effects if other != column)
        prior = _prior_rows(fold, slot, masses, y - fixed)
        model = _generalised_least_squares(fold, terms, y, slot, masses, prior)
        fixed = model.scores(fold.X)[:, 0]
        effects[column] = np.bincount(slot, fold.weight * (y - fixed), len(masses)) / (
            masses + prior
        )
    return replace(
        model,
        terms=[*model.terms, *(Levels(*pair) for pair in effects.items())],
        coefficients=[*model.coefficients, *[np.ones((1, 1))] * len(effects)],
    )


def _prior_rows(fold: EncodedFold, slot: Array, masses: Array, residual: Array) -> float:
    """The variance within levels over that between them, by maximum likelihood."""
    totals = np.bincount(slot, fold.weight * residual, len(masses))
    left = fold.weight @ residual**2 - (totals**2 / (masses + _PRIOR_ROWS[:, None])).sum(axis=1)
    occam = np.log1p(masses / _PRIOR_ROWS[:, None]).sum(axis=1)
    return float(_PRIOR_ROWS[np.argmin(fold.size * np.log(left + 1e-300) + occam)])


def _generalised_least_squares(
    fold: EncodedFold, terms: list[Term], y: Array, slot: Array, masses: Array, prior: float
) -> TermModel:
    """Taking part of each level's mean from every column makes the errors independent again."""
    remaining = np.sqrt(prior / (masses + prior))[slot]
    precision = fold.weight * remaining**2 / (fold.weight @ remaining**2)

    def whitened(rows: Array) -> Array:
        rows = rows - (rows @ precision)[:, None]
        for row in rows:
            row -= (1 - remaining) * np.bincount(slot, fold.weight * row)[slot] / masses[slot]
        return rows

    whitened_fold = fold.with_outcome(whitened(y[None]).T, fold.link)
    model = fit_terms(whitened_fold, terms, updates=5, transform=whitened).model
    shift = precision @ (y - model.scores(fold.X)[:, 0])
    return replace(model, intercept=model.intercept + shift)
