"""Does one questionnaire item help to predict suicide attempts, and does that change over time?

    python -m examples.health_records [picture.png]

THE DATA ARE SIMULATED. They copy only the shape of the study by Williamson, Moodie and Shortreed
(2023): 343,950 visits by 184,782 people at six times, with 0.5% events. Their effects are
invented, so the results say nothing about suicide risk.
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit

import vim

PEOPLE_BY_VISITS = {1: 99_991, 2: 42_693, 3: 22_505, 4: 11_000, 5: 4_500, 6: 4_093}
BASELINES = {
    "no variables": [],
    "age, sex": ["age", "sex"],
    "age, sex, prior self-harm": ["age", "sex", "prior_self_harm"],
}


def simulate(share: float = 1.0, seed: int = 0) -> pd.DataFrame:
    """One row for each visit, by a ``share`` of the study's people, with its true ``risk``."""
    rng = np.random.default_rng(seed)
    visits = np.repeat(list(PEOPLE_BY_VISITS), [int(share * n) for n in PEOPLE_BY_VISITS.values()])
    attends = rng.random((len(visits), 6)).argsort(axis=1) < visits[:, None]
    person, quarter = np.nonzero(attends)
    age = np.minimum(11 + rng.gamma(3, 10, len(visits)), 90).astype(int)[person]
    female = (rng.random(len(visits)) < 0.64)[person]
    distress = rng.standard_normal(len(visits))[person]
    prior = distress + rng.standard_normal(len(visits))[person] > 2.4
    item = np.digitize(0.6 * distress + 0.8 * rng.standard_normal(len(person)), [0.7, 1.3, 1.8])
    risk = expit(-7 + 2.2 * np.exp(-(age - 11) / 20) + 0.2 * female + 1.8 * prior + 0.65 * item)
    return pd.DataFrame(
        {
            "person": person,
            "month": 3 * quarter,
            "age": age,
            "sex": pd.Categorical.from_codes(female.astype(int), ["male", "female"]),
            "prior_self_harm": prior,
            "PHQi9": item,
            "attempt": rng.random(len(person)) < risk,
            "risk": risk,
        }
    )


def study(visits: pd.DataFrame, n_jobs: int = -1) -> vim.TrajectoryResult:
    return vim.trajectory(
        visits.drop(columns="risk"),
        "attempt",
        ["PHQi9"],
        baseline=BASELINES,
        time="month",
        clusters="person",
        n_jobs=n_jobs,
    )


def main(picture: str = "health_records.png") -> None:
    result = study(simulate())
    table = result.summarize(summaries=["mean", "slope"]).sort_values("summary", kind="stable")
    columns = ["summary", "baseline", "estimate", "se", "ci_low", "ci_high", "p_value", "unit"]
    print("SIMULATED DATA", result.description, result.times.to_string(index=False), sep="\n\n")
    print("\nAUC gained by PHQi9", table[columns].round(4).to_string(index=False), sep="\n")
    axes = result.predictiveness().plot(trend=False)
    axes.set_title("Simulated data")
    axes.figure.savefig(picture, dpi=150)
    print(f"\nThe six variable sets' AUC is drawn in {picture}.")


if __name__ == "__main__":
    main(*sys.argv[1:2])
