"""What is regressed, and what the predictions are scored against."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from superlearner.crossfit.nuisance import CrossFitting
from superlearner.crossfit.stacking import Regressand
from superlearner.data.arrays import Array
from superlearner.data.outcome import Family
from superlearner.measures.base import Measure


class Reweighting(NamedTuple):
    """An estimated ``factor`` for each row's weight, and what allows for its error.

    A measure gains each row's ``tilt`` times its contribution to the score against ``expected``.
    """

    factor: Array
    tilt: Array
    expected: Array


@dataclass(frozen=True)
class Scoring:
    """A measure, with the outcome that it scores against for every row of the table.

    It is given ``sign`` times the predictions of its target's regressand.
    """

    label: str
    measure: Measure
    y: Array
    family: Family
    keys: dict[str, Hashable] = field(default_factory=dict)
    sign: float = 1.0
    reweighting: Reweighting | None = None

    def place(self, measures: dict[str, Measure]) -> tuple[int, int]:
        """Where its measure, and then its horizon, came among those asked for; last if not."""
        if self.label not in measures:
            return len(measures), 0
        horizons = getattr(measures[self.label], "horizons", None)
        horizon = horizons.index(self.keys["horizon"]) if horizons else 0
        return list(measures).index(self.label), horizon


class Target:
    """An outcome that is observed as it is, on one draw of the folds.

    Subclasses stand in pseudo-outcomes for one that is not. ``label`` tells a target from an
    analysis's others, and ``learner_warnings`` are those of the ``learners`` behind it, which are
    listed by their role. ``precision`` is each pseudo-outcome's, up to a factor, if that is known.
    """

    label = ""
    precision: Array | float = 1.0

    def __init__(self, fitting: CrossFitting, measures: dict[str, Measure]) -> None:
        self.fitting, self.measures = fitting, measures
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self.learner_warnings: list[str] = []
        self.learners: dict[str, list[str]] = {}

    def regressand(self) -> Regressand:
        """What each feature set's model is fitted to."""
        data = self.fitting.data
        return Regressand(data.outcome.family, data.outcome.values, data.weight)

    def varies_as(self, family: Family) -> tuple[str, float]:
        """The kind of outcome that a regressand of this ``family`` varies as, and its top value."""
        return family.kind, 1.0

    def scorings(self) -> list[Scoring]:
        y, family = self.fitting.data.outcome.values, self.fitting.data.outcome.family
        return [Scoring(label, measure, y, family) for label, measure in self.measures.items()]

    def summarise(self, rows: Array, predictions: Any) -> Array:
        """The regressand as a model of the whole outcome predicts it, from (rows, outputs)."""
        return predictions[:, 0] if predictions.shape[1] == 1 else predictions
