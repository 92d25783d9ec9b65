import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from vim.cli import main


@pytest.fixture
def study(tmp_path, monkeypatch):
    """A small study, which is also study.csv in the working folder."""
    monkeypatch.chdir(tmp_path)
    rng, n = np.random.default_rng(0), 200
    frame = pd.DataFrame(
        {
            "age": rng.integers(20, 80, n).astype(float),
            "phq_1": rng.normal(size=n).round(2),
            "phq_2": rng.normal(size=n).round(2),
            "site": rng.choice(["North", "South", "West"], n),
        }
    )
    risk = 1.5 * frame["phq_1"] + (frame["site"] == "West") + rng.logistic(size=n)
    frame["y"] = np.where(risk > 0, "yes", "no")
    frame.to_csv("study.csv", index=False)
    return frame


@pytest.fixture
def run():
    """Run a command line in this process, and require success."""

    def run(line):
        done = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
        assert done.exit_code == 0, done.stderr
        return done

    return run


@pytest.fixture
def refused(monkeypatch):
    """The message of a command line that must fail, in one line and before any fitting."""

    def refused(line):
        with monkeypatch.context() as patch:
            patch.setattr(
                "superlearner.crossfit.tasks.run_tasks", lambda *_, **__: pytest.fail(line)
            )
            done = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
        assert done.exit_code != 0
        assert done.stdout == ""
        last = done.stderr.splitlines()[-1]
        assert last.startswith("Error: ")
        return last

    return refused
