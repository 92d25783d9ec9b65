"""The default inference: paired, with a floor, and allowing for what learners have yet to learn."""

from dataclasses import replace
from math import ceil

import numpy as np

from superlearner.engine import StackingProblem, inflation
from superlearner.measures import Estimate
from vim.inference.base import Inference
from vim.inference.contrast import Contrast, Margins
from vim.inference.cross_fit import CrossFit
from vim.inference.gains import RunningGuard
from vim.inference.limits import interval
from vim.inference.score.evidence import add_score_tests
from vim.inference.scoring import Scorer
from vim.inference.sums import RunningContrasts
from vim.inputs.study import Study

_FLOOR = 0.1  # Of the standard error that sample splitting would have.
_GAINS = 1.25  # What learners have yet to learn, in units of their last doubling's gain.
_REGRETS = 0.75  # The same, in units of the half-size model's regret.
_SEED_NOISE = 0.75  # An estimate's standard deviation over seeds, in units of its instability.
_STEADY = 0.07  # The share of an interval's width that this is allowed to be.


class Guarded(Inference):
    """Every model is refitted on half of its training rows; docs/methods.md has the formulas."""

    name = adjective = comparisons = "guarded"

    def extra_fits(self, cross_fit: CrossFit) -> list[StackingProblem]:
        problem = cross_fit.on_halves(cross_fit.problem)
        if cross_fit.is_spare:  # Only the regret is worth measuring again.
            problem = replace(problem, sets=problem.sets[: max(cross_fit.question.full_models) + 1])
        return [problem]

    def sums(self, scorer: Scorer, cross_fit: CrossFit) -> RunningContrasts:
        return RunningGuard(scorer, cross_fit)

    def gather_evidence(self, study: Study, cross_fits: list[CrossFit]) -> None:
        add_score_tests(study, cross_fits)

    def draws_needed(self, sums: RunningContrasts) -> list[int]:
        assert isinstance(sums, RunningGuard)
        needed = []
        for row, contrast in enumerate(sums.contrasts()):
            low, high = interval(contrast, self._margins(contrast, np.inf), 2, 0.05)
            tolerance = _STEADY * (high - low) or 1
            needed.append(ceil((_SEED_NOISE * sums.instability(row) / tolerance) ** 2))
        return needed

    def _margins(self, contrast: Contrast, df: float) -> Margins:
        difference, full, reduced = contrast.difference, contrast.full, contrast.reduced
        gains = contrast.gains or Contrast(Estimate(0.0), Estimate(0.0))
        gain, variance = gains.difference, difference.variance
        below, above, shrinkage = 0.0, _GAINS * max(gains.full.value, 0), 1.0
        if contrast.regret is not None:  # It is the same gain, without the outcomes' noise.
            above = max(_REGRETS * contrast.regret, 0 if contrast.evidence else above)
        unlearned = above
        if reduced is not None and gains.reduced is not None:
            unpaired = row_variance(full) + row_variance(reduced)
            # A real effect makes the models unlike, and then neither their shortfalls cancel, nor
            # the noise of their training, which influence values take as given.
            unlikeness = min(row_variance(difference) / unpaired, 1) if unpaired else 0.0
            variance += floor_variance(full, reduced) + unlikeness * row_variance(gain)
            variance = max(variance, contrast.least_se**2)
            below = max(_GAINS * -gain.value, 0)
            if contrast.evidence:  # A proxy helps the learner, and the gains may not show it.
                strongest = max(contrast.evidence, key=lambda one: one.surprise)
                below = max(below, strongest.disowned * difference.value)
            if difference.value > 0:
                shortfall = _GAINS * unlikeness * max(gains.reduced.value, 0)
                shrinkage = max(1 - shortfall / difference.value, 0.5)
            # True importance is not negative, so a negative estimate is itself a sign of bias.
            above += max(-difference.value, 0)
        if contrast.two_sided:
            below = above = _GAINS * abs(gain.value)
            shrinkage = 1.0
        se = variance**0.5 * inflation(df)
        return Margins(difference.value, se, below, above, shrinkage, 2, unlearned)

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


def floor_variance(full: Estimate, reduced: Estimate) -> float:
    return 2 * _FLOOR**2 * (row_variance(full) + row_variance(reduced))


def row_variance(side: Estimate) -> float:
    return float(side.contributions @ side.contributions)
