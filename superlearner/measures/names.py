"""Reading a caller's choice of measures."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from superlearner.data.arrays import listed
from superlearner.data.outcome import BINARY, Family, Outcome
from superlearner.measures.base import AtHorizon, Measure, Sample
from superlearner.measures.classification import (
    NPV,
    PPV,
    Accuracy,
    NetBenefit,
    Sensitivity,
    Specificity,
)
from superlearner.measures.losses import MSE, R2, Anova, Brier, Deviance, LogLikelihood
from superlearner.measures.precision import AveragePrecision
from superlearner.measures.ranking import AUC
from superlearner.measures.survival import CIndex, IntegratedBrier, RestrictedMSE
from superlearner.measures.treatment import AverageValue, EffectVariance, UnderTreatment

NAMED: dict[str, Measure] = {
    measure.name: measure
    for measure in (
        *(R2(), Anova(), MSE(), AUC(), Deviance(), LogLikelihood(), Brier()),
        *(Accuracy(), Sensitivity(), Specificity(), PPV(), NPV(), AveragePrecision()),
        *(CIndex(), RestrictedMSE(), IntegratedBrier()),
    )
}
UNDER_TREATMENT = {"average_value": AverageValue, "effect_variance": EffectVariance}
_DEFAULTS = {
    "continuous": "r2",
    "count": "r2",
    "binary": "auc",
    "multiclass": "deviance",
    "censored": "c_index",
}


def read_measures(measure: Any, family: Family, horizon: Any = None) -> dict[str, Measure]:
    """One measure or several, by their rows' label. ``horizon`` serves those that have none."""
    usual = _DEFAULTS[family.kind] if family.exposure is None else "deviance"
    asked = usual if measure is None else measure
    measures = [
        _read(one, family) for one in (asked if isinstance(asked, list | tuple) else [asked])
    ]
    if not measures:
        raise ValueError("measure is an empty list. Name at least one, or leave it out.")
    if horizon is not None:
        if family.kind != "censored":
            raise ValueError(
                f"horizon is for a censored outcome, not a {family.kind} one. Pass "
                "censored(time, event) as y, or leave it out."
            )
        measures = [
            replace(one, horizon=horizon)
            if isinstance(one, AtHorizon) and not one.horizons
            else one
            for one in measures
        ]
    measures = _join_horizons(measures)
    names = [one.name for one in measures]
    labels = [
        one.name + one.settings if names.count(one.name) > 1 else one.name for one in measures
    ]
    if len(set(labels)) < len(labels):
        raise ValueError(f"measure asks for the same thing twice: {listed(labels, 9)}. Drop one.")
    return dict(zip(labels, measures, strict=True))


def require_event(measures: dict[str, Measure], outcome: Outcome) -> None:
    """Refuse to guess the event for a measure whose value depends on it."""
    if outcome.event_is_known:
        return
    for label, measure in measures.items():
        if outcome.family.n_causes > 1 or _depends_on_event(measure):
            outcome.require_event(f"The measure {label}")


def _depends_on_event(measure: Measure) -> bool:
    """Swapping the classes of a small example answers this for the caller's own measures too."""
    if isinstance(measure, UnderTreatment):
        return isinstance(measure, AverageValue)
    risk = np.linspace(0.001, 0.998, 200)
    y, weight, fold = (np.sin(np.arange(200.0)) ** 2 < risk**2) * 1.0, np.ones(200), np.zeros(200)
    one, other = (
        measure.evaluate(Sample.of(classes, weight, fold, BINARY), prediction).value
        for classes, prediction in ((y, risk), (1 - y, 1 - risk))
    )
    return not np.isclose(one, other) or getattr(measure, "cutoff", None) not in (None, 0.5)


def _join_horizons(measures: list[Measure]) -> list[Measure]:
    """Measures that differ only in their horizons become one, with them all."""
    joined: dict[Any, Any] = {}
    for place, one in enumerate(measures):
        if isinstance(one, AtHorizon) and one.horizons:
            key = replace(one, horizon=None)
            earlier = joined[key].horizons if key in joined else []
            joined[key] = replace(one, horizon=earlier + one.horizons)
        else:
            joined[place] = one
    return list(joined.values())


def _read(measure: Any, family: Family) -> Measure:
    suitable = [name for name, known in NAMED.items() if family.kind in known.outcomes]
    if isinstance(measure, type) and issubclass(measure, Measure):
        measure = "net_benefit" if measure is NetBenefit else measure()
    found = NAMED.get(measure.lower()) if isinstance(measure, str) else measure
    if isinstance(measure, str) and measure in UNDER_TREATMENT:
        kind = UNDER_TREATMENT[measure].__name__
        raise ValueError(f"That measure needs a treatment. Use {kind}(treatment=column).")
    if isinstance(measure, str) and measure.lower() == "net_benefit":
        raise ValueError("That measure needs a threshold. Use NetBenefit(threshold=0.1), say.")
    if not isinstance(found, Measure):
        raise ValueError(f"There is no measure {measure!r}. Use {listed(suitable, 20)}.")
    if family.kind not in found.outcomes:
        raise ValueError(
            f"The measure {found.name}{found.settings} does not suit a {family.kind} outcome. "
            f"Use {listed(suitable, 20)}, or set outcome_type."
        )
    if family.kind != "censored" and isinstance(found, AtHorizon) and found.horizons:
        raise ValueError(
            f"The measure {found.name} has a horizon, but the outcome is {family.kind}. Pass "
            "censored(time, event) as y, or leave the horizon out."
        )
    return found


type Measures = str | Measure | Sequence[str | Measure]
