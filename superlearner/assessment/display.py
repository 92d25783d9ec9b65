"""Tables as people read and publish them."""

from collections.abc import Collection

import numpy as np
import pandas as pd

SIGNS = "Losses are shown as positive numbers here; to_frame(), compare() and --out negate them."
STRATIFIED = (
    "Variances were those of a stratified sample whose units were drawn with replacement, with the "
    "number of units less that of strata as the degrees of freedom."
)
RATES = (
    "Counts were modelled and scored as rates, weighted by their exposure. Standard errors are "
    "robust to overdispersion."
)
_NEGATED = "negative "
_AMOUNTS = ("estimate", "se", "ci_low", "ci_high", "full", "reduced", "spread", "leave_out")
_STYLES = {"sampling_share": "{:.0%}", "weight": "{:.3f}", "seconds": "{:.2f}", "fmi": "{:.2f}"}


def is_loss(title: str) -> bool:
    """Whether a measure of this title is an error, negated so that larger is better."""
    return title.startswith(_NEGATED)


def published_title(title: str) -> str:
    return title.removeprefix(_NEGATED)


def as_published(table: pd.DataFrame, losses: Collection[str]) -> pd.DataFrame:
    """The table with the ``losses`` positive again. An importance is then their fall."""
    table, is_negated = table.copy(), table["measure"].isin(losses)
    if "full" in table:
        table.loc[is_negated, ["full", "reduced"]] *= -1
    else:
        turned = -table.loc[is_negated, ["estimate", "ci_high", "ci_low"]].to_numpy()
        table.loc[is_negated, ["estimate", "ci_low", "ci_high"]] = turned
    return table


def formatted(table: pd.DataFrame) -> pd.DataFrame:
    """A table with its numbers as text, to about two digits of the typical standard error."""
    scales = [table[key] for key in ("measure", "summary", "statistic") if key in table]
    se = table["se"] if "se" in table else (table["ci_high"] - table["ci_low"]) / 4
    typical = se.where(se > 0).groupby(scales or np.zeros(len(se))).transform("median")
    digits = np.clip(1 - np.floor(np.log10(typical.fillna(0.01))), 0, 99).astype(int)
    shown = table.astype(object)
    if "time" in table:
        shown["time"] = table["time"].astype(str)  # Dates then lose their midnights.
    for column in table.columns.intersection(_AMOUNTS):
        shown[column] = [
            f"{value:z.{count}f}" if count < 8 and abs(value) < 1e9 else f"{value:.3g}"
            for value, count in zip(table[column], digits, strict=True)
        ]
    if "p_value" in table:
        shown["p_value"] = ["<0.001" if p < 0.001 else f"{p:.3f}" for p in table["p_value"]]
    for column in table.columns.intersection(list(_STYLES)):
        shown[column] = table[column].map(_STYLES[column].format)
    if "df" in table:
        shown["df"] = table["df"].clip(upper=1000).map(shown_df).replace("1,000", ">999")
    return shown.mask(table.isna(), "")


def shown_df(df: float) -> str:
    return f"{df:.3g}" if df < 100 else f"{df:,.0f}"
