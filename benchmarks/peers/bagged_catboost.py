"""CatBoost in eight bagged folds, each of which stops early on its own validation rows."""

from typing import Any, Self

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from sklearn.model_selection import KFold, StratifiedKFold

from benchmarks.tables import Kind

SETTINGS = {
    "iterations": 10_000,
    "learning_rate": 0.05,
    "early_stopping_rounds": 100,
    "thread_count": 1,
    "random_seed": 0,
    "verbose": False,
    "allow_writing_files": False,
}


class BaggedCatBoost:
    def __init__(self, kind: Kind) -> None:
        self.is_regression = kind == "regression"

    def fit(self, X: pd.DataFrame, y: pd.Series) -> Self:
        self.text = list(X.select_dtypes(exclude="number"))
        X = self._without_text_gaps(X)
        booster = CatBoostRegressor if self.is_regression else CatBoostClassifier
        folds = (KFold if self.is_regression else StratifiedKFold)(8, shuffle=True, random_state=0)
        self.models = [
            booster(cat_features=self.text, **SETTINGS).fit(
                X.iloc[train], y.iloc[train], eval_set=(X.iloc[test], y.iloc[test])
            )
            for train, test in folds.split(X, y)
        ]
        return self

    def _without_text_gaps(self, X: pd.DataFrame) -> pd.DataFrame:
        return X.assign(**{name: X[name].astype(object).map(str) for name in self.text})

    def _averaged(self, method: str, X: pd.DataFrame) -> Any:
        X = self._without_text_gaps(X)
        return np.mean([getattr(model, method)(X) for model in self.models], axis=0)

    def predict(self, X: pd.DataFrame) -> Any:
        return self._averaged("predict", X)

    def predict_proba(self, X: pd.DataFrame) -> Any:
        return self._averaged("predict_proba", X)
