"""Any survival learner as one of competing risks, through each cause's own hazard."""

from dataclasses import dataclass
from functools import partial

from superlearner.data.arrays import Array, Columns
from superlearner.data.censoring import curve_family
from superlearner.data.curves import from_cause_specific
from superlearner.data.follow_up import of_cause
from superlearner.data.grid import Grid
from superlearner.learners.base import Learner, Model
from superlearner.learners.survival.cohort import SurvivalLearner, grid_of, recast
from superlearner.learners.training import Rows, Training


@dataclass
class Incidences:
    models: list[Model]
    grid: Grid

    def predict(self, rows: Rows) -> Array:
        return from_cause_specific([model.predict(rows) for model in self.models], self.grid)


class CauseSpecific(SurvivalLearner):
    """A learner, fitted to each cause in turn."""

    def __init__(self, learner: Learner) -> None:
        self.learner = learner

    def candidates(self, name: str) -> list[str]:
        return self.learner.candidates(name)

    def averages_folds(self) -> bool:
        return self.learner.averages_folds()

    def ignores_weights(self) -> bool:
        return self.learner.ignores_weights()

    def learn(self, training: Training, columns: Columns) -> Model:
        models = [self.learner.learn(own, columns) for own in _each_cause(training)]
        return Incidences(models, grid_of(training))

    def featureless(self, training: Training) -> Model:
        models = [self.learner.featureless(own) for own in _each_cause(training)]
        return Incidences(models, grid_of(training))


def _each_cause(training: Training) -> list[Training]:
    """They are kept, so that a library's learners share each cause's encoding."""
    alone = partial(recast, training, family=curve_family(grid_of(training)))
    codes = range(1, training.family.n_causes + 1)
    return training.memo.get("causes", lambda: [alone(y=of_cause(training.y, k)) for k in codes])
