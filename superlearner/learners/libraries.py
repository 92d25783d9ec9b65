"""Libraries of named learners: presets, grids, screens, and reading what a caller passes."""

from collections.abc import Mapping, Sequence
from typing import Any

from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline

from superlearner.data.arrays import listed
from superlearner.data.inputs import Learners
from superlearner.learners.additive import Additive
from superlearner.learners.base import Learner, Mean
from superlearner.learners.boosting import Boosting
from superlearner.learners.dense import Dense
from superlearner.learners.forest import Forest
from superlearner.learners.guided import Guided
from superlearner.learners.kernel import Kernel
from superlearner.learners.linear import Linear
from superlearner.learners.network import Network
from superlearner.learners.outside.inspection import is_estimator
from superlearner.learners.outside.learner import Outside
from superlearner.learners.screeners import Screened, Screener

type Library = dict[str, Learner]
PRESETS = ("fast", "default", "thorough")


def smooth_library() -> Library:
    """The quick learners with which every preset begins."""
    return {"mean": Mean(), "linear": Linear(), "dense": Dense(), "additive": Additive()}


def library(preset: str = "default") -> Library:
    """The learners of a preset, by name, to look at or to extend.

    Each one sizes itself to the rows, columns and outcome that it is given.

    Parameters
    ----------
    preset : {"fast", "default", "thorough"}

    Returns
    -------
    dict of learners

    Notes
    -----
    Any scikit-learn estimator may join a library, and behaves as it would alone. A setting that
    cannot be honoured, such as a ``cv`` that lists rows, is an error that names it. It gets:

    Labels
        Your own, so ``class_weight`` can name them. xgboost gets them numbered in sorted order.
    Text and gaps
        Indicators, and the training mean with a flag, unless it reads categories or gaps itself.
        A pipeline with a ``ColumnTransformer`` sees the frame with its names.
    Columns
        If a setting names columns or positions, each keeps its place, and one that is left out is
        held constant. Otherwise it is dropped, so a position written into your own ``fit`` must be
        a setting too.
    A sparse table
        Dense up to 30 million cells, since boosters would take its zeros for gaps.
    Weights
        In a pipeline's last step, any step that requests them, and the members of a wrapper. One
        that takes none is named in a warning, and still judged with them.
    Groups
        In a search or ``cv`` of its own.
    Seeds
        From ``random_state``, wherever it, its splitter or its grid has none.
    Rows for early stopping
        An eighth of its training rows.

    Examples
    --------
    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> learners = library("fast") | {"neighbours": KNeighborsRegressor()}
    """
    if preset not in PRESETS:
        raise ValueError(f"There is no preset {preset!r}. Use {listed(PRESETS)}, or estimators.")
    smooth = smooth_library()
    if preset == "fast":
        return smooth | {"boosting": Boosting(effort=0.5, log=True)}
    if preset == "default":
        return smooth | {
            "boosted_additive": Boosting(start="additive"),
            "boosting": Boosting(log=True, engineer=True),
            "forest": Forest(sharpen=True),
            "kernel": Kernel(effort=1.5, log=True),
        }
    return smooth | {
        "boosted_additive": Boosting(start="additive", effort=1.5),
        "boosted_log_additive": Boosting(start="additive", effort=1.5, log=True),
        "boosting": Boosting(effort=2, log=True, engineer=True),
        "boosting_shallow": Boosting(depth=4, effort=2),
        "forest": Forest(sharpen=True),
        "kernel": Kernel(refinements=0, effort=3),
        "kernel_refined": Kernel(refinements=2, effort=2, log=True),
        "network": Network(log=True),
    }


def expand_grid(
    estimator: BaseEstimator,
    grid: Mapping[str, Sequence[Any]] | Sequence[Mapping[str, Sequence[Any]]],
    name: str | None = None,
) -> dict[str, Any]:
    """One named copy of an estimator for each combination of parameters.

    Parameters
    ----------
    estimator : estimator or built-in learner
    grid : dict of lists, or list of them
        As for scikit-learn's ``ParameterGrid``.
    name : str, optional
        By default the estimator's class.

    Returns
    -------
    dict of estimators

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> list(expand_grid(Ridge(), {"alpha": [1, 10]}))
    ['Ridge(alpha=1)', 'Ridge(alpha=10)']
    """
    learners: dict[str, Any] = {}
    for settings in ParameterGrid(grid):
        shown = ", ".join(f"{key}={value!r}" for key, value in settings.items())
        label = _unused(f"{name or _default_name(estimator)}({shown})", learners)
        # A grid's values may be estimators, which the candidates must not share.
        learners[label] = clone(estimator).set_params(**clone(settings, safe=False))
    return learners


def screen(screener: Screener, learners: Learners, name: str | None = None) -> Library:
    """Put learners behind a screener. Their names gain its name as a prefix.

    Parameters
    ----------
    screener : Screener
    learners : preset, estimator, list or dict
    name : str, optional
        By default the screener's class.

    Returns
    -------
    dict of learners

    Examples
    --------
    >>> from superlearner.learners import LassoScreener
    >>> list(screen(LassoScreener(), {"forest": Forest()}))
    ['lasso/forest']
    """
    if not isinstance(screener, Screener):
        raise TypeError(
            f"{screener!r} is not a screener. Put a scikit-learn selector in a Pipeline instead."
        )
    prefix = name or type(screener).__name__.removesuffix("Screener").lower()
    return {
        f"{prefix}/{label}": Screened(screener, learner)
        for label, learner in read_library(learners).items()
    }


def named_learners(learners: Any) -> list[tuple[Any, Any]]:
    """The (name, estimator) pairs of one estimator, a list of them or of pairs, or a dict."""
    if isinstance(learners, Mapping):
        return list(learners.items())
    pairs: dict[Any, Any] = {}
    for item in learners if isinstance(learners, Sequence) else [learners]:
        name, estimator = item if isinstance(item, tuple) else (_default_name(item), item)
        pairs[_unused(str(name), pairs)] = estimator
    return list(pairs.items())


def read_library(learners: Any) -> Library:
    """A preset's name, or anything that :func:`named_learners` takes."""
    if isinstance(learners, str):
        return library(learners)
    pairs = named_learners(learners)
    if not pairs:
        raise ValueError(f"learners is empty. Give estimators, or one of {listed(PRESETS)}.")
    found: Library = {}
    taken: list[str] = []
    for name, estimator in pairs:
        if not is_estimator(estimator):
            raise TypeError(
                f"The learner {estimator!r} is not an estimator. Pass an instance, like Ridge(); "
                "to extend a preset, use library('default') | {'name': estimator}."
            )
        learner = estimator if isinstance(estimator, Learner) else Outside(estimator)
        label = _unused(str(name), [*found, *taken])
        while set(learner.candidates(label)) & set(taken):
            label += "_"
        found[label] = learner
        taken += learner.candidates(label)
    return found


def with_guidance(learners: Library) -> Library:
    """For importance: where there is an additive model, reduced ones may learn from the full."""
    if any(isinstance(learner, Additive) for learner in learners.values()):
        return learners | {_unused("guided", candidate_names(learners)): Guided()}
    return learners


def candidate_names(learners: Library) -> list[str]:
    return [
        candidate for name, learner in learners.items() for candidate in learner.candidates(name)
    ]


def _default_name(estimator: Any) -> str:
    return (
        _default_name(estimator[-1])
        if isinstance(estimator, Pipeline)
        else type(estimator).__name__
    )


def _unused(name: str, taken: Any) -> str:
    label, copy = name, 1
    while label in taken:
        copy += 1
        label = f"{name}_{copy}"
    return label
