"""Writes a simulated study to disk."""

import shutil
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bidsdecode import __version__
from bidsdecode.errors import UsageError
from bidsdecode.outputs.formats import write_image, write_json, write_table
from bidsdecode.runtime.atomic import writing
from bidsdecode.runtime.workers import Workers
from bidsdecode.simulate.categories import Categories
from bidsdecode.simulate.scanner import Experiment, Scanner

SPACE = "MNI152NLin2009cAsym"
GENERATOR = "bidsdecode-simulator"
_README = """\
A study simulated by bidsdecode. It holds no real data.

derivatives/fmriprep imitates the output of fMRIPrep, and the raw images are copies of its series.
derivatives/truth holds a mask of each region in which a code was planted.
"""


def simulate(
    root: str | PathLike[str],
    experiment: Experiment | None = None,
    scanner: Scanner | None = None,
    participants: int = 3,
    runs: int = 6,
    seed: int = 0,
    raw_images: bool = True,
    nprocs: int = 1,
) -> Path:
    """Write a BIDS dataset with ``derivatives/fmriprep`` and ``derivatives/truth``, and return its path.

    root: a new or empty folder. experiment: the task and its planted code; ``Categories()`` if None.
    scanner: the grid, the TR and the noise; ``Scanner()`` if None.
    participants, runs: how many, and how many for each. seed: the same one gives the same study.
    raw_images: also copy the series into the raw dataset. nprocs: the processes that write runs.

    >>> study = simulate("small", scanner=Scanner((6, 6, 6), voxels=100), participants=1, runs=2)
    >>> len(list(study.glob("sub-01/func/*_events.tsv")))
    2
    """
    root, experiment, scanner = Path(root), experiment or Categories(), scanner or Scanner()
    if root.exists() and (not root.is_dir() or any(root.iterdir())):
        raise UsageError(f"{root} is not empty. Simulate into a new folder.")
    labels = [f"{number:02d}" for number in range(1, participants + 1)]
    with writing(root):
        _write_top(root, experiment, scanner, labels, seed)

        def write_run(task: tuple[int, int]) -> None:
            _write_run(root, experiment, scanner, labels[task[0]], task[1], seed, raw_images)

        tasks = [(who, run) for who in range(participants) for run in range(1, runs + 1)]
        list(Workers(nprocs).map(write_run, tasks, "Simulating"))
    return root


def _write_top(
    root: Path, experiment: Experiment, scanner: Scanner, labels: list[str], seed: int
) -> None:
    truth, made = root / "derivatives" / "truth", [{"Name": GENERATOR, "Version": __version__}]
    for folder in (root, root / "derivatives" / "fmriprep", truth):
        folder.mkdir(parents=True, exist_ok=True)
        about = {"Name": f"Simulated {experiment.task} study", "BIDSVersion": "1.10.0"}
        about |= {"DatasetType": "raw" if folder == root else "derivative", "License": "CC0"}
        write_json(folder / "dataset_description.json", about | {"GeneratedBy": made})
    (root / "README").write_text(_README, encoding="utf-8")
    (root / "derivatives" / "fmriprep" / ".bidsignore").write_text("*_timeseries.*\n")
    write_table(
        root / "participants.tsv", pd.DataFrame({"participant_id": [f"sub-{x}" for x in labels]})
    )
    write_json(root / f"task-{experiment.task}_bold.json", _timing(experiment, scanner))
    brain, files = scanner.brain, experiment.extras(scanner.brain, np.random.default_rng(seed))
    for name, features in experiment.regions(brain).items():
        image = brain.take(features).image(np.ones(len(features), bool))
        files[f"space-{SPACE}_label-{name}_mask.nii.gz"] = image
    for name, content in files.items():
        (write_table if isinstance(content, pd.DataFrame) else write_image)(truth / name, content)


def _timing(experiment: Experiment, scanner: Scanner) -> dict[str, Any]:
    return {"TaskName": experiment.task, "RepetitionTime": scanner.tr}


def _write_run(
    root: Path, experiment: Experiment, scanner: Scanner, who: str, run: int, seed: int, raw: bool
) -> None:
    brain, rng = scanner.brain, np.random.default_rng([seed, int(who), run])
    shared, own = np.random.default_rng(seed), np.random.default_rng([seed, int(who)])
    lag, gain = own.uniform(-0.3, 0.3), own.uniform(0.8, 1.2)
    events = experiment.events(run, rng)
    responses = gain * experiment.responses(events, brain, shared, own)
    series, confounds = scanner.scan(events, responses, lag, rng)
    image = brain.at(np.arange(series.shape[1])).image(series)
    image.header.set_zooms((*image.header.get_zooms()[:3], scanner.tr))

    stem = f"sub-{who}/func/sub-{who}_task-{experiment.task}_run-{run}"
    original, derived = root / stem, root / "derivatives" / "fmriprep" / stem
    for path in (original, derived):
        path.parent.mkdir(parents=True, exist_ok=True)
    spatial = f"{derived}_space-{SPACE}"
    write_table(Path(f"{original}_events.tsv"), events)
    write_table(Path(f"{derived}_desc-confounds_timeseries.tsv"), confounds)
    write_image(Path(f"{spatial}_desc-preproc_bold.nii.gz"), image)
    write_image(Path(f"{spatial}_desc-brain_mask.nii.gz"), brain.image(np.ones(len(brain), bool)))
    write_json(Path(f"{spatial}_desc-brain_mask.json"), {"Type": "Brain"})
    sidecar = _timing(experiment, scanner) | {"SkullStripped": False, "SliceTimingCorrected": False}
    write_json(Path(f"{spatial}_desc-preproc_bold.json"), sidecar)
    if raw:
        shutil.copyfile(f"{spatial}_desc-preproc_bold.nii.gz", f"{original}_bold.nii.gz")
