"""The built-in learners and screeners, from which the presets are made."""

from superlearner.learners.additive import Additive
from superlearner.learners.base import Mean
from superlearner.learners.boosting import Boosting
from superlearner.learners.dense import Dense
from superlearner.learners.forest import Forest
from superlearner.learners.kernel import Kernel
from superlearner.learners.linear import Linear
from superlearner.learners.network import Network
from superlearner.learners.screeners import (
    CorrelationScreener,
    FixedScreener,
    ForestScreener,
    LassoScreener,
    Screener,
)

__all__ = [
    "Additive",
    "Boosting",
    "CorrelationScreener",
    "Dense",
    "FixedScreener",
    "Forest",
    "ForestScreener",
    "Kernel",
    "LassoScreener",
    "Linear",
    "Mean",
    "Network",
    "Screener",
]
