"""A first run, on data that comes with scikit-learn."""

from pathlib import Path

import click
from sklearn.datasets import load_diabetes

import vim
from superlearner import SuperLearnerRegressor
from vim.cli import outputs
from vim.cli.ensembles import weights_text

_GROUPS = {
    "age": ["age"],
    "sex": ["sex"],
    "body mass index": ["bmi"],
    "blood pressure": ["bp"],
    "blood lipids": ["s1", "s2", "s3", "s4", "s5"],
    "blood sugar": ["s6"],
}


def run(plot: Path, learners: str) -> None:
    outputs.check_outputs({"plot": plot})
    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    y = y.rename("progression")
    click.echo(f"What predicts the progression of diabetes over a year, in {len(X)} patients?\n")
    model = SuperLearnerRegressor(learners).fit(X, y)
    click.echo("Each learner's cross-validated squared error, and its weight in the ensemble:\n")
    click.echo(weights_text(model) + "\n")
    result = vim.importance(X, y, _GROUPS, learner=learners)
    click.echo(f"{result}\n")
    outputs.put_plot(result.plot(), plot)
    click.echo("For your own data: superlearner importance FILE --outcome COLUMN")
