"""The ways of weighting learners, by name."""

from collections.abc import Sequence

import numpy as np

from superlearner.data.arrays import Array, listed
from superlearner.data.inputs import Features, Values
from superlearner.data.outcome import BINARY, CONTINUOUS, Family
from superlearner.data.rows import RowReader
from superlearner.weights.base import CLIP, LeastSquares, NonNegativeLeastSquares, Stack, Weighting
from superlearner.weights.curves import CurveBrier
from superlearner.weights.likelihoods import Logit, LogLoss, Poisson
from superlearner.weights.rank_loss import RankLoss


class Discrete(Weighting):
    """All the weight on the learner with the least loss."""

    name = "discrete"

    def losses(self, y: Array, prediction: Array) -> Array:
        return make_weighting(None, self.family, self.clip).losses(y, prediction)

    def solve(self, stacks: Sequence[Stack]) -> Array:
        return self.best(stacks)


_CLASSES = ("binary", "multiclass")
_METHODS: dict[str, tuple[type[Weighting], tuple[str, ...]]] = {
    "least_squares": (LeastSquares, ("continuous", "count", *_CLASSES)),
    "nnls": (NonNegativeLeastSquares, ("continuous", "count", *_CLASSES)),
    "log_loss": (LogLoss, _CLASSES),
    "logit": (Logit, _CLASSES),
    "auc": (RankLoss, ("binary",)),
    "poisson": (Poisson, ("count",)),
    "discrete": (Discrete, ("continuous", "count", *_CLASSES)),
}
DEFAULT_METHODS = {
    "continuous": "least_squares",
    "count": "poisson",
    "binary": "log_loss",
    "multiclass": "log_loss",
}


def make_weighting(name: str | None, family: Family, clip: float = CLIP) -> Weighting:
    """The named method, or the family's default for None."""
    if family.grid is not None:
        if name not in (None, "brier", "discrete"):
            raise ValueError(
                f"method={name!r} does not suit a censored outcome. Use 'brier' or 'discrete'."
            )
        return CurveBrier(family, discrete=name == "discrete")
    suitable = [known for known, (_, kinds) in _METHODS.items() if family.kind in kinds]
    name = DEFAULT_METHODS[family.kind] if name is None else name
    if name not in suitable:
        raise ValueError(
            f"method={name!r} does not suit a {family.kind} outcome. Use {listed(suitable, 9)}."
        )
    return _METHODS[name][0](family, clip)


def ensemble_weights(
    Z: Features,
    y: Values,
    method: str = "least_squares",
    sample_weight: Values | None = None,
    clip: float = CLIP,
) -> Array:
    """Find the best convex combination of out-of-fold predictions.

    Parameters
    ----------
    Z : array of shape (n_samples, n_learners) or (n_samples, n_learners, n_classes)
        Each learner's predictions; probabilities for classes.
    y : array of shape (n_samples,)
        Outcomes; classes are coded from 0.
    method : {"least_squares", "log_loss", "logit", "auc", "nnls", "poisson", "discrete"}
        ``"discrete"`` compares squared errors, or log-losses when ``Z`` has a class axis.
    sample_weight : array of shape (n_samples,), optional
    clip : float
        Likelihood methods keep probabilities within ``[clip, 1 - clip]``.

    Returns
    -------
    ndarray of shape (n_learners,)
        Non-negative weights that sum to one.

    Examples
    --------
    >>> ensemble_weights([[0, 4], [2, 6]], [1, 3]).round(2)
    array([0.75, 0.25])

    References
    ----------
    van der Laan, Polley and Hubbard (2007). Super Learner. Statistical Applications in Genetics
    and Molecular Biology 6, 25.
    """
    labelled, Z = RowReader.like(0, Z, y, sample_weight), np.asarray(Z, float)
    if Z.ndim not in (2, 3) or 0 in Z.shape or not np.isfinite(Z).all():
        raise ValueError(
            "Z must hold finite predictions, with a row per sample and a column per learner. "
            "Drop the learners that have gaps."
        )
    if not 0 < clip < 0.5:
        raise ValueError(f"clip must be above 0 and below 0.5, not {clip!r}.")
    rows = RowReader(len(Z), labelled.index)
    y, weight = rows.numbers(y, "y"), rows.weights(sample_weight)
    if Z.ndim == 3:
        family = Family("multiclass", Z.shape[2])
    elif method == "poisson":
        family = Family("count")
        if min(y.min(), Z.min()) < 0:
            raise ValueError("method='poisson' needs y and Z from 0 up. Use 'least_squares'.")
    else:
        family = BINARY if method in ("log_loss", "logit", "auc") else CONTINUOUS
    if family.has_classes and not np.isin(y, np.arange(family.n_classes)).all():
        raise ValueError(f"method={method!r} needs y coded 0 to {family.n_classes - 1}. Recode it.")
    if method in ("log_loss", "logit") and (Z.min() < 0 or Z.max() > 1):
        raise ValueError(f"method={method!r} needs probabilities in Z. Use 'least_squares'.")
    stack = Stack(Z.reshape(*Z.shape[:2], -1), y, weight)
    return make_weighting(method, family, clip).solve([stack])[0]
