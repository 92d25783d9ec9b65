"""Compare our presets with other ensembles, by test loss and CPU seconds on one thread.

    python -m benchmarks.ensembles --contenders default sklearn --tables tuning
    python -m benchmarks.ensembles --report

Each (table, contender, split) is saved as it finishes and skipped next time, unless ``--force``
is given. Several processes may run at once. The loss is mean squared error or log-loss.
"""

import argparse
import fcntl
import json
import os
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Any

import numpy as np
import pandas as pd
import sklearn
from sklearn import ensemble
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from benchmarks.measuring import ONE_THREAD, commit, timed
from benchmarks.tables import HALVES, TABLES, Kind, load, splits
from superlearner import SuperLearnerClassifier, SuperLearnerRegressor

HERE = Path(__file__).parent
RESULTS = HERE / "results" / "ensembles.json"
OURS = ("fast", "default", "thorough")
PEERS = ("catboost", "sklearn", "r_superlearner", "autogluon")

Record = dict[str, Any]
Results = dict[str, dict[str, dict[str, Record]]]  # By table, contender and split.


def by_type(numbers: Any, text: Any) -> ColumnTransformer:
    """Apply one transformer to the numeric columns, and then another to the rest."""
    return make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (text, make_column_selector(dtype_exclude="number")),
    )


def dense_encoder() -> ColumnTransformer:
    """Impute, flag gaps, scale and one-hot encode, for learners that need a complete matrix."""
    return by_type(
        make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler()),
        OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )


def sklearn_stack(X: pd.DataFrame, kind: Kind) -> Any:
    """Build scikit-learn's stack of a linear model, a forest and histogram boosting."""
    # Trees take gaps as they are. Ordinal codes make the forest much quicker than dummies would.
    codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    categories = list(range(X.select_dtypes("number").shape[1], X.shape[1])) or None
    if kind == "regression":
        stack, linear = ensemble.StackingRegressor, RidgeCV(np.logspace(-3, 3, 13))
        forest, boosting = ensemble.RandomForestRegressor, ensemble.HistGradientBoostingRegressor
    else:
        stack, linear = ensemble.StackingClassifier, LogisticRegression(max_iter=1000)
        forest, boosting = ensemble.RandomForestClassifier, ensemble.HistGradientBoostingClassifier
    booster = boosting(categorical_features=categories, random_state=0)
    return stack(
        [
            ("linear", make_pipeline(dense_encoder(), linear)),
            ("forest", make_pipeline(by_type("passthrough", codes), forest(random_state=0))),
            ("boosting", make_pipeline(by_type("passthrough", codes), booster)),
        ]
    )


def our_model(preset: str, kind: Kind) -> Any:
    estimator = SuperLearnerRegressor if kind == "regression" else SuperLearnerClassifier
    return estimator(learners=preset, n_jobs=1)


def fit_here(model: Any, X: pd.DataFrame, y: pd.Series, test: pd.DataFrame, kind: Kind) -> Record:
    """Fit and predict in this process."""
    method = "predict" if kind == "regression" else "predict_proba"
    prediction, seconds = timed(lambda: getattr(model.fit(X, y), method)(test))
    return {"prediction": prediction, "seconds": seconds}


def fit_outside(
    command: list[str], X: pd.DataFrame, y: pd.Series, test: pd.DataFrame, kind: Kind
) -> Record:
    """Hand the tables to a script in ``peers``, which times itself."""
    target = y.to_numpy() if kind == "regression" else pd.factorize(y, sort=True)[0]
    train = pd.concat([X, pd.Series(target, index=X.index, name="target")], axis="columns")
    with tempfile.TemporaryDirectory() as folder:
        train.to_csv(Path(folder, "train.csv"), index=False)
        test.to_csv(Path(folder, "test.csv"), index=False)
        subprocess.run([*command, folder, kind], env=os.environ | ONE_THREAD, check=True)
        record: Record = json.loads(Path(folder, "result.json").read_text())
    return record


def fit(
    contender: str,
    X: pd.DataFrame,
    y: pd.Series,
    test: pd.DataFrame,
    kind: Kind,
    options: argparse.Namespace,
) -> Record:
    """Return a contender's test predictions, its seconds, and whatever else it reports."""
    if contender in OURS:
        return fit_here(our_model(contender, kind), X, y, test, kind)
    if contender == "sklearn":
        record = fit_here(sklearn_stack(X, kind), X, y, test, kind)
        return record | {"versions": f"scikit-learn {sklearn.__version__}"}
    if contender == "catboost":
        from benchmarks.peers.bagged_catboost import BaggedCatBoost  # Only this needs it.

        record = fit_here(BaggedCatBoost(kind), X, y, test, kind)
        return record | {"versions": f"catboost {version('catboost')}"}
    if contender == "autogluon":
        command = [options.autogluon_python, str(HERE / "peers" / "autogluon_fit.py")]
        return fit_outside(command, X, y, test, kind)
    # SuperLearner refuses gaps. Encoding for it is left off its clock.
    encoder = dense_encoder().fit(X)
    X, test = (pd.DataFrame(encoder.transform(part)).add_prefix("x") for part in (X, test))
    command = [options.rscript, str(HERE / "peers" / "superlearner_fit.R")]
    return fit_outside(command, X, y, test, kind)


def read_results() -> Results:
    """Return everything saved so far."""
    return json.loads(RESULTS.read_text()) if RESULTS.exists() else {}


def save(table: str, contender: str, split: int, record: Record) -> None:
    """Add one record, losing none that another process adds meanwhile."""
    RESULTS.parent.mkdir(exist_ok=True)
    # Lock the folder, since the file is replaced whole so that readers never see half of it.
    lock = os.open(RESULTS.parent, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        results = read_results()
        results.setdefault(table, {}).setdefault(contender, {})[str(split)] = record
        draft = RESULTS.with_suffix(".tmp")
        draft.write_text(json.dumps(results, indent=1, sort_keys=True) + "\n")
        draft.replace(RESULTS)
    finally:
        os.close(lock)


def run(table: str, contender: str, options: argparse.Namespace) -> None:
    """Score one contender on the splits of one table that have no result yet."""
    X, y, kind = load(table)
    if contender == "r_superlearner" and kind == "multiclass":
        print(f"{table} {contender}: skipped, as it has no multiclass outcomes")
        return
    score = mean_squared_error if kind == "regression" else log_loss
    for split, (train, test) in enumerate(splits(y, kind)[: options.splits]):
        if not options.force and str(split) in read_results().get(table, {}).get(contender, {}):
            continue
        record = fit(contender, X.iloc[train], y.iloc[train], X.iloc[test], kind, options)
        loss = float(score(y.iloc[test], record.pop("prediction")))
        seconds = round(record["seconds"], 3)
        figures = {"loss": loss, "seconds": seconds, "commit": commit()}
        save(table, contender, split, record | figures)
        print(f"{table} {contender} split {split}: loss {loss:.5g}, {seconds:.2f} s", flush=True)


def comparison(results: Results, contender: str, peer: str) -> list[str]:
    """Return Markdown lines comparing two contenders on the splits that both have run."""
    rows = []
    for half in HALVES:
        ratios = []
        for name in table_names([half]):
            ours, theirs = (results.get(name, {}).get(key, {}) for key in (contender, peer))
            shared = ours.keys() & theirs.keys()
            if not shared:
                continue
            loss, peer_loss, seconds, peer_seconds = (
                fmean(side[split][field] for split in shared)
                for field in ("loss", "seconds")
                for side in (ours, theirs)
            )
            ratios.append((loss / peer_loss, peer_seconds / seconds))
            rows.append(
                f"| {name} | {len(shared)} | {loss:.4g} | {peer_loss:.4g} | {ratios[-1][0]:.3f} "
                f"| {seconds:.2f} | {peer_seconds:.2f} | {ratios[-1][1]:.2f} |"
            )
        for label, kept in (("", ratios), (", without our best", sorted(ratios)[1:])):
            if kept:
                ratio, speed = (geometric_mean(column) for column in zip(*kept, strict=True))
                rows.append(
                    f"| **{half}: geometric mean of {len(kept)}{label}** | | | | **{ratio:.3f}** "
                    f"| | | **{speed:.2f}** |"
                )
    header = [
        f"### {contender} against {peer}\n",
        "| Table | Splits | Loss | Peer's | Loss ratio | Seconds | Peer's | Times faster |",
        "|---|" + "--:|" * 7,
    ]
    return [*header, *rows, ""] if rows else []


def report(contenders: list[str]) -> str:
    """Compare each of the contenders with each peer, as Markdown."""
    results = read_results()
    pairs = [(contender, peer) for contender in contenders for peer in PEERS if peer != contender]
    lines = [line for pair in pairs for line in comparison(results, *pair)]
    return "\n".join(lines) or f"No results yet for {', '.join(contenders)} beside a peer."


def table_names(asked: list[str]) -> list[str]:
    """Expand the name of a half into its tables, keeping the order asked."""
    return [name for key in asked for name in HALVES.get(key, [key])]


def main() -> None:
    """Run the command."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--contenders", nargs="+", choices=OURS + PEERS, default=OURS, help="default: our presets")
    add("--tables", nargs="+", choices=[*HALVES, *TABLES], default=HALVES, help="default: all")
    add("--splits", type=int, choices=range(1, 6), help="run at most this many splits per table")
    add("--force", action="store_true", help="repeat runs that already have a result")
    add("--report", action="store_true", help="run nothing; compare the contenders with each peer")
    add("--rscript", default="Rscript", help="an Rscript that has SuperLearner")
    add("--autogluon-python", default=sys.executable, help="a Python that has autogluon.tabular")
    options = parser.parse_args()

    if options.report:
        print(report(options.contenders))
        return
    programs = {"r_superlearner": "--rscript", "autogluon": "--autogluon-python"}
    paths = {"r_superlearner": options.rscript, "autogluon": options.autogluon_python}
    for contender in programs.keys() & options.contenders:
        if shutil.which(paths[contender]) is None:
            parser.error(f"cannot run {paths[contender]}; give its path with {programs[contender]}")
    for table in table_names(options.tables):
        for contender in options.contenders:
            run(table, contender, options)


if __name__ == "__main__":
    main()
