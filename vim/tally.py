"""From each feature set's predictions to the contrasts that a question asks for."""

from dataclasses import replace

import numpy as np

from superlearner.core.arrays import Array
from superlearner.core.estimate import Estimate
from vim.contrast import Contrast
from vim.questions import Question
from vim.scoring import Scorer


class Tally:
    """One measure's running sums for each row, so that no feature set's estimate need be kept."""

    def __init__(self, scorer: Scorer, question: Question) -> None:
        self.scorer, self.question = scorer, question
        self.values, self.errors, self.half_size = np.full((3, len(question.sets)), np.nan)
        self.doubts: dict[int, str | None] = {}
        self._sums: dict[tuple[int, int], Estimate] = {}

    def add(self, model: int, prediction: Array) -> None:
        estimates = self.scorer.score(prediction)
        self.values[model], self.errors[model] = estimates[0].value, estimates[0].se
        if model and model in self.question.labelled:
            self.doubts[model] = self.scorer.doubt(prediction)
        if not np.isnan(self.half_size[model]):
            value = self.values[model]
            least = self.scorer.least_gain(value) if model else 0.0
            gain = value - self.half_size[model]
            gained = replace(estimates[0], gain=max(gain, least) if least else gain)
            estimates = (gained, gained)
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
