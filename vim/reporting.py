"""Putting a result into words, with the reasons to doubt it."""

import warnings
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from superlearner import LearnerWarning
from superlearner.core.arrays import Array, effective_size, listed
from superlearner.core.intervals import freedom
from vim.contrast import Contrast, combination, infer, margins
from vim.goals import Scoring
from vim.questions import Question
from vim.result import Result, Scale
from vim.study import Study, fewest_of_a_kind
from vim.two_phase import Sampled

_FEW_EVENTS = 25
_FEW_CLUSTERS = 20


class InferenceWarning(UserWarning):
    """An interval, or its meaning, is doubtful."""


@dataclass
class Findings:
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    learners: list[str] = field(default_factory=list)
    uninformative: dict[str, list[str]] = field(default_factory=dict)  # By measure.

    def inspect(
        self,
        scoring: Scoring,
        values: Array,
        errors: Array,
        doubts: dict[int, str | None],
        where: str,
    ) -> None:
        """Look at one measure's value for every feature set, the first of them featureless.

        ``errors`` are the standard errors of their leads over that one.
        """
        if len(values) < 2:
            return
        best = 1 + int(np.argmax(values[1:]))
        where += "".join(f" at {key} {value:g}" for key, value in scoring.keys.items())
        if doubts and all(doubts.values()):
            self.warnings.append(str(doubts.get(best) or next(iter(doubts.values()))))
        elif scoring.measure.oracle and values[best] <= values[0] + errors[best]:
            self.uninformative.setdefault(scoring.label, []).append(
                f"The best model{where} is no better than none ({scoring.label} "
                f"{values[best]:.3g} against {values[0]:.3g}), so no feature can show importance. "
                "Try a richer library, more rows or other features."
            )


def conclude(
    study: Study,
    question: Question,
    keys: pd.DataFrame,
    draws: list[list[Contrast]],
    findings: Findings,
    settings: dict[str, Any],
) -> Result:
    """Pool each row's draws of the folds, describe the result, and raise its warnings."""
    inference = study.options.inference
    contrasts = [_pooled(own) for own in draws]
    df = min(freedom(study.data.groups, study.within(period).weight) for period in study.periods)
    details = pd.DataFrame(index=keys.index)
    if isinstance(study.data, Sampled):
        findings.notes[:0] = study.data.notes
        findings.warnings[:0] = study.data.warnings
    for label, messages in findings.uninformative.items():
        own = [c for c, measure in zip(contrasts, keys["measure"], strict=True) if measure == label]
        if own[0].reduced is None or not (infer(own, inference, df)["ci_low"] > 0).any():
            findings.warnings += messages
    if (repeats := max(map(len, draws))) > 1:
        details["spread"] = [pd.Series([c.difference.value for c in own]).std() for own in draws]
        findings.notes.append(
            f"Estimates are averaged over {repeats} draws of the folds; spread is their "
            "standard deviation between draws."
        )
    if question.sampling is not None:
        details["sampling_share"] = [
            c.full.sampling @ c.full.sampling / (margins(c, inference, np.inf).se ** 2 or 1)
            for c in contrasts
        ]
    scales = {
        label: Scale(
            (measure.title or measure.name) + measure.settings.replace("(", " ("), measure.bounds
        )
        for label, measure in study.measures.items()
    }
    words = _description(study, question, scales)
    facts = {
        "analysis": question.kind,
        "sample": words[0],
        "question": words[1],
        "outcome": study.data.outcome.family.kind,
        "clustered": study.data.clusters is not None,
        "weighted": study.options.sample_weight is not None,
        "two_phase": isinstance(study.data, Sampled),
        "augmented": isinstance(study.data, Sampled) and study.data.basis is not None,
        "treatment_rule": study.treatment is not None,
    }
    result = Result(
        keys,
        contrasts,
        scales,
        inference,
        df,
        "; ".join(words),
        facts | settings,
        details,
        list(
            dict.fromkeys(
                [*findings.warnings, *_scarcity(study, df), *_reversals(study, keys, contrasts, df)]
            )
        ),
        list(dict.fromkeys([*question.notes, *findings.notes, *_notes(study, df)])),
    )
    for category, messages in (
        (InferenceWarning, result.warnings),
        (LearnerWarning, findings.learners),
    ):
        for message in messages:
            warnings.warn(message, category, stacklevel=4)
    result.warnings += findings.learners
    return result


def _pooled(draws: list[Contrast]) -> Contrast:
    if len(draws) == 1:
        return draws[0]
    # Draws share their rows, so averaging does not shrink the least standard error.
    least_se = float(np.mean([draw.least_se for draw in draws]))
    return replace(combination(draws, [1 / len(draws)] * len(draws)), least_se=least_se)


def _description(study: Study, question: Question, scales: dict[str, Scale]) -> list[str]:
    data = study.data
    live = data.weight > 0
    *titles, last = (scale.title for scale in scales.values())
    measures = f"{', '.join(titles)} and {last}" if titles else last
    inference = "sample-split" if study.options.inference == "split" else study.options.inference
    return [
        f"{data.describe_rows()}, {data.outcome.describe(live)}",
        f"{measures} {question.wording}",
        f"{inference} 95% intervals",
    ]


def _notes(study: Study, df: float) -> list[str]:
    notes = []
    if np.isfinite(df):
        notes.append(
            f"Clusters are few or uneven, so intervals use t with {df:.3g} degrees of freedom."
        )
    rules = [
        measure.title or label for label, measure in study.measures.items() if not measure.oracle
    ]
    if rules:
        notes.append(
            f"The conditional mean does not maximise {' or '.join(dict.fromkeys(rules))}, so those "
            "intervals describe the fitted rule, not the best possible one."
        )
    if study.options.inference == "paired":
        notes.append(
            "Paired intervals hold only for features known to matter, and give no p-value."
        )
    return notes


def _scarcity(study: Study, df: float) -> list[str]:
    found = []
    for part, period in product(study.parts, study.periods):
        data = part.within(period)
        code, count = fewest_of_a_kind(data)
        if count < _FEW_EVENTS and (data.clusters is None or data.outcome.strata().any()):
            what = "clusters with " * (data.clusters is not None) + data.outcome.stratum_name(code)
            found.append(
                f"There are only {count} {what}{period.where}, so intervals may be too narrow. "
                "Raise repeats, and treat the result as exploratory."
            )
        live = np.count_nonzero(data.weight)
        enough = 0.25 * live if isinstance(data, Sampled) else min(0.2 * live, 100)
        if (effective := effective_size(data.weight)) < enough:
            found.append(
                f"The weights are extreme{period.where}: {live:,} rows count as {effective:.0f} "
                "(the effective sample size). Check them, or trim the largest."
            )
    if df + 1 < _FEW_CLUSTERS:
        found.append(
            f"There are in effect only {df + 1:.3g} clusters, so standard errors are rough. "
            "Use a finer clustering if those units are independent."
        )
    return found


def _reversals(study: Study, keys: pd.DataFrame, contrasts: list[Contrast], df: float) -> list[str]:
    bar = 2.3 + 0.3 * np.log(len(contrasts))
    found = {}
    for feature, label, contrast in zip(keys["feature"], keys["measure"], contrasts, strict=True):
        estimate, se, *_ = margins(contrast, "guarded", df)
        if contrast.reduced is not None and study.measures[label].oracle and estimate < -bar * se:
            found[feature] = estimate
    if not found:
        return []
    return [
        f"The reduced model clearly beats the full one for {listed(found)} (importance down to "
        f"{min(found.values()):.3g}), which the best possible models cannot do. The learner copes "
        "badly with extra features: use a library with sparse learners, or more rows."
    ]
