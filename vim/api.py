"""The analyses that users call."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Literal

import pandas as pd

from superlearner.engine import (
    ColumnGroups,
    ColumnNames,
    Features,
    FilePath,
    Folds,
    Learners,
    Measures,
    RowReader,
    Seed,
    Values,
    counted,
    listed,
)
from vim.analysis import analyse
from vim.estimands.questions import importance_question, predictiveness_question
from vim.estimands.shapley import shapley_question
from vim.inputs.options import Options
from vim.inputs.study import read_study, take_columns
from vim.inputs.times import period_counts, read_periods
from vim.inputs.two_phase import TwoPhase
from vim.results.result import Result
from vim.results.shapley import ShapleyResult
from vim.results.trajectory import TrajectoryResult
from vim.supplied import analyse_supplied

_TRAJECTORY_KINDS = ("importance", "shapley", "predictiveness")


def importance(
    X: Features,
    y: Values,
    features: ColumnGroups | None = None,
    *,
    baseline: ColumnGroups | None = None,
    measure: Measures | None = None,
    learner: Learners | None = None,
    clusters: Values | None = None,
    sample_weight: Values | None = None,
    strata: Values | None = None,
    exposure: Values | None = None,
    sampling: TwoPhase | None = None,
    by: Values | None = None,
    landmark: float | None = None,
    event_learner: Learners | None = None,
    censoring_learner: Learners | None = None,
    cv: Folds = 5,
    repeats: int | Literal["auto"] = "auto",
    inference: str = "guarded",
    n_jobs: int | None = -1,
    random_state: Seed = 0,
    cache: FilePath | None = None,
    outcome_type: str | None = None,
    positive: Hashable | None = None,
    categorical: ColumnNames | None = None,
) -> Result:
    """Estimate how much each feature adds to the best possible prediction of an outcome.

    Parameters
    ----------
    X : data frame, array or sparse matrix of shape (n_samples, n_features)
        Text, categories, dates and gaps need no preparation.
    y : array-like of shape (n_samples,)
        Two values make a binary outcome, more numbers a continuous one, other text a multiclass
        one; ``censored`` and ``competing`` make survival outcomes. Like ``clusters``,
        ``sample_weight``, ``strata`` and ``exposure``, it may name a column of ``X``, which is then
        not a feature.
    features : list of columns or dict of lists, optional
        Columns, or named groups, which may overlap. By default each column outside the baseline.
    baseline : list of columns or dict of lists, optional
        By default each feature is left out of all the columns. With a baseline it is added to
        those columns instead; ``[]`` means no variables, and a dict gives several comparisons.
    measure : str, Measure or list, optional
        By default R² for a continuous outcome, AUC for a binary one, deviance for multiclass
        and rates, and for a censored one the C-index up to the 90th percentile of event times.
    learner : estimator, preset or library, optional
        By default the Super Learner, stacked on the same folds. One that is given its own ``cv``
        is nested in full instead. Its other settings, such as ``categorical``, hold here too.
    clusters : array-like of shape (n_samples,), optional
        Rows that are not independent, such as one person's, share a label.
    sample_weight : array-like of shape (n_samples,), optional
        Sampling weights. They reach every fit, the measure and the variance.
    strata : array-like of shape (n_samples,), optional
        A survey's strata, within which its clusters are read and compared.
    exposure : array-like of shape (n_samples,), optional
        The time at risk for each count in ``y``. Importance is then for predicting the rate.
    sampling : TwoPhase, optional
        For features or outcomes that were measured on a subsample.
    by : column or array-like of shape (n_samples,), optional
        Subgroups, within each of which the shared fits are scored. A column stays a feature.
    landmark : float, optional
        For a censored outcome: analyse those who reach this time without an event. Horizons keep
        their origin. With delayed entry, results are for all such people, seen or not.
    event_learner, censoring_learner : survival learner, preset or library, optional
        For a censored outcome's two curves, which always use all the features. By default the
        ``"fast"`` survival library. ``learner`` then regresses the pseudo-outcome.
    cv : int, splitter or list of splits, default=5
    repeats : int or "auto", default="auto"
        Draws of the folds to average: by default three under 150 rows or 60 events; else one, or
        up to four for an importance that would move with the seed, if X has at most 100,000 cells.
    inference : {"guarded", "split", "paired"}, default="guarded"
        ``"split"`` is the published sample splitting. ``"paired"`` suits only features known to
        matter. ``"guarded"`` keeps the pairing, allows for what learners have yet to learn, and
        adds a score test.
    n_jobs : int, default=-1
        The most workers to use. It never changes a result.
    random_state : int, default=0
    cache : path, optional
        A folder in which finished fits are kept, so that a rerun continues where it stopped.
    outcome_type : {"continuous", "count", "binary", "multiclass"}, optional
    positive : label, optional
        The event of a binary outcome. A measure such as sensitivity needs it, unless the labels
        are 0 and 1, booleans, or no and yes. Of competing risks, the cause to analyse.
    categorical : list of columns, optional
        Numeric columns that hold category codes.

    Returns
    -------
    Result
        A row for each feature, measure and baseline.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame(rng.normal(size=(600, 2)), columns=["dose", "noise"])
    >>> y = 2 * X["dose"] + rng.normal(size=600)
    >>> importance(X, y, learner="fast").to_frame()["estimate"].round(1).abs().tolist()
    [0.8, 0.0]

    References
    ----------
    Williamson, Gilbert, Simon and Carone (2023). A general framework for inference on
    algorithm-agnostic variable importance. JASA 118, 1645-1658.

    Wolock, Gilbert, Simon and Carone (2025). Assessing variable importance in survival analysis
    using machine learning. Biometrika 112, asae061.
    """
    study = read_study(X, y, Options.among(locals()))
    return analyse(study, importance_question(study.data.table.schema, features, baseline))


def predictiveness(
    X: Features,
    y: Values,
    features: ColumnGroups | None = None,
    *,
    baseline: ColumnGroups | None = None,
    measure: Measures | None = None,
    learner: Learners | None = None,
    clusters: Values | None = None,
    sample_weight: Values | None = None,
    strata: Values | None = None,
    exposure: Values | None = None,
    sampling: TwoPhase | None = None,
    by: Values | None = None,
    landmark: float | None = None,
    event_learner: Learners | None = None,
    censoring_learner: Learners | None = None,
    cv: Folds = 5,
    repeats: int | Literal["auto"] = "auto",
    inference: str = "guarded",
    n_jobs: int | None = -1,
    random_state: Seed = 0,
    cache: FilePath | None = None,
    outcome_type: str | None = None,
    positive: Hashable | None = None,
    categorical: ColumnNames | None = None,
) -> Result:
    """Estimate how well each named set of features can predict an outcome.

    Parameters
    ----------
    features : list of columns or dict of lists, optional
        The sets; ``[]`` in a dict is no variables. By default one set of all the columns.
    baseline : list of columns or dict of lists, optional
        Columns that join every set; a dict gives each set a row for each baseline.
    X, y, measure, learner, clusters, sample_weight, sampling, by, event_learner, censoring_learner
        As for :func:`importance`.
    landmark, cv, repeats, inference, n_jobs, random_state, cache, outcome_type, positive
        As for :func:`importance`.
    categorical, strata, exposure
        As for :func:`importance`.

    Returns
    -------
    Result
        Its intervals stay within the measure's range, and ``compare`` tests two sets.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame(rng.normal(size=(600, 2)), columns=["dose", "noise"])
    >>> y = 2 * X["dose"] + rng.normal(size=600)
    >>> predictiveness(X, y, learner="fast").to_frame()["estimate"].round(1).tolist()
    [0.8]

    References
    ----------
    Williamson, Gilbert, Simon and Carone (2023). A general framework for inference on
    algorithm-agnostic variable importance. JASA 118, 1645-1658.
    """
    study = read_study(X, y, Options.among(locals()))
    return analyse(study, predictiveness_question(study.data.table.schema, features, baseline))


def shapley(
    X: Features,
    y: Values,
    features: ColumnGroups | None = None,
    *,
    baseline: ColumnGroups | None = None,
    max_subsets: int | None = None,
    measure: Measures | None = None,
    learner: Learners | None = None,
    clusters: Values | None = None,
    sample_weight: Values | None = None,
    strata: Values | None = None,
    exposure: Values | None = None,
    sampling: TwoPhase | None = None,
    by: Values | None = None,
    landmark: float | None = None,
    event_learner: Learners | None = None,
    censoring_learner: Learners | None = None,
    cv: Folds = 5,
    repeats: int | Literal["auto"] = "auto",
    inference: str = "guarded",
    n_jobs: int | None = -1,
    random_state: Seed = 0,
    cache: FilePath | None = None,
    outcome_type: str | None = None,
    positive: Hashable | None = None,
    categorical: ColumnNames | None = None,
) -> ShapleyResult:
    """Estimate each feature's gain in predictiveness, averaged over subsets of the others.

    The values sum to the predictiveness of all the features minus that of none, and correlated
    features share the credit that leaving one out would deny to both.

    Parameters
    ----------
    features : list of columns or dict of lists, optional
        The players: columns, or named groups that do not overlap. By default each column outside
        the baseline. Columns in neither are not used.
    baseline : list of columns or dict of lists, optional
        Columns that are in every subset. A dict gives a set of values for each baseline.
    max_subsets : int, optional
        The most subsets to fit. If all ``2 ** p`` fit within it the values are exact; otherwise
        subsets are sampled, which the standard errors allow for. By default ``max(128, 8 * p)``,
        and at least ``4 * p + 2``.
    X, y, measure, learner, clusters, sample_weight, sampling, by, event_learner, censoring_learner
        As for :func:`importance`.
    landmark, cv, repeats, inference, n_jobs, random_state, cache, outcome_type, positive
        As for :func:`importance`.
    categorical, strata, exposure
        Likewise, but the default ``learner`` is quicker: linear and additive
        models, and boosted trees only if they improve the model of all the features.

    Returns
    -------
    ShapleyResult
        ``full`` and ``reduced`` are the average predictiveness of subsets with and without the
        feature.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame(rng.normal(size=(600, 2)), columns=["dose", "noise"])
    >>> y = 2 * X["dose"] + rng.normal(size=600)
    >>> shapley(X, y).to_frame()["estimate"].round(1).abs().tolist()
    [0.8, 0.0]

    References
    ----------
    Williamson and Feng (2020). Efficient nonparametric statistical inference on population
    feature importance using Shapley values. ICML, PMLR 119, 10282-10291.
    """
    study = read_study(X, y, Options.among(locals()))
    question = shapley_question(study, features, baseline, max_subsets, leave_out=True)
    return ShapleyResult.of(analyse(study, question))


def trajectory(
    X: Features,
    y: Values,
    features: ColumnGroups | None = None,
    *,
    baseline: ColumnGroups | None = None,
    time: Values,
    clusters: Values,
    breaks: Values | None = None,
    kind: str = "importance",
    max_subsets: int | None = None,
    measure: Measures | None = None,
    learner: Learners | None = None,
    sample_weight: Values | None = None,
    strata: Values | None = None,
    exposure: Values | None = None,
    sampling: TwoPhase | None = None,
    by: Values | None = None,
    landmark: float | None = None,
    event_learner: Learners | None = None,
    censoring_learner: Learners | None = None,
    cv: Folds = 5,
    repeats: int | Literal["auto"] = "auto",
    inference: str = "guarded",
    n_jobs: int | None = -1,
    random_state: Seed = 0,
    cache: FilePath | None = None,
    outcome_type: str | None = None,
    positive: Hashable | None = None,
    categorical: ColumnNames | None = None,
) -> TrajectoryResult:
    """Estimate importance at each time, from long data with a row for each person and visit.

    Models are fitted at each time on that time's rows alone. People keep one fold throughout, and
    may miss any visits.

    Parameters
    ----------
    time : array-like of shape (n_samples,), or a column of X
        Numbers, dates or durations, evenly spaced or not.
    clusters : array-like of shape (n_samples,), or a column of X
        The person to whom each row belongs.
    breaks : list, int or {"week", "month", "quarter", "year"}, optional
        Group the times into periods: between these edges, this many of equal length, or by the
        calendar. A period holds its start, and its ``time`` in the result is its middle.
    kind : {"importance", "shapley", "predictiveness"}, default="importance"
        What to estimate at each time.
    X, y, features, baseline, max_subsets, measure, learner, sample_weight, sampling, by
        As for the function that ``kind`` names.
    event_learner, censoring_learner, cv, repeats, inference, n_jobs, random_state, cache
        Likewise.
    outcome_type, positive, categorical, landmark, strata, exposure
        Likewise.

    Returns
    -------
    TrajectoryResult
        ``summarize`` gives each trajectory's mean, linear trend and area.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame(rng.normal(size=(600, 2)), columns=["dose", "noise"])
    >>> y = 2 * X["dose"] + rng.normal(size=600)
    >>> visit, person = np.divmod(np.arange(600), 200)
    >>> result = trajectory(X, y, ["dose"], time=visit, clusters=person, learner="fast")
    >>> result.summarize(summaries="mean")["estimate"].round(1).tolist()
    [0.8]

    References
    ----------
    Williamson, Moodie and Shortreed (2023). Inference on summaries of a
    model-agnostic longitudinal variable importance trajectory. arXiv:2311.01638.
    """
    if kind not in _TRAJECTORY_KINDS:
        raise ValueError(f"kind must be one of {listed(_TRAJECTORY_KINDS)}, not {kind!r}.")
    if max_subsets is not None and kind != "shapley":
        raise ValueError("max_subsets is for Shapley values. Add kind='shapley', or leave it out.")
    if clusters is None:
        raise ValueError(
            "A trajectory needs to know which rows are one person's. Pass their identifier as "
            "clusters; if nobody appears twice, the row numbers will do."
        )
    X, given = take_columns(X, time=time)
    study = read_study(X, y, Options.among(locals()), given["time"])
    reader = RowReader.like(len(study.data), X, y, clusters)
    column = reader.complete(given["time"], "time")
    name = "time" if column.name is None else str(column.name)
    periods, spans = read_periods(column, breaks, name)
    study = replace(study, periods=periods)
    counts = pd.DataFrame([period_counts(study, period) for period in periods])
    counts.index = pd.Index([period.keys["time"] for period in periods])
    if spans:
        counts.insert(0, "period", spans)

    if kind == "shapley":
        question = shapley_question(study, features, baseline, max_subsets)
    else:
        ask = importance_question if kind == "importance" else predictiveness_question
        question = ask(study.data.table.schema, features, baseline)
    question.wording += f", at {counted(len(periods), 'time')}"
    if breaks is None and (counts["rows"] > counts["people"]).any():
        question.notes.append("Some people have several rows at one time, and each row counts.")

    return TrajectoryResult.of(analyse(study, question), counts, name)


def importance_from_predictions(
    y: Values,
    full: Values,
    reduced: Values | Mapping[Hashable, Values],
    *,
    measure: Measures | None = None,
    folds: Values | None = None,
    halves: Values | None = None,
    clusters: Values | None = None,
    sample_weight: Values | None = None,
    strata: Values | None = None,
    exposure: Values | None = None,
    sampling: TwoPhase | None = None,
    by: Values | None = None,
    landmark: float | None = None,
    covariates: Features | None = None,
    inference: str = "split",
    random_state: Seed = 0,
    outcome_type: str | None = None,
    positive: Hashable | None = None,
) -> Result:
    """Estimate importance from predictions by models that never saw the rows they predict.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
    full : array-like of shape (n_samples,) or (n_samples, n_classes)
        Predicted means or counts, or probabilities of the event or of each class, by label or in
        sorted order. For a censored outcome, risks by the horizon, risk scores for the C-index, or
        restricted times. For a measure with a treatment, the later treatment's benefit.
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
    measure, clusters, sample_weight, strata, sampling, by, landmark, random_state
        As for :func:`importance`.
    exposure, outcome_type, positive
        As for :func:`importance`.

    Returns
    -------
    Result
        A row for each reduced model and measure.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame(rng.normal(size=(600, 2)), columns=["dose", "noise"])
    >>> y = 2 * X["dose"] + rng.normal(size=600)
    >>> result = importance_from_predictions(y, 2 * X["dose"], np.zeros(600))
    >>> result.to_frame()["estimate"].round(1).tolist()
    [0.8]

    References
    ----------
    Williamson, Gilbert, Simon and Carone (2023). A general framework for inference on
    algorithm-agnostic variable importance. JASA 118, 1645-1658.
    """
    return analyse_supplied(y, full, reduced, folds, halves, covariates, Options.among(locals()))
