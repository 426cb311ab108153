"""``--per block``: one pattern for each stretch of like trials."""

import logging
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bidsdecode import BidsdecodeError
from tests.estimation.studies import analyse, save, saved_patterns, series, table
from tests.support import read_tsv, value


def blocks(labels, lengths=6, pause=10.0):
    """Trials 2 s apart, in blocks with these labels."""
    lengths = np.broadcast_to(lengths, len(labels))
    block = np.repeat(np.arange(len(labels)), lengths)
    onsets = 10 + 2.0 * np.arange(len(block)) + pause * block
    return table(onsets, trial_type=np.array(list(labels))[block])


def study(folder, designs, effect, seed=0):
    rng = np.random.default_rng(seed)
    names = sorted(set(pd.concat(designs)["trial_type"]))
    code = pd.DataFrame(1 + effect * rng.normal(size=(len(names), 40)), names)
    save(folder, [(one, series(rng, one, code.loc[one["trial_type"]].values)) for one in designs])


def test_a_single_run_is_advised_and_decoded_by_block(tmp_path, caplog):
    caplog.set_level(logging.INFO, "bidsdecode")
    study(tmp_path, [blocks("abbabaababbaab")], 0.3)
    analyse(tmp_path, cv="contiguous")
    assert "--per block" in caplog.text
    caplog.clear()
    assert value(analyse(tmp_path, cv="contiguous", per="block").frame()) > 0.85
    assert "--per block" not in caplog.text
    found = saved_patterns(tmp_path)[1]
    assert "".join(found["trial_type"]) == "abbabaababbaab"
    assert found["onset"].tolist() == [10 + 22 * n for n in range(14)]
    assert set(found["duration"]) == {11}
    with pytest.raises(BidsdecodeError, match="Use --per block"):
        analyse(tmp_path, cv="contiguous", per="condition")


def test_permutations_of_a_short_run_leave_two_classes_to_train_on(tmp_path):
    study(tmp_path, [blocks("abbabaababba")], 0.5)
    scores = analyse(tmp_path, cv="contiguous", per="block", permutations=200).frame()
    assert 1 / 201 <= scores["p"][0] < 0.05


def test_errors_and_responses_do_not_end_a_block(tmp_path):
    designs = []
    for order in ("abba", "baab", "abab"):
        shown = blocks(order, 8).assign(correct=np.tile([1, 1, 0, 0, 0, 1, 1, 1], 4))
        presses = shown[::3].assign(onset=shown["onset"] + 0.7, trial_type="press")
        designs.append(pd.concat([shown, presses]))
    study(tmp_path, designs, 0.3)
    analyse(tmp_path, per="block", include="correct=1", exclude="trial_type=press")
    assert "".join(saved_patterns(tmp_path)[1]["trial_type"]) == "abbabaababab"


def test_blocks_of_unequal_length_are_levelled(tmp_path):
    rng = np.random.default_rng(0)
    orders = [rng.permutation(list("aaaabbbb")) for _ in range(5)]
    study(tmp_path, [blocks(order, np.where(order == "a", 9, 2)) for order in orders], 0)
    scores = analyse(tmp_path, per="block", decoder="gnb", permutations=50).frame()
    _, found, sidecar = saved_patterns(tmp_path)
    assert len(found) == 40 and sidecar["NoiseLevelled"]
    assert scores["p"][0] > 0.05


def test_haxbys_pictures_make_eight_blocks_a_run(tmp_path):
    data = Path(os.environ.get("BIDSDECODE_TEST_DATA", "../shared/data"))
    files = sorted(data.glob("layouts/ds105/sub-1/func/*_events.tsv"))[:4]
    if not files:
        pytest.skip("BIDSDECODE_TEST_DATA has no layouts/ds105")
    study(tmp_path, [read_tsv(path) for path in files], 0.5)
    scores = analyse(tmp_path, per="block", permutations=30).frame()
    assert scores["n_trials"][0] == 32 and value(scores) > 0.9 and scores["p"][0] < 0.05
