"""Leave-out and add-in importance, and predictiveness."""

from dataclasses import fields
from typing import Any

from vim.analysis import analyse
from vim.questions import importance_question, predictiveness_question
from vim.result import Result
from vim.study import Options, read_study
from vim.two_phase import TwoPhase


def importance(
    X: Any,
    y: Any,
    features: Any = None,
    *,
    baseline: Any = None,
    measure: Any = None,
    learner: Any = None,
    clusters: Any = None,
    sample_weight: Any = None,
    sampling: TwoPhase | None = None,
    event_learner: Any = None,
    censoring_learner: Any = None,
    cv: Any = 5,
    repeats: int | str = "auto",
    inference: str = "guarded",
    n_jobs: int | None = -1,
    random_state: Any = 0,
    cache: Any = None,
    outcome_type: str | None = None,
    positive: Any = None,
    categorical: Any = None,
) -> Result:
    """Estimate how much each feature adds to the best possible prediction of an outcome.

    Parameters
    ----------
    X : data frame, array or sparse matrix of shape (n_samples, n_features)
        Text, categories, dates and gaps need no preparation.
    y : array-like of shape (n_samples,)
        Two values make a binary outcome, more numbers a continuous one, other text a multiclass
        one; ``censored(time, event)`` makes a survival outcome. Like ``clusters`` and
        ``sample_weight``, it may name a column of ``X``, which is then not a feature.
    features : list of columns or dict of lists, optional
        Columns, or named groups, which may overlap. By default each column outside the baseline.
    baseline : list of columns or dict of lists, optional
        By default each feature is left out of all the columns. With a baseline it is added to
        those columns instead; ``[]`` means no variables, and a dict gives several comparisons.
    measure : str, Measure or list, optional
        By default R² for a continuous outcome, AUC for a binary one, deviance for multiclass,
        and for a censored one the C-index up to the 90th percentile of event times.
    learner : estimator, preset or library, optional
        By default the Super Learner, stacked on the same folds. One that is given its own ``cv``
        is nested in full instead. Its other settings, such as ``categorical``, hold here too.
    clusters : array-like of shape (n_samples,), optional
        Rows that are not independent, such as one person's, share a label.
    sample_weight : array-like of shape (n_samples,), optional
        Sampling weights. They reach every fit, the measure and the variance.
    sampling : TwoPhase, optional
        For features or outcomes that were measured on a subsample.
    event_learner, censoring_learner : survival learner, preset or library, optional
        For a censored outcome's two curves, which always use all the features. By default the
        ``"fast"`` survival library. ``learner`` then regresses the completed outcome.
    cv : int, splitter or list of splits, default=5
    repeats : int or "auto", default="auto"
        Draws of the folds to average: by default one, or three under 150 rows or 60 events.
    inference : {"guarded", "split", "paired"}, default="guarded"
        ``"split"`` is the published sample splitting. ``"paired"`` suits only features known to
        matter. ``"guarded"`` keeps the pairing, and allows for what learners have yet to learn.
    n_jobs : int, default=-1
        The most workers to use. It never changes a result.
    random_state : int, default=0
    cache : path, optional
        A folder in which finished fits are kept, so that a rerun continues where it stopped.
    outcome_type : {"continuous", "count", "binary", "multiclass"}, optional
    positive : label, optional
        The event of a binary outcome. A measure such as sensitivity needs it, unless the labels
        are 0 and 1, booleans, or no and yes.
    categorical : list of columns, optional
        Numeric columns that hold category codes.

    Returns
    -------
    Result
    """
    arguments = locals()
    options = Options(**{option.name: arguments[option.name] for option in fields(Options)})
    study = read_study(X, y, options)
    return analyse(study, importance_question(study.data.table.schema, features, baseline))


def predictiveness(
    X: Any, y: Any, features: Any = None, *, baseline: Any = None, **options: Any
) -> Result:
    """Estimate how well each named set of features can predict an outcome.

    Parameters
    ----------
    features : list of columns or dict of lists, optional
        The sets; ``[]`` in a dict is no variables. By default one set of all the columns.
    baseline : list of columns or dict of lists, optional
        Columns that join every set; a dict gives each set a row for each baseline.
    X, y, **options
        As for :func:`importance`.

    Returns
    -------
    Result
        Its intervals stay within the measure's range, and ``compare`` tests two sets.
    """
    study = read_study(X, y, Options(**options))
    return analyse(study, predictiveness_question(study.data.table.schema, features, baseline))
