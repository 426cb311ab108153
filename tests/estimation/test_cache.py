import shutil

import pytest

from tests.support import QUICK, edit_image, edit_json, edit_table, one

ONE = ("participant", "--participant-label", "01", *QUICK, "--overwrite")


def nudge(frame, column):
    frame.loc[3, column] = str(float(frame.loc[3, column]) + 0.1)


def dent(data):
    data[4, 4, 3] = 0
    return data


CHANGES = {
    "image": lambda root: edit_image(
        one(root, "sub-01*run-2*preproc_bold.nii.gz"), lambda x: x + 1
    ),
    "mask": lambda root: edit_image(one(root, "sub-01*run-2*mask.nii.gz"), dent),
    "onset": lambda root: edit_table(
        one(root, "sub-01*run-2_events.tsv"), lambda f: nudge(f, "onset")
    ),
    "confound": lambda root: edit_table(
        one(root, "sub-01*run-2*series.tsv"), lambda f: nudge(f, "rot_x")
    ),
    "timing": lambda root: edit_json(one(root, "sub-01*run-2*preproc_bold.json"), StartTime=1),
}


@pytest.mark.parametrize("change", CHANGES)
def test_changed_inputs_are_estimated_again(cli, study, out, change):
    assert "Reusing" not in cli(study, out, *ONE).ok().err
    CHANGES[change](study)
    assert "Reusing" not in cli(study, out, *ONE).ok().err


@pytest.mark.parametrize(
    ("option", "reused"),
    [
        ("--decoder=gnb", True),
        ("--exclude=trial_type=tool", True),
        ("--estimator=lsa", False),
        ("--smoothing=4", False),
        ("--hrf-shift=1", False),
        ("--high-pass=0", False),
        ("--confounds=none", False),
        ("--per=condition", False),
    ],
)
def test_only_settings_that_shape_patterns_matter(cli, simulated, out, option, reused):
    cli(simulated, out, *ONE).ok()
    assert ("Reusing" in cli(simulated, out, *ONE, option).ok().err) == reused


def test_a_moved_dataset_reuses_and_a_damaged_cache_does_not(cli, study, out, tmp_path):
    cli(study, out, *ONE).ok()
    before = one(out, "*_predictions.tsv").read_text()
    moved = shutil.move(study, tmp_path / "elsewhere")
    assert "Reusing" in cli(moved, out, *ONE).ok().err
    assert one(out, "*_predictions.tsv").read_text() == before
    one(out, "*.npz").write_bytes(one(out, "*.npz").read_bytes()[:999])
    assert "Reusing" not in cli(moved, out, *ONE).ok().err
