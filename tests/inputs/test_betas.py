"""Ready-made patterns, with the recipes of ``docs/betas.md`` run as they are written."""

import re
import subprocess
import sys

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import bidsdecode
from tests.support import REPOSITORY, edit_table, one, planted, writable_copy, write_tsv

X, Y, RUNS = planted(repeats=1, runs=5, features=24, effect=0.6)
NAMES = np.array(["face", "big house", "tool"])[Y]


def follow_recipe(number, folder):
    code = re.findall(r"```python\n(.*?)```", (REPOSITORY / "docs" / "betas.md").read_text(), re.S)[
        number
    ]
    subprocess.run([sys.executable, "-c", code], cwd=folder, check=True)
    return folder / "betas.tsv"


def assert_decodes_as_the_arrays(table, out):
    ours = bidsdecode.run(table.parent, out, betas=table, permutations=0).table("predictions")
    expected = bidsdecode.decode(X, NAMES, RUNS, permutations=0).table("predictions")
    np.testing.assert_allclose(
        ours.filter(like="score_"), expected.filter(like="score_"), atol=1e-3
    )


@pytest.fixture
def spm(tmp_path):
    folder = tmp_path / "spm" / "sub-01"
    folder.mkdir(parents=True)
    regressors = []
    for run in range(5):
        for row in np.flatnonzero(run == RUNS):
            regressors += [(run, f"{NAMES[row]}*bf(1)", X[row]), (run, f"{NAMES[row]}*bf(2)", X[0])]
        regressors += [(run, "facexrt^1*bf(1)", X[0]), (run, "R1", X[0])]
    for number, (run, name, values) in enumerate(regressors, 1):
        image = nib.Nifti1Image(
            np.append(values, [np.nan] * 6).reshape(5, 3, 2).astype("f"), np.eye(4)
        )
        image.header["descrip"] = f"spm_spm:beta ({number:04d}) - Sn({run + 1}) {name}"
        nib.save(image, folder / f"beta_{number:04d}.nii")
    return follow_recipe(0, folder.parent)


@pytest.fixture
def glmsingle(tmp_path):
    folder = tmp_path / "glmsingle"
    folder.mkdir()
    np.save(folder / "TYPED_FITHRF_GLMDENOISE_RR.npy", {"betasmd": X.T.reshape(4, 3, 2, -1)})
    nib.save(nib.Nifti1Image(np.ones((4, 3, 2)), np.eye(4)), folder / "boldref.nii.gz")
    for run in range(5):
        events = pd.DataFrame(
            {"onset": [0, 20, 40], "duration": 1, "trial_type": NAMES[run == RUNS]}
        )
        write_tsv(folder / f"sub-01_task-things_run-{8 + run}_events.tsv", events[::-1])
    return follow_recipe(1, folder)


def test_the_spm_recipe(spm, out):
    assert_decodes_as_the_arrays(spm, out)


def test_the_glmsingle_recipe(glmsingle, out):
    assert_decodes_as_the_arrays(glmsingle, out)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda f: f.assign(volume=f["volume"].astype(int) + 1), "Count volumes from 0"),
        (lambda f: f.drop(columns="volume"), "both name volume 0"),
        (lambda f: f.drop(columns="run"), 'no column "run"'),
        (lambda f: f.assign(participant="../x"), "letters and digits"),
    ],
)
def test_a_wrong_table_is_refused(cli, glmsingle, out, change, words):
    edit_table(glmsingle, change)
    cli(glmsingle.parent, out, "participant", "--betas", glmsingle).refused(65, words)


def test_betas_and_rows_of_unequal_count(cli, data, tmp_path, out):
    root = writable_copy(data / "fingers", tmp_path / "fingers")
    edit_table(one(root, "sub-01*run-3*.tsv"), lambda frame: frame[1:])
    done = cli(root, out, "participant", "--target", "finger", "--participant-label", "01")
    done.refused(65, "run-3", "20 volumes", "19 rows")
