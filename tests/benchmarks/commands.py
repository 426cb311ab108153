"""Whole commands, from ``.nii.gz`` to saved results, against a nilearn script."""

import subprocess
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import nibabel as nib
import numpy as np
from joblib import Parallel, delayed
from sklearn.model_selection import LeaveOneGroupOut, permutation_test_score

from bidsdecode.config.recipe import make_recipe
from bidsdecode.estimation.estimate import estimate
from bidsdecode.inputs.bids.dataset import Dataset
from bidsdecode.inputs.tables.confounds import MOTION
from bidsdecode.runtime.workers import Workers, one_blas_thread
from bidsdecode.workflow.plan import plan_participant
from tests.benchmarks.decoding import pipeline
from tests.benchmarks.harness import CORES, Race, Sampled, case, scratch, timed
from tests.benchmarks.inputs import made_once, patterns, study
from tests.support import one, read_tsv, value


def command(*arguments):
    program = Path(sys.executable).with_name("bidsdecode")
    return subprocess.run(
        [program, *map(str, arguments)], check=True, capture_output=True, text=True
    ).stdout


def nilearn_patterns(root, run, estimator, count=None):
    """One run's estimates. The image is read once, as a careful script would do."""
    from nilearn.glm.first_level import FirstLevelModel

    image = nib.load(one(root, f"sub-01*run-{run}_*preproc_bold.nii.gz"))
    image = nib.Nifti1Image(np.asarray(image.dataobj), image.affine)
    events = read_tsv(one(root, f"sub-01*run-{run}_events.tsv"))[["onset", "duration"]]
    confounds = read_tsv(one(root, f"sub-01*run-{run}_*timeseries.tsv"))[list(MOTION)]
    mask = nib.load(one(root, f"sub-01*run-{run}_*mask.nii.gz"))
    model = FirstLevelModel(2.0, noise_model="ols", signal_scaling=False, mask_img=mask)
    names, rows = [f"t{row}" for row in events.index], []
    for name in names[:count]:
        if estimator == "lss" or not rows:
            labels = [own if own == name or estimator == "lsa" else "others" for own in names]
            model.fit(image, events.assign(trial_type=labels), confounds)
        rows.append(
            model.compute_contrast(name, output_type="effect_size")
            .get_fdata()
            .T[mask.get_fdata().T > 0]
        )
    return np.array(rows, np.float32)


def nilearn_runs(name, estimator, runs, count=None):
    jobs = (
        delayed(nilearn_patterns)(study(name), run + 1, estimator, count) for run in range(runs)
    )
    return Parallel(CORES)(jobs)


def sampled_lss(name, runs, trials):
    """Two sizes of sample tell the cost of reading a run from that of each trial's model."""
    seconds = []
    for count in (2, 12):
        start = time.perf_counter()
        first = nilearn_runs(name, "lss", CORES, count)[0]
        seconds.append(time.perf_counter() - start)
    each_run = seconds[0] + (seconds[1] - seconds[0]) / 10 * (trials - 2)
    return Sampled(first, each_run * runs / CORES - sum(seconds))


@case("`.nii.gz` to LSS patterns", "full", "nilearn, a model for each trial", 60, ["lss"])
@case("`.nii.gz` to LSA patterns", "full", "nilearn", 4, ["lsa"])
def estimation(estimator):
    root, recipe = study("full"), make_recipe({"estimator": estimator})

    def ours():
        dataset = Dataset(root, recipe.settings, ("bold",))
        (plan,) = plan_participant("01", dataset, recipe, root / "unused", None)
        built = recipe.registry.choose("estimator", estimator).build()
        with one_blas_thread():
            return estimate(
                plan.requests, plan.geometry.sites, built, recipe.settings, Workers(CORES)
            ).values[:72]

    def agree(ours, peer):
        return (
            np.median(
                [np.corrcoef(a[: len(b)], b)[0, 1] for a, b in zip(ours.T[::100], peer.T[::100])]
            )
            > 0.99
        )

    def peer():
        return (
            sampled_lss("full", 8, 72) if estimator == "lss" else nilearn_runs("full", "lsa", 8)[0]
        )

    return Race(ours, peer, agree, pooled=True)


DEFAULT = "Default command, with 1,000 permutations and the report"
SCRIPT = "nilearn LSS and `Decoder`, with neither"


@case(DEFAULT, "full", SCRIPT, 8, ["full"])
@case(DEFAULT, "2mm", SCRIPT, 2, ["2mm"])
@case(DEFAULT, "tiny", SCRIPT, 2, ["tiny"])
@case(
    "Default command, with neither",
    "tiny",
    SCRIPT,
    2,
    ["tiny", "--permutations=0", "--skip-reports"],
)
def default_command(name, *options):
    root, (X, y, runs, geometry) = study(name), patterns(name)

    def ours():
        with scratch() as out:
            command(root, out, "participant", *options)
            return value(read_tsv(one(out, "*_scores.tsv")))

    def peer():
        from nilearn.decoding import Decoder

        # Ours pays for its imports, and so does the script.
        subprocess.call([sys.executable, "-c", "import nilearn.decoding, nilearn.glm.first_level"])
        skipped = sampled_lss(name, runs.max() + 1, np.bincount(runs).max()).skipped
        mask = geometry.image(np.ones(len(geometry), bool))
        decoder = Decoder(mask=mask, cv=LeaveOneGroupOut(), n_jobs=CORES, scoring="accuracy")
        decoder.fit(geometry.image(X), y, groups=runs)
        return Sampled(None, skipped)

    return Race(ours, peer, lambda ours, _: ours > 0.4, pooled=True)


@case(DEFAULT, "tiny", "nilearn LSS and `permutation_test_score`, with no report")
def default_command_tested(sample=20):
    X, y, runs, _ = patterns("tiny")
    plain = default_command("tiny")

    def peer():
        how = {"groups": runs, "cv": LeaveOneGroupOut(), "n_jobs": CORES}
        test = partial(permutation_test_score, n_permutations=sample, **how)
        skipped, seconds = plain.peer().skipped, timed(test, pipeline("lda", "fisher"), X, y)
        return Sampled(None, skipped + seconds * (1000 - sample) / (sample + CORES))

    return replace(plain, peer=peer)


@case("Start-up, one of 1,000 participants", "tiny", "one of 1", 0.83)
def start_up():
    def crowd(root):
        for path in study("tiny").rglob("*"):
            if path.is_file():
                link = root / path.relative_to(study("tiny"))
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(path)
        for path in list(root.rglob("sub-01_*")):
            for number in range(2, 1001):
                link = Path(str(path).replace("sub-01", f"sub-{number:02d}"))
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(path.resolve())

    def look(root):
        return lambda: command(
            root, root.with_name("unused"), "participant", "--dry-run", "--participant-label", "01"
        )

    return Race(look(made_once("crowd", crowd)), look(study("tiny")), str.__eq__)


@case("`--help`", "none", "`import nilearn.decoding`")
def help_text():
    peer = [sys.executable, "-c", "import nilearn.decoding"]
    return Race(
        lambda: command("--help"), lambda: subprocess.call(peer), lambda text, _: "BIDS_DIR" in text
    )
