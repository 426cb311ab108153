import shutil

import nibabel as nib
import numpy as np
import pytest

from tests.support import QUICK, edit_image, edit_json, edit_table

CASES = {}


def refused(code, *words):
    def register(alter):
        CASES[alter.__name__] = alter, code, words
        return alter

    return register


def region(h, name, change=lambda data: data, move=0):
    image = nib.load(h.derived("mask.nii.gz"))
    affine = image.affine + np.outer([move, 0, 0, 0], [0, 0, 0, 1])
    nib.save(nib.Nifti1Image(change(image.get_fdata()), affine), h.root.parent / name)
    return "--mask", h.root.parent / name


@refused(66, "run-03_desc-preproc_bold", "run-05_desc-preproc_bold", "datalad get", "is empty")
def unfetched_and_empty_files(h):
    link = h.derived("bold.nii.gz", 3)
    link.unlink()
    link.symlink_to("annex")
    h.derived("bold.nii.gz", 5).write_bytes(b"")


@refused(66, "fMRIPrep", "--use-raw")
def no_derivatives(h):
    shutil.rmtree(h.root / "derivatives")


@refused(66, "--level full")
def minimal_derivatives(h):
    for path in h.func.glob("*_bold.*"):
        path.unlink()


@refused(65, "preproc", "other", "--derivatives")
def two_pipelines(h):
    shutil.copytree(h.pipeline, h.pipeline.with_name("other"))


@refused(65, "space-A", "space-B", "--space")
def a_tie_between_spaces(h):
    h.in_space("space-A")
    h.decoy("space-A", "space-B")


@refused(65, "rec-nordic", "--bids-filter-file")
def two_reconstructions_of_each_run(h):
    h.decoy("_run", "_rec-nordic_run")


@refused(65, "same data")
def a_copied_run(h):
    shutil.copyfile(h.derived("bold.nii.gz", 1), h.derived("bold.nii.gz", 2))


@refused(66, "run-04", "has no events")
def one_run_without_events(h):
    h.events(4).unlink()


@refused(16, "run-02_desc-preproc_bold.json", "contradicts")
def a_contradicting_sidecar(h):
    edit_json(h.derived("bold.json", 2), task="rest")


@refused(16, "run-02_desc-preproc_bold.json", "not valid JSON")
def broken_json(h):
    h.derived("bold.json", 2).write_text('{"RepetitionTime": 2.5,}')


@refused(65, "2500", "seconds")
def tr_in_milliseconds(h):
    edit_json(h.derived("bold.json"), RepetitionTime=2500)


@refused(65, "run-01_events.tsv", "milliseconds")
def onsets_in_milliseconds(h):
    h.edit_events(lambda frame: frame.assign(onset=frame["onset"].astype(float) * 1000))


@refused(65, "durations", "milliseconds")
def durations_in_milliseconds(h):
    h.edit_events(lambda frame: frame.assign(duration=22500))


@refused(65, "run-01_events.tsv", '"trial_type"', "condition (8 levels: bottle")
def no_trial_type(h):
    h.edit_events(lambda frame: frame.rename(columns={"trial_type": "condition"}))


@refused(65, "run-07_events.tsv", '"trial_type"')
def one_run_without_the_target(h):
    edit_table(h.events(7), lambda frame: frame.drop(columns="trial_type"))


@refused(65, "letter case", "--relabel face=Face,face")
def labels_in_two_cases(h):
    for run in (2, 3):
        edit_table(h.events(run), lambda frame: frame.replace("face", "Face"))


@refused(65, "120 rows", "121 volumes")
def too_few_confound_rows(h):
    edit_table(h.derived("timeseries.tsv"), lambda frame: frame[:-1])


@refused(65, '"white_matter"', "--confounds")
def a_strategy_whose_columns_are_absent(h):
    return "--confounds", "simple"


@refused(65, "run-06", "truncated", "of its 121")
def a_truncated_image(h):
    path = h.derived("bold.nii.gz", 6)
    path.write_bytes(path.read_bytes()[:40_000])


@refused(65, "run-06", "damaged")
def a_corrupted_image(h):
    path = h.derived("bold.nii.gz", 6)
    content = bytearray(path.read_bytes())
    content[-6] ^= 1
    path.write_bytes(content)


@refused(65, "3D", "1 volume")
def a_3d_image(h):
    edit_image(h.derived("bold.nii.gz"), lambda data: data[..., 0])


@refused(65, "39×20×1", "40×20×1")
def different_grids(h):
    edit_image(h.derived("bold.nii.gz", 2), lambda data: data[1:])


@refused(65, "far.nii", "does not overlap")
def a_mask_elsewhere(h):
    return region(h, "far.nii", move=500)


@refused(65, "sub-2", "{subject}")
def another_participants_mask(h):
    return region(h, "sub-2_mask.nii")


@refused(65, "MNI152NLin6Asym", "native")
def a_mask_in_another_space(h):
    return region(h, "space-MNI152NLin6Asym_mask.nii")


@refused(65, "probabilistic", "--mask-threshold")
def a_probabilistic_mask(h):
    return region(h, "p.nii", lambda data: data * np.linspace(0, 1, 40)[:, None, None])


@refused(65, "Fold run-1 has no training trial", "rare")
def a_class_in_one_run_only(h):
    edit_table(h.events(1), lambda frame: frame.replace("face", "rare"))


@refused(18, "hose", 'Did you mean "house"')
def an_include_value_that_matches_nothing(h):
    return "--include", "trial_type=face,hose"


@refused(18, "trial_type=hose")
def an_exclude_value_that_matches_nothing(h):
    return "--exclude", "trial_type=hose"


@refused(65, "no row for bottle, chair, scissors, scrambledpix, shoe")
def items_missing_from_the_features(h):
    (h.root / "f.csv").write_text("item,alive\nface,y\ncat,y\nhouse,n\n")
    return "--features", h.root / "f.csv", "--target", "alive"


@refused(65, "rows", "limit")
def too_many_events(h):
    h.events().write_text("onset\tduration\ttrial_type\n" + "1\t1\ta\n" * 20_001)


@refused(64, "MB", "--mem-mb")
def too_little_memory(h):
    return "--mem-mb", "100"


@pytest.mark.parametrize("name", CASES)
def test_one_message_and_no_results(cli, haxby, out, name):
    alter, code, words = CASES[name]
    cli(haxby.root, out, "participant", *QUICK, *(alter(haxby) or ())).refused(code, *words)
    assert not list(out.rglob("sub-*"))
