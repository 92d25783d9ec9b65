"""An analysis's draws of the folds."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from superlearner.engine import (
    Array,
    Data,
    Splits,
    deal,
    is_count,
    make_splits,
    random_stream,
    require_room,
    require_spread,
    stratum_units,
    validated_rows,
)
from vim.inputs.study import Study

_FEW_EVENTS = 60
_FEW_UNITS = 150
_AUTO_REPEATS = 3
_SPARE_DRAWS, _CHEAP_CELLS = 3, 100_000


@dataclass(frozen=True)
class Draws:
    """Several draws of the folds. Those past the ``planned`` ones are spare, for unsteady rows.

    ``half`` splits the units, once, so that pooled sample splits stay independent. ``halvings``
    marks a half for each fold to train on, each drawn afresh, so that their chance errors cancel.
    ``curves`` keeps the survival curves fitted on these folds, which a pilot shares with its run.
    """

    half: Array
    splits: list[Splits]
    halvings: list[list[Array]]
    planned: int
    curves: dict[Hashable, dict[float, Any]] = field(default_factory=dict)


def draw_folds(study: Study, splits_sample: bool) -> Draws:
    data, options = study.data, study.options
    strata = data.outcome.strata().copy()
    classes = strata.max() + 1
    if study.treatment is not None:
        strata += classes * study.treatment.arm.strata()
    kinds = strata.max() + 1
    for number, period in enumerate(study.periods):
        strata[period.rows] += number * kinds
    drawn = options.cv is None or is_count(options.cv)
    if not drawn and options.repeats not in ("auto", 1):
        raise ValueError(
            "repeats draws new folds, so cv must be a number of folds, not given splits."
        )
    rng = random_stream(study.seed)
    balanced = np.where(data.weight > 0, strata, strata.max() + 1 + strata)
    half = deal(2, balanced, data.units, rng)
    repeats = _repeats(study) if drawn else 1
    splits = [make_splits(data, options.cv, rng, strata, half)]
    if data.strata is not None and drawn:  # Folds then follow the strata, not the halves.
        half = deal(2, balanced, data.units, rng, fold_of_rows(splits[0], len(data)))
    require_room(repeats * len(splits[0]), len(data), "Use fewer folds or repeats.")
    is_open = drawn and options.repeats == "auto" and repeats == 1
    count = repeats + _SPARE_DRAWS * (is_open and data.table.values.size <= _CHEAP_CELLS)
    splits += [make_splits(data, options.cv, rng, strata, half) for _ in range(1, count)]

    validated, _ = validated_rows(splits[0])
    if len(np.unique(validated)) < len(validated):
        raise ValueError(
            "cv validates some rows more than once, which would count them twice. "
            "Use a number of folds, with repeats for several draws."
        )
    for period in study.periods:
        each, purpose = (2, "sample splitting") if splits_sample else (1, "the analysis")
        each *= 1 if classes > 1 else 2
        require_spread(study.within(period), splits[0], purpose, each, period.where, not drawn)
        if study.treatment is not None:
            arms = replace(study.within(period), outcome=study.treatment.arm)
            require_spread(arms, splits[0], "comparing the arms", 2, period.where, not drawn)
    rng = random_stream(study.seed, 8)
    halvings = [_halvings(own, balanced, data.units, rng) for own in splits]
    return Draws(half, splits, halvings, repeats)


def fold_of_rows(splits: Splits, rows: int) -> Array:
    """The split that validates each row, or -1."""
    fold, (validated, own) = np.full(rows, -1), validated_rows(splits)
    fold[validated] = own
    return fold


def _halvings(splits: Splits, strata: Array, units: Array, rng: np.random.Generator) -> list[Array]:
    fold = fold_of_rows(splits, len(units))
    return [deal(2, strata, units, rng, fold) == k % 2 for k in range(max(len(splits), 2))]


def fewest_of_a_kind(data: Data) -> tuple[int, int]:
    """The stratum with the fewest independent units, and their number."""
    live = data.weight > 0
    counts = stratum_units(data.outcome.strata()[live], data.units[live])
    return int(counts.argmin()), int(counts.min())


def _repeats(study: Study) -> int:
    if study.options.repeats != "auto":
        return int(study.options.repeats)
    for period in study.periods:
        data = study.within(period)
        few_events = data.outcome.strata().any() and fewest_of_a_kind(data)[1] < _FEW_EVENTS
        if few_events or np.count_nonzero(data.weight) < _FEW_UNITS:
            return _AUTO_REPEATS
    return 1
