"""The types of the public functions' arguments."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.model_selection import BaseCrossValidator

Features: TypeAlias = pd.DataFrame | ArrayLike | sparse.sparray | sparse.spmatrix
Values: TypeAlias = pd.Series | ArrayLike  # One for each row.
ColumnNames: TypeAlias = Hashable | Iterable[Hashable]
ColumnGroups: TypeAlias = ColumnNames | Mapping[Hashable, ColumnNames]
Folds: TypeAlias = int | BaseCrossValidator | Iterable[tuple[ArrayLike, ArrayLike]]
Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None
Learners: TypeAlias = (
    str
    | BaseEstimator
    | Sequence[BaseEstimator | tuple[str, BaseEstimator]]
    | Mapping[str, BaseEstimator]
)
