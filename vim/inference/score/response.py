"""The outcome as the score test sees it: its link, its variance and its independent units."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit, logit, softmax

from superlearner.engine import Array, Units

_LEAST_PROBABILITY = 1e-4
_LEAST_TIME = 0.1  # As a share of the horizon.


@dataclass(frozen=True)
class Response:
    """The outcome, a column per output; ``kind`` says how its variance follows its mean.

    A "time" is a restricted one, which lies between zero and ``top``. ``sampling`` is the part of
    the ``weight`` that does not make a row more precise, as exposure does. ``totals`` sums rows
    within independent units, unless each row is one.
    """

    y: Array
    weight: Array
    sampling: Array
    kind: str
    totals: sparse.csr_array | None
    survey: Units | None
    is_rate: bool
    top: float = 1.0

    def link(self, mean: Array) -> Array:
        if self.kind == "continuous":
            return mean
        if self.kind == "count":
            return np.log(
                np.maximum(mean, _LEAST_PROBABILITY * np.average(self.y[:, 0], weights=self.weight))
            )
        share = np.clip(mean / self.top, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        return np.log(share) if self.kind == "multiclass" else logit(share)

    def mean(self, link: Array) -> Array:
        if self.kind == "continuous":
            return link
        if self.kind == "count":
            return np.exp(np.minimum(link, np.log(2 * self.y.max())))
        return softmax(link, axis=1) if self.kind == "multiclass" else self.top * expit(link)

    def slope(self, mean: Array) -> Array:
        """How fast the mean moves with its link. Of several classes, the mean over them."""
        if self.kind == "continuous":
            return np.ones(len(mean))
        if self.kind == "count":
            return np.exp(self.link(mean))[:, 0]
        share = mean / self.top
        return self.top * np.maximum(share * (1 - share), _LEAST_PROBABILITY).mean(axis=1)

    def information(self, mean: Array) -> Array:
        """What a row tells of its link, up to a factor: the slope squared over the variance.

        For a time, that is about its chance of an event, as in a Cox model.
        """
        if self.kind == "time":
            return self.slope(mean) / np.maximum(mean[:, 0], _LEAST_TIME * self.top)
        return self.slope(mean)

    def shifted(self, mean: Array, shift: Array) -> Array:
        """The mean, moved by about ``shift`` times its slope."""
        if self.kind == "count":
            return np.maximum(mean * (1 + shift), 0)
        outputs = mean.shape[1]
        return self.mean(self.link(mean) + shift * (1 - (outputs > 1) / outputs))

    def products(self, directions: Array, residuals: Array) -> Array:
        """Each unit's sum of each direction times each residual."""
        terms = (directions[:, :, None] * residuals[:, None]).reshape(len(directions), -1)
        return terms if self.totals is None else self.totals @ terms
