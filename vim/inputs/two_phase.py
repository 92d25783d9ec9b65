"""Studies that measure everything on a subsample only: the design, and its weights."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from superlearner.engine import (
    BINARY,
    Array,
    Data,
    EnsembleSpec,
    Features,
    Outcome,
    Regressand,
    RowReader,
    Runtime,
    StackingProblem,
    Values,
    as_flags,
    listed,
    make_splits,
    out_of_fold,
    random_stream,
    report_failures,
    span,
    validated_rows,
)
from vim.inputs.augmentation import Basis
from vim.inputs.phase_one import PhaseOne


@dataclass(frozen=True, eq=False)
class TwoPhase:
    """How the fully observed rows were chosen from all the rows.

    Each argument holds a value for every row, or names a column of ``X``. A column named as
    ``observed``, ``probability`` or ``strata`` is then not a feature.

    Parameters
    ----------
    observed : array-like of bool
        Whether the row has all its measurements. Elsewhere ``X`` and ``y`` may have gaps.
    probability : array-like, float or classifier, optional
        Each row's probability of being observed. By default the sampling fractions of ``strata``;
        without those, a Super Learner, or this classifier, estimates it.
    strata : array-like or data frame, optional
        The groups within which rows were sampled at random.
    auxiliary : array-like, data frame or list of columns, optional
        Other variables known for everyone, such as a cheap proxy of a costly feature. The
        outcome and the features are used too, wherever they are known for everyone.

    Examples
    --------
    >>> sampling = TwoPhase(observed="assayed", strata="case")
    >>> sampling.strata
    'case'

    References
    ----------
    Williamson, Gilbert, Simon and Carone (2023). A general framework for inference on
    algorithm-agnostic variable importance. JASA 118, 1645-1658.
    """

    observed: Values | None
    probability: Values | BaseEstimator | None = None
    strata: Values | None = None
    auxiliary: Features | None = None


@dataclass(frozen=True, kw_only=True)
class Sampled(Data):
    """Data whose ``weight`` is ``cohort``, each row's weight in the first phase, times ``inverse``.

    ``inverse`` is one over the probability of being observed, or zero if the row was not.
    """

    cohort: Array
    inverse: Array
    basis: Basis | None
    notes: tuple[str, ...]
    warnings: tuple[str, ...]

    def only(self, rows: Array) -> Self:
        cohort = np.zeros(len(self))
        cohort[rows] = self.cohort[rows]
        return replace(super().only(rows), cohort=cohort)


def read_observed(values: Any, rows: RowReader) -> Array:
    column = rows.complete(values, "observed")
    flags = as_flags(column)
    if flags is None or np.isnan(flags).any():
        raise ValueError(
            f"observed must be True or False for each row, but holds {listed(column.unique())}. "
            "Recode it, as in X['marker'].notna()."
        )
    if not flags.any():
        raise ValueError("observed is False in every row, so there is nothing to analyse.")
    return flags == 1


def read_strata(values: Any, rows: RowReader, observed: Array) -> Array:
    """Codes of the sampling strata, which may be the combinations of several columns."""
    if np.ndim(values) == 2:
        columns = [rows.labels(column, "strata") for _, column in pd.DataFrame(values).items()]
        codes, labels = pd.MultiIndex.from_arrays(columns).factorize()
    else:
        codes, labels = pd.factorize(rows.labels(values, "strata"))
    empty = np.bincount(codes, observed) == 0
    if empty.any():
        raise ValueError(
            f"Nobody is observed in the stratum {listed(labels[empty].tolist())}, so its "
            f"{empty[codes].sum():,} rows have no one to stand for them. Merge it with a similar "
            "stratum, or drop its rows."
        )
    return codes


def weigh(
    data: Data, probability: Any, known: PhaseOne, rows: RowReader, seed: int, runtime: Runtime
) -> Data:
    """The data with each observed row standing for the unobserved ones like it."""
    observed = known.observed
    warnings: list[str] = []
    is_given = probability is not None and not hasattr(probability, "get_params")
    if is_given:
        probability, source = _given(probability, rows, observed), "given"
    elif observed.all():
        return data
    elif probability is None and known.strata is not None:
        fractions = np.bincount(known.strata, observed) / np.bincount(known.strata)
        probability, source = fractions[known.strata], f"the fractions of {len(fractions):,} strata"
    else:
        probability, warnings = _estimated(data, probability, known, seed, runtime)
        source = "estimated by cross-fitting"
    inverse = observed / probability
    if np.all(inverse == 1):
        return data

    # The observed rows should stand for about as many rows as there are.
    excess = np.bincount(data.units, inverse - 1)
    mismatch = abs(excess.sum()) > max(5 * np.linalg.norm(excess), 0.05 * len(data))
    basis = None if mismatch or known.table is None else Basis.of(known, inverse, data.units, seed)
    if mismatch:
        warnings.append(
            f"By their probabilities the observed rows stand for {inverse.sum():,.0f} rows, but "
            f"there are {len(data):,}, so estimates are weighted without augmentation. Check the "
            "probabilities, and that X includes the rows that were not observed."
        )
    notes = [
        f"Two-phase sampling: {observed.sum():,} of {len(data):,} rows are observed, with "
        f"probabilities from {span(probability[observed], 3)} "
        f"({source}). Known for everyone: {listed(known.names, 8) or 'nothing'}."
    ]
    weight = data.weight * inverse
    if not weight.any():
        raise ValueError("Every observed row has a sample_weight of zero. Check the two.")
    scale = weight[weight > 0].mean()
    return Sampled(
        data.table,
        data.outcome,
        weight / scale,
        data.clusters,
        data.copies,
        data.strata,
        data.exposure,
        cohort=data.weight / scale,
        inverse=inverse,
        basis=basis,
        notes=tuple(notes),
        warnings=tuple(warnings),
    )


def _given(probability: Any, rows: RowReader, observed: Array) -> Array:
    values = np.full(rows.count, probability) if np.isscalar(probability) else probability
    column = rows.read(values, "probability")
    # An unobserved row's own probability plays no part, so it may be unknown.
    probability = rows.numbers(
        column.where(observed | column.notna().to_numpy(), 0.5), "probability"
    )
    wrong = (probability <= 0) | (probability > 1)
    if wrong.any():
        raise ValueError(
            f"probability must be above 0 and at most 1, but is not in {wrong.sum():,} rows, such "
            f"as {probability[wrong][0]:g} in row {wrong.argmax()}. If these are weights, pass "
            "their inverse; drop rows that could not have been observed."
        )
    certain = (probability == 1) & ~observed
    if certain.any():
        raise ValueError(
            f"probability is 1 in {certain.sum():,} rows that are not observed, starting at row "
            f"{certain.argmax()}. Use the fractions that were achieved: pass strata instead."
        )
    return probability


def _estimated(
    data: Data, learner: Any, known: PhaseOne, seed: int, runtime: Runtime
) -> tuple[Array, list[str]]:
    observed, everyone = known.observed.astype(float), np.ones(len(data))
    probability = everyone * observed.mean()
    if known.table is None:
        return probability, [
            "Nothing is known for every row, so the observed rows are taken for a simple random "
            "sample. If they are not, give probability, strata or auxiliary."
        ]
    first = Data(known.table, Outcome(observed, BINARY), everyone, data.clusters, data.copies)
    splits = make_splits(first, None, random_stream(seed))
    spec = EnsembleSpec.of("fast" if learner is None else learner, BINARY)
    problem = StackingProblem(
        spec, Regressand(BINARY, observed, everyone), splits, [known.table.all_columns], seed
    )
    ((*_, stacked),) = out_of_fold(first, [problem], runtime)
    probability[validated_rows(splits)[0]] = np.concatenate(stacked.predictions)[:, 0]
    warnings = [
        f"In the sampling model: {message}" for message in report_failures(stacked.failures)
    ]
    least = min(observed.mean() / 10, 0.02)
    if (probability < least).mean() > 0.05:
        warnings.append(
            f"{(probability < least).sum():,} rows had almost no chance of being observed (under "
            f"{least:.2g}, to which it was raised), so hardly anyone stands for them. Drop them, "
            "or leave gaps in X where values were filled in."
        )
    return np.maximum(probability, least), warnings
