"""The unit of work that an inference is given."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from superlearner.engine import Array, StackingProblem, Target
from vim.estimands.questions import Question
from vim.inference.sums import RunningContrasts
from vim.inputs.draws import Draws
from vim.inputs.study import Period


@dataclass
class CrossFit:
    """One target, in one period, on one draw of the folds. ``rows`` are those that it scores."""

    question: Question
    draws: Draws
    draw: int
    period: Period
    target: Target
    problem: StackingProblem
    rows: Array
    running: list[RunningContrasts] = field(default_factory=list)

    @property
    def is_spare(self) -> bool:
        return self.draw >= self.draws.planned

    def on_halves(
        self, problem: StackingProblem, folds: Iterable[int] | None = None
    ) -> StackingProblem:
        """A problem on these ``folds``, by default all, with each training on half of its rows."""
        halves = self.draws.halvings[self.draw]
        return replace(
            problem, training_rows=halves if folds is None else [halves[k] for k in folds]
        )
