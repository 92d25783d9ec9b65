"""Time group importance on the VRC01 data against R's vimp, in CPU seconds on one thread.

    python -m benchmarks.vrc01 --data FOLDER [--rscript Rscript]

The data are not distributed with this project. The folder holds vrc01.csv (the ``vrc01`` data of
the R package vimp; Magaret et al., 2019) and vrc01_groups.json (group name: list of columns).
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

import pandas as pd
from sklearn.ensemble import RandomForestClassifier

from benchmarks.measuring import ONE_THREAD, peak_megabytes, record, timed
from vim import importance

# vimp 2.3.6 with SL.mean, SL.glmnet, SL.ranger and SL.xgboost, five folds, sample splitting and
# the full fit reused (AUC 0.902). The forest, timed beside it, carries that to other machines.
VIMP_SECONDS = 843.0
FOREST_SECONDS = 0.56
# Nearly all of vimp's time is CV.SuperLearner: once in full, and once without each of 13 groups.
R_CALLS = 14

FILES = ("vrc01.csv", "vrc01_groups.json")


def load(folder: Path) -> tuple[pd.DataFrame, pd.Series, dict[str, list[str]]]:
    """Return the features, the outcome and the feature groups."""
    table = pd.read_csv(folder / FILES[0])
    outcomes = [column for column in table.columns if column.startswith(("ic50.", "ic80."))]
    groups = json.loads((folder / FILES[1]).read_text())
    return table.drop(columns=["seqname", *outcomes]), table["ic50.censored"], groups


def time_ours(
    X: pd.DataFrame, y: pd.Series, groups: dict[str, list[str]] | None
) -> tuple[pd.DataFrame, float]:
    """Return our importance table and its seconds."""
    return timed(lambda: importance(X, y, features=groups, n_jobs=1).to_frame())


def time_forest(X: pd.DataFrame, y: pd.Series) -> float:
    """Return the median seconds of five fits of the forest that calibrates this machine."""
    forests = [RandomForestClassifier(500, random_state=seed) for seed in range(5)]
    return median(timed(partial(forest.fit, X, y))[1] for forest in forests)


def time_r(X: pd.DataFrame, y: pd.Series, rscript: str) -> float:
    """Return the seconds of one call of CV.SuperLearner."""
    script = Path(__file__).parent / "peers" / "cv_superlearner.R"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        pd.concat([X, y.rename("target")], axis="columns").to_csv(path, index=False)
        output = subprocess.check_output([rscript, script, path], env=os.environ | ONE_THREAD)
    return float(output.split()[-1])


def main() -> None:
    """Run the command."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--data", type=Path, default=os.environ.get("VRC01_DATA"), help="default: $VRC01_DATA")
    add("--rscript", help="an Rscript that has SuperLearner, to time CV.SuperLearner as well")
    add("--singles", action="store_true", help="also leave out each of the 832 features alone")
    options = parser.parse_args()
    if options.data is None or not all((options.data / name).is_file() for name in FILES):
        sys.exit(
            "The VRC01 data were not found; they are not distributed with this project. "
            f"Set --data or VRC01_DATA to a folder that holds {' and '.join(FILES)}."
        )
    if options.rscript and shutil.which(options.rscript) is None:
        parser.error(f"cannot run {options.rscript}; give --rscript the path of Rscript")
    X, y, groups = load(options.data)
    print(f"{len(X)} rows, {X.shape[1]} features, {len(groups)} groups")

    frame, seconds = time_ours(X, y, groups)  # First, so that the peak memory is ours alone.
    print(frame.sort_values("estimate", ascending=False).round(4).to_string(index=False))
    figures = {"seconds": seconds, "mb": peak_megabytes(), "auc": float(frame["full"].iloc[0])}
    figures["forest_seconds"] = forest = time_forest(X, y)
    figures["times_faster_than_vimp"] = VIMP_SECONDS * forest / FOREST_SECONDS / seconds
    if options.rscript:
        figures["times_faster_than_r_here"] = R_CALLS * time_r(X, y, options.rscript) / seconds
    if options.singles:
        figures["singles_over_groups"] = time_ours(X, y, None)[1] / seconds
    record("vrc01", "groups", figures)


if __name__ == "__main__":
    main()
