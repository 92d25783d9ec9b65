"""The score tests of an analysis: the regressions that they need, and their evidence."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import sparse

from superlearner.engine import (
    CONTINUOUS,
    Array,
    Columns,
    EnsembleSpec,
    Regressand,
    StackingProblem,
    Units,
    critical_value,
    degrees_of_freedom,
    inflation,
    out_of_fold,
    random_stream,
    smooth_library,
    splits_of,
    validated_rows,
)
from superlearner.learners import Boosting, Kernel
from vim.inference.contrast import Evidence
from vim.inference.cross_fit import CrossFit
from vim.inference.gains import RunningGuard
from vim.inference.score.directions import Candidates, EncodedColumns
from vim.inference.score.response import Response
from vim.inference.score.statistic import Curves, Directions, Score, ScoreTest
from vim.inputs.study import Study

_LIBRARY = smooth_library() | {"boosting": Boosting(effort=0.5), "kernel": Kernel()}
_MOST_ROWS = 200_000
_HELD_CELLS = 30_000_000


def add_score_tests(study: Study, cross_fits: list[CrossFit]) -> None:
    """Give each row its evidence. A target's draws of the folds are pooled into one test."""
    draws: dict[tuple[int, str, int], dict[int, _Draw]] = defaultdict(dict)
    for one in cross_fits:
        for sums in one.running:
            if isinstance(sums, RunningGuard) and sums.tests_mean:
                own = draws[id(one.period), one.target.label, sums.scorer.part.place]
                own.setdefault(one.draw, _Draw(one, [])).guards.append(sums)
    if not draws:
        return
    tested = dict(enumerate(cross_fits[0].question.tested))
    if study.subgroups is not None:
        # The test is of the mean within a subgroup, which a reduced model must therefore know.
        deciding = study.subgroups.deciding_columns(study.data.table)
        tested = {row: pair for row, pair in tested.items() if deciding & set(pair[1])}
    for own in draws.values() if tested else ():
        _TargetTests(study, list(own.values())).run(tested)


class _Draw(NamedTuple):
    """A cross-fit, with each measure's guard for one subgroup."""

    cross_fit: CrossFit
    guards: list[RunningGuard]


class _TargetTests:
    def __init__(self, study: Study, draws: list[_Draw]) -> None:
        first, self._guards = draws[0]
        self._study, self._first, self._draws = study, first, draws
        scorer = self._guards[0].scorer
        data, family = study.within(first.period), first.problem.regressand.family
        rows, units = scorer.rows, np.unique(data.units[scorer.rows], return_inverse=True)[1]
        share = _MOST_ROWS / len(rows)  # With more rows, a sample of whole units is enough.
        self._kept = np.flatnonzero(random_stream(study.seed, 7).random(len(rows))[units] < share)
        self._rows, units = rows[self._kept], np.unique(units[self._kept], return_inverse=True)[1]
        y = self._pooled(
            [
                guards[0].scorer.within(one.problem.regressand.validated(one.problem.splits))
                for one, guards in draws
            ]
        )
        y = np.eye(family.outputs)[y.astype(np.intp)] if family.kind == "multiclass" else y[:, None]
        totals = None
        if np.bincount(units).max() > 1:
            totals = sparse.csr_array((np.ones(len(units)), (units, np.arange(len(units)))))
        kind, top = first.target.varies_as(family)
        df, survey = degrees_of_freedom(data.groups, data.weight, data.strata), None
        if data.strata is not None:
            survey = Units.of(units, df, data.strata[self._rows])
        weights = (
            (data.weight * first.target.precision)[self._rows],
            data.sampling_weight[self._rows],
        )
        self._response = Response(y, *weights, kind, totals, survey, data.exposure is not None, top)
        self._df, self._inflation = df, inflation(df)
        self._encoded = EncodedColumns(data.table, self._rows, self._response)

    def _pooled(self, values: list[Array]) -> Array:
        """The mean over draws, for the tested rows, of arrays in the order of each draw's rows."""
        total = np.zeros((len(self._study.data), *values[0].shape[1:]))
        for one, own in zip(self._draws, values, strict=True):
            total[one.guards[0].scorer.rows] += own
        return total[self._rows] / len(values)

    def run(self, tested: dict[int, tuple[Columns, Columns]]) -> None:
        for guard in self._guards:
            guard.tested |= tested.keys()
        pairs = iter(tested.items())
        step = max(1, _HELD_CELLS // (len(self._rows) * min(self._study.data.table.shape[1], 1000)))
        while batch := list(islice(pairs, step)):
            candidates = [Candidates(self._encoded, *pair) for _, pair in batch]
            rests = [rest for _, (_, rest) in batch]
            whole = self._regress([own.regressands for own in candidates], rests, halved=False)
            curved = [own.is_curved(one) for own, one in zip(candidates, whole, strict=True)]
            regressands = [own.regressands[:, k] for own, k in zip(candidates, curved, strict=True)]
            halved = self._regress(regressands, rests, halved=True)
            for k, ((row, _), own) in enumerate(zip(batch, candidates, strict=True)):
                self._test(row, own, own.curves(curved[k], whole[k], halved[k]))

    def _regress(self, regressands: list[Array], rests: list[Columns], halved: bool) -> list[Array]:
        """Each array's columns, predicted from the rest on the first draw's folds."""
        first, data = self._first, self._study.data
        spec, weight = EnsembleSpec.of(_LIBRARY, CONTINUOUS), np.zeros(len(data))
        weight[self._rows] = self._response.weight
        # Given splits need not partition the rows, but their validation folds do.
        fold = self._guards[0].scorer.fold[self._kept]
        fold = fold if np.ptp(fold) else first.draws.half[self._rows]
        parts = splits_of(fold)
        splits = [(self._rows[train], self._rows[test]) for train, test in parts]
        order = np.argsort(validated_rows(parts)[0])
        problems = []
        for values, rest in zip(regressands, rests, strict=True):
            for column in values.T:
                y = np.zeros(len(data))
                y[self._rows] = column
                regressand = Regressand(CONTINUOUS, y, weight)
                problem = StackingProblem(spec, regressand, splits, [rest], first.problem.seed)
                problems.append(first.on_halves(problem, np.unique(fold)) if halved else problem)
        fits = out_of_fold(data, problems, self._study.runtime) if problems else iter(())
        found = [np.concatenate(stacked.predictions)[order, 0] for *_, stacked in fits]
        columns = np.array(found).reshape(-1, len(self._rows)).T
        return np.split(columns, np.cumsum([own.shape[1] for own in regressands])[:-1], axis=1)

    def _test(self, row: int, candidates: Candidates, curves: Curves) -> None:
        (model,) = self._first.question.rows[row].reduced or {}
        held = [one.guards[0] for one in self._draws]
        mean, halved = (self._pooled([sums.predictions[model][k] for sums in held]) for k in (0, 1))
        test = ScoreTest(self._response, (mean, halved), candidates.lines, curves)
        for directions, score in _best_scores(test, candidates.directions(curves, test.mean)):
            statistic, allowance = (part / self._inflation for part in score[:2])
            name, tries = directions.name, directions.tries
            found = Evidence(name, statistic, allowance, score.dimensions, tries, 1.0)
            if np.isfinite(self._df):
                # Few clusters cap the statistic, however well they agree on the effect's size.
                error = score.error * self._inflation * critical_value(0.95, self._df) / 1.96
                found = found._replace(spread=min(statistic * error, 1.0))
            # Not every regret is quadratic, so it is measured at the size of the usual upper limit.
            square = found.limits(0.05)[1]
            moved = self._response.shifted(test.mean, score.shift * square**0.5 / statistic)
            for guard in self._guards:
                regret = guard.scorer.regret(moved, test.mean, self._kept) or 0.0
                guard.evidence[row].append(found._replace(unit=max(regret, 1e-300) / square))


def _best_scores(test: ScoreTest, tried: Iterator[Directions]) -> list[tuple[Directions, Score]]:
    """Of directions that are alike in name, dimensions and share of the level, the strongest."""
    best: dict[tuple[str, int, float], tuple[float, Directions, Score]] = {}
    for directions in tried:
        for score in test.scores(directions):
            key = directions.name, score.dimensions, directions.tries
            strength = score.statistic - score.allowance
            if score.statistic > 0 and (key not in best or strength > best[key][0]):
                best[key] = strength, directions, score
    return [(directions, score) for _, directions, score in best.values()]
