"""Results that release 0.1.0 saved, made by ``make_release_results.py``."""

import shutil
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest

import bidsdecode
from bidsdecode.outputs.reader import find_saved
from bidsdecode.report.methods import methods
from bidsdecode.report.sections import Section
from tests.support import one, read_tsv

PEAK = "peak_balanced_accuracy"


@pytest.fixture
def stored(out):
    shutil.unpack_archive(Path(__file__).with_name("release_results.zip"), out)
    return out


def test_a_stored_group_p_is_shown_as_p_any(stored):
    written = read_tsv(one(stored / "group", "*_scores.tsv"))
    (saved,) = find_saved(stored, "group")
    read = bidsdecode.Results(saved.scores()).frame()
    means = written["participant_id"] == "mean"
    assert written["p"][means].min() < 0.01
    np.testing.assert_array_equal(read["p_any"][means], written["p"][means])
    assert read[means][["p", "p_fwe"]].isna().all(axis=None)
    np.testing.assert_array_equal(read["p"][~means], written["p"][~means])
    np.testing.assert_array_equal(read["value"], written["value"])
    stats = {(entry.entities["step"], entry.stat) for entry in saved.entries("map")}
    assert {("tested", "panyfwe"), ("light", "pfwe")} <= stats
    assert ("tested", "pfwe") not in stats
    assert "Means were tested" not in methods(saved)[0]


def test_stored_results_open_in_reports(stored):
    group = Section(find_saved(stored, "group")[0], {}).content()
    assert {card["verdict"] for card in group["cards"]} == {"not tested"}
    assert any("Run the group level again" in text for text in group["warnings"])
    own = Section(find_saved(stored, "sub-2")[0], {}).content()
    assert own["cards"][0]["verdict"] == "above chance"
    assert own["cards"][0]["interval"]


def test_the_group_level_runs_again_on_stored_participants(stored, tmp_path):
    def maps(folder):
        paths = stored.glob(f"{folder}/**/*step-light*stat-accuracy_statmap.nii.gz")
        return np.array([nib.load(path).get_fdata() for path in paths])

    before = {path: path.read_bytes() for path in stored.glob("sub-*/**/*.*")}
    each = maps("sub-*")
    assert (maps("group")[0, :6] == 0).any()
    results = bidsdecode.run(tmp_path / "no dataset", stored, "group")
    np.testing.assert_allclose(maps("group")[0], each.mean(axis=0), atol=1e-6)
    p = results.map("p", step="light").values.reshape(each.shape[1:], order="F")
    assert (p[:2] < 1).all()
    assert (p[6:] == 1).all()
    untested = results.score(PEAK, step="light", participant_id="mean")
    assert np.isnan([untested.chance, untested.p, untested.ci_low]).all()
    tested = results.score(PEAK, step="tested", participant_id="mean")
    assert tested.chance > 0.6
    assert tested.p >= 1 / 16 > tested.p_any
    assert all(path.read_bytes() == content for path, content in before.items())
    assert "smallest attainable p was 0.0625" in methods(find_saved(stored, "group")[0])[0]
