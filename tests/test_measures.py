import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from sklearn import metrics

import vim
from superlearner import measures as m
from superlearner.data.outcome import BINARY, CONTINUOUS, Family
from tests.reference import load

REFERENCE = load("measures")
NAMES = {"r_squared": m.R2, "mse": m.MSE, "auc": m.AUC, "deviance": m.Deviance}
NAMES |= {"cross_entropy": m.LogLikelihood, "accuracy": m.Accuracy, "ppv": m.PPV, "npv": m.NPV}
NAMES |= {"sensitivity": m.Sensitivity, "specificity": m.Specificity}


def evaluate(measure, y, prediction, family, weight=None, fold=None):
    y = np.asarray(y, float)
    weight = np.ones(len(y)) if weight is None else weight
    sample = m.Sample.of(y, weight, np.zeros(len(y)) if fold is None else np.array(fold), family)
    return measure.evaluate(sample, np.asarray(prediction))


def cases(*names):
    found = [case for case in REFERENCE["cases"] if case["measure"] in names]
    return pytest.mark.parametrize("case", found, ids=lambda c: f"{c['measure']}-{c['prediction']}")


@cases(*NAMES)
def test_reference(case):
    data, correct = REFERENCE["data"][case["data"]], case["correct"]
    measure = NAMES[case["measure"]](**({"cutoff": case["cutoff"]} if "cutoff" in case else {}))
    family = CONTINUOUS if case["data"] == "continuous" else BINARY
    estimate = evaluate(measure, data["y"], data[case["prediction"]], family)
    sign = -1 if case["measure"] == "mse" else 1
    assert sign * estimate.value == pytest.approx(correct["estimate"], abs=1e-9)
    assert_allclose(sign * estimate.contributions * 240, correct["influence"], atol=1e-9)


@cases("anova")
def test_anova_reference(case):
    data = REFERENCE["data"]["continuous"]
    full, reduced = (
        evaluate(m.Anova(), data["y"], data[k], CONTINUOUS) for k in ("full", "reduced")
    )
    assert (full - reduced).value == pytest.approx(case["correct"]["estimate"], abs=1e-9)
    assert_allclose((full - reduced).contributions * 240, case["correct"]["influence"], atol=1e-9)


@cases("cv_auc", "cv_auc_clustered")
def test_cross_validated_auc_reference(case):
    data, correct = REFERENCE["data"][case["data"]], case["correct"]
    y, score, fold = (np.array(data[key]) for key in ("y", case["prediction"], "fold"))
    estimate = evaluate(m.AUC(), y, score, BINARY, fold=fold)
    assert estimate.value == pytest.approx(correct["estimate"], abs=1e-9)
    # The reference centres each fold on its own AUC; we add its distance from the overall one.
    within, between, folds = np.zeros(240), np.zeros(240), np.unique(fold)
    for rows in (fold == k for k in folds):
        own = evaluate(m.AUC(), y[rows], score[rows], BINARY)
        within[rows] = own.contributions / len(folds)
        alike = np.where(y[rows], y[rows].sum(), (1 - y[rows]).sum())
        between[rows] = (own.value - estimate.value) / alike / len(folds)
    units = np.array(data.get("cluster", range(240)), int)
    assert np.linalg.norm(np.bincount(units, within)) == pytest.approx(
        correct["se_delta"], abs=1e-9
    )
    assert_allclose(estimate.contributions, within + between, atol=1e-12)


def sample_of(kind, n=150):
    rng = np.random.default_rng(0)
    if kind == "multiclass":
        scores = rng.normal(size=(n, 3))
        return (
            (scores + rng.gumbel(size=(n, 3))).argmax(axis=1),
            softmax(scores, axis=1),
            Family(kind, 3),
        )
    score = rng.integers(-2, 2, n) + 0.5  # Few values, so that ties abound.
    if kind == "binary":
        return rng.random(n) < expit(score), expit(score), BINARY
    if kind == "count":
        return rng.poisson(np.exp(score)), np.exp(score), Family(kind)
    return score + rng.normal(size=n), score, CONTINUOUS


DECISIONS = (m.Accuracy, m.Sensitivity, m.Specificity, m.PPV, m.NPV)
SHARED = [m.AUC(), m.Deviance(), m.LogLikelihood(), m.Brier(), m.AveragePrecision()]
EVERY = [
    ("count", m.Deviance()),
    ("binary", m.NetBenefit(0.3)),
    *(("continuous", one) for one in (m.R2(), m.MSE(), m.Anova())),
    *(("binary", one) for one in (*SHARED, m.R2())),
    *(
        ("binary", kind(**option))
        for kind in DECISIONS
        for option in ({"cutoff": 0.3}, {"quantile": 0.63})
    ),
    *(("multiclass", one) for one in (*SHARED, m.Accuracy())),
]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("kind", "measure"), EVERY, ids=str)
def test_influence_is_the_derivative_towards_each_row(kind, measure, weighted):
    y, prediction, family = sample_of(kind)
    weight = np.random.default_rng(1).uniform(0.2, 3, len(y)) if weighted else np.ones(len(y))
    contributions = evaluate(measure, y, prediction, family, weight).contributions
    for row in range(0, len(y), 7):
        nudge = 1e-5 * weight * (np.arange(len(y)) == row)
        up, down = (evaluate(measure, y, prediction, family, weight + s * nudge) for s in (1, -1))
        assert contributions[row] == pytest.approx((up.value - down.value) / 2e-5, abs=1e-8)


def test_weighted_values_match_scikit_learn():
    w = np.random.default_rng(1).uniform(0.2, 3, 150)
    y, p, family = sample_of("binary")
    for measure, expected in [
        (m.AUC(), metrics.roc_auc_score(y, p, sample_weight=w)),
        (m.Brier(), -metrics.brier_score_loss(y, p, sample_weight=w)),
        (m.AveragePrecision(), metrics.average_precision_score(y, p, sample_weight=w)),
        (m.PPV(), metrics.precision_score(y, p > 0.5, sample_weight=w)),
        (m.Specificity(0.3), metrics.recall_score(~y, p <= 0.3, sample_weight=w)),
    ]:
        assert evaluate(measure, y, p, family, w).value == pytest.approx(expected)
    y, p, family = sample_of("count")
    expected = metrics.d2_tweedie_score(y, p, sample_weight=w, power=1)
    assert evaluate(m.Deviance(), y, p, family, w).value == pytest.approx(expected)
    y, p, family = sample_of("multiclass")
    for measure, expected in [
        (m.AUC(), metrics.roc_auc_score(y, p, multi_class="ovr", sample_weight=w)),
        (m.Deviance(), metrics.d2_log_loss_score(y, p, sample_weight=w)),
        (m.Accuracy(), metrics.accuracy_score(y, p.argmax(axis=1), sample_weight=w)),
    ]:
        assert evaluate(measure, y, p, family, w).value == pytest.approx(expected)


def test_a_quantile_cutoff_has_the_right_standard_error_for_continuous_risks():
    rng = np.random.default_rng(0)
    estimates = []
    for _ in range(600):
        risk = expit(2 * rng.normal(size=1000) - 2)
        estimates.append(
            evaluate(m.Sensitivity(quantile=0.8), rng.random(1000) < risk, risk, BINARY)
        )
    spread = np.std([estimate.value for estimate in estimates])
    assert np.mean([estimate.se for estimate in estimates]) == pytest.approx(spread, rel=0.1)


def test_rows_count_equally_when_folds_are_far_from_equal():
    y, fold = np.r_[np.ones(90), np.zeros(10)], np.r_[np.zeros(90), np.ones(10)]
    assert evaluate(m.MSE(), y, np.zeros(100), CONTINUOUS, fold=fold).value == pytest.approx(-0.9)


def test_a_measure_of_ones_own():
    class AbsoluteError(m.Measure):
        def row_scores(self, y, prediction):
            return -np.abs(y - prediction)

    y, prediction, _ = sample_of("continuous")
    result = vim.importance_from_predictions(
        y, prediction, 0 * y, measure=AbsoluteError(), inference="paired"
    )
    gains = np.abs(y) - np.abs(y - prediction)
    row = result.to_frame().iloc[0]
    assert row["measure"] == "absolute_error"
    assert (row["estimate"], row["se"]) == pytest.approx((gains.mean(), gains.std() / 150**0.5))


def test_small_folds_do_not_inflate_a_useless_scores_average_precision():
    rng, y, fold = np.random.default_rng(0), np.arange(500) < 50, np.arange(500) % 10
    found = [
        evaluate(m.AveragePrecision(), y, rng.random(500), BINARY, fold=fold) for _ in range(200)
    ]
    assert np.mean([one.value for one in found]) == pytest.approx(0.1, abs=0.01)
    assert evaluate(m.AveragePrecision(), y, fold / 10, BINARY, fold=fold).value == pytest.approx(
        0.1
    )
