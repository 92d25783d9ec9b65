"""Censored outcomes: the ensemble, and the learners from which its presets are made."""

from superlearner.learners.survival.cohort import KaplanMeier
from superlearner.learners.survival.hazard import Hazard
from superlearner.learners.survival.libraries import survival_library
from superlearner.learners.survival.regression import AcceleratedFailure, Cox
from superlearner.learners.survival.trees import BoostedCox, SurvivalForest
from superlearner.survival_ensemble import SuperLearnerSurvival

__all__ = [
    "AcceleratedFailure",
    "BoostedCox",
    "Cox",
    "Hazard",
    "KaplanMeier",
    "SuperLearnerSurvival",
    "SurvivalForest",
    "survival_library",
]
