"""The sparse arithmetic of a design, against its dense definition."""

import numpy as np

from bidsdecode.estimation.design import Design
from bidsdecode.estimation.hrf import responses


def test_regressors_and_rest_match_their_definitions():
    rng, times = np.random.default_rng(0), np.arange(0, 400, 1.3)
    onsets, durations = rng.uniform(-10, 410, 14), rng.choice([0, np.nan, 2, 25], 14)
    pattern, censored = rng.permutation(14) % 9, rng.random(len(times)) < 0.1
    confounds = rng.normal(size=(len(times), 3))
    design = Design(times, onsets, durations, pattern, confounds, censored, 0.01)
    since = times[:, None] - onsets
    dense = responses(since, durations) @ (pattern[:, None] == np.arange(9))
    np.testing.assert_allclose(design.regressors, dense, atol=1e-10)
    np.testing.assert_allclose(design.cleaned_regressors, design.clean(dense), atol=1e-10)
    busy = ((since > 0) & (since < np.nan_to_num(durations) + 12)).any(axis=1)
    np.testing.assert_array_equal(design.rest, ~busy & ~censored)
