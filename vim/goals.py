"""What the oracles are fitted to predict, and the measures that score them."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field, replace

import numpy as np

from superlearner.core.arrays import Array
from superlearner.core.data import Data
from superlearner.core.folds import Splits
from superlearner.core.outcome import BINARY, CONTINUOUS, Family
from superlearner.core.stacking import Target
from superlearner.measures import AtHorizon, AverageValue, Measure
from superlearner.nuisance import CrossFitting
from superlearner.survival.completion import Completion
from vim.study import Study
from vim.treatment import Arms


@dataclass(frozen=True)
class Scoring:
    """A measure, with the outcome that it scores against for every row of the table.

    It is given ``sign`` times the goal's predictions.
    """

    label: str
    measure: Measure
    y: Array
    family: Family
    keys: dict[str, Hashable] = field(default_factory=dict)
    sign: float = 1.0


@dataclass(frozen=True)
class Goal:
    """One target, whose fits serve all its scorings. ``label`` tells it from other goals.

    ``troubles`` are those of the learners from which the target was built.
    """

    target: Target
    scorings: list[Scoring]
    label: str = ""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    troubles: list[str] = field(default_factory=list)


def goals_of(study: Study, data: Data, splits: Splits, seed: int) -> list[Goal]:
    """The goals of one period's ``data`` on one draw of the folds."""
    y, family = data.outcome.values, data.outcome.family
    fitting = CrossFitting(data, splits, seed, study.runtime)
    if family.kind == "censored":
        return _survival_goals(study, fitting)
    rules = {label: m for label, m in study.measures.items() if isinstance(m, AverageValue)}
    plain = [Scoring(k, m, y, family) for k, m in study.measures.items() if k not in rules]
    goals = [Goal(Target(family, y, data.weight), plain)] if plain else []
    return goals + [_treatment_goal(study, fitting, *rule) for rule in rules.items()]


def _survival_goals(study: Study, fitting: CrossFitting) -> list[Goal]:
    """Oracles regress a summary of the completed outcome at one horizon: a goal for each."""
    shared: dict[str, dict[str, AtHorizon]] = defaultdict(dict)
    for label, measure in study.measures.items():
        assert isinstance(measure, AtHorizon)
        shared[measure.target][label], horizon = measure, measure.horizon
    completion = Completion(fitting, horizon, *study.options.curve_learners)

    data, everyone, grid = fitting.data, np.flatnonzero(fitting.data.weight), completion.grid
    by_fold = {target: np.zeros((len(fitting.splits), len(data))) for target in shared}
    scored, goals = np.zeros((len(data), len(grid))), []
    for k, (_, test) in enumerate(fitting.splits):
        curves = completion.curves(k, everyone)
        scored[test] = curves[np.searchsorted(everyone, test)]
        for target, measures in shared.items():
            by_fold[target][k, everyone] = next(iter(measures.values())).summary(curves, grid)

    several = len(shared) > 1 or len(study.horizons) > 1
    for target, measures in shared.items():
        scorings = [
            Scoring(k, m, *m.outcome(scored, grid), {"horizon": horizon}, m.sign)
            for k, m in measures.items()
        ]
        family = replace(CONTINUOUS, bounds=(0.0, 1.0 if target == "risk" else horizon))
        if target == "risk" and not completion.is_needed:
            family = BINARY
        folded = list(by_fold[target]) if completion.is_needed else None
        label = f": {target} by {horizon:g}" if several else ""
        goals.append(Goal(Target(family, by_fold[target][0], data.weight, folded), scorings, label))
    notes, warnings = completion.report()
    return [
        replace(goals[0], notes=notes, warnings=warnings, troubles=completion.troubles),
        *goals[1:],
    ]


def _treatment_goal(study: Study, fitting: CrossFitting, label: str, measure: AverageValue) -> Goal:
    """Oracles regress the doubly robust benefit of treatment, and rules follow its sign."""
    assert study.treatment is not None
    data, everyone = fitting.data, np.flatnonzero(fitting.data.weight)
    arms = Arms(fitting, study.treatment, study.options.recipe)
    scored, benefits = np.zeros((len(data), 2)), np.zeros((len(fitting.splits), len(data)))
    for k, (_, test) in enumerate(fitting.splits):
        outcomes = np.zeros((len(data), 2))
        outcomes[everyone] = measure.outcome(*arms.inputs(k, everyone))
        scored[test], benefits[k] = outcomes[test], outcomes[:, 1] - outcomes[:, 0]
    return Goal(
        Target(CONTINUOUS, benefits[0], data.weight, list(benefits)),
        [Scoring(label, measure, scored, CONTINUOUS)],
        ": benefit" * (len(study.measures) > 1),
        *arms.report(),
        arms.troubles,
    )
