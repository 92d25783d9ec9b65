"""From variances of a treatment's effect to their shares of the whole, if there clearly is one."""

from dataclasses import replace
from typing import Any

import numpy as np

from superlearner.measures import EffectVariance, Estimate, Measure
from vim.estimands.variation import VARIATION
from vim.inference.contrast import Contrast
from vim.inference.guarded import Guarded, floor_variance
from vim.inference.limits import infer
from vim.results.result import Result
from vim.results.tables import Scale

_SHARE = "share of the treatment effect's variance"
_CLEAR = 2  # Standard errors. A ratio to anything less certain has no finite interval.


def as_shares(result: Result, measures: dict[str, Measure]) -> Result:
    """The result without its rows for the variation as a whole, which it keeps apart."""
    keys, is_total = result.keys, np.array([one is VARIATION for one in result.keys["feature"]])
    if not is_total.any():
        return result
    label, measure = next((k, m) for k, m in measures.items() if isinstance(m, EffectVariance))
    is_own, places = (keys["measure"] == label).to_numpy(), list(keys.filter(["subgroup", "time"]))
    totals = (
        keys[is_total & is_own]
        .assign(feature="all features")
        .drop(columns="baseline", errors="ignore")
    )
    whole = [_about_its_mean(result.contrasts[row]) for row in totals.index]
    table = infer(whole, Guarded(), result.df)
    is_clear = bool(np.all((table["ci_low"] > 0) & (table["estimate"] > _CLEAR * table["se"])))
    contrasts, scales, description = list(result.contrasts), dict(result.scales), result.description
    settings: dict[str, Any] = result.settings | {
        "variation": whole,
        "variation_keys": totals.reset_index(drop=True),
    }
    if is_clear and measure.scaled:
        by_place = dict(zip(map(tuple, totals[places].to_numpy()), whole, strict=True))
        for row in np.flatnonzero(is_own & ~is_total):
            contrasts[row] = _share(contrasts[row], by_place[tuple(keys.loc[row, places])])
        scales[label] = Scale(_SHARE, (-np.inf, np.inf))
        description = description.replace(EffectVariance.title, _SHARE, 1)
        settings["question"] = settings["question"].replace(EffectVariance.title, _SHARE, 1)
    elif not is_clear:
        somewhere = f" in every {' and '.join(places)}" if places else " at all"
        result.warnings.append(
            f"It is unclear whether the treatment's effect varies{somewhere}, so a share of its "
            "variance would mean nothing. Importance is the variance itself, in the outcome's "
            "units squared."
        )
    kept = np.flatnonzero(~is_total)
    return replace(
        result,
        keys=keys.iloc[kept].reset_index(drop=True).infer_objects(),
        contrasts=[contrasts[row] for row in kept],
        details=result.details.iloc[kept].reset_index(drop=True),
        scales=scales,
        description=description,
        settings=settings,
    )


def _about_its_mean(total: Contrast) -> Contrast:
    """The model without features has everyone's mean effect, not a subgroup's own."""
    gains = total.gains and Contrast(total.gains.full, Estimate(0.0))
    return replace(total, reduced=Estimate(0.0), gains=gains, split=None, bounds=(0.0, np.inf))


def _share(row: Contrast, total: Contrast) -> Contrast:
    assert row.reduced is not None
    full, reduced, size, gains = row.full, row.reduced, total.full.value, None
    if row.gains is not None and row.gains.reduced is not None and total.gains is not None:
        whole = total.gains.full

        def gain(own: Estimate, side: Estimate) -> Estimate:
            return (own - whole * (side.value / size)) / size

        gains = Contrast(gain(row.gains.full, full), gain(row.gains.reduced, reduced))
    return replace(
        row,
        full=full / total.full,
        reduced=reduced / total.full,
        # The whole model's share is exactly one, so the sides no longer give the floor.
        least_se=max(row.least_se, floor_variance(row.full, row.reduced) ** 0.5) / size,
        gains=gains,
        evidence=tuple(one._replace(unit=one.unit / size) for one in row.evidence),
        regret=row.regret and row.regret / size,
        split=None,
        bounds=(row.bounds[0] / size, 1.0 if row.bounds[0] == 0 else np.inf),
    )
