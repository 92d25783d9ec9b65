"""Folds that balance strata and keep clusters whole."""

from copy import deepcopy
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np

from superlearner.data.arrays import Array
from superlearner.data.record import Data

type Splits = list[tuple[Array, Array]]

_MOST_SPLIT_ROWS = 25_000_000  # Each split holds its rows' positions, outcomes and weights.
_ALWAYS_ALLOWED = 20


def as_seed(random_state: Any) -> int:
    """An integer seed, drawn without touching NumPy's global state."""
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return int(random_state)
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    raise ValueError(f"random_state must be a whole number from 0, or None, not {random_state!r}.")


def deal(
    count: int,
    strata: Array,
    units: Array,
    rng: np.random.Generator,
    within: Array | None = None,
    sizes: Array | None = None,
) -> Array:
    """Deal whole units into ``count`` piles like cards, and return each row's pile.

    A unit belongs to the rarest stratum among its rows, and units are dealt stratum by stratum,
    large ones first, by their rows or the rows' ``sizes``. ``within`` holds other groups of units,
    such as an earlier deal's piles, each of which is spread evenly too.
    """
    size = np.bincount(units)
    rarity = np.argsort(np.argsort(np.bincount(strata), kind="stable"))[strata]
    rarest = np.full(len(size), rarity.max() + 1)
    np.minimum.at(rarest, units, rarity)
    load = np.bincount(units, (rarity == rarest[units]) * (1 if sizes is None else sizes))
    pile = np.zeros(len(size), np.intp)
    if within is not None:
        pile[units] = within
    # The jitter lets units of different sizes fall differently from one draw to the next.
    order = np.lexsort((-load * rng.lognormal(0, 0.2, len(size)), pile, rarest))
    pile[order] = np.arange(len(size)) % count
    return pile[units]


def splits_of(folds: Array) -> Splits:
    return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in np.unique(folds)]


def validated_rows(splits: Splits) -> tuple[Array, Array]:
    """The validation rows in turn, and the split of each."""
    tests = [test for _, test in splits]
    return np.concatenate(tests), np.repeat(np.arange(len(tests)), list(map(len, tests)))


def among(splits: Splits, live: Array) -> Splits:
    return [(train[live[train]], test[live[test]]) for train, test in splits]


def stratum_units(strata: Array, units: Array) -> Array:
    """How many independent units each stratum has rows in."""
    width = units.max() + 1
    return np.bincount(np.unique(strata * width + units) // width)


def is_count(cv: Any) -> bool:
    return isinstance(cv, Integral)


def make_splits(
    data: Data,
    cv: Any,
    rng: np.random.Generator,
    strata: Array | None = None,
    within: Array | None = None,
) -> Splits:
    """Training and validation rows for a count, a splitter, a list of splits, or None."""
    if cv is not None and not is_count(cv):
        return _given_splits(data, cv, rng)
    live = data.weight > 0
    strata = data.outcome.strata() if strata is None else strata
    available = int(np.count_nonzero(np.bincount(data.units, live)))
    noun = "rows" if data.clusters is None else "clusters"
    if available < 2:
        raise ValueError(f"Cross-validation needs at least 2 {noun}, but n_samples={available}.")
    # One person's time at risk may be cut into any number of rows.
    size = int(live.sum()) if data.exposure is None else available
    count = min(_suitable_count(size), available) if cv is None else int(cv)
    if cv is None and data.outcome.family.kind == "binary":
        count = int(np.clip(stratum_units(strata[live], data.units[live]).min(), 2, count))
    if not 2 <= count <= available:
        raise ValueError(
            f"cv={cv} does not suit {available:,} {noun}. Use from 2 to {available:,} folds."
        )
    require_room(count, len(data))
    balanced = np.where(live, strata, strata.max() + 1 + strata)
    if data.strata is not None:  # In a new order each time, so that draws differ.
        within = rng.permutation(data.strata.max() + 1)[data.strata]
    return splits_of(deal(count, balanced, data.units, rng, within, data.exposure))


def _suitable_count(rows: int) -> int:
    return 10 if rows <= 100 else 5 if rows < 20_000 else 3


def most_splits(rows: int) -> int:
    return max(_MOST_SPLIT_ROWS // rows, _ALWAYS_ALLOWED)


def require_room(splits: int, rows: int, remedy: str = "Use fewer folds.") -> None:
    if splits > most_splits(rows):
        raise ValueError(
            f"This needs more than {most_splits(rows):,} splits of {rows:,} rows, which is the "
            f"limit for a table of that size. {remedy}"
        )


def _given_splits(data: Data, cv: Any, rng: np.random.Generator) -> Splits:
    if hasattr(cv, "split") and not isinstance(cv, str):
        cv = _splits_by(deepcopy(cv), data, rng)
    everything = np.arange(len(data))
    try:
        splits = [
            (everything[np.asarray(train)], everything[np.asarray(test)])
            for train, test in islice(cv, most_splits(len(data)) + 1)
        ]
    except TypeError, ValueError, IndexError:
        raise ValueError(
            "cv must be a number of folds, a scikit-learn splitter, or a list of (training, "
            f"validation) row positions below {len(data):,}."
        ) from None
    if not splits:
        raise ValueError("cv holds no splits. If it is a generator, pass a list instead.")
    require_room(len(splits), len(data))
    noun, units = ("rows", everything) if data.clusters is None else ("clusters", data.clusters)
    for number, (train, test) in enumerate(splits):
        if shared := len(np.intersect1d(units[train], units[test])):
            raise ValueError(
                f"Split {number} of cv has {shared:,} {noun} on both sides, which leaks "
                f"outcomes. Use a number of folds, or a splitter that keeps {noun} whole."
            )
    if data.copies is not None and data.clusters is None:
        splits = _reunited(splits, data.copies)
    for number, (train, test) in enumerate(splits):
        if not data.weight[train].any() or not len(test):
            raise ValueError(f"Split {number} of cv has an empty side. Remove it.")
    return splits


def _splits_by(splitter: Any, data: Data, rng: np.random.Generator) -> list[Any]:
    if getattr(splitter, "random_state", 0) is None:
        splitter.random_state = as_seed(rng)
    groups = {"groups": data.groups} if data.groups is not None and takes_groups(splitter) else {}
    X, y = data.table.values if data.table.frame is None else data.table.frame, data.outcome.values
    y = y if data.outcome.events is None else data.outcome.events
    return list(islice(splitter.split(X, y, **groups), most_splits(len(data)) + 1))


def _reunited(splits: Splits, copies: Array) -> Splits:
    """Each copy goes where the first of its kind went. A split that it empties is not needed."""
    first = np.unique(copies, return_index=True)[1][copies]
    sides = ([np.flatnonzero(np.isin(first, side)) for side in split] for split in splits)
    kept = [(train, test) for train, test in sides if len(test)]
    if not kept:
        raise ValueError("cv validates only copies of its training rows. Use a number of folds.")
    return kept


def takes_groups(splitter: Any) -> bool:
    """scikit-learn's splitters warn when they are given groups that they ignore."""
    routing = getattr(splitter, "get_metadata_routing", None)
    return routing is None or bool(routing().consumes("split", ["groups"]))


def leaves_one_out(data: Data, splits: Splits) -> bool:
    return all(len(np.unique(data.units[test])) == 1 for _, test in splits)


def require_spread(
    data: Data, splits: Splits, purpose: str, each: int = 1, where: str = "", given: bool = False
) -> None:
    """Refuse data with too few of some stratum to put ``each`` units in every fold.

    Folds that were ``given`` may be uneven even so, and are looked at one by one.
    """
    live = data.weight > 0
    strata = data.outcome.strata()
    counts = np.zeros(strata.max() + 1, np.intp)
    found = stratum_units(strata[live], data.units[live])
    counts[: len(found)] = found
    tests = [test[live[test]] for _, test in splits]
    # A repeated splitter has more splits than it has folds.
    validated = np.concatenate(tests)
    folds = round(len(splits) * len(np.unique(validated)) / max(len(validated), 1))
    fewest = int(counts.min())
    if fewest >= folds * each:
        for number, test in enumerate(tests if given else ()):
            if len(absent := np.setdiff1d(np.arange(len(counts)), strata[test])):
                raise ValueError(
                    f"Fold {number} has no {data.outcome.stratum_name(absent[0])}{where}, but "
                    f"{purpose} needs some in each. Use a stratified splitter, or fewer folds."
                )
        return
    what = data.stratum_name(int(counts.argmin()))
    remedy = (
        f"Use cv={fewest // each}; with so few, expect an unreliable result."
        if fewest // each >= 2
        else "Collect more data, or merge rare classes."
    )
    if where:
        fewer = f", or use cv={fewest // each}" if fewest // each >= 2 else ""
        remedy = f"Merge that time with another using breaks, or drop it{fewer}."
    raise ValueError(
        f"There are only {fewest} {what}{where}, but {purpose} needs {each} in each of the "
        f"{folds} folds. {remedy}"
    )
