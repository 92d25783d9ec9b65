"""The independent units, over which the rows' contributions to an estimate are summed."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from superlearner.data.arrays import Array
from superlearner.data.design import stratum_of_units
from superlearner.measures.estimate import Estimate
from superlearner.measures.intervals import inflation


@dataclass(frozen=True)
class Units:
    """``codes`` has each row's unit, of ``count``. In a survey, ``strata`` has each unit's."""

    codes: Array
    count: int
    df: float
    strata: Array | None = None

    @classmethod
    def of(cls, codes: Array, df: float, strata: Array | None = None) -> Self:
        """From each row's unit and any stratum."""
        own = None if strata is None else stratum_of_units(strata, codes)
        return cls(codes, int(codes.max()) + 1, df, own)

    def among(self, rows: Array) -> Self:
        """Those of some rows. The other units still count, with nothing to contribute."""
        return replace(self, codes=self.codes[rows])

    def totals(self, values: Array) -> Array:
        return np.bincount(self.codes, values, self.count)

    def centred(self, totals: Array) -> Array:
        """A survey's totals, less their stratum's mean; a lone unit's is left as it is.

        They are scaled so that, with the usual ``inflation``, a stratum of n has n / (n - 1).
        """
        if self.strata is None:
            return totals
        sizes = np.bincount(self.strata)[self.strata]
        means = np.bincount(self.strata, totals)[self.strata] / sizes * (sizes > 1)
        return (totals - means) * np.sqrt(sizes / np.maximum(sizes - 1, 1)) / inflation(self.df)

    def summed(self, estimate: Estimate) -> Estimate:
        """An estimate with a contribution from each row, as one from each unit."""
        return replace(estimate, contributions=self.centred(self.totals(estimate.contributions)))
