"""Additive splines, extended by the jumps and products that the residuals call for."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from superlearner.data.arrays import Array
from superlearner.learners.base import EncodedLearner
from superlearner.learners.encoded_fold import EncodedFold, SelectedColumns
from superlearner.learners.levels import with_random_effects
from superlearner.learners.linear import Linear, affordable
from superlearner.learners.penalised import working
from superlearner.learners.terms import Fit, Lines, ModelPath, Term, fit_terms
from superlearner.learners.waves import wanted_waves

_MOST_CURVES = 16
_MOST_PRODUCTS = 24
_PAIRED_COLUMNS = 64
_JUMP_COST = 8.0  # In chi-square units: a jump's size, and the search for its place.


@dataclass(frozen=True, eq=False)
class Spline(Term):
    """Piecewise linear departures from a straight line, from smoothest to roughest.

    The outermost pieces rest on a few rows, so beyond the ``ends`` it follows ``chords`` instead.
    """

    column: int
    knots: Array
    rotation: Array
    ends: tuple[float, float] = (-np.inf, np.inf)
    chords: Array | None = None  # (functions, 2): slopes below and above.

    def expand(self, X: Array) -> Array:
        x = X[self.column]
        inside = np.minimum(np.maximum(x, self.ends[0]), self.ends[1])
        values = self.rotation @ _hinges(inside, self.knots)
        if self.chords is not None and (excess := x - inside).any():
            values += self.chords[:, (excess > 0).astype(np.intp)] * excess
        return values


def _hinges(x: Array, knots: Array) -> Array:
    values = np.empty((len(knots) + 2, len(x)))
    values[0], values[1] = 1, x
    np.maximum(values[1] - knots[:, None], 0, out=values[2:])
    return values


@dataclass(frozen=True, eq=False)
class Jumps(Term):
    columns: Array
    thresholds: Array

    def expand(self, X: Array) -> Array:
        return (X[self.columns] > self.thresholds[:, None]).astype(float)

    def only(self, selected: Array) -> Term:
        return replace(self, columns=self.columns[selected], thresholds=self.thresholds[selected])


@dataclass(frozen=True, eq=False)
class Products(Term):
    pairs: Array  # (2, products)
    centres: Array  # (2, products)

    def expand(self, X: Array) -> Array:
        return (_tamed(X[self.pairs]) - self.centres[:, :, None]).prod(axis=0)

    def only(self, selected: Array) -> Term:
        return replace(self, pairs=self.pairs[:, selected], centres=self.centres[:, selected])


def _tamed(X: Array) -> Array:
    return np.minimum(np.maximum(X, -4), 4).astype(float)


class Additive(EncodedLearner):
    """A smooth curve for each column that needs one; then jumps and pairwise products too.

    Splines, cycles, jumps and products enter when score tests on the residuals call for them. For
    a continuous outcome, a category of over 64 levels becomes a random effect.

    Parameters
    ----------
    max_columns : int, optional
        As for :class:`Linear`.
    """

    variants = ("splines", "pairs")

    def __init__(self, max_columns: int | None = None) -> None:
        self.max_columns = max_columns

    def _fit(self, fold: EncodedFold, selected: SelectedColumns) -> ModelPath:
        sparse: Fit = Linear().fitted(fold, selected).last
        fold = affordable(fold, selected)
        leading = _leading(fold, sparse)
        rest = np.setdiff1d(selected.linear, leading, assume_unique=True)
        curves = _wanted_curves(fold, selected, sparse, leading[:4])
        waves = wanted_waves(fold, selected.linear, sparse)
        # Weak columns share one penalty: it keeps them if they matter together.
        terms = [*sparse.model.terms, *curves, *waves, *_lines_for(curves, leading)]
        rest = np.setdiff1d(rest, [curve.column for curve in curves], assume_unique=True)
        if len(rest):
            terms.append(Lines(rest, strictness=1.2))
        smooth = rich = fit_terms(fold, terms, sparse, updates=6)

        for _ in range(2):
            curves = _wanted_curves(fold, selected, rich, leading[:0])
            products = _wanted_products(fold, selected, rich, leading)
            terms, jumps = _with_jumps(fold, rich)
            waves = waves and wanted_waves(fold, selected.linear, rich)
            added = [*jumps, *curves, *waves, *products]
            if not added:
                break
            df = sum(rich.df)
            rich = fit_terms(fold, [*terms, *added], rich, updates=5)
            if abs(sum(rich.df) - df) < 1.5:
                break
        return ModelPath([smooth.model, with_random_effects(fold, selected, rich.model)], rich)


def _leading(fold: EncodedFold, sparse: Fit) -> Array:
    """The sparse fit's columns, strongest first."""
    if not sparse.model.terms:
        return np.empty(0, np.intp)
    lines = sparse.model.terms[0]
    assert isinstance(lines, Lines)
    return lines.columns[np.argsort(lines.penalties, kind="stable")]


def _lines_for(curves: list[Spline], present: Array) -> list[Term]:
    """A curve's straight part, where the model does not have it yet."""
    absent = np.array([curve.column for curve in curves if curve.column not in present], np.intp)
    return [Lines(absent, separate=True)] if len(absent) else []


def _order(fold: EncodedFold) -> tuple[Array, Array]:
    """The columns with enough values to bend, and the order of the rows in each."""

    def compute() -> tuple[Array, Array]:
        columns = np.flatnonzero((fold.distinct > 2) & fold.encoder.compact)
        return columns, np.argsort(fold.X[columns], axis=1).astype(np.int32)

    return fold.shapes.get("order", compute)


def _wanted_curves(
    fold: EncodedFold, selected: SelectedColumns, fit: Fit, favoured: Array
) -> list[Spline]:
    """Splines for the columns along which the residuals still wave."""
    columns, order = _order(fold)
    usable = np.zeros(len(fold.X), bool)
    usable[selected.linear] = True
    usable[[term.column for term in fit.model.terms if isinstance(term, Spline)]] = False
    for term in fit.model.terms:
        if isinstance(term, Jumps):
            usable[term.columns] = False
    places = np.flatnonzero(usable[columns])
    if not len(places):
        return []
    count = min(12, max(fold.rows // 8, 2))
    waves = fold.shapes.get(
        "waves",
        lambda: np.cos(
            np.outer(np.arange(fold.rows) + 0.5, np.arange(2, count + 2)) * (np.pi / fold.rows)
        ),
    )
    residual = working(fold, fit.scores)[1]
    energy = sum((column[order[places]] @ waves) ** 2 for column in residual.T)
    energy = energy * (2 * residual.shape[1] / (np.vdot(residual, residual) + 1e-300))
    df = np.arange(1, count + 1) * residual.shape[1]
    evidence = ((energy.cumsum(axis=1) - df) / np.sqrt(2 * df)).max(axis=1)
    bar = 2.0 + 0.7 * np.log(len(places))
    priority = evidence + bar * np.isin(columns[places], favoured)
    best = np.argsort(-priority, kind="stable")[:_MOST_CURVES]
    curves = []
    for place in best[priority[best] > bar]:
        column = columns[places[place]]
        spline = fold.shapes.get(("spline", column), partial(_spline, fold, column))
        # A doubtful bend is not carried past the training range.
        curves.append(spline if evidence[place] > 2 * bar else replace(spline, chords=None))
    return curves


def _spline(fold: EncodedFold, column: int) -> Spline:
    ordered = fold.ordered[column].astype(float)
    count = int(np.clip(2 * fold.information ** (1 / 3), 10, 24))
    if fold.distinct[column] <= count + 2:
        knots = np.unique(ordered)[1:-1]
    else:  # Cosine spacing puts knots in the tails too.
        shares = (1 - np.cos(np.pi * np.arange(1, count + 1) / (count + 1))) / 2
        places = np.clip((shares * len(ordered)).astype(np.intp), 2, len(ordered) - 3)
        knots = np.unique(ordered[places])
        knots = knots[(knots > ordered[0]) & (knots < ordered[-1])]
    if not len(knots):
        knots = np.array([(ordered[0] + ordered[-1]) / 2])
    values = _hinges(fold.X[column], knots)
    gram = (values * fold.weight) @ values.T / fold.size
    line = np.linalg.solve(gram[:2, :2] + 1e-12 * np.eye(2), gram[:2, 2:])
    bends = gram[2:, 2:] - gram[2:, :2] @ line
    scale = np.maximum(bends.diagonal(), 1e-9 * gram.diagonal()[2:] + 1e-30) ** -0.5
    rotation = np.column_stack([-line.T, np.eye(len(knots))]) * scale[:, None]
    low, high = float(fold.X[column].min()), float(fold.X[column].max())
    step = (high - low) / 4
    heights = rotation @ _hinges(np.array([low, low + step, high - step, high]), knots)
    chords = np.diff(heights)[:, ::2] / step
    return Spline(int(column), knots, rotation, (low, high), chords, strictness=1.3)


def _wanted_products(
    fold: EncodedFold, selected: SelectedColumns, fit: Fit, leading: Array
) -> list[Term]:
    """Products whose score tests stand out among all the pairs tried."""
    columns = np.union1d(fold.strongest(selected.linear, _PAIRED_COLUMNS), leading[:8])
    if len(columns) < 2:
        return []
    weight, residual = working(fold, fit.scores)
    X = _tamed(fold.X[columns])
    centres = X @ weight / weight.sum()
    X -= centres[:, None]
    score = sum(((X * column) @ X.T) ** 2 for column in residual.T)
    # What the strongest lines already explain of a product cannot help, nor add to the noise.
    lines = fold.X[leading[:3]].T.astype(float)
    root = np.sqrt(weight)[:, None]
    directions = np.linalg.qr((lines - weight @ lines / weight.sum()) * root)[0] * root
    shared = sum(((X * direction) @ X.T) ** 2 for direction in directions.T)
    X *= X
    novelty = np.maximum(1 - shared / ((X * weight) @ X.T + 1e-12), 0.1)
    # The larger of the model's and the observed variance: rare columns defeat either alone.
    noise = (weight * fit.dispersion * residual.shape[1] + (residual**2).sum(axis=1)) / 2
    evidence = np.triu(score / ((X * noise) @ X.T * novelty + 1e-12), 1)
    strong = np.isin(columns, leading)
    tried = np.array([len(columns) ** 2 / 2, len(columns) * strong.sum(), strong.sum() ** 2 / 2])
    bars = 1 + (2.5 + 2 * np.log(np.maximum(tried, 1))) / residual.shape[1] ** 0.7
    evidence /= bars[np.add.outer(strong, strong, dtype=np.intp)]
    for term in fit.model.terms:
        if isinstance(term, Products):
            evidence[tuple(np.searchsorted(columns, term.pairs))] = 0
    passing = np.flatnonzero(evidence > 1)
    best = passing[np.argsort(-evidence.flat[passing], kind="stable")[:_MOST_PRODUCTS]]
    pairs = np.array(np.unravel_index(best, evidence.shape))
    if not len(best):
        return []
    return [Products(columns[pairs], centres[pairs], separate=True, strictness=2.0)]


def _with_jumps(fold: EncodedFold, fit: Fit) -> tuple[list[Term], list[Term]]:
    """The fit's terms less the splines that a few jumps describe better, and those jumps."""
    if fold.y.shape[1] > 1:
        return fit.model.terms, []
    weight, residual = working(fold, fit.scores)
    columns, order = _order(fold)
    slopes = np.zeros(len(fold.X))
    for term, coefficients in zip(fit.model.terms, fit.model.coefficients, strict=True):
        if isinstance(term, Lines):
            slopes[term.columns] += coefficients[:, 0]
    terms, jumping, thresholds = [], [], []
    for term, coefficients, df in zip(fit.model.terms, fit.model.coefficients, fit.df, strict=True):
        if isinstance(term, Spline) and df > 1.5 and fold.distinct[term.column] > 12:
            x = fold.X[term.column]
            curve = coefficients[:, 0] @ term.expand(fold.X) + slopes[term.column] * x
            curve -= curve @ weight / weight.sum()
            rows = order[np.searchsorted(columns, term.column)]
            unexplained = residual[:, 0] + weight * curve
            found, explained = _segment(x[rows], unexplained[rows], weight[rows], fit.dispersion)
            smooth = (2 * unexplained - weight * curve) @ curve / fit.dispersion - 2 * (df + 1)
            if found and explained - _JUMP_COST * len(found) > smooth:
                jumping += [term.column] * len(found)
                thresholds += found
                continue
        terms.append(term)
    if not jumping:
        return terms, []
    return terms, [Jumps(np.array(jumping), np.array(thresholds), separate=True)]


def _segment(
    x: Array, totals: Array, weight: Array, dispersion: float
) -> tuple[list[float], float]:
    """Thresholds of a step function by repeated halving, and the chi-square that they explain."""
    ends = np.r_[0, np.flatnonzero(x[1:] > x[:-1]) + 1, len(x)]
    sums, masses = np.r_[0, totals.cumsum()][ends], np.r_[0, weight.cumsum()][ends]

    def best_cut(low: int, high: int) -> tuple[float, int]:
        if high - low < 2:
            return 0.0, low
        left, whole = masses[low + 1 : high] - masses[low], masses[high] - masses[low]
        excess = sums[low + 1 : high] - sums[low] - left * ((sums[high] - sums[low]) / whole)
        gains = excess**2 / (left * (whole - left) / whole + 1e-9)
        place = int(gains.argmax())
        return gains[place] / dispersion, low + 1 + place

    cuts, pending = [0, len(ends) - 1], [(0, len(ends) - 1)]
    while pending:
        low, high = pending.pop()
        gain, cut = best_cut(low, high)
        if gain > _JUMP_COST + 3:
            cuts.append(cut)
            pending += [(low, cut), (cut, high)]
        if len(cuts) > 12:
            return [], 0.0
    cuts.sort()
    for place in range(1, len(cuts) - 1):  # An early cut is better placed once its neighbours are.
        cuts[place] = best_cut(cuts[place - 1], cuts[place + 1])[1]
    explained = np.sum(np.diff(sums[cuts]) ** 2 / np.diff(masses[cuts])) / dispersion
    inner = ends[cuts[1:-1]]
    return list((x[inner - 1].astype(float) + x[inner]) / 2), float(explained)
