"""Rest and fixation are a class only on request."""

import numpy as np
import pytest

import bidsdecode
from tests.support import read_tsv, write_tsv


def decode(kinds, **settings):
    """Only the last of the kinds differs from the others. ``shown`` is a second name for each."""
    number = np.tile(np.arange(len(kinds)), 24)
    X = (
        np.random.default_rng(0).normal(size=(len(number), 20))
        + 3 * (number == number.max())[:, None]
    )
    table = {"trial_type": np.array(kinds)[number], "shown": np.char.add("s", number.astype(str))}
    table |= {
        "run": np.arange(len(number)) * 4 // len(number),
        "side": np.arange(len(number)) // 3 % 2,
    }
    return bidsdecode.decode(X, table, permutations=0, **settings)


def classes(results, **where):
    return results.score(**where).n_classes


@pytest.mark.parametrize(
    "name", ["rest", "Fixation", "fix_cross", "ITI", "null-event", "baseline2"]
)
def test_rest_does_not_lift_two_identical_classes_above_chance(name):
    results = decode(["cat", "dog", name])
    assert (classes(results), results.score().n_trials) == (2, 48)
    assert results.score().value < 0.65
    assert any(name in note.text and "--include" in note.text for note in results.notes)
    assert classes(decode(["cat", "dog", name], include=f"trial_type=cat,dog,{name}")) == 3


@pytest.mark.parametrize("name", ["restaurant", "forest", "fixed", "cross", "prefix"])
def test_other_words_are_classes(name):
    assert classes(decode(["cat", "dog", name])) == 3


def test_another_column_does_not_bring_rest_back():
    results = decode(["cat", "dog", "fixation"], target=["shown", "side"])
    assert classes(results, target="shown") == 2
    assert results.score(target="side").n_trials == 72
    asked = decode(
        ["cat", "dog", "fixation"], target="shown", include="trial_type=cat,dog,fixation"
    )
    assert classes(asked) == 3


def test_one_class_against_rest_is_refused_with_a_way_out_that_works():
    with pytest.raises(bidsdecode.BidsdecodeError, match="--include trial_type=") as refusal:
        decode(["tap", "rest"])
    assert decode(["tap", "rest"], include=str(refusal.value).split()[-1]).score().value == 1
    assert decode(["tap", "rest"], relabel="off=rest").score().value == 1


@pytest.mark.parametrize("per", ["trial", "condition"])
def test_in_a_dataset_and_across_participants(study, out, per):
    for path in study.glob("sub-*/func/*events.tsv"):
        events = read_tsv(path)
        names = sorted(set(events["trial_type"]))
        write_tsv(path, events.replace({"trial_type": {names[0]: "rest"}}))
    everything = "trial_type=rest," + ",".join(names[1:])
    for more, expected in (({}, len(names) - 1), ({"include": everything}, len(names))):
        root = out / str(expected)
        own = bidsdecode.run(study, root, per=per, permutations=0, **more)
        across = bidsdecode.run(study, root, "group", cv="subject", name="across")
        assert set(own.frame()["n_classes"]) == {expected}
        assert set(across.frame()["n_classes"].dropna()) == {expected}
