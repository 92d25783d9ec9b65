"""Signs, before any fitting, that the features do not mean what the caller thinks."""

import numpy as np
import pandas as pd
from scipy import sparse, stats

from superlearner.engine import Array, Data, blocks, listed, row_hashes
from vim.estimands.questions import Question

_SAMPLE = 5_000


def check_features(data: Data, question: Question) -> list[str]:
    """Warnings about identifiers, leaks, informative gaps, and columns that others determine."""
    live = np.flatnonzero(data.weight > 0)
    rows = live[:: 1 + len(live) // _SAMPLE]
    used = np.array(sorted(k for k in set().union(*question.sets) if k >= 0), np.intp)
    if not len(used) or sparse.issparse(data.table.values) and len(used) * len(rows) > 10**8:
        return []
    names = np.array(data.table.schema.names, dtype=object)
    text = np.isin(used, list(data.table.schema.levels))
    y = data.outcome.ranked(rows)
    found: dict[str, list[Array]] = {
        "identifier": [],
        "leak": [],
        "gaps": [],
        "copy": [],
        "sum": [],
    }
    for block in blocks(len(used), len(rows)):
        values = data.table.dense(rows, used[block])
        found["identifier"].append(_is_identifier(values, text[block]))
        found["leak"].append(_is_leak(values, text[block], y, data.outcome.family.kind == "binary"))
        found["gaps"].append(_squared_correlation(np.isnan(values).astype(float), y) * len(rows))
        found["copy"].append(_shape_hashes(values))
        found["sum"].append(_indicator_sums(values))
    identifier, leak, gaps, copy, sums = (np.concatenate(part) for part in found.values())

    messages = []
    if identifier.any():
        messages.append(
            f"Column {listed(names[used[identifier]])} looks like an identifier, with a different "
            "value in nearly every row. Drop it, or pass it as clusters if it names people."
        )
    if leak.any():
        messages.append(
            f"Column {listed(names[used[leak]])} predicts the outcome almost perfectly on its own, "
            "which hides every other feature. Drop it if it is derived from the outcome."
        )
    informative = gaps > max(
        stats.chi2.isf(0.001 / max(int(np.count_nonzero(gaps)), 1), 1), 0.01 * len(rows)
    )
    if informative.any():
        messages.append(
            f"Whether {listed(names[used[informative]])} is missing predicts the outcome "
            f"(r = {(gaps.max() / len(rows)) ** 0.5:.2f}), and importance includes that. If it was "
            "measured on a subsample by design, describe the design with vim.TwoPhase."
        )
    return messages + _redundancies(question, names, used, copy, sums, len(rows))


@np.errstate(over="ignore")
def _is_identifier(values: Array, text: Array) -> Array:
    if len(values) < 30:
        return np.zeros(values.shape[1], bool)
    steps = np.diff(values, axis=0)
    counter = ((steps > 0).all(axis=0) | (steps < 0).all(axis=0)) & (values == values.round()).all(
        axis=0
    )
    for place in np.flatnonzero(text):
        counter[place] = len(pd.unique(values[:, place])) > 0.9 * len(values)
    for place in np.flatnonzero(~text & (np.ptp(values, axis=0) == len(values) - 1)):
        counter[place] |= len(pd.unique(values[:, place].round())) == len(values)
    return counter


def _squared_correlation(values: Array, y: Array) -> Array:
    values, y = values - values.mean(axis=0), y - y.mean()
    return (y @ values) ** 2 / ((values**2).sum(axis=0) * (y @ y) + 1e-300)


def _is_leak(values: Array, text: Array, y: Array, binary: bool) -> Array:
    values = np.nan_to_num(values / np.fmax.reduce(np.abs(values), axis=0, initial=1e-300))
    for place in np.flatnonzero(text):
        codes, levels = pd.factorize(values[:, place])
        means = np.bincount(codes, y) / np.bincount(codes)
        values[:, place] = means[codes] if 5 * len(levels) < len(y) else 0
    leak = _squared_correlation(values, y) > 0.05
    for place in np.flatnonzero(leak):
        ranks = stats.rankdata(values[:, place])
        # Somers' D for two classes, else the rank correlation.
        against = stats.rankdata(y + np.arange(len(y)) / len(y) / 4) if binary else ranks
        scale = np.cov(against, y)[0, 1] if binary else np.std(ranks, ddof=1) * np.std(y, ddof=1)
        leak[place] = abs(np.cov(ranks, y)[0, 1]) > 0.975 * scale
    return leak


def _shape_hashes(values: Array) -> Array:
    """Equal for columns that differ only in origin, unit or sign; zero for constants."""
    values = np.nan_to_num(
        values / np.fmax.reduce(np.abs(values), axis=0, initial=1e-300), nan=np.pi
    )
    values = values - values[0]
    step = values[(np.abs(values) > 1e-9).argmax(axis=0), np.arange(values.shape[1])]
    shapes = (values / np.where(step == 0, np.inf, step)).astype(np.float32)
    return row_hashes(shapes.T)


def _tokens(count: int) -> Array:
    return np.random.default_rng(0).integers(1, 2**30, count).astype(float)


def _indicator_sums(values: Array) -> Array:
    """Random tokens of the rows that a 0/1 column marks: a dummy set's add up to them all."""
    indicator = ((values == 0) | (values == 1)).all(axis=0)
    return np.where(indicator, _tokens(len(values)) @ (values == 1), np.inf)


def _redundancies(
    question: Question, names: Array, used: Array, copy: Array, sums: Array, rows: int
) -> list[str]:
    """Single columns that are tested while their copy, or the rest of their dummy set, stays in."""
    partners: dict[int, list[set[int]]] = {}
    for shape, columns in pd.Series(used).groupby(copy):
        for column in columns if shape and len(columns) > 1 else ():
            partners[column] = [{other} for other in columns if other != column]
    everyone = _tokens(rows).sum()
    for order in (np.arange(len(used)), np.argsort(names[used].astype(str))):
        for start in np.flatnonzero(sums[order] < everyone):
            running = sums[order[start : start + 300]].cumsum()
            members = set(used[order[start : start + 1 + int((running == everyone).argmax())]])
            for column in members if len(members) > 1 else ():
                partners.setdefault(column, []).append(members - {column})
    redundant = [
        columns[0]
        for columns, rest in question.tested
        if len(columns) == 1
        and any(others.issubset(rest) for others in partners.get(columns[0], ()))
    ]
    if not redundant:
        return []
    return [
        f"Column {listed(dict.fromkeys(names[redundant]))} is a duplicate of another, or one of a "
        "complete set of dummies, so its importance is zero by construction. Assess such columns "
        "together, as one group."
    ]
