"""What the guard learns from refitting every model on half of its training rows."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from math import ceil

import numpy as np

from superlearner.engine import Array, Loss, Regressand
from superlearner.measures import Estimate
from vim.estimands.questions import Row
from vim.inference.contrast import Contrast, Evidence
from vim.inference.cross_fit import CrossFit
from vim.inference.scoring import Scorer
from vim.inference.sums import RowSums, RunningContrasts

_HELD_CELLS = 30_000_000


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

    def __init__(self, scorer: Scorer, cross_fit: CrossFit) -> None:
        question, self._is_spare = cross_fit.question, cross_fit.is_spare
        super().__init__(scorer, question)
        self._noise, self._gains = _training_noise(cross_fit.problem.regressand), RowSums(question)
        self.evidence: dict[int, list[Evidence]] = defaultdict(list)
        if question.tested and (halved := scorer.on_halves(cross_fit.draws.half)):
            self.split = RunningContrasts(halved, question)
        self.predictions: dict[int, list[Array]] = defaultdict(list)  # Whole, then halved.
        self._regrets: dict[int, float | None] = {}
        # Many feature sets share out the rows that are held until their halved fits arrive.
        rows = len(scorer.rows)
        self._held_rows = np.arange(0, rows, ceil(rows * len(question.sets) / _HELD_CELLS))
        self._held: dict[int, Array] = {}
        self.tested: set[int] = set()  # The rows that have had the score test.

    @property
    def tests_mean(self) -> bool:
        return bool(self.question.tested) and None not in self._regrets.values()

    def add(self, model: int, prediction: Array) -> Estimate:
        estimate = super().add(model, prediction)
        if self.question.tested:
            self.predictions[model].append(prediction)
        if model in self.question.full_models:
            self._held[model] = prediction[self._held_rows]
        if self.split is not None:
            self.split.add(model, prediction)
        self._add_gain(model, 0.0, estimate.contributions)
        return estimate

    def add_extra(self, model: int, prediction: Array) -> None:
        if self.question.tested:
            self.predictions[model].append(prediction)
        if model in self._held:
            whole, rows = self._held.pop(model), self._held_rows
            self._regrets[model] = self.scorer.regret(whole, prediction[rows], rows)
        half, value = self.scorer.score(prediction)[0], float(self.values[model])
        gain, measure = value - half.value, self.scorer.measure
        # A learner that ignores a weak effect shows no gain, so a share of the loss stands in.
        if model and isinstance(measure, Loss):
            gain = max(gain, self._least_share * (measure.bounds[1] - value))
        self._add_gain(model, gain, -half.contributions)

    def instability(self, row: int) -> float:
        """How much halving the training rows changes a tested row, as a standard error."""
        (full,), (reduced,) = self.question.rows[row].full, self.question.rows[row].reduced or {}
        pairs = zip(self.predictions[full], self.predictions[reduced], strict=True)
        whole, halved = (self.scorer.score(a)[0] - self.scorer.score(b)[0] for a, b in pairs)
        return (whole - halved).se

    @cached_property
    def _least_share(self) -> float:
        measure, sample = self.scorer.measure, self.scorer.sample
        loss = measure.bounds[1] - measure.evaluate(sample, measure.constant(sample)).value
        return 2 * measure.least_se(sample) / loss * self.scorer.copies

    def _add_gain(self, model: int, value: float, changes: Array) -> None:
        gain = Estimate(value, self._noise * changes) if self._noise else Estimate(value)
        self._gains.add(model, (gain, gain))

    def _regret(self, row: Row) -> float | None:
        """The mean over a comparison's full models."""
        regrets = [one for model in row.full if (one := self._regrets[model]) is not None]
        if not regrets or row.reduced is None:
            return None
        return float(np.average(regrets, weights=np.abs(list(row.full.values()))))

    def contrasts(self) -> list[Contrast]:
        pairs, measure = enumerate(super().contrasts()), self.scorer.measure
        most, in_subgroup = measure.most_importance, bool(self.scorer.part.keys)
        # In a subgroup that a model does not know, even the best one may lose by a feature.
        least = [
            0.0 if measure.oracle and (not in_subgroup or row in self.tested) else -most
            for row in range(len(self.question.rows))
        ]
        return [
            replace(
                one,
                gains=None if self._is_spare else Contrast(*self._gains.sides(row)),
                evidence=tuple(self.evidence[row]),
                bounds=one.bounds if one.reduced is None else (least[row], most),
                regret=self._regret(self.question.rows[row]),
            )
            for row, one in pairs
        ]
