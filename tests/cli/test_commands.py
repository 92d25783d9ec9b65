"""The commands give the library's numbers, and answer mistakes before fitting."""

import json
import os
import pickle
import socket
import subprocess
import sys
from importlib.metadata import distribution
from io import StringIO
from pathlib import Path

import dask
import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from click.testing import CliRunner
from distributed import LocalCluster
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import superlearner
import vim
from superlearner.measures import AUC, AverageValue, Sensitivity
from vim.cli import main
from vim.cli.messages import in_flags

QUICK = "--learners fast --cv 2 --jobs 1"
OPTIONS = {"learner": "fast", "cv": 2, "n_jobs": 1}
IMPORTANCE = f"importance study.csv --outcome y {QUICK}"


def table(done):
    return pd.read_csv(StringIO(done.stdout))


def assert_same(done, expected):
    assert_frame_equal(table(done), pd.read_csv(StringIO(expected.to_csv(index=False))))


def test_help_needs_no_numerical_library():
    script = (
        "import sys; from vim.cli import main\n"
        "for words in [[], *([name] for name in main.commands)]:\n"
        "    main([*words, '--help'], standalone_mode=False)\n"
        "sys.exit(' '.join({'numpy', 'pandas', 'superlearner'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count("Usage:") == 1 + len(main.commands)


def test_the_only_command_installed_is_superlearner():
    assert [point.name for point in distribution("superlearner").entry_points] == ["superlearner"]


def test_demo_prints_weights_and_importance_and_saves_the_plot(study, run):
    done = run("demo --learners fast")
    assert "weight" in done.stdout and "body mass index" in done.stdout
    assert Path("importance.png").read_bytes().startswith(b"\x89PNG")


def test_importance_prints_the_table_and_says_what_it_read(study, run):
    done = run(f"{IMPORTANCE} --features phq_1 --out result.csv")
    expected = vim.importance(study, "y", ["phq_1"], **OPTIONS)
    assert done.stdout == f"{expected}\n"
    assert_frame_equal(pd.read_csv("result.csv"), expected.to_frame(), check_dtype=False)
    assert "Read 200 rows and 5 columns" in done.stderr
    assert f"binary, with {(study['y'] == 'yes').sum()} events (y = yes)" in done.stderr


def test_every_option_reaches_the_library(study, run):
    rng = np.random.default_rng(1)
    study = study.assign(id=np.arange(200) // 2, w=rng.integers(1, 4, 200), note="x")
    study["code"] = rng.integers(1, 4, 200)
    study.loc[:9, "age"] = np.nan
    study.fillna(-9).to_csv("study.csv", index=False)
    Path("groups.json").write_text(json.dumps({"place": ["SITE", "code"]}), "utf-8-sig")
    done = run(
        f"{IMPORTANCE} --clusters id --weights W --ignore note --categorical code --missing age=-9 "
        "--positive No --group 'mood=phq_*' --groups groups.json --baseline old=age "
        "--baseline nothing=none --measure 'auc,sensitivity(cutoff=0.3)' --inference split "
        "--repeats 2 --seed 3 --level 0.9 --margin 0.01 --adjust holm --out -"
    )
    expected = vim.importance(
        study.drop(columns="note"),
        "y",
        {"mood": ["phq_1", "phq_2"], "place": ["site", "code"]},
        baseline={"old": ["age"], "nothing": []},
        measure=[AUC(), Sensitivity(cutoff=0.3)],
        clusters="id",
        sample_weight="w",
        categorical=["code"],
        positive="no",
        inference="split",
        repeats=2,
        random_state=3,
        **OPTIONS,
    )
    assert_same(done, expected.to_frame(0.9, 0.01, "holm"))
    assert "90% intervals" in done.stderr


def test_the_event_is_the_later_code_whatever_its_label_or_case(study, run):
    ill = study["y"] == "yes"
    labels = {"y": {0: "well", 1: "ill"}}
    pyreadstat.write_sav(study.assign(y=ill * 1), "study.sav", variable_value_labels=labels)
    study.assign(y=np.where(ill, "Yes", "no")).to_csv("cased.csv", index=False)
    for file, label in (("study.sav", "ill"), ("cased.csv", "Yes")):
        done = run(f"importance {file} --outcome y --features age {QUICK}")
        assert f"{ill.sum()} events (y = {label})" in done.stdout


def test_rows_without_an_outcome_are_dropped_only_on_request(study, run, refused):
    study.loc[[0, 5], "y"] = None
    study.to_csv("study.csv", index=False)
    assert "2 of 200 rows (lines 2, 7)" in refused(IMPORTANCE)
    done = run(f"{IMPORTANCE} --features age --drop-missing-outcome")
    assert done.stdout.startswith("198 rows")
    assert "2 of 200 rows have no outcome" in done.stderr


def test_shapley_matches_the_library(study, run):
    done = run(f"shapley study.csv --outcome y --only phq_1,site {QUICK} --out -")
    assert_same(done, vim.shapley(study[["phq_1", "site", "y"]], "y", **OPTIONS).to_frame())


def test_trajectory_matches_the_library_and_show_remakes_it(study, run, refused):
    visits = pd.to_datetime(["2020-01-15", "2020-07-15", "2021-01-15"])
    long = pd.concat(
        [study.assign(id=range(200), when=time, y=study["phq_2"] + study["phq_1"] * k)
         for k, time in enumerate(visits)]
    )  # fmt: skip
    long.to_csv("long.csv", index=False, date_format="%d/%m/%Y")
    line = f"trajectory long.csv --outcome y --time when --clusters id --features phq_1 {QUICK}"
    assert "No time lies from 2030-01-01" in refused(f"{line} --window 2030-01-01,")
    assert "No time lies" in refused(f"{line} --breaks year --window ,2020-02-01")
    done = run(f"{line} --out - --save result.vim")
    expected = vim.trajectory(long, "y", ["phq_1"], time="when", clusters="id", **OPTIONS)
    assert_same(done, expected.to_frame())
    assert "slope" in done.stderr
    run("show result.vim --window 2020-07-01, --summary summary.csv --report page.html")
    summary = expected.summarize(("2020-07-01", None))
    assert_allclose(pd.read_csv("summary.csv")["estimate"], summary["estimate"])
    assert "<h2>Summaries</h2>" in Path("page.html").read_text("utf-8")


@pytest.fixture
def followed(study):
    """The study with a censored outcome, coded as R's survival data are: 2 is a death."""
    rng = np.random.default_rng(2)
    time, end = rng.exponential(np.exp(-study["phq_1"]) * 400), rng.uniform(200, 900, 200)
    frame = study[["age", "phq_1"]].assign(days=np.minimum(time, end).round(), end=1 + (time < end))
    frame.to_csv("followed.csv", index=False)
    return frame[["age", "phq_1"]], superlearner.censored(frame["days"], frame["end"] == 2)


def test_a_censored_outcome_matches_the_library(followed, run, refused):
    line = f"importance followed.csv --time days --event end {QUICK}"
    assert "holds '1', '2'; name the one that marks it with --positive" in refused(line)
    done = run(f"{line} --positive 2 --measure auc --horizon 100 --horizon 300 --out - --save r")
    expected = vim.importance(*followed, measure=AUC(horizon=[100, 300]), **OPTIONS)
    assert_same(done, expected.to_frame())
    assert_frame_equal(vim.load("r").to_frame(), expected.to_frame())
    assert "Censoring was taken" in expected.methods()


def test_a_survival_ensemble_predicts_at_horizons(followed, run):
    run(f"fit followed.csv --time days --event end --positive 2 {QUICK} --save model.pkl")
    model = superlearner.SuperLearnerSurvival("fast", cv=2, n_jobs=1).fit(*followed)
    predicted = table(run("predict model.pkl followed.csv --horizon 300"))
    assert_allclose(predicted["survival_300"], model.predict_survival(followed[0], [300])[:, 0])
    assert_allclose(predicted["risk"], model.predict(followed[0]))


def test_two_phase_sampling_matches_the_library(study, run):
    observed = (study["y"] == "yes") | (np.arange(200) % 2 == 0)
    study["phq_2"] = study["phq_2"].where(observed)
    study.assign(assayed=np.where(observed, "Yes", "No")).to_csv("study.csv", index=False)
    done = run(f"{IMPORTANCE} --features phq_2 --observed assayed --strata y --out -")
    sampling = vim.TwoPhase(observed, strata=study["y"])
    expected = vim.importance(study, "y", ["phq_2"], sampling=sampling, **OPTIONS)
    assert_same(done, expected.to_frame())
    assert "inverse of their sampling probability" in expected.methods()


def test_a_treatment_rule_matches_the_library(study, run):
    study["arm"] = np.arange(200) % 2
    study.to_csv("study.csv", index=False)
    done = run(f"{IMPORTANCE} --measure 'average_value(treatment=Arm, propensity=0.5)' --out -")
    expected = vim.importance(study, "y", measure=AverageValue("arm", 0.5), **OPTIONS)
    assert_same(done, expected.to_frame())
    assert "treatment rule" in expected.methods()


def test_benchmark_scores_the_chosen_event(study, run):
    options = "--learners fast --cv 3 --jobs 1 --measure sensitivity --out - --roc roc.svg"
    done = run(f"benchmark study.csv --outcome y --positive no {options}")
    model = superlearner.SuperLearnerClassifier("fast", n_jobs=1)
    X, y = study.drop(columns="y"), study["y"] == "no"
    expected = superlearner.benchmark(model, X, y, "sensitivity", cv=3).to_frame()
    assert_allclose(table(done)["estimate"], expected["estimate"])
    assert "super_learner (AUC" in Path("roc.svg").read_text("utf-8")


def test_predict_reads_a_new_file_as_fit_read_the_first(study, run, refused):
    done = run(f"fit study.csv --outcome y --missing 999 {QUICK} --save model.pkl --out -")
    X = study.drop(columns="y")
    model = superlearner.SuperLearnerClassifier("fast", cv=2, n_jobs=1).fit(X, study["y"])
    assert_allclose(table(done)["weight"], model.weights_, atol=1e-9)

    new = X[:3].assign(age=[np.nan, 30, 40], site=["West", "North", "Mars"])
    typed = new.fillna(999).assign(site=["WEST", "north", "Mars"], id=["007", "008", "009"])
    typed.iloc[:, ::-1].rename(columns=str.upper).to_csv("new.csv", sep=";", index=False)
    done = run("predict model.pkl new.csv --keep id")
    assert_allclose(table(done)["probability_yes"], model.predict_proba(new)[:, 1])
    assert done.stdout.splitlines()[1].startswith("2,007,")
    assert "'Mars', which the model never saw" in done.stderr

    new.assign(age="2020-01-01").to_csv("new.csv", index=False)
    assert "held numbers when the model was fitted" in refused("predict model.pkl new.csv")
    assert "not a file that save() or --save wrote" in refused("predict study.csv new.csv")
    assert "overwrite an input" in refused("fit study.csv --outcome y --save study.csv")


def test_names_stay_text_in_spreadsheets(study, run):
    names = ["=SUM(A1)", "$a_1$", "#REF!", "a,b=c"]
    study.set_axis([*names, "y"], axis=1).to_csv("study.csv", index=False)
    run(f"{IMPORTANCE} --baseline '=SUM(A1)' --save r.vim --out r.csv")
    written = pd.read_csv("r.csv")
    assert written["feature"].tolist() == names[1:]
    assert set(written["baseline"]) == {"'=SUM(A1)"}
    run("show r.vim --out r.xlsx")
    rows = list(openpyxl.load_workbook("r.xlsx").active.iter_rows(min_row=2))
    assert [(row[0].value, row[0].data_type) for row in rows] == [(n, "s") for n in names[1:]]
    assert {(row[2].value, row[2].data_type) for row in rows} == {("=SUM(A1)", "s")}


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("--features agee", "no column 'agee'; did you mean 'age'"),
        ("--ignore 'bp_*'", "No column of study.csv matches 'bp_*'"),
        ("--features y", "it is the --outcome"),
        ("--features age --ignore age", "--ignore or --only leaves it out"),
        ("--clusters y", "both --outcome and --clusters"),
        ("--outcome age", "more than once"),
        ("--positive yess", "no value 'yess'; did you mean 'yes'"),
        ("--weights site", "'site' of study.csv must hold numbers, not"),
        ("--missing y=yes --missing y=no --drop-missing-outcome", "No row has a value in 'y'"),
        ("--measure 'ppv(cutoff=high)'", "cutoff of ppv must be a number"),
        ("--group a=age --group a=site", "'a' is used twice"),
        ("--groups study.csv", "is not JSON"),
        ("--baseline age --baseline site", "repeated without names"),
        ("--measure acu", "no measure 'acu'; did you mean 'auc'"),
        ("--measure 'ppv(cut=1)'", "no option 'cut'"),
        ("--horizon 5", "add --event"),
        ("--auxiliary site", "needs --observed"),
        ("--cv 150", "--cv "),
        ("--level 95", "--level"),
        ("--margin nan", "finite"),
        ("--sheet one", "not a workbook"),
        ("--out ./study.csv", "would overwrite an input file"),
        ("--out link.csv", "would overwrite an input file"),
        ("--out a.csv --save a.csv", "would overwrite the file of --out"),
        ("--out absent/a.csv", "its folder does not exist"),
        ("--save .", "it is a folder"),
        ("--plot figure.docx", "must end in one of .png"),
        ("--cache study.csv", "cannot be written"),
    ],
)
def test_a_mistake_is_refused_in_one_line_before_fitting(study, refused, mistake, message):
    os.link("study.csv", "link.csv")
    before = Path("study.csv").read_bytes()
    assert message in refused(f"{IMPORTANCE} {mistake}")
    assert Path("study.csv").read_bytes() == before
    assert sorted(os.listdir()) == ["link.csv", "study.csv"]


def test_a_full_disk_does_not_cost_the_table(study, monkeypatch):
    def fill_the_disk(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "savez_compressed", fill_the_disk)
    done = CliRunner().invoke(main, f"{IMPORTANCE} --features age --save result.vim")
    assert done.exit_code == 1
    assert done.stderr.endswith("Error: result.vim: No space left on device.\n")
    assert "ci_low" in done.stdout


def test_a_missing_extra_is_named_before_fitting(study, refused, monkeypatch):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    assert 'pip install ".[files]"' in refused(f"{IMPORTANCE} --out result.xlsx")


def test_advice_names_options_but_leaves_the_users_words():
    advice = "Column 'cv=3' isn't AUC (horizon=5). Use cv=3, sample_weight or inference='split'."
    assert in_flags(advice) == (
        "Column 'cv=3' isn't AUC (horizon=5). Use --cv 3, --weights or --inference split."
    )


def test_a_cache_spares_the_second_run_its_fits(study, run, monkeypatch):
    line = f"{IMPORTANCE} --features age --cache fits"
    first = run(line)
    monkeypatch.setattr("superlearner.crossfit.tasks._fit_library", None)
    assert run(line).stdout == first.stdout


def test_a_scheduler_does_the_fitting_and_gives_the_same_table(study, run):
    line = "importance study.csv --outcome y --features age --learners fast --cv 2"
    options = {"processes": False, "protocol": "tcp://", "host": "127.0.0.1"}
    with LocalCluster(n_workers=1, threads_per_worker=2, dashboard_address=None, **options) as own:
        remote = run(f"{line} --scheduler {own.scheduler_address}")
        assert own.workers[0].state.executed_count > 0
    assert remote.stdout == run(f"{line} --jobs 1").stdout


def test_an_absent_scheduler_is_named(study, refused):
    with socket.socket() as unused, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        unused.bind(("127.0.0.1", 0))  # Ours, so that nothing else can be listening there.
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        assert f"No Dask scheduler answers at {address}" in refused(
            f"{IMPORTANCE} --scheduler {address}"
        )


def test_fit_saves_a_pickle_only_under_a_pickles_name(study, run, refused):
    for name in ("model.sl", "model.pkl"):
        run(f"fit study.csv --outcome phq_1 --learners fast --save {name}")
    saved, pickled = (table(run(f"predict {name} study.csv")) for name in ("model.sl", "model.pkl"))
    pd.testing.assert_frame_equal(saved, pickled)
    assert len(pickle.loads(Path("model.pkl").read_bytes()).oof_predictions_) == len(study)
    assert "document" in np.load("model.sl", allow_pickle=False)
    Path("model.pkl").rename("renamed.sl")
    assert "is a pickle" in refused("predict renamed.sl study.csv")
