"""Fitted models on new rows: against riskRegression, recomputation by hand, and known truths."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.svm import LinearSVC

import superlearner as sl
from superlearner.measures import NetBenefit
from superlearner.survival import Cox, KaplanMeier
from tests import reference

R = reference.load("validation")
D = pd.DataFrame(R["data"])
SCORES = {name: D[name] for name in ("good", "poor")}
FOLLOW_UP = sl.censored(D["time"], D["event"])
LIMITS = ["estimate", "ci_low", "ci_high"]


def cohort(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"age": rng.uniform(30, 80, rows), "dose": rng.normal(size=rows)})
    X["sex"] = rng.choice(["female", "male"], rows)
    risk = expit((X["age"] - 60) / 15 + X["dose"]).to_numpy()
    return rng, X, risk, rng.random(rows) < risk


def statistics(result):
    return result.calibration().set_index("statistic")


def test_a_binary_outcome_matches_risk_regression_and_r_s_recalibration():
    result = sl.validate(SCORES, None, D["y"], ["auc", "brier"])
    for name, sign in (("auc", 1), ("brier", -1)):
        expected = R["binary"][name]
        rows, pair = (t[t["measure"] == name] for t in (result.to_frame(), result.compare()))
        assert_allclose(sign * rows["estimate"], expected["estimate"], 1e-9)
        assert_allclose(sign * pair["estimate"], expected["difference"], 1e-9)
        # R divides by one less than each class's count.
        assert_allclose(
            [*rows["se"], *pair["se"]], [*expected["se"], expected["difference_se"]], 3e-3
        )
    found = result.calibration().set_index(["learner", "statistic"])["estimate"]
    for name, expected in R["recalibration"].items():
        assert_allclose(found[name][list(expected)], list(expected.values()), 1e-6)


@pytest.mark.parametrize(("censoring", "errors"), [("censored_cox", 0.25), ("censored", 1)])
def test_a_censored_outcome_matches_risk_regression(censoring, errors):
    """Score weights by a Cox model of the censoring, or by default by Kaplan-Meier."""
    table = sl.validate(SCORES, None, FOLLOW_UP, ["auc", "brier"], horizon=3).published()
    for name, expected in R[censoring].items():
        rows = table[table["measure"] == name]
        assert_allclose(rows["estimate"], expected["estimate"], atol=errors * min(expected["se"]))
        assert_allclose(rows["se"], expected["se"], rtol=0.06)


def test_censoring_that_follows_a_feature_is_allowed_for():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 2))
    time, end = rng.exponential(np.exp(1 - X.sum(axis=1))), rng.exponential(np.exp(-1.2 * X[:, 1]))
    risk, y = expit(X[:, 0] - 0.8), sl.censored(np.minimum(time, end), time < end)
    truth = np.mean(time < 1) / risk.mean()
    curves = {"event_learner": Cox(0.0), "censoring_learner": Cox(0.0), "horizon": 1}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sl.LearnerWarning)
        given, blind = (
            statistics(sl.validate(risk, None, y, "auc", covariates=own, **curves))
            for own in (X, None)
        )
    assert given["ci_low"].iloc[0] < truth < given["ci_high"].iloc[0]
    assert blind["ci_high"].iloc[0] < truth


@pytest.mark.parametrize("kind", ["binary", "continuous", "count"])
def test_the_slopes_standard_error_is_the_sandwich_over_clusters(kind):
    rng, _, risk, event = cohort()
    p, link, model = {
        "binary": (risk, logit(risk), LogisticRegression(alpha=0, tol=1e-10)),
        "continuous": (5e6 * risk, 5e6 * risk, LinearRegression()),
        "count": (5 * risk, np.log(5 * risk), PoissonRegressor(alpha=0, tol=1e-10)),
    }[kind]
    y = event if kind == "binary" else rng.poisson(4 * risk) * (1e6 if kind == "continuous" else 1)
    weight, cluster = rng.uniform(0.5, 2, 600), np.arange(600) // 2
    result = sl.validate(p, None, y, groups=cluster, sample_weight=weight, outcome_type=kind)
    model.fit(link[:, None], y, weight)
    mean = (
        model.predict_proba(link[:, None])[:, 1]
        if kind == "binary"
        else model.predict(link[:, None])
    )
    variance = {"binary": mean * (1 - mean), "continuous": 1, "count": mean}[kind]
    design = np.column_stack([link, np.ones(600)])
    terms = (design @ np.linalg.inv(design.T * (weight * variance) @ design))[:, 0]
    se = np.linalg.norm(np.bincount(cluster, terms * weight * (y - mean)))
    found = statistics(result)
    assert found["estimate"]["slope"] == pytest.approx(np.ravel(model.coef_)[0], rel=1e-5)
    assert (found["ci_high"] - found["ci_low"])["slope"] == pytest.approx(3.92 * se, rel=0.015)
    assert found["estimate"]["observed_expected"] == pytest.approx(weight @ y / (weight @ p))


def test_the_mean_error_finds_a_bend_that_slope_and_intercept_miss_and_covers_zero():
    rng = np.random.default_rng(0)
    p = expit(1.3 * rng.normal(size=30_000))
    bent = expit(logit(p) + 0.25 * (logit(p) ** 2 - 1.2))
    right, wrong = (statistics(sl.validate(p, None, rng.random(len(p)) < q)) for q in (p, bent))
    assert right["ci_low"]["mean_error"] == 0 < right["estimate"]["mean_error"] < 0.01
    low, high = wrong.loc["mean_error", ["ci_low", "ci_high"]]
    assert 0.03 < low < np.abs(bent - p).mean() < high < 0.08


def test_undefined_statistics_are_gaps():
    y = np.arange(100) % 2
    constant = statistics(sl.validate(np.full(100, 0.4), None, y))["estimate"]
    assert np.isnan(constant["slope"]) and constant["mean_error"] == pytest.approx(0.1, abs=1e-3)
    assert np.isnan(statistics(sl.validate(0.2 + 0.6 * y, None, y))["estimate"]["slope"])
    signed = statistics(sl.validate(np.arange(100.0), None, np.arange(100) - 20.0 + y))["estimate"]
    assert np.isnan(signed["observed_expected"]) and signed["intercept"] == pytest.approx(-19.5)


def test_any_fitted_model_gives_the_result_of_its_own_predictions():
    _, X, _, y = cohort()
    _, new, _, event = cohort(seed=1)
    y, event = (np.where(one, "ill", "well") for one in (y, event))
    models = {
        "ours": sl.SuperLearnerClassifier("fast", cv=2).fit(X, y),
        "plain": LogisticRegression().fit(X[["dose", "age"]], y),
    }
    before = models["ours"].predict_proba(X)
    risks = {"ours": models["ours"].predict_proba(new)[:, 0]}
    risks["plain"] = models["plain"].predict_proba(new[["dose", "age"]])[:, 0]
    new.index += 100
    options = {"measure": ["auc", "brier", NetBenefit(0.3)], "positive": "ill"}
    result = sl.validate(models, new.assign(id=1), event, **options)
    assert_frame_equal(result.to_frame(), sl.validate(risks, None, event, **options).to_frame())
    assert_frame_equal(result.predictions, pd.DataFrame(risks, new.index))
    named = sl.validate({"ours": "risk"}, new.assign(risk=risks["ours"]), event, **options)
    assert_frame_equal(named.calibration(), result.calibration(learners="ours"))
    assert_allclose(models["ours"].predict_proba(X), before)
    assert list(result.to_frame()) == ["learner", "measure", "estimate", "se", "ci_low", "ci_high"]
    assert list(result.calibration()) == ["learner", "statistic", *LIMITS]


def test_classes_are_matched_by_label_and_calibrated_one_by_one():
    rng, X, risk, _ = cohort()
    X, y = X[["age", "dose"]], np.array(["b", "C", "a"])[rng.binomial(2, risk)]
    model = LogisticRegression(max_iter=500).fit(X, y)
    p = pd.DataFrame(model.predict_proba(X), columns=model.classes_)
    result = sl.validate({"fitted": model, "table": p[["b", "a", "C"]]}, X, np.char.lower(y))
    assert_allclose(result.to_frame()["estimate"], metrics.d2_log_loss_score(y, p))
    one = result.calibration().query("learner == 'table' and `class` == 'c'")
    assert_allclose(one[LIMITS], sl.validate(p["C"], None, y == "C").calibration()[LIMITS])
    assert len(result.plot_calibration().get_legend().texts) == 2 * 3


def test_a_survival_model_is_assessed_at_each_horizon_as_its_risks_are():
    X = logit(D[["good"]])
    model = sl.SuperLearnerSurvival([Cox(0.0)], cv=2, censoring_learners=None).fit(X, FOLLOW_UP)
    options = {
        "horizon": [2, 4],
        "event_learner": KaplanMeier(),
        "censoring_learner": KaplanMeier(),
    }
    whole, risks = (
        sl.validate({"cox": own}, X, FOLLOW_UP, ["auc", "brier"], **options)
        for own in (model, 1 - model.predict_survival(X, [2, 4]))
    )
    assert_frame_equal(whole.to_frame(), risks.to_frame())
    assert_frame_equal(whole.calibration(), risks.calibration())
    assert list(whole.calibration()["horizon"].unique()) == [2, 4]
    assert len(whole.plot_decision_curve()) == len(whole.plot_roc()) == 2


def test_a_score_that_is_no_risk_is_only_ranked():
    _, X, risk, y = cohort()
    models = {"risk": risk, "points": 100 * risk, "margin": LinearSVC().fit(X[["dose"]], y)}
    result = sl.validate(models, X, y, ["auc", "brier"])
    table = result.to_frame().set_index(["learner", "measure"])["estimate"]
    assert table["points", "auc"] == table["risk", "auc"] and np.isnan(table["points", "brier"])
    assert table["margin", "auc"] == pytest.approx(metrics.roc_auc_score(y, X["dose"]))
    assert set(result.calibration()["learner"]) == {"risk"}
    assert "points only ranks the rows" in repr(result) and "Calibration" in result.report()


def test_the_decision_curve_counts_true_and_false_positives():
    _, _, risk, y = cohort()
    result = sl.validate({"model": risk}, None, y)
    table = result.decision_curve([0.2]).set_index("learner")["estimate"]
    treated = risk >= 0.2
    assert table["model"] == pytest.approx(np.mean(treated & y) - np.mean(treated & ~y) / 4)
    assert table["treat all"] == pytest.approx(y.mean() - (1 - y.mean()) / 4)
    assert table["treat none"] == 0
    lines = {line.get_label(): line for line in result.plot_decision_curve().lines}
    assert np.interp(0.2, *lines["model"].get_data()) == pytest.approx(table["model"])


def test_rows_without_weight_are_not_scored():
    _, _, risk, y = cohort()
    weight = np.arange(600) % 3 > 0
    result = sl.validate(risk, None, y, sample_weight=1.0 * weight)
    assert_frame_equal(
        result.calibration(), sl.validate(risk[weight], None, y[weight]).calibration()
    )
    assert (result.predictions["model"].notna() == weight).all()


def test_benchmark_takes_plain_estimators_and_shares_the_result():
    rng, X, risk, _ = cohort(300)
    X, y = X[["age", "dose"]], risk + 0.2 * rng.normal(size=300)
    plain = sl.benchmark({"ridge": Ridge(50), "line": LinearRegression()}, X, y, "mse", KFold(3))
    expected = cross_val_predict(Ridge(50), X, y, cv=KFold(3))
    assert_allclose(plain.predictions["ridge"], expected)
    assert list(plain.to_frame()["learner"]) == ["ridge", "line"]
    frozen = sl.validate({"ridge": expected}, None, y, "mse")
    assert type(frozen) is type(plain)
    assert_frame_equal(frozen.calibration(), plain.calibration(learners="ridge"))
    mixed = sl.benchmark({"sl": sl.SuperLearnerRegressor("fast"), "ridge": Ridge(50)}, X, y, cv=3)
    assert mixed.compare()[["a", "b"]].to_numpy().tolist() == [["sl: super_learner", "ridge"]]


def test_losses_are_shown_positive_and_names_stay_text():
    _, X, risk, y = cohort()
    name = "<b>$x$</b>"
    result = sl.validate({name: risk, "half": risk / 2}, X, y, "brier", by=X["sex"].rename(name))
    brier = metrics.brier_score_loss(y, risk)
    assert result.overall().to_frame()["estimate"][0] == pytest.approx(-brier)
    page = result.report()
    for text in (repr(result), page):
        assert re.search(rf"[ >]{brier:.4f}", text) and f"-{brier:.3f}" not in text
    assert name not in page and "&lt;b&gt;$x$&lt;/b&gt; = female" in page
    assert result.overall().plot().lines[0].get_xdata().min() == pytest.approx(brier)


def test_a_report_names_the_features_and_every_learner():
    model = sl.SuperLearnerSurvival({"my_cox": Cox(0.0)})
    page = sl.benchmark(model, D[["good", "poor"]], FOLLOW_UP, horizon=3, cv=2).report()
    assert "my_cox" in page and "poor" in page
    assert re.search("The censoring curve: .*kaplan_meier.*forest", page)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda X, p, y: (LogisticRegression(), X, y), "not fitted. Fit it first"),
        (lambda X, p, y: (Ridge().fit(X[["age"]], p), None, y), "needs the new rows"),
        (lambda X, p, y: (Ridge().fit(X[["age"]], p), X[["dose", "sex"]], y), "no column 'age'"),
        (lambda X, p, y: (p[1:], None, y), "599 values for 600 rows"),
        (lambda X, p, y: (p, X, y[1:]), "599 values for 600 rows"),
        (lambda X, p, y: (np.where(p > 0.9, np.nan, p), None, y), "is missing in"),
        (lambda X, p, y: (pd.Series(p)[::-1], X, y), "index .* conflicts"),
        (lambda X, p, y: (100 * p, None, y, "brier"), "only ranks the rows"),
        (lambda X, p, y: (p, None, np.where(y, "ill", "well")), "positive="),
        (
            lambda X, p, y: (p, None, (3 * p).astype(int).astype(str).astype(object) + "a"),
            "each of",
        ),
        (lambda X, p, y: (p, None, y, "net_benefit"), "needs a threshold"),
        (lambda X, p, y: (p, X, y, None, "age"), "Cut it into bands"),
        (lambda X, p, y: (p, None, FOLLOW_UP, "brier"), "horizon that you name"),
        (
            lambda X, p, y: (LogisticRegression().fit(X[["dose"]], y), X, np.where(y, "a", "b")),
            "Recode it to match",
        ),
    ],
)
def test_a_mistake_gets_its_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        sl.validate(*arguments(*cohort()[1:]))


@pytest.fixture(scope="module")
def fitted():
    _, X, risk, _ = cohort()
    X["dose"] = X["dose"].mask(np.arange(600) < 5)
    return sl.SuperLearnerRegressor([Ridge()], cv=2).fit(X, risk)


@pytest.mark.parametrize(
    ("change", "rows", "message"),
    [
        ({"age": lambda X: 12 * X["age"]}, 600, r"'age' is 3\d\d.* to 9\d\d.*, but was 30"),
        ({"age": lambda X: 12 * X["age"]}, 1, "'age' is"),
        ({"age": lambda X: X["age"] / 100}, 1, "'age' is"),
        ({"age": lambda X: X["age"].mask(X["dose"] > 0.5, 999)}, 600, "'age' is"),
        ({"age": lambda X: X["age"] / 2.6}, 50, "'age' is"),
        ({"dose": lambda X: X["dose"] / 1000}, 50, "'dose' is"),
        ({"dose": lambda X: X["dose"].where(X["age"] > 75)}, 600, r"'dose' is \d\d% empty"),
    ],
)
def test_grossly_different_columns_are_named(fitted, change, rows, message, tmp_path):
    _, X, risk, _ = cohort(seed=1)
    fitted.save(tmp_path / "model.sl")
    with pytest.warns(sl.ShiftWarning, match=message) as raised:
        sl.load(tmp_path / "model.sl").predict(X.assign(**change)[:rows])
    assert str(raised[0].message).count("but was") == 1
    with pytest.warns(sl.ShiftWarning):
        result = sl.validate(fitted, X.assign(**change), risk)
    assert f"&#x27;{next(iter(change))}&#x27; is" in result.report()


@pytest.mark.filterwarnings("error")
def test_ordinary_new_rows_bring_no_warning(fitted):
    X = cohort(seed=1)[1]
    for rows in (X, X[:1], X.nlargest(3, "dose"), X[X["age"] > 70], X.assign(age=50.0)):
        assert len(fitted.predict(rows)) == len(rows)


def test_a_skewed_amount_in_another_unit_is_named():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"crp": np.exp(1.2 * rng.normal(size=300))})
    model = sl.SuperLearnerRegressor([Ridge()], cv=2).fit(X, rng.normal(size=300))
    for factor in (0.1, 10):
        with pytest.warns(sl.ShiftWarning, match="'crp'"):
            model.predict(factor * X)


def test_the_rest_of_a_cohorts_table_cannot_leak_into_the_censoring():
    whole = D.assign(days=365 * D["time"], status=D["event"] + 1)
    expected = sl.validate(D["good"], None, FOLLOW_UP, horizon=3).calibration()
    assert_frame_equal(sl.validate("good", whole, FOLLOW_UP, horizon=3).calibration(), expected)
    for name in ("days", "status"):
        with pytest.raises(ValueError, match=f"'{name}' repeats the outcome"):
            sl.validate("good", whole, FOLLOW_UP, covariates=["poor", name])


def test_risks_are_matched_to_their_horizons():
    risks = pd.DataFrame({"4": 1 - (1 - D["good"]) ** (4 / 3), "2": 1 - (1 - D["good"]) ** (2 / 3)})
    options = {
        "horizon": [2, 4],
        "event_learner": KaplanMeier(),
        "censoring_learner": KaplanMeier(),
    }
    found = sl.validate(risks, None, FOLLOW_UP, "brier", **options).predictions
    assert_allclose(found, risks[["2", "4"]])
    with pytest.raises(ValueError, match="fall as the horizon grows"):
        sl.validate(risks.to_numpy(), None, FOLLOW_UP, "brier", **options)


def test_a_regression_on_zeros_and_ones_follows_the_event():
    _, X, _, y = cohort()
    model = LinearRegression().fit(X[["dose"]], y)
    one, zero = (sl.validate(model, X, 1 * y, positive=label).to_frame() for label in (1, 0))
    assert one["estimate"][0] == pytest.approx(zero["estimate"][0]) and one["estimate"][0] > 0.6


@pytest.mark.parametrize(
    ("wrong", "message"), [(lambda p: 1 - p, "lower for"), (np.round, "classes")]
)
def test_predictions_of_something_else_are_doubted(wrong, message):
    _, _, risk, y = cohort()
    with pytest.warns(sl.LearnerWarning, match=message):
        sl.validate(wrong(risk), None, y)


def test_new_rows_may_lack_a_class():
    rng, X, risk, _ = cohort()
    X, y = X[["dose"]], rng.binomial(2, risk)
    model, kept = LogisticRegression().fit(X, y), y != 1
    p = model.predict_proba(X)
    result = sl.validate(model, X[kept], y[kept], "log_likelihood")
    expected = -metrics.log_loss(y[kept], p[kept], labels=[0, 1, 2])
    assert result.to_frame()["estimate"][0] == pytest.approx(expected)
    assert "Calibration" in result.report()
    with pytest.raises(ValueError, match=r"no rows \(y = 1\)"):
        sl.validate(model, X[kept], y[kept], "auc")
    assert sl.validate(p, None, y).to_frame()["estimate"][0] == pytest.approx(
        metrics.d2_log_loss_score(y, p)
    )


def test_a_plain_estimator_that_fails_keeps_its_row():
    rng, X, risk, _ = cohort(200)
    models = {"bad": PoissonRegressor(alpha=-1), "good": PoissonRegressor()}
    with pytest.warns(sl.LearnerWarning, match="'bad'"):
        result = sl.benchmark(models, X, rng.poisson(3 * risk), "deviance", 2, outcome_type="count")
    assert list(result.to_frame()["estimate"].isna()) == [True, False]
    assert "alpha" in result.report() and list(result.predictions) == ["good"]
