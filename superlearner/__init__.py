"""Cross-validated convex ensembles."""

from superlearner.assessment.benchmarking import benchmark
from superlearner.assessment.result import Benchmark
from superlearner.assessment.validation import validate
from superlearner.crossfit.failures import LearnerWarning
from superlearner.data.events import censored, competing
from superlearner.data.shift import ShiftWarning
from superlearner.estimators import (
    SuperLearnerClassifier,
    SuperLearnerRegressor,
    load,
)
from superlearner.learners.libraries import PRESETS, expand_grid, library, screen
from superlearner.survival_ensemble import SuperLearnerSurvival
from superlearner.weights.names import ensemble_weights

__version__ = "0.1.0"
__all__ = [
    "PRESETS",
    "Benchmark",
    "LearnerWarning",
    "ShiftWarning",
    "SuperLearnerClassifier",
    "SuperLearnerRegressor",
    "SuperLearnerSurvival",
    "benchmark",
    "censored",
    "competing",
    "ensemble_weights",
    "expand_grid",
    "library",
    "load",
    "screen",
    "validate",
]
