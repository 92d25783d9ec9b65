"""Print the CPU seconds of hidimstat's cross-validated LOCO on a CSV file whose outcome is y."""

import json
import sys
import time

import pandas as pd
from hidimstat import LOCOCV
from sklearn import ensemble
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

X = pd.read_csv(sys.argv[1])
y = X.pop("y")
learners = {"ridge": Ridge(), "boosting": ensemble.HistGradientBoostingRegressor()}
stacked = [*learners.items(), ("forest", ensemble.RandomForestRegressor())]
seconds = {}
with threadpool_limits(1):
    LOCOCV(Ridge(), KFold(2)).fit_importance(X.to_numpy(), y.to_numpy())  # Warms up.
    for name, learner in (learners | {"stacking": ensemble.StackingRegressor(stacked)}).items():
        started = time.process_time()
        LOCOCV(learner, KFold(5)).fit_importance(X.to_numpy(), y.to_numpy())
        seconds[name] = time.process_time() - started
print(json.dumps(seconds))
