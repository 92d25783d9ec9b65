"""The one way from a study and a question to a result."""

import numpy as np

from superlearner.engine import report_failures, report_ignored_weights
from vim.estimands.questions import Question
from vim.estimands.variation import add_variation
from vim.fitting.cross_fits import plan_cross_fits, plan_spare_fits, run_cross_fits
from vim.fitting.feature_checks import check_features
from vim.fitting.models import Models
from vim.fitting.pilot import with_quick_library
from vim.inference.cross_fit import CrossFit
from vim.inference.kinds import read_inference
from vim.inputs.draws import draw_folds
from vim.inputs.study import Study
from vim.results.conclusion import conclude
from vim.results.diagnostics import Findings
from vim.results.result import Result

_MOST_INFLUENCE_VALUES = 250_000_000


def analyse(study: Study, question: Question) -> Result:
    inference = read_inference(study.options.inference)
    add_variation(question, study)
    study = study.with_scorable_subgroups(inference.splits_sample)
    parts = [(part, draw_folds(part, inference.splits_sample)) for part in study.parts]
    _require_room(study, question, max(draws.planned for _, draws in parts))
    findings = Findings(list(study.data.table.notes), check_features(study.data, question))
    models, cross_fits = Models(study), []
    for part, draws in parts:
        if question.kind == "shapley":
            part = with_quick_library(part, question, draws)
        own = plan_cross_fits(part, question, inference, draws)
        models.labels_targets |= len({one.target.label for one in own}) > 1
        for fitted in run_cross_fits(part, inference, own):
            models.record(*fitted)
        inference.gather_evidence(part, own)
        spare = plan_spare_fits(part, inference, own)
        for fitted in run_cross_fits(part, inference, spare):
            models.record(*fitted)
        cross_fits += own + spare
    _review(study, [one for one in cross_fits if one.draw == 0], models, findings)
    spec = cross_fits[0].problem.spec
    settings = {
        "folds": len(cross_fits[0].problem.splits),
        "repeats": 1 + max(one.draw for one in cross_fits),
        "learners": list({name: None for one in cross_fits for name in one.problem.spec.library}),
        "method": spec.method.name,
        "nested": spec.nesting is not None,
        "features": question.described,
    }
    running = [(one.period, sums) for one in cross_fits for sums in one.running]
    result = conclude(study, question, running, findings, settings)
    result.predictions, result.weights = models.predictions(), models.weights()
    result.failures = models.failures
    return result


def _require_room(study: Study, question: Question, repeats: int) -> None:
    """Each side of each row keeps an influence value for every unit, in each period and draw."""
    lines = len(question.rows) * sum(len(part.measures) for part in study.parts)
    lines *= 1 if study.subgroups is None else len(study.subgroups.labels)
    units, times = study.data.units.max() + 1, len(study.periods)
    if (
        times * repeats > 1 or study.subgroups
    ) and 2 * lines * times * repeats * units > _MOST_INFLUENCE_VALUES:
        raise ValueError(
            f"{lines:,} estimates at {times} time(s), with {repeats} repeat(s) on {units:,} "
            f"independent units, are past the limit of {_MOST_INFLUENCE_VALUES // 2:,} for their "
            "product. Name fewer features or measures, use fewer repeats, or merge times."
        )


def _review(study: Study, first: list[CrossFit], models: Models, findings: Findings) -> None:
    """Add what the ``first`` draw of the folds gives cause to say."""
    for one in first:
        findings.inspect(one.target, one.running, one.period)
    findings.learners += report_failures(models.failures)
    if study.data.weighted:
        findings.learners += report_ignored_weights(first[0].problem.spec.library)
    scored = sum(len(one.rows) for one in first if one.target.label == first[0].target.label)
    if (unscored := np.count_nonzero(study.data.weight) - scored) > 0:
        findings.notes.append(
            f"{unscored:,} rows are in no validation fold, so they train but are not scored."
        )
