"""Inputs that change the result, and must change it rightly."""

import json

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn.image import smooth_img

import bidsdecode
from tests.support import (
    QUICK,
    edit_image,
    edit_json,
    edit_table,
    one,
    read_text_tsv,
    read_tsv,
    value,
)


def decode(haxby, out, **settings):
    return bidsdecode.run(haxby.root, out, permutations=0, nprocs=1, **settings)


def said(results, words):
    return any(words in note.text for note in results.notes)


def test_labels_stay_the_text_that_they_were(haxby, out):
    odd = ["None", "NA", "null", "a_x", "01", "größe", "<b>", '5" nail']
    names = dict(zip(sorted(set(read_text_tsv(haxby.events())["trial_type"])), odd))
    for old, new in names.items():
        haxby.retype_events(lambda text, old=old, new=new: text.replace(old, new))
    # Unless it is named, null is taken for rest.
    assert decode(haxby, out, relabel="null=null").score().value > 0.88
    assert set(read_text_tsv(one(out, "*_predictions.tsv"))["true"]) == set(odd)


def test_1_and_1_point_0_are_one_class(haxby, out):
    for run in range(1, 13):
        edit_table(haxby.events(run), lambda f, r=run: f.replace("face", "1" if r % 2 else "1.0"))
    assert decode(haxby, out).score().n_classes == 8


def test_letters_in_both_cases_are_kept_apart_aloud(haxby, out):
    haxby.edit_events(lambda frame: frame.replace({"face": "A", "house": "a"}))
    results = decode(haxby, out)
    assert results.score().n_classes == 8
    assert said(results, "letter case")


def test_unlabelled_trials_are_modelled_like_excluded_ones(haxby, out):
    excluded = decode(haxby, out, exclude="trial_type=cat", name="a").table("predictions")
    haxby.edit_events(lambda frame: frame.replace("cat", "n/a"))
    assert decode(haxby, out).table("predictions").equals(excluded)
    assert len(excluded) == 84


def test_filters_combine_and_classes_merge(haxby, out):
    haxby.edit_events(lambda frame: frame.assign(correct=["0.0", *["1.0"] * 7]))
    table = decode(
        haxby,
        out,
        include=["correct=1", "trial_type=face,cat,shoe,chair"],
        exclude="run=01,2",
        relabel=["animate=face,cat", "inanimate=shoe,chair"],
    ).table("predictions")
    events = [read_tsv(haxby.events(run))[1:] for run in range(3, 13)]
    expected = [
        x for frame in events for x in frame["trial_type"] if x in ("face", "cat", "shoe", "chair")
    ]
    assert table["trial_type_original"].tolist() == expected
    assert table["true"].tolist() == [
        "animate" if x in ("face", "cat") else "inanimate" for x in expected
    ]


def test_features_join_the_trials(haxby, out, tmp_path):
    from openpyxl import Workbook

    book = Workbook()
    book.active.append(["thing", "alive"])
    for name in set(read_tsv(haxby.events())["trial_type"]):
        book.active.append([name, int(name in ("face", "cat"))])
    book.save(tmp_path / "f.xlsx")
    table = decode(haxby, out, features=tmp_path / "f.xlsx", target="alive").table("predictions")
    assert ((table["true"] == "1") == table["trial_type"].isin(["face", "cat"])).all()


def test_a_filter_file_chooses_runs(haxby, out, tmp_path):
    (tmp_path / "f.json").write_text(
        '{"bold": {"run": [1, "02", 10], "session": null, "suffix": "bold"}}'
    )
    assert set(
        decode(haxby, out, bids_filter_file=tmp_path / "f.json").table("predictions")["run"]
    ) == {"1", "2", "10"}


def test_one_event_for_each_picture(haxby, out):
    def pictures(frame):
        frame = frame.loc[frame.index.repeat(12)]
        return frame.assign(
            onset=frame["onset"].astype(float) + np.tile(2 * np.arange(12), 8), duration=0.5
        )

    haxby.edit_events(pictures)
    trials, conditions = (
        decode(haxby, out, per=per, name=per).score() for per in ("trial", "condition")
    )
    assert (trials.n_trials, conditions.n_trials) == (1152, 96)
    assert trials.value > 3 * trials.chance
    assert conditions.value > 0.85


def test_conditions_are_formed_after_filtering_and_relabelling(simulated, out):
    results = bidsdecode.run(
        simulated,
        out,
        participant_label="01",
        per="condition",
        relabel="thing=house,tool",
        exclude="exemplar=face1",
    )
    assert sorted(results.table("predictions")["true"]) == ["face"] * 4 + ["thing"] * 4


def test_censored_volumes_have_no_effect_and_move_no_onset(haxby, out):
    for run, volumes in ((1, [0, 1, 2]), (2, [0]), (3, [60])):
        kind = "motion_outlier" if run == 3 else "non_steady_state_outlier"
        flags = {f"{kind}{v:02d}": (np.arange(121) == v).astype(int) for v in volumes}
        edit_table(haxby.derived("timeseries.tsv", run), lambda f, flags=flags: f.assign(**flags))
    before = decode(haxby, out)
    for run, volume in ((1, 2), (2, 0), (3, 60)):
        spike = np.where(np.arange(121) == volume, np.nan if run == 1 else 1e6, 0).astype("f")
        edit_image(haxby.derived("bold.nii.gz", run), lambda data, spike=spike: data + spike)
    assert decode(haxby, out).table("predictions").equals(before.table("predictions"))
    assert before.score().value > 0.88
    assert json.loads(one(out, "*run-1_*betaseries.json").read_text())["CensoredVolumes"] == [
        0,
        1,
        2,
    ]


def test_unusable_voxels_are_counted_and_masks_intersected(haxby, out):
    voxels = np.argwhere(nib.load(haxby.derived("mask.nii.gz")).get_fdata())

    def spoil(data):
        data[*voxels[0], 5], data[*voxels[1], 9], data[*voxels[2]] = np.nan, np.inf, 700
        return data

    def shrink(data):
        data[*voxels[-10:].T] = 0
        return data

    edit_image(haxby.derived("bold.nii.gz", 4), spoil)
    edit_image(haxby.derived("mask.nii.gz", 9), shrink)
    results = decode(haxby, out)
    assert results.score().n_features == 530 - 13
    assert said(results, "3 voxels are NaN")


def test_a_mask_is_computed_from_data_with_a_noisy_background(study, out):
    for path in list((study / "derivatives" / "fmriprep").rglob("*_mask.*")):
        path.unlink()
    assert (
        bidsdecode.run(study, out, participant_label="01", permutations=0).score().n_features == 250
    )


def test_a_class_missing_from_some_runs(haxby, out):
    for run in (1, 2, 3):
        edit_table(haxby.events(run), lambda frame: frame[frame["trial_type"] != "cat"])
    score = decode(haxby, out).score()
    assert (score.n_trials, score.value > 0.8) == (93, True)


def test_the_sidecars_tr_wins_with_a_warning(haxby, out):
    edit_json(haxby.derived("bold.json"), RepetitionTime=2.52)
    assert said(decode(haxby, out), "2.5 s, and the sidecar 2.52 s")


def test_smoothing_matches_nilearn(haxby, out):
    ours = decode(haxby, out, smoothing=6, name="ours").table("predictions")
    haxby.resave(lambda data, image: smooth_img(nib.Nifti1Image(data.astype("f"), image.affine), 6))
    theirs = decode(haxby, out).table("predictions")
    np.testing.assert_allclose(ours.filter(like="score_"), theirs.filter(like="score_"), atol=0.05)


def test_each_participant_has_their_own_mask(cli, simulated, out, tmp_path):
    truth = nib.load(one(simulated / "derivatives" / "truth", "*mask.nii.gz"))
    for who, data in (("01", truth.get_fdata() * 0.9), ("02", 0.9 - truth.get_fdata() * 0.8)):
        nib.save(nib.Nifti1Image(data, truth.affine), tmp_path / f"sub-{who}_label-V1_mask.nii")
    mask = ("--mask", tmp_path / "sub-{subject}_label-V1_mask.nii", "--mask-threshold", "0.5")
    cli(simulated, out, "participant", *mask, *QUICK).refused(66, "sub-03_label-V1_mask.nii")
    first, second = (
        value(read_tsv(one(out / who, "*scores.tsv")), roi="V1") for who in ("sub-01", "sub-02")
    )
    assert first > 0.8 > 0.5 > second


@pytest.mark.parametrize(
    "settings", [{"target": "task"}, {"cv": "cross:column=task,train=objects,test=again"}, {}]
)
def test_tasks_are_apart_unless_crossed_or_decoded(study, out, settings):
    from tests.support import rename

    for run in (3, 4):
        rename(study, f"task-objects_run-{run}", f"task-again_run-{run}")
    scores = bidsdecode.run(study, out, participant_label="01", permutations=0, **settings).frame()
    assert set(scores["task"]) == ({""} if settings else {"objects", "again"})
    assert set(scores["n_trials"]) == ({96} if "target" in settings else {48})


@pytest.mark.parametrize("name", ["rest", "ITI", "n/a"])
def test_rows_for_rest_change_next_to_nothing(haxby, out, name):
    def with_rest(frame):
        starts = np.append(0, frame["onset"].astype(float) + 22.5)
        ends = np.append(frame["onset"].astype(float), 300)
        return pd.concat(
            [frame, pd.DataFrame({"onset": starts, "duration": ends - starts, "trial_type": name})]
        )

    haxby.edit_events(with_rest)
    assert decode(haxby, out, exclude=f"trial_type={name}").score().value >= 0.88


def test_events_that_fill_the_run_are_not_shifted(haxby, out):
    haxby.edit_events(lambda frame: frame.assign(duration=35))
    decode(haxby, out)
    assert json.loads(one(out, "*run-1_*betaseries.json").read_text())["HRFShift"] == 0


def test_a_filters_column_must_be_spelt_alike_in_every_run(haxby, out):
    haxby.edit_events(lambda frame: frame.assign(correct=1))
    edit_table(haxby.events(2), lambda frame: frame.rename(columns={"correct": "Correct"}))
    with pytest.raises(bidsdecode.DataError, match="Correct, correct"):
        decode(haxby, out, include="correct=1")


def test_interleaved_conditions_always_have_a_p_value(simulated, out):
    settings = {
        "per": "condition",
        "exclude": "trial_type=tool",
        "confounds": "none",
        "skip_reports": True,
    }
    results = bidsdecode.run(simulated, out, **settings)
    assert [len(score.null) for score in results.scores] == [15] * 12
    assert len(results.tables) == 9, "The motion control runs even when motion is not removed."
