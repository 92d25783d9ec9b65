"""The commands that fit an ensemble and predict with it."""

import pickle
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import pandas as pd

import superlearner
from superlearner import load
from superlearner.engine import (
    PICKLE_SUFFIXES,
    Array,
    SuperLearner,
    Table,
    label_of,
    number,
    replacing,
)
from vim.cli import outputs
from vim.cli.cluster import workers
from vim.cli.files.source import Source
from vim.cli.files.summary import summarize
from vim.cli.files.writing import delimited
from vim.cli.inputs import Inputs, read_inputs
from vim.cli.messages import say
from vim.cli.options import Given
from vim.cli.reading import as_frame, open_file, read_columns, read_rules


def ensemble_for(inputs: Inputs, given: Given, cv: int | None) -> Any:
    options = {
        "learners": given["learners"] or "default",
        "cv": cv,
        "n_jobs": given["jobs"],
        "random_state": given["seed"],
        "cache": given["cache"],
    } | ({"method": given["method"]} if given["method"] else {})
    if inputs.outcome is None:
        return superlearner.SuperLearnerSurvival(**options)
    if inputs.outcome.family.has_classes:
        return superlearner.SuperLearnerClassifier(**options)
    return superlearner.SuperLearnerRegressor(**options, outcome_type=inputs.outcome.family.kind)


def outcome_labels(inputs: Inputs) -> Any:
    """The outcome, with whole-numbered classes as integers: 1 reads better than 1.0."""
    y = inputs.y
    classes = inputs.outcome is not None and inputs.outcome.family.has_classes
    return y.astype(int) if classes and y.dtype.kind == "f" and (y % 1 == 0).all() else y


def weights_text(model: SuperLearner) -> str:
    shown = {"risk": "{:.5g}", "se": "{:.3g}", "weight": "{:.3f}", "seconds": "{:.2f}"}
    table = model.summary().reset_index()
    return table.to_string(index=False, formatters={k: style.format for k, style in shown.items()})


def fit(given: Given) -> None:
    outputs.check_outputs(given)
    inputs = read_inputs(given)
    model = ensemble_for(inputs, given, given["cv"])
    with workers(given["scheduler"]):
        model.fit(inputs.table(), outcome_labels(inputs), **inputs.design("groups"))
    if model.n_copies_:
        say(f"{model.n_copies_:,} rows are copies of others, and were kept in the same folds.")
    table = model.summary().reset_index()
    try:
        if given["save"]:
            save_model(model, given["save"])
            outputs.wrote(given["save"])
        outputs.put_table(table, given["out"])
    finally:
        outputs.print_table(weights_text(model), table, given["out"])


def save_model(model: SuperLearner, path: Path) -> None:
    if path.suffix.lower() in PICKLE_SUFFIXES:
        with replacing(path) as partial:
            partial.write_bytes(pickle.dumps(model))
    else:
        model.save(path)


def load_model(path: Path, trusted: tuple[str, ...]) -> Any:
    model = load(path, trusted)
    if not isinstance(model, SuperLearner) or not hasattr(model, "feature_names_in_"):
        raise ValueError(
            f"{path.name} is not an ensemble fitted to named columns; make one with "
            "superlearner fit --save."
        )
    return model


def read_features(model: Any, source: Source, given: Given) -> tuple[Table, pd.DataFrame]:
    """A model's columns, read as they were when it was fitted."""
    schema = model.schema_
    names = [source.find(name) for name in schema.names]
    rules = read_rules(source, given, [names[place] for place in schema.levels])
    columns = read_columns(source, names, rules, map(schema.format_of, range(len(names))))
    frame = as_frame(columns, source)
    return replace(Table.of(columns.items(), frame.shape, schema), frame=frame), frame


def _amounts(source: Source, text: str | None, given: Given) -> Any:
    """One number for every row, or else a column."""
    if text is None:
        return None
    if (time := number(text)) is not None:
        return time
    name = source.find(text)
    return read_columns(source, [name], read_rules(source, given, numeric=[name]))[name].numbers()


def _lifetimes(model: Any, X: Table, reached: Any, given: Given) -> dict[str, Array]:
    lifetimes, times = model.lifetimes(X, reached), sorted(set(given["horizon"]))
    causes = list(enumerate(map(label_of, model.causes_))) if len(model.causes_) > 1 else []
    columns = {"risk": lifetimes.risk()}
    survival, incidence = lifetimes.survival(times), lifetimes.incidence(times)
    for j, time in enumerate(times):
        columns[f"survival_{time:g}"] = survival[:, j]
        columns |= {f"incidence_{cause}_{time:g}": incidence[:, k, j] for k, cause in causes}
    for time in times if given["restricted_mean"] else ():
        lost = lifetimes.time_lost(time)
        columns[f"restricted_mean_{time:g}"] = time - lost.sum(axis=1)
        columns |= {f"time_lost_{cause}_{time:g}": lost[:, k] for k, cause in causes}
    return columns | ({"median": lifetimes.median()} if given["median"] else {})


def predict(given: Given) -> None:
    outputs.check_outputs(given)
    model = load_model(given["model"], given["trust"])
    for name in ("horizon", "median", "restricted_mean", "given"):
        if given[name] and not hasattr(model, "predict_survival"):
            flag = name.replace("_", "-")
            raise ValueError(f"--{flag} is for an ensemble fitted with --event; leave it out.")
    if given["exposure"] is not None and not getattr(model, "has_exposure_", False):
        raise ValueError("--exposure is for an ensemble that was fitted with one; leave it out.")
    if given["restricted_mean"] and not given["horizon"]:
        raise click.UsageError("--restricted-mean runs up to a time, so name one with --horizon.")
    source = open_file(given, model.schema_.names[0], model.schema_.encoding)
    X, frame = read_features(model, source, given)
    say(*summarize(source, frame))

    table = pd.DataFrame({"line": source.lines})
    if hasattr(model, "predict_proba"):
        probabilities = model.predict_proba(X)
        table["prediction"] = model.classes_[probabilities.argmax(axis=1)]
        table[[f"probability_{c}" for c in model.classes_]] = probabilities
    elif hasattr(model, "predict_survival"):
        table = table.assign(**_lifetimes(model, X, _amounts(source, given["given"], given), given))
    elif model.has_exposure_:
        table["rate"] = model.predict(X)
        if given["exposure"] is not None:
            table["prediction"] = model.predict(X, _amounts(source, given["exposure"], given))
    else:
        table["prediction"] = model.predict(X)
    for place, name in enumerate(source.select(given["keep"]), 1):
        cells = source.columns[name].tolist()  # As typed, so that 007 stays 007.
        table.insert(place, f"{name}_in_file" if name in table else name, cells)
    outputs.put_table(table, given["out"])
    if given["out"] in (None, outputs.STANDARD_OUTPUT):
        click.echo(delimited(table), nl=False)
