"""The test over participants, on scores whose truth is known."""

import numpy as np
import pytest
from scipy import stats

import bidsdecode
from bidsdecode import Score, mean_score
from bidsdecode.group.means import summarise
from bidsdecode.stats.population import infer_pooled


def means(values, metric="r", **fields):
    """values: (participants, regions), or (participants, regions, labelings)."""
    values = np.atleast_3d(values)
    scores = {
        f"sub-{who}": [
            Score.tested(metric, own, roi=str(roi), **{"chance": 0.0} | fields)
            for roi, own in enumerate(regions)
        ]
        for who, regions in enumerate(values)
    }
    return summarise(scores, 0).frame().query("participant_id == 'mean'")


def test_p_matches_scipy_without_any_permutation():
    values = np.random.default_rng(0).normal(0.4, 1, (9, 4))
    peer = stats.permutation_test(
        (values,), np.mean, permutation_type="samples", alternative="greater"
    )
    found = means(values)
    np.testing.assert_allclose(found["p"], peer.pvalue)
    assert found["p_any"].isna().all()


def test_each_participant_has_their_own_chance():
    scores = {str(i): [Score("auc", c, chance=c)] for i, c in enumerate(np.linspace(0.4, 0.9, 8))}
    assert summarise(scores, 0).score("auc", participant_id="mean").p == 1


def test_a_participant_without_chance_leaves_the_mean_untested(caplog):
    scores = {who: [Score("auc", 0.9, chance=np.nan if who == "c" else 0.5)] for who in "abcdefg"}
    assert np.isnan(summarise(scores, 0).score("auc", participant_id="mean").p)
    assert "no chance level for c." in caplog.text


def test_a_noisy_region_does_not_hide_a_quiet_one():
    values = np.random.default_rng(0).normal(size=(12, 6)) * [1, 100, 100, 100, 100, 100]
    values[:, 0] += 2
    found = means(values)
    assert (found["p_fwe"] <= 0.05).tolist() == [True] + [False] * 5
    assert (found["p_fwe"] >= found["p"]).all()


@pytest.mark.parametrize(("classes", "trials"), [(2, 60), (8, 24), (30, 60)])
def test_false_positives_with_skewed_accuracies(classes, trials):
    values = np.random.default_rng(0).binomial(trials, 1 / classes, (11, 1500)) / trials
    found = means(values, "accuracy", chance=1 / classes, n_trials=trials)
    assert 0.03 <= (found["p"] <= 0.05).mean() <= 0.07


def test_a_score_without_chance_is_tested_against_its_null():
    values = np.random.default_rng(0).gumbel(0.6, 0.03, (8, 2, 40))
    values[:, 1, 0] += 0.2
    assert (means(values, chance=np.nan)["p"] <= 0.05).tolist() == [False, True]


def test_a_chance_that_permutations_beat_gives_no_effect():
    values = np.random.default_rng(0).normal(0.5, 0.05, (10, 100, 30))
    assert (means(values, "accuracy", chance=1 / 3)["p"] <= 0.05).mean() <= 0.1


def test_the_quirks_of_shared_items_are_no_effect():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(1, 200, 200)) + 0.3 * rng.normal(size=(10, 200, 200))
    values[:, 0, 0] += 6
    found = means(values, shared_null=True)["p"] <= 0.05
    assert found.iloc[0]
    assert found.mean() <= 0.08


def test_a_model_of_few_conditions_can_be_significant_but_few_items_cannot():
    rng = np.random.default_rng(0)
    orders = np.append(0, rng.integers(3, size=99))
    values = (np.array([0.8, -0.4, -0.4]) + rng.normal(0, 0.1, (10, 1, 3)))[..., orders]
    assert means(values, shared_null=True)["p"].item() == 2**-10
    assert means(values, shared_null=True, n_classes=2)["p"].item() > 0.2


def test_the_smallest_p_is_stated(caplog):
    assert means(np.ones((4, 1)))["p_min"].item() == 1 / 16
    assert "With 4 participants, the smallest attainable p of the group is 0.0625" in caplog.text
    assert "p_min" not in means(np.ones((7, 1)))


def test_unrelated_codes_do_not_decode_across_participants():
    codes = np.random.default_rng(0).normal(size=(1500, 10, 20))
    others = codes.sum(axis=1, keepdims=True) - codes
    values = stats.norm.cdf((codes * others).sum(axis=2) / np.linalg.norm(others, axis=2))
    scores = []
    for roi, region in enumerate(values):
        own = [
            Score("accuracy", v, roi=str(roi), chance=0.5, participant_id=f"sub-{i}")
            for i, v in enumerate(region)
        ]
        scores += [mean_score(own), *own]
    infer_pooled(scores, 0, across=True)
    found = bidsdecode.Results(scores).frame().query("participant_id == 'mean'")
    assert 0.03 <= (found["p"] <= 0.05).mean() <= 0.07
    assert 0.92 <= ((found["ci_low"] < 0.5) & (found["ci_high"] > 0.5)).mean() <= 0.98


def test_the_mean_names_confounds_that_false_alarms_do_not_explain():
    flags = [("motion", "time"), ("motion",), ("motion",), *[()] * 9]
    scores = [Score("accuracy", 0.6, confounded=names) for names in flags]
    scores[0].controls, scores[1].controls = ("motion", "time"), ("motion", "duration")
    assert mean_score(scores).row()["controls"] == "motion+time+duration"
    assert mean_score(scores).row()["confounded"] == "motion"


def test_scores_are_averaged_and_compared_at_each_of_their_times():
    times = [{"train": a, "test": b} for a in (0.0, 2.0) for b in (0.0, 2.0)]
    scores = {
        f"sub-{who}": [Score("r", at["train"] - at["test"] + who, times=at) for at in times]
        for who in (-1, 0, 1)
    }
    found = summarise(scores, 0).frame().query("participant_id == 'mean'")
    assert found[["train", "test", "value"]].to_numpy().tolist() == [
        [0, 0, 0],
        [0, 2, -2],
        [2, 0, 2],
        [2, 2, 0],
    ]
