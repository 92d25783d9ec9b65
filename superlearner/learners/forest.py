"""A random forest, on xgboost."""

from dataclasses import dataclass

import numpy as np

from superlearner.data.arrays import Array
from superlearner.learners.base import EncodedLearner
from superlearner.learners.encoded_fold import EncodedFold, Link, SelectedColumns
from superlearner.learners.trees import Trees, binned, new_booster


@dataclass
class AveragedTrees:
    link: Link
    mean: Array
    trees: Trees
    shrinkage: float

    def means(self, X: Array) -> Array:
        start = np.tile(self.mean, (X.shape[1], 1))
        means = start + self.trees.added(X, len(self.mean), (1,))[0]
        if self.link.kind == "continuous":
            return means[None]
        # A unanimous forest is still not certain.
        means = np.clip(means, 0, None if self.link.kind == "count" else 1) + self.shrinkage * start
        total = (
            means.sum(axis=1, keepdims=True)
            if self.link.kind == "multiclass"
            else 1 + self.shrinkage
        )
        return (means / total)[None]


@dataclass
class SharpenedTrees(AveragedTrees):
    def means(self, X: Array) -> Array:
        plain = super().means(X)
        doubled = self.link.mean(2 * self.link.of(plain) - self.link.of(self.mean))
        return np.concatenate([doubled, plain])


def _usual_trees(fold: EncodedFold, selected: SelectedColumns) -> float:
    """More columns need more trees. Indicators are quick to split on, and a forest's strength."""
    per_column = np.where(fold.distinct[selected.compact] > 2, 1 / 12, 1 / 4)
    return float(np.clip(per_column.sum(), 12, 120))


class Forest(EncodedLearner):
    """A random forest of regression trees; for classes, on their indicators.

    Parameters
    ----------
    trees : int, optional
        By default 12 to 120, growing with the columns: on narrow tables boosting is the better buy.
    max_columns : int, optional
        As for :class:`Linear`.
    sharpen : bool
        For classes, add a candidate whose logits stray twice as far from the mean. Among many
        useless columns a forest ranks well but is too timid, which a mixture of the two mends.
    """

    sharpen = False  # Early stored learners lack this setting.

    def __init__(
        self, trees: int | None = None, max_columns: int | None = None, sharpen: bool = False
    ) -> None:
        self.trees = trees
        self.max_columns = max_columns
        self.sharpen = sharpen

    @property
    def is_local(self) -> bool:
        return True

    def candidates(self, name: str) -> list[str]:
        return [f"{name}_sharp", name] if self.sharpen else [name]

    def _fit(self, fold: EncodedFold, selected: SelectedColumns) -> AveragedTrees:
        fold = fold.thinned(20_000)
        width, outputs = len(selected.compact), fold.y.shape[1]
        matrix = binned(fold, selected.compact)
        start = np.tile(fold.mean, (fold.rows, 1))
        matrix.set_info(label=fold.y, weight=fold.weight, base_margin=start)
        # A bootstrap's share of the rows; more where drawing the columns makes trees differ enough.
        drawn = 0.632 if width < 100 else 0.8
        trees = self.trees or int(_usual_trees(fold, selected) / outputs**0.25)
        booster = new_booster(
            fold,
            matrix,
            objective="reg:squarederror",
            base_score=0.0,
            eta=1.0,
            num_parallel_tree=trees,
            max_depth=24,  # Rare indicators peel off a few rows at a time.
            min_child_weight=max(2, fold.size / 200),
            reg_lambda=0,
            subsample=drawn if fold.rows > fold.size / 2 else 1.0,
            # Drawn once for each level of a tree: as accurate as for each node, and quicker.
            colsample_bylevel=float(np.clip(1.5 / width**0.5, 0.05, 0.7)),
        )
        booster.update(matrix, 0)
        is_classes = fold.link.kind in ("binary", "multiclass")
        model = SharpenedTrees if self.sharpen and is_classes else AveragedTrees
        shrinkage = 2 / fold.size + 1 / trees
        return model(fold.link, fold.mean, Trees(fold, selected.compact, booster), shrinkage)

    def _inputs(self, selected: SelectedColumns) -> tuple[Array, ...]:
        return (selected.compact,)

    def _used(self, fold: EncodedFold, selected: SelectedColumns) -> Array:
        return self.fitted(fold, selected).trees.used
