"""What ``vim`` uses beyond the public names. It is the one way in, and is not for users.

Anything here may change in any release. Nothing else in ``superlearner`` is imported from outside.
"""

# ruff: noqa: F401
from superlearner.assessment.display import (
    RATES,
    SIGNS,
    STRATIFIED,
    as_published,
    formatted,
    is_loss,
    published_title,
    shown_df,
)
from superlearner.assessment.doubts import rates_for_counts
from superlearner.assessment.frozen import Frozen
from superlearner.assessment.page import (
    closing_sections,
    deliver,
    html_figure,
    html_list,
    html_page,
    html_table,
    html_text,
)
from superlearner.assessment.plotting import Panels, as_text, forest, panels, save_plot
from superlearner.assessment.pooled import PooledBenchmark, merged_lines
from superlearner.assessment.result import MOST_NAMED
from superlearner.crossfit.failures import report_failures, report_ignored_weights
from superlearner.crossfit.nuisance import CrossFitting
from superlearner.crossfit.selection import choose
from superlearner.crossfit.stacking import (
    EnsembleSpec,
    Regressand,
    Stacked,
    StackingProblem,
    out_of_fold,
)
from superlearner.crossfit.tasks import Runtime
from superlearner.data.arrays import (
    Array,
    Columns,
    FilePath,
    blocks,
    counted,
    effective_size,
    listed,
    random_stream,
    row_hashes,
    span,
)
from superlearner.data.canonical import column_order, key_sample
from superlearner.data.censoring import is_censored, read_censored
from superlearner.data.design import design_notes
from superlearner.data.exposure import per_exposure
from superlearner.data.folds import (
    Splits,
    among,
    as_seed,
    deal,
    is_count,
    make_splits,
    require_room,
    require_spread,
    splits_of,
    stratum_units,
    validated_rows,
)
from superlearner.data.grid import tied, tied_to
from superlearner.data.inputs import (
    ColumnGroups,
    ColumnNames,
    Features,
    Folds,
    Learners,
    Seed,
    Values,
)
from superlearner.data.outcome import BINARY, CONTINUOUS, Outcome, read_outcome
from superlearner.data.reading.columns import Reader, as_flags, read_column
from superlearner.data.reading.containers import as_pandas
from superlearner.data.reading.dates import from_days, resembles_date
from superlearner.data.reading.labels import match_labels
from superlearner.data.reading.numerals import number
from superlearner.data.reading.rules import Column, ColumnFormat, Remedies, Rules
from superlearner.data.reading.summaries import refuse_summaries
from superlearner.data.reading.text import GAPS, folded, label_of, tidy
from superlearner.data.record import Data, read_data
from superlearner.data.rows import RowReader, row_labels
from superlearner.data.subgroups import Subgroups, read_subgroups
from superlearner.data.table import Schema, Table, read_table
from superlearner.ensemble import SuperLearner
from superlearner.learners.encoding import Encoder
from superlearner.learners.forward import Shortlist
from superlearner.learners.libraries import Library, candidate_names, smooth_library, with_guidance
from superlearner.learners.training import correlations
from superlearner.measures.intervals import (
    bounded_interval,
    check_level,
    critical_value,
    degrees_of_freedom,
    inflation,
)
from superlearner.measures.losses import Loss
from superlearner.measures.names import (
    NAMED,
    UNDER_TREATMENT,
    Measures,
    read_measures,
    require_event,
)
from superlearner.measures.rubin import pooling_sentence, require_same, rubins_rules
from superlearner.measures.treatment import UnderTreatment
from superlearner.measures.units import Units
from superlearner.storage.archive import read_archive, replacing, reporting_damage, write_archive
from superlearner.storage.codec import Encoding, Record, decode
from superlearner.storage.models import PICKLE_SUFFIXES
from superlearner.storage.versions import versions
from superlearner.targets.base import Scoring, Target
from superlearner.targets.choice import (
    Nuisance,
    at_each_horizon,
    beyond_landmark,
    divide,
    make_targets,
    require_early_follow_up,
    require_regressands,
    usual_measures,
)
from superlearner.targets.treatment import Treatment, read_treatment, take_treatment
