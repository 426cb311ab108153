"""Null participants with drift, autocorrelation and an adapting response, for each design."""

import numpy as np
from scipy.signal import lfilter

from bidsdecode import Design, Patterns, Points, Trials
from bidsdecode.config.recipe import make_recipe
from bidsdecode.evaluation.steps import make_study
from bidsdecode.runtime.workers import Workers
from bidsdecode_plugins.estimators.glm import LSS

#: Each design, and the scheme that is valid for it.
SCHEMES = {
    "rapid": "trials",
    "blocks": "blocks",
    "same order": "shared",
    "two orders": "shared",
    "one class a run": "runs",
}
TIMES, ONSETS = 2.0 * np.arange(64), 8 + 4.0 * np.arange(24)
MODEL = Design(
    TIMES, ONSETS, np.ones(24), np.arange(24), np.empty((64, 0)), np.zeros(64, bool), 0.01
)
OPERATOR = LSS().operator(MODEL)


def orders(design, rng):
    def shuffled(block=1):
        return np.repeat(rng.permutation(24 // block) % 2, block)

    first, second = shuffled(), shuffled()
    return {
        "rapid": [shuffled() for _ in range(6)],
        "blocks": [shuffled(4) for _ in range(6)],
        "same order": [first] * 6,
        "two orders": [first, second] * 3,
        "one class a run": [np.full(24, label) for label in rng.permutation(12) % 2],
    }[design]


def null_patterns(design, seed, features=30):
    rng = np.random.default_rng([seed, list(SCHEMES).index(design)])
    response = np.outer(MODEL.regressors @ np.exp(-np.arange(24) / 8), rng.normal(0, 5, features))
    runs, values = [], []
    for run, labels in enumerate(orders(design, rng)):
        noise = lfilter([1], [1, -0.5], rng.normal(size=(64, features)), axis=0)
        noise += np.cumsum(rng.normal(0, 0.2, (64, features)), axis=0)
        values.append(OPERATOR @ (noise + response))
        columns = {"trial_type": labels.astype(str), "onset": ONSETS.astype(str)}
        runs.append(Trials.of_run(columns, str(seed), "", str(run)))
    geometry = Points(np.arange(features), np.zeros((features, 1)))
    return Patterns(np.concatenate(values), Trials.concatenate(runs), geometry)


def null_p_values(design, selector, seeds, permutations=99):
    """(participants, 2): each p as reported, and with its ties broken at random."""
    step = make_recipe({"selector": selector, "permutations": permutations}).steps[0]
    found = []
    for seed in seeds:
        study = make_study(step, null_patterns(design, seed), [], Workers(1))
        problem = study.problem("trial_type")
        score = study.cross_validate(
            problem, study.values(problem), study.permutations(problem)
        ).summary()[0]
        if score.null is not None:
            ties = np.isclose(score.null, score.value).sum()
            broken = score.p - np.random.default_rng(seed).uniform(0, ties + 1) / (
                len(score.null) + 1
            )
            found.append((score.p, broken))
    return np.array(found)
