"""The commands that give a :class:`vim.Result`."""

import math
import warnings
from functools import partial
from typing import Any

import vim
from superlearner import LearnerWarning
from vim.cli import outputs
from vim.cli.cluster import workers
from vim.cli.ensembles import outcome_labels, save_model
from vim.cli.imputations import analyse_each
from vim.cli.inputs import Inputs, read_inputs
from vim.cli.messages import in_flags, say
from vim.cli.options import Given
from vim.cli.questions import (
    as_list,
    read_baseline,
    read_costs,
    read_features,
    read_measures,
    read_sampling,
)
from vim.estimands.trajectory import Clock
from vim.inputs.times import read_periods, read_times
from vim.results.report import legible
from vim.results.result import Result

_SAME_NAME = ("landmark", "cv", "repeats", "inference", "cache")


def run(analysis: str, given: Given, *own: str) -> None:
    """Call ``vim``'s function of that name; ``own`` are options that only it takes."""
    _check(given)
    inputs = read_inputs(given)
    with workers(given["scheduler"]), warnings.catch_warnings():
        for category in (vim.InferenceWarning, LearnerWarning):  # The result lists these itself.
            warnings.simplefilter("ignore", category)
        result = analyse_each(inputs, partial(_analyse, analysis, given, own))
    result.settings["source"] = inputs.summary
    _deliver(result, given)


def _analyse(analysis: str, given: Given, own: tuple[str, ...], inputs: Inputs) -> Result:
    arguments: dict[str, Any] = {name: given.get(name) for name in (*own, *_SAME_NAME)} | {
        "features": read_features(inputs, given),
        "baseline": read_baseline(inputs, given["baseline"]),
        "measure": read_measures(inputs, given),
        "sampling": read_sampling(inputs, given),
        "by": inputs.by,
        "costs": read_costs(inputs, given),
        **inputs.design("clusters"),
        "time": inputs.role("time"),
        "breaks": _breaks(given.get("breaks")),
        "outcome_type": given["outcome_type"],
        "positive": inputs.positive,
        "learner": given["learners"],
        "n_jobs": given["jobs"],
        "random_state": given["seed"],
    }
    if given.get("window"):
        _check_window(arguments["time"], arguments["breaks"], given["window"])
    arguments = {name: value for name, value in arguments.items() if value is not None}
    if analysis == "panel":  # Its model keeps the way that the file was read.
        return vim.panel(inputs.table(), outcome_labels(inputs), **arguments)
    return getattr(vim, analysis)(inputs.X, inputs.y, **arguments)


def show(given: Given) -> None:
    _check(given)
    result = vim.load(given["file"])
    if (given["window"] or given["summary"]) and not isinstance(result, vim.TrajectoryResult):
        raise ValueError(f"{given['file']} is no trajectory, so leave out --window and --summary.")
    _deliver(result, given)


def _check(given: Given) -> None:
    outputs.check_outputs(given)
    if not math.isfinite(given["margin"] + given["level"]):
        raise ValueError("--margin and --level must be finite numbers.")


def _breaks(text: str | None) -> Any:
    if text is None or "," in text:
        return as_list(text)
    return int(text) if text.isdecimal() else text.lower()


def _check_window(time: Any, breaks: Any, window: str) -> None:
    """Refuse now a window that could only fail after the fitting."""
    periods, _ = read_periods(time, breaks, time.name)
    times = read_times([period.keys["time"] for period in periods], time.name)
    Clock(times, time.name).within(as_list(window))


def _deliver(result: Result, given: Given) -> None:
    style = {name: given[name] for name in ("level", "margin", "adjust")}
    for lines in (result.warnings, result.notes):
        lines[:] = map(in_flags, lines)
    table = result.to_frame(**style)
    try:
        if given.get("save"):  # First, since everything else can be remade from it.
            result.save(given["save"])
            outputs.wrote(given["save"])
        if given.get("save_model") and isinstance(result, vim.PanelResult):
            if result.model is None:
                say(f"The panel is empty, so {given['save_model']} was not written.")
            else:
                save_model(result.model, given["save_model"])
                outputs.wrote(given["save_model"])
        if given.get("window"):
            result.settings["window"] = as_list(given["window"])
            first, _, last = (end.strip() for end in given["window"].partition(","))
            result.notes.append(f"Summaries run from {first or 'start'} to {last or 'end'}.")
        outputs.put_table(table, given["out"])
        if given.get("summary"):
            outputs.put_table(result.tables(**style)["Summaries"], given["summary"])
        if given["plot"]:
            top, caption = (given["top"], "") if given["top"] else legible(result)
            outputs.put_plot(result.plot(given["level"], given["adjust"], top), given["plot"])
            if caption:
                say(f"{caption} Choose another number with --top.")
        if given["report"]:
            result.report(given["report"], **style)
            outputs.wrote(given["report"])
    finally:  # A full disk must not cost the answer.
        outputs.print_table(result.to_text(**style), table, given["out"])
