"""A benchmark or a validation as one web page, in the order that journals ask for."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from superlearner.assessment.display import RATES, STRATIFIED, as_published, formatted, is_loss
from superlearner.assessment.page import (
    closing_sections,
    html_figure,
    html_list,
    html_page,
    html_table,
    html_text,
)
from superlearner.measures.rubin import pooling_sentence
from superlearner.storage.versions import versions

_THRESHOLDS = np.array([0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7])
_MOST_PANELS = 12


def page(result: Any, level: float) -> str:
    overall, settings = result.overall(), result.settings
    family = result.outcome.family
    has_risks = family.has_classes or family.grid is not None
    finals = [
        one.name for one in result.entries if one.is_final and one.estimates and not one.is_score
    ]
    people = [f"{one.title or 'Everyone'}: {one.description}." for one in result.groups]
    sections = {
        "Warnings": html_list(result.warnings),
        "Participants": html_list([*settings.get("source", []), *people]),
        "Models": html_list(settings["models"]),
        "Performance": _performance(overall, level)
        + (html_figure(overall.plot_roc, "ROC curves") if has_risks else ""),
        "Comparisons": _comparisons(overall, level) if len(result.entries) > 1 else "",
        "Calibration": _calibration(overall, finals, level) if finals else "",
        "Net benefit": _net_benefit(overall, level) if finals else "",
        "Subgroups": _subgroups(result, finals, level) if len(result.groups) > 1 else "",
        "Notes": html_list(result.notes),
        "Methods": html_text(" ".join(_methods(result, level))),
        **closing_sections(result.failures, {"seed": settings["seed"], **versions()}),
    }
    title = "Validation on new data" if settings["is_external"] else "Cross-validated performance"
    return html_page(title, result.heading(level), sections)


def _table(table: pd.DataFrame) -> str:
    return html_table(formatted(table))


def _performance(result: Any, level: float) -> str:
    figure = html_figure(partial(result.plot, level), "The estimates of the table below")
    table = result.published(level)
    return figure * (len(table) > len(result.measures)) + _table(table)


def _comparisons(result: Any, level: float, **options: Any) -> str:
    table = result.compare(level=level, **options)
    if table.empty:
        return ""
    if "learner" in table:
        table = table[table["learner"].isin([one.name for one in result.entries if one.is_final])]
    losses = [label for label, measure in result.measures.items() if is_loss(measure.title)]
    return html_text("Each difference is a minus b.") + _table(as_published(table, losses))


def _calibration(result: Any, learners: list[str], level: float) -> str:
    figure = html_figure(
        partial(result.plot_calibration, level=level),
        "Calibration curves",
        "The smooth curve, the means of ten equal groups, and below them the spread of the "
        "predictions. The dashed diagonal is perfect calibration.",
    )
    is_legible = len(list(result.views([]))) <= _MOST_PANELS
    return figure * is_legible + _table(result.calibration(level, learners))


def _net_benefit(result: Any, level: float) -> str:
    outcome = result.outcome
    if outcome.family.kind not in ("binary", "censored"):
        return ""
    if not outcome.event_is_known:
        return html_text("The labels do not say which class is the event, so name it as positive.")
    table = result.decision_curve(level=level).query("learner != 'treat none'")
    rounded = table[
        table["threshold"].isin(_THRESHOLDS[table["threshold"].max() >= _THRESHOLDS][-5:])
    ]
    figure = html_figure(partial(result.plot_decision_curve, level=level), "Decision curves")
    return figure + _table(rounded.sort_values("threshold", kind="stable"))


def _subgroups(result: Any, learners: list[str], level: float) -> str:
    parts = [_performance(result, level)]
    if len(result.groups) > 2:
        parts.append(_comparisons(result, level, subgroups=True))
    return "".join(parts) + (_calibration(result, learners, level) if learners else "")


def _methods(result: Any, level: float) -> list[str]:
    settings, kind = result.settings, result.outcome.family.kind
    scale = {"continuous": "linear", "count": "Poisson"}.get(kind, "logistic")
    applies = {
        "The models were applied to the new rows unchanged.": settings["is_external"],
        "Each row was predicted by models, and ensemble weights, that were fitted without its "
        "fold. Measures were averaged over the folds; calibration pooled them.": not settings[
            "is_external"
        ],
        f"The {level * 100:g}% confidence intervals use influence functions, and take the fitted "
        "models as given. Comparisons of models are paired; no test is adjusted for others.": True,
        "Censoring was taken to be independent of the event time given the features, and allowed "
        "for by doubly robust pseudo-outcomes from cross-fitted event and censoring curves.": kind
        == "censored",
        "Risks were cumulative incidences: whoever first had a competing event was a non-case.": (
            result.outcome.family.n_causes > 1
        ),
        f"The calibration intercept (with the slope held at one) and slope come from {scale} "
        "regression on the predictions, with robust standard errors. The smooth curve is a natural "
        "cubic spline, and the mean error is its mean distance from the diagonal (Austin and "
        "Steyerberg, 2019).": True,
        "Each class was assessed against the rest.": kind == "multiclass",
        "Net benefit is that of treating at or above each threshold of risk (Vickers and Elkin, "
        "2006).": kind in ("binary", "censored"),
        "Each cluster counted as one independent unit.": settings["clustered"],
        "Sampling weights entered every estimate and its variance.": settings["weighted"],
        pooling_sentence(settings.get("imputations", 1)): "imputations" in settings,
        STRATIFIED: settings["stratified"],
        RATES: result.exposure is not None,
        "Subgroups were scored on the same predictions.": len(result.groups) > 1,
    }
    return [sentence for sentence, is_true in applies.items() if is_true]
