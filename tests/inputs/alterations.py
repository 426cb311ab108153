"""Ways in which real datasets differ from a clean copy of haxby-slice, without changing its meaning."""

import gzip
import shutil

import nibabel as nib
import numpy as np

from tests.support import edit_image, edit_json, edit_table, one, rename

SAME = {}
STEM = "sub-1_task-objectviewing"


def same(alter):
    """Register an alteration. It may return further arguments."""
    SAME[alter.__name__] = alter
    return alter


class Haxby:
    def __init__(self, root):
        self.root = root
        self.raw = root / "sub-1" / "func"
        self.pipeline = root / "derivatives" / "preproc"
        self.func = self.pipeline / "sub-1" / "func"

    def each(self, pattern):
        return sorted(self.root.rglob(pattern))

    def events(self, run=1):
        return one(self.raw, f"*run-{run:02d}_events.tsv")

    def derived(self, ending, run=1):
        return one(self.func, f"*run-{run:02d}_*{ending}")

    def edit_events(self, change):
        for path in self.each("*_events.tsv"):
            edit_table(path, change)

    def retype_events(self, change):
        for path in self.each("*_events.tsv"):
            path.write_bytes(change(path.read_text()).encode())

    def decoy(self, old, new):
        """Files beside the real ones that fail if they are ever read."""
        for path in sorted(self.func.glob("*_bold.nii.gz")):
            if old in path.name:
                path.with_name(path.name.replace(old, new)).write_text("decoy")

    def in_space(self, entities):
        for old in ("_desc-preproc", "_desc-brain"):
            rename(self.func, old, f"_{entities}{old}")

    def resave(self, change):
        for path in sorted(self.func.glob("*_bold.nii.gz")):
            image = nib.load(path)
            nib.save(change(np.asarray(image.dataobj), image), path)


@same
def derivatives_at_the_top(h):
    for path in h.pipeline.iterdir():
        shutil.move(path, h.root / "derivatives")


@same
def derivatives_nested(h):
    (h.root / "derivatives" / "fmriprep").mkdir()
    h.pipeline.rename(h.root / "derivatives" / "fmriprep" / "fmriprep")


@same
def derivatives_elsewhere(h):
    moved = h.pipeline.rename(h.root.parent / "task-x my tsv größe")
    return "--derivatives", f"fmriprep={moved}"


@same
def unpadded_runs(h):
    rename(h.func, "run-0", "run-")


@same
def runs_told_apart_by_acq_and_dir(h):
    for run in range(1, 13):
        rename(
            h.root, f"run-{run:02d}", f"acq-a{(run + 1) // 2}_dir-{'PA' if run % 2 == 0 else 'AP'}"
        )


@same
def two_sessions_with_the_same_run_numbers(h):
    for func in (h.raw, h.func):
        for path in sorted(func.iterdir()):
            run = int(path.name.split("run-")[1][:2])
            session = f"ses-{1 + (run > 6)}"
            name = path.name.replace("sub-1", f"sub-1_{session}")
            target = (
                func.parent
                / session
                / "func"
                / name.replace(f"run-{run:02d}", f"run-{(run - 1) % 6 + 1}")
            )
            target.parent.mkdir(parents=True, exist_ok=True)
            path.rename(target)


@same
def inherited_events(h):
    h.events(1).rename(h.root / "task-objectviewing_events.tsv")
    h.events(2).rename(h.root / "sub-1" / h.events(2).name)
    (h.root / "sub-1" / "sub-1_task-other_events.tsv").write_text("decoy")


@same
def inherited_sidecars(h):
    for path in h.func.glob("*_bold.json"):
        edit_json(path, RepetitionTime=None)
    (h.pipeline / "task-objectviewing_bold.json").write_text('{"RepetitionTime": 9}')
    (h.pipeline / "sub-1" / f"{STEM}_bold.json").write_text('{"RepetitionTime": 2.5}')
    (h.func / "sub-1_task-other_bold.json").write_text('{"RepetitionTime": 1}')


@same
def timing_only_in_the_raw_dataset(h):
    for path in h.func.glob("*_bold.json"):
        path.unlink()


@same
def echoes_and_phase(h):
    rename(h.func, "_desc-preproc", "_part-mag_desc-preproc")
    h.decoy("part-mag", "part-phase")
    h.decoy("part-mag", "echo-1_part-mag")


@same
def one_echo(h):
    rename(h.func, "_desc-preproc", "_echo-2_desc-preproc")


@same
def several_spaces_and_resolutions(h):
    h.in_space("space-MNI152NLin2009cAsym_res-2")
    h.decoy("res-2", "res-1")
    h.decoy("_space-MNI152NLin2009cAsym_res-2", "")
    h.decoy("space-MNI152NLin2009cAsym_res-2", "space-T1w")
    h.decoy("2009cAsym_res-2_desc-preproc", "6Asym_desc-smoothAROMAnonaggr")


@same
def a_cohort(h):
    h.in_space("space-MNIPediatricAsym_cohort-5")
    h.decoy("cohort-5", "cohort-4")
    return "--space", "MNIPediatricAsym:cohort-5"


@same
def a_cohort_in_the_space(h):
    h.in_space("space-MNIPediatricAsym+5")


@same
def old_confounds_name(h):
    rename(h.func, "_timeseries", "_regressors")


@same
def uncompressed(h):
    for path in h.each("*.nii.gz"):
        path.with_suffix("").write_bytes(gzip.decompress(path.read_bytes()))
        path.unlink()


@same
def nifti2(h):
    h.resave(lambda data, image: nib.Nifti2Image(data, image.affine))


@same
def scaled_integers(h):
    def scale(data, image):
        scaled = nib.Nifti1Image((data - 100) * 2, image.affine)
        scaled.header.set_slope_inter(0.5, 100)
        return scaled

    h.resave(scale)


@same
def big_endian(h):
    h.resave(
        lambda data, image: nib.Nifti1Image(data, image.affine, image.header.as_byteswapped(">"))
    )


@same
def a_rest_task_and_unneeded_broken_files(h):
    (h.func / "sub-1_task-rest_desc-preproc_bold.nii.gz").touch()
    (h.func / "sub-1_task-rest_desc-preproc_bold.json").symlink_to("unfetched")
    (h.root / "participants.tsv").write_text("not\ta\ntable")
    for path in h.raw.glob("*.nii.gz"):
        path.unlink()
        path.symlink_to("unfetched")


@same
def litter(h):
    for path in [*h.func.iterdir(), *h.raw.iterdir()]:
        path.with_name(f"._{path.name}").write_bytes(b"\0\5\x16\7")
    (h.func / ".DS_Store").touch()


@same
def windows_text(h):
    h.retype_events(lambda text: "\ufeff" + text.replace("\n", "\t\r\n\r\n"))


@same
def old_mac_text_with_spaces(h):
    h.retype_events(lambda text: text.replace("\t", " \t ").replace("\n", "\r"))


@same
def capitals_and_unsorted_rows(h):
    h.edit_events(lambda frame: frame.iloc[::-1].rename(columns=str.capitalize))


@same
def quoted_cells(h):
    h.retype_events(lambda text: text.replace("face", '"face"').replace("onset", '"onset"'))


@same
def a_modulation_column(h):
    h.edit_events(lambda frame: frame.assign(modulation=range(8)))


@same
def events_without_onset_or_after_the_end(h):
    h.retype_events(lambda text: text + "n/a\t1\tface\n400\t1\tcat\n")


@same
def start_times_that_differ_between_runs(h):
    for run, start in ((1, 1.25), (4, 0.5)):
        edit_json(h.derived("bold.json", run), SliceTimingCorrected=True, StartTime=start)
        edit_table(h.events(run), lambda f, s=start: f.assign(onset=f["onset"].astype(float) + s))


@same
def header_tr_in_milliseconds(h):
    def restamp(data, image):
        image.header["pixdim"][4] = 2500
        return nib.Nifti1Image(data, image.affine, image.header)

    h.resave(restamp)


@same
def volume_timing(h):
    for path in h.func.glob("*_bold.json"):
        edit_json(path, RepetitionTime=None, VolumeTiming=(2.5 * np.arange(121)).tolist())


@same
def constant_duplicate_and_unused_confounds(h):
    for path in h.each("*_timeseries.tsv"):
        unused = ["n/a", *["0.1"] * 120]
        edit_table(
            path, lambda f, u=unused: f.assign(one=0.1, twin=f["rot_x"], framewise_displacement=u)
        )
    return "--confounds", "motion", "one", "twin"


@same
def masks_as_floats_4d_and_flipped(h):
    edit_image(h.derived("mask.nii.gz", 1), lambda data: data[..., None])
    path = h.derived("mask.nii.gz", 2)
    nib.save(nib.load(path).slicer[::-1], path)


@same
def a_region_on_a_finer_grid(h):
    from nilearn.image import resample_img

    mask = nib.load(h.derived("mask.nii.gz"))
    thick = nib.Nifti1Image(np.repeat(mask.get_fdata(), 2, axis=2), mask.affine)
    fine = resample_img(thick, np.eye(3), interpolation="nearest")
    fine = nib.Nifti1Image(
        np.pad(fine.get_fdata(), 2, "edge"),
        fine.affine @ nib.affines.from_matvec(np.eye(3), [-2] * 3),
    )
    nib.save(fine, h.root.parent / "fine.nii")
    return "--mask", h.root.parent / "fine.nii"


@same
def no_masks(h):
    for path in h.each("*_mask.nii.gz"):
        path.unlink()
