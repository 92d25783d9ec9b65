"""Answers computed independently from the definitions, on synthetic inputs, under R 4.5."""

import json
from pathlib import Path


def load(name):
    return json.loads((Path(__file__).parent / f"{name}.json").read_text())
