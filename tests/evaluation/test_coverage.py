import numpy as np
import pytest

from bidsdecode import Trials
from bidsdecode.config.recipe import make_recipe
from bidsdecode.data.geometry import Points
from bidsdecode.data.patterns import Patterns
from bidsdecode.evaluation.coverage import with_intervals
from bidsdecode.evaluation.steps import make_study
from bidsdecode.runtime.workers import Workers

#: The blocks of each class in a run, the trials in a block, and the runs.
DESIGNS = {
    "two runs": ([12, 12], 1, 2),
    "ten runs": ([4, 4], 1, 10),
    "unequal classes": ([16, 4], 1, 5),
    "four classes": ([4] * 4, 1, 4),
    "blocks": ([2, 2], 6, 4),
    "one block of each class": ([1, 1, 1], 8, 6),
}


def coverage(design, effect, repeats, features=20):
    """The share of intervals that hold the mean score of all repeats, and that mean."""
    counts, length, runs = DESIGNS[design]
    rng, step, found = np.random.default_rng(0), make_recipe({}).steps[0], []
    code = effect * rng.normal(size=(len(counts), features))
    geometry = Points(np.arange(features), np.zeros((features, 1)))
    for _ in range(repeats):
        tables, values = [], []
        for run in range(runs):
            blocks = rng.permutation(np.repeat(np.arange(len(counts)), counts))
            shared = np.repeat(code[blocks] + rng.normal(size=(len(blocks), features)), length, 0)
            values.append(shared + rng.normal(size=shared.shape))
            labels = np.repeat(blocks, length).astype(str)
            tables.append(Trials.of_run({"trial_type": labels}, "1", "", str(run)))
        patterns = Patterns(np.concatenate(values), Trials.concatenate(tables), geometry)
        study = make_study(step, patterns, [], Workers(1))
        problem = study.problem("trial_type")
        done = study.cross_validate(problem, study.values(problem))
        score = with_intervals(done.summary(), done)[0]
        found.append((score.ci_low, score.value, score.ci_high))
    low, value, high = np.transpose(found)
    return (
        ((low <= value.mean()) & (value.mean() <= high)).mean(),
        value.mean(),
        (high - low).mean() / value.std(),
    )


@pytest.mark.parametrize(("design", "effect"), list(zip(DESIGNS, [0, 0.55, 0.25, 0.55, 0, 0.25])))
def test_the_interval_covers_without_being_wide(design, effect):
    covered, _, width = coverage(design, effect, 120)
    assert covered >= 0.9
    # An ideal interval is 3.9 standard deviations wide.
    assert width < 5.5
