"""The default library for Shapley values, whose hundreds of fits must each be quick."""

from dataclasses import replace

from superlearner.core.estimate import Estimate
from superlearner.learners import Boosting
from superlearner.learners.libraries import Library, smooth_library
from superlearner.measures import AtHorizon, AverageValue, CIndex, Measure
from superlearner.measures.names import read_measures
from vim.fitting import fit_passes
from vim.models import Models
from vim.passes import plan_passes
from vim.questions import Question, Row, union
from vim.study import Draws, Study

SMOOTH = smooth_library()
WITH_TREES: Library = SMOOTH | {"boosting": Boosting(effort=0.5)}
_EVIDENCE = 2.0  # Standard errors.


def with_quick_library(study: Study, question: Question, draws: Draws) -> Study:
    """Trees double the time, so they join only if they improve the model of all the features."""
    if study.options.learner is not None:
        return study
    pilot = Question("predictiveness")
    pilot.rows = [Row({}, {pilot.model(union(*question.sets)): 1.0}, None)]
    judged = replace(study, measures=_usual_measures(study))
    smooth, trees = (_scores(judged, pilot, draws, library) for library in (SMOOTH, WITH_TREES))
    gains = [trees[label] - smooth[label] for label in smooth]
    needed = any(gain.value > _EVIDENCE * gain.se for gain in gains)
    return replace(study, options=replace(study.options, learner=WITH_TREES if needed else SMOOTH))


def _usual_measures(study: Study) -> dict[str, Measure]:
    """The outcome's default measure judges, so that no row depends on the others' measures."""
    first = next(iter(study.measures.values()))
    if study.data.outcome.family.kind == "censored":
        assert isinstance(first, AtHorizon)
        return {"c_index": CIndex(horizon=first.horizon)}
    rules = {k: one for k, one in study.measures.items() if isinstance(one, AverageValue)}
    return {**rules} or read_measures(None, study.data.outcome.family)


def _scores(study: Study, pilot: Question, draws: Draws, library: Library) -> dict[str, Estimate]:
    """Each measure's predictiveness, summed over periods and draws of the folds."""
    study = replace(study, options=replace(study.options, learner=library, inference="paired"))
    passes = plan_passes(study, pilot, draws)
    fit_passes(study, passes, Models(study, pilot))
    scores = dict.fromkeys(study.measures, Estimate(0.0))
    for tally in (tally for one in passes for tally in one.tallies):
        scores[tally.scorer.scoring.label] += tally.contrasts()[0].full
    return scores
