"""The guarded rule of results saved in formats 1 and 2, whose comparisons must not change."""

from superlearner.engine import inflation
from superlearner.measures import Estimate
from vim.inference.contrast import Contrast, Margins
from vim.inference.guarded import Guarded, row_variance

_FLOOR, _GAINS = 0.1, 1.25


class FirstGuard(Guarded):
    """It had no score test, and widened the limits for training noise rather than the error."""

    def _margins(self, contrast: Contrast, df: float) -> Margins:
        difference, full, reduced = contrast.difference, contrast.full, contrast.reduced
        gains = contrast.gains or Contrast(Estimate(0.0), Estimate(0.0))
        gain, variance = gains.difference, difference.variance
        below, above, noise, shrinkage = 0.0, _GAINS * max(gains.full.value, 0), 0.0, 1.0
        if reduced is not None and gains.reduced is not None:
            unpaired = row_variance(full) + row_variance(reduced)
            variance = max(variance + 2 * _FLOOR**2 * unpaired, contrast.least_se**2)
            below = _GAINS * max(-gain.value, 0)
            unlikeness = min(row_variance(difference) / unpaired, 1) if unpaired else 0.0
            noise = (unlikeness * row_variance(gain)) ** 0.5
            if difference.value > 0:
                shortfall = _GAINS * unlikeness * max(gains.reduced.value, 0)
                shrinkage = max(1 - (shortfall + noise) / difference.value, 0.5)
            above += noise + max(-difference.value, 0)
        if contrast.two_sided:
            below = above = _GAINS * abs(gain.value) + noise
            shrinkage = 1.0
        return Margins(difference.value, variance**0.5 * inflation(df), below, above, shrinkage)

    def sentences(self, contrasts: list[Contrast]) -> list[str]:
        return [
            one.replace("adds to the variance", "widens them further")
            for one in super().sentences(contrasts)
            if not one.startswith("A lower limit")
        ]
