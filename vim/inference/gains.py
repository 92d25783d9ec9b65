"""What the guard learns from refitting every model on half of its training rows."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property

import numpy as np

from superlearner.engine import Array, Loss, Regressand
from superlearner.measures import Estimate
from vim.estimands.questions import Question
from vim.inference.contrast import Contrast, Evidence
from vim.inference.cross_fit import CrossFit
from vim.inference.scoring import Scorer
from vim.inference.sums import RowSums, RunningContrasts


def _training_noise(regressand: Regressand) -> float:
    """From 0 to 1. Inverse probabilities, as weights or in outcomes, let a few rows sway a fit."""
    if regressand.by_fold is not None:
        return 1.0
    weight = regressand.weight[regressand.weight > 0]
    return float(min(np.log2(weight.max() / weight.min()), 1))


class RunningGuard(RunningContrasts):
    """Also sums each model's gain from half of the training rows to all of them.

    The changes in the units' contributions count as far as a few rows can sway a fit.
    """

    def __init__(self, scorer: Scorer, question: Question, cross_fit: CrossFit) -> None:
        super().__init__(scorer, question)
        self._noise, self._gains = _training_noise(cross_fit.problem.regressand), RowSums(question)
        self.evidence: dict[int, list[Evidence]] = defaultdict(list)
        if question.tested and (halved := scorer.on_halves(cross_fit.draws.half)):
            self.split = RunningContrasts(halved, question)
        self.predictions: dict[int, list[Array]] = defaultdict(list)  # Whole, then halved.
        self._regrets: dict[int, float | None] = {}
        self.tests_mean = False

    def add(self, model: int, prediction: Array) -> Estimate:
        estimate = super().add(model, prediction)
        if self.question.tested:
            self.predictions[model].append(prediction)
        if self.split is not None:
            self.split.add(model, prediction)
        self._add_gain(model, 0.0, estimate.contributions)
        return estimate

    def add_extra(self, model: int, prediction: Array) -> None:
        if self.question.tested:
            self.predictions[model].append(prediction)
            if model in self._full_models:
                self._regrets[model] = self.scorer.regret(*self.predictions[model])
                self.tests_mean = self._regrets[model] is not None
        half, value = self.scorer.score(prediction)[0], float(self.values[model])
        gain, measure = value - half.value, self.scorer.measure
        # A learner that ignores a weak effect shows no gain, so a share of the loss stands in.
        if model and isinstance(measure, Loss):
            gain = max(gain, self._least_share * (measure.bounds[1] - value))
        self._add_gain(model, gain, -half.contributions)

    @cached_property
    def _full_models(self) -> set[int]:
        return {model for row in self.question.rows for model in row.full}

    @cached_property
    def _least_share(self) -> float:
        measure, sample = self.scorer.measure, self.scorer.sample
        loss = measure.bounds[1] - measure.evaluate(sample, measure.constant(sample)).value
        return 2 * measure.least_se(sample) / loss * self.scorer.copies

    def _add_gain(self, model: int, value: float, changes: Array) -> None:
        gain = Estimate(value, self._noise * changes) if self._noise else Estimate(value)
        self._gains.add(model, (gain, gain))

    def contrasts(self) -> list[Contrast]:
        pairs, measure = enumerate(super().contrasts()), self.scorer.measure
        bounds = (0.0 if measure.oracle else -measure.most_importance), measure.most_importance
        return [
            replace(
                one,
                gains=Contrast(*self._gains.sides(row)),
                evidence=tuple(self.evidence[row]),
                bounds=one.bounds if one.reduced is None else bounds,
                regret=self._regrets.get(next(iter(self.question.rows[row].full))),
            )
            for row, one in pairs
        ]
