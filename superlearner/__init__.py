"""Cross-validated convex ensembles."""

from superlearner.core.crossfit import LearnerWarning
from superlearner.core.weights import ensemble_weights
from superlearner.ensemble import SuperLearnerClassifier, SuperLearnerRegressor
from superlearner.learners.libraries import PRESETS, expand_grid, library, screen

__version__ = "0.1.0"
__all__ = [
    "PRESETS",
    "LearnerWarning",
    "SuperLearnerClassifier",
    "SuperLearnerRegressor",
    "ensemble_weights",
    "expand_grid",
    "library",
    "screen",
]
