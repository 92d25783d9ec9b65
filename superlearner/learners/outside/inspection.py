"""Looking inside an outside estimator: its parts, its settings, and the input that it can take."""

import inspect
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import get_tags

from superlearner.data.table import Schema

# These are quicker on arrays, and the boosters refuse names such as "age<5".
_NAMELESS = ("sklearn", "xgboost", "lightgbm")
_GRIDS = ("param_grid", "param_distributions")
_ONE_COLUMN = re.compile(r"(^|_)(col|column|feature|position|index)$")
_CONSTRAINT = re.compile("categorical_feature|monoton|interaction_c|feature_(types|weights)")
_MOST_NATIVE_LEVELS = 255
_PASSING_ON = (
    CalibratedClassifierCV,
    FixedThresholdClassifier,
    OneVsRestClassifier,
    TunedThresholdClassifierCV,
)


def is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def is_search(estimator: Any) -> bool:
    return hasattr(estimator, "estimator") and any(hasattr(estimator, grid) for grid in _GRIDS)


def package_of(part: Any) -> str:
    return type(part).__module__.split(".")[0]


def members(estimator: Any) -> list[Any]:
    """The estimators to which a wrapper hands its input as it comes."""
    if is_search(estimator) or isinstance(estimator, _PASSING_ON):
        found = [estimator.estimator]
    elif isinstance(estimator, TransformedTargetRegressor):
        found = [estimator.regressor]
    elif package_of(estimator) == "sklearn" and hasattr(estimator, "estimators"):
        found = [member for _, member in estimator.estimators]
        found += [estimator.final_estimator] if getattr(estimator, "passthrough", False) else []
    else:
        found = []
    return [member for member in found if hasattr(member, "fit")]


def parts(value: Any) -> Iterator[Any]:
    """An estimator and every other that is in it, or in its grid. A frozen one stays closed."""
    if is_estimator(value):
        yield value
        value = None if isinstance(value, FrozenEstimator) else value.get_params(deep=False)
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from parts(item)


def settings(estimator: Any) -> Iterator[tuple[str, Any]]:
    """The name and value of each setting of each part, with every value that a search may try."""
    for part in parts(estimator):
        for name, value in part.get_params(deep=False).items():
            if name not in _GRIDS:
                yield name, value
                continue
            for grid in [value] if isinstance(value, Mapping) else value:
                for key, tried in grid.items():
                    if isinstance(tried, list | tuple):
                        yield from ((key.split("__")[-1], one) for one in tried)


def _chains(estimator: Any) -> list[list[Any]]:
    """The steps that the input passes through, on each of its ways to a prediction."""
    if isinstance(estimator, Pipeline):
        chains: list[list[Any]] = [[]]
        for step in (step for _, step in estimator.steps if hasattr(step, "fit")):
            chains = [chain + rest for chain in chains for rest in _chains(step)]
        return chains
    return [chain for one in members(estimator) for chain in _chains(one)] or [[estimator]]


def _accepts(step: Any, what: str) -> bool:
    return hasattr(step, "__sklearn_tags__") and getattr(get_tags(step).input_tags, what)


def _is_foreign(step: Any) -> bool:
    return package_of(step) not in _NAMELESS


def _reads_text(chain: list[Any]) -> bool:
    if len(chain) == 1:
        return _accepts(chain[0], "string")
    encodes = any(_accepts(step, "categorical") for step in chain[:-1])
    first = chain[0]
    return (
        _accepts(first, "string")
        or encodes
        or _is_foreign(first)
        or isinstance(first, FunctionTransformer)
    )


def _reads_categories(chain: list[Any]) -> bool:
    """Whether it splits on pandas' categories without being told where they are."""
    told = getattr(chain[0], "categorical_features", None)
    return len(chain) == 1 and (
        (isinstance(told, str) and told == "from_dtype")
        or getattr(chain[0], "enable_categorical", False)
        or package_of(chain[0]) == "lightgbm"
    )


def _items(value: Any) -> list[Any]:
    """The contents of nested lists, arrays and sets, or a dict's keys; nothing for one value."""
    if isinstance(value, np.ndarray):
        return value.ravel().tolist()
    if not isinstance(value, list | tuple | set | range | Mapping):
        return []
    return [item for one in value for item in _items(one) or [one]]


def _names_columns(name: str, value: Any, schema: Schema) -> bool:
    items = [value] if _ONE_COLUMN.search(name) and isinstance(value, str) else _items(value)
    return bool(items) and all(isinstance(one, str) and one in schema.names for one in items)


def _has_one_each(value: Any, width: int) -> bool:
    """Whether a setting has a number or a letter for each column, as ``monotonic_cst`` does."""
    if isinstance(value, str):  # xgboost's own spelling, "(1,0,0)".
        return value.startswith("(") and value.count(",") + 1 == width
    items = _items(value)
    plain = all(isinstance(one, Real) or isinstance(one, str) and len(one) == 1 for one in items)
    return len(items) == width and plain and not isinstance(value, Mapping)


def _lists_positions(name: str, value: Any, width: int) -> bool:
    """It errs towards yes, which costs only the constant columns that keep the others in place."""
    if isinstance(value, str):
        return value.startswith("[[")
    items = [value] if _ONE_COLUMN.search(name) and np.isscalar(value) else _items(value)
    whole = all(isinstance(one, Integral) and -width <= int(one) < width for one in items)
    return isinstance(value, slice) or bool(items) and whole and name != "class_weight"


def _categorical_positions(value: Any, width: int) -> list[int]:
    items = _items(value)
    if len(items) == width and all(isinstance(one, bool | str) for one in items):
        return [place for place, one in enumerate(items) if one in (True, "c")]
    return [one % width for one in items if isinstance(one, int)]


def constraint_by_position(estimator: Any) -> str | None:
    """The name of a setting that certainly speaks of columns by their positions."""
    given = ((name, value) for name, value in settings(estimator) if _CONSTRAINT.match(name))
    return next((name for name, value in given if re.search(r"\d|True", str(value))), None)


def names_classes(estimator: Any, labels: list[Any]) -> bool:
    """Whether a setting, a scorer or the caller's own code may speak of these class labels."""
    values = [value for _, value in settings(estimator) if not hasattr(value, "get_params")]
    named = re.compile("|".join(rf"['\"=]{re.escape(str(label))}['\",)]" for label in labels))
    mentions = (inspect.isfunction(value) or named.search(repr(value)) for value in values)
    return any(map(_is_foreign, parts(estimator))) or any(mentions)


@dataclass(frozen=True)
class Needs:
    """The form in which an estimator must get a table, to behave as it would alone.

    Attributes
    ----------
    picks_columns : bool
        It refers to columns by name or position, so none may move or go missing.
    categories : frozenset of int
        The columns of labels that it takes as pandas categories.
    one_each : tuple of str
        Its settings that may have a value for each column.
    is_narrow : bool
        It takes no added column, so gaps go unflagged and two labels share one indicator.
    """

    picks_columns: bool
    reads_text: bool
    reads_gaps: bool
    wants_names: bool
    categories: frozenset[int] = frozenset()
    one_each: tuple[str, ...] = ()
    is_narrow: bool = False

    @classmethod
    def of(cls, estimator: Any, schema: Schema) -> Needs:
        chains, width = _chains(estimator), len(schema.names)
        inside, given = list(parts(estimator)), list(settings(estimator))
        selects = any(isinstance(part, ColumnTransformer | FrozenEstimator) for part in inside)
        by_name = selects or any(_names_columns(*setting, schema) for setting in given)
        one_each = tuple(name for name, value in given if _has_one_each(value, width))
        by_position = any(_lists_positions(*setting, width) for setting in given)
        by_function = any(isinstance(part, FunctionTransformer) and part.func for part in inside)

        categories = {
            position
            for name, value in given
            if name.startswith("cat") or name == "feature_types"
            for position in _categorical_positions(value, width)
        }
        if not categories and all(map(_reads_categories, chains)):
            categories = {k for k, own in schema.levels.items() if len(own) < _MOST_NATIVE_LEVELS}
        text = by_name or all(map(_reads_text, chains))
        imputes = any("Imputer" in type(part).__name__ for part in inside)
        return cls(
            by_name or by_position or by_function or bool(one_each),
            text,
            imputes or all(_accepts(step, "allow_nan") for chain in chains for step in chain),
            schema.named and (text or any(_is_foreign(chain[0]) for chain in chains)),
            frozenset(categories & set(schema.levels)),
            one_each,
        )
