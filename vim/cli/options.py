"""The options that commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click import Choice, option

type Decorator = Callable[[Any], Any]
type Given = dict[str, Any]
EXISTING = click.Path(exists=True, dir_okay=False, path_type=Path)


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _once(context: click.Context, parameter: click.Parameter, names: tuple[str, ...]) -> str | None:
    if len(names) > 1:  # click would keep the last one without a word.
        raise click.BadParameter("it takes one column, but was given more than once.")
    return names[0] if names else None


def column(flag: str, text: str, name: str | None = None, **more: Any) -> Decorator:
    names = [flag, name] if name else [flag]
    return option(*names, metavar="COLUMN", multiple=True, callback=_once, help=text, **more)


def columns(flag: str, text: str) -> Decorator:
    return option(flag, metavar="COLUMNS", multiple=True, help=text)


def output(flag: str, text: str, **more: Any) -> Decorator:
    return option(flag, type=click.Path(path_type=Path), help=text, **more)


file = click.argument("file", type=EXISTING)
READING = (
    option(
        "--missing",
        metavar="[COLUMNS=]CODE",
        multiple=True,
        help="A code that means a gap, such as 999 or age=-1. Blank and NA always do.",
    ),
    option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    option("--encoding", metavar="NAME", help="The text's encoding, if it is read wrongly."),
    option("--decimal", type=Choice([".", ","]), help="The decimal mark, if it is unclear."),
    option("--date-format", metavar="FORMAT", help="Such as '%d/%m/%Y', if dates are unclear."),
)
COLUMNS = (
    columns("--ignore", "Columns that are not features, such as identifiers."),
    columns("--only", "Use no other columns as features."),
    columns("--categorical", "Columns whose values are labels, even if they look like numbers."),
    columns("--numeric", "Columns to use as numbers, even if their values have labels."),
)
exposure = column("--exposure", "The time at risk for a count, whose rate is then predicted.")
OUTCOME = (
    column("--outcome", "What to predict."),
    option(
        "--outcome-type",
        type=Choice(["continuous", "count", "binary", "multiclass"]),
        help="By default two values are binary, more numbers continuous, other text multiclass.",
    ),
    option(
        "--positive", metavar="VALUE", help="The event, unless it is 1, true or yes; or the cause."
    ),
    column("--event", "For a censored outcome: whether follow-up ended in the event."),
    column("--cause", "For competing risks, in place of --event: how follow-up ended."),
    option("--censored", metavar="VALUE", help="The --cause that means no event, unless it is 0."),
    column("--entry", "For a censored outcome: when follow-up began, if later than time 0."),
    column("--clusters", "Rows that share a value, such as one person's, are not independent."),
    column("--weights", "Sampling weights."),
    columns("--strata", "A survey's strata; or with --observed, those of the second phase."),
    exposure,
    option("--drop-missing-outcome", is_flag=True, help="Leave out rows that have no outcome."),
)
STUDY = (file, *OUTCOME, *COLUMNS, *READING)
follow_up = column("--time", "Follow-up time; with --event, in place of --outcome.", "follow_up")
measure = option(
    "--measure",
    metavar="NAME",
    multiple=True,
    help="Such as r2, auc, deviance, c_index or 'sensitivity(cutoff=0.2)'; may be repeated.",
)
horizon = option(
    "--horizon", type=float, multiple=True, help="A time at which survival counts; may be repeated."
)
by = column("--by", "Score the subgroups of this column apart; it may be a feature too.")
imputation = column("--imputation", "Numbers the imputed tables of a long file, which are pooled.")
CANDIDATES = (
    columns("--features", "Columns to assess one by one; by default all."),
    option("--group", metavar="NAME=COLUMNS", multiple=True, help="Columns to assess together."),
    option("--groups", type=EXISTING, help='A JSON file of groups: {"name": ["column", ...]}.'),
    option(
        "--baseline",
        metavar="[NAME=]COLUMNS",
        multiple=True,
        help="Add each feature to these columns, or to 'none'. Name several to compare them.",
    ),
    measure,
    horizon,
    option("--landmark", type=float, help="Analyse those who reach this time without an event."),
    column("--observed", "Two-phase sampling: whether the row was measured in full."),
    column("--probability", "Two-phase sampling: each row's known probability of that."),
    column("--survey-strata", "Two-phase sampling: the strata of a survey that came first."),
    columns("--auxiliary", "Two-phase sampling: columns known for every row."),
    option("--repeats", type=int, help="Draws of the folds; by default from 1 to 4, as needed."),
)
QUESTION = (
    *CANDIDATES,
    by,
    imputation,
    option("--inference", type=Choice(["guarded", "split", "paired"]), help="Default: guarded."),
)
PANEL = (
    option("--max-size", type=int, help="The largest panel to try; by default ten."),
    option("--size", type=int, help="The panel's size; by default the smallest that does well."),
    option("--cost", metavar="NAMES=COST", multiple=True, help="Of features or groups; else 1."),
    output("--save-model", "The panel's fitted ensemble, for predict and validate."),
)
LIFETIMES = (
    option("--median", is_flag=True, help="Add the median time to the event."),
    option("--restricted-mean", is_flag=True, help="Add the mean time up to each --horizon."),
    option("--given", metavar="TIME", help="A time already reached: a number, or a column."),
)
max_subsets = option("--max-subsets", type=int, help="The most subsets to fit for Shapley values.")
TIMES = (
    column("--time", "The time of each visit: numbers or dates.", required=True),
    option(
        "--breaks",
        metavar="EDGES",
        help="Group times by edges (0,6,12), into a number of periods, or by month or year.",
    ),
    option("--kind", type=Choice(["importance", "shapley", "predictiveness"])),
    max_subsets,
)
SUMMARIES = (
    option("--window", metavar="FIRST,LAST", help="The times that a trajectory's summaries cover."),
    output("--summary", "A trajectory's mean, slope, intercept and area, as a table."),
)
table = output("--out", "The table: .csv, .tsv, .xlsx or .parquet; - is CSV on standard output.")
plot = output("--plot", "The figure: .png, .pdf, .svg, .eps or .tiff.")
level = option(
    "--level",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.95,
    show_default=True,
    help="The confidence level.",
)
report = output("--report", "One web page with the tables, figures and methods: .html.")
SHOWING = (
    level,
    option("--margin", type=float, default=0.0, help="Test that importance exceeds this, not 0."),
    option("--adjust", type=Choice(["holm", "bh", "simultaneous"]), help="Allow for many tests."),
    table,
    plot,
    option("--top", type=click.IntRange(1), help="Plot only this many of the largest."),
    report,
)
ASSESSING = (
    measure,
    horizon,
    by,
    imputation,
    level,
    table,
    plot,
    output("--roc", "ROC curves, for classes or a censored outcome."),
    output("--calibration", "The calibration figure."),
    output("--decision-curve", "Net benefit by threshold, for a binary or censored outcome."),
    report,
)
trust = option(
    "--trust", multiple=True, metavar="NAME", help="An outside class that MODEL may use."
)
seed = option(
    "--seed", type=int, default=0, show_default=True, help="Seeds the folds and learners."
)
jobs = option("--jobs", type=int, default=-1, help="The most workers to use; by default all.")
save = output("--save", "The whole result, for the show command or vim.load.")
method = option("--method", metavar="NAME", help="How to weight learners, such as auc or discrete.")
learners = option(
    "--learners", type=Choice(["fast", "default", "thorough"]), help="The library of learners."
)
RUNNING = (
    learners,
    option("--cv", type=int, help="The number of folds; usually 5."),
    seed,
    jobs,
    output("--cache", "A folder that keeps finished fits, so that a rerun continues."),
    option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address."),
)
