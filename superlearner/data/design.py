"""Reading a sample's clusters and strata."""

from typing import Any

import numpy as np

from superlearner.data.arrays import Array
from superlearner.data.rows import RowReader


def read_design(clusters: Any, strata: Any, rows: RowReader) -> tuple[Array | None, Array | None]:
    """Codes of the clusters, whose labels may repeat from stratum to stratum, and of the strata."""
    codes = None if clusters is None else rows.codes(clusters, "clusters")
    if strata is None:
        return codes, None
    strata = rows.codes(strata, "strata")
    if codes is not None:
        codes = np.unique(strata * (codes.max() + 1) + codes, return_inverse=True)[1]
    if strata.max() == (rows.count - 1 if codes is None else codes.max()):
        noun = "row" if codes is None else "cluster"
        raise ValueError(
            f"Each of the {strata.max() + 1:,} strata has only one {noun}, so no variance can be "
            "estimated. Check that strata and clusters are not swapped, or merge strata in pairs."
        )
    return codes, strata


def stratum_of_units(strata: Array, units: Array) -> Array:
    found = np.zeros(units.max() + 1, np.intp)
    found[units] = strata
    return found


def design_notes(strata: Array | None, units: Array) -> list[str]:
    if strata is None:
        return []
    if not (lone := np.count_nonzero(np.bincount(stratum_of_units(strata, units)) == 1)):
        return []
    return [
        f"{lone:,} of the strata {'has' if lone == 1 else 'have'} only one sampling unit, which is "
        "compared with the overall mean instead. That is conservative."
    ]
