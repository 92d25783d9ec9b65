"""Libraries of survival learners: the presets, and reading what a caller passes."""

from typing import Any

from sklearn.base import is_classifier

from superlearner.core.arrays import Columns
from superlearner.core.outcome import Family
from superlearner.core.stacking import Recipe
from superlearner.learners import Additive, Boosting, Mean, Screener
from superlearner.learners.base import Learner
from superlearner.learners.libraries import Library, library, read_library
from superlearner.learners.outside import Outside
from superlearner.learners.screeners import Screened
from superlearner.learners.training import Training
from superlearner.survival.cohort import KaplanMeier, SurvivalLearner, log_rank
from superlearner.survival.hazard import Hazard
from superlearner.survival.outside import OutsideSurvival
from superlearner.survival.regression import AcceleratedFailure, Cox
from superlearner.survival.trees import BoostedCox, SurvivalForest
from superlearner.survival.weights import CurveBrier


def survival_library(preset: str = "default") -> Library:
    """The survival learners of a preset, by name, to look at or to extend."""
    library(preset)  # Refuses an unknown name.
    learners: Library = {
        "kaplan_meier": KaplanMeier(),
        "cox": Cox(),
        "lognormal": AcceleratedFailure(),
        "forest": SurvivalForest(trees=20 if preset == "fast" else 80),
    }
    if preset != "fast":
        learners |= {"boosting": BoostedCox(), "hazard": Hazard(Boosting())}
    if preset == "thorough":
        learners |= {
            "weibull": AcceleratedFailure("weibull"),
            "loglogistic": AcceleratedFailure("loglogistic"),
            "smooth_hazard": Hazard(Additive(), intervals=12),
        }
    return learners


def survival_recipe(learners: Any, method: str | None, family: Family, cv: Any = None) -> Recipe:
    if method not in (None, "brier", "discrete"):
        raise ValueError(
            f"method={method!r} does not suit a censored outcome. Use 'brier' or 'discrete'."
        )
    given = survival_library(learners) if isinstance(learners, str) else read_library(learners)
    adapted = {name: _adapted(learner) for name, learner in given.items()}
    return Recipe(adapted, CurveBrier(family, discrete=method == "discrete"), cv)


def predicts_curves(learners: Any) -> bool:
    """Whether a library, in any form but a survival ensemble, holds a survival learner."""
    if learners is None or hasattr(learners, "recipe"):
        return False
    return any(
        isinstance(one, SurvivalLearner)
        or hasattr(getattr(one, "estimator", None), "predict_survival_function")
        for one in read_library(learners).values()
    )


def _adapted(learner: Learner) -> Learner:
    if isinstance(learner, SurvivalLearner):
        return learner
    if isinstance(learner, Screened):
        return Screened(_OnLogRanks(learner.screener), _adapted(learner.learner))
    if isinstance(learner, Mean):
        return KaplanMeier()
    if isinstance(learner, Outside) and not is_classifier(learner.estimator):
        return OutsideSurvival(learner.estimator)
    return Hazard(learner)


class _OnLogRanks(Screener):
    def __init__(self, screener: Screener) -> None:
        self.screener = screener

    def select(self, training: Training, columns: Columns) -> Columns:
        return self.screener.select(log_rank(training), columns)
