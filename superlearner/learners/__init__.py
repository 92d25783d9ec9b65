"""The built-in learners and screeners, from which the presets are made."""

from superlearner.learners.additive import Additive
from superlearner.learners.base import Mean
from superlearner.learners.kernel import Kernel
from superlearner.learners.linear import Linear
from superlearner.learners.screeners import (
    CorrelationScreener,
    FixedScreener,
    ForestScreener,
    LassoScreener,
    Screener,
)
from superlearner.learners.trees import Boosting, Forest

__all__ = [
    "Additive",
    "Boosting",
    "CorrelationScreener",
    "FixedScreener",
    "Forest",
    "ForestScreener",
    "Kernel",
    "LassoScreener",
    "Linear",
    "Mean",
    "Screener",
]
