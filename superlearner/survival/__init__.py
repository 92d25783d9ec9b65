"""Censored outcomes: the ensemble, and the learners from which its presets are made."""

from superlearner.survival.cohort import KaplanMeier
from superlearner.survival.ensemble import SuperLearnerSurvival
from superlearner.survival.hazard import Hazard
from superlearner.survival.libraries import survival_library
from superlearner.survival.regression import AcceleratedFailure, Cox
from superlearner.survival.trees import BoostedCox, SurvivalForest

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
