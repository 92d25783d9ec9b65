"""A benchmark or a validation of several imputed tables, as one result."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from superlearner.assessment.result import Benchmark
from superlearner.assessment.tables import limits, two_sided_test
from superlearner.data.arrays import Array
from superlearner.measures.intervals import critical_value
from superlearner.measures.rubin import require_same, rubins_rules


def merged_lines(lines: Sequence[Sequence[str]]) -> list[str]:
    """Several tables' notes. Of those that differ only in their numbers, the first table's."""
    kinds: dict[str, Sequence[str]] = {}
    for own in lines:
        patterns = [re.sub(r"\d[\d.,]*", "", line) for line in own]
        for pattern in patterns:
            kinds.setdefault(
                pattern, [a for a, b in zip(own, patterns, strict=True) if b == pattern]
            )
    return [line for own in kinds.values() for line in own]


@dataclass(repr=False, eq=False)
class PooledBenchmark(Benchmark):
    """Each table is that of every one of the ``parts``, pooled row by row."""

    parts: list[Benchmark] = field(default_factory=list)

    @classmethod
    def pooled(cls, parts: list[Benchmark]) -> Self:
        facts = [
            one.settings["study"]
            | {
                "learners": [entry.name for entry in one.entries if entry.estimates],
                "measures": one.measures,
                "subgroups": [group.label for group in one.groups],
            }
            for one in parts
        ]
        require_same(facts)
        first, count = parts[0], len(parts)
        note = "ROC and calibration curves, and the counts of events, are the first imputation's."
        return replace(
            cls(**vars(first), parts=parts),
            description=f"{count} imputations of {first.description}",
            settings=first.settings | {"imputations": count},
            notes=[*merged_lines([one.notes for one in parts]), note],
            warnings=merged_lines([one.warnings for one in parts]),
        )

    @property
    def predictions(self) -> pd.DataFrame:
        """Each imputation's in turn."""
        return pd.concat(
            [one.predictions for one in self.parts], keys=range(1, len(self.parts) + 1)
        )

    def overall(self) -> Self:
        return replace(super().overall(), parts=[one.overall() for one in self.parts])

    def _df(self, row: Any) -> float:
        """That of complete data, in the row's subgroup or else the least."""
        own = [one.df for one in self.groups if "subgroup" in row and one.label == row["subgroup"]]
        return min(own or [one.df for one in self.groups])

    def _pooled(self, tables: list[pd.DataFrame], level: float) -> pd.DataFrame:
        table, rows = tables[0].copy(), []
        estimates, errors = (
            np.column_stack([own[k] for own in tables]) for k in ("estimate", "se")
        )
        for row, own, se in zip(table.to_dict("records"), estimates, errors, strict=True):
            value, error, df, fmi = rubins_rules(own, se, self._df(row))
            if "p_value" in row:
                found = two_sided_test(value, error, df, level)
            else:
                bounds = (
                    self.measures[row["measure"]].bounds if "measure" in row else (-np.inf, np.inf)
                )
                found = limits(value, error, df, level, bounds)
            rows.append(found | {"df": df, "fmi": fmi})
        costs = {
            k: np.mean([own[k] for own in tables], axis=0)
            for k in table.filter(["weight", "seconds"])
        }
        return table.assign(**dict(pd.DataFrame(rows)), **costs)

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        return self._pooled([one.to_frame(level) for one in self.parts], level)

    def compare(
        self,
        a: Hashable | None = None,
        b: Hashable | None = None,
        level: float = 0.95,
        subgroups: bool = False,
    ) -> pd.DataFrame:
        tables = [one.compare(a, b, level, subgroups) for one in self.parts]
        return tables[0] if tables[0].empty else self._pooled(tables, level)

    def decision_curve(
        self,
        thresholds: Sequence[float] | Array | None = None,
        level: float = 0.95,
        learners: str | list[str] | None = None,
    ) -> pd.DataFrame:
        first = self.parts[0].decision_curve(thresholds, level, learners)
        used = first["threshold"].unique()
        others = [one.decision_curve(used, level, learners) for one in self.parts[1:]]
        return self._pooled([first, *others], level)

    def calibration(
        self, level: float = 0.95, learners: str | list[str] | None = None
    ) -> pd.DataFrame:
        """Not all of these intervals are symmetric, so each side is pooled with its own width."""
        tables = [one.calibration(level, learners) for one in self.parts]
        names = ["estimate", "ci_low", "ci_high"]
        numbers, rows = np.stack([own[names] for own in tables], axis=-1), []
        for row, own in zip(tables[0].to_dict("records"), numbers, strict=True):
            is_ratio, df = row["statistic"] == "observed_expected", self._df(row)
            estimates, *ends = np.log(own) if is_ratio else own
            low, high = (
                rubins_rules(estimates, (end - estimates) / critical_value(level, df), df)
                for end in ends
            )
            reaches = [0, *(critical_value(level, one.df) * one.se for one in (low, high))]
            found = high.estimate + np.multiply(reaches, [0, -1, 1])
            found = np.exp(found) if is_ratio else found
            found = np.maximum(found, 0) if row["statistic"] == "mean_error" else found
            rows.append(
                row | dict(zip(names, found, strict=True)) | {"df": high.df, "fmi": high.fmi}
            )
        return pd.DataFrame(rows)
