import os

os.environ["MPLBACKEND"] = "agg"  # No test may open a window.
