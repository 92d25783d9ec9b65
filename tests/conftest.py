import os
import sys

import pytest

os.environ["MPLBACKEND"] = "agg"  # No test may open a window.


@pytest.fixture(autouse=True)
def close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
