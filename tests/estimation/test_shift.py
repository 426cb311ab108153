import numpy as np
import pytest
from scipy.signal import lfilter

from bidsdecode import Design, Series
from bidsdecode.estimation.hrf import responses
from bidsdecode.estimation.shift import choose_shift, evidence


def found(seed, errors=(0,) * 4, settling=0, active=0.15, artefact=0.0, interval=14.0, jitter=0.4):
    """The shift chosen for runs whose responses come ``errors`` seconds late."""
    rng, times, sums = np.random.default_rng(seed), 2.0 * np.arange(180), [0, 0]
    for run, error in enumerate(errors):
        onsets = 12 + np.cumsum(rng.uniform(1 - jitter, 1 + jitter, int(300 / interval)) * interval)
        durations, none = np.full(len(onsets), 2.0), np.zeros(180, bool)
        y = lfilter([1], [1, -0.4], rng.normal(size=(180, 600)), axis=0)
        y += np.outer(times / 360, rng.normal(0, 3, 600))
        y[:, : int(600 * active)] += (
            3 * responses(times[:, None] - onsets - error, durations).sum(axis=1)[:, None]
        )
        y[:, :] += settling * np.exp(-times / 3)[:, None]
        during = ((times[:, None] >= onsets) & (times[:, None] < onsets + 2)).any(axis=1)
        y[:, 600 - int(600 * artefact) :] += 10 * during[:, None]
        design = Design(
            times, onsets, durations, np.arange(len(onsets)), np.empty((180, 0)), none, 0.01
        )
        sums[run % 2] += evidence(design, Series.of(y.astype(np.float32), none))
    return choose_shift(sums, ((len(errors) + 1) // 2, len(errors) // 2)).seconds


@pytest.mark.parametrize(
    ("scene", "truth"),
    [
        ({}, 0),
        ({"active": 0}, 0),
        ({"interval": 4.0}, 0),
        ({"interval": 9.0, "jitter": 0, "errors": (-1,) * 4}, -1),
        ({"interval": 12.0, "jitter": 0, "errors": (4,) * 4}, 4),
        ({"artefact": 0.03}, 0),
        ({"settling": 30, "interval": 4.0}, 0),
        ({"artefact": 0.03, "active": 0}, 0),
        ({"errors": (-5,) * 4}, -5),
        ({"errors": (4,) * 4}, 4),
        ({"errors": (-5,)}, -5),
        ({"errors": (-6, 0, -6, 0, -6)}, 0),
    ],
    ids=str,
)
def test_the_shift_is_near_the_truth(scene, truth):
    assert all(abs(found(seed, **scene) - truth) <= 1.5 for seed in range(5))
