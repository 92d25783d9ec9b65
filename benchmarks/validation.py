"""python -m benchmarks.validation [--rscript PATH]: validate's time, beside riskRegression's Score.

Each assesses and compares two models by AUC and Brier score, with standard errors. Censoring is
modelled from no feature ("marginal"), or from five by Cox models or by our default library. For
those two, Score uses a Cox model with its conservative variance: the exact one needs over 24 GB.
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
from benchmarks.measuring import ONE_THREAD, peak_megabytes, record, seconds, timed
from superlearner.survival import Cox, KaplanMeier

FEATURES = [f"x{j}" for j in range(5)]
LEARNERS = {"marginal": KaplanMeier(), "cox": Cox(0.0), "default": None}


def cohort(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 5)), columns=FEATURES)
    rate = np.exp(frame.to_numpy() @ [0.7, 0.5, -0.4, 0, 0] - 1)
    time, end = rng.exponential(1 / rate), rng.exponential(np.exp(1 - 0.3 * frame["x0"]))
    outcomes = {"time": np.minimum(time, end), "event": 1 * (time < end), "y": 1 * (time < 1)}
    return frame.assign(a=-np.expm1(-rate), b=expit(frame["x0"] - 1), **outcomes)


def ours(frame: pd.DataFrame, kind: str) -> tuple[float, float]:
    """The seconds for the comparison, and then for the calibration statistics."""
    X, y, options = None if kind in ("binary", "marginal") else frame[FEATURES], frame["y"], {}
    if kind != "binary":
        y = superlearner.censored(frame["time"], frame["event"])
        options = dict.fromkeys(["event_learner", "censoring_learner"], LEARNERS[kind])
        options |= {"horizon": 1, "covariates": X}

    def work() -> superlearner.Benchmark:
        models = {name: frame[name] for name in "ab"}
        result = superlearner.validate(models, X, y, ["auc", "brier"], n_jobs=1, **options)
        result.to_frame(), result.compare()
        return result

    result, taken = timed(work)
    return taken, seconds(result.calibration)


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
    for kind in ("binary", *LEARNERS):
        ours(frame[:500], kind)  # Warms up.
        own, calibration = np.median([ours(frame, kind) for _ in range(3)], axis=0)
        tenth, whole = (sum(ours(cohort(rows), kind)) for rows in (10**5, 10**6))
        score = peer.get(kind, peer["cox"])
        figures = {"seconds": own, "Score": score, "times_faster": score / own}
        figures |= {"calibration": calibration, "million": whole, "growth": whole / tenth}
        figures["megabytes"] = peak_megabytes()
        record("validation", kind, figures)


if __name__ == "__main__":
    main()
