"""A result's warnings and notes."""

from dataclasses import dataclass, field
from itertools import product

import numpy as np
import pandas as pd

from superlearner.engine import (
    SIGNS,
    Target,
    design_notes,
    effective_size,
    is_loss,
    listed,
    shown_df,
)
from superlearner.measures import AverageValue, EffectVariance
from vim.estimands.variation import VARIATION
from vim.inference.contrast import Contrast
from vim.inference.guarded import Guarded
from vim.inference.sums import RunningContrasts
from vim.inputs.draws import fewest_of_a_kind
from vim.inputs.study import Period, Study
from vim.inputs.two_phase import Sampled

_FEW_EVENTS = 25
_FEW_CLUSTERS = 20
_FEW_DEGREES = 8
_CLEAR = 0.001


class InferenceWarning(UserWarning):
    """An interval, or its meaning, is doubtful."""


@dataclass
class Findings:
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    learners: list[str] = field(default_factory=list)
    uninformative: dict[str, list[str]] = field(default_factory=dict)  # By measure.
    other_learners: dict[str, list[str]] = field(default_factory=dict)  # By their role.

    def inspect(self, target: Target, running: list[RunningContrasts], period: Period) -> None:
        self.other_learners |= target.learners
        self.notes += map(period.about, target.notes)
        self.warnings += map(period.about, target.warnings)
        self.learners += [one for one in target.learner_warnings if one not in self.learners]
        for sums in running:
            subgroup = "".join(f" in subgroup {label}" for label in sums.scorer.part.keys.values())
            self._inspect_scores(sums, period.where + subgroup)

    def _inspect_scores(self, sums: RunningContrasts, where: str) -> None:
        """Look at one measure's value for every feature set, the first of them featureless."""
        scoring, values, reasons = sums.scorer.scoring, sums.values, sums.warnings
        if len(values) < 2:
            return
        best = 1 + int(np.argmax(values[1:]))
        where += "".join(f" at {key} {value:g}" for key, value in scoring.keys.items())
        if reasons and all(reasons.values()):
            self.warnings.append(str(reasons.get(best) or next(iter(reasons.values()))))
        elif isinstance(scoring.measure, EffectVariance):
            return  # An effect that does not vary is a finding, and is reported as one.
        elif scoring.measure.oracle and values[best] <= values[0] + sums.errors[best]:
            sign = -1 if is_loss(scoring.measure.title) else 1
            both = f"{scoring.label} {sign * values[best]:.3g} against {sign * values[0]:.3g}"
            self.uninformative.setdefault(scoring.label, []).append(
                f"The best rule{where} is no better than treating everyone alike ({both}), so no "
                "feature can show importance. EffectVariance asks whether the benefit varies."
                if isinstance(scoring.measure, AverageValue)
                else f"The best model{where} is no better than none ({both}), so no feature can "
                "show importance. Try a richer library, more rows or other features."
            )


def reading_notes(study: Study, df: float) -> list[str]:
    strata = study.data.strata
    notes = design_notes(strata, study.data.units)
    if np.isfinite(df):
        cause = "Clusters are few or uneven" if strata is None else "The sample is stratified"
        notes.append(f"{cause}, so intervals use t with {shown_df(df)} degrees of freedom.")
    if any(is_loss(measure.title) for measure in study.measures.values()):
        notes.append(SIGNS)
    rules = [
        measure.title or label for label, measure in study.measures.items() if not measure.oracle
    ]
    if rules:
        notes.append(
            f"The conditional mean does not maximise {' or '.join(dict.fromkeys(rules))}, so those "
            "intervals describe the fitted rule, not the best possible one."
        )
    return notes


def subgroup_notes(contrasts: list[Contrast], inference: str) -> list[str]:
    notes = ["The models were fitted to everyone, and scored within each subgroup."]
    if inference == "guarded" and any(c.reduced and c.bounds[0] < 0 for c in contrasts):
        notes.append(
            "An importance without a score test describes the shared models, and in a subgroup "
            "can be negative. That test needs a reduced model whose features give the subgroup."
        )
    return notes


def scarcity_warnings(study: Study, df: float) -> list[str]:
    found = []
    for part, period in product(study.parts, study.periods):
        data = part.within(period)
        code, count = fewest_of_a_kind(data)
        if count < _FEW_EVENTS and (data.clusters is None or data.outcome.strata().any()):
            what = data.stratum_name(code)
            found.append(
                f"There are only {count} {what}{period.where}, so intervals may be too narrow. "
                "Raise repeats, and treat the result as exploratory."
            )
        with_events = (
            np.count_nonzero(data.weight * data.outcome.values)
            if data.exposure is not None
            else np.inf
        )
        if with_events < _FEW_EVENTS:
            found.append(
                f"Only {with_events} rows{period.where} have an event, so intervals may be too "
                "narrow. Treat the result as exploratory."
            )
        live = np.count_nonzero(data.weight)
        enough = 0.25 * live if isinstance(data, Sampled) else min(0.2 * live, 100)
        if (effective := effective_size(data.sampling_weight)) < enough:
            found.append(
                f"The weights are extreme{period.where}: {live:,} rows count as {effective:.0f} "
                "(the effective sample size). Check them, or trim the largest."
            )
        for scored in study.scored_parts(period.rows) if data.outcome.strata().any() else ():
            code, count = fewest_of_a_kind(data.only(period.rows[scored.positions]))
            if scored.keys and count < _FEW_EVENTS:
                found.append(
                    f"Subgroup {scored.keys['subgroup']} has only {count} {data.stratum_name(code)}"
                    f"{period.where}, so its intervals may be too narrow."
                )
    if study.data.strata is not None:
        if df < _FEW_DEGREES:
            found.append(
                f"The design has only {df:g} degrees of freedom, so standard errors are rough. "
                "Check that the clusters are the primary sampling units."
            )
    elif df + 1 < _FEW_CLUSTERS:
        found.append(
            f"There are in effect only {df + 1:.3g} clusters, so standard errors are rough. "
            "Use a finer clustering if those units are independent."
        )
    return found


def reversal_warnings(
    study: Study, keys: pd.DataFrame, contrasts: list[Contrast], df: float
) -> list[str]:
    bar = 2.3 + 0.3 * np.log(len(contrasts))
    found = {}
    for feature, label, contrast in zip(keys["feature"], keys["measure"], contrasts, strict=True):
        if feature is VARIATION:
            continue
        estimate, se, *_ = Guarded().margins(contrast, df)
        is_oracle = study.measures[label].oracle and (
            not study.subgroups or contrast.bounds[0] == 0
        )
        if contrast.reduced is not None and is_oracle and estimate < -bar * se:
            found[feature] = estimate
    if not found:
        return []
    return [
        f"The reduced model clearly beats the full one for {listed(found)} (importance down to "
        f"{min(found.values()):.3g}), which the best possible models cannot do. The learner copes "
        "badly with extra features: use a library with sparse learners, or more rows."
    ]


def allowance_notes(keys: pd.DataFrame, contrasts: list[Contrast]) -> list[str]:
    """Name the features that a regression would call clear, but the allowance for bias does not."""
    hidden = {
        feature: None
        for feature, one in zip(keys["feature"], contrasts, strict=True)
        if one.evidence
        and min(part._replace(allowance=0.0).p_value() for part in one.evidence) < _CLEAR
        and min(part.p_value() for part in one.evidence) > 0.05
    }
    if not hidden:
        return []
    return [
        f"The residuals follow {listed(hidden)} (p < {_CLEAR}), but the other features predict "
        "both in ways that the learners are still learning, which could explain it. That is no "
        "evidence against an effect. Group such a feature with its relatives, or add rows."
    ]
