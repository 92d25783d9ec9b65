"""Which targets an outcome and its measures call for. Their users need not ask for its kind."""

from dataclasses import dataclass, replace
from typing import Any

from superlearner.crossfit.nuisance import CrossFitting
from superlearner.data.censoring import Censored
from superlearner.data.outcome import Outcome
from superlearner.data.record import Data
from superlearner.learners.survival.libraries import predicts_curves
from superlearner.measures.base import Measure
from superlearner.measures.losses import Brier
from superlearner.measures.names import read_measures
from superlearner.measures.ranking import AUC
from superlearner.measures.survival import CIndex, IntegratedBrier
from superlearner.measures.treatment import AverageValue
from superlearner.targets.base import Target
from superlearner.targets.censored import censored_targets, settle_horizons, split_by_horizon
from superlearner.targets.treatment import Arms, Treatment, TreatmentTarget


@dataclass(frozen=True)
class Nuisance:
    """What pseudo-outcomes are built with: a library or ensemble for each model, or None."""

    event_learner: Any = None
    censoring_learner: Any = None
    outcome_learner: Any = None
    treatment: Treatment | None = None


def divide(
    data: Data, measures: dict[str, Measure]
) -> tuple[dict[str, Measure], list[tuple[Outcome, dict[str, Measure]]]]:
    """The measures with their defaults settled, and the parts that are analysed apart."""
    if not isinstance(data.outcome, Censored):
        return measures, [(data.outcome, measures)]
    briers = all(isinstance(one, Brier | IntegratedBrier) for one in measures.values())
    if (data.outcome.values["entry"] > 0).any() and not briers:
        raise ValueError(
            "With delayed entry, rows are at risk for different spans and cannot be ranked. "
            "Use measure='integrated_brier' or 'brier', which score each row from its entry."
        )
    measures = settle_horizons(measures, data)
    return measures, split_by_horizon(data, measures)


def make_targets(
    fitting: CrossFitting, measures: dict[str, Measure], nuisance: Nuisance
) -> list[Target]:
    """The targets of one of the parts that :func:`divide` gives."""
    if isinstance(fitting.data.outcome, Censored):
        return censored_targets(
            fitting, measures, (nuisance.event_learner, nuisance.censoring_learner)
        )
    rules = {label: one for label, one in measures.items() if isinstance(one, AverageValue)}
    plain = {label: one for label, one in measures.items() if label not in rules}
    targets = [Target(fitting, plain)] if plain else []
    for label, rule in rules.items():
        if nuisance.treatment is None:
            raise ValueError("AverageValue is for vim's analyses. Choose another measure.")
        arms = Arms(fitting, nuisance.treatment, nuisance.outcome_learner)
        targets.append(TreatmentTarget(fitting, label, rule, arms))
    return targets


def usual_measures(data: Data, measures: dict[str, Measure]) -> dict[str, Measure]:
    """The default measure, at the horizon or under the treatment of these."""
    rules: dict[str, Measure] = {
        k: one for k, one in measures.items() if isinstance(one, AverageValue)
    }
    horizon = getattr(next(iter(measures.values())), "horizon", None)
    return rules or read_measures(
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
    elif (data.outcome.values["entry"] > 0).any():
        raise ValueError(
            "Importance does not allow for delayed entry. Analyse the rows at risk at a common "
            "landmark time, measuring time from there."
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
