"""The one contrast, ``full - reduced``, and sums of contrasts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri, fdtrc
from scipy.stats import chi2, f

from superlearner.engine import Array, critical_value, rubins_rules
from superlearner.measures import Estimate

_NORMAL_DF = 1e6


class Margins(NamedTuple):
    """An estimate, its standard error, and the allowance for bias at each end.

    A positive lower limit is also multiplied by ``shrinkage``, which leaves the test of zero alone.
    With two ``tails``, a one-sided p-value is doubled, so that it agrees with the lower limit.
    ``unlearned`` is the part of ``above`` that raises the score test's upper limit too. A pooled
    row has degrees of freedom of its own, and a fraction of missing information.
    """

    estimate: float
    se: float
    below: float = 0.0
    above: float = 0.0
    shrinkage: float = 1.0
    tails: int = 1
    unlearned: float = 0.0
    df: float = np.nan
    fmi: float = np.nan

    @classmethod
    def pooled(cls, parts: Sequence[Margins], df: float) -> Margins:
        """From those of several imputed tables. Allowances for bias are averaged."""
        columns = np.array(parts).T
        mean = cls(*columns.mean(axis=1).tolist())
        found = rubins_rules(columns[0], columns[1], df)
        return mean._replace(tails=parts[0].tails, **found._asdict())

    def degrees(self, usual: float) -> float:
        return usual if np.isnan(self.df) else self.df

    def limits(self, critical: float) -> tuple[float, float]:
        low = self.estimate - critical * self.se - self.below
        return min(low, low * self.shrinkage), self.estimate + critical * self.se + self.above


class Evidence(NamedTuple):
    """One part of the score test: a chi-square's root, given one part in ``tries`` of the level.

    ``allowance`` is for its bias, and ``unit`` is the importance that each unit of its square
    implies. With finite ``df``, the square over its dimensions is referred to F. ``spread`` is
    the root's standard deviation where the effect is real.
    """

    direction: str
    statistic: float
    allowance: float
    dimensions: int
    tries: float
    unit: float
    df: float = np.inf
    spread: float = 1.0

    @classmethod
    def pooled(cls, parts: Sequence[Evidence], count: int) -> Evidence:
        """From ``count`` imputed tables, by the rule of Li, Meng, Raghunathan and Rubin (1991).

        A table that has no part found nothing in this direction.
        """
        first, roots = (
            parts[0],
            np.r_[[one.statistic for one in parts], [0.0] * (count - len(parts))],
        )
        increase = (1 + 1 / count) * float(roots.var(ddof=1))
        excess = np.mean(roots**2) - first.dimensions * increase * (count + 1) / (count - 1)
        df = first.dimensions ** (-3 / count) * (count - 1) * (1 + 1 / max(increase, 1e-9)) ** 2
        return first._replace(
            statistic=float(max(excess, 1e-12) / (1 + increase)) ** 0.5,
            allowance=sum(one.allowance for one in parts) / count / (1 + increase) ** 0.5,
            unit=float(np.mean([one.unit for one in parts])) * (1 + increase),
            spread=float((np.mean([one.spread**2 for one in parts]) + increase) / (1 + increase))
            ** 0.5,
            df=df if df < _NORMAL_DF else np.inf,
        )

    def _tail(self, root: float) -> float:
        k = self.dimensions
        return float(chdtrc(k, root**2) if np.isinf(self.df) else fdtrc(k, self.df, root**2 / k))

    def _critical(self, error: float) -> float:
        k = self.dimensions
        return float(chdtri(k, error) if np.isinf(self.df) else k * f.isf(error, k, self.df)) ** 0.5

    @property
    def disowned(self) -> float:
        """The share of the apparent importance that the allowance puts down to bias."""
        return 1 - max(1 - self.allowance / self.statistic, 0) ** 2

    @property
    def surprise(self) -> float:
        """Orders directions as their p-values would without the allowance."""
        return -np.log(self.tries) - float(chi2.logsf(self.statistic**2, self.dimensions))

    def p_value(self, margin: float = 0.0) -> float:
        root = self.statistic - self.allowance - (max(margin, 0) / self.unit) ** 0.5
        return min(self.tries * self._tail(max(root, 0)), 1)

    def limits(self, error: float) -> tuple[float, float]:
        """The least and the most importance along this direction, at an ``error`` rate."""
        low = self.statistic - self.allowance - self._critical(error / self.tries)
        # The largest chi-square of many useless directions is this large.
        chance = self.dimensions - 1 + 2 * np.log(max(self.tries / 10, 1)) * (self.dimensions == 1)
        high = max(self.statistic**2 - chance * self.spread**2, 0) ** 0.5
        high += critical_value(1 - error, np.inf) * self.spread
        return self.unit * max(low, 0) ** 2, self.unit * high**2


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
    split : Margins, optional
        Those of the difference with each side scored on its own half of the units.
    bounds : (float, float)
        The range that the difference can have.
    imputed : tuple of Contrast
        If it is pooled, that of each imputed table. Sums and comparisons are made in each.
    """

    full: Estimate
    reduced: Estimate | None
    least_se: float = 0.0
    two_sided: bool = False
    gains: Contrast | None = None
    margins: Margins | None = None
    evidence: tuple[Evidence, ...] = ()
    regret: float | None = None
    split: Margins | None = None
    bounds: tuple[float, float] = (-np.inf, np.inf)
    imputed: tuple[Contrast, ...] = ()

    @property
    def difference(self) -> Estimate:
        return self.full if self.reduced is None else self.full - self.reduced

    def side(self, name: str) -> Contrast:
        """The predictiveness of "full" or "reduced" alone."""
        if self.reduced is None:
            return self
        gains, imputed = self.gains and self.gains.side(name), (c.side(name) for c in self.imputed)
        return Contrast(getattr(self, name), None, gains=gains, imputed=tuple(imputed))


def _total(estimates: Sequence[Estimate], coefficients: Sequence[float] | Array) -> Estimate:
    terms = [e if c == 1 else c * e for e, c in zip(estimates, coefficients, strict=True)]
    return sum(terms[1:], terms[0])


def _bounds(
    contrasts: Sequence[Contrast], coefficients: Sequence[float] | Array
) -> tuple[float, float]:
    pairs = zip(contrasts, coefficients, strict=True)
    ends = [sorted(c * end for end in one.bounds) for one, c in pairs if c] or [[0.0, 0.0]]
    return float(sum(low for low, _ in ends)), float(sum(high for _, high in ends))


def combination(
    contrasts: Sequence[Contrast], coefficients: Sequence[float] | Array, two_sided: bool = False
) -> Contrast:
    """A weighted sum of contrasts, side by side."""
    reduced = [contrast.reduced for contrast in contrasts if contrast.reduced is not None]
    gains = [contrast.gains for contrast in contrasts if contrast.gains is not None]
    by_table = zip(*(contrast.imputed for contrast in contrasts), strict=True)
    return Contrast(
        _total([contrast.full for contrast in contrasts], coefficients),
        _total(reduced, coefficients) if reduced else None,
        float(np.linalg.norm(np.multiply([c.least_se for c in contrasts], coefficients))),
        two_sided or any(contrast.two_sided for contrast in contrasts),
        combination(gains, coefficients) if gains else None,
        bounds=_bounds(contrasts, coefficients),
        imputed=tuple(combination(own, coefficients, two_sided) for own in by_table),
    )


def comparison(first: Contrast, second: Contrast) -> Contrast:
    """``first - second``, with sides that still have the variance of a predictiveness."""
    middle, half = (first.full + second.full) / 2, (first.difference - second.difference) / 2
    least_se = float(np.hypot(first.least_se, second.least_se))
    gains = first.gains and second.gains and comparison(first.gains, second.gains)
    imputed = tuple(map(comparison, first.imputed, second.imputed, strict=True))
    return Contrast(middle + half, middle - half, least_se, True, gains, imputed=imputed)
