"""Clusters, caches and interruptions."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import CancelledError
from contextlib import closing
from itertools import count
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from threadpoolctl import threadpool_info

import vim
from superlearner import SuperLearnerRegressor, library
from superlearner.crossfit import tasks as crossfitter
from superlearner.crossfit import workers
from superlearner.crossfit.workers import run_tasks
from superlearner.data.table import Table
from superlearner.learners import Kernel
from superlearner.learners.progress import step
from tests.helpers import Logged, linear_data, messy_data

ROOT = Path(__file__).parents[1]


def ignore(progress):
    pass


def assert_same(first, second, exact=True):
    """Dask's numbers have been seen to differ from the serial ones in the last bit."""
    tolerance = {"check_exact": True} if exact else {"rtol": 1e-10, "atol": 1e-13}
    pd.testing.assert_frame_equal(first.to_frame(), second.to_frame(), **tolerance)


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as local,
        Client(local) as client,
    ):
        yield client


def test_a_dask_cluster_gives_the_serial_numbers(cluster, tmp_path):
    X, y = messy_data(200)
    learners = library() | {"logged": Logged(tmp_path / "log")}
    with joblib.parallel_config(backend="dask"):
        result = vim.importance(X, y, ["dose"], learner=learners)
        model = SuperLearnerRegressor("fast").fit(X, y)
    processes = set((tmp_path / "log").read_text().split())
    assert processes and str(os.getpid()) not in processes
    assert_same(result, vim.importance(X, y, ["dose"], learner=learners, n_jobs=1), exact=False)
    assert_allclose(model.predict(X), SuperLearnerRegressor("fast", n_jobs=1).fit(X, y).predict(X))


def test_a_small_analysis_has_a_task_for_each_of_many_workers(monkeypatch):
    X, y = linear_data()
    options, counts = {"learner": "fast", "inference": "paired", "cv": 3, "n_jobs": 1}, []
    whole = vim.importance(X, y, **options)
    monkeypatch.setattr(crossfitter, "standing_workers", lambda _: 16)
    monkeypatch.setattr(
        crossfitter,
        "run_tasks",
        lambda own, *rest: counts.append(len(own)) or run_tasks(own, *rest),
    )
    assert_same(vim.importance(X, y, **options), whole)
    assert counts == [18]


def test_only_the_callers_own_backend_has_standing_workers(cluster):
    assert workers.standing_workers(-1) == 1
    with joblib.parallel_config(backend="dask"):
        assert workers.standing_workers(-1) == 2


def test_the_table_is_not_sent_with_every_task(cluster, monkeypatch):
    sent = []
    monkeypatch.setattr(
        Table, "__getstate__", lambda table: sent.append(1) or vars(table), raising=False
    )
    with joblib.parallel_config(backend="dask"):
        vim.importance(*linear_data(), learner=Ridge(), repeats=3)
    assert 1 <= len(sent) <= 4  # For 30 tasks, and then 80 for the score tests.


def test_only_a_long_run_announces_its_size(capsys, monkeypatch):
    vim.importance(*linear_data(), learner=Ridge())
    assert not capsys.readouterr().err
    monkeypatch.setattr("superlearner.crossfit.tasks._LONG_FITS", 50)
    vim.importance(*linear_data(), learner=Ridge())
    assert "0/60" in capsys.readouterr().err


def test_a_dask_worker_may_die_part_way(cluster, tmp_path):
    X, y = linear_data(2000)
    with joblib.parallel_config(backend="dask"):
        result = vim.importance(X, y, learner=Logged(tmp_path / "log", die_at=22))
    assert (tmp_path / "log.died").exists()
    serial = vim.importance(X, y, learner=Logged(tmp_path / "serial"), n_jobs=1)
    assert_same(result, serial, exact=False)


def test_local_processes_give_the_serial_numbers(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "_WORTH_PROCESSES", 0)
    X, y = messy_data(200)
    learners = library("fast") | {"logged": Logged(tmp_path / "log")}
    result = vim.importance(X, y, ["site"], learner=learners, n_jobs=2)
    assert len(set((tmp_path / "log").read_text().split())) > 1
    assert_same(result, vim.importance(X, y, ["site"], learner=learners, n_jobs=1))


@pytest.mark.parametrize(("count_of_tasks", "here"), [(4, 0), (5, 1)])
def test_a_slow_first_task_moves_to_the_workers_only_if_that_saves_a_turn(
    monkeypatch, count_of_tasks, here
):
    def work(number):
        for _ in range(10):
            step(1)
        return number, threading.current_thread() is threading.main_thread()

    monkeypatch.setattr(workers, "_PROCESSES", {"backend": "threading"})
    monkeypatch.setattr(workers, "perf_counter", count().__next__)
    counted, tasks = [], [workers.Task(work, (number,), 10) for number in range(count_of_tasks)]
    results = list(workers.run_tasks(tasks, 2, False, counted.append))
    assert results == [(number, number < here) for number in range(count_of_tasks)]
    assert sum(counted) == 10 * count_of_tasks


def test_a_small_run_starts_no_workers(monkeypatch):
    monkeypatch.setattr(workers, "Parallel", lambda *_, **__: pytest.fail("workers were started"))
    monkeypatch.setattr(workers, "perf_counter", count(0, 0.01).__next__)  # Whatever the machine.
    assert len(vim.importance(*linear_data(), learner=Ridge(), n_jobs=2).keys) > 1


class Counted:
    """Runs cached analyses, and counts the fits that each one needs."""

    def __init__(self, folder):
        self.log, self.cache = folder / "log", folder / "cache"
        self.X, self.y = linear_data()

    def run(self, **changes):
        self.log.write_text("")
        given = {"X": self.X, "y": self.y, "features": ["x0"], "learner": Logged(self.log)}
        result = vim.importance(**given | changes, cache=self.cache, n_jobs=1)
        fits = len(self.log.read_text().split())
        assert_same(result, vim.importance(**given | changes, n_jobs=1))
        return fits


def test_a_rerun_fits_only_what_is_new(tmp_path):
    runs = Counted(tmp_path)
    assert runs.run() == 20
    assert runs.run() == 0
    assert runs.run(measure=["r2", "mse"]) == 0
    assert runs.run(features=["x1", "x0"]) == 10


def test_changed_input_is_never_served_from_the_cache(tmp_path):
    runs = Counted(tmp_path)
    runs.run()
    X, y = runs.X.copy(), runs.y.copy()
    X.iloc[17, 2] += 1e-9
    y[5] += 1
    assert runs.run(X=X) == 20
    assert runs.run(y=y) > 0
    assert runs.run(learner=Logged(runs.log, alpha=2)) == 20
    assert runs.run(sample_weight=np.arange(200) + 1) == 20
    assert runs.run(random_state=1) == 20


def test_a_learner_whose_code_changed_is_refitted(tmp_path, monkeypatch):
    runs = Counted(tmp_path)
    runs.run()
    monkeypatch.setattr(Logged, "predict", lambda self, X: self.model_.predict(X) / 2)
    assert runs.run() == 20
    with pytest.raises(ValueError, match="lambda"):
        runs.run(learner=make_pipeline(FunctionTransformer(lambda X: X), Ridge()))


def test_damaged_entries_are_refitted(tmp_path):
    runs = Counted(tmp_path)
    runs.run()
    for number, path in enumerate(sorted(runs.cache.glob("*/*"))):
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 1
        path.write_bytes([content, content[:100], b""][number % 3])
    assert runs.run() == 20
    assert runs.run() == 0


def test_a_full_disk_costs_only_the_cache(tmp_path, monkeypatch):
    def fill_up(path, content):
        with open(path, "wb") as file:
            file.write(content[:10])
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    runs = Counted(tmp_path)
    with pytest.warns(UserWarning, match="could not be cached .No space left"):
        runs.run()
    assert not list(runs.cache.glob("*/*"))


def test_an_unwritable_cache_is_refused_before_fitting(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ValueError, match="cannot be written"):
        SuperLearnerRegressor([Ridge()], cache=tmp_path / "file" / "cache").fit(*linear_data())


SCRIPT = """
import signal, sys, vim
from pathlib import Path
from tests.helpers import Logged, linear_data
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background shell ignores it.
folder, pause, jobs = Path(sys.argv[1]), float(sys.argv[2]), int(sys.argv[3])
learner = Logged(folder / "log", pause=pause)
result = vim.importance(*linear_data(), learner=learner, cache=folder / "cache", n_jobs=jobs)
print(result.to_frame().to_csv())
"""


def start(folder, pause=0.01, jobs=1):
    command = [sys.executable, "-c", SCRIPT, str(folder), str(pause), str(jobs)]
    return subprocess.Popen(
        command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    )


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None
        time.sleep(0.003)


def test_killed_runs_resume_and_may_share_a_cache(tmp_path):
    log = Path(str(tmp_path)) / "log"  # Built as the script builds it: pickles keep the pieces.
    log.touch()
    for moment in np.sort(np.random.default_rng(0).choice(np.arange(3, 30), 2, replace=False)):
        process = start(tmp_path)
        wait_for(lambda moment=moment: len(log.read_text().split()) >= moment, process)
        process.kill()
        process.communicate()
    begun = len(log.read_text().split())
    X, y = linear_data()
    learner = Logged(log, pause=0.01)
    resumed = vim.importance(X, y, learner=learner, cache=tmp_path / "cache", n_jobs=1)
    spent = len(log.read_text().split())
    assert_same(resumed, vim.importance(X, y, learner=Logged(log), n_jobs=1))
    needed = len(log.read_text().split()) - spent
    assert begun < needed <= spent <= needed + 2  # At most one is lost per kill.

    shared = tmp_path / "shared"
    shared.mkdir()
    for process in [start(shared), start(shared)]:
        assert process.communicate()[0].strip() == resumed.to_frame().to_csv().strip()


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGINT to send.")
def test_an_interrupt_leaves_no_workers(tmp_path):
    log = tmp_path / "log"
    log.touch()
    process = start(tmp_path, pause=0.4, jobs=2)
    wait_for(lambda: len(set(log.read_text().split())) > 1, process)
    children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert children and process.returncode != 0
    assert len(log.read_text().split()) < 30  # Of 50.
    for _ in range(200):
        if not any(map(is_alive, children)):
            break
        time.sleep(0.1)
    assert not any(map(is_alive, children))


def test_cancelled_tasks_are_sent_again():
    cancelled = []

    def work(number):
        if number == 3 and not cancelled:
            cancelled.append(number)
            raise CancelledError
        return number

    tasks = [workers.Task(work, (number,)) for number in range(8)]
    with joblib.parallel_config(backend="threading"):
        assert list(workers.run_tasks(tasks, 2, True, ignore)) == list(range(8))
    assert cancelled


def test_ending_a_run_stops_its_threads_part_way_and_frees_their_blas_limit():
    begun, may_go, ends = threading.Event(), threading.Event(), []

    def long():
        with workers.one_thread():
            begun.set()
            may_go.wait(60)
            ends.append("went on")
            step()
            ends.append("finished")

    def blas_threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    before = set(threading.enumerate())
    tasks = [workers.Task(begun.wait, (60,)), workers.Task(long, ())]
    usual = blas_threads()
    with workers.one_thread(), closing(workers.run_tasks(tasks, 2, True, ignore)) as results:
        assert next(results) and blas_threads() == {1}
    may_go.set()
    for thread in set(threading.enumerate()) - before:
        thread.join()
    assert ends == ["went on"] and blas_threads() == usual


def test_workers_do_not_run_far_ahead_of_their_results_use():
    started = []
    tasks = [workers.Task(started.append, (number,)) for number in range(200)]
    for used, _ in enumerate(workers.run_tasks(tasks, 2, True, ignore)):
        time.sleep(0.001)
        assert len(started) <= used + 2 * workers._TASKS_EACH
    assert len(started) == 200


def test_progress_counts_each_fit_once_and_an_error_reaches_the_caller():
    def work(number):
        step(2)
        step(3)
        return 1 / number

    counted = []
    tasks = [workers.Task(work, (number,), 5) for number in (4, 2, 1)]
    assert list(workers.run_tasks(tasks, 2, True, counted.append)) == [0.25, 0.5, 1]
    assert sum(counted) == 15
    results = workers.run_tasks([*tasks, workers.Task(work, (0,))], 2, True, counted.append)
    with pytest.raises(ZeroDivisionError):
        list(results)


def test_working_in_blocks_to_save_memory_changes_no_prediction(monkeypatch):
    X, y = messy_data(300)
    whole = Kernel().fit(X, y).predict(X)
    monkeypatch.setattr("superlearner.data.arrays._BLOCK_CELLS", 1000)
    monkeypatch.setattr("superlearner.data.table._LARGE_CELLS", 0)
    assert_allclose(Kernel().fit(X, y).predict(X), whole, rtol=1e-7)
