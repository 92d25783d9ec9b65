"""From each feature set's predictions to the contrasts that a question asks for."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from superlearner.core.arrays import Array
from superlearner.core.estimate import Estimate
from vim.contrast import Contrast
from vim.questions import Question
from vim.scoring import Scorer


class Tally:
    """One measure's running sums for each row, so that no feature set's estimate need be kept."""

    def __init__(self, scorer: Scorer, question: Question, noisiness: float = 0.0) -> None:
        """``noisiness`` is how much the guard should make of the units' changes with more rows."""
        self.scorer, self.question, self._noisiness = scorer, question, noisiness
        self.values, self.errors = np.full((2, len(question.sets)), np.nan)
        self.doubts: dict[int, str | None] = {}
        self._featureless = Estimate(0.0)
        self._sums: dict[tuple[int, int], Estimate] = {}

    def add(self, model: int, prediction: Array) -> None:
        estimates = self.scorer.score(prediction)
        self._featureless = self._featureless if model else estimates[0]
        self.values[model] = estimates[0].value
        self.errors[model] = (estimates[0] - self._featureless).se
        if model and model in self.question.labelled:
            self.doubts[model] = self.scorer.doubt(prediction)
        self._share(model, [replace(one, changes=self._changes(one)) for one in estimates])

    def add_half_size(self, model: int, prediction: Array) -> None:
        """Predictions after training on half the rows. They follow those of ``add``."""
        half, value = self.scorer.score(prediction)[0], float(self.values[model])
        gain, least = value - half.value, self.scorer.least_gain(value) if model else 0.0
        gain = max(gain, least) if least else gain
        self._share(model, [Estimate(0.0, gain=gain, changes=-self._changes(half))] * 2)

    def _changes(self, estimate: Estimate) -> Array:
        return self._noisiness * estimate.contributions if self._noisiness else np.zeros(1)

    def _share(self, model: int, estimates: Sequence[Estimate]) -> None:
        for row, side, coefficient in self.question.uses[model]:
            term = estimates[side] if coefficient == 1 else coefficient * estimates[side]
            earlier = self._sums.get((row, side))
            self._sums[row, side] = term if earlier is None else earlier + term

    def contrasts(self) -> list[Contrast]:
        sampling = self.question.sampling and self.question.sampling(self.values)
        contrasts = []
        for number, row in enumerate(self.question.rows):
            full, reduced = self._sums[number, 0], self._sums.get((number, 1))
            if reduced is None:
                contrasts.append(Contrast(full, None))
                continue
            if sampling is not None:
                rescaled = reduced / row.excess
                full = replace(full - reduced + rescaled, sampling=sampling[number])
                reduced = rescaled
            least_se = self.scorer.least_se(full, reduced, self.values[0])
            contrasts.append(Contrast(full, reduced, least_se))
        return contrasts
