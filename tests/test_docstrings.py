"""Public functions say what they take, and their examples run."""

import doctest
import inspect
import re

import numpy as np
import pandas as pd
import pytest

import superlearner
import vim
from superlearner import learners, measures, survival

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (superlearner, vim, survival, learners, measures)
    for name in module.__all__
}
FUNCTIONS = [name for name, value in PUBLIC.items() if inspect.isfunction(value)]
WITH_EXAMPLES = [name for name, value in PUBLIC.items() if ">>>" in (value.__doc__ or "")]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_names_types_and_describes_its_parameters(name):
    text = inspect.getdoc(PUBLIC[name])
    listed = text.partition("Parameters\n")[2].partition("\nReturns\n")[0]
    described = re.findall(r"\w+", " ".join(re.findall(r"^\w[\w, ]*", listed, re.M)))
    for parameter in inspect.signature(PUBLIC[name]).parameters.values():
        assert parameter.name in described
        assert parameter.kind != parameter.VAR_KEYWORD and str(parameter.annotation) != "typing.Any"
    assert "\nReturns\n" in text and "\nExamples\n" in text


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_an_example_gives_what_it_shows(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    known = {key.rpartition(".")[2]: value for key, value in reversed(PUBLIC.items())}
    example = doctest.DocTestParser().get_doctest(
        PUBLIC[name].__doc__, known | {"np": np, "pd": pd}, name, None, 0
    )
    assert doctest.DocTestRunner().run(example).failed == 0
