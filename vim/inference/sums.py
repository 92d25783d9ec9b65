"""From each feature set's predictions to the contrasts that a question asks for."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from superlearner.engine import Array
from superlearner.measures import Estimate
from vim.estimands.questions import Question
from vim.inference.contrast import Contrast
from vim.inference.scoring import Scorer


class RowSums:
    """Each row's two weighted sums, to which the feature sets' estimates are added as they come."""

    def __init__(self, question: Question) -> None:
        self._question = question
        self._sums: dict[tuple[int, int], Estimate] = {}

    def add(self, model: int, estimates: Sequence[Estimate]) -> None:
        for row, side, coefficient in self._question.uses[model]:
            term = estimates[side] if coefficient == 1 else coefficient * estimates[side]
            earlier = self._sums.get((row, side))
            self._sums[row, side] = term if earlier is None else earlier + term

    def sides(self, row: int) -> tuple[Estimate, Estimate | None]:
        full, reduced = self._sums[row, 0], self._sums.get((row, 1))
        if reduced is None or self._question.sampling is None:
            return full, reduced
        rescaled = reduced / self._question.rows[row].excess
        return full - reduced + rescaled, rescaled


class RunningContrasts:
    """One measure's contrasts, summed so that no feature set's estimate need be kept.

    ``values`` has each set's predictiveness, and ``errors`` the standard error of its lead over
    the first set, which has no features. ``places`` maps the rows that count to the result's.
    """

    def __init__(self, scorer: Scorer, question: Question) -> None:
        self.scorer, self.question = scorer, question
        self.values, self.errors = np.full((2, len(question.sets)), np.nan)
        self.warnings: dict[int, str | None] = {}
        self.places = {row: row for row in range(len(question.rows))}
        self.split: RunningContrasts | None = None  # The same fits, scored on separate halves.
        self._featureless, self._sums = Estimate(0.0), RowSums(question)

    def add(self, model: int, prediction: Array) -> Estimate:
        estimates = self.scorer.score(prediction)
        self._featureless = self._featureless if model else estimates[0]
        self.values[model] = estimates[0].value
        self.errors[model] = (estimates[0] - self._featureless).se
        if model and model in self.question.labelled:
            self.warnings[model] = self.scorer.warning(prediction)
        self._sums.add(model, estimates)
        return estimates[0]

    def add_extra(self, model: int, prediction: Array) -> None:
        """Predictions from an inference's extra fits. They follow those of ``add``."""
        raise NotImplementedError

    def contrasts(self) -> list[Contrast]:
        sampling = self.question.sampling and self.question.sampling(self.values)
        contrasts = []
        for row in range(len(self.question.rows)):
            full, reduced = self._sums.sides(row)
            if sampling is not None:
                full = replace(full, sampling=sampling[row])
            least_se = 0.0
            if reduced is not None:
                least_se = self.scorer.least_se(full, reduced, self.values[0])
            elif self.question.choose and 0 not in self.question.rows[row].full:
                least_se = self.scorer.least_se(full, full, self.values[0])
            contrasts.append(Contrast(full, reduced, least_se))
        return contrasts
