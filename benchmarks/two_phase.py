"""The precision and the cost of two-phase analyses.

    python -m benchmarks.two_phase precision
    python -m benchmarks.two_phase cost

Each command updates its part of results/two_phase.json.
"""

import warnings
from functools import partial

import click
import numpy as np

import vim
from benchmarks.measuring import record, seconds
from benchmarks.simulation.two_phase import DESIGNS


@click.group(help=__doc__)
def main() -> None:
    warnings.simplefilter("ignore", UserWarning)


def _estimates(name: str, rng: np.random.Generator) -> dict[str, float]:
    """One data set's importance of x1, from the best predictions so that only sampling matters."""
    n, design = DESIGNS[name]
    X, y, _, chance, _ = design(rng, n)
    observed = rng.random(n) < chance
    reduced = (0.5 if name == "stratified" else 0.8) * X[:, 1]
    run = partial(
        vim.importance_from_predictions, y, X[:, 0] + reduced, reduced, inference="paired"
    )
    auxiliaries = {
        "outcome only": None,
        "20 noise variables": rng.normal(size=(n, 20)),
        "proxy and x2": np.column_stack([X[:, 0] + 0.4 * rng.normal(size=n), X[:, 1]]),
    }
    results = {"weighting": run(sample_weight=observed / chance)} | {
        label: run(sampling=vim.TwoPhase(observed, chance, auxiliary=auxiliary))
        for label, auxiliary in auxiliaries.items()
    }
    return {label: result.contrasts[0].difference.value for label, result in results.items()}


@main.command()
@click.option("--replicates", default=400)
def precision(replicates: int) -> None:
    """Standard deviations with augmentation, relative to plain weighting, with bootstrap errors."""
    rng = np.random.default_rng(0)
    for name in DESIGNS:
        runs = [_estimates(name, rng) for _ in range(replicates)]
        values = np.array([list(run.values()) for run in runs])
        spreads = values[rng.integers(replicates, size=(1000, replicates))].std(axis=1)
        ratios, errors = values.std(axis=0) / values[:, 0].std(), (spreads / spreads[:, :1]).std(0)
        for label, ratio, error in list(zip(runs[0], ratios, errors, strict=True))[1:]:
            figures = {"ratio": ratio, "error": error, "replicates": replicates}
            record("two_phase", f"precision, {name}, {label}", figures)


@main.command()
def cost() -> None:
    """CPU time for five of ten features, relative to an ordinary analysis of the observed rows."""
    rng = np.random.default_rng(0)
    for name, n in (("cases100", 3000), ("cases100", 30_000), ("stratified", 10_000)):
        X, y, strata, chance, _ = DESIGNS[name][1](rng, n)
        X, observed = np.column_stack([X, rng.normal(size=(n, 7))]), rng.random(n) < chance
        X[~observed, 0] = np.nan
        run = partial(vim.importance, features=[0, 1, 2, 3, 4], n_jobs=1)
        works = [
            partial(run, X[observed], y[observed]),
            partial(run, X, y, sampling=vim.TwoPhase(observed, strata=strata)),
            partial(run, X, y, sampling=vim.TwoPhase(observed)),
        ]
        # Taken in turns, so that a busy spell slows all three alike.
        times = np.median([[seconds(work) for work in works] for _ in range(3)], axis=0)
        figures = {
            "ordinary seconds": times[0],
            "strata": times[1] / times[0],
            "fitted": times[2] / times[0],
        }
        record("two_phase", f"cost, {name}, {observed.sum()} of {n} rows", figures)


if __name__ == "__main__":
    main()
