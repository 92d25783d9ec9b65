"""The kinds of inference, by name."""

from superlearner.engine import listed
from vim.inference.base import Inference, Paired, SampleSplit
from vim.inference.guarded import Guarded

INFERENCES: dict[str, Inference] = {one.name: one for one in (Guarded(), SampleSplit(), Paired())}


def read_inference(name: str) -> Inference:
    if isinstance(name, Inference):  # An analysis that has a kind of its own.
        return name
    if name not in INFERENCES:
        raise ValueError(f"inference must be one of {listed(INFERENCES)}, not {name!r}.")
    return INFERENCES[name]
