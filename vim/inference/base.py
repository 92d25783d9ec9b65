"""What a kind of inference is, and the two that need no extra fits."""

from typing import ClassVar

from superlearner.engine import StackingProblem, inflation
from vim.inference.contrast import Contrast, Margins
from vim.inference.cross_fit import CrossFit
from vim.inference.scoring import Scorer
from vim.inference.sums import RunningContrasts
from vim.inputs.study import Study

_CHOICE = 1.2  # Other rows would choose another panel, which adds to the error. From simulation.


class Inference:
    """It says which extra fits it needs, and turns the scores into margins and into words.

    Attributes
    ----------
    splits_sample : bool
        Whether each side is scored on its own half of the units.
    comparisons : str
        The kind of inference that compares two rows.
    """

    name: ClassVar[str]
    adjective: ClassVar[str]
    comparisons: ClassVar[str]
    has_test: ClassVar[bool] = True
    splits_sample: ClassVar[bool] = False

    def extra_fits(self, cross_fit: CrossFit) -> list[StackingProblem]:
        return []

    def sums(self, scorer: Scorer, cross_fit: CrossFit) -> RunningContrasts:
        """What gathers the scores of the fits, and of the extra ones."""
        return RunningContrasts(scorer, cross_fit.question)

    def gather_evidence(self, study: Study, cross_fits: list[CrossFit]) -> None:
        """Add to the sums any tests that need all the fits at once."""

    def draws_needed(self, sums: RunningContrasts) -> list[int]:
        """After one draw of the folds, how many would make each row's limits steady."""
        return [1] * len(sums.question.rows)

    def margins(self, contrast: Contrast, df: float) -> Margins:
        if contrast.imputed and not contrast.margins:
            return Margins.pooled([self.margins(one, df) for one in contrast.imputed], df)
        return contrast.margins or self._margins(contrast, df)

    def _margins(self, contrast: Contrast, df: float) -> Margins:
        return Margins(contrast.difference.value, contrast.difference.se * inflation(df))

    def notes(self, analysis: str, fitted: bool) -> list[str]:
        """What to know in reading a result, whose models were ``fitted`` here or elsewhere."""
        return []

    def sentences(self, contrasts: list[Contrast]) -> list[str]:
        """Its part of the methods text."""
        raise NotImplementedError


class Paired(Inference):
    """The difference of the influence values, whose variance vanishes at zero importance."""

    name = adjective = comparisons = "paired"
    has_test = False

    def notes(self, analysis: str, fitted: bool) -> list[str]:
        return ["Paired intervals hold only for features known to matter, and give no p-value."]

    def sentences(self, contrasts: list[Contrast]) -> list[str]:
        if contrasts[0].reduced is None:
            return []
        return ["They are paired, and so hold only for features whose importance is not zero."]


class SampleSplit(Inference):
    """The published sample splitting."""

    name, adjective, splits_sample = "split", "sample-split", True
    # It leaves two features' reduced models paired, so their comparison needs the guard's floor.
    comparisons = "guarded"

    def notes(self, analysis: str, fitted: bool) -> list[str]:
        if analysis != "shapley":
            return []
        return [
            "Splitting scores the two sides on different halves, so the values do not sum exactly "
            "to the total. Guarded ones do."
        ]

    def sentences(self, contrasts: list[Contrast]) -> list[str]:
        if contrasts[0].reduced is None:
            return []
        return [
            "The models with and without a feature were scored on separate halves of the sample."
        ]


class OfFittedModels(Inference):
    """For the performance of the models as they were fitted, not that of the best possible ones."""

    name, adjective, comparisons = "fitted", "cross-validated", "guarded"

    def _margins(self, contrast: Contrast, df: float) -> Margins:
        se = max(_CHOICE * contrast.difference.se, contrast.least_se)
        return Margins(contrast.difference.value, se * inflation(df))

    def sentences(self, contrasts: list[Contrast]) -> list[str]:
        return [
            "Their standard errors were raised by a fifth, to allow for the choice of the panel. "
            "Comparisons with all the features are paired, and describe the folds' own panels."
        ]
