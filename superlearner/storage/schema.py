"""Every class that a stored model can hold, with its stored names.

After renaming an attribute, write ``stored=attribute`` here. Any other change to a record needs a
new ``MODEL_FORMAT``. A field that earlier files lack needs a default on its class, which gives the
earlier behaviour.
"""

from collections.abc import Callable

from superlearner.crossfit.fitted import FittedEnsemble, TrainingRecord
from superlearner.data.grid import Grid
from superlearner.data.outcome import Family
from superlearner.data.reading.rules import ColumnFormat
from superlearner.data.table import Schema
from superlearner.learners.additive import Additive, Jumps, Products, Spline
from superlearner.learners.base import Averaged, Constant, Decoded, Mean
from superlearner.learners.boosting import BoostedTrees, Boosting
from superlearner.learners.dense import Dense
from superlearner.learners.encoded_fold import Link
from superlearner.learners.encoding import Category, Encoder
from superlearner.learners.engineering import Engineered
from superlearner.learners.extrapolation import Extrapolation
from superlearner.learners.forest import AveragedTrees, Forest, SharpenedTrees
from superlearner.learners.guided import Guided
from superlearner.learners.kernel import Kernel, Landmarks, Space
from superlearner.learners.levels import Levels
from superlearner.learners.linear import Linear
from superlearner.learners.network import Inputs, Layers, Network
from superlearner.learners.outside.inspection import Needs
from superlearner.learners.outside.learner import Outside, OutsideModel
from superlearner.learners.outside.preparation import Preparation
from superlearner.learners.screeners import (
    CorrelationScreener,
    FixedScreener,
    ForestScreener,
    LassoScreener,
    Screened,
)
from superlearner.learners.survival.causes import CauseSpecific, Incidences
from superlearner.learners.survival.cohort import DecodedCurves, KaplanMeier, ProportionalCurves
from superlearner.learners.survival.hazard import Hazard, IntervalHazards
from superlearner.learners.survival.libraries import LogRankScreener
from superlearner.learners.survival.outside import CalibratedScores, OutsideSurvival, StepFunctions
from superlearner.learners.survival.regression import (
    AcceleratedFailure,
    Cox,
    FailureCurves,
    RegressionCurves,
)
from superlearner.learners.survival.trees import (
    BoostedCox,
    BoostedHazards,
    Neighbours,
    SurvivalForest,
)
from superlearner.learners.terms import Lines, ModelPath, TermModel
from superlearner.learners.trees import Trees
from superlearner.learners.waves import Waves
from superlearner.storage.codec import Record
from superlearner.weights.base import LeastSquares, NonNegativeLeastSquares, Stack
from superlearner.weights.curves import CurveBrier
from superlearner.weights.likelihoods import Logit, LogLoss, Poisson
from superlearner.weights.names import Discrete
from superlearner.weights.rank_loss import RankLoss

MODEL_FORMAT = 3
_TERM, _WEIGHTING = "separate strictness penalties", "family clip"
_ENSEMBLE = (
    "learners method cv n_jobs random_state categorical cache schema=_schema classes=_classes "
    "fitted=_fitted training=_training seconds=_seconds errors=_errors weights=weights_ "
    "risks=cv_risk_ failures=failures_ columns=n_features_in_ names=feature_names_in_ "
    "copies=n_copies_ profile=_profile"
)

RECORDS = [
    # The table and the outcome.
    Record("Schema", Schema, "names named formats gappy encoding"),
    Record(
        "ColumnFormat",
        ColumnFormat,
        "kind labels originals open_ended unit decimal date_format day_first missing",
    ),
    Record("Family", Family, "kind outputs bounds grid labels exposure"),
    Record("Grid", Grid, "times centres spread"),
    # The ensemble and its weighting.
    Record("FittedEnsemble", FittedEnsemble, "method models owners weights"),
    Record("TrainingRecord", TrainingRecord, "library seed stack rows count units folds"),
    Record("Stack", Stack, "predictions y weight"),
    Record("LeastSquares", LeastSquares, _WEIGHTING),
    Record("NonNegativeLeastSquares", NonNegativeLeastSquares, _WEIGHTING),
    Record("LogLoss", LogLoss, _WEIGHTING),
    Record("Logit", Logit, _WEIGHTING),
    Record("Poisson", Poisson, _WEIGHTING),
    Record("RankLoss", RankLoss, _WEIGHTING),
    Record("Discrete", Discrete, _WEIGHTING),
    Record("CurveBrier", CurveBrier, f"{_WEIGHTING} discrete"),
    # Learners' and screeners' settings.
    Record("Mean", Mean),
    Record("Guided", Guided),
    Record("Linear", Linear, "max_columns"),
    Record("Additive", Additive, "max_columns"),
    Record("Boosting", Boosting, "depth effort start log max_columns engineer"),
    Record("Dense", Dense),
    Record("Network", Network, "penalty ramps effort log max_columns"),
    Record("Forest", Forest, "trees max_columns sharpen"),
    Record("Kernel", Kernel, "refinements effort log max_columns"),
    Record("Outside", Outside, "estimator"),
    Record("Screened", Screened, "screener learner"),
    Record("CorrelationScreener", CorrelationScreener, "keep p_value"),
    Record("LassoScreener", LassoScreener, "keep"),
    Record("ForestScreener", ForestScreener, "keep"),
    Record("FixedScreener", FixedScreener, "columns"),
    Record("LogRankScreener", LogRankScreener, "screener"),
    Record("KaplanMeier", KaplanMeier),
    Record("Cox", Cox, "penalty"),
    Record("AcceleratedFailure", AcceleratedFailure, "distribution penalty"),
    Record("BoostedCox", BoostedCox, "depth rounds"),
    Record("SurvivalForest", SurvivalForest, "trees leaf_events"),
    Record("Hazard", Hazard, "classifier intervals"),
    Record("OutsideSurvival", OutsideSurvival, "estimator"),
    Record("CauseSpecific", CauseSpecific, "learner"),
    # Fitted models.
    Record("Constant", Constant, "value"),
    Record("Decoded", Decoded, "encoder link model extrapolation trend_link"),
    Record("Averaged", Averaged, "models"),
    Record("Extrapolation", Extrapolation, "columns edges limits is_proven slopes"),
    Record(
        "Encoder",
        Encoder,
        "columns source linear compact numeric=_numeric unit=_unit centre=_centre "
        "spread=_spread limits=_limits gappy=_gappy categories=_categories",
    ),
    Record("Category", Category, "position indicated effects"),
    Record("Link", Link, "kind centre spread limits logged"),
    Record("ModelPath", ModelPath, "models"),
    Record("TermModel", TermModel, "link terms coefficients intercept calibration"),
    Record("Lines", Lines, f"{_TERM} columns"),
    Record("Spline", Spline, f"{_TERM} column knots rotation ends chords"),
    Record("Waves", Waves, f"{_TERM} column frequency"),
    Record("Levels", Levels, f"{_TERM} column effects"),
    Record("Jumps", Jumps, f"{_TERM} columns thresholds"),
    Record("Products", Products, f"{_TERM} pairs centres"),
    Record("Landmarks", Landmarks, f"{_TERM} space metric points whitening"),
    Record("Space", Space, "columns width spread"),
    Record("Trees", Trees, "columns absent booster"),
    Record("BoostedTrees", BoostedTrees, "link start trees stops engineered"),
    Record("Engineered", Engineered, "pairs zeros score"),
    Record("Layers", Layers, "link inputs weights biases"),
    Record("Inputs", Inputs, "space ramped quantiles"),
    Record("AveragedTrees", AveragedTrees, "link mean trees shrinkage"),
    Record("SharpenedTrees", SharpenedTrees, "link mean trees shrinkage"),
    Record("DecodedCurves", DecodedCurves, "encoder curves extrapolation is_local"),
    Record("RegressionCurves", RegressionCurves, "fits"),
    Record("ProportionalCurves", ProportionalCurves, "baseline"),
    Record("FailureCurves", FailureCurves, "offsets distribution"),
    Record("BoostedHazards", BoostedHazards, "columns booster baselines"),
    Record("Neighbours", Neighbours, "columns booster nodes leaves shares"),
    Record("IntervalHazards", IntervalHazards, "model baseline progress"),
    Record("Incidences", Incidences, "models grid"),
    # Outside estimators' surroundings.
    Record("OutsideModel", OutsideModel, "estimator prepare family seen"),
    Record("CalibratedScores", CalibratedScores, "estimator prepare cox"),
    Record("StepFunctions", StepFunctions, "estimator prepare times"),
    Record(
        "Preparation",
        Preparation,
        "needs columns names hidden is_sparse text fills held constants native levels flagged",
    ),
    Record(
        "Needs",
        Needs,
        "picks_columns reads_text reads_gaps wants_names categories one_each is_narrow",
    ),
]


def stored_ensemble[Kind: type](tag: str, fields: str = "") -> Callable[[Kind], Kind]:
    """Add an ensemble class, with its ``fields`` beyond those that all ensembles have."""

    def register(kind: Kind) -> Kind:
        RECORDS.append(Record(tag, kind, f"{_ENSEMBLE} {fields}"))
        return kind

    return register


def record_of(value: object) -> Record:
    """That of the value's class, or of its nearest base."""
    return next(one for kind in type(value).__mro__ for one in RECORDS if one.kind is kind)
