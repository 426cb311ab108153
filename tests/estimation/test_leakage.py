"""Noise-free studies, in which whatever a pattern holds of its neighbours is plain to see."""

import numpy as np
import pandas as pd
import pytest

from tests.estimation.studies import analyse, save, saved_patterns, series, spaced, table

PLAIN = {"estimator": "lss:standardize=false", "hrf_shift": 0}
RELEASED = PLAIN | {"estimator": "lss:standardize=false,separate=false"}
NAMES = np.array(list("abcdefghij"))


def paired(folder, lag, neighbour, continuous=False):
    """Only each trial's neighbour, ``lag`` s away, carries the target, in the first voxel."""
    rng, runs = np.random.default_rng(0), []
    for _ in range(4):
        onsets = spaced(rng, 20, 7, 11)
        value = rng.normal(size=20) if continuous else rng.permutation(20) % 2 * 2 - 1
        trials = table(onsets, trial_type="trial", y=value)
        others = table(onsets + lag * rng.uniform(0.8, 1.2, 20), trial_type="other")
        if neighbour:
            others[neighbour] = value
        events, patterns = pd.concat([trials, others]), np.ones((40, 8))
        patterns[20:, 0] += value
        runs.append((events, series(rng, events, patterns, noise=1e-3)))
    save(folder, runs)


def slope(folder, **settings):
    results = analyse(folder, target="y", include="trial_type=trial", **settings)
    values, rows, _ = saved_patterns(folder)
    own = rows["trial_type"] == "trial"
    return np.polyfit(rows["y"][own], values[own, 0], 1)[0] / values[own, 1].mean(), results


@pytest.mark.parametrize(
    ("lag", "neighbour", "continuous", "per"),
    [
        (-3, "y", False, "trial"),
        (2, "button", False, "trial"),
        (2, None, False, "trial"),
        (-2.5, None, True, "trial"),
        (2, None, False, "condition"),
    ],
)
def test_a_neighbour_does_not_lend_its_code(tmp_path, lag, neighbour, continuous, per):
    paired(tmp_path, lag, neighbour, continuous)
    assert abs(slope(tmp_path, per=per, **RELEASED)[0]) > 0.2
    assert abs(slope(tmp_path, per=per, **PLAIN)[0]) < 0.02


@pytest.mark.parametrize("gap", [4.4, 4.6, 4.8, 5.0])
def test_a_cue_is_modelled_even_at_the_gap_where_the_canonical_leak_vanishes(tmp_path, gap):
    rng, runs = np.random.default_rng(0), []
    for _ in range(3):
        onsets, y = spaced(rng, 12, 16, 22), rng.permutation(12) % 2
        events = pd.concat(
            [table(onsets + lag, phase=name, y=y) for lag, name in ((0, "cue"), (gap, "probe"))]
        )
        runs.append((events, series(rng, events, np.ones((24, 8)))))
    save(tmp_path, runs)
    analyse(tmp_path, target="y", include="phase=probe", hrf_shift=0)
    assert saved_patterns(tmp_path)[2]["NeighboursModelled"] > 0


def test_events_too_close_to_part_are_named(tmp_path):
    paired(tmp_path, 0.55, None)
    notes = slope(tmp_path, **PLAIN)[1].notes
    assert any(note.level == "warning" and "too close" in note.text for note in notes)
    assert saved_patterns(tmp_path)[2]["NeighboursModelled"] == 0


def test_the_cache_tells_a_target_that_leaks_from_one_that_does_not(tmp_path):
    paired(tmp_path, -3, "y")
    analyse(tmp_path, target="y", **PLAIN)
    assert saved_patterns(tmp_path)[2]["NeighboursModelled"] == 0
    assert abs(slope(tmp_path, **PLAIN)[0]) < 0.02


def one_voxel_for_each_item(folder, order, gaps):
    rng, runs = np.random.default_rng(1), []
    for _ in range(6):
        shown = order(rng)
        events = table(10 + np.cumsum(gaps(rng, len(shown))), trial_type=NAMES[shown])
        runs.append((events, series(rng, events, np.eye(12)[shown], noise=1e-3)))
    save(folder, runs)


def mini_blocks(rng):
    return np.concatenate([rng.permutation(5) + 5 * half for half in (0, 1, 0, 1)])


def fixed_order(_):
    return np.random.default_rng(5).permutation(20) % 10


@pytest.mark.parametrize("order", [mini_blocks, fixed_order])
def test_items_do_not_mix_in_a_systematic_order(tmp_path, order):
    one_voxel_for_each_item(tmp_path, order, lambda rng, count: rng.uniform(3.5, 5.5, count))

    def mixing(settings):
        analyse(tmp_path, **settings)
        values, rows, _ = saved_patterns(tmp_path)
        means = pd.DataFrame(values[:, :10]).groupby(rows["trial_type"]).mean().to_numpy()
        return np.abs(means / means.diagonal().mean() - np.eye(10)).max()

    assert mixing(RELEASED) > 0.1
    assert mixing(PLAIN) < 0.02


@pytest.mark.parametrize(
    ("order", "gap", "settings"),
    [
        (lambda rng: rng.permutation(60) % 10, 2.5, {}),
        (lambda rng: rng.permutation(60) % 10, 2.5, {"include": "trial_type=a,b,c"}),
        (lambda rng: rng.permutation(120) % 3, 1.0, {}),
        (lambda rng: np.repeat(rng.permutation(4), 10), 2.0, {}),
    ],
    ids=["random", "filtered", "more events than volumes", "blocks"],
)
def test_harmless_designs_keep_the_plain_estimates(tmp_path, order, gap, settings):
    one_voxel_for_each_item(tmp_path, order, lambda rng, count: gap * rng.choice([1, 1, 2], count))
    analyse(tmp_path, **PLAIN | settings)
    ours = saved_patterns(tmp_path)[0]
    analyse(tmp_path, **RELEASED | settings)
    np.testing.assert_array_equal(ours, saved_patterns(tmp_path)[0])
