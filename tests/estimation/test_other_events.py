"""The shift follows the trials, whatever else happens round them."""

import numpy as np
import pandas as pd
import pytest

from tests.estimation.studies import analyse, save, saved_patterns, series, spaced, table


def shift_found(folder, lag, size, listed=False, late=0, shared=False, trials=1.0, seed=0):
    """Another event drives other voxels ``lag`` s after each trial. Onsets are ``late`` s late."""
    rng, runs = np.random.default_rng(seed), []
    code, other = np.zeros((3, 160)), np.zeros(160)
    code[:, :32] = trials * (1 + 0.35 * rng.normal(size=(3, 32)))
    other[slice(0, 32) if shared else slice(32, 96)] = size
    for _ in range(5):
        onsets, labels = spaced(rng, 24, 11, 17), rng.permutation(24) % 3
        shown = table(onsets, trial_type=np.array(list("abc"))[labels])
        extra = table(onsets + lag + rng.uniform(-0.4, 0.4, 24), 2.0, trial_type="other")
        both = pd.concat([shown, extra])
        values = series(rng, both, np.r_[code[labels], np.outer(rng.uniform(0.5, 1.5, 24), other)])
        events = both if listed else shown
        runs.append((events.assign(onset=events["onset"] + late), values))
    save(folder, runs)
    analyse(folder, include="trial_type=a,b,c")
    return saved_patterns(folder)[2]["HRFShift"]


SCENES = [
    {"lag": 3, "size": 2},
    {"lag": 5, "size": 0.3},
    {"lag": -4, "size": 2},
    {"lag": -5, "size": 0.3},
    {"lag": 4, "size": 0, "listed": True},
    {"lag": 4, "size": 2, "listed": True},
    {"lag": -4, "size": 2, "listed": True},
    {"lag": 4, "size": 1, "listed": True, "shared": True},
    {"lag": 4, "size": 2, "listed": True, "trials": 0},
    {"lag": 3, "size": 0.6, "listed": True, "shared": True, "late": 5},
    {"lag": 3, "size": 2, "late": 4},
    {"lag": 3, "size": 2, "late": 7},
    {"lag": 3, "size": 2, "late": -4},
    {"lag": 4, "size": 0, "listed": True, "late": 4},
    {"lag": 4, "size": 0, "listed": True, "late": -4},
    {"lag": 4, "size": 2, "listed": True, "late": 4},
    {"lag": 4, "size": 2, "listed": True, "late": -4},
    {"lag": -4, "size": 2, "listed": True, "late": -4},
]


@pytest.mark.parametrize("scene", SCENES, ids=str)
def test_the_shift_undoes_the_error_and_nothing_else(tmp_path, scene):
    assert shift_found(tmp_path, **scene) == pytest.approx(-scene.get("late", 0), abs=0.5)
