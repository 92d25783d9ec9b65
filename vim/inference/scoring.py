"""From out-of-fold predictions to the estimates on each side of a contrast."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from superlearner.engine import Array, Data, Scoring, Units
from superlearner.measures import Estimate, Measure, Sample
from vim.inputs.augmentation import Augmentation
from vim.inputs.study import Scored
from vim.inputs.two_phase import Sampled


@dataclass(frozen=True)
class _Side:
    positions: Array | None
    sample: Sample
    rows: Array
    augmentation: Augmentation | None
    expected: Sample | None  # Fitted outcomes, where the weights are estimated too.


def _augmentation(data: Data, scored: Array, inside: Array | bool) -> Augmentation | None:
    """For a two-phase study, unless some observed rows are in no validation fold."""
    if not isinstance(data, Sampled) or data.basis is None:
        return None
    if len(scored) < np.count_nonzero(data.weight):
        return None
    return Augmentation(data.basis, data.cohort * inside, data.inverse)


class Scorer:
    """Scores predictions of ``rows``: on them all, or with ``half``, each side on its own half.

    ``rows`` and ``fold`` are those of all the predictions, of which only the ``part`` is scored.
    """

    def __init__(
        self,
        scoring: Scoring,
        data: Data,
        units: Units,
        rows: Array,
        fold: Array,
        half: Array | None,
        part: Scored,
    ) -> None:
        self.scoring, self.part, self._data, self._all = scoring, part, data, (rows, fold)
        self.rows, self.fold = rows, fold = rows[part.positions], fold[part.positions]
        self.measure: Measure = scoring.measure
        self.units = units
        reweighting = scoring.reweighting
        weight = data.weight[rows] * (1 if reweighting is None else reweighting.factor[rows])
        # How often the average row is repeated. Copies are no more evidence.
        self.copies = 1.0 if data.copies is None else len(rows) / len(np.unique(data.copies[rows]))
        halves = [None] if half is None else [np.flatnonzero(half[rows] == h) for h in (0, 1)]
        self._sides = [
            _Side(
                own,
                Sample.of(scoring.y[rows], weight, fold, scoring.family, own),
                rows if own is None else rows[own],
                _augmentation(data, rows, half is None or half == h),
                reweighting
                and Sample.of(reweighting.expected[rows], weight, fold, scoring.family, own),
            )
            for h, own in enumerate(halves)
        ]

    @property
    def sample(self) -> Sample:
        return self._sides[0].sample

    def within(self, prediction: Array) -> Array:
        """Of all the predictions, those of its part."""
        return prediction if len(prediction) == len(self.rows) else prediction[self.part.positions]

    def on_halves(self, half: Array) -> Scorer | None:
        """None, unless each half of each fold has two rows or more, and every kind of outcome."""
        strata = self._data.outcome.strata()[self.rows]
        cells = 2 * self.fold + half[self.rows]
        counts = np.zeros((2 * self.fold.max() + 2, strata.max() + 1))
        np.add.at(counts, (cells, strata), 1)
        if counts.sum(axis=1).min() < 2 or not counts[:, counts.any(axis=0)].all():
            return None
        return Scorer(self.scoring, self._data, self.units, *self._all, half, self.part)

    def _own(self, side: _Side, prediction: Array) -> Array:
        prediction = (
            self.scoring.sign * prediction[:, 0] if prediction.shape[1] == 1 else prediction
        )
        return prediction if side.positions is None else prediction[side.positions]

    def score(self, prediction: Array) -> tuple[Estimate, Estimate]:
        """Predictiveness as a full model and as a reduced one, by independent unit."""
        estimates = []
        for side in self._sides:
            estimate = self.measure.evaluate(side.sample, self._own(side, prediction))
            if not np.isfinite(estimate.value) or len(estimate.contributions) != len(side.rows):
                raise ValueError(
                    f"The measure {self.scoring.label} must give a finite value and a contribution "
                    f"for each row, but gave {estimate.value}. Check its definition."
                )
            if side.expected is not None:
                estimate += self._weighting_error(side, side.expected, prediction)
            units = self.units.among(side.rows)
            if side.augmentation is not None:
                estimate = side.augmentation(estimate.by_unit(side.rows, len(self._data)))
                units = self.units
            estimates.append(units.summed(estimate))
        return estimates[0], estimates[-1]

    def _weighting_error(self, side: _Side, expected: Sample, prediction: Array) -> Estimate:
        assert self.scoring.reweighting is not None
        fitted = self.measure.evaluate(expected, self._own(side, prediction))
        terms = fitted.contributions * self.scoring.reweighting.tilt[side.rows]
        return Estimate(float(terms.sum()), terms - expected.mass * terms.sum())

    def regret(
        self, mean: Array, prediction: Array, positions: Array | None = None
    ) -> float | None:
        """The measure's regret, on all the scored rows or on some ``positions`` among them."""
        side, sample = self._sides[0], self.sample
        if positions is not None and len(positions) < len(side.rows):
            y, weight, fold = (part[positions] for part in (sample.y, sample.weight, sample.fold))
            sample = Sample(y, weight, fold, sample.family, sample.centre)
        return self.measure.regret(sample, self._own(side, mean), self._own(side, prediction))

    def warning(self, prediction: Array) -> str | None:
        return self.measure.warning(self.sample, self._own(self._sides[0], prediction))

    def least_se(self, full: Estimate, reduced: Estimate, featureless: float) -> float:
        """The measure's least standard error, where a fitted side is no better than chance.

        That side is the reduced one, unless it is constant and so has no error; then it may be the
        full one. The bound fades out as the side leaves chance behind.
        """
        least = self._least
        if not least:
            return 0.0
        constant = abs(reduced.value - featureless) < 1e-9 * least
        lead = (full.value - featureless) / 3 if constant else reduced.value - featureless
        return least * float(np.clip(2 - lead / least, 0, 1))

    @cached_property
    def _least(self) -> float:
        return self.measure.least_se(self.sample) * self.copies**0.5
