"""Fit scikit-survival's models to stored splits, and score them beside ours by its own metric.

benchmarks.survival runs this file with a Python that has scikit-survival, as:
python sksurv_curves.py FOLDER. It prints each model's mean integrated Brier score as JSON.
"""

import json
import sys
from pathlib import Path

import numpy as np
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import integrated_brier_score

scores = {"ours": [], "cox": [], "forest": []}
for path in sorted(Path(sys.argv[1]).glob("*.npz")):
    split = np.load(path)
    X, y, train, test, times = (split[name] for name in ("X", "y", "train", "test", "times"))
    curves = {"ours": split["ours"]}
    # The slight penalty only keeps collinear indicators from stopping the fit.
    peers = {
        "cox": CoxPHSurvivalAnalysis(alpha=1e-2),
        "forest": RandomSurvivalForest(100, min_samples_leaf=15, random_state=0),
    }
    for name, model in peers.items():
        values = model.fit(X[train], y[train]).predict_survival_function(X[test], return_array=True)
        curves[name] = values[:, np.searchsorted(model.unique_times_, times, "right") - 1]
    for name, values in curves.items():
        scores[name].append(integrated_brier_score(y, y[test], values, times))
print(json.dumps({name: float(np.mean(values)) for name, values in scores.items()}))
