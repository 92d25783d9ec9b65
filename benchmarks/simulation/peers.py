"""hidimstat's and pycomets' tests, on the very data sets of the topic ``power``.

Install both first. Each has its default settings; hidimstat is given gradient boosting.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from hidimstat import CFICV
from numpy.random import Generator
from pycomets.pcm import PCM
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import KFold

from benchmarks.simulation.power import DESIGNS, SIZES, Draw
from benchmarks.simulation.runner import Cell


def conditional_permutation(draw: Draw, column: int, rng: Generator) -> float:
    test = CFICV(
        HistGradientBoostingRegressor(),
        KFold(5),
        features_groups={"tested": [column]},
        random_state=int(rng.integers(2**31)),
    )
    test.fit_importance(draw.X, draw.y)
    return float(test.pvalues_[0])


def projected_covariance(draw: Draw, column: int, rng: Generator) -> float:
    test, rest = PCM(), np.delete(draw.X, column, axis=1)
    test.test(draw.y, draw.X[:, [column]], rest, rng=rng, show_summary=False)
    return float(test.pval)


def analyse(design: Callable[[Generator, int], Draw], rng: Generator, n: int) -> pd.DataFrame:
    draw, tests = design(rng, n), {"hidimstat": conditional_permutation}
    tests["pycomets"] = projected_covariance
    return pd.DataFrame(
        {"quantity": quantity, "truth": truth, "method": method}
        | {"p_value": np.nan_to_num(test(draw, column, rng), nan=1.0)}
        | dict.fromkeys(["estimate", "se", "ci_low", "ci_high"], np.nan)
        for quantity, (column, truth) in zip(draw.quantities, draw.truths.items(), strict=True)
        for method, test in tests.items()
    )


CELLS = [Cell(name, n, partial(analyse, design)) for name, design in DESIGNS.items() for n in SIZES]
