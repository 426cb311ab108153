"""Ordinary designs in which a careless pipeline finds a code in noise."""

import numpy as np
import pytest

import bidsdecode
from bidsdecode.evaluation.permutations import permute
from bidsdecode.evaluation.trend import polynomials
from tests.evaluation.test_permutations import problem_of
from tests.support import planted

BALANCED = "balanced_accuracy"
TRANSFER = "cross:column=task,train=see,test=recall"


def transfer(seed, tested, strength, **settings):
    """Four classes are seen, of which the first two are alike. Only ``tested`` are recalled."""
    rng = np.random.default_rng(seed)
    code = 0.5 * rng.normal(size=(4, 30)) + [[0.3], [0.3], [0], [0]]
    y = np.concatenate(
        [rng.permutation(np.resize(own, 24)) for own in [range(4)] * 3 + [tested] * 3]
    )
    recalled = np.arange(144) >= 72
    X = rng.normal(size=(144, 30)) + code[y] * np.where(recalled, strength, 1)[:, None]
    trials = {
        "trial_type": y,
        "task": np.where(recalled, "recall", "see"),
        "run": np.arange(144) // 24,
    }
    return bidsdecode.decode(X, trials, cv=TRANSFER, **settings)


@pytest.mark.parametrize("metric", [BALANCED, "accuracy", "rank_accuracy"])
def test_chance_is_the_mean_of_the_null_when_the_test_lacks_classes(metric):
    score = transfer(0, [0, 1], 0.3, permutations=500).score(metric)
    assert score.chance == pytest.approx(score.null.mean(), abs=0.01)


def test_transfer_to_fewer_classes_is_significant_only_with_a_code():
    empty = [transfer(seed, [0, 1, 2], 0, permutations=19).score(BALANCED).p for seed in range(20)]
    assert np.mean(np.array(empty) <= 0.05) <= 0.15
    assert transfer(0, [0, 1, 2], 1, permutations=19).score(BALANCED).p == 0.05


def test_a_searchlight_has_one_chance_level_when_the_test_lacks_classes():
    results = transfer(0, [0, 1], 0, analysis="searchlight:radius=2")
    assert results.scores[0].map_chance == 0.5
    assert results.map("accuracy").values.mean() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    ("tested", "centred"), [([0, 1, 2, 3], True), ([0, 1, 2], False), ([0, 0, 0, 1, 2, 3], False)]
)
def test_conditions_are_centred_only_if_they_hold_the_same_mix(tested, centred):
    auto, plain = (
        transfer(0, tested, 1, permutations=0, normalize=how).table("predictions")
        for how in ("auto", "none")
    )
    assert auto.equals(plain) != centred


def trending(seed, shape, continuous, code=0.0):
    """The target and the voxels both follow ``shape`` over each run."""
    rng = np.random.default_rng(seed)
    time = np.tile(np.linspace(-1, 1, 30), 4)
    course = {"ramp": time, "adaptation": np.exp(-3 * time), "hump": time**2}[shape]
    course = (course - course.mean()) / course.std()
    latent = 0.7 * course + rng.normal(size=120)
    X = rng.normal(size=(120, 25)) + np.outer(course, rng.normal(size=25))
    X += np.outer(latent, code * rng.normal(size=25))
    label = latent if continuous else np.digitize(latent, np.quantile(latent, [1 / 3, 2 / 3]))
    trials = {"trial_type": label, "run": np.arange(120) // 30, "onset": 100 * (time + 1)}
    return bidsdecode.decode(X, trials, permutations=19).score("r" if continuous else BALANCED)


@pytest.mark.parametrize("continuous", [True, False])
@pytest.mark.parametrize("shape", ["ramp", "adaptation", "hump"])
def test_a_shared_trend_is_no_code_and_hides_none(shape, continuous):
    empty = [trending(seed, shape, continuous) for seed in range(12)]
    assert sum(score.p <= 0.05 for score in empty) <= 3
    assert np.mean([score.value - score.chance for score in empty]) == pytest.approx(0, abs=0.07)
    assert trending(0, shape, continuous, code=0.5).p == 0.05


def test_polynomials_are_orthonormal_within_runs():
    onset, run = np.array([0, 1, 5, 9, 2, 4.0]), np.array([0, 0, 0, 0, 1, 1])
    terms = polynomials(onset, run, 2)
    np.testing.assert_allclose(terms[:4].T @ terms[:4], np.eye(2), atol=1e-12)
    np.testing.assert_allclose(terms[4:], [[-(0.5**0.5), 0], [0.5**0.5, 0]], atol=1e-12)


def test_runs_that_differ_in_their_mix_raise_chance():
    """Later runs hold more of one class and have another offset, which alone is decodable."""
    X, _, run = planted(classes=2, repeats=10, runs=8, effect=0)
    y = (np.random.default_rng(0).random(len(run)) < np.where(run < 4, 0.2, 0.8)).astype(int)
    score = bidsdecode.decode(X + 2 * (run >= 4)[:, None], y, run, permutations=99).score(BALANCED)
    assert score.chance > 0.65
    assert score.value == pytest.approx(score.chance, abs=0.08)


def test_held_out_items_keep_to_their_runs_when_runs_differ_in_their_mix():
    """Half the runs lack one class, and have an offset that gives that away."""
    X, item, run = planted(classes=36, repeats=1, effect=0)
    shown = (run < 3) | (item % 3 < 2)
    trials = {"trial_type": item[shown] % 3, "word": item[shown], "run": run[shown]}
    X = (X + 2 * (run >= 3)[:, None])[shown]
    score = bidsdecode.decode(
        X, trials, item="word", cv="item:sets=2", decoder="gnb", permutations=39
    ).score(BALANCED)
    assert score.value > 0.45
    assert score.p > 0.05
    assert score.chance == pytest.approx(score.value, abs=0.07)


def one_back(seed, named):
    rng, runs = np.random.default_rng(seed), []
    for run in range(5):
        shown = np.repeat(rng.permutation(30), 1 + (rng.random(30) < 0.6))
        columns = {"trial_type": shown % 2, "onset": 3.0 * np.arange(len(shown))}
        columns |= {"stim_file": shown} if named else {}
        columns = {name: values.astype(str) for name, values in columns.items()}
        runs.append(bidsdecode.Trials.of_run(columns, "01", "", str(run)))
    return problem_of(bidsdecode.Trials.concatenate(runs))


@pytest.mark.parametrize(("named", "scheme"), [(True, "trials"), (False, "blocks")])
def test_one_back_repeats_are_no_shared_order(named, scheme):
    found = [permute(one_back(seed, named), 1, 0).scheme for seed in range(10)]
    assert "shared" not in found
    assert found.count(scheme) >= 8


def test_a_repeat_keeps_the_label_of_its_stimulus():
    problem = one_back(0, named=True)
    labels = permute(problem, 20, 0).apply(problem.y)
    again = np.flatnonzero(
        np.diff(bidsdecode.codes(problem.strata, problem.trials["stim_file"])) == 0
    )
    assert (labels[:, again] == labels[:, again + 1]).all()
    assert len(np.unique(labels, axis=0)) == 21
