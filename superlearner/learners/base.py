"""The two small contracts between learners and the cross-fitter."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Protocol

import numpy as np

from superlearner.data.arrays import Array, Columns
from superlearner.learners.alone import Standalone
from superlearner.learners.encoded_fold import EncodedFold, Link, SelectedColumns
from superlearner.learners.encoding import Encoder
from superlearner.learners.extrapolation import Extrapolation
from superlearner.learners.training import Rows, Training


class SettingError(ValueError):
    """A learner's setting cannot be honoured. Unlike a failure to fit, it ends the run."""


class Model(Protocol):
    def predict(self, rows: Rows) -> Array:
        """Predictions of shape (rows, variants, outputs); one variant stands for all."""


class Learner(Standalone):
    """A member of a library. One fit may yield several candidates, named by ``variants``."""

    variants: ClassVar[tuple[str, ...]] = ("",)
    is_averaged: ClassVar[bool] = False

    def averages_folds(self) -> bool:
        """Whether the mean of its folds' models, being steadier, replaces a refit to all rows."""
        return self.is_averaged

    def learn(self, training: Training, columns: Columns) -> Model:
        raise NotImplementedError

    def featureless(self, training: Training) -> Model:
        """The model without columns."""
        return Constant(training.mean)

    def candidates(self, name: str) -> list[str]:
        return [f"{name}_{variant}" if variant else name for variant in self.variants]

    def ignores_weights(self) -> bool:
        return False


@dataclass(frozen=True)
class Constant:
    value: Array

    def predict(self, rows: Rows) -> Array:
        return np.tile(self.value, (len(rows), 1, 1))


@dataclass(frozen=True)
class Averaged:
    models: list[Model]

    def predict(self, rows: Rows) -> Array:
        return sum((model.predict(rows) for model in self.models), np.zeros(1)) / len(self.models)


class Mean(Learner):
    """The weighted mean of the outcome, or the shares of its classes."""

    def learn(self, training: Training, columns: Columns) -> Model:
        return Constant(training.mean)


class EncodedModel(Protocol):
    def means(self, X: Array) -> Array:
        """Standardised predictions of shape (variants, rows, outputs), from encoded rows."""


class EncodedLearner(Learner):
    """A built-in learner, which works on the encoding that a fold's learners share."""

    max_columns: int | None = None
    log: bool = False

    @property
    def is_local(self) -> bool:
        """Whether it predicts from nearby rows, and so cannot follow a trend past them."""
        return False

    def learn(self, training: Training, columns: Columns) -> Model:
        fold, selected = training.select(columns, self.max_columns)
        if not all(map(len, self._inputs(selected))):
            return Constant(training.mean)
        scaled = (self.log and fold.logged) or fold
        model = self.fitted(scaled, selected)

        def decoded() -> Decoded:
            extrapolation = Extrapolation.of(
                fold, self._used(scaled, self._serving(scaled, selected))
            )
            # On the log scale, a fit is held within the training outcomes.
            is_local = self.is_local or scaled.link.logged
            return Decoded(scaled, model, extrapolation, fold.link if is_local else None)

        return scaled.fits.get((id(model), "decoded"), decoded)

    def fitted(self, fold: EncodedFold, selected: SelectedColumns) -> Any:
        """This learner's model, fitted once however many learners and feature sets ask."""
        selected = self._serving(fold, selected)
        settings = tuple(
            value
            for name, value in vars(self).items()
            if name not in ("max_columns", "log") and not name.endswith("_")
        )
        key = (type(self), settings, *(columns.tobytes() for columns in self._inputs(selected)))
        return fold.fits.get(key, lambda: self._fit(fold, selected))

    def _serving(self, fold: EncodedFold, selected: SelectedColumns) -> SelectedColumns:
        """The model of all columns also serves any set that has every column which it used."""
        if selected.whole is not None and selected.allowed[self._used(fold, selected.whole)].all():
            return selected.whole
        return selected

    def _inputs(self, selected: SelectedColumns) -> tuple[Array, ...]:
        """The columns on which the fit depends."""
        return (selected.linear,)

    def _used(self, fold: EncodedFold, selected: SelectedColumns) -> Array:
        """The columns that the fitted model reads."""
        return selected.linear

    def _fit(self, fold: EncodedFold, selected: SelectedColumns) -> EncodedModel:
        raise NotImplementedError


class Decoded:
    """A model of encoded rows and a standardised outcome, as one of table rows.

    A local model has a ``trend_link``, on which to continue.
    """

    extrapolation: Extrapolation | None = None  # In early stored models, the encoder holds all.
    trend_link: Link | None = None

    def __init__(
        self,
        fold: EncodedFold,
        model: EncodedModel,
        extrapolation: Extrapolation,
        trend_link: Link | None = None,
    ) -> None:
        self.encoder: Encoder = fold.encoder
        self.link, self.model = fold.link, model
        self.extrapolation, self.trend_link = extrapolation, trend_link
        if fold.link.logged:
            # The mean of the logs understates the log of the mean; match the training mean.
            sample = fold.thinned(5000)
            observed, fitted = (
                self.link.outcome(sample.y),
                self.link.outcome(model.means(sample.X)[-1]),
            )
            shift = np.log(sample.weight @ observed[:, 0] / (sample.weight @ fitted[:, 0]))
            self.link = replace(self.link, centre=self.link.centre + shift)

    def predict(self, rows: Rows) -> Array:
        return rows.memo.get(self, lambda: self._predict(rows))

    def _predict(self, rows: Rows) -> Array:
        X, places = rows.encoded(self.encoder)
        link, trend = self.trend_link, None
        if self.extrapolation is not None:
            X, trend = self.extrapolation.apply(X, link is not None, rows.is_validation)
        predictions = self.link.outcome(self.model.means(X), trend if link is None else None)
        if link is not None and trend is not None:
            beyond = trend.any(axis=1)
            at_edge = link.of((predictions[:, beyond] - link.centre) / link.spread)
            predictions[:, beyond] = link.outcome(link.mean(at_edge + trend[beyond]), trend[beyond])
        return predictions.transpose(1, 0, 2)[places]
