"""The default inference: paired, with a floor, and allowing for what learners have yet to learn."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property

import numpy as np

from superlearner.engine import Array, Loss, Regressand, StackingProblem, inflation
from superlearner.measures import Estimate
from vim.estimands.questions import Question
from vim.inference.base import Inference
from vim.inference.contrast import Contrast, Evidence, Margins
from vim.inference.scoring import Scorer
from vim.inference.sums import RowSums, RunningContrasts

_FLOOR = 0.1  # Of the standard error that sample splitting would have.
_GAINS = 1.25  # What learners have yet to learn, in units of their last doubling's gain.
_REGRETS = 0.75  # The same, in units of the half-size model's regret.


class Guarded(Inference):
    """Every model is refitted on half of its training rows; docs/methods.md has the formulas."""

    name = adjective = comparisons = "guarded"

    def extra_fits(self, problem: StackingProblem, half: Array) -> list[StackingProblem]:
        return [replace(problem, training_rows=[half == k % 2 for k in range(len(problem.splits))])]

    def sums(self, scorer: Scorer, question: Question, regressand: Regressand) -> RunningContrasts:
        return RunningGuard(scorer, question, _training_noise(regressand))

    def _margins(self, contrast: Contrast, df: float) -> Margins:
        difference, full, reduced = contrast.difference, contrast.full, contrast.reduced
        gains = contrast.gains or Contrast(Estimate(0.0), Estimate(0.0))
        gain, variance = gains.difference, difference.variance
        below, above, shrinkage = 0.0, _GAINS * max(gains.full.value, 0), 1.0
        if contrast.regret is not None:  # It is the same gain, without the outcomes' noise.
            above = _REGRETS * contrast.regret
        if reduced is not None and gains.reduced is not None:
            unpaired = row_variance(full) + row_variance(reduced)
            # A real effect makes the models unlike, and then neither their shortfalls cancel, nor
            # the noise of their training, which influence values take as given.
            unlikeness = min(row_variance(difference) / unpaired, 1) if unpaired else 0.0
            variance += 2 * _FLOOR**2 * unpaired + unlikeness * row_variance(gain)
            variance = max(variance, contrast.least_se**2)
            below = max([_GAINS * -gain.value, 0, *(one.disowned for one in contrast.evidence)])
            if difference.value > 0:
                shortfall = _GAINS * unlikeness * max(gains.reduced.value, 0)
                shrinkage = max(1 - shortfall / difference.value, 0.5)
            # True importance is not negative, so a negative estimate is itself a sign of bias.
            above += max(-difference.value, 0)
        if contrast.two_sided:
            below = above = _GAINS * abs(gain.value)
            shrinkage = 1.0
        se = variance**0.5 * inflation(df)
        return Margins(difference.value, se, below, above, shrinkage, tails=2)

    def notes(self, analysis: str, fitted: bool) -> list[str]:
        if fitted:
            return []
        return ["These models cannot be refitted, so the guard makes no allowance for their bias."]

    def sentences(self, contrasts: list[Contrast]) -> list[str]:
        compared, gains = contrasts[0].reduced is not None, [c.gains for c in contrasts if c.gains]
        noisy = any(one.full.contributions.any() for one in gains)
        applies = {
            "To hold near zero importance they are guarded, a method of this software: "
            "the paired standard error is combined with a fixed fraction of that of sample "
            "splitting.": compared,
            "To allow for the learners' bias, their limits are widened according to the gain in "
            "predictiveness between training on half of the rows and on all.": bool(gains),
            "The change in the influence values between those fits adds to the variance.": compared
            and noisy,
            "The upper limit of a negative estimate is raised by that estimate's size.": compared,
            "Zero importance was also tested by guarded score tests: generalised covariances (Shah "
            "and Peters, 2020) of the reduced model's residuals with linear, curved and "
            "interaction terms of the features, given the rest, combined by a weighted "
            "Bonferroni rule.": any(one.evidence for one in contrasts),
            "A lower limit is above zero exactly when p is below one minus the level.": compared,
        }
        return [sentence for sentence, is_true in applies.items() if is_true]


def row_variance(side: Estimate) -> float:
    return float(side.contributions @ side.contributions)


def _training_noise(regressand: Regressand) -> float:
    """From 0 to 1. Inverse probabilities, as weights or in outcomes, let a few rows sway a fit."""
    if regressand.by_fold is not None:
        return 1.0
    weight = regressand.weight[regressand.weight > 0]
    return float(min(np.log2(weight.max() / weight.min()), 1))


class RunningGuard(RunningContrasts):
    """Also sums each model's gain from half of the training rows to all of them.

    The changes in the units' contributions count in proportion to ``training_noise``.
    """

    def __init__(self, scorer: Scorer, question: Question, training_noise: float) -> None:
        super().__init__(scorer, question)
        self._noise, self._gains = training_noise, RowSums(question)
        self.evidence: dict[int, list[Evidence]] = defaultdict(list)
        self.split: RunningContrasts | None = None  # The same fits, scored on separate halves.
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
