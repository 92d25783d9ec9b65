"""Running one analysis on each imputed table of a file."""

from collections.abc import Callable
from typing import Any

import vim
from vim.cli.inputs import Inputs
from vim.cli.messages import say


def analyse_each(inputs: Inputs, analyse: Callable[[Inputs], Any]) -> Any:
    """The pooled result, or that of the only table."""
    first, *others = tables = inputs.imputations()
    if not others:
        return analyse(first)
    results = []
    for number, table in enumerate(tables, 1):
        say(f"Imputation {number} of {len(tables)}.")
        results.append(analyse(table))
        if number > 1:  # So that tables which cannot be pooled stop the run at once.
            vim.pool([results[0], results[-1]])
    return vim.pool(results)
