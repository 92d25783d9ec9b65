"""The one way from a study and a question to a result."""

from collections import defaultdict
from collections.abc import Hashable

import numpy as np
import pandas as pd

from superlearner.core.failures import report_failures, report_ignored_weights
from vim.checks import check_features
from vim.contrast import Contrast
from vim.fitting import fit_passes
from vim.models import Models
from vim.passes import Pass, plan_passes
from vim.questions import Question
from vim.reporting import Findings, conclude
from vim.result import Result
from vim.study import Study, draw_folds


def analyse(study: Study, question: Question) -> Result:
    draws = draw_folds(study)
    findings = Findings(warnings=check_features(study.data, question))
    passes = plan_passes(study, question, draws)
    models = fit_passes(study, question, draws, passes)
    _review(study, [one for one in passes if one.draw == 0], models, findings)
    recipe = passes[0].problem.recipe
    settings = {
        "folds": len(draws.splits[0]),
        "repeats": len(draws.splits),
        "seed": study.seed,
        "learners": list(recipe.library),
        "method": type(recipe.method).__name__,
        "nested": recipe.nesting is not None,
    }
    keys, contrasts = _gather(study, question, passes)
    result = conclude(study, question, keys, contrasts, findings, settings)
    result.predictions, result.weights = models.predictions(), models.weights()
    result.failures = models.failures
    return result


def _review(study: Study, passes: list[Pass], models: Models, findings: Findings) -> None:
    """Add what the passes of one draw of the folds give cause to say."""
    for one in passes:
        findings.notes += one.goal.notes
        findings.warnings += one.goal.warnings
        for tally in one.tallies:
            scoring = tally.scorer.scoring
            findings.inspect(scoring, tally.values, tally.errors, tally.doubts, one.period.where)
    troubles = dict.fromkeys(message for one in passes for message in one.goal.troubles)
    findings.learners = [*troubles, *report_failures(models.failures)]
    if study.data.weighted:
        findings.learners += report_ignored_weights(passes[0].problem.recipe.library)
    scored = sum(len(one.rows) for one in passes if one.goal.label == passes[0].goal.label)
    if (unscored := np.count_nonzero(study.data.weight) - scored) > 0:
        findings.notes.append(
            f"{unscored:,} rows are in no validation fold, so they train but are not scored."
        )


def _gather(
    study: Study, question: Question, passes: list[Pass]
) -> tuple[pd.DataFrame, list[list[Contrast]]]:
    """The result's keys, in the order asked, and each one's contrast in every draw of the folds."""
    labels = list(study.measures)
    draws: dict[tuple[int, int, tuple[tuple[str, Hashable], ...]], list[Contrast]]
    draws = defaultdict(list)
    for one in passes:
        for tally in one.tallies:
            scoring = tally.scorer.scoring
            extra = tuple((scoring.keys | one.period.keys).items())
            for row, contrast in enumerate(tally.contrasts()):
                draws[row, labels.index(scoring.label), extra].append(contrast)
    order = sorted(draws, key=lambda key: key[:2])
    keys = [
        {"feature": None, "measure": labels[measure]} | question.rows[row].keys | dict(extra)
        for row, measure, extra in order
    ]
    return pd.DataFrame(keys), [draws[key] for key in order]
