"""Measures of predictiveness. Larger is always better, so errors are negated."""

from superlearner.core.estimate import Estimate
from superlearner.measures.base import Measure, Sample
from superlearner.measures.classification import NPV, PPV, Accuracy, Sensitivity, Specificity
from superlearner.measures.losses import MSE, R2, Anova, Brier, Deviance, LogLikelihood
from superlearner.measures.ranking import AUC

__all__ = [
    "AUC",
    "MSE",
    "NPV",
    "PPV",
    "R2",
    "Accuracy",
    "Anova",
    "Brier",
    "Deviance",
    "Estimate",
    "LogLikelihood",
    "Measure",
    "Sample",
    "Sensitivity",
    "Specificity",
]
