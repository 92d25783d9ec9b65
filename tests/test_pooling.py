"""Results from imputed tables, pooled by Rubin's rules."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import vim
from superlearner import benchmark, validate
from superlearner.learners import Linear
from superlearner.measures.rubin import rubins_rules
from tests.helpers import linear_data
from tests.test_surveys import REFERENCE
from vim.inference.contrast import Evidence

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
QUICK = {"learner": Linear(), "repeats": 1}
X, Y = linear_data(240, 3)
TABLES = [
    X.assign(x1=X["x1"].where(X.index % 3 > 0, np.random.default_rng(k).normal(size=240)))
    for k in range(4)
]


@pytest.mark.parametrize("name, df", [("small", 16), ("large", np.inf)])
def test_rubins_rules_are_those_of_mice(name, df):
    imputed = REFERENCE["imputed"]
    found = rubins_rules(imputed["estimates"], imputed["errors"], df)
    assert found._asdict() == pytest.approx(imputed[name])


def assert_pooled(found, tables, df=np.inf):
    estimates, errors = (np.column_stack([own[k] for own in tables]) for k in ("estimate", "se"))
    expected = [rubins_rules(*own, df) for own in zip(estimates, errors, strict=True)]
    assert_allclose(found[["estimate", "se", "df", "fmi"]], expected, 1e-6)


@pytest.mark.parametrize("inference", ["guarded", "split", "paired"])
def test_estimates_and_comparisons_are_pooled_and_survive_saving(inference, tmp_path):
    clusters = np.arange(240) // 8
    results = [
        vim.importance(own, Y, clusters=clusters, inference=inference, **QUICK) for own in TABLES
    ]
    vim.pool(results).save(tmp_path / "pooled.vim")
    pooled = vim.load(tmp_path / "pooled.vim")
    table = pooled.to_frame(details=True)
    assert_pooled(table, [one.to_frame() for one in results], 29)
    assert_pooled(pooled.compare("x0", "x1"), [one.compare("x0", "x1") for one in results], 29)
    assert_allclose(table["full"], np.mean([one.to_frame()["full"] for one in results], axis=0))
    if inference == "split":
        reach = stats.t.isf(0.025, table["df"]) * table["se"]
        assert_allclose(table["ci_high"], table["estimate"] + reach)
        assert_allclose(table["p_value"], stats.t.sf(table["estimate"] / table["se"], table["df"]))
    if inference == "guarded":
        for level in (0.5, 0.95, 0.9999):
            table = pooled.to_frame(level)
            assert list(table["ci_low"] > 0) == list(table["p_value"] < 1 - level)
        assert list(pooled.to_frame(adjust="simultaneous")["p_value"] < 0.05) == [True, True, False]
    assert "4 imputations of 240 rows" in str(pooled) and "Rubin" in pooled.report()


def test_equal_tables_give_the_result_of_one():
    result = vim.importance(X, Y, **QUICK)
    table = vim.pool([result] * 3).to_frame()
    pd.testing.assert_frame_equal(table.drop(columns=["df", "fmi"]), result.to_frame(), rtol=1e-7)
    assert (table["fmi"] == 0).all()


def test_pooled_score_tests_keep_their_level_where_their_mean_would_not():
    """A third of the information is missing, so each table's z has a variance of two."""
    rng = np.random.default_rng(0)
    z = np.abs(1.5**0.5 * rng.normal(size=(4000, 1)) + 0.5**0.5 * rng.normal(size=(4000, 10)))
    pooled = [Evidence.pooled([Evidence("line", k, 0, 1, 1, 1) for k in own], 10) for own in z]
    assert 0.035 < np.mean([one.p_value() < 0.05 for one in pooled]) < 0.06
    assert np.mean(z.mean(axis=1) > 1.96) > 0.1


def test_shapley_values_and_trajectories_are_pooled():
    results = [vim.shapley(own, Y, **QUICK) for own in TABLES]
    assert_pooled(vim.pool(results).leave_out(), [one.leave_out() for one in results])
    assert vim.pool(results).plot() is not None
    visit, person = np.divmod(np.arange(240), 120)
    results = [vim.trajectory(own, Y, time=visit, clusters=person, **QUICK) for own in TABLES]
    pooled = vim.pool(results)
    for table in (
        lambda one: one.summarize(),
        lambda one: one.summarize(compare=("x0", "x1")),
        lambda one: one.predictiveness().to_frame(),
    ):
        assert_pooled(table(pooled), [table(one) for one in results])
    assert pooled.times["rows"].tolist() == [120, 120]


def test_validations_and_benchmarks_are_pooled():
    y, by = Y > 0, X["x2"] > 0
    risks = [stats.norm.cdf(own[["x0", "x1"]] @ np.array([[2, 1], [1, 1]])) for own in TABLES]
    results = [validate(dict(zip("ab", own.T, strict=True)), None, y, by=by) for own in risks]
    pooled = vim.pool(results)
    for table in (
        lambda one: one.to_frame(),
        lambda one: one.overall().compare(),
        lambda one: one.compare(subgroups=True),
        lambda one: one.overall().decision_curve([0.3, 0.5]),
    ):
        assert_pooled(table(pooled), [table(one) for one in results])
    slopes = [
        one.overall().calibration().query("statistic == 'slope'") for one in (pooled, *results)
    ]
    errors = [
        (own["ci_high"] - own["estimate"]).iloc[0] / stats.norm.isf(0.025) for own in slopes[1:]
    ]
    estimate, se, df, _ = rubins_rules(
        [own["estimate"].iloc[0] for own in slopes[1:]], errors, np.inf
    )
    assert slopes[0]["ci_low"].iloc[0] == pytest.approx(estimate - stats.t.isf(0.025, df) * se)
    assert "Rubin" in vim.pool([one.overall() for one in results]).report()
    results = [benchmark(Linear(), own, Y) for own in TABLES]
    assert_pooled(vim.pool(results).to_frame(), [one.to_frame() for one in results])


def test_only_the_same_analysis_can_be_pooled():
    first = vim.importance(X, Y, **QUICK)
    for other, message in [
        (vim.importance(X, Y, ["x0"], **QUICK), "differ in their feature"),
        (vim.importance(X, Y, measure="mse", **QUICK), "differ in their measure"),
        (vim.importance(X[:200], Y[:200], **QUICK), r"differ in their rows \(240, against 200\)"),
        (vim.importance(X, Y.rename("other"), **QUICK), "differ in their outcome"),
        (vim.importance(X, Y, inference="split", **QUICK), "differ in their inference"),
        (vim.importance(X, Y, clusters=X.index // 2, **QUICK), "differ in their clusters"),
        (vim.shapley(X, Y, **QUICK), "differ in their kind"),
        (vim.pool([first, first]), "already pooled"),
    ]:
        with pytest.raises(ValueError, match=message):
            vim.pool([first, other])
    risks = stats.norm.cdf(X["x0"])
    for analyse, message in [
        (lambda k: vim.importance_from_predictions(Y > 0, risks, risks / 2, positive=k), "event"),
        (lambda k: validate(risks, None, Y > 0, positive=k), "event"),
        (lambda k: benchmark(Linear(), X.iloc[:, k:], Y), "features"),
        (
            lambda k: vim.importance_from_predictions(Y, Y / 2, risks, by=X.index % (2 + k)),
            "subgroup",
        ),
    ]:
        with pytest.raises(ValueError, match=f"differ in their {message}"):
            vim.pool([analyse(0), analyse(1)])
    with pytest.raises(ValueError, match="two or more"):
        vim.pool(first)
    with pytest.raises(TypeError, match="a list of results"):
        vim.pool([first.to_frame()] * 2)
