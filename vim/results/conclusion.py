"""From an analysis's scores to its result, with a description and any warnings."""

import warnings
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from superlearner import LearnerWarning
from superlearner.engine import is_loss, published_title
from superlearner.measures import AverageValue, EffectVariance
from vim.estimands.questions import Question
from vim.inference.base import SampleSplit
from vim.inference.contrast import Contrast, combination
from vim.inference.kinds import read_inference
from vim.inference.limits import infer
from vim.inference.sums import RunningContrasts
from vim.inputs.study import Period, Study
from vim.inputs.two_phase import Sampled
from vim.results.diagnostics import (
    Findings,
    InferenceWarning,
    allowance_notes,
    reading_notes,
    reversal_warnings,
    scarcity_warnings,
    subgroup_notes,
)
from vim.results.effect_shares import as_shares
from vim.results.result import Result
from vim.results.tables import Scale


def conclude(
    study: Study,
    question: Question,
    running: list[tuple[Period, RunningContrasts]],
    findings: Findings,
    settings: dict[str, Any],
) -> Result:
    """Pool each row's draws of the folds, describe the result, and raise its warnings."""
    inference = read_inference(study.options.inference)
    keys, draws = _gather(study, running)
    contrasts = [_pooled(own) for own in draws]
    df = study.df
    planned = [(period, sums) for period, sums in running if sums.question is question]
    halved = [(period, sums.split) for period, sums in planned if sums.split]
    if len(halved) == len(planned):
        splits = (SampleSplit().margins(_pooled(own), df) for own in _gather(study, halved)[1])
        contrasts = [replace(one, split=own) for one, own in zip(contrasts, splits, strict=True)]
    details = pd.DataFrame(index=keys.index)
    if isinstance(study.data, Sampled):
        findings.notes[:0] = study.data.notes
        findings.warnings[:0] = study.data.warnings
    if study.subgroups is not None:
        findings.warnings += study.subgroups.warnings
        findings.notes += subgroup_notes(contrasts, inference.name)
    for label, messages in findings.uninformative.items():
        own = [c for c, measure in zip(contrasts, keys["measure"], strict=True) if measure == label]
        if own[0].reduced is None or not (infer(own, inference, df)["ci_low"] > 0).any():
            findings.warnings += messages
    if (repeats := max(map(len, draws))) > 1:
        details["draws"] = [len(own) for own in draws]
        details["spread"] = [pd.Series([c.difference.value for c in own]).std() for own in draws]
        findings.notes.append(
            f"Estimates are averaged over {'up to ' * (min(map(len, draws)) < repeats)}{repeats} "
            "draws of the folds; spread is their standard deviation between draws."
        )
    if question.sampling is not None:
        details["sampling_share"] = [
            c.full.sampling @ c.full.sampling / (inference.margins(c, np.inf).se ** 2 or 1)
            for c in contrasts
        ]
    scales = {
        label: Scale(
            (measure.title or measure.name) + measure.settings.replace("(", " ("), measure.bounds
        )
        for label, measure in study.measures.items()
    }
    words = [*_description(study, question, scales), f"{inference.adjective} 95% intervals"]
    findings.notes += allowance_notes(keys, contrasts)
    findings.notes += reading_notes(study, df)
    findings.notes += inference.notes(question.kind, fitted=bool(settings["learners"]))
    findings.warnings += scarcity_warnings(study, df)
    findings.warnings += reversal_warnings(study, keys, contrasts, df)
    facts = {
        "analysis": question.kind,
        "seed": study.seed,
        "sample": words[0],
        "question": words[1],
        "study": study.data.facts(),
        "outcome": study.data.outcome.family.kind,
        "competing": study.data.outcome.family.n_causes > 1,
        "clustered": study.data.clusters is not None,
        "stratified": study.data.strata is not None,
        "rates": study.data.exposure is not None,
        "weighted": study.options.sample_weight is not None,
        "two_phase": isinstance(study.data, Sampled),
        "augmented": isinstance(study.data, Sampled) and study.data.basis is not None,
        "treatment_rule": any(isinstance(one, AverageValue) for one in study.measures.values()),
        "effect_variance": any(isinstance(one, EffectVariance) for one in study.measures.values()),
        "by": study.subgroups and study.subgroups.in_words,
        "other_learners": findings.other_learners,
    }
    heading, settings = "; ".join(words), facts | settings
    result = Result(keys, contrasts, scales, inference.name, df, heading, settings, details)
    result.warnings = list(dict.fromkeys(findings.warnings))
    result.notes = list(dict.fromkeys(question.notes + findings.notes))
    result = as_shares(result, study.measures)
    for message in result.warnings:
        warnings.warn(message, InferenceWarning, stacklevel=4)
    for message in findings.learners:
        warnings.warn(message, LearnerWarning, stacklevel=4)
    result.warnings += findings.learners
    return result


def _gather(
    study: Study, running: list[tuple[Period, RunningContrasts]]
) -> tuple[pd.DataFrame, list[list[Contrast]]]:
    """The result's keys, in the order asked, and each one's contrast in every draw of the folds."""
    keys, draws = {}, defaultdict(list)
    for period, sums in running:
        scoring, question = sums.scorer.scoring, sums.question
        part = sums.scorer.part
        within_row = scoring.place(study.measures), part.place, study.periods.index(period)
        contrasts = sums.contrasts()
        for row, position in sums.places.items():
            place = position, *within_row
            own = question.rows[row].keys | scoring.keys | part.keys | period.keys
            keys[place] = {"feature": None, "measure": scoring.label} | own
            draws[place].append(contrasts[row])
    return pd.DataFrame([keys[k] for k in sorted(keys)]), [draws[k] for k in sorted(keys)]


def _mean(contrasts: list[Contrast]) -> Contrast:
    return combination(contrasts, [1 / len(contrasts)] * len(contrasts))


def _pooled(draws: list[Contrast]) -> Contrast:
    if len(draws) == 1:
        return draws[0]
    # Draws share their rows, so averaging does not shrink the least standard error.
    least_se = float(np.mean([draw.least_se for draw in draws]))
    regrets = [draw.regret for draw in draws if draw.regret is not None]
    gains = [draw.gains for draw in draws if draw.gains is not None]
    return replace(
        _mean([replace(draw, gains=None) for draw in draws]),
        gains=_mean(gains) if gains else None,
        least_se=least_se,
        evidence=draws[0].evidence,
        regret=float(np.mean(regrets)) if regrets else None,
    )


def _description(study: Study, question: Question, scales: dict[str, Scale]) -> list[str]:
    data = study.data
    live = data.weight > 0
    lead = "" if question.kind == "predictiveness" else "predictiveness by the "
    *titles, last = (lead * is_loss(own) + published_title(own) for own, _ in scales.values())
    measures = f"{', '.join(titles)} and {last}" if titles else last
    by = f", within {study.subgroups.in_words}" if study.subgroups else ""
    landmark = study.options.landmark
    reached = "" if landmark is None else f" followed past time {landmark:g}"
    return [
        f"{data.describe_rows()}{reached}, {data.outcome.describe(live)}",
        f"{measures} {question.wording}{by}",
    ]
