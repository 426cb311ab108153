"""Small studies on disk, in which each event evokes a pattern that the test chooses."""

import json

import nibabel as nib
import numpy as np
import pandas as pd
from scipy.signal import lfilter

import bidsdecode
from bidsdecode.estimation.hrf import responses
from tests.support import read_tsv, write_tsv

TR = 1.5


def spaced(rng, count, shortest, longest):
    return 10 + np.cumsum(rng.uniform(shortest, longest, count))


def table(onsets, duration=1.0, **columns):
    return pd.DataFrame({"onset": onsets, "duration": duration, **columns})


def series(rng, evoking, patterns, noise=1.0):
    """(volumes, voxels). A response to 1 s peaks at 1, in units of autocorrelated noise."""
    times = np.arange(0, evoking["onset"].max() + 25, TR)
    shapes = responses(times[:, None] - evoking["onset"].values, evoking["duration"].values)
    peak = responses(np.arange(20.0)[:, None], np.ones(1)).max()
    white = rng.normal(size=(len(times), patterns.shape[1]))
    return shapes @ patterns / peak + noise * lfilter([0.92], [1, -0.4], white, axis=0)


def save(folder, runs):
    """runs: the events and the series of each."""
    about = {"Name": "study", "BIDSVersion": "1.9.0"}
    prepared = folder / "bids" / "derivatives" / "fmriprep"
    for root in (folder / "bids", prepared):
        (root / "sub-1" / "func").mkdir(parents=True)
        (root / "dataset_description.json").write_text(json.dumps(about))
        about["DatasetType"] = "derivative"
    for number, (events, values) in enumerate(runs, 1):
        stem = f"sub-1/func/sub-1_task-a_run-{number}"
        write_tsv(folder / "bids" / f"{stem}_events.tsv", events.sort_values("onset"))
        data = (500 + values.T).reshape(-1, 2, 2, len(values)).astype("f4")
        image = nib.Nifti1Image(data, np.eye(4))
        image.header["pixdim"][4] = TR
        image.to_filename(prepared / f"{stem}_space-T1w_desc-preproc_bold.nii")
        (prepared / f"{stem}_space-T1w_desc-preproc_bold.json").write_text(
            json.dumps({"RepetitionTime": TR})
        )


def analyse(folder, **settings):
    quick = {"permutations": 0, "nprocs": 1, "skip_reports": True, "overwrite": True}
    return bidsdecode.run(folder / "bids", folder / "out", **quick | settings)


def saved_patterns(folder):
    """The beta series as (patterns, voxels), their table, and the first run's sidecar."""
    images = sorted((folder / "out").rglob("*betaseries.nii.gz"))
    stems = [str(path).removesuffix(".nii.gz") for path in images]
    values = [nib.load(path).get_fdata() for path in images]
    with open(f"{stems[0]}.json") as stream:
        sidecar = json.load(stream)
    return (
        np.vstack([one.reshape(-1, one.shape[-1]).T for one in values]),
        pd.concat([read_tsv(f"{stem}.tsv") for stem in stems], ignore_index=True),
        sidecar,
    )
