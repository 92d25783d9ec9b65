"""Compare the presets with single models on simulated shapes, by test loss.

    python -m benchmarks.simple_models [--rows 400] [--seeds 100 101 102] [--shapes dense trend]

Each figure is a preset's mean loss over the seeds, as a multiple of the single model's.
"""

import argparse
from typing import Any

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from benchmarks.ensembles import OURS, dense_encoder, fit_here, our_model
from benchmarks.measuring import record
from benchmarks.shapes import SHAPES, sample
from benchmarks.tables import Kind

SINGLE = ("regression", "lasso", "forest", "boosting")


def single_model(name: str, kind: Kind) -> Any:
    """Unpenalised regression, a cross-validated lasso, or scikit-learn's trees as they come."""
    if kind == "regression":
        models = (
            linear_model.LinearRegression(),
            linear_model.LassoCV(max_iter=3000),
            ensemble.RandomForestRegressor(max_features=1 / 3, random_state=0),
            ensemble.HistGradientBoostingRegressor(random_state=0),
        )
    else:
        lasso = linear_model.LogisticRegression(l1_ratio=1, solver="saga", tol=1e-3, random_state=0)
        models = (
            linear_model.LogisticRegression(alpha=0, solver="newton-cholesky"),
            GridSearchCV(lasso, {"C": np.logspace(-2, 2, 9)}, scoring="neg_log_loss"),
            ensemble.RandomForestClassifier(random_state=0),
            ensemble.HistGradientBoostingClassifier(random_state=0),
        )
    return make_pipeline(dense_encoder(), models[SINGLE.index(name)])


def loss(contender: str, shape: str, rows: int, seed: int) -> float:
    """Mean squared error, or log-loss, on new rows."""
    (X, y), (new, truth) = sample(shape, rows, seed)
    kind: Kind = "regression" if y.dtype.kind == "f" else "multiclass"
    model = (our_model if contender in OURS else single_model)(contender, kind)
    score = mean_squared_error if kind == "regression" else log_loss
    return float(score(truth, fit_here(model, X, y, new, kind)["prediction"]))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rows", type=int, default=400)
    parser.add_argument("--seeds", type=int, nargs="+", default=[100, 101, 102])
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    options = parser.parse_args()
    ratios = {}
    for shape in options.shapes:
        mean = {
            one: np.mean([loss(one, shape, options.rows, seed) for seed in options.seeds])
            for one in OURS + SINGLE
        }
        pairs = [(preset, "regression") for preset in OURS] + [("default", s) for s in SINGLE[1:]]
        ratios[shape] = {f"{ours}/{peer}": float(mean[ours] / mean[peer]) for ours, peer in pairs}
        record("simple_models", f"{shape}, {options.rows} rows", ratios[shape])
    print(pd.DataFrame(ratios).T.agg(["median", "max"]).round(3).to_string())


if __name__ == "__main__":
    main()
