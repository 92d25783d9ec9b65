"""python -m benchmarks.real_effects [TABLE ...]: regression's clearest effects, under ten seeds."""

import warnings
from pathlib import Path

import click
import numpy as np
import pandas as pd
from scipy import stats
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss

import vim
from benchmarks.measuring import RESULTS, commit
from benchmarks.simulation.runner import REPLICATES
from benchmarks.tables import load

# The held-out tables of 300 to 3,000 rows whose outcome is a number or has two classes.
TABLES = "schools cars carseats body used_cars rice saratoga wages dengue mortgages personality"
CLEAR = 0.001


def regression_p_values(X: pd.DataFrame, y: pd.Series) -> pd.Series:
    """Each column's likelihood-ratio test in a linear or logistic regression on them all."""
    blocks = {
        name: pd.get_dummies(column, drop_first=True, dummy_na=column.hasnans, dtype=float)
        if not pd.api.types.is_numeric_dtype(column)
        else ((column.astype(float) - column.mean()) / column.std()).fillna(0)
        for name, column in X.items()
    }

    def deviance_and_rank(left_out: object) -> tuple[float, int]:
        design = np.column_stack([one for name, one in blocks.items() if name != left_out])
        rank = int(np.linalg.matrix_rank(design - design.mean(axis=0)))
        if y.dtype == float:
            residuals = y - LinearRegression().fit(design, y).predict(design)
            return (len(y) - X.shape[1]) * np.log(residuals @ residuals), rank
        model = LogisticRegression(alpha=1e-4, solver="newton-cholesky").fit(design, y)
        return 2 * log_loss(y, model.predict_proba(design), normalize=False), rank

    full = deviance_and_rank(None)
    excess, fewer = (np.array([deviance_and_rank(name) for name in blocks]) - full).T
    return pd.Series(stats.chi2.sf(excess, np.maximum(-fewer, 1)), X.columns)


def over_seeds(name: str, seeds: int, folder: Path) -> pd.DataFrame:
    X, y, _ = load(name)
    regression, tables = regression_p_values(X, y), []
    features = list(regression.index[regression < CLEAR])
    for seed in range(seeds):
        path = folder / f"{name}-{seed}.csv"
        if not path.exists():
            result = vim.importance(X, y, features, n_jobs=1, random_state=seed)
            result.to_frame(details=True).assign(commit=commit()).to_csv(path, index=False)
        tables.append(pd.read_csv(path).eval("width = ci_high - ci_low"))
    rows = pd.concat(tables).groupby("feature", sort=False)
    width = rows["width"].mean()
    return pd.DataFrame(
        {
            "table": name,
            "regression_p": regression[features],
            "largest_p": rows["p_value"].max(),
            "seeds_found": rows["p_value"].agg(lambda p: (p < 0.05).sum()),
            "largest_p_no_allowance": rows["p_no_allowance"].max(),
            "estimate": rows["estimate"].mean(),
            "low_spread": rows["ci_low"].std() / width,
            "high_spread": rows["ci_high"].std() / width,
            "commit": rows["commit"].first(),
        }
    ).reset_index(names="feature")


@click.command()
@click.argument("tables", nargs=-1)
@click.option("--seeds", default=10)
@click.option("--folder", type=click.Path(path_type=Path), default=REPLICATES / "real_effects")
def main(tables: tuple[str, ...], seeds: int, folder: Path) -> None:
    """A stopped run continues where it was. Only a run of all the tables is recorded."""
    warnings.simplefilter("ignore", UserWarning)
    folder.mkdir(parents=True, exist_ok=True)
    table = pd.concat([over_seeds(name, seeds, folder) for name in tables or TABLES.split()])
    if not tables:
        table.to_csv(RESULTS / "real_effects.csv", index=False, float_format="%.3g")
    click.echo(table.to_string(index=False, float_format="%.2g"))


if __name__ == "__main__":
    main()
