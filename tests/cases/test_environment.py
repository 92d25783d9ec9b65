"""We leave the user's environment alone, and say what it needs."""

import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
import xgboost

from superlearner import SuperLearnerRegressor, SuperLearnerSurvival, censored
from tests.cases.common import noise

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = [one for extra in PROJECT["optional-dependencies"].values() for one in extra]


def test_no_dependency_overwrites_the_users_xgboost():
    names = [re.split(r"[^\w-]", one)[0] for one in PROJECT["dependencies"] + EXTRAS]
    assert [name for name in names if "xgboost" in name] == ["xgboost"]


@pytest.mark.parametrize("verbosity", [1, 2])
def test_xgboosts_settings_are_left_as_they_were(verbosity):
    _, X, y = noise("ab")
    with xgboost.config_context(verbosity=verbosity):
        before = xgboost.get_config()
        SuperLearnerRegressor(cv=2).fit(X, X["a"] * X["b"] + y).predict(X)
        SuperLearnerSurvival(cv=2, censoring_learners=None).fit(X, censored(np.exp(y), y < 1))
        assert xgboost.get_config() == before


def test_every_dependency_has_a_floor_that_the_code_can_run_on():
    outside = [one for one in PROJECT["dependencies"] + EXTRAS if "superlearner[" not in one]
    floors = dict(
        re.fullmatch(r"([\w-]+)(?:\[\w+\])?(?:>=([\d.]+))?", one).groups() for one in outside
    )
    assert all(floors.values())
    # differential_evolution, behind method="auc", has taken rng= since then.
    assert tuple(map(int, floors["scipy"].split("."))) >= (1, 15)


def test_the_readme_says_what_macos_needs():
    assert "libomp" in (ROOT / "README.md").read_text("utf-8")
