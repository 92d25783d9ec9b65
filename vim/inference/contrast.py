"""The one contrast, ``full - reduced``, and sums of contrasts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from superlearner.engine import Array
from superlearner.measures import Estimate

_MOVES = 6.0  # A score's bias, in units of its move, if errors fall like the root of the rows.


class Margins(NamedTuple):
    """An estimate, its standard error, and the allowance for bias at each end.

    A positive lower limit is also multiplied by ``shrinkage``, which leaves the test of zero alone.
    With two ``tails``, a one-sided p-value is doubled, so that it agrees with the lower limit.
    """

    estimate: float
    se: float
    below: float = 0.0
    above: float = 0.0
    shrinkage: float = 1.0
    tails: int = 1

    def limits(self, critical: float) -> tuple[float, float]:
        low = self.estimate - critical * self.se - self.below
        return min(low, low * self.shrinkage), self.estimate + critical * self.se + self.above


class Evidence(NamedTuple):
    """One part of the score test: a chi-square's root, tested at one part in ``tries`` of the level.

    ``move`` is its change on halving the training rows, and ``unit`` the importance that each unit
    of its square implies.
    """

    direction: str
    statistic: float
    move: float
    dimensions: int
    tries: float
    unit: float

    @property
    def guarded(self) -> float:
        return self.statistic - _MOVES * max(self.move, 0)


@dataclass(frozen=True)
class Contrast:
    """Two weighted sums of predictiveness. Without ``reduced``, it is predictiveness itself.

    Attributes
    ----------
    least_se : float
        Stands in where the reduced model is no better than chance and so has no variance.
    gains : Contrast, optional
        How each side, and each unit's contribution to it, exceeds that of any extra fits.
    margins : Margins, optional
        Those that it had when it was saved, which a later release must not change.
    evidence : tuple of Evidence
        The score test's, where it applies.
    regret : float, optional
        That of the full model of half the training rows, were the whole one right.
    split : Estimate, optional
        The difference with each side scored on its own half of the units.
    """

    full: Estimate
    reduced: Estimate | None
    least_se: float = 0.0
    two_sided: bool = False
    gains: "Contrast | None" = None
    margins: Margins | None = None
    evidence: tuple[Evidence, ...] = ()
    regret: float | None = None
    split: Estimate | None = None

    @property
    def difference(self) -> Estimate:
        return self.full if self.reduced is None else self.full - self.reduced

    def side(self, name: str) -> "Contrast":
        """The predictiveness of "full" or "reduced" alone."""
        if self.reduced is None:
            return self
        return Contrast(getattr(self, name), None, gains=self.gains and self.gains.side(name))


def _total(estimates: Sequence[Estimate], coefficients: Sequence[float] | Array) -> Estimate:
    terms = [e if c == 1 else c * e for e, c in zip(estimates, coefficients, strict=True)]
    return sum(terms[1:], terms[0])


def combination(
    contrasts: Sequence[Contrast], coefficients: Sequence[float] | Array, two_sided: bool = False
) -> Contrast:
    """A weighted sum of contrasts, side by side."""
    reduced = [contrast.reduced for contrast in contrasts if contrast.reduced is not None]
    gains = [contrast.gains for contrast in contrasts if contrast.gains is not None]
    return Contrast(
        _total([contrast.full for contrast in contrasts], coefficients),
        _total(reduced, coefficients) if reduced else None,
        float(np.linalg.norm(np.multiply([c.least_se for c in contrasts], coefficients))),
        two_sided or any(contrast.two_sided for contrast in contrasts),
        combination(gains, coefficients) if gains else None,
    )


def comparison(first: Contrast, second: Contrast) -> Contrast:
    """``first - second``, with sides that still have the variance of a predictiveness."""
    middle, half = (first.full + second.full) / 2, (first.difference - second.difference) / 2
    least_se = float(np.hypot(first.least_se, second.least_se))
    gains = first.gains and second.gains and comparison(first.gains, second.gains)
    return Contrast(middle + half, middle - half, least_se, two_sided=True, gains=gains)
