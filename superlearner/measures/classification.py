"""Measures of the decisions made by cutting a predicted risk."""

from dataclasses import dataclass
from numbers import Real
from typing import ClassVar

import numpy as np

from superlearner.data.arrays import Array, span
from superlearner.measures.base import AtHorizon, Sample
from superlearner.measures.estimate import Estimate


@dataclass(frozen=True)
class _Decision(AtHorizon):
    """Rows are positive when their risk exceeds ``cutoff`` (0.5), or a ``quantile`` of risks."""

    cutoff: float | None = None
    quantile: float | None = None

    outcomes = ("binary", "censored")
    bounds = (0.0, 1.0)
    most_importance = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.cutoff is not None and self.quantile is not None:
            raise ValueError("Give either cutoff or quantile, not both.")
        for name in ("cutoff", "quantile"):
            value = getattr(self, name)
            if value is not None and not 0 < value < 1:
                raise ValueError(f"{name} must be between 0 and 1, such as 0.9, not {value!r}.")

    def _rates(self, sample: Sample, prediction: Array) -> tuple[Estimate, Estimate, Estimate]:
        """The shares of rows that are true positives, positives, and events."""
        events = sample.mean(sample.y)
        if self.quantile is None:
            flagged = self._flagged(prediction)
            return sample.mean(flagged * sample.y), sample.mean(flagged), events
        flagged, marginal = np.empty(len(prediction)), np.empty(len(prediction))
        for rows in sample.folds:
            flagged[rows], marginal[rows] = _top_share(
                prediction[rows], sample.y[rows], sample.weight[rows], self.quantile
            )
        # The cutoff is estimated too: a row that enters the top pushes a marginal row out.
        displaced = marginal * (flagged - (1 - self.quantile))
        positives = Estimate(1 - self.quantile)
        return sample.mean(flagged * sample.y - displaced), positives, events

    @property
    def needs_only_ranks(self) -> bool:  # type: ignore[override]
        return self.quantile is not None

    def _flagged(self, prediction: Array) -> Array:
        return (prediction > (self.cutoff or 0.5)).astype(float)

    def warning(self, sample: Sample, prediction: Array) -> str | None:
        if self.quantile is not None or prediction.ndim == 2 or np.ptp(self._flagged(prediction)):
            return None
        cutoff = f"cutoff {self.cutoff or 0.5:g}"
        return _one_sided(self, cutoff, prediction, "a cutoff in that range, or a quantile,")


def _one_sided(measure: AtHorizon, cutoff: str, prediction: Array, remedy: str) -> str:
    return (
        f"The {cutoff} puts everyone in one class, as predicted risks run from "
        f"{span(prediction, 3)}, so {measure.title} cannot tell models apart. Choose {remedy} or "
        "use the AUC."
    )


def _top_share(risk: Array, y: Array, weight: Array, quantile: float) -> tuple[Array, float]:
    """Flags for exactly the top share, splitting ties, and the event rate at the cutoff."""
    ranks = np.unique(risk, return_inverse=True)[1]
    mass = np.bincount(ranks, weight) / weight.sum()
    upper = mass.cumsum()
    reach = min(quantile, 1 - quantile, 0.25) * (len(risk) * min(quantile, 1 - quantile)) ** -0.2
    near = np.clip(
        np.minimum(upper, quantile + reach) - np.maximum(upper - mass, quantile - reach), 0, None
    )
    at_cutoff = min(int(np.searchsorted(upper, quantile)), len(mass) - 1)
    if mass[at_cutoff] >= reach:
        near = np.arange(len(mass)) == at_cutoff
    rate = np.average(np.bincount(ranks, weight * y) / np.bincount(ranks, weight), weights=near)
    return np.clip((upper - quantile) / mass, 0, 1)[ranks], float(rate)


@dataclass(frozen=True)
class Accuracy(_Decision):
    """The share of rows classed correctly, at a ``cutoff`` (0.5) or ``quantile`` of the risk.

    Of several classes, the most probable one is chosen.

    Parameters
    ----------
    cutoff : float, optional
        Rows whose risk exceeds it are positive.
    quantile : float, optional
        Instead, the rows above this quantile of the risks are.
    horizon : float or list of floats, optional
        For a censored outcome; by default the median of the event times.
    """

    title = "accuracy"

    @property
    def outcomes(self) -> tuple[str, ...]:  # type: ignore[override]
        if self.cutoff is None and self.quantile is None:
            return ("binary", "censored", "multiclass")
        return ("binary", "censored")

    @property
    def oracle(self) -> bool:  # type: ignore[override]
        return self.cutoff in (None, 0.5)

    def evaluate(self, sample: Sample, prediction: Array) -> Estimate:
        if prediction.ndim == 2:
            return sample.mean(sample.y[np.arange(len(prediction)), prediction.argmax(axis=1)])
        hits, positives, events = self._rates(sample, prediction)
        return 1 - positives - events + 2 * hits

    def least_se(self, sample: Sample) -> float:
        return 1 / sample.size


@dataclass(frozen=True)
class _Conditional(_Decision):
    """A share of one row or column of the confusion table."""

    oracle = False
    _of_events: ClassVar[bool] = True
    _given_decision: ClassVar[bool] = False

    def evaluate(self, sample: Sample, prediction: Array) -> Estimate:
        hits, positives, events = self._rates(sample, prediction)
        if not self._of_events:
            hits, positives, events = 1 - positives - events + hits, 1 - positives, 1 - events
        if self._given_decision and positives.value < 1e-12:
            return events  # Nobody is chosen: the limit of choosing rows at random.
        return hits / (positives if self._given_decision else events)

    def least_se(self, sample: Sample) -> float:
        share = float(sample.centre if self._of_events else 1 - sample.centre)
        return 1 / (sample.size * (1 if self._given_decision else share))


@dataclass(frozen=True)
class Sensitivity(_Conditional):
    """``P(positive | Y = 1)``, at a ``cutoff`` (0.5) or ``quantile`` of the risk.

    Parameters
    ----------
    cutoff, quantile, horizon
        As for :class:`Accuracy`.
    """

    title = "sensitivity"


@dataclass(frozen=True)
class Specificity(_Conditional):
    """``P(negative | Y = 0)``, at a ``cutoff`` (0.5) or ``quantile`` of the risk.

    Parameters
    ----------
    cutoff, quantile, horizon
        As for :class:`Accuracy`.
    """

    title = "specificity"
    _of_events = False


@dataclass(frozen=True)
class PPV(_Conditional):
    """``P(Y = 1 | positive)``, at a ``cutoff`` (0.5) or ``quantile``; if none is, ``P(Y = 1)``.

    Parameters
    ----------
    cutoff, quantile, horizon
        As for :class:`Accuracy`.
    """

    title = "PPV"
    _given_decision = True


@dataclass(frozen=True)
class NPV(_Conditional):
    """``P(Y = 0 | negative)``, at a ``cutoff`` (0.5) or ``quantile``; if none is, ``P(Y = 0)``.

    Parameters
    ----------
    cutoff, quantile, horizon
        As for :class:`Accuracy`.
    """

    title = "NPV"
    _of_events = False
    _given_decision = True


@dataclass(frozen=True)
class NetBenefit(AtHorizon):
    """True positives per row, less false ones weighted by the odds of the ``threshold``.

    Parameters
    ----------
    threshold : float
        The risk from which a row is treated. It states how the two errors are valued: 0.1 means
        that missing one event is as bad as nine needless treatments.
    horizon : float or list of floats, optional
        For a censored outcome; by default the median of the event times.

    References
    ----------
    Vickers and Elkin (2006). Decision curve analysis. Medical Decision Making 26, 565-574.
    """

    threshold: float

    title = "net benefit"
    outcomes = ("binary", "censored")
    most_importance = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.threshold, Real) or not 0 < self.threshold < 1:
            raise ValueError(
                f"threshold must be a risk between 0 and 1, such as 0.1, not {self.threshold!r}."
            )

    def row_scores(self, y: Array, prediction: Array) -> Array:
        return (prediction >= self.threshold) * (y - self.threshold) / (1 - self.threshold)

    def least_se(self, sample: Sample) -> float:
        return max(self.threshold / (1 - self.threshold), 1) / sample.size

    def warning(self, sample: Sample, prediction: Array) -> str | None:
        if prediction.min() < self.threshold <= prediction.max():
            return None
        threshold = f"threshold {self.threshold:g}"
        return _one_sided(self, threshold, prediction, "a threshold in that range,")
