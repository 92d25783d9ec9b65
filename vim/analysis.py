"""The one way from a study and a question to a result."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from superlearner.core.arrays import Array
from superlearner.core.crossfit import report_failures, report_ignored_weights
from superlearner.core.estimate import Estimate
from superlearner.core.stacking import Problem, Stacked, out_of_fold
from superlearner.learners.libraries import candidate_names
from vim.checks import check_features
from vim.contrast import Contrast
from vim.goals import Goal, goals_of
from vim.questions import Question
from vim.reporting import Findings, conclude
from vim.result import Result
from vim.scoring import Scorer
from vim.study import Draws, Period, Study, draw_folds


class Tally:
    """One measure's running sums for each row, so that no feature set's estimate need be kept."""

    def __init__(self, scorer: Scorer, question: Question) -> None:
        self.scorer, self.question = scorer, question
        self.values, self.errors, self.half_size = np.full((3, len(question.sets)), np.nan)
        self.doubts: dict[int, str | None] = {}
        self._sums: dict[tuple[int, int], Estimate] = {}

    def add(self, model: int, prediction: Array) -> None:
        estimates = self.scorer.score(prediction)
        self.values[model], self.errors[model] = estimates[0].value, estimates[0].se
        if model and model in self.question.labelled:
            self.doubts[model] = self.scorer.doubt(prediction)
        if not np.isnan(self.half_size[model]):
            gained = replace(estimates[0], gain=self.values[model] - self.half_size[model])
            estimates = (gained, gained)
        for row, side, coefficient in self.question.uses[model]:
            term = estimates[side] if coefficient == 1 else coefficient * estimates[side]
            earlier = self._sums.get((row, side))
            self._sums[row, side] = term if earlier is None else earlier + term

    def contrasts(self) -> list[Contrast]:
        sampling = self.question.sampling and self.question.sampling(self.values)
        contrasts = []
        for number, row in enumerate(self.question.rows):
            full, reduced = self._sums[number, 0], self._sums.get((number, 1))
            if reduced is None:
                contrasts.append(Contrast(full, None))
                continue
            if sampling is not None:
                rescaled = reduced / row.excess
                full, reduced = (
                    replace(full - reduced + rescaled, sampling=sampling[number]),
                    rescaled,
                )
            contrasts.append(
                Contrast(full, reduced, self.scorer.least_se(full, reduced, self.values[0]))
            )
        return contrasts


@dataclass
class _Pass:
    """One goal, in one period, on one draw of the folds."""

    draw: int
    period: Period
    goal: Goal
    problem: Problem
    rows: Array
    tallies: list[Tally]


def analyse(study: Study, question: Question) -> Result:
    draws = draw_folds(study)
    findings = Findings(warnings=check_features(study.data, question))
    passes = _plan(study, question, draws)
    guarded = study.options.inference == "guarded"
    tasks = [(one, halved) for one in passes for halved in (True, False)[not guarded :]]
    problems = [
        replace(
            one.problem, trainable=[draws.half == k % 2 for k in range(len(one.problem.splits))]
        )
        if halved
        else one.problem
        for one, halved in tasks
    ]
    models = _Models(study, question, draws)
    for number, model, stacked in out_of_fold(study.data, problems, study.runtime):
        one, halved = tasks[number]
        prediction = np.concatenate(stacked.predictions)
        models.failures = stacked.failures | models.failures
        for tally in one.tallies:
            if halved:
                tally.half_size[model] = tally.scorer.score(prediction)[0].value
            else:
                tally.add(model, prediction)
        if not halved:
            models.record(one, model, stacked, prediction)

    pooled: dict[tuple[Any, ...], list[Contrast]] = defaultdict(list)
    for one in passes:
        findings.notes += one.goal.notes * (one.draw == 0)
        findings.warnings += one.goal.warnings * (one.draw == 0)
        for tally in one.tallies:
            scoring = tally.scorer.scoring
            if one.draw == 0:
                findings.inspect(
                    tally.scorer.scoring, tally.values, tally.errors, tally.doubts, one.period.where
                )
            for number, contrast in enumerate(tally.contrasts()):
                extra = tuple((scoring.keys | one.period.keys).items())
                pooled[list(study.measures).index(scoring.label), number, extra].append(contrast)
    order = sorted(pooled, key=lambda key: (key[1], key[0]))
    labels = list(study.measures)
    keys: list[dict[str, Hashable]] = [
        {"feature": None, "measure": labels[measure]} | question.rows[row].keys | dict(extra)
        for measure, row, extra in order
    ]

    library = passes[0].problem.recipe.library
    findings.learners = (
        report_failures(models.failures) + report_ignored_weights(library) * study.data.weighted
    )
    unscored = np.count_nonzero(study.data.weight) - sum(
        len(one.rows) for one in passes if one.draw == 0 and one.goal.label == passes[0].goal.label
    )
    if unscored > 0:
        findings.notes.append(
            f"{unscored:,} rows are in no validation fold, so they train but are not scored."
        )
    settings = {
        "folds": len(draws.splits[0]),
        "repeats": len(draws.splits),
        "seed": study.seed,
        "learners": list(library),
        "nested": passes[0].problem.recipe.nesting is not None,
    }
    result = conclude(
        study, question, pd.DataFrame(keys), [pooled[key] for key in order], findings, settings
    )
    result.predictions, result.weights, result.failures = (
        models.predictions(),
        models.weights(),
        models.failures,
    )
    return result


def _plan(study: Study, question: Question, draws: Draws) -> list[_Pass]:
    half = (
        draws.half
        if study.options.inference == "split" and question.kind != "predictiveness"
        else None
    )
    passes = []
    for period in study.periods:
        data = study.within(period)
        live = data.weight > 0
        for draw, whole in enumerate(draws.splits):
            splits = [(train[live[train]], test[live[test]]) for train, test in whole]
            if not all(len(train) and len(test) for train, test in splits):
                raise ValueError(f"A fold has no rows{period.where}. Use fewer folds.")
            rows = np.concatenate([test for _, test in splits])
            fold = np.repeat(np.arange(len(splits)), [len(test) for _, test in splits])
            seed = study.seed + 1000 * draw
            for goal in goals_of(study, data, splits, seed):
                recipe = study.options.recipe(goal.target.family)
                problem = Problem(recipe, goal.target, splits, list(question.sets), seed)
                tallies = [
                    Tally(Scorer(s, data, rows, fold, half), question) for s in goal.scorings
                ]
                passes.append(_Pass(draw, period, goal, problem, rows, tallies))
    return passes


@dataclass
class _Models:
    """What the result shows of the ensembles behind it."""

    study: Study
    question: Question
    draws: Draws
    failures: dict[str, str] = field(default_factory=dict)
    _weights: dict[str, list[dict[str, float]]] = field(default_factory=lambda: defaultdict(list))
    _predictions: dict[str, Array] = field(default_factory=dict)

    def record(self, one: _Pass, model: int, stacked: Stacked, prediction: Array) -> None:
        classes = self.study.data.outcome.classes
        for label in self.question.labelled.get(model, ()):
            label += one.goal.label
            if model:
                names = candidate_names(one.problem.recipe.library)
                self._weights[label + one.period.where].append(
                    dict(zip(names, stacked.weights.mean(axis=0), strict=True))
                )
            for output, values in enumerate(prediction.T if one.draw == 0 else ()):
                name = (
                    label
                    if classes is None or prediction.shape[1] == 1
                    else f"{label}: {classes[output]}"
                )
                name += "'" * (name in ("fold", "half"))
                self._predictions.setdefault(name, np.full(len(self.study.data), np.nan))[
                    one.rows
                ] = values

    def predictions(self) -> pd.DataFrame:
        fold = np.full(len(self.study.data), -1)
        for k, (_, test) in enumerate(self.draws.splits[0]):
            fold[test] = k
        frame = self.study.data.table.frame
        columns = {"fold": fold, "half": self.draws.half} | self._predictions
        return pd.DataFrame(columns, None if frame is None else frame.index)

    def weights(self) -> pd.DataFrame:
        labels = [label for label, draws in self._weights.items() for _ in draws]
        weights = pd.DataFrame([draw for draws in self._weights.values() for draw in draws], labels)
        return weights.groupby(level=0, sort=False).mean().rename_axis("model")
