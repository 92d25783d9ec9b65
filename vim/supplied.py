"""Importance from out-of-fold predictions that were made elsewhere."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from superlearner.engine import (
    Array,
    Data,
    RowReader,
    Target,
    UnderTreatment,
    among,
    as_pandas,
    deal,
    label_of,
    make_splits,
    match_labels,
    per_exposure,
    random_stream,
    rates_for_counts,
    row_labels,
    span,
)
from superlearner.measures import AUC, AtHorizon, CIndex
from vim.estimands.questions import Question, Row
from vim.estimands.variation import add_variation
from vim.inference.kinds import read_inference
from vim.inference.scoring import Scorer
from vim.inference.sums import RunningContrasts
from vim.inputs.options import Options
from vim.inputs.study import Study, read_study
from vim.results.conclusion import conclude
from vim.results.diagnostics import Findings
from vim.results.result import Result


def analyse_supplied(
    y: Any, full: Any, reduced: Any, folds: Any, halves: Any, covariates: Any, options: Options
) -> Result:
    inference = read_inference(options.inference)
    y = as_pandas(y)
    study = read_study(np.zeros((len(y), 1)) if covariates is None else covariates, y, options)
    study = study.with_scorable_subgroups(inference.splits_sample)
    data = study.data
    named = reduced if isinstance(reduced, Mapping) else {"feature": reduced}
    models = {"full": full} | {
        f"reduced {name}" if named is reduced else "reduced": p for name, p in named.items()
    }
    reader = RowReader.like(len(data), covariates, y, *models.values(), folds, halves)
    for name in ("clusters", "sample_weight", "strata", "exposure"):
        reader.check_index(row_labels(getattr(options, name)), name)
    as_probabilities = _needs_probabilities(study)
    predictions = {
        label: _read(values, label, reader, data, as_probabilities)
        for label, values in models.items()
    }
    fold = np.zeros(len(data), np.intp)
    if folds is not None:
        fold = reader.codes(_filled(folds, "folds", reader, data), "folds")
    _require_whole_clusters(data, fold, "folds")

    question = Question("importance", "lost between the supplied full and reduced predictions")
    for number, label in enumerate(models):
        question.model((number,), label)
    question.rows = [Row({"feature": name}, {1: 1.0}, {2 + k: 1.0}) for k, name in enumerate(named)]
    add_variation(question, study, whole=1)
    rows = np.flatnonzero(data.weight > 0)
    findings, running, (period,) = Findings(), [], study.periods
    findings.warnings += rates_for_counts(predictions, data)
    for part in study.parts:
        half = (
            _halves(part.data, halves, fold, reader, study.seed)
            if inference.splits_sample
            else None
        )
        # Any models that a measure needs are cross-fitted on folds of their own.
        splits = among(make_splits(part.data, None, random_stream(study.seed)), data.weight > 0)
        for target in part.targets(period, splits, study.seed):
            scorings = [replace(scoring, sign=1.0) for scoring in target.scorings()]
            scorers = [
                Scorer(scoring, part.data, part.units, rows, fold[rows], half, scored)
                for scoring, scored in product(scorings, study.scored_parts(rows))
            ]
            own = [
                _scored(scorer, question, [p[scorer.rows] for p in predictions.values()])
                for scorer in scorers
            ]
            findings.inspect(target, own, period)
            running += [(period, sums) for sums in own]
            if covariates is None and type(target) is not Target:
                findings.notes.append(
                    "Without covariates, censoring or treatment is taken to be unrelated to the "
                    "features."
                )
    settings = {"folds": int(fold.max()) + 1, "repeats": 1, "learners": [], "nested": False}
    return conclude(study, question, running, findings, settings)


def _scored(scorer: Scorer, question: Question, predictions: list[Array]) -> RunningContrasts:
    sums = RunningContrasts(scorer, question)
    constant = np.tile(scorer.measure.constant(scorer.sample), (len(predictions[0]), 1))
    for model, prediction in enumerate([constant, *predictions]):
        sums.add(model, prediction)
    return sums


def _needs_probabilities(study: Study) -> bool:
    """Whether the measures do. They must all be able to share one kind of prediction."""
    kinds: set[tuple[str, float | None]] = set()
    for one in study.measures.values():
        if isinstance(one, AUC | CIndex):
            kinds.add(("score", None))
        elif isinstance(one, AtHorizon) and one.horizons:
            kinds |= {(one.target, horizon) for horizon in one.horizons}
        elif isinstance(one, UnderTreatment):
            kinds.add(("rule", None))
        else:
            kinds.add(("risk" if study.data.outcome.family.has_classes else "mean", None))
    probabilities = any(name == "risk" for name, _ in kinds)
    if len(kinds - {("score", None)} if probabilities else kinds) > 1:
        raise ValueError(
            "These measures or horizons need different predictions. Assess one at a time."
        )
    return probabilities


def _filled(values: Any, name: str, reader: RowReader, data: Data) -> pd.Series:
    """Rows that are not scored need no value, so they borrow one."""
    column = reader.read(values, name)
    return column.mask(column.isna() & (data.weight == 0), column.iloc[data.weight.argmax()])


def _read(values: Any, name: str, reader: RowReader, data: Data, as_probabilities: bool) -> Array:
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
    if as_probabilities and not 0 <= predictions.min() <= predictions.max() <= 1:
        raise ValueError(
            f"{name} runs from {span(predictions, 3)}, but these "
            "measures need probabilities. Pass the output of predict_proba, or use the AUC."
        )
    return per_exposure(predictions, data.exposure)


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
