import numpy as np
import pytest

import bidsdecode
from bidsdecode.evaluation.normalize import normalize, obstacle_to_centring
from tests.support import planted


def accuracy(*data, **settings):
    return bidsdecode.decode(*data, permutations=0, **settings).score().value


def test_centring_removes_the_offsets_of_runs():
    X, y, runs = planted(effect=0.4, features=6)
    shifted = X + 5 * np.random.default_rng(1).normal(size=(6, 6))[runs]
    assert (
        accuracy(shifted, y, runs)
        == accuracy(X, y, runs)
        > accuracy(shifted, y, runs, normalize="none")
    )


def test_classes_nested_in_runs_are_not_centred():
    X, _, runs = planted(runs=8, effect=0)
    X += np.random.default_rng(1).normal(size=(2, 40))[runs % 2]
    assert accuracy(X, runs % 2, runs) > 0.95
    assert accuracy(X, runs % 2, runs, normalize="run") < 0.65


def test_excluded_trials_do_not_enter_the_means():
    """Two classes are the same, but each shares its runs with a different excluded class."""
    X, y, runs = planted(classes=5, runs=8, effect=0)
    label = np.where(y < 2, np.where(y == 0, "a", "b"), np.where(runs % 2, "x", "y"))
    X += 4 * np.random.default_rng(1).normal(size=40) * (label == "x")[:, None]
    only = np.isin(label, ["a", "b"])
    filtered = bidsdecode.decode(X, label, runs, include="trial_type=a,b", permutations=0)
    alone = bidsdecode.decode(X[only], label[only], runs[only], permutations=0)
    assert filtered.table("predictions").equals(alone.table("predictions"))


@pytest.mark.parametrize(("mix", "centred"), [(5, True), (6, True), (7, False)])
def test_the_threshold_of_imbalance(mix, centred):
    """Shares of 0.6 and 0.4 give τ = 0.04, and of 0.7 and 0.3 give 0.16."""
    y = np.repeat([0, 1, 1, 0], [mix, 10 - mix] * 2)
    assert (obstacle_to_centring(y, np.repeat([0, 1], 10), False) == "") == centred
    assert obstacle_to_centring(y, np.repeat([0, 1], 10), True)


def test_z_scores_and_standardised_patterns():
    X, _, runs = planted()
    everyone = np.ones(len(X), bool)
    np.testing.assert_allclose(
        normalize(X.copy(), "zscore", runs, everyone)[runs == 2].std(axis=0), 1
    )
    np.testing.assert_allclose(normalize(X.copy(), "pattern", runs, everyone).std(axis=1), 1)
