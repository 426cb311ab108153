"""The simulated study's numbers, stored again as GIFTI and as CIFTI."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel.cifti2 import BrainModelAxis, LabelAxis, SeriesAxis
from nibabel.gifti import GiftiDataArray, GiftiImage, GiftiLabel

import bidsdecode
from bidsdecode import Grayordinates, Mesh
from tests.support import QUICK, one, writable_copy, write_tsv

SPACES = {"nifti": None, "gifti": "fsaverage3", "cifti": "fsLR"}
DEEP = np.zeros((5, 5, 2), bool) | True
AXIS = (
    BrainModelAxis.from_surface(np.arange(100), 125, "CortexLeft")
    + BrainModelAxis.from_surface(np.arange(25, 125), 125, "CortexRight")
    + BrainModelAxis.from_mask(DEEP, "ThalamusLeft", np.diag([2.0, 2, 2, 1]))
)


def sulcus(offset=0.0):
    """A sheet of 25 × 5 vertices, 2 mm apart, folded so that its two banks are 1 mm apart."""
    along, across = np.divmod(np.arange(125), 5)
    points = np.column_stack([offset + (along > 12), 2 * np.abs(along - 12.5), 2 * across])
    corners = np.flatnonzero((along < 24) & (across < 4))
    return Mesh(
        points, np.concatenate([corners[:, None] + [0, 5, 1], corners[:, None] + [1, 5, 6]])
    )


@pytest.fixture(scope="module")
def root(simulated, tmp_path_factory):
    root = writable_copy(simulated, tmp_path_factory.mktemp("surfaces") / "bids")
    inside = nib.load(one(root, "sub-01*run-1*brain_mask.nii.gz")).get_fdata().T > 0
    for path in sorted(root.rglob("*preproc_bold.nii.gz")):
        series = nib.load(path).get_fdata(dtype="f").T[:, inside]
        stem = str(path).partition("_space-")[0]
        nib.save(
            nib.Cifti2Image(series, (SeriesAxis(0, 2, len(series)), AXIS)),
            f"{stem}_space-fsLR_den-91k_bold.dtseries.nii",
        )
        for side, half in zip("LR", np.split(series, 2, axis=1)):
            nib.save(
                GiftiImage(darrays=[GiftiDataArray(row) for row in half]),
                f"{stem}_hemi-{side}_space-fsaverage3_bold.func.gii",
            )
            anat = path.parents[1] / "anat"
            anat.mkdir(exist_ok=True)
            nib.save(
                sulcus(40 if side == "R" else -40).image(),
                anat / f"{anat.parent.name}_hemi-{side}_midthickness.surf.gii",
            )
    labels = (np.arange(250) % 125 // 50 + 1 + 3 * (np.arange(250) >= 125)).astype("i4")
    volume = np.zeros(inside.shape, "i2")
    volume[inside] = labels
    nib.save(nib.Nifti1Image(volume.T, nib.load(path).affine), root / "atlas.nii")
    names = {key: (f"area {key}", (0, 0, 0, 1)) for key in range(7)}
    nib.save(
        nib.Cifti2Image(labels[None].astype("f"), (LabelAxis(["a"], [names]), AXIS)),
        root / "atlas.dlabel.nii",
    )
    for side in "LR":
        image = GiftiImage(darrays=[GiftiDataArray(labels[:125])])
        for key in (1, 2, 3):
            image.labeltable.labels.append(GiftiLabel(key))
            image.labeltable.labels[-1].label = f"area {key}"
        nib.save(image, root / f"atlas_hemi-{side}.label.gii")
    items = [f"{name}{number}" for name in ("face", "house", "tool") for number in range(1, 5)]
    write_tsv(
        root / "f.tsv",
        pd.DataFrame({"exemplar": items, "kind": np.repeat([0, 1, 5], 4), "side": ["a", "b"] * 6}),
    )
    return root


@pytest.mark.parametrize(
    "settings",
    [
        {"atlas": True},
        {"estimator": "lsa", "analysis": "rsa"},
        {"estimator": "window", "analysis": "generative", "item": "exemplar"},
        {
            "estimator": "volume",
            "analysis": "compositional:zeroshot=false",
            "target": ["trial_type", "side"],
        },
    ],
    ids=str,
)
def test_the_same_numbers_give_the_same_scores(root, out, settings):
    atlases = {"nifti": "atlas.nii", "gifti": "atlas_hemi-L.label.gii", "cifti": "atlas.dlabel.nii"}
    found = {}
    for kind, space in SPACES.items():
        own = settings | ({"atlas": root / atlases[kind]} if "atlas" in settings else {})
        how = {
            "participant_label": "01",
            "permutations": 9,
            "features": root / "f.tsv",
            "skip_reports": True,
        }
        found[kind] = bidsdecode.run(root, out, name=kind, space=space, **own, **how).frame()
    for kind in ("gifti", "cifti"):
        np.testing.assert_allclose(
            found[kind][["value", "p"]], found["nifti"][["value", "p"]], atol=1e-6
        )
    if "atlas" in settings:
        assert (found["gifti"]["roi"].iloc[-1], found["cifti"]["roi"].iloc[-1]) == (
            "R area 3",
            "area 6",
        )


def test_neighbourhoods_follow_the_mesh_and_never_jump_a_sulcus():
    from scipy.sparse.csgraph import dijkstra

    mesh = sulcus()
    geometry = Grayordinates(np.arange(250), AXIS, True, {"L": mesh, "R": mesh})
    near = geometry.neighbours(4.5, np.arange(250)).toarray()
    straight = np.linalg.norm(geometry.coordinates[:, None] - geometry.coordinates, axis=2)
    edges = np.zeros((125, 125))
    for a, b in ((0, 1), (1, 2), (2, 0)):
        edges[mesh.faces[:, a], mesh.faces[:, b]] = np.linalg.norm(
            mesh.points[mesh.faces[:, a]] - mesh.points[mesh.faces[:, b]], axis=1
        )
    along = dijkstra(edges, directed=False) <= 4.5
    from scipy.linalg import block_diag

    assert (
        near == block_diag(along[:100, :100], along[25:, 25:], straight[200:, 200:] <= 4.5)
    ).all()
    assert (straight[30, 95], near[30, 95]) == (1, False)


@pytest.mark.parametrize(
    ("kind", "ending"), [("gifti", "hemi-R*{}.func.gii"), ("cifti", "{}.dscalar.nii")]
)
@pytest.mark.reports
def test_searchlights_maps_the_group_and_reports(cli, root, out, kind, ending):
    how = (
        "--space",
        SPACES[kind],
        "--analysis",
        "decode",
        "searchlight:radius=4",
        "--decoder",
        "gnb",
        "--permutations",
        "3",
    )
    cli(root, out, "participant", *how).ok()
    cli(root, out, "group", "--cv", "subject", "--analysis", "decode").ok()
    for folder in ("sub-01", "group"):
        name = f"*{ending.format('*stat-accuracy_statmap')}".replace("**", "*")
        image = nib.load(one(out / folder, name))
        values = image.get_fdata() if kind == "cifti" else image.agg_data()
        assert (values.size, values.max() > 0.55) == (250 if kind == "cifti" else 125, True)
        assert list((out / folder / "figures").glob("*_pattern.svg"))
    done = subprocess.run(
        [Path(sys.executable).with_name("bids-validator-deno"), out, "--json"],
        capture_output=True,
        text=True,
    )
    assert [
        issue
        for issue in json.loads(done.stdout)["issues"]["issues"]
        if issue["severity"] == "error"
    ] == []


def test_a_searchlight_without_a_mesh_asks_for_one(cli, root, out, tmp_path):
    bare = shutil.copytree(root, tmp_path / "bare", ignore=shutil.ignore_patterns("anat"))
    how = ("participant", "--space", "fsLR", "--participant-label", "01")
    cli(bare, out, *how, "--name", "plain", "--permutations", "0").ok()
    cli(bare, out, *how, "--analysis", "searchlight", *QUICK).refused(64, "--mesh", "125 and 125")
    cli(
        bare,
        out,
        *how,
        "--analysis",
        "searchlight",
        "--mesh",
        one(root, "sub-02_hemi-L_midthickness.surf.gii"),
        *QUICK,
    ).ok()


def test_fmripreps_surface_names_are_paired(cli, data, out):
    how = (
        "--derivatives",
        data / "layouts" / "ds000001-fmriprep",
        "--space",
        "fsaverage5",
        "--dry-run",
    )
    text = (
        cli(data / "layouts" / "ds001", out, "participant", "--participant-label", "10", *how)
        .ok()
        .out
    )
    assert [
        text.count(name) for name in ("hemi-L_bold", "hemi-R_bold", "events.tsv", "timeseries.tsv")
    ] == [3] * 4
