"""The options that say what to assess: features, groups, baselines, measures and sampling."""

import json
import re
from dataclasses import fields
from pathlib import Path
from typing import Any

import vim
from superlearner import measures
from superlearner.engine import NAMED, UNDER_TREATMENT, folded, listed, number, tidy
from vim.cli.files.source import Source, find_name
from vim.cli.inputs import Inputs, read_flags
from vim.cli.options import Given

_CALL = re.compile(r"\s*([\w-]+)\s*(?:\((.*)\))?\s*")
_OUTER_COMMA = re.compile(r",(?![^(]*\))")


def _features(inputs: Inputs, patterns: Any) -> list[str]:
    """Wildcards pass over columns that are not features; naming one is a mistake."""
    found = inputs.source.select(patterns)
    named = {folded(part) for pattern in patterns for part in (pattern, *pattern.split(","))}
    features = [name for name in found if name in inputs.X]
    for name in found:
        if name not in inputs.X and (folded(name) in named or not features):
            role = next((role for role, own in inputs.roles.items() if own == name), None)
            cause = f"it is the --{role}" if role else "--ignore or --only leaves it out"
            raise ValueError(f"{name!r} is not a feature, since {cause}; change one of the two.")
    return features


def named_columns(source: Source, text: str) -> tuple[str | None, str]:
    """NAME=COLUMNS in two, unless the sign is part of a column's own name."""
    name, sign, columns = text.partition("=")
    whole = any(tidy(part) in source.columns for part in (text, text.split(",")[0]))
    return (tidy(name), columns) if sign and name.strip() and not whole else (None, text)


def _distinct(pairs: list[tuple[Any, Any]]) -> dict[str, Any]:
    names = [name for name, _ in pairs]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise ValueError(f"The name {listed(repeated)} is used twice; give each group its own.")
    return dict(pairs)


def read_features(inputs: Inputs, given: Given) -> dict[str, list[str]] | None:
    groups = [(name, [name]) for name in _features(inputs, given["features"])]
    for text in given["group"]:
        name, columns = named_columns(inputs.source, text)
        groups.append((name or text, _features(inputs, [columns])))
    if given["groups"] is not None:
        stored = _stored_groups(given["groups"])
        groups += [(tidy(name), _features(inputs, columns)) for name, columns in stored.items()]
    return _distinct(groups) or None


def _stored_groups(path: Path) -> dict[str, list[str]]:
    remedy = 'write it as {"name": ["column", "column"], "other name": ["column"]}'
    try:
        groups = json.loads(path.read_bytes(), object_pairs_hook=_distinct)
    except (json.JSONDecodeError, UnicodeError) as error:
        raise ValueError(f"{path.name} is not JSON in UTF-8 ({error}); {remedy}.") from None
    if isinstance(groups, dict) and groups:
        groups = {name: own if isinstance(own, list) else [own] for name, own in groups.items()}
        if all(isinstance(column, str) for own in groups.values() for column in own):
            return groups
    raise ValueError(f"{path.name} does not hold named lists of column names; {remedy}.")


def read_costs(inputs: Inputs, given: Given) -> dict[str, float] | None:
    groups = read_features(inputs, given) or {}
    costs: dict[str, float] = {}
    for text in given.get("cost", ()):
        names, _, amount = text.rpartition("=")
        if (cost := number(amount)) is None or not names:
            raise ValueError(f"--cost {text!r} must be a name and a number, as in mri=400.")
        parts = [names] if tidy(names) in (*groups, *inputs.X) else names.split(",")
        for part in parts:
            found = [tidy(part)] if tidy(part) in groups else _features(inputs, [part])
            costs |= dict.fromkeys(found, cost)
    return costs or None


def read_baseline(inputs: Inputs, texts: tuple[str, ...]) -> Any:
    pairs = []
    for text in texts:
        name, columns = named_columns(inputs.source, text)
        nothing = folded(columns) == "none" and tidy(columns) not in inputs.source.columns
        pairs.append((name, [] if nothing else _features(inputs, [columns])))
    if len(pairs) == 1 and pairs[0][0] is None:
        return pairs[0][1]
    if any(name is None for name, _ in pairs):
        raise ValueError(
            "--baseline is repeated without names; list one baseline's columns as age,sex, or "
            "name each of several, as in --baseline basic=age,sex --baseline nothing=none."
        )
    return _distinct(pairs) or None


def read_measures(inputs: Inputs, given: Given) -> list[measures.Measure] | None:
    """Measures spelled as in Python, such as ppv(quantile=0.95), at each --horizon."""
    horizons = [int(time) if time.is_integer() else time for time in given["horizon"]]
    if horizons and inputs.outcome is not None:
        raise ValueError("--horizon is for a censored outcome; add --event, or leave it out.")
    texts = [part for text in given["measure"] for part in _OUTER_COMMA.split(text)]
    shared = {"horizon": horizons[0] if len(horizons) == 1 else horizons} if horizons else {}
    if horizons and not texts:
        texts = ["c_index"]
    return [_measure(text, shared, inputs) for text in texts] or None


def _measure(text: str, shared: dict[str, Any], inputs: Inputs) -> measures.Measure:
    kinds: dict[str, Any] = {name: type(measure) for name, measure in NAMED.items()}
    kinds |= UNDER_TREATMENT | {"net_benefit": measures.NetBenefit}
    call = _CALL.fullmatch(text)
    name = find_name(call[1].replace("-", "_") if call else text, kinds, "superlearner", "measure")
    known = [field.name for field in fields(kinds[name])]
    options = {key: value for key, value in shared.items() if key in known}
    for setting in filter(None, (call[2] or "" if call else "").split(",")):
        key, _, value = (part.strip(" '\"") for part in setting.partition("="))
        if key not in known:
            raise ValueError(
                f"The measure {name} has no option {key!r}; it takes {listed(known) or 'none'}."
            )
        amount = number(value)
        if amount is None and key not in ("treatment", "propensity"):
            raise ValueError(f"The {key} of {name} must be a number, not {value!r}.")
        options[key] = inputs.source.find(value) if amount is None else amount
    try:
        return kinds[name](**options)
    except TypeError:
        first = next(key for key in known if key != "horizon")
        raise ValueError(
            f"The measure {name} needs its options, as in '{name}({first}=...)'."
        ) from None


def read_sampling(inputs: Inputs, given: Given) -> Any:
    observed = inputs.role("observed")
    if observed is None:
        if given["probability"] or given["auxiliary"]:
            raise ValueError(
                "Two-phase sampling needs --observed, the column that marks the sample."
            )
        return None
    strata, auxiliary = (
        inputs.frame[inputs.source.select(given[name])] if given[name] else None
        for name in ("strata", "auxiliary")
    )
    return vim.TwoPhase(read_flags(observed) == 1, inputs.role("probability"), strata, auxiliary)


def as_list(text: str | None) -> Any:
    """A comma-separated list of numbers or dates, in which a blank is an open end."""
    if text is None:
        return None
    parts = [part.strip() or None for part in text.split(",")]
    return [part if part is None or number(part) is None else number(part) for part in parts]
