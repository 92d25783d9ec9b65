"""Measures of predictiveness. Larger is always better, so errors are negated."""

from superlearner.measures.base import AtHorizon, Measure, Sample
from superlearner.measures.classification import (
    NPV,
    PPV,
    Accuracy,
    NetBenefit,
    Sensitivity,
    Specificity,
)
from superlearner.measures.estimate import Estimate
from superlearner.measures.losses import MSE, R2, Anova, Brier, Deviance, LogLikelihood
from superlearner.measures.precision import AveragePrecision
from superlearner.measures.ranking import AUC
from superlearner.measures.survival import CIndex, IntegratedBrier, RestrictedMSE
from superlearner.measures.treatment import AverageValue, EffectVariance

__all__ = [
    "AUC",
    "MSE",
    "NPV",
    "PPV",
    "R2",
    "Accuracy",
    "Anova",
    "AtHorizon",
    "AveragePrecision",
    "AverageValue",
    "Brier",
    "CIndex",
    "Deviance",
    "EffectVariance",
    "Estimate",
    "IntegratedBrier",
    "LogLikelihood",
    "Measure",
    "NetBenefit",
    "RestrictedMSE",
    "Sample",
    "Sensitivity",
    "Specificity",
]
