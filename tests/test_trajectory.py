import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import vim
from benchmarks.simulation.trajectory import BASE, TIMES, draw, true_auc
from examples import health_records
from superlearner import censored
from superlearner.learners import Linear
from superlearner.measures import AUC
from tests.reference import load

REFERENCE = load("trajectory")
QUICK = {"time": "time", "clusters": "person", "learner": Linear(), "n_jobs": 1, "cv": 3}
NUMBERS = ["estimate", "se", "ci_low", "ci_high"]


def visits(people=300, times=(0, 1, 4), missing=0.3):
    """``a`` matters more and more, ``b`` always the same; a person's errors are correlated."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"time": np.repeat(times, people)})
    table["person"] = np.tile(np.arange(people), len(times))
    table[["a", "b"]] = rng.normal(size=(len(table), 2))
    noise = rng.normal(size=people)[table["person"]] + rng.normal(size=len(table))
    table["y"] = (0.5 + 0.5 * table["time"]) * table["a"] + table["b"] + 0.7 * noise
    return table[rng.random(len(table)) >= missing].reset_index(drop=True)


@pytest.fixture(scope="module")
def result():
    return vim.trajectory(visits(), "y", **QUICK)


@pytest.mark.parametrize("case", REFERENCE["cases"], ids=lambda c: f"{c['name']}-{c['measure']}")
def test_summaries_match_the_reference(case):
    data, correct, times = REFERENCE["data"][case["data"]], case["correct"], case["times"]
    parts = [
        vim.importance_from_predictions(
            *(data[name][place] for name in ("y", "full", "reduced")),
            measure={"r_squared": "r2", "auc": "auc"}[case["measure"]],
            folds=data["fold"],
            halves=data["half"],
            inference="split" if case["sample_splitting"] else "paired",
        )
        for place in range(len(times))
    ]
    joined = {
        "keys": pd.concat([part.keys for part in parts], ignore_index=True).assign(time=times),
        "contrasts": [part.contrasts[0] for part in parts],
        "settings": {"time": "time"},
    }
    result = vim.TrajectoryResult(**vars(parts[0]) | joined)
    assert_allclose(result.to_frame()["estimate"], correct["per_time"], atol=1e-9)
    window = [times[position - 1] for position in case["window"]]
    spline = result.summarize(window, summaries="area", area="spline")
    rows = pd.concat([result.summarize(window), spline]).to_dict("records")
    names = ("average", "slope", "intercept", "autc_linear", "autc_spline")
    for row, name in zip(rows, names, strict=True):
        for column in ("estimate", "full", "reduced"):
            assert row[column] == pytest.approx(correct[name][column], rel=1e-9, abs=1e-9)
        # The reference centres influence values within folds, and states this tolerance for that.
        assert row["se"] in (pytest.approx(correct[name][key], 0.06) for key in ("se", "se_delta"))
        if case["sample_splitting"] and correct[name]["p_value"] is not None:
            z = correct[name]["estimate"] / row["se"]
            sides = 2 if name == "slope" else 1
            assert row["p_value"] == pytest.approx(
                sides * stats.norm.sf(abs(z) if sides > 1 else z)
            )


@pytest.mark.parametrize(
    ("kind", "baseline"),
    [("importance", None), ("importance", {"none": [], "b": ["b"]}), ("shapley", None)]
    + [("predictiveness", None), ("predictiveness", {"none": [], "b": ["b"]})],
)
def test_each_time_is_a_separate_analysis_of_its_rows(kind, baseline):
    table = visits()
    table["weight"] = np.random.default_rng(1).uniform(0.5, 2, len(table))
    options = {"learner": Linear(), "inference": "paired", "baseline": baseline, "n_jobs": 1}
    options |= {"clusters": "person", "sample_weight": "weight"}
    result = vim.trajectory(table, "y", time="time", kind=kind, **options)
    fold = result.predictions["fold"]
    assert (fold.groupby(table["person"]).nunique() == 1).all()
    late = table["time"] == 4
    splits = [(np.flatnonzero(fold[late] != k), np.flatnonzero(fold[late] == k)) for k in range(5)]
    alone = getattr(vim, kind)(table[late].drop(columns="time"), "y", cv=splits, **options)
    own = result.to_frame().query("time == 4")
    assert_allclose(own[NUMBERS], alone.to_frame()[NUMBERS], atol=1e-6)


def test_row_order_and_names_of_people_do_not_matter(result):
    table = visits().sample(frac=1, random_state=0)
    table["person"] = table["person"].map("p{:04}".format)
    assert_frame_equal(vim.trajectory(table, "y", **QUICK).summarize(), result.summarize())


def test_repeating_the_same_visits_adds_no_information():
    once = visits(times=[0], missing=0)
    thrice = pd.concat([once.assign(time=time) for time in (0, 1, 2)]).sample(
        frac=1, random_state=0
    )
    result = vim.trajectory(thrice, "y", ["a"], inference="paired", **QUICK)
    mean, slope = result.summarize(summaries=["mean", "slope"])["se"]
    assert mean == pytest.approx(result.to_frame()["se"][0])
    assert slope < 1e-9


def test_different_people_at_each_time_are_independent():
    table = visits()
    result = vim.trajectory(
        table.assign(person=table.index), "y", ["a"], inference="paired", **QUICK
    )
    expected = np.linalg.norm(result.to_frame()["se"]) / 3
    assert result.summarize(summaries="mean")["se"][0] == pytest.approx(expected)


def test_the_published_scenario_is_recovered_from_unbalanced_visits():
    table = draw(np.random.default_rng(0), 6000, rho=0.5, missing=0.4)
    found = vim.trajectory(table, "y", ["X3"], baseline=BASE, **QUICK).summarize()
    values = true_auc([*BASE, "X3"], 0.5) - true_auc(BASE, 0.5)
    truth = [values.mean(), *np.polyfit(TIMES, values, 1), np.trapezoid(values, TIMES)]
    assert_allclose(truth, [0.0916, -0.0238, 0.1510, 0.2684], atol=1e-4)
    assert (abs(found["estimate"] - truth) < 3 * found["se"]).all()
    assert found["se"][1] < 0.008


def test_comparing_features_subtracts_their_summaries_and_tests_both_ways(result):
    each = result.summarize().set_index(["feature", "summary"])["estimate"]
    forward, backward = (result.summarize(compare=pair) for pair in (("a", "b"), ("b", "a")))
    assert_allclose(forward["estimate"], each["a"] - each["b"])
    assert_allclose(forward["p_value"], backward["p_value"], rtol=0.5, atol=1e-6)
    assert forward.set_index("summary").loc["slope", "p_value"] < 0.001


def test_a_window_uses_only_its_times(result):
    values = result.to_frame().query("feature == 'a'").set_index("time")["estimate"]
    slope = result.summarize((0.5, None), summaries="slope")["estimate"][0]
    assert slope == pytest.approx((values[4] - values[1]) / 3)
    assert result.summarize((4, 4), summaries="mean")["estimate"][0] == pytest.approx(values[4])


@pytest.mark.parametrize(
    "convert",
    [
        lambda weeks: weeks,
        lambda weeks: pd.Timestamp("2024-03-25") + weeks,
        lambda weeks: (pd.Timestamp("2024-03-25") + weeks).dt.date,
        lambda weeks: (pd.Timestamp("2024-03-25") + weeks).astype(str),
        lambda weeks: (pd.Timestamp("2024-03-25") + weeks).dt.tz_localize("Europe/Paris"),
    ],
    ids=["durations", "timestamps", "dates", "text", "across a clock change"],
)
def test_dates_give_the_same_summaries_in_a_stated_unit(result, convert):
    table = visits()
    table["time"] = convert(pd.to_timedelta(7 * table["time"], "D"))
    dated = vim.trajectory(table, "y", **QUICK)
    weekly, daily = dated.summarize(unit="week"), dated.summarize()
    assert_allclose(weekly[NUMBERS], result.summarize()[NUMBERS])
    assert (weekly["unit"][1], daily["unit"][1]) == ("per week", "per day")
    assert daily["estimate"][1] == pytest.approx(weekly["estimate"][1] / 7)
    assert result.summarize()["unit"][1] == "per unit of time"


def dated_visits():
    table = visits(missing=0)
    days = np.random.default_rng(1).permutation(len(table)) % 366
    return table.assign(time=pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"))


@pytest.mark.parametrize(
    "breaks", ["quarter", ["2024-01-01", "2024-04-01", "2024-07-01", "2024-10-01", "2024-12-31"]]
)
def test_breaks_make_periods_in_which_people_may_recur(breaks):
    table = dated_visits().assign(y=lambda t: t["y"] > 0)
    times = vim.trajectory(table, "y", ["a"], breaks=breaks, **QUICK).times
    quarters = table.groupby(table["time"].dt.quarter)
    expected = quarters.agg(rows=("y", "size"), people=("person", "nunique"), events=("y", "sum"))
    assert_allclose(times[["rows", "people", "events"]], expected)
    assert (times["rows"] > times["people"]).all()
    assert times.loc[0, ["time", "period"]].tolist() == [
        pd.Timestamp("2024-02-15"),
        "[2024-01-01, 2024-04-01)",
    ]


def test_a_number_of_breaks_makes_periods_of_equal_length():
    times = vim.trajectory(visits(missing=0), "y", ["a"], breaks=2, **QUICK).times
    assert times[["time", "rows"]].to_numpy().tolist() == [[1, 600], [3, 300]]


def test_the_sets_behind_an_importance_are_their_own_trajectories():
    baselines = {"none": [], "b": ["b"]}
    sets = {"none": [], "none + a": ["a"], "b": ["b"], "b + a": ["a", "b"]}
    found = vim.trajectory(visits(), "y", ["a"], baseline=baselines, repeats=1, **QUICK)
    expected = vim.trajectory(visits(), "y", sets, kind="predictiveness", **QUICK)
    found = found.predictiveness()
    assert_frame_equal(found.to_frame(details=True), expected.to_frame(details=True))
    tested = found.summarize().dropna(subset="p_value")
    assert set(tested["summary"]) == {"slope"}


def test_sampled_shapley_summaries_sum_to_those_of_the_total():
    table = visits(times=(0, 1))
    table[["c", "d", "e"]] = np.random.default_rng(1).normal(size=(len(table), 3))
    shares = vim.trajectory(table, "y", kind="shapley", max_subsets=22, **QUICK).summarize()
    total = vim.trajectory(table, "y", {"all": list("abcde")}, **QUICK).summarize()
    assert_allclose(shares.groupby("summary", sort=False)["estimate"].sum(), total["estimate"])


def survival_visits():
    """The visits, their latent times to an event, and those times censored."""
    table = visits(people=900)
    time = np.exp(-table.pop("y") / 2)
    end = np.random.default_rng(1).exponential(5, len(table))
    return table, time, censored(np.minimum(time, end), time <= end)


def test_a_censored_trajectory_recovers_that_of_the_uncensored_outcome():
    table, time, outcome = survival_visits()
    result = vim.trajectory(table, outcome, ["a"], measure=AUC(horizon=[0.5, 1]), **QUICK)
    found = result.summarize().query("horizon == 1").reset_index()
    expected = vim.trajectory(table, time <= 1, ["a"], **QUICK).summarize()
    assert (abs(found["estimate"] - expected["estimate"]) < 2 * found["se"]).all()
    assert_allclose(
        result.times["events"], table.assign(e=outcome["event"]).groupby("time")["e"].sum()
    )
    assert len(result.plot().get_legend().get_texts()) == 2


def test_a_horizon_past_one_times_follow_up_names_that_time():
    table, _, outcome = survival_visits()
    cut = (table["time"] == 4) & (outcome["time"] > 0.8)
    outcome["time"][cut], outcome["event"][cut] = 0.8, False
    with pytest.raises(ValueError, match="at time 4: The horizon 1 is beyond"):
        vim.trajectory(table, outcome, ["a"], measure=AUC(horizon=1), **QUICK)


def test_a_two_phase_trajectory_recovers_that_of_its_cohort():
    table = visits(people=6000)
    chance = np.where(abs(table["y"]) < 1, 0.9, 0.15)
    seen = np.random.default_rng(1).random(len(table)) < chance
    cohort = vim.trajectory(table, "y", ["a"], **QUICK).summarize()
    table["a"] = table["a"].where(seen)
    found = vim.trajectory(table, "y", ["a"], sampling=vim.TwoPhase(seen, chance), **QUICK)
    naive = vim.trajectory(table[seen], "y", ["a"], **QUICK).summarize()
    found = found.summarize()
    assert (abs(found["estimate"] - cohort["estimate"]) < 3 * found["se"]).all()
    assert abs(naive["estimate"][0] - cohort["estimate"][0]) > 3 * found["se"][0]


def test_rare_events_stay_calibrated_in_the_example():
    table = health_records.simulate(share=0.5).query("month < 6")
    features = {"all": ["age", "sex", "prior_self_harm", "PHQi9"]}
    options = {"time": "month", "clusters": "person", "inference": "paired", "cv": 3, "n_jobs": 1}
    result = vim.trajectory(table, "attempt", features, kind="predictiveness", **options)
    low = table["risk"] < 0.0015
    assert 0.5 < result.predictions["all"][low].mean() / table["risk"][low].mean() < 1.6
    assert result.predictions["all"].mean() == pytest.approx(table["attempt"].mean(), rel=0.05)


def test_the_plot_draws_each_trend_and_keeps_names_as_text():
    table = visits().rename(columns={"a": "_$a_{$", "time": "$t_{$"})
    result = vim.trajectory(table, "y", **QUICK | {"time": "$t_{$"})
    axes = result.plot(top=1)
    axes.figure.canvas.draw()
    _, slope, intercept, _ = result.summarize()["estimate"][:4]
    assert_allclose(axes.lines[1].get_ydata(), intercept + slope * np.array([0, 1, 4]))
    assert len(axes.get_legend().get_texts()) == 1


def spoiled(column, rows, value):
    table = visits(missing=0)
    table[column] = table[column].mask(table.index.isin(rows), value)
    return table


@pytest.mark.parametrize(
    ("table", "arguments", "message"),
    [
        (
            spoiled("time", [3, 7], np.nan),
            {},
            r"time is missing in 2 rows \(positions 3, 7\).*drop",
        ),
        (
            spoiled("person", [5], np.nan),
            {},
            r"clusters is missing in 1 rows \(positions 5\).*drop",
        ),
        (spoiled("y", range(300, 600), 1.0), {}, "does not vary.*at time 1.*breaks"),
        (spoiled("y", range(600, 900), -1).eval("y = y > 0"), {}, "0 .*events.*at time 4.*breaks"),
        (dated_visits(), {}, "366 different values, from 2024-01-01.*breaks='quarter'"),
        (visits().assign(time="week one"), {}, "numbers, or dates.*'week one'"),
        (visits(), {"breaks": [1, 5]}, r"outside the breaks in \d+ rows \(positions 0, .*Widen"),
        (visits(), {"breaks": [0, 2, 3, 5]}, r"No row has its time in \[2, 3\)"),
        (visits(), {"breaks": [0, 5, 2]}, "must increase"),
        (visits(), {"breaks": "month"}, "list of edges"),
        (dated_visits(), {"breaks": [0, 400]}, "breaks holds numbers, but the times are dates"),
        (visits().eval("w = time * 1.0"), {"sample_weight": "w"}, "at time 0 has weight zero"),
        (visits(), {"clusters": None}, "which rows are one person's"),
        (visits(), {"kind": "shap"}, "kind must be one of"),
        (visits(), {"max_subsets": 64}, "kind='shapley'"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_bad_data_name_the_rows_or_the_time_and_the_remedy(table, arguments, message):
    with pytest.raises(ValueError, match=message):
        vim.trajectory(table, "y", **QUICK | arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"window": (1, 3)}, "at least two times.*summaries='mean'"),
        ({"window": (5, 9)}, "No time lies from 5 to 9"),
        ({"window": 4}, "first time, last time"),
        ({"unit": "year"}, "holds numbers"),
        ({"summaries": "median"}, "summaries must be among"),
        ({"area": "simpson"}, "area must be one of"),
        ({"compare": ("a", "z")}, "no feature 'z'"),
    ],
)
def test_bad_summaries_are_refused(result, arguments, message):
    with pytest.raises(ValueError, match=message):
        result.summarize(**arguments)
