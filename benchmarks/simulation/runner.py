"""Running cells resumably, and summarising their replicates."""

import json
import warnings
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measuring import commit

REPLICATES = Path(__file__).parents[1] / "replicates"


@dataclass(frozen=True)
class Cell:
    """One design at one size.

    ``analyse`` draws a data set and returns a row for each quantity and method, with the columns
    quantity, method, truth, estimate, se, ci_low, ci_high and p_value.
    """

    design: str
    n: int
    analyse: Callable[[np.random.Generator, int], pd.DataFrame]

    @property
    def name(self) -> str:
        return f"{self.design}-{self.n}"

    def replicate(self, number: int) -> pd.DataFrame:
        rng = np.random.default_rng([zlib.crc32(self.name.encode()), number])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            rows = self.analyse(rng, self.n)
        return rows.assign(design=self.design, n=self.n, replicate=number, commit=commit())


def finished(cell: Cell, folder: Path) -> dict[int, list[dict[str, object]]]:
    """The stored replicates. A line cut short by an interruption does not count."""
    path = folder / f"{cell.name}.jsonl"
    lines = path.read_text().splitlines() if path.exists() else []
    stored = [json.loads(line) for line in lines if line.endswith("}]")]
    return {rows[0]["replicate"]: rows for rows in stored}


def run(cell: Cell, numbers: range, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number in sorted(set(numbers) - set(finished(cell, folder))):
        line = cell.replicate(number).to_json(orient="records", double_precision=8)
        with (folder / f"{cell.name}.jsonl").open("a") as file:
            file.write(f"\n{line}")


def stored(cells: list[Cell], folder: Path) -> pd.DataFrame:
    return pd.DataFrame(
        row for cell in cells for rows in finished(cell, folder).values() for row in rows
    )


def summarise(rows: pd.DataFrame) -> pd.DataFrame:
    """Bias, width, coverage and rejection rate, the last two with their Monte Carlo errors."""
    rows = rows.astype(dict.fromkeys(["estimate", "se", "ci_low", "ci_high", "p_value"], float))
    rows = rows.assign(
        bias=rows["estimate"] - rows["truth"],
        width=rows["ci_high"] - rows["ci_low"],
        coverage=rows["truth"]
        .between(rows["ci_low"], rows["ci_high"])
        .where(rows["ci_low"].notna())
        .astype(float),
        rejection=(rows["p_value"] < 0.05).where(rows["p_value"].notna()).astype(float),
    )
    groups = rows.groupby(["design", "n", "quantity", "method"], sort=False)
    table = groups[["truth", "estimate", "bias", "se", "width", "coverage", "rejection"]].mean()
    table.insert(3, "sd", groups["estimate"].std())
    table["replicates"] = groups.size()
    table["commit"] = groups["commit"].agg(lambda own: " ".join(own.unique()))
    for rate in ("coverage", "rejection"):
        table[f"{rate}_error"] = np.sqrt(table[rate] * (1 - table[rate]) / table["replicates"])
    return table.reset_index()
