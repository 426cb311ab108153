from itertools import combinations

import numpy as np
import pytest
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import make_pipeline

import bidsdecode
from bidsdecode import testing
from bidsdecode_plugins.decoders.lda import LDA
from bidsdecode_plugins.just2010.stability import Stability, stability
from bidsdecode_plugins.selectors.fisher import Fisher
from tests.support import planted


def test_fisher_matches_the_anova_f():
    X, y, _ = planted(features=2500, effect=0.3)
    X, y = X[5:] + 100, y[5:]
    ours = Fisher(k=40).fit(X, y)
    np.testing.assert_allclose(ours.scores_, f_classif(X, y)[0], atol=1e-6)
    assert (ours.get_support() == SelectKBest(k=40).fit(X, y).get_support()).all()


def test_stability_is_the_mean_pairwise_correlation():
    X = np.random.default_rng(0).normal(size=(4, 10, 7))
    expected = [
        np.mean([np.corrcoef(X[a, :, j], X[b, :, j])[0, 1] for a, b in combinations(range(4), 2)])
        for j in range(7)
    ]
    order = np.random.default_rng(1).permutation(40)
    items, presentations = np.tile(np.arange(10), 4), np.repeat(np.arange(4), 10)
    np.testing.assert_allclose(
        stability(X.reshape(40, 7)[order], items[order], presentations[order]), expected
    )


@pytest.mark.parametrize(
    ("features", "informative", "effect", "low", "high"),
    [
        (300, 10, 1.0, 300, 300),
        (4000, 0, 0.0, 4000, 4000),
        (4000, 4000, 0.3, 4000, 4000),
        (20_000, 0, 0.0, 100, 100),
        (20_000, 30, 1.0, 100, 100),
        (20_000, 1500, 0.8, 400, 2000),
    ],
)
def test_the_automatic_k_follows_the_spread_of_the_signal(features, informative, effect, low, high):
    X, y, _ = planted(features=features, effect=0)
    X[:, :informative] += effect * np.random.default_rng(1).normal(size=(3, informative))[y]
    assert low <= Fisher().fit(X, y).get_support().sum() <= high


@pytest.mark.parametrize("selector", ["fisher", "stability"])
def test_k_beyond_the_features_uses_them_all_and_records_it(selector):
    score = bidsdecode.decode(*planted(), selector=f"{selector}:k=999", permutations=0).score()
    assert score.n_features == 40


@pytest.mark.parametrize(
    ("spec", "selector"), [("fisher", Fisher()), ("stability:k=80", Stability(80))]
)
def test_a_plain_pipeline_gives_the_same_accuracy(spec, selector):
    X, y, runs = planted(features=12_000, effect=0.15)
    peer = cross_val_score(make_pipeline(selector, LDA()), X, y, groups=runs, cv=LeaveOneGroupOut())
    ours = bidsdecode.decode(X, y, runs, selector=spec, normalize="none", permutations=0)
    assert ours.score().value == pytest.approx(peer.mean())


@pytest.mark.parametrize("spec", ["fisher:k=15", "stability:k=15"])
def test_contract(spec):
    testing.check_selector(spec)
