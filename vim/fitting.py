"""Running the passes of an analysis through the one cross-fitter."""

import numpy as np

from superlearner.core.stacking import out_of_fold
from vim.models import Models
from vim.passes import Pass
from vim.study import Study


def fit_passes(study: Study, passes: list[Pass], models: Models) -> None:
    """Fit every feature set of every pass, and score each as it arrives."""
    # The quicker fits come last, where they even out the workers' loads.
    sizes = (False, True) if study.options.inference == "guarded" else (False,)
    tasks = [(one, halved) for one in passes for halved in sizes]
    problems = [one.halved() if halved else one.problem for one, halved in tasks]
    for number, model, stacked in out_of_fold(study.data, problems, study.runtime):
        one, halved = tasks[number]
        prediction = np.concatenate(stacked.predictions)
        models.failures = stacked.failures | models.failures
        for tally in one.tallies:
            if halved:
                tally.add_half_size(model, prediction)
            else:
                tally.add(model, prediction)
        if not halved:
            models.record(one, model, stacked, prediction)
