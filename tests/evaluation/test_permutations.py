from itertools import product

import numpy as np
import pytest
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score

import bidsdecode
from bidsdecode.evaluation.permutations import permute
from bidsdecode.evaluation.problem import make_problem
from bidsdecode_plugins.decoders.gnb import GNB
from bidsdecode_plugins.splitters.leave_one_out import ByRun
from tests.null_designs import SCHEMES, null_p_values, null_patterns
from tests.support import planted


def problem_of(trials):
    return make_problem(trials, "trial_type", ByRun(), bidsdecode.Settings())


def trials_of(*orders):
    return bidsdecode.Trials.concatenate(
        [
            bidsdecode.Trials.of_run(
                {
                    "trial_type": np.array([c.strip() for c in order]),
                    "onset": np.arange(len(order)).astype(str),
                },
                *("01", "", str(run)),
            )
            for run, order in enumerate(orders)
        ]
    )


@pytest.mark.parametrize("design", SCHEMES)
def test_the_scheme_follows_from_the_design(design):
    found = [
        permute(problem_of(null_patterns(design, seed).trials), 9, 0).scheme for seed in range(20)
    ]
    assert found.count(SCHEMES[design]) >= 19


@pytest.mark.parametrize("design", SCHEMES)
@pytest.mark.parametrize("selector", ["none", "fisher:k=8"])
def test_null_p_values_are_uniform(design, selector):
    """The same check on 2,000 participants each is in ``tests.benchmarks.calibration``."""
    reported, broken = null_p_values(design, selector, range(50), permutations=19).T
    assert (reported <= 0.05).mean() <= 0.14
    assert broken.mean() == pytest.approx(0.5, abs=0.11)


@pytest.mark.parametrize("order", ["AAAABBBB", "ABCD", "AABBCC"])
def test_class_that_follows_time_has_no_p_value(order, caplog):
    assert len(permute(problem_of(trials_of(*[order] * 6)), 100, 0)) == 0
    assert "cannot be told from time" in caplog.text


def test_blocks_move_whole_and_stay_in_their_run():
    problem = problem_of(null_patterns("blocks", 0).trials)
    labels = permute(problem, 50, 0).apply(problem.y).reshape(51, 6, 6, 4)
    assert (np.ptp(labels, axis=3) == 0).all()
    assert (labels.sum(axis=(2, 3)) == 12).all()
    assert len(np.unique(labels, axis=0)) == 51


def test_a_repeated_order_stays_repeated_when_some_trials_are_missing(caplog):
    order = "ABCBACCABACB"
    problem = problem_of(trials_of(order, order, order, order[:4] + " " + order[5:]))
    labels = permute(problem, 50, 0).apply(problem.y)
    assert (labels[:, :12] == labels[:, 24:36]).all()
    assert ((np.delete(labels[:, :12], 4, axis=1) != labels[:, 36:]).sum(axis=1) <= 1).all()
    assert "repeat their order" in caplog.text


def test_few_permutations_are_all_enumerated():
    X, y, runs = planted(classes=2, repeats=1, runs=5, effect=0.4)
    score = bidsdecode.decode(X, y, runs, decoder="gnb", normalize="none").score()
    everything = [
        cross_val_score(
            GNB(), X, y ^ np.repeat(flips, 2), groups=runs, cv=LeaveOneGroupOut()
        ).mean()
        for flips in product([0, 1], repeat=5)
    ]
    np.testing.assert_allclose(np.sort([score.value, *score.null]), np.sort(everything))
    assert score.p == np.mean(np.array(everything) >= score.value - 1e-9)


def test_results_follow_the_seed_and_not_the_workers():
    data = planted(features=1500, effect=0.05)

    def null(**settings):
        return (
            bidsdecode.decode(*data, selector="fisher:k=30", permutations=140, **settings)
            .score("auc")
            .null
        )

    alone = null(nprocs=1)
    assert np.array_equal(alone, null(nprocs=3))
    assert not np.array_equal(alone, null(nprocs=1, random_seed=1))


def test_the_maximum_statistic_by_hand():
    from bidsdecode.data.scores import correct_over_regions

    first = bidsdecode.Score.tested("accuracy", np.array([0.7, 0.5, 0.6, 0.7]), roi="a")
    second = bidsdecode.Score.tested("accuracy", np.array([0.9, 0.8, 0.4, 0.5]), roi="b")
    correct_over_regions([first, second])
    assert (first.p, first.p_fwe, second.p, second.p_fwe) == (0.5, 0.75, 0.25, 0.25)


def test_a_repeated_order_is_seen_through_extra_rows():
    orders = ("ABCBACCABACB", "A BC BACC ABACB", "AB CBA CCABA C B", " ABCB ACCAB ACB")
    labels = permute(problem := problem_of(trials_of(*orders)), 20, 0).apply(problem.y)
    assert (np.ptp(labels.reshape(21, 4, 12), axis=1) == 0).all()


def test_an_order_that_crossed_sessions_share_stays_shared():
    from bidsdecode_plugins.splitters.cross import Cross

    trials = trials_of(*["ABCBACCABACB"] * 2)
    trials.columns["session"] = np.repeat(["1", "2"], 12)
    problem = make_problem(trials, "trial_type", Cross("session"), bidsdecode.Settings())
    labels = permute(problem, 20, 0).apply(problem.y)
    assert (labels[:, :12] == labels[:, 12:]).all()


def test_held_out_items_that_share_blocks_have_no_p_value():
    X, _, run = planted(classes=24, repeats=1)
    item = np.tile(np.arange(24), 6)
    trials = {"trial_type": item // 4 % 2, "word": item, "run": run, "onset": item * 3}
    assert np.isnan(bidsdecode.decode(X, trials, item="word", cv="item").score().p)
