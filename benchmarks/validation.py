"""python -m benchmarks.validation [--rscript PATH]: validate's time, beside riskRegression's Score.

Each assesses and compares two models by AUC and Brier score with standard errors, and their
calibration. "censored" models the censoring from five features; "censored_marginal" from none.
"""

import json
import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import pandas as pd
from scipy.special import expit

import superlearner
from benchmarks.measuring import ONE_THREAD, peak_megabytes, record, seconds
from superlearner.survival import KaplanMeier

FEATURES = [f"x{j}" for j in range(5)]
KINDS = ("binary", "censored_marginal", "censored")


def cohort(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 5)), columns=FEATURES)
    rate = np.exp(frame.to_numpy() @ [0.7, 0.5, -0.4, 0, 0] - 1)
    time, end = rng.exponential(1 / rate), rng.exponential(np.exp(1 - 0.3 * frame["x0"]))
    outcomes = {"time": np.minimum(time, end), "event": 1 * (time < end), "y": 1 * (time < 1)}
    return frame.assign(a=-np.expm1(-rate), b=expit(frame["x0"] - 1), **outcomes)


def ours(frame: pd.DataFrame, kind: str) -> float:
    X, y, options = None, frame["y"], {}
    if kind != "binary":
        y, options = superlearner.censored(frame["time"], frame["event"]), {"horizon": 1}
    if kind == "censored":
        X = frame[FEATURES]
    if kind == "censored_marginal":
        options |= {"event_learner": KaplanMeier(), "censoring_learner": KaplanMeier()}

    def work() -> object:
        models = {name: frame[name] for name in "ab"}
        result = superlearner.validate(models, X, y, ["auc", "brier"], n_jobs=1, **options)
        return result.to_frame(), result.compare(), result.calibration()

    return seconds(work)


@click.command()
@click.option("--rscript", default="Rscript", help="An R that has riskRegression.")
def main(rscript: str) -> None:
    frame = cohort(20_000)
    with TemporaryDirectory() as folder:
        frame.to_csv(path := Path(folder) / "cohort.csv", index=False)
        script = Path(__file__).parent / "peers" / "riskregression_score.R"
        peer = json.loads(
            subprocess.check_output([rscript, script, path], env=os.environ | ONE_THREAD)
        )
    for kind in KINDS:
        ours(frame[:500], kind)  # Warms up.
        own, tenth, whole = (ours(one, kind) for one in (frame, cohort(10**5), cohort(10**6)))
        figures = {"seconds": own, "Score": peer[kind], "times_faster": peer[kind] / own}
        figures |= {"million": whole, "growth": whole / tenth, "megabytes": peak_megabytes()}
        record("validation", kind, figures)


if __name__ == "__main__":
    main()
