"""Counts over unequal times at risk."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import mean_poisson_deviance
from sklearn.pipeline import make_pipeline

import superlearner
import vim
from superlearner import (
    SuperLearnerClassifier,
    SuperLearnerRegressor,
    benchmark,
    censored,
    validate,
)
from superlearner.learners import Linear

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def counts(n=400, seed=0, dispersion=0.0):
    """``stay`` sets the time at risk, and so predicts the count, but not the rate."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 2)), columns=["dose", "stay"])
    exposure, rate = np.exp(X["stay"] + rng.normal(0, 0.5, n)), np.exp(0.5 * X["dose"])
    frailty = rng.gamma(1 / dispersion, dispersion, n) if dispersion else 1
    return X, pd.Series(rng.poisson(rate * exposure * frailty), name="falls"), exposure, rate


def test_a_poisson_learner_is_the_regression_with_an_offset(tmp_path):
    X, y, exposure, _ = counts()
    terms = np.column_stack([X, np.ones(len(y))])
    beta = minimize(lambda b: exposure @ np.exp(terms @ b) - y @ terms @ b, np.zeros(3)).x
    model = SuperLearnerRegressor([PoissonRegressor(alpha=0, tol=1e-9)]).fit(
        X, y, exposure=exposure
    )
    model.save(tmp_path / "model.sl")
    model = superlearner.load(tmp_path / "model.sl")
    assert_allclose(model.predict(X), np.exp(terms @ beta), 1e-5)
    assert_allclose(model.predict(X, exposure), exposure * model.predict(X))
    assert_allclose(model.predict(X, exposure=2), 2 * model.predict(X))


@pytest.mark.parametrize("learner", [Linear(), PoissonRegressor(tol=1e-10)])
def test_rates_depend_neither_on_how_time_is_cut_into_rows_nor_on_its_unit(learner):
    X, y, exposure, _ = counts(90)
    model, person = SuperLearnerRegressor([learner]), np.arange(90)
    rates = model.fit(X, y, groups=person, exposure=exposure).predict(X)
    assert_allclose(
        365 * model.fit(X, y, groups=person, exposure=365 * exposure).predict(X), rates, 1e-6
    )
    rng, twice = np.random.default_rng(0), np.r_[person, person[:40]]
    share = np.r_[rng.uniform(0.1, 0.9, 40), np.ones(50)]
    first = rng.binomial(y, share)
    parts = np.r_[first, (y - first)[:40]], np.r_[exposure * share, (exposure * (1 - share))[:40]]
    model.fit(X.iloc[twice], parts[0], groups=twice, exposure=parts[1])
    assert_allclose(model.predict(X), rates, 1e-6)


def test_what_only_lengthens_the_time_at_risk_earns_no_importance():
    X, y, exposure, _ = counts(1000)
    options = {"learner": Linear(), "repeats": 1}
    result = vim.importance(X.assign(years=exposure), y, exposure="years", **options)
    table = result.to_frame()
    assert list(table["feature"]) == ["dose", "stay"] and set(table["measure"]) == {"deviance"}
    assert list(table["p_value"] < 0.01) == [True, False] and table["ci_high"][1] < 0.02
    assert (
        vim.importance(X, y, ["stay"], outcome_type="count", **options).to_frame()["ci_low"][0]
        > 0.1
    )
    assert "weighted" not in result.description and "exposure" in result.methods()
    full, reduced = result.predictions.iloc[:, 2], result.predictions.filter(like="dose").iloc[:, 0]
    again = vim.importance_from_predictions(
        y, full, reduced, folds=result.predictions["fold"], exposure=exposure, inference="paired"
    )
    assert again.to_frame()["estimate"].item() == pytest.approx(table["estimate"][0])


def test_the_score_test_has_the_z_of_a_poisson_regression():
    X, _, exposure, _ = counts(4000)
    y = np.random.default_rng(1).poisson(exposure * np.exp(0.05 * X["dose"]))
    result = vim.importance(X, y, ["dose"], exposure=exposure, learner=Linear(), repeats=1)
    residuals = y - exposure * y.sum() / exposure.sum()
    z = residuals @ X["dose"] / (exposure @ X["dose"] ** 2) ** 0.5
    assert result.contrasts[0].evidence[0].statistic == pytest.approx(z, rel=0.12)


def test_deviance_and_calibration_are_those_of_the_counts():
    X, y, exposure, rate = counts()
    expected = 1.2 * rate * exposure
    result = validate(expected, None, y, exposure=exposure)
    losses = [
        mean_poisson_deviance(y, one) for one in (expected, exposure * y.sum() / exposure.sum())
    ]
    assert result.to_frame()["estimate"].item() == pytest.approx(1 - losses[0] / losses[1])
    assert result.calibration()["estimate"][0] == pytest.approx(y.sum() / expected.sum())
    assert_allclose(result.predictions.iloc[:, 0], expected)
    assert not result.warnings
    assert "looks like rates" in str(validate(rate / 12, None, y, exposure=12 * exposure))

    model = SuperLearnerRegressor([Linear()]).fit(X, y, exposure=exposure)
    both = {"model": model, "counts": model.predict(X, exposure)}
    assert np.ptp(validate(both, X, y, exposure=exposure).to_frame()["estimate"]) < 1e-12
    predicted = benchmark(model, X, y, exposure=exposure).predictions["super_learner"]
    assert predicted.sum() == pytest.approx(y.sum(), rel=0.02)
    assert np.corrcoef(np.log([predicted, expected]))[0, 1] > 0.99
    with pytest.raises(ValueError, match="predicts rates"):
        validate(model, X, y)


def test_intervals_follow_the_spread_of_overdispersed_counts():
    ratios, errors = [], []
    for seed in range(150):
        _, y, exposure, rate = counts(600, seed, dispersion=1.0)
        both = {"right": rate * exposure, "flat": exposure}
        row = validate(both, None, y, exposure=exposure).compare().iloc[0]
        ratios.append(row["estimate"])
        errors.append(row["se"])
    assert np.mean(np.square(errors)) ** 0.5 == pytest.approx(np.std(ratios), rel=0.2)


def test_bad_exposure_gets_one_error_before_any_fitting(monkeypatch):
    X, y, exposure, _ = counts()
    idle = exposure.mask(y == 0, 0)[: np.flatnonzero(y == 0)[1] + 1].reindex(X.index).fillna(1)
    assert "398 rows (of 400)" in validate(exposure, None, y, exposure=idle).description
    plain = SuperLearnerRegressor([Linear()]).fit(X, y)
    monkeypatch.setattr("superlearner.crossfit.tasks.run_tasks", lambda *_: pytest.fail("fitted"))
    for call, message in [
        (lambda: vim.importance(X, y, exposure=np.log(exposure)), "negative .* not its logarithm"),
        (lambda: vim.importance(X, y, exposure=exposure.mask(y == y.max(), 0)), "events at zero"),
        (lambda: vim.importance(X, y, exposure=exposure.mask(X.index == 5)), "missing in 1 rows"),
        (lambda: vim.importance(X, -y, exposure=exposure), "not a count"),
        (lambda: vim.importance(X, censored(exposure, y > 0), exposure=exposure), "not a censored"),
        (lambda: SuperLearnerClassifier().fit(X, y > 0, exposure=exposure), "for a count outcome"),
        (lambda: plain.predict(X, exposure), "without an exposure"),
        (lambda: validate(plain, X, y, exposure=exposure), "without an exposure"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_an_event_at_a_tiny_exposure_does_not_erase_the_signal():
    X = counts()[0]
    time = np.random.default_rng(0).exponential(10 * np.exp(-0.6 * X["dose"].to_numpy()))
    exposure, died = np.minimum(time, 5), 1 * (time < 5)
    exposure[died.argmax()] = 1e-6
    rates = SuperLearnerRegressor([Linear()]).fit(X, died, exposure=exposure).predict(X)
    plain = PoissonRegressor(alpha=0).fit(X, died / exposure, exposure)
    assert np.polyfit(X["dose"], np.log(rates), 1)[0] == pytest.approx(plain.coef_[0], rel=0.12)
    table = vim.importance(X, died, exposure=exposure, learner=Linear(), repeats=1).to_frame()
    assert table["p_value"][0] < 1e-5 and table["ci_high"].max() < 0.3


def test_rates_are_not_silently_taken_for_counts_and_few_events_get_a_warning():
    X, y, exposure, rate = counts()
    exposure = exposure / exposure.mean()
    assert "looks like rates" in str(validate(1.9 * rate, None, y, exposure=exposure))
    assert "looks like rates" in str(
        vim.importance_from_predictions(y, 1.9 * rate, exposure, exposure=exposure)
    )
    piped = make_pipeline(SuperLearnerRegressor([Linear()]))
    with pytest.raises(ValueError, match="predicts rates"):
        validate(piped.fit(X, y, superlearnerregressor__exposure=exposure), X, y)
    few = vim.importance(X, 1 * (X.index < 6), exposure=exposure, learner=Linear(), repeats=1)
    assert "Only 6 rows have an event" in str(few)
