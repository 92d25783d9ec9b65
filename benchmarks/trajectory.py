"""Time the full-size health-records example against histogram boosting, both on two cores.

    python -m benchmarks.trajectory

Run it on an idle machine: boosting's threads slow each other badly on a busy one.
It also checks that small risks stay calibrated, and writes results/trajectory.json.
"""

import time
from collections.abc import Callable
from typing import Any

import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from benchmarks.measuring import peak_megabytes, record
from examples.health_records import simulate, study

CORES, ALLOWED_FITS, TIMED_FITS = 2, 20, 3


def timed(work: Callable[[], Any]) -> tuple[Any, dict[str, float]]:
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    spent = {"seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}
    return result, {name: round(seconds, 2) for name, seconds in spent.items()}


def main() -> None:
    visits = simulate()
    result, ours = timed(lambda: study(visits, CORES))
    ours["megabytes"] = round(peak_megabytes())  # Tables this large use threads, not processes.

    X = visits[["month", "age", "sex", "prior_self_harm", "PHQi9"]]
    boosting = HistGradientBoostingClassifier(early_stopping=False)
    with threadpool_limits(CORES):
        fits = [timed(lambda: boosting.fit(X, visits["attempt"]))[1] for _ in range(TIMED_FITS)]
    allowed = {name: round(ALLOWED_FITS * min(fit[name] for fit in fits), 2) for name in fits[0]}

    visits["predicted"] = result.predictions.iloc[:, -1]
    bands = pd.cut(visits["risk"], [0, 0.0015, 0.003, 0.01, 0.03, 1]).astype(str)
    calibration = visits.groupby(bands)[["risk", "predicted", "attempt"]].mean().round(5)
    record("trajectory", "ours", ours)
    record("trajectory", f"{ALLOWED_FITS} boosting fits", allowed)
    record("trajectory", "by true risk", calibration.to_dict("index"))


if __name__ == "__main__":
    main()
