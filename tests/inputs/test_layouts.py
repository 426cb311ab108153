import re
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bidsdecode import Settings
from bidsdecode.inputs.bids.dataset import Dataset


def pairs(text):
    """Each image's name with the names of the files listed under it."""
    blocks = re.findall(r"image: +(\S+).*\n((?: +(?:events|mask|confounds):.*\n)+)", text)
    return [(image, re.findall(r": +(sub-\S+)", rest)) for image, rest in blocks]


def identity(name):
    subject, task, run = re.match(r"sub-(\w+?)_task-(\w+?)_run-(\d+)", name).groups()
    return subject, task, int(run)


@pytest.mark.parametrize(("name", "runs"), [("ds105", 71), ("ds002", 102)])
def test_raw_layouts_are_paired(cli, data, out, name, runs):
    done = cli(data / "layouts" / name, out, "participant", "--use-raw", "--dry-run").ok()
    found = pairs(done.out)
    assert len(found) == runs
    assert all(files == [image.replace("bold.nii.gz", "events.tsv")] for image, files in found)
    assert "is empty" in done.out
    assert "fold run-2: train on" in done.out
    assert not out.exists()


def test_old_fmriprep_is_paired_with_its_raw_dataset(cli, data, out):
    derivatives = ("--derivatives", data / "layouts" / "ds000001-fmriprep")
    done = cli(data / "layouts" / "ds001", out, "participant", *derivatives, "--dry-run").ok()
    found = pairs(done.out)
    assert len(found) == 12
    for image, files in found:
        assert "space-MNI152NLin2009cAsym_res-2_desc-preproc" in image
        assert [identity(name) for name in files] == [identity(image)] * 3


def test_a_dry_run_reads_no_image_data(cli, study, out):
    for path in study.rglob("*.nii.gz"):
        path.write_bytes(path.read_bytes()[:9000])
    assert "face: 32 trials" in cli(study, out, "participant", "--dry-run").ok().out


def test_other_participants_are_never_visited(cli, study, out, monkeypatch):
    import os

    visited, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: visited.append(str(path)) or scandir(path))
    cli(study, out, "participant", "--dry-run", "--participant-label", "02").ok()
    assert any("sub-02" in path for path in visited)
    assert not any("sub-01" in path or "sub-03" in path for path in visited)


runs = st.tuples(
    st.sampled_from(["1", "10"]),
    st.sampled_from(["a", "ab"]),
    st.sampled_from(["", "x", "xy"]),
    st.sampled_from([1, 2, 10, 11]),
)


@given(
    st.sets(runs, min_size=1, max_size=8),
    st.integers(1, 3),
    st.integers(1, 3),
    st.sampled_from(["", "_echo-1", "_part-mag"]),
)
def test_each_run_gets_its_own_files(chosen, raw_width, derived_width, extra):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        for session, task, acq, run in chosen:
            stem = f"sub-1/ses-{session}/func/sub-1_ses-{session}_task-{task}{acq and '_acq-' + acq}_run-"
            derived = f"derivatives/prep/{stem}{run:0{derived_width}d}"
            for name in (
                f"{stem}{run:0{raw_width}d}_events.tsv",
                f"{derived}_desc-confounds_timeseries.tsv",
                f"{derived}_space-T1w_desc-brain_mask.nii",
                f"{derived}{extra}_space-T1w_desc-preproc_bold.nii",
            ):
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                (root / name).write_text(str((session, task, acq, run)))
        tasks = Dataset(root, Settings(skip_bids_validation=True), ("bold",)).sources("1")
        contents = [
            {path.read_text() for path in (*s.images, s.events, s.mask, s.confounds)}
            for sources in tasks.values()
            for s in sources
        ]
    assert sorted(map(list, contents)) == sorted([str(run)] for run in chosen)


def test_a_step_that_needs_lobes_is_refused_in_the_dry_run(cli, study, out, tmp_path):
    command = (study, out, "participant", "--dry-run", "--selector", "stability:per=lobe")
    assert "needs lobes" in cli(*command).out
    atlas = tmp_path / "parcels.nii"
    atlas.write_text("not read in a dry run")
    atlas.with_suffix(".tsv").write_text("index\tname\n1\tVis_1\n")
    assert cli(*command, "--atlas", atlas).code
    atlas.with_suffix(".tsv").write_text("index\tname\n1\tFusiform_L\n")
    cli(*command, "--atlas", atlas).ok()
