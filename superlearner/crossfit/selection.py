"""Choosing a panel's members from some training rows alone."""

from superlearner.crossfit.stacking import Regressand
from superlearner.crossfit.tasks import Split
from superlearner.crossfit.workers import one_thread
from superlearner.data.arrays import Array
from superlearner.data.record import Data
from superlearner.learners.forward import Shortlist


def choose(
    shortlist: Shortlist,
    count: int,
    data: Data,
    regressand: Regressand,
    k: int,
    rows: Array,
    seed: int,
) -> list[int]:
    """The candidates in the order of their choice, by the outcomes that train split ``k``."""
    split = Split.of(rows, rows[:0], *regressand.for_split(k), data, seed + k)
    with one_thread():
        return shortlist.order(split.training(data.table, regressand.family), count)
