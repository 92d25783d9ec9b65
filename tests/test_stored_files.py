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
LATER = {  # Written under the lowest libraries allowed.
    (path.parent, name): numbers
    for path in sorted(FOLDER.parent.glob("schema_*/numbers.json"))
    for name, numbers in json.loads(path.read_text()).items()
}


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
def test_an_ensemble_predicts_what_it_predicted(name, tmp_path):
    model, (X, _) = superlearner.load(FOLDER / name), study(FOLDER / "study.csv")
    assert_allclose(predictions(model, X[:12]), NUMBERS[name]["predictions"], 1e-6)
    assert_allclose(model.summary(), NUMBERS[name]["summary"], 1e-6)
    assert model.oof_predictions_.notna().all(axis=None)
    model.save(tmp_path / "model.sl")
    again = superlearner.load(tmp_path / "model.sl")
    assert_allclose(predictions(again, X[:12]), NUMBERS[name]["predictions"], 1e-6)


class Mine(superlearner.SuperLearnerRegressor):
    pass


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_earlier_subclass_keeps_its_own_attributes(tmp_path):
    stored, (X, _) = (FOLDER / "kernel.pkl").read_bytes(), study(FOLDER / "study.csv")
    for old, new in {
        b"superlearner.estimators": b"tests.test_stored_files",
        b"\x8c\x15SuperLearnerRegressor": b"\x8c\x04Mine" + b"N0" * 7 + b"K\x000",  # As long.
        b"\x8c\x05cache": b"\x8c\x05added",
    }.items():
        assert stored.count(old) == 1 and len(old) == len(new)
        stored = stored.replace(old, new)
    (tmp_path / "mine.pkl").write_bytes(stored)
    model = superlearner.load(tmp_path / "mine.pkl")
    assert type(model) is Mine and model.added is None
    assert_allclose(model.predict(X[:12]), NUMBERS["kernel.pkl"]["predictions"], 1e-6)


def test_the_commands_ensemble_reads_its_file_as_it_did():
    done = CliRunner().invoke(
        main, ["predict", str(FOLDER / "command.pkl"), str(FOLDER / "typed.csv")]
    )
    assert done.exit_code == 0, done.stderr
    expected = pd.read_csv(FOLDER / "command.csv")
    pd.testing.assert_frame_equal(pd.read_csv(StringIO(done.stdout)), expected, rtol=1e-6)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize(("folder", "name"), LATER, ids=lambda part: Path(part).name)
def test_files_of_each_schema_open_under_these_libraries(folder, name):
    numbers = LATER[folder, name]
    if name.endswith(".vim"):
        for title, table in tables(vim.load(folder / name)).items():
            assert_allclose(np.ravel(table.to_numpy(float)), np.ravel(numbers[title]), 1e-9, 1e-12)
        return
    X = study(folder / "study.csv")[0]
    paths = [path for path in folder.glob(name.replace(".pkl", ".*")) if path.suffix != ".vim"]
    assert paths
    for model in map(superlearner.load, paths):
        assert_allclose(predictions(model, X[:12]), numbers["predictions"], 1e-6)
        assert_allclose(model.summary(), numbers["summary"], 1e-6)
