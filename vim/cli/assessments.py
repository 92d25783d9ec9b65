"""The commands that assess models: by cross-validation, or on new rows."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import click
import pandas as pd

import superlearner
from superlearner.engine import Frozen, listed
from vim.cli import outputs
from vim.cli.cluster import workers
from vim.cli.ensembles import ensemble_for, load_model, outcome_labels, read_features
from vim.cli.imputations import analyse_each
from vim.cli.inputs import Inputs, Opened, names_events, outcome_name, read_inputs
from vim.cli.messages import in_flags
from vim.cli.options import Given
from vim.cli.questions import named_columns, read_measures
from vim.cli.reading import as_frame, open_file, read_columns, read_rules


def benchmark(given: Given) -> None:
    outputs.check_outputs(given)
    inputs = read_inputs(given)
    model = ensemble_for(inputs, given, None)

    def assess(own: Inputs) -> superlearner.Benchmark:
        options = _options(own, given) | ({} if given["cv"] is None else {"cv": given["cv"]})
        return superlearner.benchmark(model, own.X, outcome_labels(own), **options)

    with workers(given["scheduler"]), _listed_warnings():
        result = analyse_each(inputs, assess)
    _deliver(result, inputs, given)


def validate(given: Given) -> None:
    paths = given["models"]
    if not paths and not given["score"]:
        raise click.UsageError("Name a MODEL before FILE, or a column of predictions with --score.")
    outputs.check_outputs(given)
    stems = [path.stem for path in paths]
    names = stems if len(set(stems)) == len(stems) else list(map(str, paths))
    loaded = {
        name: load_model(path, given["trust"]) for name, path in zip(names, paths, strict=True)
    }
    encoding = next((model.schema_.encoding for model in loaded.values()), None)
    source = open_file(given, outcome_name(given), encoding)
    tables = {name: read_features(model, source, given) for name, model in loaded.items()}
    scores: dict[str, list[str]] = {}
    for text in given["score"]:
        name, columns = named_columns(source, text)
        found = source.select([columns])
        scores |= {name: found} if name else {one: [one] for one in found}
    predicted = list(dict.fromkeys(one for found in scores.values() for one in found))
    known = read_columns(source, source.select(given["covariates"]), read_rules(source, given))
    covariates = as_frame(known, source)
    if both := set(scores) & set(loaded):
        raise ValueError(f"{listed(both)} names a model and a --score; rename the model's file.")
    kinds = {Frozen(name, model, ()).kind for name, model in loaded.items()}
    if "censored" in kinds and not names_events(given):
        raise click.UsageError("This is a survival model, so name --time and --event.")
    if kinds == {"count"}:
        given = given | {"outcome_type": given["outcome_type"] or "count"}
    if kinds == {"classes"} and any(len(model.classes_) > 2 for model in loaded.values()):
        given = given | {"outcome_type": given["outcome_type"] or "multiclass"}
    read = {name: own for _, frame in tables.values() for name, own in frame.items()}
    inputs = read_inputs(given, Opened(source, pd.DataFrame(read | dict(covariates)), predicted))
    if used := set(predicted) - set(inputs.X):
        raise ValueError(f"{listed(used)} is a --score, and has another part too; choose one.")
    for name, column in inputs.X.items():
        if len(lines := column.index[column.isna()]):
            raise ValueError(
                f"Column {name!r} is empty in {len(lines):,} rows (lines {listed(lines)}); fill "
                "it in, or remove those rows."
            )

    def assess(own: Inputs) -> superlearner.Benchmark:
        lines = own.frame.index
        models: dict[str, Any] = {
            name: Frozen(name, loaded[name], table.take(frame.index.get_indexer(lines)))
            for name, (table, frame) in tables.items()
        }
        models |= {name: own.X[found] for name, found in scores.items()}
        options = _options(own, given) | {"n_jobs": given["jobs"], "random_state": given["seed"]}
        options["covariates"] = covariates.loc[lines] if known else None
        return superlearner.validate(
            models, None, outcome_labels(own), outcome_type=given["outcome_type"], **options
        )

    with _listed_warnings():
        result = analyse_each(inputs, assess)
    _deliver(result, inputs, given)


def _options(inputs: Inputs, given: Given) -> dict[str, Any]:
    """Those that both commands pass on. A figure that cannot be drawn is refused now."""
    outcome = inputs.outcome
    if given["roc"] and outcome is not None and not outcome.family.has_classes:
        raise ValueError("ROC curves need classes or a censored outcome, so leave out --roc.")
    if given["decision_curve"] and outcome is not None:
        if outcome.family.kind != "binary":
            raise ValueError("--decision-curve needs a binary or censored outcome; leave it out.")
        outcome.require_event("A decision curve")
    chosen = {"measure": read_measures(inputs, given), "positive": inputs.positive, "by": inputs.by}
    return chosen | inputs.design("groups")


@contextmanager
def _listed_warnings() -> Iterator[None]:
    """The result lists these itself."""
    with warnings.catch_warnings():
        for category in (superlearner.LearnerWarning, superlearner.ShiftWarning):
            warnings.simplefilter("ignore", category)
        yield


def _deliver(result: superlearner.Benchmark, inputs: Inputs, given: Given) -> None:
    level, result.settings["source"] = given["level"], inputs.summary
    for lines in (result.warnings, result.notes):
        lines[:] = map(in_flags, lines)
    table = result.to_frame(level)
    figures: dict[str, Any] = {
        "plot": partial(result.plot, level),
        "roc": result.plot_roc,
        "calibration": partial(result.plot_calibration, level=level),
        "decision_curve": partial(result.plot_decision_curve, level=level),
    }
    try:
        outputs.put_table(table, given["out"])
        if given["report"]:
            result.report(given["report"], level)
            outputs.wrote(given["report"])
        for name, draw in figures.items():
            if given[name]:
                outputs.put_plot(draw(), given[name])
    finally:
        outputs.print_table(result.to_text(level), table, given["out"])
