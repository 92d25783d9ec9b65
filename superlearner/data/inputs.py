"""The types of the public functions' arguments."""

from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.model_selection import BaseCrossValidator

type Features = pd.DataFrame | ArrayLike | sparse.sparray | sparse.spmatrix
type Values = pd.Series | ArrayLike  # One for each row.
type ColumnNames = Hashable | Iterable[Hashable]
type ColumnGroups = ColumnNames | Mapping[Hashable, ColumnNames]
type Folds = int | BaseCrossValidator | Iterable[tuple[ArrayLike, ArrayLike]]
type Seed = int | np.random.Generator | np.random.RandomState | None
type Learners = (
    str
    | BaseEstimator
    | Sequence[BaseEstimator | tuple[str, BaseEstimator]]
    | Mapping[str, BaseEstimator]
)
