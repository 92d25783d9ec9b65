"""The built-in learners and screeners.

**Encoding.** Numbers are centred on the median, which fills their gaps, and gain a gap indicator.
A lone value that lies 20 ranges from the rest, with an ordinary outcome, is held at their edge. A
category has indicators for its 64 commonest levels, and beyond four levels a shrunken mean outcome
for the trees and the kernel; beyond 64 that mean is cross-fitted. Identical rows are merged.
Weights and clusters lower the number of rows that the penalties assume.

**Extrapolation.** Random folds hardly ever ask for it, so a line broken at each column's quartiles
(in a heavy tail, at 5%) decides, by tests at 2.5 standard errors.

- A column whose outer slope is clearly under half the inner one is held at the edge of its range.
- One with a clear slope is followed for up to 100 ranges; along a heavy tail, only if the outer
  slope clearly keeps up. Regressions follow their own slopes, and the others those of a ridge fit.
- Any other is held half a range out.

Predictions stay within half the outcome's range of it, plus what that trend adds. An outcome that
reaches zero, or is positive with a mean below a third of its largest value, stops at zero.

**Wide tables.** Cross-validation chooses between screening and not. ``Dense`` keeps 2,000 columns,
and the survival ridge 500. The others screen by association with the outcome, alone and beside the
best columns: regressions keep ``max_columns``, and trees four times that. A pure interaction among
more columns can be missed, so raise ``max_columns`` if you expect one.

**Long tables.** Regressions, and boosting that starts from one, use at most 100,000 rows, the
network 50,000, forests 20,000 and the kernel about 110 times the root of the rows. The sample keeps
rare classes. Plain boosting uses every row.
"""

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
