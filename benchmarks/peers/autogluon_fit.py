"""Fit AutoGluon's default preset on one CPU; ``benchmarks.ensembles`` runs this file.

Usage: ``python autogluon_fit.py FOLDER KIND``. Reads train.csv and test.csv from the folder and
writes result.json. It has an interpreter of its own, as AutoGluon pins its dependencies.
"""

import importlib
import json
import os
import sys
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import pandas as pd
from autogluon.tabular import TabularPredictor


def cpu_seconds() -> float:
    """Return the CPU time of this process and its finished children."""
    return sum(os.times()[:4])


def main(folder: Path, kind: str) -> None:
    """Fit, predict and write the result."""
    # AutoGluon imports these while fitting, and imports are not to be timed.
    for module in ("lightgbm", "catboost", "xgboost", "torch._dynamo", "fastai.tabular.all"):
        with suppress(ImportError):
            importlib.import_module(module)
    train, test = pd.read_csv(folder / "train.csv"), pd.read_csv(folder / "test.csv")
    regression = kind == "regression"

    start = cpu_seconds()
    predictor = TabularPredictor(
        label="target",
        problem_type=kind,
        eval_metric="mean_squared_error" if regression else "log_loss",
        path=str(folder / "models"),
        verbosity=1,
    ).fit(train, num_cpus=1, num_gpus=0)
    if regression:
        prediction = predictor.predict(test)
    else:
        prediction = predictor.predict_proba(test).sort_index(axis="columns")
    seconds = cpu_seconds() - start
    if not regression:  # Single precision leaves the sums slightly off one.
        prediction = prediction.astype(float)
        prediction = prediction.div(prediction.sum(axis="columns"), axis="index")

    result = {
        "prediction": prediction.to_numpy().tolist(),
        "seconds": seconds,
        "models": " ".join(predictor.model_names()),
        "versions": f"autogluon.tabular {version('autogluon.tabular')}",
    }
    (folder / "result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
