from itertools import combinations

import numpy as np
import pytest
from scipy.stats import zscore

import bidsdecode
from bidsdecode import Design, Series, testing
from bidsdecode_plugins.estimators.sampling import Window
from tests.plugins.just import WordStudy


def test_percent_change_is_from_fixation():
    times, onsets = np.arange(200.0), np.array([30.0, 40, 50, 60, 130, 140, 150, 160])
    model = Design(
        times,
        onsets,
        np.array([3.0, 3, 3, 50, 3, 3, 3, 3]),
        np.arange(8),
        np.empty((200, 0)),
        times < 0,
        0,
        onsets == 60,
    )
    active = (
        ((times[:, None] - onsets >= 4) & (times[:, None] - onsets < 8)) & (onsets != 60)
    ).any(axis=1)
    series = Series.of((500 + 10 * active)[:, None].astype(float), model.censored)
    window = Window(units="percent")
    change = series.apply(window.operator(model))[:, 0] / window.scale(model, series)
    np.testing.assert_allclose(change, [2, 2, 2, 0, 2, 2, 2, 2], atol=0.1)


def test_identification_matches_the_papers_steps_done_plainly(tmp_path):
    study = WordStudy(tmp_path, participants=1, effect=0.4)
    results = study.run(selector="stability:k=80", cv="presentations:test=2", category="category")
    images = (
        study.X[np.lexsort((study.trials["word"], study.trials["run"]))]
        .reshape(6, 60, -1)
        .astype(float)
    )
    category = study.trials.groupby("word")["category"].first().to_numpy()
    ranks, within, stabilities = [], [], []
    for held in combinations(range(6), 2):
        train = np.delete(images, held, axis=0)
        stability = np.mean(
            [(a * b).mean(axis=0) for a, b in combinations(zscore(train, axis=1), 2)], axis=0
        )
        best = np.argsort(-stability)[:80]
        stabilities.append(stability)
        train = zscore(train[..., best], axis=(0, 1))
        test = zscore(images[list(held)].mean(axis=0)[:, best])
        likelihood = -(
            (test[:, None] - train.mean(axis=0)) ** 2 / train.var(axis=0).mean(axis=0)
        ).sum(axis=2)
        beaten = likelihood < likelihood.diagonal()[:, None]
        ranks.append(beaten.sum(axis=1) / 59)
        within.append((beaten & (category[:, None] == category)).sum(axis=1) / 4)
    np.testing.assert_allclose(
        results.table("items")["rank_accuracy"], np.mean(ranks, axis=0), atol=2e-3
    )
    np.testing.assert_allclose(
        results.map("stability").values, np.mean(stabilities, axis=0), atol=1e-5
    )
    assert results.score("rank_accuracy").value == pytest.approx(np.mean(ranks), abs=1e-4)
    assert results.score("rank_accuracy_within_category").value == pytest.approx(
        np.mean(within), abs=1e-3
    )


def test_presentations_need_not_be_runs_and_their_null_is_chance(tmp_path):
    study = WordStudy(tmp_path, participants=1, items=20)
    study.trials = study.trials.assign(repeat=study.trials["run"], run=1, onset=np.arange(120) * 10)
    study.trials, study.X = study.trials.drop(index=33), np.delete(study.X, 33, axis=0)
    for settings in ({"presentation": "repeat"}, {}):
        score = study.run(
            selector="stability", cv="presentations", permutations=19, **settings
        ).score("rank_accuracy")
        assert (score.value > 0.8, score.p) == (True, 0.05)
        assert score.null.mean() == pytest.approx(0.5, abs=0.03)


def test_the_fast_paths_agree_on_averaged_folds():
    testing.check_selector("stability:k=15", cv="presentations:test=1", item="exemplar")


def fitted(study, X, fold, **settings):
    """The features and weights of one fold."""
    from bidsdecode.evaluation import study as module

    kept, engine = [], module.cross_validate
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            module, "cross_validate", lambda *given: kept.append(engine(*given)) or kept[-1]
        )
        study.run(X, **settings)
    fit = kept[0].fits[[one.name for one in kept[0].problem.folds].index(fold)]
    return fit.features.tolist(), fit.weights.round(6).tolist()


@pytest.mark.parametrize(
    ("cv", "fold", "held"),
    [
        ("presentations", "sub-02_presentations-1+2", "participant == '02' and run < 2"),
        ("subject:average=true", "sub-02", "participant == '02'"),
    ],
)
@pytest.mark.parametrize("selector", ["stability", "factor-stability:discovery=2"])
def test_what_is_held_out_changes_nothing_that_is_fitted(tmp_path, cv, fold, held, selector):
    study = WordStudy(tmp_path, participants=4, items=30, presentations=4)
    changed, rows = study.X.copy(), study.trials.query(held).index
    changed[rows] = 50 * np.roll(changed[rows], 100, axis=1)
    assert fitted(study, changed, fold, cv=cv, selector=selector) == fitted(
        study, study.X, fold, cv=cv, selector=selector
    )


def test_factor_stability_takes_its_plain_path_to_the_same_result(tmp_path, monkeypatch):
    from bidsdecode_plugins.just2010.factor_stability import FactorStability

    study = WordStudy(tmp_path, participants=3, items=30, presentations=4)
    fast = study.run(selector="factor-stability", cv="presentations").frame()
    monkeypatch.delattr(FactorStability, "fast_paths")
    assert study.run(selector="factor-stability", cv="presentations").frame().equals(fast)


def test_one_participant_cannot_supply_their_own_model(tmp_path):
    with pytest.raises(bidsdecode.DataError, match="from other participants"):
        WordStudy(tmp_path, participants=1).run(selector="factor-stability")


@pytest.mark.parametrize(
    ("metric", "analysis", "within"),
    [
        ("rank_accuracy", "decode", "presentations"),
        ("pairwise_accuracy", "generative:pairs=40", "auto"),
    ],
)
@pytest.mark.parametrize("across", [False, True])
def test_noise_scores_one_half_over_100_participants(tmp_path, metric, analysis, within, across):
    from bidsdecode.simulate import Scanner

    settings = {
        "analysis": analysis,
        "cv": "subject:average=true" if across else within,
        "nprocs": 1,
    }
    small = {
        "participants": 10,
        "effect": 0,
        "presentations": 4,
        "scanner": Scanner(shape=(7, 7, 7), voxels=150),
    }
    groups = (
        WordStudy(tmp_path, seed=seed, **small).run(selector="stability:k=20", **settings)
        for seed in range(10)
    )
    assert np.mean(
        [one.score(metric, participant_id="mean").value for one in groups]
    ) == pytest.approx(0.5, abs=0.02)


def test_missing_trials_do_not_turn_the_offsets_of_runs_into_items(tmp_path):
    study = WordStudy(tmp_path, participants=1, effect=0)
    study.X += np.random.default_rng(0).normal(0, 0.5, (6, 1000)).astype("f")[study.trials["run"]]
    study.trials, study.X = study.trials[25:], study.X[25:]
    settings = {"selector": "stability", "cv": "presentations"}
    assert study.run(**settings).frame().equals(study.run(presentation="run", **settings).frame())
