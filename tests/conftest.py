import gc
import os
import sys

import pytest

os.environ["MPLBACKEND"] = "agg"  # No test may open a window.


def pytest_collection_finish():
    gc.freeze()  # Else the collector keeps walking every library that the tests imported.


@pytest.fixture(autouse=True)
def close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
