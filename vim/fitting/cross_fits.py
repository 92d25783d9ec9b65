"""The cross-fits of an analysis: one for each period, draw of the folds and target."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from superlearner.engine import (
    EnsembleSpec,
    Stacked,
    StackingProblem,
    among,
    out_of_fold,
    validated_rows,
    with_guidance,
)
from vim.estimands.questions import Question
from vim.inference.base import Inference
from vim.inference.cross_fit import CrossFit
from vim.inference.scoring import Scorer
from vim.inputs.draws import Draws
from vim.inputs.study import Study


def plan_cross_fits(
    study: Study, question: Question, inference: Inference, draws: Draws, spare: int | None = None
) -> list[CrossFit]:
    """For the planned draws, or else for the one that is ``spare``."""
    half = draws.half if inference.splits_sample and question.kind != "predictiveness" else None
    cross_fits = []
    for period, draw in product(study.periods, range(draws.planned) if spare is None else [spare]):
        data, seed = study.within(period), study.seed + 1000 * draw
        splits = among(draws.splits[draw], data.weight > 0)
        if not all(len(train) and len(test) for train, test in splits):
            raise ValueError(f"A fold has no rows{period.where}. Use fewer folds.")
        rows, fold = validated_rows(splits)
        try:
            kept = draws.curves.setdefault((period, draw, study.subgroups is None), {})
            targets = study.targets(period, splits, seed, kept)
        except ValueError as error:
            raise ValueError(period.about(str(error))) from error
        for target in targets:
            regressand = target.regressand()
            spec = EnsembleSpec.of(study.options.nuisance.outcome_learner, regressand.family)
            if question.choose is None:
                spec, chosen = replace(spec, library=with_guidance(spec.library)), None
            else:
                chosen = question.choose(data, regressand, splits, seed)
            problem = StackingProblem(
                spec,
                regressand,
                splits,
                question.sets,
                seed,
                guided=question.guided,
                sets_by_fold=chosen,
            )
            one = CrossFit(question, draws, draw, period, target, problem, rows)
            for scoring, part in product(target.scorings(), study.scored_parts(rows)):
                scorer = Scorer(scoring, data, study.units, rows, fold, half, part)
                one.running.append(inference.sums(scorer, one))
            cross_fits.append(one)
    return cross_fits


def plan_spare_fits(study: Study, inference: Inference, planned: list[CrossFit]) -> list[CrossFit]:
    """Further draws, each for the rows that still need one."""
    question, draws = planned[0].question, planned[0].draws
    if not question.tested or len(draws.splits) == draws.planned:
        return []
    needed = np.array([inference.draws_needed(sums) for one in planned for sums in one.running])
    cross_fits = []
    for draw in range(draws.planned, min(len(draws.splits), needed.max())):
        rows = np.flatnonzero((needed > draw).any(axis=0))
        own = plan_cross_fits(study, question.only(rows.tolist()), inference, draws, draw)
        # A measure takes only the draws that it needs, so as not to depend on the other measures.
        for sums, counts in zip((s for one in own for s in one.running), needed, strict=True):
            sums.places = {k: int(row) for k, row in enumerate(rows) if counts[row] > draw}
        cross_fits += own
    return cross_fits


def run_cross_fits(
    study: Study, inference: Inference, cross_fits: list[CrossFit]
) -> Iterator[tuple[CrossFit, int | None, Stacked]]:
    """Fit every feature set and score it as it arrives. Yield its number; None if extra."""
    if not cross_fits:
        return
    # The quicker extra fits come last, where they even out the workers' loads.
    fits = [
        (one, problem)
        for one in cross_fits
        for problem in (one.problem, *inference.extra_fits(one))
    ]
    for number, model, stacked in out_of_fold(study.data, [own for _, own in fits], study.runtime):
        one, problem = fits[number]
        prediction, is_extra = np.concatenate(stacked.predictions), problem is not one.problem
        for sums in one.running:
            (sums.add_extra if is_extra else sums.add)(model, sums.scorer.within(prediction))
        yield one, None if is_extra else model, stacked
