"""Makes ``release_results.zip``. Run it with release 0.1.0 installed.

Four simulated participants are decoded in a searchlight within a mask, and in the mask as a whole.
The first one's code reverses halfway, so that they score 0 in part of the mask.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

import bidsdecode

SHAPE, AFFINE = (8, 2, 2), np.diag([3.0, 3, 3, 1])
STEPS = """
[[step]]
name = "region"
permutations = 19

[[step]]
name = "light"
analysis = "searchlight:radius=3"
permutations = 0

[[step]]
name = "tested"
permutations = 19
analysis = "searchlight:radius=3"
"""


def simulate():
    rng, tables = np.random.default_rng(0), []
    labels, runs = np.tile([0, 1, 1, 0], 4), np.arange(16) // 4 + 1
    Path("bids").mkdir()
    for who in range(1, 5):
        values = rng.normal(size=(*SHAPE, 16))
        values[:3] += 6 * (labels ^ (runs > 2) if who == 1 else labels)
        nib.Nifti1Image(values.astype("f4"), AFFINE).to_filename(f"bids/sub-{who}.nii")
        columns = {"file": f"sub-{who}.nii", "volume": range(16), "participant": who, "run": runs}
        tables.append(pd.DataFrame(columns | {"trial_type": np.array(["face", "house"])[labels]}))
    pd.concat(tables).to_csv("bids/betas.tsv", sep="\t", index=False)
    mask = np.zeros(SHAPE, "u1")
    mask[:6] = 1
    nib.Nifti1Image(mask, AFFINE).to_filename("bids/front.nii")
    Path("steps.toml").write_text(STEPS)


def main(archive):
    assert bidsdecode.__version__ == "0.1.0"
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        simulate()
        quick = {"nprocs": 1, "skip_reports": True}
        inputs = {"betas": "bids/betas.tsv", "mask": "bids/front.nii", "config": "steps.toml"}
        bidsdecode.run("bids", "out", space="MNI152NLin2009cAsym", **inputs, **quick)
        bidsdecode.run("bids", "out", "group", **quick)
        for path in Path("out").rglob("*.json"):
            path.write_text(path.read_text().replace(os.path.realpath(scratch), "/study"))
        shutil.rmtree("out/.work")
        shutil.make_archive(str(archive.with_suffix("")), "zip", "out")


if __name__ == "__main__":
    sys.exit(main(Path(__file__).resolve().with_name("release_results.zip")))
