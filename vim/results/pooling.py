"""One result from the same analysis of several imputed tables."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from superlearner import Benchmark
from superlearner.engine import PooledBenchmark, merged_lines, require_same
from superlearner.measures import Estimate
from vim.inference.contrast import Contrast, Evidence, Margins
from vim.results.result import Result
from vim.results.storage import OTHER_ROWS

_SAME_SETTINGS = "analysis question features folds nested by time two_phase first_guard"
_FEW_TABLES = 5


def pool[Kind: (Result, Benchmark)](results: Iterable[Kind]) -> Kind:
    """Combine one analysis of several imputed tables, by Rubin's rules.

    Parameters
    ----------
    results : list of results
        Two or more, from any analysis, or from ``benchmark`` or ``validate``.

    Returns
    -------
    A result of the same kind
        Its tables, comparisons and summaries gain each row's degrees of freedom, ``df``, and
        fraction of missing information, ``fmi``.

    Examples
    --------
    >>> y = np.arange(50.0)
    >>> results = [
    ...     importance_from_predictions(y, y + k, y * 0 + 25, inference="paired") for k in (1, 3, 5)
    ... ]
    >>> pool(results).to_frame()["full"].round(2).tolist()  # 1 - mean(1, 9, 25) / var(y)
    [0.94]

    References
    ----------
    Barnard and Rubin (1999). Small-sample degrees of freedom with multiple imputation. Biometrika
    86, 948-955.
    """
    given: list[Any] = list(results) if isinstance(results, Iterable) else [results]
    if not all(isinstance(one, Result | Benchmark) for one in given):
        raise TypeError("pool takes a list of results, such as those of vim.importance.")
    if len(given) < 2:
        raise ValueError(f"Pooling needs two or more imputed tables' results, not {len(given)}.")
    if any("imputations" in one.settings for one in given):
        raise ValueError("One of these results is already pooled. Pool all the originals at once.")
    if any(one.settings.get("analysis") == "panel" for one in given):
        raise ValueError("Each imputed table has its own panel. Compare their frequency instead.")
    if (
        len({str(one.scales.get("effect_variance")) for one in given if isinstance(one, Result)})
        > 1
    ):
        raise ValueError("Only some of these are shares. Use EffectVariance(scaled=False) in all.")
    require_same([{"kind": type(one).__name__} for one in given])
    pooled: Any = PooledBenchmark.pooled(given) if isinstance(given[0], Benchmark) else _pool(given)
    if len(given) < _FEW_TABLES:
        pooled.notes.append(f"With only {len(given)} imputations, intervals can be far too wide.")
    return pooled


def _facts(result: Result) -> dict[str, Any]:
    settings = result.settings
    facts = {name.replace("_", " "): settings.get(name) for name in _SAME_SETTINGS.split()}
    if settings["analysis"] != "shapley":  # There the data choose the default library.
        facts["learners"] = settings["learners"]
    keys = {name: own.unique().tolist() for name, own in result.keys.items()}
    keys["rows of results"] = result.keys.to_numpy().tolist()
    return {"inference": result.inference} | settings.get("study", {}) | keys | facts


def _pool(results: list[Result]) -> Result:
    require_same([_facts(one) for one in results])
    first, count, df = results[0], len(results), min(one.df for one in results)

    def pooled(tables: Iterable[list[Contrast]]) -> list[Contrast]:
        return [_contrast(own, df) for own in zip(*tables, strict=True)]

    settings = first.settings | {"imputations": count}
    settings["repeats"] = max(one.settings["repeats"] for one in results)
    settings["learners"] = list({k: None for one in results for k in one.settings["learners"]})
    for name in settings.keys() & OTHER_ROWS:
        settings[name] = pooled(one.settings[name] for one in results)
    numbers = pd.concat([one.details.filter(["leave_out", "events"]) for one in results])
    details = first.details.filter(["period", "rows", "people"]).join(
        numbers.groupby(level=0).mean()
    )
    sample, _, rest = first.description.partition("; ")
    is_same = all(one.description == first.description for one in results)
    settings["sample"] = f"{count} imputations of {sample}{'' if is_same else ' in the first'}"
    return replace(
        first,
        contrasts=pooled(one.contrasts for one in results),
        df=df,
        description=f"{settings['sample']}; {rest}",
        settings=settings,
        details=details,
        warnings=merged_lines([one.warnings for one in results]),
        notes=merged_lines([one.notes for one in results]),
        predictions=pd.concat([one.predictions for one in results], keys=range(1, count + 1)),
        weights=pd.concat([one.weights for one in results])
        .fillna(0)
        .groupby(level=0, sort=False)
        .mean(),
        failures={name: cause for one in results for name, cause in one.failures.items()},
    )


def _contrast(parts: Sequence[Contrast], df: float) -> Contrast:
    alike = defaultdict(list)
    for found in (found for one in parts for found in one.evidence):
        alike[found.direction, found.dimensions, found.tries].append(found)
    reduced = [one.reduced for one in parts if one.reduced is not None]
    splits = [one.split for one in parts if one.split]
    return replace(
        parts[0],
        full=_mean([one.full for one in parts]),
        reduced=_mean(reduced) if reduced else None,
        margins=None,
        evidence=tuple(Evidence.pooled(own, len(parts)) for own in alike.values()),
        split=Margins.pooled(splits, df) if len(splits) == len(parts) else None,
        imputed=tuple(parts),
    )


def _mean(parts: list[Estimate]) -> Estimate:
    """The first table's contributions give only the correlation of rows, for joint intervals."""
    return replace(parts[0], value=float(np.mean([one.value for one in parts])))
