"""A methods paragraph, from the record of what was run."""

import numpy as np

from superlearner.engine import RATES, STRATIFIED, pooling_sentence, shown_df
from vim.results.tables import Estimates

_FRAMEWORK = "(Williamson, Gilbert, Simon and Carone, 2023)"
_WEIGHTING = {
    "least_squares": "the convex combination with the least cross-validated squared error",
    "nnls": "weights from non-negative least squares, scaled to sum to one",
    "log_loss": "the convex combination of probabilities with the least cross-validated log loss",
    "logit": "the convex combination of logits with the least cross-validated log loss",
    "poisson": "the convex combination with the least cross-validated Poisson deviance",
    "auc": "the convex combination with the best cross-validated AUC",
    "discrete": "the single learner with the least cross-validated risk",
}
_ADJUSTMENTS = {
    "holm": "by Holm's method, with Bonferroni intervals",
    "bh": "by the Benjamini-Hochberg method, with unadjusted intervals",
    "simultaneous": "by the joint distribution of the estimates, with simultaneous intervals",
}


def paragraph(result: Estimates, level: float, margin: float, adjust: str | None) -> str:
    versions = result.versions
    sentences = [
        *_estimand(result),
        *_fitting(result),
        *_design(result),
        *_inference(result, level, margin, adjust),
        f"We used superlearner {versions['superlearner']} on Python {versions['Python']}, with "
        f"random seed {result.settings['seed']}.",
    ]
    return " ".join(sentences)


def _joined(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _estimand(result: Estimates) -> list[str]:
    settings = result.settings
    found = [f"From {settings['sample']}, we estimated the {settings['question']}."]
    if settings["analysis"] == "importance":
        found.append(
            "Importance is the difference in predictiveness between the best possible models "
            f"with and without a feature {_FRAMEWORK}."
        )
    if settings["analysis"] == "shapley":
        found.append(
            "A feature's Shapley value is its gain in predictiveness, averaged over subsets of the "
            "others (Williamson and Feng, 2020)."
        )
    if settings["analysis"] == "panel":
        found.append(
            "Each training fold chose its own panels, by forward selection in a ridge regression "
            "whose penalty it cross-validated. The final panel was chosen in the same way from all "
            f"the rows, at {settings['size_rule']}."
        )
    if "sampling_share" in result.details:
        found.append("Standard errors include the sampling of subsets.")
    if "time" in settings:
        found.append(
            f"Models were fitted apart at each value of {settings['time']}, and summaries over "
            "time allow for the correlation within a person (Williamson, Moodie and Shortreed, "
            "2023)."
        )
    return found


def _fitting(result: Estimates) -> list[str]:
    settings = result.settings
    learners, folds = settings["learners"], settings["folds"]
    if not learners:
        averaged = f", and measures were averaged over their {folds} folds" if folds > 1 else ""
        return [f"Out-of-fold predictions were made elsewhere{averaged}."]
    most = "up to " * bool(result.details.filter(["draws"]).nunique().gt(1).any())
    draws = f", averaged over {most}{settings['repeats']} draws of the folds"
    draws *= settings["repeats"] > 1
    fitting = f"Predictions came from {folds}-fold cross-fitting{draws}, of"
    if len(result.weights.columns) == 1:
        return [f"{fitting} one learner, {learners[0]}."]
    source = "nested cross-validation" if settings["nested"] else "the other folds' predictions"
    found = [
        f"{fitting} a Super Learner (van der Laan, Polley and Hubbard, 2007) whose learners were "
        f"{_joined(learners)}.",
        f"It took {_WEIGHTING.get(settings['method'], 'a weighted combination')}, chosen for each "
        f"fold from {source}.",
    ]
    if "guided" in learners:
        found.append(
            "The guided learner starts from an additive model of all the features, and replaces "
            "the effect of those left out by its expectation given the rest."
        )
    if result.failures:
        found.append(f"{_joined(list(result.failures))} failed and got no weight.")
    return found


def _design(result: Estimates) -> list[str]:
    settings, found = result.settings, []
    if settings["outcome"] == "censored":
        found.append(
            "Censoring was taken to be independent of the event time given all the features, and "
            "allowed for by doubly robust one-step estimators, from cross-fitted event and "
            "censoring curves (Wolock, Gilbert, Simon and Carone, 2023)."
        )
    if settings.get("competing"):
        found.append(
            "The outcome was one cause of competing risks: whoever first had another cause was a "
            "non-case, and lost no time to it."
        )
    if "entry curve" in settings.get("other_learners", {}):
        found.append(
            "Estimates are for the population before delayed entry, which was taken to be "
            "independent of the event time given all the features, and to precede any censoring."
        )
    if settings["treatment_rule"]:
        found.append(
            "The value of each treatment rule was estimated by augmented inverse probability "
            "weighting, which assumes no unmeasured confounding."
        )
    if settings.get("effect_variance"):
        found.append(
            "The conditional treatment effect was learned, and its variance estimated, from doubly "
            "robust pseudo-outcomes (Hines, Diaz-Ordaz and Vansteelandt, 2022), which assumes no "
            "unmeasured confounding."
        )
    if settings["two_phase"]:
        augmented = ", and estimates were augmented with what was known for every row"
        found.append(
            "Fully observed rows were weighted by the inverse of their sampling probability"
            f"{augmented if settings['augmented'] else ''}."
        )
    for role, names in settings.get("other_learners", {}).items():
        found.append(f"The {role} came from {_joined(names)}.")
    if settings.get("by"):
        found.append(f"The same models were scored within {settings['by']}.")
    if settings["clustered"]:
        found.append("Each cluster stayed within one fold, and counted as one independent unit.")
    if settings.get("stratified"):
        found.append(STRATIFIED)
    if settings.get("rates"):
        found.append(RATES)
    if settings["weighted"]:
        found.append("Sampling weights entered the measures and their variances.")
    return found


def _inference(result: Estimates, level: float, margin: float, adjust: str | None) -> list[str]:
    compared = result.contrasts[0].reduced is not None
    reference = (
        "" if np.isinf(result.df) else f" and t with {shown_df(result.df)} degrees of freedom"
    )
    found = [f"The {level * 100:g}% confidence intervals use influence functions{reference}."]
    found += result.rule.sentences(result.contrasts)
    if count := result.settings.get("imputations"):
        found.append(pooling_sentence(count))
        if any(one.evidence for one in result.contrasts):
            found.append("Score tests were pooled as by Li, Meng, Raghunathan and Rubin (1991).")
    tested = compared and result.rule.has_test
    if tested:
        found.append(f"P-values test that importance exceeds {margin:g}.")
    if tested and "time" in result.settings:
        found.append("Those of slopes and intercepts are two-sided.")
    if adjust is not None:
        found.append(f"We allowed for {len(result.keys):,} estimates {_ADJUSTMENTS[adjust]}.")
    elif tested and len(result.keys) > 1:
        found.append("They were not adjusted for multiplicity.")
    return found
