from itertools import product

import numpy as np
import pytest
from scipy import stats

from bidsdecode import Score
from bidsdecode.group.means import second_level_draws, summarise
from bidsdecode.stats.prevalence import prevalence
from bidsdecode.stats.signs import sign_flip_p


def test_the_mean_its_interval_and_its_p_value():
    values = np.random.default_rng(0).uniform(0.3, 0.7, (4, 6))
    scores = {f"sub-{i}": [Score.tested("accuracy", own)] for i, own in enumerate(values)}
    mean = summarise(scores, 0).score(participant_id="mean")
    low, high = stats.ttest_1samp(values[:, 0], 0).confidence_interval()
    assert (mean.value, mean.ci_low, mean.ci_high) == pytest.approx(
        (values[:, 0].mean(), low, high)
    )
    exact = np.mean([np.mean(draw) >= mean.value for draw in product(*values)])
    assert mean.p_any == pytest.approx(exact, abs=0.015)


def test_different_numbers_of_classes_are_not_averaged(caplog):
    scores = {who: [Score("accuracy", 1 / k, n_classes=k)] for who, k in zip("abc", (4, 4, 2))}
    assert summarise(scores, 0).score(participant_id="mean").value == 0.25
    assert "leaves out c," in caplog.text


def test_prevalence_against_full_enumeration():
    values = np.random.default_rng(0).random((4, 8, 3))
    values[:, 0, 0] = 0.95
    found = prevalence(list(values), second_level_draws([8] * 4, 0))
    minima = np.array([np.min(draw, axis=0) for draw in product(*values)])
    np.testing.assert_allclose(found.p_global, (minima >= minima[0]).mean(axis=0))
    np.testing.assert_allclose(
        found.p_global_fwe, (minima.max(axis=1)[:, None] >= minima[0]).mean(axis=0), atol=0.015
    )
    # At the bound, the prevalence null hypothesis is rejected at exactly 0.05.
    root = found.p_global[0] ** 0.25
    assert ((1 - found.bound[0]) * root + found.bound[0]) ** 4 == pytest.approx(0.05)
    assert found.bound_fwe[0] < found.bound[0]
    assert np.isnan(found.bound[1:]).all()


def test_one_participant_with_an_effect_is_not_prevalence():
    values = np.random.default_rng(0).normal(0.5, 0.03, (12, 200))
    values[0, 0] = 1
    results = summarise(
        {str(i): [Score.tested("accuracy", own)] for i, own in enumerate(values)}, 0
    )
    assert results.score(participant_id="mean").p_any < 0.01
    assert results.score(participant_id="mean").p > 0.05
    assert results.table("prevalence")["p_majority"][0] > 0.05


def test_sign_flips_match_scipy():
    differences = np.random.default_rng(0).normal(0.4, 1, 9)
    peer = stats.permutation_test((differences,), np.mean, permutation_type="samples")
    assert sign_flip_p(differences, 0) == pytest.approx(peer.pvalue)
