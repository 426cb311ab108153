import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import bidsdecode
from bidsdecode import Gathered, Settings, Volume, map_inference
from bidsdecode.runtime.workers import Workers
from bidsdecode.stats.tfce import enhanced
from tests.support import planted, write_tsv

GRID = Volume.whole((6, 5, 4), np.diag([3.0, 3, 3, 1]))


def corrected(effects, labelings=(), stat="pfwe", **settings):
    gathered = Gathered([], "", GRID, Settings(**settings), Workers(1))
    return next(
        one.values for one in map_inference(gathered, {}, effects, labelings) if one.stat == stat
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


@pytest.mark.parametrize("stat", ["pfwe", "panyfwe"])
def test_the_family_wise_error_holds_on_noise(noise, stat):
    rng = np.random.default_rng(0)
    groups = (noise[rng.choice(len(noise), 8, replace=False)] for _ in range(200))
    errors = [
        corrected(group[:, 0] - 1 / 3, list(group) if stat == "panyfwe" else (), stat).min() <= 0.05
        for group in groups
    ]
    assert 0.01 <= np.mean(errors) <= 0.085


def test_the_family_wise_error_holds_for_skewed_accuracies():
    rng = np.random.default_rng(0)
    groups = (rng.binomial(24, 1 / 12, (9, 120)) / 24 - 1 / 12 for _ in range(600))
    assert 0.025 <= np.mean([corrected(group).min() <= 0.05 for group in groups]) <= 0.075


def test_one_participants_map_is_not_the_groups(noise):
    group = noise[:10].copy()
    group[0, 0] = group[1, 0] = 1.5
    assert corrected(group[:, 0] - 1 / 3, list(group), "panyfwe").min() <= 0.05
    assert corrected(group[:, 0] - 1 / 3, list(group)).min() > 0.05


def test_tfce_by_hand():
    voxels = np.array([[0, 0, 0], [1, 0, 0], [3, 0, 0]])
    pair, alone = np.sqrt(2) * 0.1**3, 0.1**3
    expected = [pair, pair + 0.2**2 * 0.1, alone]
    np.testing.assert_allclose(enhanced(np.array([0.1, 0.2, 0.1]), voxels), expected)


@pytest.mark.parametrize("correction", ["max", "tfce"])
def test_voxels_where_everyone_ties(noise, correction):
    effects = noise[:8, 0] - 1 / 3
    effects[:, :12], effects[:, -12:] = 2 / 3, 0
    p = corrected(effects, map_correction=correction)
    assert (p[:12] <= 0.01).all()
    assert (p[-12:] > 0.5).all()


def test_own_masks_tell_a_score_of_zero_from_none(tmp_path):
    rng, tables, runs = np.random.default_rng(0), [], np.arange(8) // 2
    for who in range(3):
        labels, mask = np.arange(8) % 2, np.zeros((9, 1, 1), "u1")
        code = 9 * (labels ^ (runs > 1) if who == 0 else labels)
        mask[who : who + 6] = 1
        for name, values in (("sub", rng.normal(size=(9, 1, 1, 8)) + code), ("mask", mask)):
            nib.Nifti1Image(values, GRID.affine).to_filename(tmp_path / f"{name}{who}.nii")
        place = {"file": f"sub{who}.nii", "volume": range(8), "participant": who, "run": runs}
        tables.append(pd.DataFrame(place | {"trial_type": np.array(["a", "b"])[labels]}))
    write_tsv(tmp_path / "betas.tsv", pd.concat(tables))
    inputs = {"betas": tmp_path / "betas.tsv", "mask": f"own={tmp_path}/mask{{subject}}.nii"}
    out = tmp_path / "derivatives" / "out"
    settings = {"analysis": "searchlight:radius=3", "decoder": "gnb", "nprocs": 1}
    bidsdecode.run(tmp_path, out, space="MNI152NLin2009cAsym", **inputs, **settings)
    mean = bidsdecode.run(tmp_path, out, "group").map("accuracy").values
    np.testing.assert_allclose(mean, np.repeat([0, 2 / 3, 0], [2, 4, 3]))


@pytest.mark.parametrize("shared", [False, True])
def test_a_searchlight_across_participants_needs_a_shared_code(shared):
    rng, who = np.random.default_rng(3), np.arange(9 * 24) // 24
    labels = np.concatenate([rng.permutation(24) % 2 for _ in range(9)])
    X = rng.normal(size=(len(who), 120)) + rng.normal(size=(9, 2, 120))[who * (not shared), labels]
    columns = {"trial_type": labels, "participant": who, "run": 0 * who}
    settings = {"analysis": "searchlight:radius=3", "decoder": "gnb", "permutations": 19}
    results = bidsdecode.decode(X, columns, geometry=GRID, cv="subject", nprocs=1, **settings)
    assert (results.map("panyfwe").values <= 0.05).any()
    assert (results.map("pfwe").values <= 0.05).any() == shared
    assert (results.scores[0].p <= 0.05) == shared


@pytest.mark.parametrize("correction", ["max", "tfce"])
def test_a_planted_cluster_survives_in_the_right_place(noise, correction):
    cluster = np.isin(np.arange(120), GRID.neighbours(4.5, np.array([38])).indices)
    found = corrected(noise[:10, 0] - 1 / 3 + 0.25 * cluster, map_correction=correction) <= 0.05
    assert found[cluster].all()
    assert found[~cluster].sum() <= 4
