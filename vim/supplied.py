"""Importance from out-of-fold predictions that were made elsewhere."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from superlearner.core.arrays import Array, random_stream
from superlearner.core.data import Data, RowReader, row_labels
from superlearner.core.folds import among, deal, make_splits
from superlearner.measures import AUC, AtHorizon, AverageValue, CIndex
from superlearner.reading.containers import as_pandas
from superlearner.reading.labels import match_labels
from superlearner.reading.text import label_of
from vim.analysis import gather
from vim.goals import Scoring, goals_of
from vim.questions import Question, Row
from vim.reporting import Findings, conclude
from vim.result import Result
from vim.scoring import Scorer
from vim.study import Options, Study, read_study
from vim.tally import Tally
from vim.two_phase import TwoPhase


def importance_from_predictions(
    y: Any,
    full: Any,
    reduced: Any,
    *,
    measure: Any = None,
    folds: Any = None,
    halves: Any = None,
    clusters: Any = None,
    sample_weight: Any = None,
    sampling: TwoPhase | None = None,
    covariates: Any = None,
    inference: str = "split",
    random_state: Any = 0,
    outcome_type: str | None = None,
    positive: Any = None,
) -> Result:
    """Estimate importance from predictions by models that never saw the rows they predict.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
    full : array-like of shape (n_samples,) or (n_samples, n_classes)
        Predicted means, or probabilities of the event or of each class, by label or in sorted
        order. For a censored outcome, risks by the horizon, risk scores for the C-index, or
        restricted times. For ``AverageValue``, rules: positive where the later treatment is chosen.
    reduced : array-like, or dict of them
        The same without the feature; a dict gives a row to each name.
    folds : array-like of shape (n_samples,), optional
        The fold in which each row was predicted. Measures are averaged over folds.
    halves : array-like of shape (n_samples,), optional
        Two labels: the full model is scored on the first in sorted order, and the reduced one on
        the second. By default the clusters are halved at random.
    inference : {"split", "paired", "guarded"}, default="split"
        Nothing can be refitted here, so ``"guarded"`` has its floor but no allowance for bias.
    covariates : data frame or array, optional
        What censoring, the treatment or being observed may depend on. By default nothing.
    measure, clusters, sample_weight, sampling, random_state, outcome_type, positive
        As for :func:`importance`.

    Returns
    -------
    Result
    """
    options = Options(
        measure=measure,
        clusters=clusters,
        sample_weight=sample_weight,
        sampling=sampling,
        inference=inference,
        random_state=random_state,
        outcome_type=outcome_type,
        positive=positive,
    )
    y = as_pandas(y)
    study = read_study(np.zeros((len(y), 1)) if covariates is None else covariates, y, options)
    data = study.data
    named = reduced if isinstance(reduced, Mapping) else {"feature": reduced}
    models = {"full": full} | {
        f"reduced {name}" if named is reduced else "reduced": p for name, p in named.items()
    }
    reader = RowReader.like(len(data), covariates, y, *models.values(), folds, halves)
    for name, values in (("clusters", clusters), ("sample_weight", sample_weight)):
        reader.check_index(row_labels(values), name)
    as_chances = _needs_probabilities(study)
    predictions = {
        label: _read(values, label, reader, data, as_chances) for label, values in models.items()
    }
    fold = np.zeros(len(data), np.intp)
    if folds is not None:
        fold = reader.codes(_filled(folds, "folds", reader, data), "folds")
    _require_whole_clusters(data, fold, "folds")

    question = Question("importance", "lost between the supplied full and reduced predictions")
    for number, label in enumerate(models):
        question.model((number,), label)
    question.rows = [Row({"feature": name}, {1: 1.0}, {2 + k: 1.0}) for k, name in enumerate(named)]
    rows = np.flatnonzero(data.weight > 0)
    findings = Findings()
    tallies: list[tuple[dict[str, Any], Tally]] = []
    if inference == "guarded":
        findings.notes.append(
            "These models cannot be refitted, so the guard makes no allowance for their bias."
        )
    if covariates is None and (data.outcome.family.kind == "censored" or study.treatment):
        findings.notes.append(
            "Without covariates, censoring or treatment is taken to be unrelated to the features."
        )
    for part in study.parts:
        half = (
            _halves(part.data, halves, fold, reader, study.seed) if inference == "split" else None
        )
        for scoring in _scorings(part, findings):
            tally = Tally(Scorer(scoring, part.data, rows, fold[rows], half), question)
            tally.add(0, np.tile(scoring.measure.constant(tally.scorer.sample), (len(rows), 1)))
            for model, values in enumerate(predictions.values(), 1):
                tally.add(model, values[rows])
            findings.inspect(scoring, tally.values, tally.errors, tally.doubts, "")
            tallies.append(({}, tally))
    keys, draws = gather(study, question, tallies)
    settings = {
        "folds": int(fold.max()) + 1,
        "repeats": 1,
        "seed": study.seed,
        "learners": [],
        "nested": False,
    }
    return conclude(study, question, keys, draws, findings, settings)


def _scorings(study: Study, findings: Findings) -> list[Scoring]:
    """Any models that a measure needs are cross-fitted on folds of their own."""
    splits = make_splits(study.data, None, random_stream(study.seed))
    splits = among(splits, study.data.weight > 0)
    scorings = []
    for goal in goals_of(study, study.data, splits, study.seed):
        findings.notes += goal.notes
        findings.warnings += goal.warnings
        findings.learners += goal.troubles
        scorings += [replace(scoring, sign=1.0) for scoring in goal.scorings]
    return scorings


def _needs_probabilities(study: Study) -> bool:
    """Whether the measures do. They must all be able to share one kind of prediction."""
    kinds: set[tuple[str, float | None]] = set()
    for one in study.measures.values():
        if isinstance(one, AUC | CIndex):
            kinds.add(("score", None))
        elif isinstance(one, AtHorizon) and one.horizons:
            kinds |= {(one.target, horizon) for horizon in one.horizons}
        elif isinstance(one, AverageValue):
            kinds.add(("rule", None))
        else:
            kinds.add(("risk" if study.data.outcome.family.has_classes else "mean", None))
    chances = any(name == "risk" for name, _ in kinds)
    if len(kinds - {("score", None)} if chances else kinds) > 1:
        raise ValueError(
            "These measures or horizons need different predictions. Assess one at a time."
        )
    return chances


def _filled(values: Any, name: str, reader: RowReader, data: Data) -> pd.Series:
    """Rows that are not scored need no value, so they borrow one."""
    column = reader.read(values, name)
    return column.mask(column.isna() & (data.weight == 0), column.iloc[data.weight.argmax()])


def _read(values: Any, name: str, reader: RowReader, data: Data, as_chances: bool) -> Array:
    family, values = data.outcome.family, as_pandas(values)
    outputs = family.outputs if family.has_classes else 1
    if np.ndim(values) == 2 and np.shape(values)[1] > 1:
        columns = (
            [column for _, column in values.items()]
            if isinstance(values, pd.DataFrame)
            else list(np.asarray(values).T)
        )
    else:
        columns = [values]
    classes = data.outcome.classes
    if classes is not None and len(columns) == len(classes):
        columns = [columns[place] for place in _class_columns(values, classes)][-outputs:]
    else:
        data.outcome.require_event(f"What {name} predicts")
    if len(columns) != outputs:
        raise ValueError(
            f"{name} has {len(columns)} columns; a {family.kind} outcome needs {outputs}."
        )
    predictions = np.column_stack(
        [reader.numbers(_filled(column, name, reader, data), name) for column in columns]
    )
    if as_chances and not 0 <= predictions.min() <= predictions.max() <= 1:
        raise ValueError(
            f"{name} runs from {predictions.min():.3g} to {predictions.max():.3g}, but these "
            "measures need probabilities. Pass the output of predict_proba, or use the AUC."
        )
    return predictions


def _class_columns(values: Any, classes: Array) -> list[int]:
    """Where each class's probabilities are: under its label, or else in sorted order."""
    labels = [label_of(label) for label in classes]
    if isinstance(values, pd.DataFrame) and not isinstance(values.columns, pd.RangeIndex):
        named = match_labels(values.columns.tolist(), labels)
        if set(named) == set(labels):
            return [named.index(label) for label in labels]
    return np.argsort(np.argsort(classes)).tolist()


def _halves(data: Data, halves: Any, fold: Array, reader: RowReader, seed: int) -> Array:
    strata, live = data.outcome.strata(), data.weight > 0
    if halves is None:
        half = deal(2, 2 * strata + live, data.units, random_stream(seed), fold)
    else:
        half = reader.codes(halves, "halves")
        if half.max() != 1:
            raise ValueError(f"halves must hold two labels, but has {half.max() + 1}. Recode it.")
        _require_whole_clusters(data, half, "halves")
    for side in (0, 1):
        absent = np.setdiff1d(strata[live], strata[live & (half == side)])
        if len(absent):
            raise ValueError(
                f"One half has no {data.outcome.stratum_name(int(absent[0]))}. "
                "Choose other halves, or use inference='guarded'."
            )
    return half


def _require_whole_clusters(data: Data, parts: Array, name: str) -> None:
    if data.clusters is not None:
        divided = (
            pd.Series(parts).where(data.weight > 0).groupby(data.clusters).nunique() > 1
        ).sum()
        if divided:
            raise ValueError(
                f"{divided:,} clusters lie in several {name}, which leaks their outcomes. "
                f"Make the {name} from whole clusters."
            )
