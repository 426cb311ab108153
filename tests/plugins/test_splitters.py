import numpy as np
import pytest

import bidsdecode
from bidsdecode import testing
from tests.support import planted


@pytest.mark.parametrize(
    ("spec", "settings"),
    [("run", {}), ("session", {}), ("item", {"item": "exemplar"}), ("cross:column=half", {})],
)
def test_contract(spec, settings):
    testing.check_splitter(spec, **settings)


def test_categories_are_not_decoded_from_their_own_exemplars():
    X, item, run = planted(classes=24, repeats=1, features=200, effect=1)
    trials = {"trial_type": item % 2, "word": item, "run": run}
    by_run = bidsdecode.decode(X, trials, item="word", cv="run", permutations=0)
    by_item = bidsdecode.decode(X, trials, item="word", permutations=99)
    assert by_run.score().value > 0.95
    assert by_item.score().p > 0.05
    assert len(by_item.table("predictions")) == len(X)


def test_ratings_are_not_decoded_from_their_own_items():
    X, item, run = planted(classes=30, repeats=1, runs=3, features=100, effect=1)
    rating = np.random.default_rng(1).normal(size=30)[item]
    trials = {"trial_type": rating, "word": item, "run": run}
    assert (
        bidsdecode.decode(X, trials, item="word", cv="run", permutations=0).score("r").value > 0.6
    )
    assert bidsdecode.decode(X, trials, item="word", permutations=39).score("r").p > 0.05
    coded = X + np.outer(rating, np.ones(100))
    assert bidsdecode.decode(coded, trials, item="word", permutations=39).score("r").p <= 0.05


@pytest.mark.parametrize("design", ["the items are the classes", "no property", "new in each run"])
def test_items_are_held_out_only_where_they_give_the_label_away(design):
    X, item, run = planted(classes=12, repeats=2, runs=3)
    label, item = {
        "the items are the classes": (item, item),
        "no property": ((item + run) % 2, item),
        "new in each run": (item % 2, item + 12 * run),
    }[design]
    trials = {"trial_type": label, "word": item, "run": run}
    folds = bidsdecode.decode(X, trials, item="word", permutations=0).table("predictions")["fold"]
    assert set(folds) == {"0", "1", "2"}


def two_modalities(shared):
    X, y, run = planted(effect=0, repeats=8)
    modality = np.where(np.arange(len(y)) % 2, "word", "picture")
    codes = np.random.default_rng(1).normal(size=(2, 3, 40))
    X += (
        codes[0, y]
        if shared
        else np.where((modality == "word")[:, None], -codes[0, y], codes[0, y])
    )
    return X + 5 * (modality == "word")[:, None], {
        "trial_type": y,
        "modality": modality,
        "run": run,
    }


def test_cross_decoding_finds_a_shared_code_only():
    cv = "cross:column=modality,train=picture,test=word"
    shared, opposed = (
        bidsdecode.decode(*two_modalities(s), cv=cv, permutations=19) for s in (True, False)
    )
    assert (shared.score().value > 0.9, shared.score().p) == (True, 0.05)
    assert opposed.score().value < 0.1
    assert set(shared.table("predictions")["modality"]) == {"word"}
    both = bidsdecode.decode(*two_modalities(True), cv=f"{cv},both=true", permutations=0)
    assert both.score().n_trials == 2 * shared.score().n_trials


def test_unlabelled_test_trials_get_class_scores():
    X, y, run = planted(effect=1)
    trials = {
        "trial_type": np.where(run < 4, y, None),
        "task": np.where(run < 4, "see", "sleep"),
        "run": run,
    }
    results = bidsdecode.decode(
        X, trials, cv="cross:column=task,train=see,test=sleep", permutations=9
    )
    table = results.table("predictions")
    assert (table["true"] == "").all()
    assert (table[["score_0", "score_1", "score_2"]].to_numpy().argmax(axis=1) == y[run >= 4]).all()
    assert np.isnan(results.score().value)


def test_a_single_run_is_split_only_on_request_and_with_a_gap():
    from bidsdecode_plugins.splitters.contiguous import Contiguous

    X, y, run = planted(runs=1, repeats=30, effect=1)
    onset = 4.0 * np.arange(90)
    trials = {"trial_type": y, "onset": onset, "duration": np.full(90, 2), "run": run}
    with pytest.raises(bidsdecode.DataError, match="--cv contiguous"):
        bidsdecode.decode(X, trials)
    assert bidsdecode.decode(X, trials, cv="contiguous", permutations=19).score().p == 0.05
    table = bidsdecode.Trials.of_run({k: np.array(v, str) for k, v in trials.items()}, "1", "", "1")
    for fold in Contiguous().split(table):
        assert np.abs(onset[fold.train][:, None] - onset[fold.test]).min() >= 34
