import json

import pytest

import bidsdecode
from tests.support import one, read_tsv, value


@pytest.mark.reports
def test_haxby_with_no_options(cli, data, out):
    done = cli(data / "haxby-slice", out, "participant").ok()
    scores = read_tsv(one(out, "*_scores.tsv"))
    assert value(scores) >= 0.94
    assert (scores["p"] < 0.001).all()
    assert -6 <= json.loads(one(out, "*run-1_*betaseries.json").read_text())["HRFShift"] <= -4
    assert "mistimed" in done.err


def test_the_shift_halves_the_errors_on_haxby(data, out):
    errors = [
        1
        - bidsdecode.run(
            data / "haxby-slice", out / name, hrf_shift=name, estimator="lss", permutations=0
        )
        .score()
        .value
        for name in ("auto", "0")
    ]
    assert errors[0] <= errors[1] / 2


def test_fingers(data, out):
    bidsdecode.run(data / "fingers", out, target=["finger", "presses"], permutations=0)
    group = bidsdecode.run(data / "fingers", out, "group")
    assert group.score(target="finger", participant_id="mean").value >= 0.92
    assert group.score(target="presses", participant_id="mean").value >= 0.80


def balanced(results):
    return results.frame().query("metric == 'balanced_accuracy'")["value"].to_numpy()


@pytest.mark.parametrize(
    ("name", "settings", "least"),
    [
        ("rapid", {}, [0.77, 0.83]),
        ("pictures", {}, [0.98]),
        ("localizer", {"target": "modality", "cv": "contiguous"}, [0.89, 0.84]),
    ],
)
def test_the_default_on_real_noise(data, out, name, settings, least):
    found = balanced(bidsdecode.run(data / name, out, permutations=0, **settings))
    assert (found >= least).all(), found


def test_pain_across_participants(data, out):
    root = data / "pain"
    inputs = {"betas": root / "betas.tsv", "space": "MNI152NLin6Asym"}
    bidsdecode.run(root, out, cv="subject", permutations=0, **inputs)
    group = bidsdecode.run(root, out, "group")
    assert group.score("balanced_accuracy", participant_id="mean").value >= 0.76
