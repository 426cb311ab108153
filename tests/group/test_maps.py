import numpy as np
import pytest

import bidsdecode
from bidsdecode import Gathered, Settings, Volume, map_inference
from bidsdecode.workers import Workers
from tests.support import planted

GRID = Volume.whole((6, 5, 4), np.diag([3.0, 3, 3, 1]))


def corrected(effects, labelings=(), **settings):
    gathered = Gathered([], "", GRID, Settings(**settings), Workers(1))
    return next(
        one.values for one in map_inference(gathered, {}, effects, labelings) if one.stat == "pfwe"
    )


@pytest.fixture(scope="module")
def noise():
    """Real searchlight maps of 160 null participants, each with 9 permuted ones."""
    settings = {
        "analysis": "searchlight:radius=3",
        "decoder": "gnb",
        "permutations": 9,
        "nprocs": 1,
    }
    results = (
        bidsdecode.decode(*planted(s, features=120, effect=0, runs=4), geometry=GRID, **settings)
        for s in range(160)
    )
    return np.array(
        [np.vstack([one.map("accuracy").values, one.map("null").values]) for one in results]
    )


@pytest.mark.parametrize("permuted", [False, True])
def test_the_family_wise_error_holds_on_noise(noise, permuted):
    rng = np.random.default_rng(0)
    groups = (noise[rng.choice(len(noise), 8, replace=False)] for _ in range(200))
    errors = [
        corrected(group[:, 0] - 1 / 3, list(group) if permuted else ()).min() <= 0.05
        for group in groups
    ]
    assert 0.01 <= np.mean(errors) <= 0.085


@pytest.mark.parametrize("correction", ["max", "tfce"])
def test_a_planted_cluster_survives_in_the_right_place(noise, correction):
    cluster = np.isin(np.arange(120), GRID.neighbours(4.5, np.array([38])).indices)
    found = corrected(noise[:10, 0] - 1 / 3 + 0.25 * cluster, map_correction=correction) <= 0.05
    assert found[cluster].all()
    assert found[~cluster].sum() <= 4
