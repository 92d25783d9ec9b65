"""What a released version stored opens with the numbers that it had."""

import json
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import superlearner
import vim
from tests.stored.write import predictions, study, tables
from vim.cli import main

FOLDER = Path(__file__).parent / "stored" / "0781db2"
NUMBERS = json.loads((FOLDER / "numbers.json").read_text())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [name for name in NUMBERS if name.endswith(".vim")])
def test_a_result_gives_the_tables_that_it_gave(name):
    result = vim.load(FOLDER / name)
    for title, table in tables(result).items():
        assert_allclose(
            np.ravel(table.to_numpy(float)), np.ravel(NUMBERS[name][title]), 1e-9, 1e-12
        )
    assert "superlearner 0.1.0" in result.report()


@pytest.mark.parametrize("name", [name for name in NUMBERS if name.endswith(".vim")])
def test_a_result_keeps_its_table_whatever_happens_to_the_intervals(name, monkeypatch):
    columns = ["estimate", "se", "ci_low", "ci_high"]
    saved = vim.load(FOLDER / name).to_frame()[columns]
    monkeypatch.setattr("vim.inference.guarded._FLOOR", 0.5)
    monkeypatch.setattr("vim.inference.guarded._GAINS", 4.0)
    assert_allclose(vim.load(FOLDER / name).to_frame()[columns], saved, 1e-9, 1e-12)


@pytest.mark.filterwarnings("ignore::UserWarning")  # The libraries' versions differ.
@pytest.mark.parametrize("name", [name for name in NUMBERS if name.endswith(".pkl")])
def test_an_ensemble_predicts_what_it_predicted(name):
    model, (X, _) = superlearner.load(FOLDER / name), study(FOLDER / "study.csv")
    assert_allclose(predictions(model, X[:12]), NUMBERS[name]["predictions"], 1e-6)
    assert_allclose(model.summary(), NUMBERS[name]["summary"], 1e-6)


def test_the_commands_ensemble_reads_its_file_as_it_did():
    done = CliRunner().invoke(
        main, ["predict", str(FOLDER / "command.pkl"), str(FOLDER / "typed.csv")]
    )
    assert done.exit_code == 0, done.stderr
    expected = pd.read_csv(FOLDER / "command.csv")
    pd.testing.assert_frame_equal(pd.read_csv(StringIO(done.stdout)), expected, rtol=1e-6)
