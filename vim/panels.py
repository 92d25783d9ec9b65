"""From a table to a small panel of its features."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Literal

from superlearner.engine import (
    ColumnGroups,
    ColumnNames,
    Features,
    FilePath,
    Folds,
    Learners,
    Seed,
    Values,
)
from superlearner.measures import Measure
from vim.analysis import analyse
from vim.estimands.panel import PanelSearch
from vim.fitting.panel_model import fit_panel_model
from vim.inference.base import OfFittedModels
from vim.inputs.options import Options
from vim.inputs.study import read_study
from vim.inputs.two_phase import TwoPhase
from vim.results.panel import PanelResult


def panel(
    X: Features,
    y: Values,
    features: ColumnGroups | None = None,
    *,
    baseline: ColumnNames | None = None,
    max_size: int | None = None,
    size: int | None = None,
    costs: Mapping[Hashable, float] | None = None,
    measure: str | Measure | None = None,
    learner: Learners | None = None,
    clusters: Values | None = None,
    sample_weight: Values | None = None,
    strata: Values | None = None,
    exposure: Values | None = None,
    sampling: TwoPhase | None = None,
    landmark: float | None = None,
    event_learner: Learners | None = None,
    censoring_learner: Learners | None = None,
    cv: Folds = 5,
    repeats: int | Literal["auto"] = "auto",
    n_jobs: int | None = -1,
    random_state: Seed = 0,
    cache: FilePath | None = None,
    outcome_type: str | None = None,
    positive: Hashable | None = None,
    categorical: ColumnNames | None = None,
) -> PanelResult:
    """Find a few features that, added to a baseline, predict nearly as well as all.

    Every training fold chooses its own panels, so their performance is not flattered by the choice.

    Parameters
    ----------
    features : list of columns or dict of lists, optional
        The candidates: columns, or named groups such as assays. By default each column outside the
        baseline. Columns in neither are not used.
    baseline : list of columns, optional
        Columns that every panel has, and that do not count towards its size.
    max_size : int, optional
        The largest panel to try: by default ten or ``size``, and at most 100.
    size : int, optional
        That of the final panel. By default the smallest within a standard error of the best.
    costs : dict, optional
        Each candidate's cost, 1 unless it is named. Each step then buys most for its cost.
    learner : estimator, preset or library, optional
        For each panel and for the final model; by default the ``"fast"`` Super Learner. A censored
        outcome's final model has the ``event_learner``, if that is given.
    X, y, measure, clusters, sample_weight, strata, exposure, sampling, landmark
        As for :func:`importance`, but with one measure.
    event_learner, censoring_learner, cv, repeats, n_jobs, random_state, cache
        As for :func:`importance`.
    outcome_type, positive, categorical
        As for :func:`importance`.

    Returns
    -------
    PanelResult
        With the ``selected`` features, each one's ``frequency``, and a fitted ``model``.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame(rng.normal(size=(300, 50))).add_prefix("m")
    >>> panel(X, 2 * X["m7"] + X["m30"] + rng.normal(size=300), max_size=4).selected
    ['m7', 'm30']
    """
    options = replace(Options.among(locals()), inference=OfFittedModels())
    study = read_study(X, y, replace(options, learner="fast") if learner is None else options)
    if len(study.parts) > 1 or len(study.measures) > 1:
        raise ValueError("A panel is chosen by one measure, at one horizon. Name just one.")
    if study.treatment is not None:
        raise ValueError("A panel predicts the outcome, not a treatment's effect. Change measure.")
    panels = PanelSearch(study, features, baseline, max_size, size, costs)
    schema = study.data.table.schema
    result = PanelResult.of(analyse(study, panels.question), panels, schema.names, size)
    if result.columns:
        result.model = fit_panel_model(study, schema.locate(result.columns))
    return result
