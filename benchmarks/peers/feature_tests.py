"""Print the CPU seconds that hidimstat and pycomets take to test every feature of a CSV file."""

import json
import sys
import time

import numpy as np
import pandas as pd
from hidimstat import CFICV, LOCOCV
from pycomets.pcm import PCM
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

table = pd.read_csv(sys.argv[1])
y, X = table.pop("y").to_numpy(), table.to_numpy()


def projected_covariance() -> None:
    for column in range(X.shape[1]):
        PCM().test(y, X[:, [column]], np.delete(X, column, axis=1), show_summary=False)


tests = {
    "permutation": lambda: CFICV(HistGradientBoostingRegressor(), KFold(5)).fit_importance(X, y),
    "loco": lambda: LOCOCV(HistGradientBoostingRegressor(), KFold(5)).fit_importance(X, y),
    "projected_covariance": projected_covariance,
}
seconds = {}
with threadpool_limits(1):
    for name, test in tests.items():
        started = time.process_time()
        test()
        seconds[name] = time.process_time() - started
print(json.dumps(seconds))
