"""Events as experiments write them: phases, rare labels, side tasks and other units."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest

from bidsdecode import BidsdecodeError
from bidsdecode.data.trials import Trials
from bidsdecode.evaluation.phases import warn_of_phases
from bidsdecode.inputs.filters import matching
from bidsdecode.inputs.tables.events import read_events
from tests.estimation.studies import analyse, save, series, table
from tests.support import QUICK, edit_table, one, rename, write_tsv


def study(folder, *labels):
    """A run of noise for each list of labels."""
    rng, runs = np.random.default_rng(0), []
    for own in labels:
        events = table(10 + 6.0 * np.arange(len(own)), trial_type=rng.permutation(own))
        runs.append((events, series(rng, events, np.ones((len(own), 24)))))
    save(folder, runs)
    return folder / "bids"


def move_run(bids, number, task):
    rename(bids, f"task-a_run-{number}", f"task-{task}_run-{number}")
    return one(bids, f"*run-{number}_events.tsv")


@pytest.mark.parametrize(
    ("typed", "found"),
    [("*_cue", ["l_cue"]), ("a*", ["a*"]), ("a*b", ["a.b", "ab"]), ("?*", []), ("", [""])],
)
def test_only_the_star_is_a_wildcard_and_a_label_wins(typed, found):
    assert matching([typed], np.array(["", "a*", "ab", "a.b", "l_cue", "l_cue2"])) == found


@pytest.mark.parametrize("flags", [(), ("--relabel", "bad=too*"), ("--per", "condition")])
def test_the_offered_exclusion_can_be_pasted(cli, tmp_path, flags):
    usual = ["x", "y"] * 5
    bids = study(tmp_path, [*usual, "too slow", "too, fast"], usual, [*usual, "it's $5"])
    command = (bids, tmp_path / "out", "participant", *QUICK, *flags)
    offered = shlex.split(re.search("--exclude .*", cli(*command).err)[0])
    assert re.search(r"the 2 classes are x \(\d+\), y", cli(*command, *offered).ok().err)


def test_side_tasks_are_skipped_unless_asked_for_or_damaged(tmp_path):
    bids = study(tmp_path, *[["x", "y"] * 5] * 6)
    edit_table(move_run(bids, 4, "rest"), lambda frame: frame[:0])
    write_tsv(move_run(bids, 5, "film"), pd.DataFrame({"onset": [0, 4e4, 8e4], "duration": 1}))
    move_run(bids, 6, "once")
    assert set(analyse(tmp_path).frame()["task"]) == {"a"}
    assert analyse(tmp_path, cv="cross:column=task,train=a,test=once").frame()["n_trials"][0] == 10
    for task in ("rest", "film", "once"):
        with pytest.raises(BidsdecodeError):
            analyse(tmp_path, task_id=task)
    edit_table(one(bids, "*run-2_events.tsv"), lambda frame: frame[:0])
    with pytest.raises(BidsdecodeError):
        analyse(tmp_path)


def test_a_filter_leaves_the_task_without_its_column_whole(tmp_path):
    bids = study(tmp_path, *[["x", "y"] * 6] * 4)
    for number in (3, 4):
        edit_table(move_run(bids, number, "b"), lambda f: f.assign(rt=["n/a", "1", "1"] * 4))
    for cv, tested in (("train=a,test=b", 16), ("train=b,test=a", 24)):
        scores = analyse(tmp_path, cv=f"cross:column=task,{cv}", exclude="rt=n/a").frame()
        assert scores["n_trials"][0] == tested
    edit_table(one(bids, "*run-4_events.tsv"), lambda frame: frame.drop(columns="rt"))
    with pytest.raises(BidsdecodeError, match="run-4"):
        analyse(tmp_path, cv="cross:column=task", exclude="rt=n/a")


@pytest.mark.parametrize("tr", [0.8, 1.3, 2, 3])
def test_onsets_in_other_units_are_noticed(tmp_path, caplog, tr):
    def read(onsets):
        write_tsv(tmp_path / "events.tsv", table(onsets))
        read_events(tmp_path / "events.tsv", np.arange(0, 400, tr))

    onsets = np.arange(12, 380, 7.5)
    read(onsets)
    assert not caplog.text
    read(np.round(onsets / tr))
    assert "count volumes" in caplog.text
    with pytest.raises(BidsdecodeError, match="minutes"):
        read(onsets / 60)


RNG = np.random.default_rng(0)
LABELS = RNG.choice(list("abc"), 24)


@pytest.mark.parametrize(
    ("labels", "part", "durations", "phased"),
    [
        (LABELS.repeat(2), ["cue", "probe"], [1], True),
        (LABELS.repeat(3), [1, 2, 3], [1, 8, 2], True),
        (np.sort(LABELS).repeat(2), ["cue", "delay"], [1, 6], True),
        (LABELS.repeat(4), [1, 2, 3, 4], [1], False),
        (LABELS.repeat(8), ["left", "right"], [1], False),
        (LABELS.repeat(8), RNG.choice(["usual", "odd"], 192, p=[0.9, 0.1]), [1], False),
        (RNG.choice(list("ab"), 96), ["left", "right"], [1], False),
    ],
)
def test_phases_are_told_from_blocks_and_factors(caplog, labels, part, durations, phased):
    cycled = {"kind": labels, "part": part, "duration": durations}
    columns = {name: np.resize(own, len(labels)).astype(str) for name, own in cycled.items()}
    assert warn_of_phases(Trials.of_run(columns, "1", "", "1"), "kind", ()) == phased
    assert ("--include part=" in caplog.text) == phased
