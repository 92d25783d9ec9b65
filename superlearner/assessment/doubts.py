"""What a validation refuses, or gives cause to doubt."""

import numpy as np
import pandas as pd

from superlearner.assessment.frozen import Frozen
from superlearner.assessment.scoring import Entry, Group
from superlearner.data.arrays import Array, listed
from superlearner.data.exposure import were_rates_already
from superlearner.data.record import Data
from superlearner.data.table import Table
from superlearner.measures.base import Measure

_PLAINLY = 3  # Standard errors.


def refuse_outcome(table: Table, y: Array) -> None:
    """The time in another unit, or the event in another code, would make censoring certain."""
    sample = slice(None, None, 1 + len(y) // 500)
    ranks = pd.DataFrame(table.dense(sample, table.all_columns)).rank(na_option="bottom")
    ranks = ranks.loc[:, ranks.nunique() > 1]
    for name in (y.dtype.names or ())[:2]:
        part = pd.Series(np.asarray(y[name], float)[sample]).rank()
        found = ranks.columns[ranks.corrwith(part).abs() > 0.99] if part.nunique() > 1 else []
        if len(found):
            raise ValueError(
                f"{listed(table.schema.names[place] for place in found)} repeats the outcome's "
                f"{name}. Censoring must be modelled from what was known at the start, so name "
                "only such columns as covariates=."
            )


def require_every_class(data: Data, measures: dict[str, Measure]) -> None:
    absent = [k for k, rows in data.outcome.kinds().items() if not data.weight[rows].any()]
    for label, measure in measures.items():
        if absent and measure.needs_only_ranks:
            raise ValueError(
                f"There are no {absent[0]}, so {label} is undefined. Use 'deviance' or 'brier'."
            )


def require_exposure(models: list[Frozen], data: Data) -> None:
    for one in models:
        if one.predicts_rates and data.exposure is None:
            raise ValueError(f"{one.name} predicts rates, so give the rows' exposure= too.")
        if one.predicts_rates is False and data.exposure is not None:
            raise ValueError(
                f"{one.name} was fitted without an exposure, so it gives no rates. Refit it with "
                "one, or pass its predicted counts."
            )


def rates_for_counts(predictions: dict[str, Array], data: Data) -> list[str]:
    """Of predictions that were given as counts, and have been divided by any exposure."""
    return [
        f"{name} looks like rates, but was read as counts. Multiply it by the exposure."
        for name, rates in predictions.items()
        if data.exposure is not None
        and were_rates_already(rates[:, 0], data.outcome.values, data.weight, data.exposure)
    ]


def implausible(entries: list[Entry], everyone: Group) -> list[str]:
    """Predictions that look like something else: survival for risk, or classes for risks."""
    (horizon, sample), found = next(iter(everyone.samples.items())), []
    for entry in entries if sample.family.kind == "binary" else ():
        own = entry.predictions[horizon]
        covariance = sample.pooled_mean((sample.y - sample.centre) * (own - own.mean()))
        if covariance.value < -_PLAINLY * everyone.units.summed(covariance).se - 1e-12:
            found.append(
                f"{entry.name} is lower for the rows with the event. Check that it is the risk of "
                "that event, and not the chance of survival or of the other class."
            )
        if not entry.is_score and (certain := np.count_nonzero((own == 0) | (own == 1))):
            is_class = bool(certain == len(own))
            found.append(
                f"{entry.name} gives {certain:,} rows a risk of exactly 0 or 1, which distorts the "
                f"calibration slope and intercept.{' Pass probabilities, not classes.' * is_class}"
            )
    return found


def ranking_notes(entries: list[Entry], measures: list[str], has_horizon: bool) -> list[str]:
    notes = []
    for entry in entries:
        lacking = [label for label in measures if label not in entry.estimates]
        if not entry.is_score and not lacking:
            continue
        needed = "a risk from 0 to 1" + " by each horizon that you name" * has_horizon
        unknown = ", ".join(lacking + ["calibration"] * entry.is_score)
        if entry.is_score:
            cause = f"{entry.name} only ranks the rows, as it is not {needed}"
        else:
            cause = f"{entry.name} gives no whole curves"
        fact = f"{cause}, so it is not assessed by {unknown}."
        if not entry.estimates:
            raise ValueError(f"{fact} Convert it, or use a measure of ranking such as 'auc'.")
        notes.append(fact)
    return notes


def short_curves(models: list[Frozen], horizons: list[float]) -> list[str]:
    return [
        f"The curves of {one.name} end at {last:g}, and are level from there to the horizon. "
        "Check the unit of time, or use an earlier horizon."
        for one in models
        if (last := getattr(one.model, "times_", [np.inf])[-1]) < max(horizons, default=0)
    ]
