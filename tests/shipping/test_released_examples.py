"""Every example in the documentation of release 0.1.0 still runs, on tiny simulated studies.

Commands run in this process, with folders of the test for /data, /new and /out, and with options
added that make them quick. Blocks that need Docker, Apptainer or SLURM are left out.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster
from nibabel.cifti2 import BrainModelAxis, LabelAxis, SeriesAxis
from nibabel.gifti import GiftiDataArray, GiftiImage

from bidsdecode.simulate import Categories, Scanner, Sentences, Words, demo, simulate
from bidsdecode_plugins.corpus import command as features_command
from tests.support import REPOSITORY, edit_table, one, read_tsv, write_tsv

TEXT = Path(__file__).with_name("released_examples.txt").read_text(encoding="utf-8")
PAGES = {
    part.partition("\n")[0]: re.findall(r"```(\w+)\n(.*?)```", part, re.S)
    for part in TEXT.split("\n=== ")[1:]
}
NEEDS_A_PLATFORM = re.compile(r"\b(docker|apptainer|sbatch) ")
#: The plugin guide says to save its first two blocks under these names.
SAVED_AS = {"NearestCentroid": "lab/centroid.py", "class Hemispheres": "lab/halves.py"}
SMALL = Scanner(shape=(6, 6, 6), voxels=100)
CLASSES = ("face", "cat", "shoe", "chair", "house")


def objects(cli, participants=1):
    """A study with the columns, atlas and tables that the pages name."""
    experiment = Categories(CLASSES, repeats=3, effect=1.0, informative=0.3)
    simulate("data", experiment, SMALL, participants, runs=4)
    for path in Path("data").rglob("*_events.tsv"):
        edit_table(path, lambda events: events.assign(correct=[0] + [1] * (len(events) - 1)))
    nib.save(SMALL.brain.image(1.0 + np.arange(100) % 2), "atlas.nii.gz")
    write_tsv("atlas.tsv", pd.DataFrame({"index": [1, 2], "name": ["V1", "IT"]}))
    write_tsv("ratings.tsv", pd.DataFrame({"trial_type": CLASSES, "size": [2, 3, 1, 4, 9]}))
    for name, values in (("shape", np.arange(5)), ("meaning", np.arange(5) ** 2 % 7)):
        rdm = pd.DataFrame(np.abs(values[:, None] - values), CLASSES, CLASSES)
        write_tsv(f"{name}.tsv", rdm.reset_index(names="condition"))


def two_participants(cli):
    objects(cli, participants=2)


def results_to_compare(cli):
    two_participants(cli)
    how = ("data", "out", "participant", "--atlas", "atlas.nii.gz", "--permutations", 3)
    cli(*how, "--nprocs", 1).ok()
    cli(*how, "--nprocs", 1, "--name", "svm", "--decoder", "svm").ok()


def sentences(cli):
    simulate("data", Sentences(effect=1.6, informative=0.1), SMALL, participants=2, runs=2)


def words(cli):
    # Large voxels, so that the brain reaches the published locations.
    scanner = Scanner(shape=(8, 9, 8), voxels=300, voxel_mm=18)
    simulate("data", Words(effect=1.5, size=8), scanner, participants=3, runs=4)
    Path("new").symlink_to("data")
    truth = Path("data/derivatives/truth")
    copies = {"atlas.nii.gz": "aal.nii.gz", "atlas.tsv": "aal.tsv", "features.tsv": "ratings.tsv"}
    copies |= {"factors.tsv": "study_factors.tsv", "clusters.tsv": "study_clusters.tsv"}
    for name, copy in copies.items():
        shutil.copy(truth / name, copy)
    nouns = read_tsv("ratings.tsv")["word"].tolist()
    # Twelve nouns make 66 pairs to leave out, where sixty make 1,770.
    for path in Path("data").rglob("*_events.tsv"):
        edit_table(path, lambda events: events[events["word"].isin(nouns[::5])])
    vocabulary, rng = [*nouns, "grip", "handle", "see", "eat"], np.random.default_rng(0)
    passages = (" ".join(rng.choice(vocabulary, 12)) for _ in range(200))
    Path("corpus.txt").write_text("\n".join(passages))


def betas(cli):
    """What SPM and GLMsingle leave in their folders."""
    Path("sub-01").mkdir()
    image = nib.Nifti1Image(np.ones((2, 2, 2), "f"), np.eye(4))
    image.header["descrip"] = "spm_spm:beta (0001) - Sn(1) face*bf(1)"
    nib.save(image, "sub-01/beta_0001.nii")
    nib.save(image, "boldref.nii.gz")
    np.save("TYPED_FITHRF_GLMDENOISE_RR.npy", {"betasmd": np.ones((2, 2, 2, 2), "f")})
    write_tsv("run-1_events.tsv", pd.DataFrame({"onset": [0, 9], "trial_type": ["face", "cat"]}))


def surfaces(cli):
    """The same series as CIFTI, and as GIFTI in which 50 vertices of each hemisphere vary."""
    simulate("data", Categories(repeats=3), SMALL, participants=1, runs=2)
    left, right = (
        BrainModelAxis.from_surface(np.arange(50), 50, f"Cortex{side}")
        for side in ("Left", "Right")
    )
    for path in list(Path("data").rglob("*preproc_bold.nii.gz")):
        series = nib.load(path).get_fdata(dtype="f").reshape(216, -1, order="F")
        series, stem = series[SMALL.brain.sites].T, str(path).partition("_space-")[0]
        image = nib.Cifti2Image(series, (SeriesAxis(0, 2, len(series)), left + right))
        nib.save(image, f"{stem}_space-fsLR_den-91k_bold.dtseries.nii")
        for side, half in zip("LR", np.split(series, 2, axis=1)):
            rows = np.pad(half, ((0, 0), (0, 10_242 - 50)))
            image = GiftiImage(darrays=[GiftiDataArray(row) for row in rows])
            nib.save(image, f"{stem}_hemi-{side}_space-fsaverage5_bold.func.gii")
    names = {key: (f"area {key}", (0, 0, 0, 1)) for key in (1, 2)}
    labels = np.repeat([[1, 2]], 50, axis=1).astype("f")
    atlas = nib.Cifti2Image(labels, (LabelAxis(["parcels"], [names]), left + right))
    nib.save(atlas, "parcels.dlabel.nii")


def a_demo(cli):
    simulate("demo", Categories(repeats=3), SMALL, participants=1, runs=3)


SETUPS = {
    "README": two_participants,
    "barbu2014": sentences,
    "betas": betas,
    "just2010": words,
    "options": two_participants,
    "performance": lambda cli: None,
    "python": a_demo,
    "searchlight": two_participants,
    "statistics": results_to_compare,
    "surfaces": surfaces,
    "tutorial": lambda cli: None,
}


def run_bidsdecode(cli, words):
    if words[2:3] == ["participant"] and words[1] == "/out":
        # Each such example starts an analysis of its own.
        shutil.rmtree("out", ignore_errors=True)
    words = [word[1:] if word in ("/data", "/new", "/out") else word for word in words]
    if "--permutations" in words:
        words[words.index("--permutations") + 1] = "3"
    elif "--preset" in words:
        words += ["--permutations", "0"]
    elif "group" not in words or "--cv" in words:
        words += ["--permutations", "3"]
    if "--dask-scheduler" not in words:
        cli(*words, "--nprocs", 1).ok()
        return
    how = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=1, **how) as cluster:
        words[words.index("--dask-scheduler") + 1] = cluster.scheduler_address
        cli(*words).ok()


def run_command(cli, command):
    program, *words = shlex.split(command, comments=True)
    if Path(program).name == "bidsdecode" and ">" not in words:
        run_bidsdecode(cli, words)
    elif program == "bidsdecode-features":
        assert features_command.main(words) == 0
    elif program == "dask":
        pass  # A cluster on this machine takes the place of these two lines.
    elif program == "python3" or program.startswith(".venv/"):
        # Installing, the tests and the benchmarks cannot run within a test. They are unchanged.
        pages = (REPOSITORY / "README.md", REPOSITORY / "docs" / "performance.md")
        assert shlex.join([program, *words]) in "".join(
            page.read_text().replace('"', "'") for page in pages
        )
    else:
        if "launch" in words:
            # The demo uses a simulated study that is there already.
            a_demo(cli)
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = os.environ | {"PATH": path, "HOME": os.getcwd()}
        subprocess.run(command, shell=True, check=True, env=environment)
        if "launch" in words:
            assert one("demo", "group.html")


@pytest.mark.parametrize("page", PAGES)
def test_the_released_examples_run(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(demo, "simulate", partial(simulate, scanner=SMALL))
    SETUPS.get(page, objects)(cli)
    names = {}
    for language, block in PAGES[page]:
        if language == "toml":
            Path("study.toml").write_text(block)
            for level in ("participant", "group"):
                run_bidsdecode(
                    cli, ["/data", "/out", level, "--config", "study.toml", "--permutations", "3"]
                )
        elif language == "python":
            exec(block, names)
            for path in (path for mark, path in SAVED_AS.items() if mark in block):
                Path("lab").mkdir(exist_ok=True)
                Path(path).write_text(block)
        elif not NEEDS_A_PLATFORM.search(block):
            for command in re.split(r"\n| && ", block.replace("\\\n", " ").strip()):
                run_command(cli, command)
