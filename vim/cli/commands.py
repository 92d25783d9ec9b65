"""The ``superlearner`` command. Its help must not need a numerical library, so work loads late."""

from pathlib import Path
from typing import Any

import click

from vim.cli import options as o
from vim.cli.messages import Commands


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="superlearner")
@click.option("--traceback", is_flag=True, help="Show where an error arose, for a bug report.")
def main(traceback: bool) -> None:
    """Super Learner ensembles, and variable importance with confidence intervals.

    \b
    superlearner demo
    superlearner describe study.csv
    superlearner importance study.csv --outcome y --report study.html

    FILE may be CSV, TSV, Excel, Parquet, Stata, SAS or SPSS. COLUMNS is a name, a comma-separated
    list, or a quoted pattern such as 'phq_*'.
    """


@main.command()
@o.output("--plot", "The figure.", default="importance.png", show_default=True)
@o.learners
def demo(plot: Path, learners: str | None) -> None:
    """Fit an ensemble to real data and rank its features."""
    from vim.cli.demonstration import run

    run(plot, learners or "default")


@main.command()
@o.together(o.file, *o.READING, *o.COLUMNS)
def describe(**given: Any) -> None:
    """Show how each column of a file is read."""
    from vim.cli import inputs

    inputs.describe(given)


@main.command()
@o.together(*o.STUDY, o.follow_up, *o.QUESTION, *o.SHOWING, o.save, *o.RUNNING)
def importance(**given: Any) -> None:
    """Estimate what each feature adds to prediction.

    Each feature or group is left out of all the columns or, with --baseline, added to those.
    """
    from vim.cli import analyses

    analyses.run("importance", given)


@main.command()
@o.together(*o.STUDY, o.follow_up, *o.QUESTION, o.max_subsets, *o.SHOWING, o.save, *o.RUNNING)
def shapley(**given: Any) -> None:
    """Average each feature's gain over subsets of the others."""
    from vim.cli import analyses

    analyses.run("shapley", given, "max_subsets")


@main.command()
@o.together(*o.STUDY, *o.TIMES, *o.QUESTION, *o.SHOWING, *o.SUMMARIES, o.save, *o.RUNNING)
def trajectory(**given: Any) -> None:
    """Estimate importance over time.

    FILE has a row per person and visit, and --clusters names the person. For a censored outcome,
    --outcome names the follow-up time.
    """
    from vim.cli import analyses

    if given["clusters"] is None:
        raise click.UsageError("Name the column that identifies each person with --clusters.")
    analyses.run("trajectory", given, "max_subsets", "kind", "breaks")


@main.command()
@o.together(*o.STUDY, o.follow_up, *o.CANDIDATES, *o.PANEL)
@o.together(o.level, o.table, o.plot, o.report, o.save, *o.RUNNING)
def panel(**given: Any) -> None:
    """Choose a few features that predict nearly as well as all."""
    from vim.cli import analyses

    analyses.run("panel", given | {"margin": 0.0, "adjust": None, "top": None}, "max_size", "size")


@main.command()
@o.together(o.file, *o.SHOWING, *o.SUMMARIES)
def show(**given: Any) -> None:
    """Remake tables, plots and reports from a saved result."""
    from vim.cli import analyses

    analyses.show(given)


@main.command()
@o.together(*o.STUDY, o.follow_up, o.method, o.table, *o.RUNNING)
@o.output("--save", "The fitted ensemble, for predict; a pickle if the name ends in .pkl.")
def fit(**given: Any) -> None:
    """Fit an ensemble, and show each learner's risk and weight."""
    from vim.cli import ensembles

    ensembles.fit(given)


@main.command()
@click.argument("model", type=o.EXISTING)
@o.together(o.file, *o.READING, o.horizon, *o.LIFETIMES, o.exposure, o.table)
@o.columns("--keep", "Columns to copy beside the predictions, such as an identifier.")
@o.trust
def predict(**given: Any) -> None:
    """Predict each row of a file with a fitted ensemble.

    MODEL is from fit --save. One named .pkl is a pickle, which can run any code.
    """
    from vim.cli import ensembles

    ensembles.predict(given)


@main.command()
@o.together(*o.STUDY, o.follow_up, o.method, *o.ASSESSING, *o.RUNNING)
def benchmark(**given: Any) -> None:
    """Compare the ensemble with its learners on unseen rows."""
    from vim.cli import assessments

    assessments.benchmark(given)


@main.command()
@click.argument("models", nargs=-1, type=o.EXISTING, metavar="[MODEL]...")
@o.together(o.file, *o.OUTCOME, o.follow_up)
@click.option(
    "--score",
    metavar="[NAME=]COLUMNS",
    multiple=True,
    help="Predictions made elsewhere: a model a column, or under a NAME a horizon a column.",
)
@o.columns("--covariates", "What censoring may depend on; by default a MODEL's features.")
@o.together(*o.READING, *o.ASSESSING, o.trust, o.seed, o.jobs)
def validate(**given: Any) -> None:
    """Assess fitted models on new rows, without refitting.

    Each MODEL is from fit --save. Several, and any --score columns, are compared in pairs. For a
    censored outcome, a score from 0 to 1 is the risk by --horizon.
    """
    from vim.cli import assessments

    assessments.validate(given)
