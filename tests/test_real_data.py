import json

import pytest

import bidsdecode
from tests.support import one, read_tsv, value


@pytest.mark.reports
def test_haxby_with_no_options(cli, data, out):
    done = cli(data / "haxby-slice", out, "participant").ok()
    scores = read_tsv(one(out, "*_scores.tsv"))
    assert value(scores) >= 0.88
    assert (scores["p"] < 0.001).all()
    assert -6 <= json.loads(one(out, "*run-1_*betaseries.json").read_text())["HRFShift"] <= -4
    assert "mistimed" in done.err


def test_the_shift_halves_the_errors_on_haxby(data, out):
    errors = [
        1
        - bidsdecode.run(data / "haxby-slice", out / name, hrf_shift=name, permutations=0)
        .score()
        .value
        for name in ("auto", "0")
    ]
    assert errors[0] <= errors[1] / 2


def test_fingers(data, out):
    bidsdecode.run(data / "fingers", out, target=["finger", "presses"], permutations=0)
    group = bidsdecode.run(data / "fingers", out, "group")
    assert group.score(target="finger", participant_id="mean").value >= 0.90
    assert group.score(target="presses", participant_id="mean").value >= 0.78
