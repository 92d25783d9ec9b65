"""What the outcome is, and its coding as numbers."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from superlearner.data.arrays import Array, listed, span
from superlearner.data.grid import Grid
from superlearner.data.reading.columns import Reader
from superlearner.data.reading.labels import match_labels
from superlearner.data.reading.rules import Rules
from superlearner.data.reading.text import answer, label_of

MAX_CLASSES = 100
KINDS = ("continuous", "count", "binary", "multiclass")


@dataclass(frozen=True)
class Family:
    """What learners are asked to predict.

    ``outputs`` is the number of values per row: one, one per class of a multiclass outcome, or one
    per cause and time of a censored outcome's ``grid``. Predictions are kept within ``bounds``.
    ``labels`` are the caller's own for the classes or causes. If counts have an ``exposure``, their
    rates are predicted, and this is the mean exposure of an independent unit.
    """

    kind: str
    outputs: int = 1
    bounds: tuple[float, float] = (-np.inf, np.inf)
    grid: Grid | None = None
    labels: Array | None = field(default=None, compare=False)
    exposure: float | None = None

    @property
    def has_classes(self) -> bool:
        return self.kind in ("binary", "multiclass")

    @property
    def n_classes(self) -> int:
        return max(self.outputs, 2)

    @property
    def n_causes(self) -> int:
        return 1 if self.grid is None else self.outputs // len(self.grid)


CONTINUOUS = Family("continuous")
BINARY = Family("binary", bounds=(0.0, 1.0))


@dataclass(frozen=True)
class Outcome:
    """Outcomes as floats. Classes are coded by position in ``classes``; 1 is the event.

    ``event_is_known`` is false if neither the caller nor the labels say which class that is.
    ``gaps`` marks the rows whose outcome was not observed; their ``values`` mean nothing.
    """

    values: Array
    family: Family
    classes: Array | None = None
    name: str = "y"
    event_is_known: bool = True
    gaps: Array | None = None

    @property
    def events(self) -> Array | None:
        """1 for each row with the event, if the outcome has one."""
        return self.values if self.family.kind == "binary" else None

    @property
    def event_label(self) -> str | None:
        """The class or cause of interest, if there is one."""
        labels, kind = self.family.labels, self.family.kind
        if labels is None or kind == "multiclass":
            return None
        return str(labels[1 if kind == "binary" else 0])

    def columns(self) -> dict[str, Array]:
        """The outcome's parts by name, each a number for every row."""
        return {self.name: self.values}

    def with_event(self, positive: Any) -> Outcome:
        """A binary outcome with its event: ``positive``, or else the class that says yes."""
        if self.family.kind != "binary" or self.classes is None:
            if positive is None:
                return self
            raise ValueError(
                f"positive= names the event of a binary outcome, not a {self.family.kind} one."
            )
        if positive is None:
            answers = [False if label == -1 else answer(label) for label in self.classes.tolist()]
            if set(answers) != {False, True}:
                return replace(self, event_is_known=False)
            code = answers.index(True)
        elif positive in self.classes.tolist():
            code = self.classes.tolist().index(positive)
        else:
            labels = [label_of(label) for label in self.classes]
            (meant,) = match_labels([positive], labels)
            if meant is None:
                raise ValueError(
                    f"positive={positive!r} is not a value of {self.name}: use "
                    f"{listed(self.classes)}."
                )
            code = labels.index(meant)
        if code == 1:
            return self
        family = replace(self.family, labels=self.classes[::-1])
        return replace(self, values=1 - self.values, family=family, classes=family.labels)

    def within(self, bounds: tuple[float, float], rows: Array | slice = slice(None)) -> Outcome:
        """The outcome with a known range, which its ``rows`` must respect."""
        (low, high), values = bounds, self.values[rows]
        if not low <= values.min() <= values.max() <= high:
            raise ValueError(
                f"{self.name} runs from {span(values)}, outside "
                f"bounds={bounds}. Widen the bounds, or mend those rows."
            )
        narrowest = max(low, self.family.bounds[0]), min(high, self.family.bounds[1])
        return replace(self, family=replace(self.family, bounds=narrowest))

    def require_event(self, dependent: str) -> None:
        if not self.event_is_known:
            assert self.classes is not None
            raise ValueError(
                f"{dependent} depends on which of {listed(self.classes)} is the event in "
                f"{self.name}, and the labels do not say. Name it with positive=."
            )

    def strata(self) -> Array:
        """Codes of the groups that every fold should hold its share of."""
        if self.family.has_classes:
            return self.values.astype(np.intp)
        return np.zeros(len(self.values), np.intp)

    def kinds(self) -> dict[str, Array]:
        """The kinds of row that a measure needs some of, such as events, by name."""
        codes = range(self.family.n_classes) if self.family.has_classes else ()
        return {self.stratum_name(code): self.values == code for code in codes}

    def ranked(self, rows: Array) -> Array:
        """One number a row that orders the outcomes, for quick checks of association."""
        return self.values[rows] if self.family.has_classes else rankdata(self.values[rows])

    def stratum_name(self, code: int) -> str:
        if self.classes is None:
            return "rows"
        noun = "events" if self.family.kind == "binary" and code == 1 else "rows"
        return f"{noun} ({self.level_name(code)})"

    def level_name(self, code: int) -> str:
        assert self.classes is not None
        return f"{self.name} = {str(self.classes[code]).removesuffix('.0')}"

    def describe(self, rows: Array) -> str:
        """The outcome of some rows, in words."""
        if self.family.kind == "binary":
            return f"{int(self.values[rows].sum()):,} {self.stratum_name(1)}"
        if self.family.kind == "multiclass":
            return f"{self.family.outputs} classes of {self.name}"
        if self.family.exposure is not None:
            return f"rate of {self.name}"
        return f"{self.family.kind} outcome {self.name}"


def read_outcome(y: pd.Series, kind: str | None = None, needed: Array | None = None) -> Outcome:
    """Work out the kind of outcome and code it. Gaps are legal only where not ``needed``.

    ``kind`` may also be "classes", for binary or multiclass as the data have it. Classes are in
    sorted order.
    """
    if kind not in (None, "classes", *KINDS):
        raise ValueError(f"outcome_type must be one of {listed(KINDS)}, not {kind!r}.")
    name, measured = "y" if y.name is None else str(y.name), kind in ("continuous", "count")
    if isinstance(y.dtype, pd.CategoricalDtype) and measured:
        y = y.astype(object)
    column = Reader({name: y}, Rules(unmixed=[name] * (measured or kind is None))).read(name)
    codes = column.numbers()
    gaps = np.isnan(codes)
    refuse_gaps(gaps, needed, name)
    known, codes = y[~gaps].infer_objects(), codes[~gaps]
    numbers = None if column.format.kind == "labels" else codes
    distinct = len(pd.unique(codes))
    if distinct < 2:
        raise ValueError(
            f"{name} is constant: {len(known):,} sample(s) with one class or value, "
            f"{listed(known[:1])}, so there is nothing to predict. Check the outcome column."
        )
    if kind is None:
        kind = "continuous" if numbers is not None and distinct > 2 else "classes"

    values = np.zeros(len(y))
    if kind in ("continuous", "count"):
        values[~gaps] = _measurements(known, numbers, kind, name)
        return Outcome(values, Family(kind, bounds=_natural_bounds(kind)), None, name, gaps=gaps)
    if numbers is None:
        cells = np.fromiter(column.format.originals, object)[codes.astype(np.intp)]
        known = pd.Series(cells)
    elif known.dtype.kind == "O":  # One class may be spelled in several ways, as 1 and 1.0.
        known = known.astype(object).groupby(numbers).transform("first")
    values[~gaps], classes = _class_codes(known, kind, name)
    family = BINARY if len(classes) == 2 else Family("multiclass", len(classes), (0.0, 1.0))
    return Outcome(values, replace(family, labels=classes), classes, name, gaps=gaps)


def refuse_gaps(gaps: Array, needed: Array | None, name: str) -> None:
    refused = gaps if needed is None else gaps & needed
    if refused.any():
        raise ValueError(
            f"{name} is missing (NaN) in {refused.sum():,} of {len(gaps):,} rows, starting at row "
            f"{refused.argmax()}. Drop those rows, or give them a weight of zero. If that was by "
            "design, describe it with vim.TwoPhase, and set observed to False there."
        )


def _natural_bounds(kind: str) -> tuple[float, float]:
    return (0.0 if kind == "count" else -np.inf, np.inf)


def _measurements(known: pd.Series, numbers: Array | None, kind: str, name: str) -> Array:
    if numbers is None:
        raise ValueError(
            f"{name} holds text such as {listed(known.unique(), 3)}, which cannot be {kind}. "
            "Convert it to numbers, or treat it as classes."
        )
    if kind == "count" and numbers.min() < 0:
        raise ValueError(
            f"{name} has negative values, down to {numbers.min():g}, so it is not a count. "
            "Use outcome_type='continuous'."
        )
    size = np.abs(numbers).max()
    if not 1e-60 < size < 1e60:
        raise ValueError(f"{name} is of size {size:.0e}, too extreme to square. Rescale it.")
    return numbers


def _class_codes(known: pd.Series, kind: str, name: str) -> tuple[Array, Array]:
    labels = np.asarray(known.astype(object).infer_objects())
    try:
        codes, classes = pd.factorize(labels, sort=True)
        np.sort(classes)
    except TypeError:
        raise ValueError(
            f"{name} mixes numbers and text: {listed(known.unique())}. Use one or the other."
        ) from None
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"{name} has {len(classes):,} classes, such as {listed(classes, 3)}; the limit is "
            f"{MAX_CLASSES}. Convert it to numbers if it is continuous, or merge classes."
        )
    if kind == "binary" and len(classes) > 2:
        raise ValueError(
            f"{name} has {len(classes)} values ({listed(classes)}), but a binary outcome has two. "
            "Recode it, or treat it as multiclass."
        )
    return codes, classes


def class_probabilities(outputs: Array) -> Array:
    """A column for each class. A binary outcome's one output is that of the second."""
    return np.hstack([1 - outputs, outputs]) if outputs.shape[1] == 1 else outputs
