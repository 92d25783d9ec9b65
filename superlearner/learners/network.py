"""A small neural network, trained by scikit-learn."""

from dataclasses import dataclass

import numpy as np
from sklearn.neural_network import MLPClassifier, MLPRegressor

from superlearner.data.arrays import Array
from superlearner.learners.additive import Additive
from superlearner.learners.base import EncodedLearner
from superlearner.learners.encoded_fold import EncodedFold, Link, SelectedColumns
from superlearner.learners.kernel import Space, relevance
from superlearner.learners.progress import step

_LAYERS = (64, 64)
_BATCHES = 16  # In a pass over the rows, unless that makes them very small or large.
_STAGES = 16
_RAMPED_COLUMNS = 12


@dataclass(frozen=True)
class Inputs:
    """Standardised columns, then for some a ramp between each pair of their ``quantiles``."""

    space: Space
    ramped: Array
    quantiles: Array  # (ramped columns, ramps + 1, 1)

    def of(self, X: Array) -> Array:
        rise = X[self.ramped][:, None] - self.quantiles[:, :-1]
        ramps = np.clip(rise / (np.diff(self.quantiles, axis=1) + 1e-6), 0, 1)
        return np.vstack([self.space.locate(X), ramps.reshape(-1, X.shape[1])]).T


@dataclass
class Layers:
    link: Link
    inputs: Inputs
    weights: list[Array]
    biases: list[Array]

    def means(self, X: Array) -> Array:
        values = self.inputs.of(X)
        for weights, biases in zip(self.weights[:-1], self.biases, strict=False):
            values = np.maximum(values @ weights + biases, 0)
        return self.link.mean(values @ self.weights[-1] + self.biases[-1])[None]


class Network(EncodedLearner):
    """Two layers of 64 rectified units, with their weights averaged over the later steps.

    Parameters
    ----------
    penalty : float
        The precision of each weight's normal prior.
    ramps : int
        Also give it the leading columns cut into this many pieces, to learn sharp bends.
    effort : float
        Multiplies the 500 to 2,000 steps, which grow with the rows.
    log : bool
        Fit a positive, skewed outcome on the log scale.
    max_columns : int, optional
        As for :class:`Linear`.
    """

    is_averaged = True

    def __init__(
        self,
        penalty: float = 8.0,
        ramps: int = 4,
        effort: float = 1.0,
        log: bool = False,
        max_columns: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.ramps = ramps
        self.effort = effort
        self.log = log
        self.max_columns = max_columns

    @property
    def is_local(self) -> bool:
        return True

    def _inputs(self, selected: SelectedColumns) -> tuple[Array, ...]:
        return (selected.linear, selected.compact)

    def _used(self, fold: EncodedFold, selected: SelectedColumns) -> Array:
        return np.union1d(selected.linear, selected.compact)

    def _fit(self, fold: EncodedFold, selected: SelectedColumns) -> Layers:
        inputs, stress = _inputs_for(fold, selected, self.ramps)
        # scikit-learn takes squared error for the likelihood of noise with variance one.
        noise = 1.0
        if fold.link.kind in ("continuous", "count"):
            noise = Additive().fitted(fold, selected).last.dispersion
        fold = fold.thinned(50_000)
        values = inputs.of(fold.X)
        centre = fold.weight @ values / fold.size
        steps = int(self.effort * np.clip(15 * fold.rows**0.5, 500, 2000))
        values = ((values - centre) * stress).astype(np.float32)
        weights, biases = _train(fold, values, self.penalty * noise, steps)
        weights[0] = weights[0] * stress[:, None]
        biases[0] = biases[0] - centre @ weights[0]
        return Layers(fold.link, inputs, weights, biases)


def _inputs_for(fold: EncodedFold, selected: SelectedColumns, ramps: int) -> tuple[Inputs, Array]:
    """The inputs, and a scale for each: the less boosting uses its column, the smaller."""
    columns, source = selected.linear, fold.encoder.source
    gains = np.bincount(source[selected.compact], relevance(fold, selected), source.max() + 1)
    stress = (gains[source[columns]] / (gains.max() or 1) + 0.003) ** 0.25
    leading = np.argsort(-stress, kind="stable")
    leading = leading[fold.distinct[columns[leading]] > ramps][: _RAMPED_COLUMNS if ramps else 0]
    places = np.linspace(0, fold.ordered.shape[1] - 1, ramps + 1).astype(np.intp)
    quantiles = fold.ordered[columns[leading]][:, places, None]
    inputs = Inputs(Space.of(fold, columns), columns[leading], quantiles)
    return inputs, np.r_[stress, np.repeat(stress[leading], ramps)]


def _train(
    fold: EncodedFold, values: Array, penalty: float, steps: int
) -> tuple[list[Array], list[Array]]:
    batch = min(int(np.clip(fold.rows / _BATCHES, 64, 512)), fold.rows)
    weight, kind = (fold.weight * (fold.rows / fold.size)).astype(np.float32), fold.link.kind
    settings = {
        "hidden_layer_sizes": _LAYERS,
        "alpha": penalty * batch / fold.size,  # It is applied to each batch.
        "batch_size": batch,
        "learning_rate_init": 0.008,
        # An integer would give every stage the same order.
        "random_state": np.random.RandomState(fold.seed),
    }
    if kind in ("continuous", "count"):
        network = MLPRegressor("poisson" if kind == "count" else "squared_error", **settings)
        y, classes = fold.y[:, 0].astype(np.float32), {}
    else:
        network = MLPClassifier(**settings)
        y = fold.y.argmax(axis=1) if kind == "multiclass" else fold.y[:, 0].astype(np.intp)
        classes = {"classes": np.arange(max(fold.y.shape[1], 2))}
    rng, later, drawn = fold.rng(), [], max(steps // _STAGES, 1) * batch
    for stage in range(_STAGES):
        rows = np.resize(rng.permutation(fold.rows), drawn)
        network.partial_fit(values[rows], y[rows], sample_weight=weight[rows], **classes)
        step()
        if 2 * stage >= _STAGES:
            later.append([part.copy() for part in (*network.coefs_, *network.intercepts_)])
    averaged = [np.mean(part, axis=0) for part in zip(*later, strict=True)]
    return averaged[: len(network.coefs_)], averaged[len(network.coefs_) :]
