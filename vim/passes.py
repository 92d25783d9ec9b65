"""The passes over the data that an analysis makes: one for each period, draw and goal."""

from dataclasses import dataclass, replace

import numpy as np

from superlearner.core.arrays import Array
from superlearner.core.folds import Splits, among
from superlearner.core.stacking import Problem, Target
from superlearner.learners.libraries import with_guidance
from vim.goals import Goal, goals_of
from vim.questions import Question
from vim.scoring import Scorer
from vim.study import Draws, Period, Study
from vim.tally import Tally


@dataclass
class Pass:
    """One goal, in one period, on one draw of the folds. ``rows`` are those that it scores."""

    draw: int
    period: Period
    goal: Goal
    problem: Problem
    rows: Array
    tallies: list[Tally]
    draws: Draws

    def halved(self) -> Problem:
        """The same problem with half the training rows, from which the guard learns the gains."""
        trainable = [self.draws.half == k % 2 for k in range(len(self.problem.splits))]
        return replace(self.problem, trainable=trainable)


def plan_passes(study: Study, question: Question, draws: Draws) -> list[Pass]:
    splitting = study.options.inference == "split" and question.kind != "predictiveness"
    half = draws.half if splitting else None
    guarded, passes = study.options.inference == "guarded", []
    for period in study.periods:
        data = study.within(period)
        for draw, whole in enumerate(draws.splits):
            splits = among(whole, data.weight > 0)
            if not all(len(train) and len(test) for train, test in splits):
                raise ValueError(f"A fold has no rows{period.where}. Use fewer folds.")
            rows = np.concatenate([test for _, test in splits])
            fold = np.repeat(np.arange(len(splits)), [len(test) for _, test in splits])
            seed = study.seed + 1000 * draw
            for goal in _goals(study, period, splits, seed):
                recipe = study.options.recipe(goal.target.family)
                recipe = replace(recipe, library=with_guidance(recipe.library))
                problem = Problem(recipe, goal.target, splits, question.sets, seed)
                problem = replace(problem, guided=question.guided)
                noisiness = guarded * _noisiness(goal.target)
                scorers = [Scorer(scoring, data, rows, fold, half) for scoring in goal.scorings]
                tallies = [Tally(scorer, question, noisiness) for scorer in scorers]
                passes.append(Pass(draw, period, goal, problem, rows, tallies, draws))
    return passes


def _noisiness(target: Target) -> float:
    """From 0 to 1. Inverse probabilities, as weights or in outcomes, let a few rows sway a fit."""
    if target.by_fold is not None:
        return 1.0
    weight = target.weight[target.weight > 0]
    return float(min(np.log2(weight.max() / weight.min()), 1))


def _goals(study: Study, period: Period, splits: Splits, seed: int) -> list[Goal]:
    """A period's goals, with its name in whatever they have to say."""
    lead = f"Among the rows{period.where}: " if period.keys else ""
    try:
        goals = goals_of(study, study.within(period), splits, seed)
    except ValueError as error:
        if not lead:
            raise
        raise ValueError(f"{lead}{error}") from error
    return [
        replace(
            goal, notes=[lead + n for n in goal.notes], warnings=[lead + w for w in goal.warnings]
        )
        for goal in goals
    ]
