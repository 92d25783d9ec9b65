"""The arguments that every analysis takes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any, Self

import numpy as np

from superlearner import SuperLearnerSurvival
from superlearner.engine import Nuisance, SuperLearner
from vim.inputs.two_phase import TwoPhase

_MOST_REPEATS = 1000


@dataclass(frozen=True, kw_only=True)
class Options:
    """The arguments that every analysis takes; :func:`vim.importance` describes them."""

    measure: Any = None
    learner: Any = None
    clusters: Any = None
    sample_weight: Any = None
    strata: Any = None
    exposure: Any = None
    sampling: TwoPhase | None = None
    by: Any = None
    landmark: float | None = None
    event_learner: Any = None
    censoring_learner: Any = None
    cv: Any = 5
    repeats: int | str = "auto"
    inference: Any = "guarded"
    n_jobs: int | None = -1
    random_state: Any = 0
    cache: Any = None
    outcome_type: str | None = None
    positive: Any = None
    categorical: Any = None

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Self:
        """Those that a function was called with."""
        return cls(
            **{one.name: arguments[one.name] for one in fields(cls) if one.name in arguments}
        )

    def __post_init__(self) -> None:
        if not isinstance(self.sampling, TwoPhase | None):
            raise TypeError("sampling must be a vim.TwoPhase, such as vim.TwoPhase(observed).")
        if isinstance(self.cv, Iterator):  # The folds may be drawn more than once.
            object.__setattr__(self, "cv", list(self.cv))
        repeats = self.repeats
        if repeats != "auto" and not (
            isinstance(repeats, Integral) and 1 <= int(repeats) <= _MOST_REPEATS
        ):
            raise ValueError(
                f"repeats must be 'auto' or from 1 to {_MOST_REPEATS}, not {repeats!r}."
            )
        # An ensemble's own settings hold wherever the analysis has none.
        for name in ("random_state", "n_jobs", "cache") if self._ensembles else ():
            if getattr(self, name) == getattr(Options, name):
                object.__setattr__(self, name, getattr(self._ensembles[0], name))

    @property
    def _ensembles(self) -> list[SuperLearner]:
        given = (self.learner, self.event_learner, self.censoring_learner)
        return [one for one in given if isinstance(one, SuperLearner)]

    @property
    def categorical_columns(self) -> list[Any]:
        """Those of the analysis and of its ensembles."""
        given: list[Any] = [self.categorical, *(one.categorical for one in self._ensembles)]
        lists = [[own] if np.isscalar(own) else own for own in given if own is not None]
        return [column for own in lists for column in own]

    @property
    def nuisance(self) -> Nuisance:
        """A survival ensemble as ``learner`` names the learners of both curves."""
        event, censoring, learner = self.event_learner, self.censoring_learner, self.learner
        if isinstance(learner, SuperLearnerSurvival):
            event = learner if event is None else event
            censoring = learner.censoring_learners if censoring is None else censoring
            learner = None
        learner = "default" if learner is None else learner
        return Nuisance(event, censoring, learner, undoes_truncation=True)
