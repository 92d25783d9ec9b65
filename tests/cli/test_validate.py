"""``superlearner validate`` gives the library's numbers, however the new file was saved."""

from pathlib import Path

import numpy as np
import pytest

import superlearner
from superlearner.measures import NetBenefit
from tests.cli.test_commands import QUICK, assert_same, table
from tests.test_validation import FOLLOW_UP, D

VALIDATE = "validate model.sl new.csv --outcome y"


@pytest.fixture
def new(study, run):
    run(f"fit study.csv --outcome y {QUICK} --save model.sl")
    new = study.sample(150, random_state=0).reset_index(drop=True)
    new["published"] = np.clip(0.5 + new["phq_1"] / 4, 0.05, 0.95).round(3)
    new.to_csv("new.csv", index=False)
    return new


def test_it_matches_the_library_and_writes_every_output(new, run):
    measures = "--measure auc,brier --measure 'net_benefit(threshold=0.4)'"
    files = "--report r.html --plot a.png --roc b.png --calibration c.png --decision-curve d.png"
    done = run(f"{VALIDATE} --score published --by site {measures} --level 0.9 --out - {files}")
    models = {"model": superlearner.load("model.sl"), "published": "published"}
    result = superlearner.validate(models, new, new["y"], ["auc", "brier", NetBenefit(0.4)], "site")
    assert_same(done, result.to_frame(0.9))
    assert all(Path(f"{name}.png").stat().st_size for name in "abcd")
    assert "site = West" in Path("r.html").read_text() and "observed_expected" in done.stderr


def test_another_spelling_of_the_file_changes_nothing(new, run):
    expected = table(run(f"{VALIDATE} --by site --out -"))
    other = new.assign(y=new["y"].str.upper(), site=new["site"] + " ").rename(columns=str.upper)
    other = other.reindex([*range(70), 1000, *range(70, 150)])
    other.loc[1000, other.columns.drop("Y")] = other.iloc[0].drop("Y")
    Path("new.csv").write_text(
        "Later patients\n\n" + other.to_csv(sep=";", decimal=",", index=False)
    )
    assert_same(run(f"{VALIDATE} --by site --drop-missing-outcome --out -"), expected)


def test_columns_in_another_unit_are_named(new, run):
    new.assign(age=12 * new["age"]).to_csv("new.csv", index=False)
    assert (
        "'age' is" in run(VALIDATE).stdout and "'age' is" in run("predict model.sl new.csv").stderr
    )


def test_mistakes_are_answered_in_one_line(new, refused):
    new.assign(published=new["published"].mask(new.index == 3)).to_csv("new.csv", index=False)
    for line, message in {
        "validate new.csv --outcome y": "Name a MODEL",
        f"{VALIDATE} --score published": "lines 5",
        f"{VALIDATE} --report model.sl": "would overwrite",
        f"{VALIDATE} --measure net_benefit": "net_benefit(threshold=...)",
        f"{VALIDATE} --horizon 5": "censored outcome",
        "validate model.sl new.csv --outcome site": "Recode it to match",
        "benchmark study.csv --outcome age --decision-curve d.png": "binary or censored",
    }.items():
        assert message in refused(line)


def test_importance_and_benchmark_take_subgroups(study, run):
    for command in ("importance --features phq_1", "benchmark --report r.html"):
        done = run(f"{command} study.csv --outcome y --by site {QUICK} --out -")
        assert list(table(done)["subgroup"].unique()) == ["North", "South", "West"]


def test_a_published_models_risks_may_come_at_several_horizons(tmp_path, monkeypatch, run):
    monkeypatch.chdir(tmp_path)
    frame = D.assign(early=D["good"] / 2)
    frame.to_csv("new.csv", index=False)
    options = "--score mine=early,good --horizon 1 --horizon 3 --covariates poor --measure brier"
    done = run(f"validate new.csv --time time --event event {options} --out -")
    models = {"mine": frame[["early", "good"]]}
    result = superlearner.validate(
        models, frame, FOLLOW_UP, "brier", horizon=[1, 3], covariates=["poor"]
    )
    assert_same(done, result.to_frame())
