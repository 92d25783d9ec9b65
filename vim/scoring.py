"""From out-of-fold predictions to the estimates on each side of a contrast."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from superlearner.core.arrays import Array
from superlearner.core.data import Data
from superlearner.core.estimate import Estimate
from superlearner.measures import Measure, Sample
from vim.goals import Scoring


@dataclass(frozen=True)
class _Side:
    positions: Array | None
    sample: Sample
    units: Array


class Scorer:
    """Scores predictions of ``rows``: on them all, or with ``half``, each side on its own half."""

    def __init__(
        self, scoring: Scoring, data: Data, rows: Array, fold: Array, half: Array | None
    ) -> None:
        self.scoring = scoring
        self.measure: Measure = scoring.measure
        self._unit_count = int(data.units.max()) + 1
        y, weight, units = scoring.y[rows], data.weight[rows], data.units[rows]
        parts = [None] if half is None else [np.flatnonzero(half[rows] == h) for h in (0, 1)]
        self._sides = [
            _Side(
                part,
                Sample.of(y, weight, fold, scoring.family, part),
                units if part is None else units[part],
            )
            for part in parts
        ]

    @property
    def sample(self) -> Sample:
        return self._sides[0].sample

    def _own(self, side: _Side, prediction: Array) -> Array:
        prediction = prediction[:, 0] if prediction.shape[1] == 1 else prediction
        return prediction if side.positions is None else prediction[side.positions]

    def score(self, prediction: Array) -> tuple[Estimate, Estimate]:
        """Predictiveness as a full model and as a reduced one, by independent unit."""
        estimates = []
        for side in self._sides:
            estimate = self.measure.evaluate(side.sample, self._own(side, prediction))
            if not np.isfinite(estimate.value) or len(estimate.contributions) != len(side.units):
                raise ValueError(
                    f"The measure {self.scoring.label} must give a finite value and a contribution "
                    f"for each row, but gave {estimate.value}. Check its definition."
                )
            estimates.append(estimate.by_unit(side.units, self._unit_count))
        return estimates[0], estimates[-1]

    def doubt(self, prediction: Array) -> str | None:
        return self.measure.doubt(self.sample, self._own(self._sides[0], prediction))

    def least_se(self, full: Estimate, reduced: Estimate, chance: float) -> float:
        """The measure's least standard error, where a contrast is near chance against chance.

        It describes useless predictors, so it fades out as the estimate leaves them behind.
        """
        least = self._least
        if not least or reduced.value > chance + least:
            return 0.0
        return least * float(np.clip(2 - (full.value - reduced.value) / (3 * least), 0, 1))

    @cached_property
    def _least(self) -> float:
        return self.measure.least_se(self.sample)
