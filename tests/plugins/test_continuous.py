import numpy as np
import pytest
from scipy.signal import lfilter
from sklearn.feature_selection import f_regression
from sklearn.linear_model import BayesianRidge, Ridge
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

import bidsdecode
from bidsdecode import Volume
from bidsdecode_plugins.decoders.regression import RidgeRegression
from bidsdecode_plugins.selectors.fisher import Fisher
from tests.support import QUICK, one, read_tsv, value


def rated(seed=0, features=60, effect=0.5):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(120, features)), rng.normal(5, 2, 120)
    X[:, :10] += effect * np.outer(y - 5, rng.normal(size=10)) / 2
    return X, y, np.repeat(np.arange(6), 20)


@pytest.mark.parametrize("features", [30, 400])
def test_predictions_r_and_r2_match_scikit_learn(features):
    X, y, runs = rated(features=features)
    results = bidsdecode.decode(
        X, y, runs, decoder="ridge:alpha=30", normalize="none", permutations=19
    )
    peer = cross_val_predict(Ridge(30), X, y, groups=runs, cv=LeaveOneGroupOut())
    np.testing.assert_allclose(results.table("predictions")["predicted"], peer, atol=1e-6)
    within = [own - own.reshape(6, 20).mean(axis=1)[runs] for own in (peer, y)]
    assert results.score("r").value == pytest.approx(np.corrcoef(*within)[0, 1])
    baseline = np.array([y[runs != run].mean() for run in runs])
    assert results.score("r2").value == pytest.approx(
        1 - ((peer - y) ** 2).sum() / ((baseline - y) ** 2).sum()
    )
    assert results.score("r").p == 0.05


def test_the_tuned_penalty_is_the_one_of_most_evidence():
    X, y, _ = rated()
    assert (
        np.abs(RidgeRegression().fit(X, y).predict(X) - BayesianRidge().fit(X, y).predict(X)).mean()
        < 0.08
    )


def test_fisher_ranks_as_a_regression_f():
    X, y, _ = rated(features=3000)
    np.testing.assert_allclose(
        Fisher(20).fit(X, y, continuous=True).scores_, f_regression(X, y)[0], atol=1e-6
    )
    assert (
        bidsdecode.decode(*rated(features=12_000, effect=1), permutations=9).score("r").value > 0.7
    )


def test_noise_gives_no_correlation_and_valid_p_values_even_when_the_target_drifts():
    scores = []
    for seed in range(60):
        X, y, runs = rated(seed, features=10, effect=0)
        X, y = (lfilter([1], [1, -0.85], own - own.mean(axis=0), axis=0) for own in (X, y))
        trials = {"trial_type": y, "run": runs, "onset": np.arange(120) % 20}
        scores.append(
            bidsdecode.decode(X, trials, permutations=19, selector="none", nprocs=1).score("r")
        )
    assert np.mean([score.value for score in scores]) == pytest.approx(0, abs=0.06)
    assert np.mean([score.p <= 0.1 for score in scores]) <= 0.2


@pytest.mark.parametrize(
    ("values", "settings", "metric"),
    [
        (np.arange(120) % 4, {}, "balanced_accuracy"),
        (np.arange(120) % 4 / 8, {}, "balanced_accuracy"),
        (np.arange(120) % 20, {}, "balanced_accuracy"),
        (np.arange(120) % 4, {"target_type": "continuous"}, "r"),
        (np.arange(120) * 7 % 113 + 300, {}, "r"),
        (np.arange(120) ** 2 % 23, {}, None),
    ],
)
def test_how_a_numeric_column_is_taken_is_logged_or_asked(values, settings, metric):
    X, _, runs = rated()
    if metric is None:
        with pytest.raises(bidsdecode.DataError, match="--target-type"):
            bidsdecode.decode(X, np.minimum(values, 17) + (np.arange(120) == 0) * 40, runs)
        return
    results = bidsdecode.decode(X, values, runs, permutations=0, **settings)
    assert results.scores[0].metric == metric
    assert settings or any("--target-type" in note.text for note in results.notes)


def test_a_searchlight_finds_the_rating():
    X, y, runs = rated(effect=2)
    grid = Volume.whole((5, 4, 3), np.diag([3.0, 3, 3, 1]))
    values = (
        bidsdecode.decode(X, y, runs, geometry=grid, analysis="searchlight:radius=3")
        .map("r")
        .values
    )
    assert values[:10].min() > 0.6 > 0.35 > np.abs(values[40:]).max()


@pytest.mark.reports
def test_both_levels_and_their_reports(cli, simulated, out):
    cli(simulated, out, "participant", "--target", "response_time", "--permutations", "19").ok()
    cli(simulated, out, "group").ok()
    assert (
        abs(value(read_tsv(one(out / "group", "*_scores.tsv")), "r", participant_id="mean")) < 0.25
    )
    cli(
        simulated,
        out,
        "participant",
        "--target",
        "response_time",
        "--decoder",
        "gnb",
        "--name",
        "b",
        *QUICK,
    ).refused(64, "only classifies")
