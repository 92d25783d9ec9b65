"""Which targets an outcome and its measures call for. Their users need not ask for its kind."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from superlearner.crossfit.nuisance import CrossFitting
from superlearner.data.arrays import Array
from superlearner.data.censoring import Censored
from superlearner.data.follow_up import has_delayed_entry
from superlearner.data.outcome import Outcome
from superlearner.data.record import Data
from superlearner.learners.survival.libraries import predicts_curves
from superlearner.measures.base import Measure
from superlearner.measures.losses import Brier
from superlearner.measures.names import read_measures
from superlearner.measures.ranking import AUC
from superlearner.measures.survival import CIndex, IntegratedBrier
from superlearner.measures.treatment import UnderTreatment
from superlearner.targets.base import Target
from superlearner.targets.censored import censored_targets, settle_horizons, split_by_horizon
from superlearner.targets.nuisance_curves import NuisanceCurves
from superlearner.targets.treatment import Arms, Treatment, TreatmentTarget
from superlearner.targets.truncation import UntruncatedCurves, require_identified


@dataclass(frozen=True)
class Nuisance:
    """What pseudo-outcomes are built with: a library or ensemble for each model, or None.

    With delayed entry, they are for the population before it if it ``undoes_truncation``, and
    otherwise for each row from its own entry.
    """

    event_learner: Any = None
    censoring_learner: Any = None
    outcome_learner: Any = None
    treatment: Treatment | None = None
    undoes_truncation: bool = False


def divide(
    data: Data, measures: dict[str, Measure]
) -> tuple[dict[str, Measure], list[tuple[Outcome, dict[str, Measure]]]]:
    """The measures with their defaults settled, and the parts that are analysed apart."""
    if not isinstance(data.outcome, Censored):
        return measures, [(data.outcome, measures)]
    landmark = data.outcome.landmark
    if landmark is not None and (first := min(horizons_of(measures), default=np.inf)) <= landmark:
        raise ValueError(
            f"The horizon {first:g} is not after the landmark {landmark:g}. Both count from time "
            f"zero: for {first:g} past the landmark, use {first + landmark:g}."
        )
    data.outcome.require_enough(data.weight > 0)
    measures = settle_horizons(measures, data)
    return measures, split_by_horizon(data, measures)


def _is_truncated(data: Data) -> bool:
    outcome = data.outcome
    return isinstance(outcome, Censored) and has_delayed_entry(outcome.values[data.weight > 0])


def require_scorable_from_entry(data: Data, measures: dict[str, Measure]) -> None:
    briers = all(isinstance(one, Brier | IntegratedBrier) for one in measures.values())
    if _is_truncated(data) and not briers:
        raise ValueError(
            "With delayed entry, rows are at risk for different spans and cannot be ranked. "
            "Use measure='integrated_brier' or 'brier', which score each row from its entry."
        )


def require_early_follow_up(data: Data, measures: dict[str, Measure]) -> None:
    """Refuse delayed entry that leaves the population before it unknown."""
    if _is_truncated(data):
        assert isinstance(data.outcome, Censored)
        require_identified(data, min(horizons_of(measures)), data.outcome.landmark)


def beyond_landmark(data: Data, landmark: float | None) -> tuple[Data, Array]:
    """The data given that a time was reached without an event, and the rows that show it."""
    if landmark is None:
        return data, np.ones(len(data), bool)
    if not isinstance(data.outcome, Censored):
        raise ValueError(
            f"landmark is for a censored outcome, not a {data.outcome.family.kind} one. Pass "
            "censored(time, event) as y, or leave it out."
        )
    y = data.outcome.values
    last = y["time"][y["event"] == 1].max()
    if not isinstance(landmark, Real) or isinstance(landmark, bool) or not 0 <= landmark < last:
        raise ValueError(
            f"landmark must be a time from 0 to below the last event, {last:g}, not {landmark!r}."
        )
    outcome, is_reached = data.outcome.beyond(float(landmark))
    return replace(data, outcome=outcome), is_reached


def _under_treatment(measures: dict[str, Measure]) -> dict[str, Measure]:
    return {label: one for label, one in measures.items() if isinstance(one, UnderTreatment)}


def make_targets(
    fitting: CrossFitting,
    measures: dict[str, Measure],
    nuisance: Nuisance,
    kept: dict[float, NuisanceCurves] | None = None,
) -> list[Target]:
    """The targets of one of the parts that :func:`divide` gives.

    ``kept`` holds each horizon's curves for later calls with the same ``fitting``.
    """
    if isinstance(fitting.data.outcome, Censored):
        kind = NuisanceCurves
        if nuisance.undoes_truncation and _is_truncated(fitting.data):
            require_early_follow_up(fitting.data, measures)
            kind = UntruncatedCurves
        (horizon,) = horizons_of(measures)
        kept = {} if kept is None else kept
        if horizon not in kept:
            kept[horizon] = kind(
                fitting, horizon, nuisance.event_learner, nuisance.censoring_learner
            )
        return censored_targets(fitting, measures, kept[horizon])
    treated = _under_treatment(measures)
    plain = {label: one for label, one in measures.items() if label not in treated}
    targets = [Target(fitting, plain)] if plain else []
    if treated:
        if nuisance.treatment is None:
            name = type(next(iter(treated.values()))).__name__
            raise ValueError(f"{name} is for vim's analyses. Choose another measure.")
        arms = Arms(fitting, nuisance.treatment, nuisance.outcome_learner)
        targets.append(TreatmentTarget(fitting, treated, arms))
    return targets


def usual_measures(data: Data, measures: dict[str, Measure]) -> dict[str, Measure]:
    """The default measure, at the horizon or under the treatment of these."""
    horizon = getattr(next(iter(measures.values())), "horizon", None)
    return _under_treatment(measures) or read_measures(
        None if horizon is None else CIndex(horizon=horizon), data.outcome.family
    )


def horizons_of(measures: dict[str, Measure]) -> list[float]:
    """In the order asked; none unless the outcome is censored."""
    return list(dict.fromkeys(t for one in measures.values() for t in getattr(one, "horizons", ())))


def at_each_horizon(data: Data, measures: dict[str, Measure]) -> list[Data]:
    """The data with the outcome as each horizon sees it."""
    if not isinstance(outcome := data.outcome, Censored):
        return [data]
    return [replace(data, outcome=outcome.at(horizon)) for horizon in horizons_of(measures)]


def plotted_measure(measures: dict[str, Measure]) -> AUC:
    """One that scores what ROC and calibration plots show: the outcome, or a risk by a horizon."""
    return AUC(horizon=getattr(next(iter(measures.values())), "horizon", None))


def require_regressands(data: Data, measures: dict[str, Measure], nuisance: Nuisance) -> None:
    """Refuse what can be scored but not regressed on each feature set, as importance needs."""
    if not isinstance(data.outcome, Censored):
        if nuisance.event_learner is not None or nuisance.censoring_learner is not None:
            raise ValueError(
                f"Survival learners are for a censored outcome, but {data.outcome.name} is "
                f"{data.outcome.family.kind}. Pass censored(time, event) as y, or leave them out."
            )
    elif any(isinstance(measure, IntegratedBrier) for measure in measures.values()):
        raise ValueError(
            "The integrated Brier score is for benchmark. Use Brier(horizon=[...]) at several "
            "times, or RestrictedMSE."
        )
    elif predicts_curves(nuisance.outcome_learner):
        raise ValueError(
            "learner regresses a pseudo-outcome on each feature set, so it must be a regressor. "
            "Pass survival learners as event_learner and censoring_learner."
        )
