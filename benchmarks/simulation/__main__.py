"""python -m benchmarks.simulation TOPIC [--cells 'proxy-*'] [--replicates 200] [--report]"""

from fnmatch import fnmatch
from importlib import import_module
from pathlib import Path

import click
import pandas as pd

from benchmarks.simulation.runner import REPLICATES, run, stored, summarise


@click.command()
@click.argument("topic")
@click.option("--cells", "patterns", multiple=True, default=["*"], help="Such as '2a-*'.")
@click.option("--replicates", default=200, help="How many each cell should have in all.")
@click.option("--folder", type=click.Path(path_type=Path), default=REPLICATES)
@click.option("--report", is_flag=True, help="Run nothing; write the topic's table to results/.")
def main(topic: str, patterns: list[str], replicates: int, folder: Path, report: bool) -> None:
    """Run the cells of a TOPIC, continuing from the replicates already stored."""
    known = import_module(f"benchmarks.simulation.{topic}").CELLS
    cells = [cell for cell in known if any(fnmatch(cell.name, pattern) for pattern in patterns)]
    if not cells:
        raise click.UsageError(f"No cell matches. Choose from {', '.join(c.name for c in known)}.")
    for cell in () if report else cells:
        run(cell, range(replicates), folder / topic)
    table = summarise(stored(cells, folder / topic))
    if report:
        path = REPLICATES.parent / "results" / f"simulation_{topic}.csv"
        if path.exists():  # Cells that were not run here keep their published rows.
            both = pd.concat([table, pd.read_csv(path)])
            table = both.drop_duplicates(["design", "n", "quantity", "method"])
        table.to_csv(path, index=False, float_format="%.4g")
    click.echo(table.round(3).to_string(index=False))


main()
