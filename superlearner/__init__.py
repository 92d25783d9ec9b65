"""Cross-validated convex ensembles."""

from superlearner.benchmarking import Benchmark, benchmark
from superlearner.core.data import censored
from superlearner.core.failures import LearnerWarning
from superlearner.core.methods import ensemble_weights
from superlearner.estimators import SuperLearnerClassifier, SuperLearnerRegressor
from superlearner.learners.libraries import PRESETS, expand_grid, library, screen
from superlearner.survival import SuperLearnerSurvival

__version__ = "0.1.0"
__all__ = [
    "PRESETS",
    "Benchmark",
    "LearnerWarning",
    "SuperLearnerClassifier",
    "SuperLearnerRegressor",
    "benchmark",
    "SuperLearnerSurvival",
    "censored",
    "ensemble_weights",
    "expand_grid",
    "library",
    "screen",
]
