"""The signal at each delay after onset, alone or beside the ordinary patterns of the same trials."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from bidsdecode import Floats, Ints, Problem, Study, Trials, codes, group_means
from bidsdecode_plugins.estimators.sampling import AtDelay

#: Seconds after onset at which the signal is most like an ordinary pattern.
_PEAK = 5.0
#: Activity at the last delay leaves a response for about this many seconds more.
_TAIL = 16.0
#: Each feature's variance is drawn towards the typical one, with the weight of this many trials.
_PRIOR_TRIALS = 10


def at_delays(study: Study, delays: list[float]) -> Iterator[Study]:
    """The study at one delay after another, on the trials that have them all."""
    return study.with_estimators([AtDelay(one, reach=max(delays) + _TAIL) for one in delays])


def against_patterns(
    study: Study, problems: list[Problem], delays: list[float]
) -> Iterator[tuple[Study, Study]]:
    """For each delay, a study to train on and one to test on, with the same trials.

    The first has the ordinary patterns throughout. The second has the signal at that delay, in
    their units. A trial that lacks some delay is left out only if it is to be tested.
    """
    sampled = at_delays(study, [min(delays, key=lambda one: abs(one - _PEAK)), *delays])
    peak = next(sampled).patterns
    sample_row = _keys(peak.trials).get_indexer(_keys(study.patterns.trials))
    trains, is_tested = np.zeros((2, len(sample_row)), bool)
    for problem in problems:
        rows = study.included[problem.rows]
        for fold in problem.folds:
            trains[rows[fold.train]], is_tested[rows[fold.test]] = True, True

    # A regression coefficient may be several times the signal, and a decoder's thresholds with it.
    both = trains & (sample_row >= 0)
    runs = codes(study.patterns.trials.run[both])
    gain: Floats = np.ones(1, np.float32)
    if both.sum() > len(set(runs)):
        gain = _spread(study.patterns.values[both], runs) / _spread(
            peak.values[sample_row[both]], runs
        )

    kept = (sample_row >= 0) | ~is_tested
    trained = study if kept.all() else study.with_patterns(study.patterns.take(kept))
    for one in sampled:
        values = one.patterns.values[sample_row[kept]] * gain
        values[sample_row[kept] < 0] = 0
        yield trained, replace(trained, patterns=replace(trained.patterns, values=values))


def _keys(trials: Trials) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays([trials.run, trials.position])


def _spread(values: Floats, runs: Ints) -> Floats:
    """(features,): in proportion to each one's SD within runs. values: (trials, features)."""
    centred = values - group_means(values, runs, runs.max() + 1)[runs]
    variance = np.square(centred).mean(axis=0)
    return np.sqrt(len(values) * variance + _PRIOR_TRIALS * variance.mean())
