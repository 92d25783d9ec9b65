"""Penalised Cox and accelerated-failure regression, with weights and delayed entry."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_ndtr, ndtr

from superlearner.data.arrays import Array, listed
from superlearner.learners.additive import Additive
from superlearner.learners.levels import Levels
from superlearner.learners.survival.cohort import (
    Cohort,
    CohortLearner,
    Curves,
    ProportionalCurves,
    relative_risk,
)
from superlearner.learners.survival.newton import Objective, maximise
from superlearner.learners.terms import Lines, Term

_FIRST_PENALTY = 4.0
_MOST_RIDGE_COLUMNS = 500
_RESTRAINT = 0.05


def _restrained(objective: Objective, basis: Array) -> Objective:
    """With a weak prior on the scores' variance, lest a column that separates events run away."""
    sample = basis[:, :: 1 + basis.shape[1] // 5000]
    prior = _RESTRAINT * np.atleast_2d(np.cov(sample, bias=True))
    own = slice(-len(basis), None)

    def restrained(theta: Array) -> tuple[float, Array, Array]:
        value, score, information = objective(theta)
        score[own] -= (pull := prior @ theta[own])
        information[own, own] += prior
        return value - pull @ theta[own] / 2, score, information

    return restrained


def _basis(terms: list[Term], X: Array) -> Array:
    return np.concatenate([term.expand(X) for term in terms])


@dataclass
class RegressionCurves:
    """For each variant: its terms, their coefficients, and the way from a score to a curve."""

    fits: list[tuple[list[Term], Array, Callable[[Array], Array]]]

    def __call__(self, X: Array) -> Array:
        return np.stack([curves(beta @ _basis(terms, X)) for terms, beta, curves in self.fits])


class _Regression(CohortLearner):
    """A path of three fits: ridge; sparse; and with the curves and products that the data want."""

    variants = ("ridge", "sparse", "additive")
    penalty: float | None

    def candidates(self, name: str) -> list[str]:
        return super().candidates(name) if self.penalty is None else [name]

    def _start(self, cohort: Cohort) -> Array:
        """First guesses of the unpenalised parameters, which come before the coefficients."""
        raise NotImplementedError

    def _objective(self, cohort: Cohort, basis: Array) -> Objective:
        raise NotImplementedError

    def _curves(self, cohort: Cohort, free: Array, scores: Array) -> Callable[[Array], Array]:
        raise NotImplementedError

    def _fit(self, cohort: Cohort) -> Curves:
        if self.penalty is not None and not self.penalty >= 0:
            raise ValueError(f"penalty must be None or a number from 0 up, not {self.penalty!r}.")
        columns, free = cohort.selected.linear, self._start(cohort)
        fits = []

        def fit(terms: list[Term], start: Array) -> tuple[Array, Array]:
            parts = [term.expand(cohort.X) for term in terms]
            groups: list[int] = []
            for term, part in zip(terms, parts, strict=True):
                first = max(groups, default=-1) + 1
                groups += [first + k * term.separate for k in range(len(part))]
            basis = np.concatenate(parts)
            strictness = np.repeat([term.strictness for term in terms], [len(p) for p in parts])
            start = np.r_[start, np.zeros(len(free) + len(basis) - len(start))]
            objective, penalty = self._objective(cohort, basis), self.penalty
            if penalty is None:
                objective = _restrained(objective, basis)
                # From a large penalty, the difference of two nearly equal columns is never found.
                is_lines = all(isinstance(term, Lines) for term in terms)
                penalty = 0.0 if is_lines and 3 * len(basis) < cohort.events else _FIRST_PENALTY
            is_fixed = self.penalty is not None
            found = maximise(objective, start, np.array(groups), strictness, penalty, is_fixed)
            own, beta = found[: len(free)], found[len(free) :]
            fits.append((terms, beta, self._curves(cohort, own, beta @ basis)))
            return own, beta

        wide = cohort.fold.strongest(cohort.selected.unscreened, _MOST_RIDGE_COLUMNS)
        wide = np.union1d(wide, columns)
        own, beta = fit([Lines(wide)], free)
        ridge = np.r_[own, beta[np.isin(wide, columns)]]
        if self.penalty is None:
            # The best of p useless columns has a z-score squared near 2 log p.
            strictness = 2 + np.log(len(columns))
            own, beta = fit([Lines(columns, separate=True, strictness=strictness)], ridge)
            strong = beta != 0
            found = Additive().fitted(cohort.fold, cohort.selected).models[-1].terms
            terms: list[Term] = [Lines(columns[strong], separate=True), Lines(columns[~strong])]
            # Random effects have seen each row's own outcome, so their slope would be overstated.
            terms += [term for term in found if not isinstance(term, Lines | Levels)]
            fit(terms, np.r_[own, beta[strong]])
        return RegressionCurves(fits)


class Cox(_Regression):
    """Proportional hazards, with Breslow's likelihood for ties.

    Parameters
    ----------
    penalty : float, optional
        A fixed ridge penalty on standardised columns; 0 is the classical model. By default the
        penalties tune themselves, and give three candidates: ridge, sparse and additive.
    """

    def __init__(self, penalty: float | None = None) -> None:
        self.penalty = penalty

    def _start(self, cohort: Cohort) -> Array:
        return np.empty(0)

    def _objective(self, cohort: Cohort, basis: Array) -> Objective:
        sets = cohort.sets

        def objective(beta: Array) -> tuple[float, Array, Array]:
            risk = relative_risk(beta @ basis)
            expected, totals = sets.expected(risk)
            means = sets.total((basis * risk).T) * (np.sqrt(sets.deaths) / totals)[:, None]
            scaled = basis * np.sqrt(expected)
            value = sets.events @ np.log(risk) - sets.deaths @ np.log(totals)
            return value, basis @ (sets.events - expected), scaled @ scaled.T - means.T @ means

        return objective

    def _curves(self, cohort: Cohort, free: Array, scores: Array) -> Callable[[Array], Array]:
        baseline = cohort.sets.baseline(relative_risk(scores), cohort.grid.times)
        return ProportionalCurves(baseline)


def _normal(z: Array, event: Array) -> tuple[Array, Array, Array]:
    tail, density = log_ndtr(-z), -(z**2) / 2 - np.log(2 * np.pi) / 2
    hazard = np.exp(density - tail)
    return (
        np.where(event, density, tail),
        -np.where(event, z, hazard),
        np.where(event, 1, hazard * (hazard - z)),
    )


def _logistic(z: Array, event: Array) -> tuple[Array, Array, Array]:
    probability, power = expit(z), 1 + event
    return (
        event * z - power * np.logaddexp(0, z),
        event - power * probability,
        power * probability * expit(-z),
    )


def _extreme(z: Array, event: Array) -> tuple[Array, Array, Array]:
    cumulative = np.exp(np.minimum(z, 100))
    return event * z - cumulative, event - cumulative, cumulative


# Each error's log-likelihood, with its slope and minus its curvature.
_ERRORS = {"lognormal": _normal, "loglogistic": _logistic, "weibull": _extreme}


@dataclass
class FailureCurves:
    """From scores to survival, by the error's distribution at each time's offset."""

    offsets: Array
    distribution: str

    def __call__(self, scores: Array) -> Array:
        z = scores[:, None] + self.offsets
        if self.distribution == "weibull":
            return np.exp(-np.exp(np.minimum(z, 100)))
        return (ndtr if self.distribution == "lognormal" else expit)(-z)


class AcceleratedFailure(_Regression):
    """A linear model for the log of the time. A time of zero counts as half the least other one.

    Parameters
    ----------
    distribution : {"lognormal", "loglogistic", "weibull"}
    penalty : float, optional
        As for :class:`Cox`.
    """

    def __init__(self, distribution: str = "lognormal", penalty: float | None = None) -> None:
        self.distribution = distribution
        self.penalty = penalty

    def _logs(self, cohort: Cohort, times: Array) -> Array:
        """Log times, standardised by those of the cohort."""
        own = cohort.y["time"]
        least = own[own > 1e-300].min(initial=np.inf) / 2 if own.max() > 1e-300 else 1.0
        logs = np.log(np.maximum(own, least))
        return (np.log(np.maximum(times, least)) - logs.mean()) / (logs.std() or 1)

    def _start(self, cohort: Cohort) -> Array:
        if self.distribution not in _ERRORS:
            raise ValueError(f"distribution must be {listed(_ERRORS)}, not {self.distribution!r}.")
        return np.array([0.7, -0.5])

    def _objective(self, cohort: Cohort, basis: Array) -> Objective:
        # The error is slope * log time + intercept + score, in which the likelihood is concave.
        # Delayed entry divides by the survival until then: a censored row of negative weight.
        time, event, entry = cohort.y["time"], cohort.y["event"], cohort.y["entry"]
        late = np.flatnonzero(entry > 0)
        logs = self._logs(cohort, np.r_[time, entry[late]])
        inputs = np.vstack([logs, np.ones(len(logs)), np.hstack([basis, basis[:, late]])])
        weight = np.r_[cohort.weight, -cohort.weight[late]]
        failed, events = np.r_[event > 0, np.zeros(len(late), bool)], cohort.events

        def objective(theta: Array) -> tuple[float, Array, Array]:
            value, slope, bend = _ERRORS[self.distribution](theta @ inputs, failed)
            gradient, information = inputs @ (weight * slope), (inputs * (weight * bend)) @ inputs.T
            scale = max(theta[0], 1e-100)
            gradient[0] += events / scale
            information[0, 0] += events / scale**2
            if len(late):  # Concavity is lost, so keep the steps uphill.
                sizes, directions = np.linalg.eigh(information)
                information = (directions * np.abs(sizes)) @ directions.T
            # Events that all share one time would send the slope to infinity.
            usable = 0 < theta[0] < 50
            return (
                weight @ value + events * np.log(scale) if usable else -np.inf,
                gradient,
                information,
            )

        return objective

    def _curves(self, cohort: Cohort, free: Array, scores: Array) -> Callable[[Array], Array]:
        times = cohort.grid.times
        offsets = np.where(times < 0, -np.inf, free[0] * self._logs(cohort, times) + free[1])
        return FailureCurves(offsets, self.distribution)
