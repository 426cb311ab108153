"""The generative model where the order of the items is not random, or --cv says what to hold out."""

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter1d
from sklearn.linear_model import LinearRegression
from sklearn.metrics.pairwise import cosine_similarity

import bidsdecode
from bidsdecode_plugins.just2010.held_out_sets import SetMatcher
from tests.plugins.just import WordStudy
from tests.plugins.test_generative import tuned_ridge
from tests.support import write_tsv


def scene(name, rng):
    """(items, features), and the items of each run in order."""
    smooth = gaussian_filter1d(rng.normal(size=(150, 6)), 3, axis=0)
    if name in ("story", "one run", "retold"):
        runs = {"story": np.arange(150).reshape(3, 50), "one run": [np.arange(150)]}
        return smooth, runs.get(name, [np.arange(150)] * 3)
    blocks = np.arange(60).reshape(12, 5)
    features = np.repeat(rng.normal(size=(12, 6)), 5, axis=0) + 0.3 * rng.normal(size=(60, 6))
    if name == "random":
        return features, [rng.permutation(60) for _ in range(4)]
    return features, [rng.permutation(rng.permuted(blocks, axis=1)).ravel() for _ in range(4)]


def make(name, seed, size):
    """Noise and each item's own pattern both spill into the neighbouring trials."""
    rng = np.random.default_rng(seed)
    features, runs = scene(name, rng)
    features = (features - features.mean(axis=0)) / features.std(axis=0)
    code = size * features @ rng.normal(size=(6, 40)) + 0.5 * rng.normal(size=(len(features), 40))
    X = [gaussian_filter1d(code[run] + rng.normal(size=(len(run), 40)), 1, axis=0) for run in runs]
    X = np.concatenate([run + 0.3 * rng.normal(size=40) for run in X])
    trials = pd.concat(
        pd.DataFrame({"word": run, "run": number, "onset": 4.0 * np.arange(len(run))})
        for number, run in enumerate(runs)
    )
    return X, trials.assign(word=[f"w{k:03}" for k in trials["word"]]), features


def generate(folder, X, trials, features, analysis="generative", **settings):
    table = pd.DataFrame(features, [f"w{k:03}" for k in range(len(features))])
    write_tsv(folder / "f.tsv", table.reset_index())
    given = {"target": "word", "selector": "none", "permutations": 19, "nprocs": 1}
    return bidsdecode.decode(
        X, trials, analysis=analysis, features=folder / "f.tsv", **given | settings
    )


@pytest.mark.parametrize("name", ["story", "one run", "retold", "blocked"])
def test_order_does_not_pass_for_a_code_and_a_code_is_found(tmp_path, name):
    empty = [generate(tmp_path, *make(name, seed, 0)).scores[0] for seed in range(10)]
    assert np.mean([score.value for score in empty]) == pytest.approx(0.5, abs=0.06)
    assert sum(score.p <= 0.05 for score in empty) <= 2
    assert generate(tmp_path, *make(name, 0, 0.3)).scores[0].p == 0.05


def test_a_random_order_keeps_every_pair_and_cv_run_holds_out_runs(tmp_path, monkeypatch):
    X, trials, features = make("random", 0, 0.3)
    assert generate(tmp_path, X, trials, features).scores[0].n_trials == 1770
    folds, match = [], SetMatcher._match
    monkeypatch.setattr(
        SetMatcher,
        "_match",
        lambda self, X, fold, *rest: folds.append(fold) or match(self, X, fold, *rest),
    )
    assert generate(tmp_path, X, trials, features, cv="run").scores[0].p == 0.05
    assert len({fold.name for fold in folds}) == 4 * 5
    for fold in folds:
        train, test = trials.iloc[fold.train], trials.iloc[fold.test]
        assert (train["word"].nunique(), test["word"].nunique()) == (48, 12)
        assert all(set(train[name]).isdisjoint(test[name]) for name in ("word", "run"))


@pytest.mark.parametrize("fit", ["ols", "ridge"])
def test_a_held_out_run_matches_scikit_learn(tmp_path, fit):
    X, trials, features = make("story", 0, 0.05)
    pairs = generate(tmp_path, X, trials, features, f"generative:fit={fit}").table("pairs")[:1225]
    images = (X - X[50:].mean(axis=0)) / X[50:].std(axis=0)
    model = tuned_ridge(features[50:], images[50:]) if fit == "ridge" else LinearRegression()
    cosine = cosine_similarity(model.fit(features[50:], images[50:]).predict(features), images)
    a, b = (pairs[name].str[1:].astype(int) for name in ("first", "second"))
    right = cosine[a, a] + cosine[b, b] > cosine[a, b] + cosine[b, a]
    assert pairs["correct"].tolist() == right.tolist()
    assert 0.4 < right.mean() < 0.95


@pytest.mark.parametrize("cv", ["presentations:test=1", "subject-run"])
def test_factors_train_the_model_in_other_folds_too(tmp_path, cv):
    study = WordStudy(tmp_path, participants=3, items=20, presentations=3)
    settings = {"analysis": "generative:regressors=factors", "selector": "factor-stability"}
    assert study.run(cv=cv, nprocs=1, **settings).scores[0].value > 0.6


def test_folds_that_the_design_cannot_give_are_refused(tmp_path):
    with pytest.raises(bidsdecode.DataError, match="only one run"):
        generate(tmp_path, *make("one run", 0, 0), cv="run")


def adapting(seed, people, size):
    """Items with a high first feature tend to come late, and all responses fade over each run."""
    rng = np.random.default_rng(seed)
    features, fading = rng.normal(size=(24, 3)), rng.uniform(0.3, 1, 30)
    code = size * features @ rng.normal(size=(3, 30))
    runs = [np.argsort(features[:, 0] + rng.normal(0, 1.8, 24)) for _ in range(4 * people)]
    trend = np.outer(np.linspace(3, 0, 24), fading)
    X = np.concatenate([code[run] + trend + rng.normal(size=(24, 30)) for run in runs])
    number, words = np.repeat(np.arange(len(runs)), 24), [f"w{k:03}" for k in np.ravel(runs)]
    columns = {"word": words, "run": number % 4, "participant": (number // 4).astype(str)}
    return X, pd.DataFrame(columns).assign(onset=7.0 * (np.arange(len(X)) % 24)), features


@pytest.mark.parametrize(("people", "cv"), [(1, "auto"), (5, "subject")])
def test_a_trend_that_features_and_voxels_share_is_no_code(tmp_path, people, cv):
    def p(seed, size):
        return generate(tmp_path, *adapting(seed, people, size), cv=cv).scores[0].p

    assert sum(p(seed, 0) <= 0.05 for seed in range(8)) <= 2
    assert p(0, 0.5) == 0.05
