"""Layouts and names that public datasets have. Most files are stubs, as only their names matter."""

import json
import shutil

import pytest

from bidsdecode import BidsdecodeError, Settings
from bidsdecode.data.lobes import Lobes
from bidsdecode.inputs.bids.dataset import Dataset
from bidsdecode.inputs.bids.requirements import require_aligned
from bidsdecode.inputs.regions.masks import locate_regions, table_of

PREP = "derivatives/fmriprep"


def put(root, name, content="x"):
    path = root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content) if isinstance(content, dict) else content)
    return path


def add_run(root, run=1, session=None, place="_space-T1w_desc-preproc_bold.nii.gz", prep=PREP):
    folder = f"sub-7/ses-{session}" if session else "sub-7"
    stem = f"{folder}/func/{folder.replace('/', '_')}_task-a_run-{run}"
    put(root, "dataset_description.json", {"Name": "raw"})
    put(root, "task-a_bold.json", {"RepetitionTime": 3})
    put(root, f"{stem}_events.tsv")
    return put(root, f"{prep}/{stem}{place}")


def sources(root, **settings):
    return Dataset(root, Settings(**settings), ("bold",)).sources("7")["a"]


def test_names_before_fmriprep_1_2_are_paired(tmp_path):
    add_run(tmp_path, place="_bold_space-T1w_variant-smoothAROMAnonaggr_preproc.nii.gz")
    func = f"{PREP}/sub-7/func/sub-7_task-a_run-1_bold"
    wanted = [
        put(tmp_path, name)
        for name in (
            f"{func}_space-T1w_preproc.nii.gz",
            f"{func}_space-T1w_brainmask.nii.gz",
            f"{func}_confounds.tsv",
            f"{PREP}/sub-7/anat/sub-7_T1w_label-aparcaseg_roi.nii.gz",
            f"{PREP}/sub-7/anat/sub-7_T1w_preproc.nii.gz",
        )
    ]
    (run,) = sources(tmp_path)
    assert [*run.images, run.mask, run.confounds, run.segmentation, run.anatomy] == wanted
    sides = [put(tmp_path, f"{func}_space-fsaverage5.{side}.func.gii") for side in "LR"]
    (run,) = sources(tmp_path, space="fsaverage5")
    assert list(run.images) == sides


def test_a_series_that_is_not_preproc_is_named(tmp_path, caplog):
    add_run(tmp_path, place="_space-T1w_desc-denoised_bold.nii.bz2")
    sources(tmp_path)
    assert "desc-denoised" in caplog.text


@pytest.mark.parametrize("stray", ["example_events.tsv", "sub-7/sub-7_task-a_old_events.tsv"])
def test_a_stray_events_file_labels_no_run(tmp_path, stray):
    add_run(tmp_path, 1)
    add_run(tmp_path, 2)
    next(tmp_path.rglob("*run-2_events.tsv")).unlink()
    put(tmp_path, stray)
    with pytest.raises(BidsdecodeError, match=r"run-2.*no events"):
        sources(tmp_path)


@pytest.mark.parametrize(
    "place", ["sourcedata/raw", "sourcedata/ds000007", "sourcedata", "rawdata"]
)
@pytest.mark.parametrize("prep", [".", PREP])
def test_raw_data_inside_the_folder_are_found(tmp_path, place, prep):
    add_run(tmp_path / "made")
    top = tmp_path / "top"
    shutil.move(tmp_path / "made" / PREP, tmp_path / "prepared")
    shutil.copytree(tmp_path / "prepared", top / prep)
    shutil.copytree(tmp_path / "made", top / place)
    put(top / prep, "dataset_description.json", {"GeneratedBy": [{"Name": "fMRIPrep"}]})
    (run,) = sources(top)
    assert run.events.is_relative_to(top / place)
    assert run.metadata["RepetitionTime"] == 3


def test_odd_roots_and_dangling_links_do_not_stop_the_index(tmp_path):
    root = tmp_path / ".hidden [1]" / "data"
    add_run(root)
    for name in ("task-b_bold.json", "sub-7/func/sub-7_task-b_bold.json", "participants.json"):
        (root / name).symlink_to("nowhere")
    (tmp_path / "link").symlink_to(root)
    given = tmp_path / "link" / "sub-7" / ".."
    for asked in ((), ("7",), ("7", "8")):
        assert sources(given, participant_label=asked)[0].events.is_relative_to(given)


@pytest.mark.parametrize("asked", [(), ("7",), ("7", "8")])
def test_generated_by_may_be_one_object(tmp_path, asked):
    image = add_run(tmp_path)
    about = {"DatasetType": "derivative", "GeneratedBy": {"Name": "SPM"}}
    put(tmp_path / PREP, "dataset_description.json", about)
    assert [run.images for run in sources(tmp_path, participant_label=asked)] == [(image,)]


def test_a_description_that_pybids_cannot_read_is_named(tmp_path):
    add_run(tmp_path)
    about = {"DatasetType": "derivative", "GeneratedBy": [12]}
    put(tmp_path / PREP, "dataset_description.json", about)
    with pytest.raises(BidsdecodeError, match=r"cannot read .*dataset_description\.json"):
        sources(tmp_path)


def test_native_runs_of_fmriprep_are_pooled_only_when_asked_for(tmp_path):
    for prep in (PREP, "derivatives/spm"):
        for run in (1, 2):
            add_run(tmp_path / prep, run, place="_desc-preproc_bold.nii", prep=prep)
    require_aligned(sources(tmp_path / "derivatives/spm"), None)
    runs = sources(tmp_path / PREP)
    require_aligned(runs[:1], None)
    require_aligned(runs, "native")
    with pytest.raises(BidsdecodeError, match="--space native"):
        require_aligned(runs, None)


def test_sessions_share_an_anatomy_only_if_there_is_one(tmp_path):
    def anatomy(session):
        return put(
            tmp_path, f"{PREP}/sub-7/ses-{session}/anat/sub-7_ses-{session}_desc-preproc_T1w.nii"
        )

    for session in "ab":
        add_run(tmp_path, session=session)
    put(tmp_path, f"{PREP}/sub-7/ses-a/anat/sub-7_ses-a_from-orig_to-T1w_xfm.txt")
    second = anatomy("b")
    segmentation = put(second.parent, "sub-7_ses-b_desc-aparcaseg_dseg.nii")
    assert [run.anatomy for run in sources(tmp_path)] == [second, second]
    require_aligned(sources(tmp_path), None)
    first = anatomy("a")
    runs = sources(tmp_path)
    assert [(run.anatomy, run.segmentation) for run in runs] == [
        (first, None),
        (second, segmentation),
    ]
    with pytest.raises(BidsdecodeError, match="--session-label"):
        require_aligned(runs, None)


SUMMARY = "sub-7/figures/sub-7_task-a_run-1_desc-summary_bold.html"
APPLIED, NOT_APPLIED = (
    "<li>Slice timing correction: Applied",
    "<li>Slice timing correction: Not applied",
)
METHODS = {"logs/CITATION.md": "BOLD runs were slice-time\ncorrected using `3dTshift`"}
SIDECAR = "sub-7/func/sub-7_task-a_run-1_space-T1w_desc-preproc_bold.json"


@pytest.mark.parametrize(
    ("files", "slices", "start"),
    [
        ({SUMMARY: APPLIED}, [0, 2, 1], 1),
        ({SUMMARY: APPLIED}, None, 1.5),
        ({"sub-7.html": APPLIED * 2}, [0, 0.5], 0.25),
        ({SUMMARY: NOT_APPLIED} | METHODS, [0, 2, 1], None),
        (METHODS, [0, 2, 1], 1),
        (METHODS, None, None),
        ({"logs/CITATION.md": "(including slice-timing correction when applied)"}, [0, 2], None),
        ({SIDECAR: {"SliceTimingCorrected": True}}, None, 1.5),
        ({SIDECAR: {"SliceTimingCorrected": False}} | METHODS, [0, 2], None),
        ({SIDECAR: {"StartTime": 0}, SUMMARY: APPLIED}, [0, 2], 0),
    ],
)
def test_the_start_time_of_an_older_fmriprep(tmp_path, files, slices, start):
    add_run(tmp_path)
    put(tmp_path, "task-a_bold.json", {"RepetitionTime": 3, "SliceTiming": slices})
    for name, content in files.items():
        put(tmp_path / PREP, name, content)
    assert sources(tmp_path)[0].metadata.get("StartTime") == start


def test_values_that_match_no_run_are_named(tmp_path, caplog):
    add_run(tmp_path, session="a")
    filters = put(tmp_path, "filter.json", {"bold": {"run": ["01", 14], "echo": None}})
    sources(tmp_path, bids_filter_file=filters, session_label=("a", "c"))
    assert ["run 14," in caplog.messages[0], "session c," in caplog.messages[1]] == [True, True]
    assert len(caplog.messages) == 2


@pytest.mark.parametrize(
    ("image", "table"),
    [
        ("res-01_atlas-A_desc-7_dseg.nii.gz", "atlas-A_desc-7_dseg.tsv"),
        ("res-01_atlas-B_desc-th25_dseg.NII.GZ", "atlas-B_dseg.tsv"),
        ("res-01_atlas-A_desc-9_dseg.nii.gz", None),
        ("res-01_atlas-C_dseg.nii.gz", None),
    ],
)
def test_an_atlas_takes_its_own_table_or_none(tmp_path, image, table):
    for name in ("dseg", "atlas-A_desc-7_dseg", "atlas-A_desc-17_dseg", "atlas-B_dseg"):
        put(tmp_path, f"tpl-T_{name}.tsv")
    assert table_of(tmp_path / f"tpl-T_{image}") == (table and tmp_path / f"tpl-T_{table}")


def test_an_atlas_of_another_template(tmp_path, caplog):
    def locate(template, space):
        locate_regions(
            Settings(atlas=str(put(tmp_path, f"tpl-{template}_dseg.nii"))), Lobes(), "7", space
        )

    locate("MNIInfant_cohort-2", "MNIInfant+2")
    locate("fsaverage_den-10k", "fsaverage5")
    assert not caplog.text
    locate("MNI152NLin6Asym", "MNI152NLin2009cAsym")
    assert "MNI152NLin6Asym" in caplog.text
    with pytest.raises(BidsdecodeError, match=r"MNIInfant\+2"):
        locate("MNIInfant_cohort-2", "MNIInfant+5")
