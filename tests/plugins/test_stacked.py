"""The default decoder, and the noise covariance from the residual series."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import f_oneway

import bidsdecode
from bidsdecode import Residuals, testing
from bidsdecode.config.recipe import make_recipe
from bidsdecode.evaluation.steps import make_study, run_step
from bidsdecode.runtime.workers import Workers
from bidsdecode_plugins.decoders.lda import LDA
from bidsdecode_plugins.decoders.stacked import Stacked
from bidsdecode_plugins.decoders.stacking import best_mix
from bidsdecode_plugins.decoders.standing_out import stands_out
from tests.support import planted


def scene(seed, informative, size, continuous=False, features=4000):
    rng = np.random.default_rng(seed)
    y = (
        rng.normal(size=180)
        if continuous
        else np.concatenate([rng.permutation(30) % 2 for _ in range(6)])
    )
    X = rng.standard_normal((180, features), "f4")
    X[:, :informative] += np.outer(y, size * rng.normal(size=informative)).astype("f4")
    return X, y, np.arange(180) // 30


def leading(data, **settings):
    return bidsdecode.decode(*data, permutations=0, nprocs=1, **settings).scores[0].value


@pytest.mark.parametrize(
    ("informative", "size", "continuous"),
    [(40, 0.5, False), (4000, 0.1, False), (40, 0.25, True), (4000, 0.05, True)],
)
def test_it_is_about_as_good_as_the_better_of_few_and_all(informative, size, continuous):
    choices = [{}, {"selector": "fisher:k=100"}, {"selector": "none"}]
    found = [
        [leading(scene(seed, informative, size, continuous), **own) for own in choices]
        for seed in range(2)
    ]
    default, few, every = np.mean(found, axis=0)
    assert abs(few - every) > 0.08
    assert default >= max(few, every) - 0.04


def test_it_says_what_it_chose_and_its_weights_give_its_scores():
    X, y, runs = scene(0, 30, 0.6)
    fitted = Stacked().fit(X[runs > 0], y[runs > 0], groups=runs[runs > 0])
    assert fitted.chosen_["all features"] < 0.3
    assert sum(fitted.chosen_.values()) == pytest.approx(1)
    results = bidsdecode.decode(X, y, runs, permutations=0, normalize="none")
    first = results.table("predictions")[:30]
    lead = first["score_1"] - first["score_0"]
    np.testing.assert_allclose(fitted.decision_function(X[:30]), lead, atol=1e-3 * lead.std())
    assert any("share of all features" in name for name in results.steps[0].choices)
    weights = np.abs(results.map("weight").values[0])
    assert weights[:30].mean() > 5 * weights[30:].mean()


@pytest.mark.parametrize(
    "design", [{"repeats": 1, "runs": 2, "classes": 8}, {"repeats": 2, "runs": 3, "classes": 2}]
)
def test_too_few_trials_to_choose_by_get_all_features(design):
    data = planted(features=500, effect=1.5, **design)
    default, every = (
        bidsdecode.decode(*data, permutations=0, **own).table("predictions")
        for own in ({}, {"selector": "none"})
    )
    assert default.equals(every)


def test_a_permutation_is_a_whole_fit_under_its_labels():
    """Half the labelings are the true one, so that the inner folds run under them too."""
    X, y, runs = scene(1, 30, 0.8, features=600)
    train, test = np.flatnonzero(runs > 0), np.flatnonzero(runs == 0)
    rng = np.random.default_rng(0)
    labels = np.array(
        [rng.permutation(y[train]), y[train], rng.permutation(y[train]), 1 - y[train]]
    )
    scores, _ = Stacked().batch(X)(train, test, labels, 2, False, runs[train], None)
    for own, relabelled in zip(scores, labels):
        alone = Stacked().fit(X[train], relabelled, groups=runs[train]).decision_function(X[test])
        np.testing.assert_allclose(own[:, 1] - own[:, 0], alone, atol=2e-3 * alone.std())


def test_a_test_runs_labels_change_nothing_in_its_fold():
    X, y, runs = scene(2, 30, 0.8, features=600)
    other = np.where(runs == 0, np.roll(y, 1), y)
    tables = [
        bidsdecode.decode(X, own, runs, permutations=0).table("predictions")[:30]
        for own in (y, other)
    ]
    np.testing.assert_allclose(tables[0]["score_0"], tables[1]["score_0"], rtol=1e-5)


def test_the_mix_leaves_out_a_member_that_knows_nothing():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=5000)
    evidence = np.array([truth + rng.normal(size=5000), 3 * rng.normal(size=5000)])[..., None]
    factors, shares = best_mix(evidence, truth, 0)
    np.testing.assert_allclose(factors, [0.5, 0], atol=0.02)
    assert shares[0] > 0.93


def test_a_feature_stands_out_as_its_f_test_says_and_blocks_of_noise_do_not():
    rng, runs = np.random.default_rng(0), np.arange(240) // 40
    labels = np.array(
        [
            np.repeat(np.concatenate([rng.permutation(8) % 4 for _ in range(6)]), 5)
            for _ in range(200)
        ]
    )
    blocks = rng.normal(size=(240, 300)) + np.repeat(rng.normal(size=(48, 300)), 5, axis=0)
    how = np.arange(240), labels, 4, runs, runs % 2 == 0
    assert stands_out(blocks, *how).mean() < 0.1
    X = rng.normal(size=(240, 300))
    X[:, 7] += 1.3 * (labels[0] == 2)
    assert f_oneway(*(X[labels[0] == k, 7] for k in range(4))).pvalue < 0.01 / 300
    found = stands_out(X, *how)
    assert found[0] and found[1:].mean() < 0.04


def with_residuals(seed=0):
    """Noise with many shared components, of which the residuals have ten times the samples."""
    rng, patterns = np.random.default_rng(seed), testing.example_patterns(0, shape=(6, 6, 5))
    loadings = rng.normal(size=(60, 180))

    def noise(count):
        return rng.normal(size=(count, 180)) + 0.6 * rng.normal(size=(count, 60)) @ loadings

    y = patterns.trials["trial_type"].astype(int)
    values = noise(72) + 0.35 * rng.normal(size=(3, 180))[y]
    residuals = Residuals(noise(900).T.astype("f2"), np.repeat(np.unique(patterns.trials.run), 150))
    return replace(patterns, values=values, residuals=residuals)


def results_of(patterns, **settings):
    step = make_recipe({"permutations": 0} | settings).steps[0]
    return run_step(step, make_study(step, patterns, [], Workers(1)))


def test_lda_on_residuals_is_its_formula():
    patterns = with_residuals()
    X, y = patterns.values, patterns.trials["trial_type"].astype(int)
    series = patterns.residuals.values().astype(float)
    covariance, share = series.T @ series / 900, 180 / (180 + 900)
    target = (1 - share) * covariance + share * np.diag(covariance.diagonal())
    means = np.array([X[y == k].mean(axis=0) for k in range(3)])
    within = (X - means[y]).T @ (X - means[y]) / len(X)
    mixed = 0.15 * within + 0.85 * target * np.trace(np.linalg.solve(target, within)) / 180
    expected = np.linalg.solve(mixed, (means - X.mean(axis=0)).T).T
    fitted = LDA().fit(X, y, residuals=patterns.residuals)
    np.testing.assert_allclose(fitted.coef_, expected, atol=1e-3 * np.abs(expected).max())


@pytest.mark.parametrize("settings", [{}, {"selector": "fisher:k=170"}])
def test_the_residuals_of_training_runs_cut_the_errors(settings):
    patterns = with_residuals()
    errors = [
        1 - results_of(own, **settings).scores[0].value
        for own in (patterns, replace(patterns, residuals=None))
    ]
    assert errors[0] < 0.7 * errors[1]


def test_a_tested_runs_residuals_are_not_used():
    patterns = with_residuals()
    spoilt = patterns.residuals.by_feature.copy()
    spoilt[:90, :150] *= 30
    other = replace(patterns, residuals=replace(patterns.residuals, by_feature=spoilt))
    first, second = (results_of(own).table("predictions")["score_0"] for own in (patterns, other))
    np.testing.assert_allclose(first[:12], second[:12])
    assert not np.allclose(first[12:], second[12:])


def test_no_residuals_are_used_while_items_are_held_out():
    patterns = with_residuals()
    first, second = (
        results_of(own, item="exemplar") for own in (patterns, replace(patterns, residuals=None))
    )
    assert first.table("predictions").equals(second.table("predictions"))


def test_crossnobis_with_residuals_is_more_sensitive_and_still_unbiased():
    def distance(patterns):
        return results_of(patterns, analysis="rsa").score("distance").value

    def without_code(patterns):
        return replace(patterns, values=np.random.default_rng(0).permutation(patterns.values))

    scenes = [with_residuals(seed) for seed in range(8)]
    ratios = []
    for own in (scenes, [replace(one, residuals=None) for one in scenes]):
        coded, empty = (
            np.array([distance(change(one)) for one in own])
            for change in (lambda p: p, without_code)
        )
        assert abs(empty.mean()) < 3 * empty.std() / np.sqrt(7)
        ratios.append(coded.mean() / empty.std())
    assert ratios[0] > ratios[1]
