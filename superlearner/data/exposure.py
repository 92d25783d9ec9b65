"""Counts over unequal times at risk, as rates."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import kl_div

from superlearner.data.arrays import Array, listed
from superlearner.data.outcome import Outcome
from superlearner.data.reading.columns import read_column
from superlearner.data.rows import RowReader


def as_count(kind: str | None) -> str:
    if kind not in (None, "count"):
        what = "one of classes" if kind == "classes" else f"a {kind} one"
        raise ValueError(f"exposure is for a count outcome, not {what}. Leave out one of the two.")
    return "count"


def read_exposure(values: Any, rows: RowReader, needed: Array | bool = True) -> Array:
    """Durations are read as days. A gap is legal where it is not ``needed``."""
    column = read_column(rows.read(values, "exposure"))
    exposure = np.where(np.isnan(column.numbers()) & ~np.asarray(needed), 0, column.numbers())
    rows.complete(exposure, "exposure")
    if column.format.kind in ("labels", "dates") or not np.isfinite(exposure).all():
        raise ValueError(
            "exposure must hold finite numbers or durations. Convert the other values."
        )
    if (negative := np.flatnonzero(exposure < 0)).size:
        raise ValueError(
            f"exposure is negative in {len(negative):,} rows (positions {listed(negative)}). Give "
            "the time at risk itself, not its logarithm."
        )
    return exposure


def as_rates(outcome: Outcome, weight: Array, exposure: Array, units: int) -> tuple[Outcome, Array]:
    """The rates, and weights that include the exposure but do not depend on its unit."""
    if (impossible := np.flatnonzero((exposure == 0) & (outcome.values > 0) & (weight > 0))).size:
        raise ValueError(
            f"{outcome.name} has events at zero exposure in {len(impossible):,} rows (positions "
            f"{listed(impossible)}). Give them the short time for which they were at risk."
        )
    if not weight @ outcome.values:
        raise ValueError(f"No row with weight has an event in {outcome.name}. Check the weights.")
    typical = float(exposure.sum() / units)
    rates = per_exposure(outcome.values, exposure)
    family = replace(outcome.family, exposure=typical)
    return replace(outcome, values=rates, family=family), weight * (exposure / typical)


def per_exposure(counts: Array, exposure: Array | None) -> Array:
    """Counts as rates, if they have an exposure."""
    if exposure is None:
        return counts
    return (counts.T / np.where(exposure > 0, exposure, np.inf)).T


def were_rates_already(rates: Array, observed: Array, weight: Array, exposure: Array) -> bool:
    """Whether predictions, taken for counts and made ``rates``, fit clearly better as given."""
    least = 1e-9 * np.average(observed, weights=weight)
    divided, given = (
        weight * kl_div(observed, np.maximum(own, least)) for own in (rates, rates * exposure)
    )
    return bool(np.sum(divided - given) > 3 * np.linalg.norm(divided - given))
