"""Libraries of survival learners: the presets, and reading what a caller passes."""

from typing import Any

from sklearn.base import is_classifier

from superlearner.data.arrays import Columns
from superlearner.learners.additive import Additive
from superlearner.learners.base import Learner, Mean
from superlearner.learners.boosting import Boosting
from superlearner.learners.libraries import Library, library, read_library
from superlearner.learners.outside.learner import Outside
from superlearner.learners.screeners import Screened, Screener
from superlearner.learners.survival.causes import CauseSpecific
from superlearner.learners.survival.cohort import KaplanMeier, SurvivalLearner, log_rank
from superlearner.learners.survival.hazard import Hazard
from superlearner.learners.survival.outside import OutsideSurvival
from superlearner.learners.survival.regression import AcceleratedFailure, Cox
from superlearner.learners.survival.trees import BoostedCox, SurvivalForest
from superlearner.learners.training import Training


def survival_library(preset: str = "default") -> Library:
    """The survival learners of a preset, by name, to look at or to extend.

    Parameters
    ----------
    preset : {"fast", "default", "thorough"}

    Returns
    -------
    dict of learners

    Examples
    --------
    >>> list(survival_library("fast"))
    ['kaplan_meier', 'cox', 'lognormal', 'forest']
    """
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


def read_survival_library(learners: Any, causes: int = 1) -> Library:
    given = survival_library(learners) if isinstance(learners, str) else read_library(learners)
    adapted = {name: _adapted(learner) for name, learner in given.items()}
    return adapted if causes == 1 else {name: CauseSpecific(one) for name, one in adapted.items()}


def predicts_curves(learners: Any) -> bool:
    """Whether a library, in any form but a survival ensemble, holds a survival learner."""
    if learners is None or hasattr(learners, "spec"):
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
        return Screened(LogRankScreener(learner.screener), _adapted(learner.learner))
    if isinstance(learner, Mean):
        return KaplanMeier()
    if isinstance(learner, Outside) and not is_classifier(learner.estimator):
        return OutsideSurvival(learner.estimator)
    return Hazard(learner)


class LogRankScreener(Screener):
    def __init__(self, screener: Screener) -> None:
        self.screener = screener

    def select(self, training: Training, columns: Columns) -> Columns:
        return self.screener.select(log_rank(training), columns)
