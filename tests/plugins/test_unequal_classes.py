"""Classes of unequal size: no decoder favours the larger, by any path."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_selection import SelectKBest, f_classif

import bidsdecode
from bidsdecode import Fold, SetBatch
from bidsdecode_plugins.decoders.unequal import noise_factors
from tests.plugins.test_decoders import DECODERS, build, centred


def scene(mix, features, informative, effect, runs=24, centre=True):
    """Each run has ``mix`` trials of the classes, and noise that features share."""
    rng = np.random.default_rng(features)
    y = np.tile(np.repeat(np.arange(len(mix)), mix), runs)
    X = rng.normal(size=(len(y), features)) + rng.normal(size=features)
    X += rng.normal(size=(len(y), 3)) @ rng.normal(0, 0.1, (3, features))
    X[:, :informative] += rng.normal(0, effect, (len(mix), informative))[y]
    by_run = X.reshape(runs, sum(mix), features)
    if centre:
        by_run -= by_run.mean(axis=1, keepdims=True)
    return X, y


def balanced_accuracy(scores, y):
    return np.mean(np.bincount(y, scores.argmax(axis=1) == y) / np.bincount(y))


def at_the_best_thresholds(scores, y):
    scores = scores - scores.mean(axis=0)
    steps = np.linspace(-1, 1, 9) * centred(scores).std()
    for one in np.eye(scores.shape[1]):
        tried = [scores + step * one for step in steps]
        scores = max(tried, key=lambda own: balanced_accuracy(own, y))
    return balanced_accuracy(scores, y)


@pytest.mark.parametrize("spec", DECODERS)
@pytest.mark.parametrize(
    ("mix", "features", "informative", "effect", "kept", "centre"),
    [
        ((5, 25), 60, 60, 0.25, None, True),
        ((25, 5), 1500, 1500, 0.12, None, True),
        ((25, 5), 1500, 1500, 0.12, None, False),
        ((6, 24), 3000, 30, 0.55, 80, True),
        ((16, 4, 10), 1200, 1200, 0.14, None, True),
        ((16, 4, 10), 3000, 30, 0.6, 120, False),
    ],
    ids=["narrow", "wide", "uncentred", "selected", "three", "three selected"],
)
def test_the_threshold_is_nearly_the_best(spec, mix, features, informative, effect, kept, centre):
    reached, best = [], []
    for more in range(3):
        X, y = scene(mix, features + more, informative, effect, runs=16, centre=centre)
        if kept:
            X = SelectKBest(f_classif, k=kept).fit(X[:120], y[:120]).transform(X)
        scores = build(spec).fit(X[:120], y[:120]).class_scores(X[120:])
        reached.append(balanced_accuracy(scores, y[120:]))
        best.append(at_the_best_thresholds(scores, y[120:]))
    assert np.mean(best) > 1 / len(mix) + 0.1
    # The best thresholds are chosen on the test trials, which flatters them.
    assert np.mean(reached) > np.mean(best) - 0.06


def test_the_factor_is_the_optimism_of_selecting_among_noise():
    """On noise, the kept features' mean F is how far selection inflated their differences."""
    rng, y = np.random.default_rng(0), np.repeat([0, 1], [240, 60])
    X = rng.normal(size=(300, 8000))
    selector = SelectKBest(f_classif, k=400).fit(X, y)
    found = noise_factors(selector.transform(X), np.arange(300), y[None], 2)
    assert found == pytest.approx(selector.scores_[selector.get_support()].mean(), rel=0.15)
    assert noise_factors(X, np.arange(300), y[None], 2) == 1
    assert noise_factors(X, np.arange(120), y[None, 180:], 2) == 0


@pytest.mark.parametrize("spec", DECODERS)
@pytest.mark.parametrize(("features", "effect"), [(20, 0.3), (25, 3), (700, 0.1)])
def test_many_labelings_at_once_score_as_each_fit_does(spec, features, effect):
    X, y = scene((12, 3, 5), features, features, effect, runs=5)
    rng = np.random.default_rng(0)
    labels = np.array([y[:80], *(rng.permutation(y[:80]) for _ in range(6)), np.arange(80) % 3])
    scores, _ = build(spec).batch(X)(np.arange(80), np.arange(80, 100), labels, 3, False)
    for own, labeling in zip(scores, labels):
        plain = build(spec).fit(X[:80], labeling).class_scores(X[80:])
        np.testing.assert_allclose(own, plain, atol=2e-3 * np.abs(plain).max())


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("spec", ["lda", "lda:shrinkage=1", "gnb", "svm", "logistic"])
def test_spheres_score_as_each_fit_does(spec, dtype):
    """The first sphere's features are all strong, as after selection. One feature is constant."""
    X, y = scene((9, 2, 4), 90, 20, 2, runs=5)
    X[:, 50] = 0
    runs, labels = np.arange(75) // 15, np.array([y, y == 1, np.roll(y, 4)])
    folds = [Fold(str(r), np.flatnonzero(runs != r), np.flatnonzero(runs == r)) for r in range(5)]
    sets = np.array([np.isin(np.arange(90), range(*ends)) for ends in [(20,), (15, 55), (20, 90)]])
    batch = SetBatch(
        X.astype(dtype, order="F"), labels, np.array([3, 2, 3]), folds, sparse.csr_array(sets)
    )
    for scores, labeling in zip(np.split(build(spec).batch_sets(batch), [3, 5]), labels):
        for own, features in zip(scores.T, sets):
            part = X[:, features]
            fits = [build(spec).fit(part[fold.train], labeling[fold.train]) for fold in folds]
            plain = np.vstack([fit.class_scores(part[f.test]) for fit, f in zip(fits, folds)])
            plain = centred(plain)
            np.testing.assert_allclose(centred(own), plain, atol=3e-3 * np.abs(plain).max())


def test_on_noise_the_default_predicts_a_small_class_half_the_time():
    X, y = scene((20, 5), 12_000, 0, 0, runs=6)
    results = bidsdecode.decode(X, y, np.arange(150) // 25, permutations=0)
    assert 0.3 < results.table("predictions")["predicted"].astype(int).mean() < 0.7
