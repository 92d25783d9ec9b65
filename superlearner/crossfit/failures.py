"""What users are told about learners that failed, or could not use what they were given."""

from superlearner.learners.libraries import Library, candidate_names


class LearnerWarning(UserWarning):
    """A learner failed, or could not use what it was given."""


class NoSurvivorError(ValueError):
    """Every learner failed. Its one argument holds each one's cause."""

    def __str__(self) -> str:
        causes = "; ".join(f"{name}: {cause}" for name, cause in self.args[0].items())
        return f"Every learner failed, so mend or replace them. {causes}"


def report_failures(failures: dict[str, str]) -> list[str]:
    """One message for each cause, naming its learners."""
    by_cause: dict[str, list[str]] = {}
    for name, cause in failures.items():
        by_cause.setdefault(cause, []).append(repr(name))
    return [
        f"Learner {', '.join(names)} failed and gets weight 0. Cause: {cause}"
        for cause, names in by_cause.items()
    ]


def require_survivor(failures: dict[str, str], library: Library) -> None:
    if len(failures) == len(candidate_names(library)):
        raise NoSurvivorError(failures)


def report_ignored_weights(library: Library) -> list[str]:
    names = [repr(name) for name, learner in library.items() if learner.ignores_weights()]
    if not names:
        return []
    return [
        f"Learner {', '.join(names)} takes no sample_weight, so it is fitted unweighted; it is "
        "still judged with the weights. Replace it with one that takes them."
    ]
