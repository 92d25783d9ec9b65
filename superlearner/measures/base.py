"""What a measure is, and the sample that it is evaluated on."""

import re
from dataclasses import Field, dataclass, fields, is_dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from superlearner.data.arrays import Array, effective_size
from superlearner.data.grid import Grid
from superlearner.data.outcome import BINARY, Family
from superlearner.measures.estimate import Estimate

_EVEN_FOLDS = 1.5


@dataclass(frozen=True)
class Sample:
    """Scored rows: outcomes, weights, and the fold whose model predicted each.

    Attributes
    ----------
    y : ndarray of shape (n_samples,) or (n_samples, n_classes)
        Numbers, 0/1 for a binary outcome, or class indicators. The pseudo-outcome of an event by
        some horizon is binary too but takes any value, so scores must be linear in it.
    weight, fold : ndarray of shape (n_samples,)
    family : Family
    centre : ndarray
        The mean outcome of the whole study, which is the best prediction without features.
    """

    y: Array
    weight: Array
    fold: Array
    family: Family
    centre: Array

    @classmethod
    def of(
        cls, y: Array, weight: Array, fold: Array, family: Family, rows: Array | None = None
    ) -> Sample:
        """A sample of some ``rows`` of a study, from outcomes coded as numbers."""
        if family.kind == "multiclass":
            y = np.eye(family.outputs)[y.astype(np.intp)]
        own = slice(None) if rows is None else rows
        fold = np.unique(fold[own], return_inverse=True)[1]
        return cls(y[own], weight[own], fold, family, weight @ y / weight.sum())

    @cached_property
    def folds(self) -> list[Array]:
        """The positions of each fold's rows."""
        return [np.flatnonzero(self.fold == k) for k in range(self.fold.max() + 1)]

    @cached_property
    def share(self) -> Array:
        """Each fold's part in an average: equal, as published, unless they are far from equal."""
        totals = np.bincount(self.fold, self.weight)
        if totals.max() <= _EVEN_FOLDS * totals.min():
            return np.full(len(totals), 1 / len(totals))
        return totals / totals.sum()

    @cached_property
    def mass(self) -> Array:
        """Each row's part in an average over folds."""
        return self.weight * (self.share / np.bincount(self.fold, self.weight))[self.fold]

    @cached_property
    def size(self) -> float:
        return effective_size(self.weight)

    def mean(self, scores: Array) -> Estimate:
        """The average over folds of the weighted mean of the rows' scores."""
        value = float(self.mass @ scores)
        return Estimate(value, self.mass * (scores - value))

    def pooled_mean(self, scores: Array) -> Estimate:
        """The weighted mean of the rows' scores, whatever their folds."""
        mass = self.weight / self.weight.sum()
        value = float(mass @ scores)
        return Estimate(value, mass * (scores - value))


class Measure:
    """How well predictions match outcomes. Larger is better.

    To add a measure that is a mean over rows, write ``row_scores``. For any other, write
    ``evaluate``, combining the sample's means with ordinary arithmetic.

    Attributes
    ----------
    outcomes : tuple of str
        The kinds of outcome that it suits.
    bounds : (float, float)
        Its range, which intervals for predictiveness respect.
    oracle : bool
        Whether the conditional mean maximises it. If not, intervals describe the fitted rule.
    most_importance : float
        The largest importance that there can be, which intervals respect.
    needs_only_ranks : bool
        Whether it can assess a score that is no probability.
    """

    outcomes: ClassVar[tuple[str, ...]] = ("continuous", "count", "binary")
    most_importance: ClassVar[float] = np.inf
    bounds: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    oracle: ClassVar[bool] = True
    title: ClassVar[str] = ""
    needs_only_ranks: ClassVar[bool] = False

    @property
    def name(self) -> str:
        """The class's name in snake case."""
        return re.sub(
            r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", type(self).__name__
        ).lower()

    @property
    def settings(self) -> str:
        """The options that differ from their defaults, such as ``(cutoff=0.2)``."""
        options: tuple[Field[Any], ...] = fields(self) if is_dataclass(self) else ()
        changed = [
            f"{option.name}={value:g}" if isinstance(value, float) else f"{option.name}={value!s}"
            for option in options
            if np.isscalar(value := getattr(self, option.name)) and value != option.default
        ]
        return f"({', '.join(changed)})" if changed else ""

    def row_scores(self, y: Array, prediction: Array) -> Array:
        """Each row's score, of shape (n_samples,)."""
        raise NotImplementedError(f"{type(self).__name__} must define row_scores or evaluate.")

    def evaluate(self, sample: Sample, prediction: Array) -> Estimate:
        """The measure, with a contribution to its error from each row."""
        return sample.mean(self.row_scores(sample.y, prediction))

    def constant(self, sample: Sample) -> Array:
        """The best prediction without features."""
        return sample.centre

    def regret(self, sample: Sample, mean: Array, prediction: Array) -> float | None:
        """What the measure would lose by ``prediction`` if ``mean`` were the conditional mean.

        None, unless every change in that mean shows in the measure. Only then does a test of the
        mean serve as a test of importance.
        """
        return None

    def least_se(self, sample: Sample) -> float:
        """How far from chance a useless predictor strays, even if its influence values vanish."""
        constant = self.constant(sample)
        everyone = np.broadcast_to(constant, (len(sample.y), *np.shape(constant)))
        return 2 * self.evaluate(sample, everyone).se / sample.size**0.5

    def warning(self, sample: Sample, prediction: Array) -> str | None:
        """A reason to distrust the value of these predictions, with a remedy."""
        return None


@dataclass(frozen=True, kw_only=True)
class AtHorizon(Measure):
    """A measure that also suits a censored outcome: by default, of the event by the ``horizon``.

    Attributes
    ----------
    horizon : float or list of floats, optional
        By default the ``default_quantile`` of the event times.
    target : str
        What ``summary`` is. Measures with the same target and horizon share their fits.
    sign : float
        Turns a predicted ``summary`` into the prediction that is scored.
    """

    horizon: Any = None

    target: ClassVar[str] = "risk"
    sign: ClassVar[float] = 1.0
    default_quantile: ClassVar[float] = 0.5

    def __post_init__(self) -> None:
        if self.horizon is None:
            return
        given = np.asarray(self.horizon)
        if given.dtype.kind not in "iuf" or not given.size or not np.all(given >= 0):
            raise ValueError(
                f"horizon must be a time from 0 up, or a list of them, not {self.horizon!r}."
            )
        times = tuple(dict.fromkeys(given.astype(float).ravel().tolist()))
        object.__setattr__(self, "horizon", times if len(times) > 1 else times[0])

    @property
    def horizons(self) -> list[float]:
        return [] if self.horizon is None else np.ravel(self.horizon).tolist()

    def summary(self, curves: Array, grid: Grid) -> Array:
        """What is predicted, from survival curves on a grid that ends at the horizon."""
        return 1 - curves[:, -1]

    def regressed(self, curves: Array, grid: Grid, marginal: tuple[Array, Array]) -> Array:
        """What a feature set's model learns. ``marginal`` are its training rows' S and G."""
        return self.summary(curves, grid)

    def outcome(self, curves: Array, grid: Grid) -> tuple[Array, Family]:
        """What predictions are scored against, from pseudo-outcomes on such a grid."""
        return self.summary(curves, grid), BINARY
