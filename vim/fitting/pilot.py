"""The default library for Shapley values, whose hundreds of fits must each be quick."""

from collections import deque
from dataclasses import replace

from superlearner.engine import Library, smooth_library, usual_measures
from superlearner.learners import Boosting
from superlearner.measures import Estimate
from vim.estimands.questions import Question, Row, union
from vim.fitting.cross_fits import plan_cross_fits, run_cross_fits
from vim.inference.base import Paired
from vim.inputs.draws import Draws
from vim.inputs.study import Study

SMOOTH = smooth_library()
WITH_TREES: Library = SMOOTH | {"boosting": Boosting(effort=0.5)}
_EVIDENCE = 2.0  # Standard errors.


def with_quick_library(study: Study, question: Question, draws: Draws) -> Study:
    """Trees double the time, so they join only if they improve the model of all the features."""
    if study.options.learner is not None:
        return study
    pilot = Question("predictiveness")
    pilot.rows = [Row({}, {pilot.model(union(*question.sets)): 1.0}, None)]
    judged = replace(study, subgroups=None, measures=usual_measures(study.data, study.measures))
    smooth, trees = (_scores(judged, pilot, draws, library) for library in (SMOOTH, WITH_TREES))
    gains = [trees[label] - smooth[label] for label in smooth]
    needed = any(gain.value > _EVIDENCE * gain.se for gain in gains)
    return replace(study, options=replace(study.options, learner=WITH_TREES if needed else SMOOTH))


def _scores(study: Study, pilot: Question, draws: Draws, library: Library) -> dict[str, Estimate]:
    """Each measure's predictiveness, summed over periods and draws of the folds."""
    study = replace(study, options=replace(study.options, learner=library))
    cross_fits = plan_cross_fits(study, pilot, Paired(), draws)
    deque(run_cross_fits(study, Paired(), cross_fits), maxlen=0)
    scores = dict.fromkeys(study.measures, Estimate(0.0))
    for sums in (sums for one in cross_fits for sums in one.running):
        scores[sums.scorer.scoring.label] += sums.contrasts()[0].full
    return scores
