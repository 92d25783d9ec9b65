"""Importance from out-of-fold predictions that were made elsewhere."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from superlearner.core.arrays import Array
from superlearner.core.data import Data, RowReader
from superlearner.core.folds import deal
from superlearner.core.table import as_pandas
from vim.goals import Scoring
from vim.questions import Question, Row
from vim.reporting import Findings, conclude
from vim.result import Result
from vim.scoring import Scorer
from vim.study import Options, read_study
from vim.tally import Tally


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
        Predicted means, or probabilities of the event or of each class in sorted order.
    reduced : array-like, or dict of them
        The same without the feature; a dict gives a row to each name.
    folds : array-like of shape (n_samples,), optional
        The fold in which each row was predicted. Measures are averaged over folds.
    halves : array-like of shape (n_samples,), optional
        Two labels: the full model is scored on the first in sorted order, and the reduced one on
        the second. By default the clusters are halved at random.
    inference : {"split", "paired", "guarded"}, default="split"
        Nothing can be refitted here, so ``"guarded"`` has its floor but no allowance for bias.
    measure, clusters, sample_weight, random_state, outcome_type, positive
        As for :func:`importance`.

    Returns
    -------
    Result
    """
    options = Options(
        measure=measure,
        clusters=clusters,
        sample_weight=sample_weight,
        inference=inference,
        random_state=random_state,
        outcome_type=outcome_type,
        positive=positive,
    )
    y = as_pandas(y)
    study = read_study(np.zeros((len(y), 1)), y, options)
    data = study.data
    reader = RowReader(len(data), y.index if isinstance(y, pd.Series) else None)
    named = reduced if isinstance(reduced, Mapping) else {"feature": reduced}
    models = {"full": full} | {
        f"reduced {name}" if named is reduced else "reduced": p for name, p in named.items()
    }
    ranks_only = all(one.name == "auc" for one in study.measures.values())
    predictions = {
        label: _read(values, label, reader, data, ranks_only) for label, values in models.items()
    }
    fold = np.zeros(len(data), np.intp) if folds is None else reader.codes(folds, "folds")
    _require_whole_clusters(data, fold, "folds")
    half = _halves(data, halves, fold, reader, study.seed) if inference == "split" else None

    question = Question("importance", "lost between the supplied full and reduced predictions")
    for number, label in enumerate(models):
        question.model((number,), label)
    question.rows = [Row({"feature": name}, {1: 1.0}, {2 + k: 1.0}) for k, name in enumerate(named)]
    rows = np.flatnonzero(data.weight > 0)
    findings, tallies = Findings(), []
    if inference == "guarded":
        findings.notes.append(
            "These models cannot be refitted, so the guard makes no allowance for their bias."
        )
    for label, one in study.measures.items():
        scoring = Scoring(label, one, data.outcome.values, data.outcome.family)
        tally = Tally(Scorer(scoring, data, rows, fold[rows], half), question)
        tally.add(0, np.tile(tally.scorer.sample.centre, (len(rows), 1)))
        for model, values in enumerate(predictions.values(), 1):
            tally.add(model, values[rows])
        findings.inspect(scoring, tally.values, tally.errors, tally.doubts, "")
        tallies.append(tally.contrasts())
    keys = pd.DataFrame(
        [{"feature": name, "measure": label} for name in named for label in study.measures]
    )
    draws = [[contrasts[row]] for row in range(len(named)) for contrasts in tallies]
    settings = {
        "folds": int(fold.max()) + 1,
        "repeats": 1,
        "seed": study.seed,
        "learners": [],
        "nested": False,
    }
    return conclude(study, question, keys, draws, findings, settings)


def _read(values: Any, name: str, reader: RowReader, data: Data, ranks_only: bool) -> Array:
    family, values = data.outcome.family, as_pandas(values)
    if np.ndim(values) == 2 and np.shape(values)[1] > 1:
        columns = (
            [column for _, column in values.items()]
            if isinstance(values, pd.DataFrame)
            else list(np.asarray(values).T)
        )
    else:
        columns = [values]
    # Two columns of class probabilities come in sorted order, whichever class is the event.
    if family.kind == "binary" and len(columns) == 2 and data.outcome.classes is not None:
        columns = [columns[int(data.outcome.classes[1] > data.outcome.classes[0])]]
    if len(columns) != family.outputs:
        raise ValueError(
            f"{name} has {len(columns)} columns; a {family.kind} outcome needs {family.outputs}."
        )
    predictions = np.column_stack([reader.numbers(column, name) for column in columns])
    if (
        family.has_classes
        and not ranks_only
        and not 0 <= predictions.min() <= predictions.max() <= 1
    ):
        raise ValueError(
            f"{name} runs from {predictions.min():.3g} to {predictions.max():.3g}, but these "
            "measures need probabilities. Pass the output of predict_proba, or use the AUC."
        )
    return predictions


def _halves(data: Data, halves: Any, fold: Array, reader: RowReader, seed: int) -> Array:
    strata, live = data.outcome.strata(), data.weight > 0
    if halves is None:
        half = deal(2, 2 * strata + live, data.units, np.random.default_rng(seed), fold)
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
        divided = (pd.Series(parts).groupby(data.clusters).nunique() > 1).sum()
        if divided:
            raise ValueError(
                f"{divided:,} clusters lie in several {name}, which leaks their outcomes. "
                f"Make the {name} from whole clusters."
            )
