"""Fit scikit-survival's models to stored splits, and score them beside ours by its own metric.

benchmarks.survival runs this file with a Python that has scikit-survival, as:
python sksurv_curves.py FOLDER. It prints each model's integrated Brier score as JSON.
"""

import json
import sys
from pathlib import Path

import numpy as np
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import integrated_brier_score

outcomes, held_out = [], {"ours": [], "cox": [], "forest": []}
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
    outcomes.append(y[test])
    for name, values in curves.items():
        held_out[name].append(values)
# Pooled, since a small fold's own follow-up may not span the times.
pooled = np.concatenate(outcomes)
scores = {k: integrated_brier_score(y, pooled, np.vstack(v), times) for k, v in held_out.items()}
print(json.dumps(scores))
