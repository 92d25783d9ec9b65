"""What the oracles are fitted to predict, and the measures that score them."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from superlearner.core.arrays import Array
from superlearner.core.data import Data
from superlearner.core.folds import Splits
from superlearner.core.outcome import Family
from superlearner.core.stacking import Target
from superlearner.measures import Measure
from vim.study import Study


@dataclass(frozen=True)
class Scoring:
    """A measure, with the outcome that it scores against for every row of the table."""

    label: str
    measure: Measure
    y: Array
    family: Family
    keys: dict[str, Hashable] = field(default_factory=dict)


@dataclass(frozen=True)
class Goal:
    """One target, whose fits serve all its scorings. ``label`` tells it from other goals."""

    target: Target
    scorings: list[Scoring]
    label: str = ""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def goals_of(study: Study, data: Data, splits: Splits, seed: int) -> list[Goal]:
    """The goals of one period's ``data`` on one draw of the folds."""
    y, family = data.outcome.values, data.outcome.family
    scorings = [Scoring(label, measure, y, family) for label, measure in study.measures.items()]
    return [Goal(Target(family, y, data.weight), scorings)]
