"""The one way from a study and a question to a result."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from superlearner.core.failures import report_failures, report_ignored_weights
from superlearner.measures import AtHorizon
from vim.checks import check_features
from vim.contrast import Contrast
from vim.fitting import fit_passes
from vim.models import Models
from vim.passes import Pass, plan_passes
from vim.pilot import with_quick_library
from vim.questions import Question
from vim.reporting import Findings, conclude
from vim.result import Result
from vim.study import Study, draw_folds
from vim.tally import Tally

_MOST_INFLUENCE_VALUES = 250_000_000


def analyse(study: Study, question: Question) -> Result:
    parts = [(part, draw_folds(part)) for part in study.parts]
    repeats = max(len(draws.splits) for _, draws in parts)
    _require_room(study, question, repeats)
    findings = Findings(list(study.data.table.notes), check_features(study.data, question))
    models, passes = Models(study, question), []
    for part, draws in parts:
        if question.kind == "shapley":
            part = with_quick_library(part, question, draws)
        own = plan_passes(part, question, draws)
        fit_passes(part, own, models)
        passes += own
    _review(study, [one for one in passes if one.draw == 0], models, findings)
    recipe = passes[0].problem.recipe
    settings = {
        "folds": len(passes[0].problem.splits),
        "repeats": repeats,
        "seed": study.seed,
        "learners": list({name: None for one in passes for name in one.problem.recipe.library}),
        "method": type(recipe.method).__name__,
        "nested": recipe.nesting is not None,
    }
    tallies = [(one.period.keys, tally) for one in passes for tally in one.tallies]
    keys, contrasts = gather(study, question, tallies)
    result = conclude(study, question, keys, contrasts, findings, settings)
    result.predictions, result.weights = models.predictions(), models.weights()
    result.failures = models.failures
    return result


def _require_room(study: Study, question: Question, repeats: int) -> None:
    """Each side of each row keeps an influence value for every unit, in each period and draw."""
    lines = len(question.rows) * sum(len(part.measures) for part in study.parts)
    units, times = study.data.units.max() + 1, len(study.periods)
    if times * repeats > 1 and 2 * lines * times * repeats * units > _MOST_INFLUENCE_VALUES:
        raise ValueError(
            f"{lines:,} estimates at {times} time(s), with {repeats} repeat(s) on {units:,} "
            f"independent units, are past the limit of {_MOST_INFLUENCE_VALUES // 2:,} for their "
            "product. Name fewer features or measures, use fewer repeats, or merge times."
        )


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


def gather(
    study: Study, question: Question, tallies: list[tuple[dict[str, Any], Tally]]
) -> tuple[pd.DataFrame, list[list[Contrast]]]:
    """The result's keys, in the order asked, and each one's contrast in every draw of the folds."""
    labels = list(study.measures)
    draws: dict[tuple[int, int, tuple[tuple[str, Hashable], ...]], list[Contrast]]
    draws = defaultdict(list)
    for period, tally in tallies:
        scoring = tally.scorer.scoring
        extra = tuple((scoring.keys | period).items())
        for row, contrast in enumerate(tally.contrasts()):
            draws[row, labels.index(scoring.label), extra].append(contrast)

    def place(key: Any) -> tuple[int, int, int]:
        row, number, extra = key
        measure = study.measures[labels[number]]
        horizons = measure.horizons if isinstance(measure, AtHorizon) else []
        return row, number, horizons.index(dict(extra)["horizon"]) if horizons else 0

    order = sorted(draws, key=place)
    keys = [
        {"feature": None, "measure": labels[measure]} | question.rows[row].keys | dict(extra)
        for row, measure, extra in order
    ]
    return pd.DataFrame(keys), [draws[key] for key in order]
