"""Fit hazardous's boosting to stored splits, and score it beside the others by its own metric.

benchmarks.competing runs this file with a Python that has hazardous, as:
python hazardous_curves.py FOLDER. It prints the scores and its CPU seconds as JSON.
"""

import json
import os
import sys
import time

import numpy as np
import pandas as pd
from hazardous import SurvivalBoost
from hazardous.metrics import integrated_brier_score_incidence

os.chdir(sys.argv[1])
data, times = pd.read_csv("cohort.csv"), pd.read_csv("times.csv")["time"].to_numpy()
X, y = data.filter(regex="^x"), pd.DataFrame({"event": data["cause"], "duration": data["time"]})
causes = range(1, y["event"].max() + 1)
rows, held_out, seconds = [], {"ours": [], "cox": [], "hazardous": []}, 0.0
for k, test in enumerate(pd.read_csv("folds.csv").to_numpy(bool).T):
    started = time.process_time()
    model = SurvivalBoost(show_progressbar=False, random_state=0).fit(X[~test], y[~test])
    held_out["hazardous"].append(model.predict_cumulative_incidence(X[test], times)[:, 1:])
    seconds += time.process_time() - started
    held_out["ours"].append(np.load(f"ours_{k}.npy"))
    held_out["cox"].append(np.stack([pd.read_csv(f"cox_{k}_{c}.csv") for c in causes], axis=1))
    rows.append(y[test])
# Pooled, since a small fold's own follow-up may not span the times.
pooled, figures = pd.concat(rows), {"hazardous seconds": seconds}
for name, parts in held_out.items():
    risks = np.vstack(parts).clip(0, 1)
    scores = [
        integrated_brier_score_incidence(y, pooled, risks[:, c - 1], times, event_of_interest=c)
        for c in causes
    ]
    figures[name] = float(np.mean(scores))
print(json.dumps(figures))
