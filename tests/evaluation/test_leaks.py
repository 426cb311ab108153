from dataclasses import replace

import numpy as np
import pytest
from sklearn.feature_selection import SelectKBest

import bidsdecode
from bidsdecode import Fold, Model, Splitter, testing
from bidsdecode.config.recipe import make_recipe
from bidsdecode.data.trials import Trials
from bidsdecode.evaluation.steps import make_study
from bidsdecode.outputs.reader import find_saved
from bidsdecode.plugin.registry import Registry
from bidsdecode.runtime.workers import Workers
from bidsdecode.simulate import Categories, Scanner, simulate


@pytest.fixture(scope="module")
def noise(tmp_path_factory):
    """LSS patterns of eight participants with drift, autocorrelation and no code."""
    root = tmp_path_factory.mktemp("noise")
    scanner = Scanner(shape=(9, 9, 8), voxels=400, autocorrelation=0.6, drift=5)
    simulate(root / "bids", Categories(effect=0), scanner, participants=8, runs=5)
    bidsdecode.run(root / "bids", root / "out", permutations=0)
    return [
        (
            np.concatenate(
                [one.values(entry, one.geometry()) for entry in one.entries("patterns")]
            ),
            Trials.concatenate([one.trials(entry) for entry in one.entries("patterns")]).frame(),
        )
        for one in find_saved(root / "out")
    ]


@pytest.mark.parametrize("selector", ["none", "fisher:k=20", "stability:k=20"])
@pytest.mark.parametrize("decoder", Registry().plugins["decoder"])
def test_noise_scores_at_chance(noise, selector, decoder):
    settings = {"selector": selector, "decoder": decoder, "permutations": 0, "nprocs": 1}
    accuracy = np.mean([bidsdecode.decode(*one, **settings).score().value for one in noise])
    assert accuracy == pytest.approx(1 / 3, abs=0.05)


def test_that_check_fails_when_selection_sees_all_trials(noise):
    leaky = [(SelectKBest(k=20).fit_transform(X, table["trial_type"]), table) for X, table in noise]
    assert np.mean([bidsdecode.decode(*one, permutations=0).score().value for one in leaky]) > 0.45


def example_study(**settings):
    return make_study(make_recipe(settings).steps[0], testing.example_patterns(), [], Workers(1))


def test_selection_never_sees_test_trials():
    seen = []

    class Spy(SelectKBest):
        def fit(self, X, y, trials=None):
            seen.append((X.copy(), y.copy(), trials))
            return super().fit(X, y)

    study = example_study(permutations=2)
    problem = study.problem("trial_type")
    X = study.values(problem)
    study.cross_validate(
        problem, X, study.permutations(problem), model=Model((Spy(),), study.model.decoder)
    )
    assert len(seen) == 3 * len(problem.folds)
    for number, (given, y, trials) in enumerate(seen):
        fold = problem.folds[number // 3]
        assert np.array_equal(given, X[fold.train])
        assert fold.name not in trials.run
        assert (trials.label.astype(int) == y).all()
        assert (y == problem.y[fold.train]).all() == (number % 3 == 0)


def test_a_splitter_that_tests_on_its_training_trials_is_refused():
    class Careless(Splitter):
        def split(self, trials):
            yield Fold("all", np.arange(len(trials)), np.arange(5))

    with pytest.raises(bidsdecode.DataError, match="one that it trains on"):
        replace(example_study(), splitter=Careless()).problem("trial_type")
