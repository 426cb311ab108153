"""A real scheduler and workers on loopback."""

import pytest
from distributed import LocalCluster

from tests.support import one

#: The first worker to fit it, once armed, dies on the spot.
FRAGILE = """
import os, pathlib, signal
from bidsdecode import Plugin, hookimpl
from sklearn.neighbors import NearestCentroid

class Fragile(NearestCentroid):
    def fit(self, X, y):
        try:
            pathlib.Path({fuse!r}).unlink()
        except FileNotFoundError:
            return super().fit(X, y)
        os.kill(os.getpid(), signal.SIGKILL)

@hookimpl
def bidsdecode_decoders():
    return [Plugin("fragile", "nearest mean", Fragile)]
"""


@pytest.fixture(scope="module")
def address():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        yield cluster.scheduler_address


def contents(root):
    kinds = ("*_scores.tsv", "*_null.npy", "*_statmap.nii.gz", "*_predictions.tsv")
    return {path.name: path.read_bytes() for kind in kinds for path in root.rglob(kind)}


def test_whole_participants_give_identical_results(cli, simulated, tmp_path, address):
    how = ("participant", "--permutations", "50", "--skip-reports")
    cli(simulated, tmp_path / "here", *how).ok()
    cli(simulated, tmp_path / "there", *how, "--dask-scheduler", address).ok()
    assert contents(tmp_path / "here") == contents(tmp_path / "there") != {}


def test_a_worker_is_killed_on_the_way(cli, simulated, tmp_path, address):
    fuse = tmp_path / "fuse"
    (tmp_path / "fragile.py").write_text(FRAGILE.format(fuse=str(fuse)))
    how = (
        "participant",
        "--participant-label",
        "01",
        "--plugin-dir",
        tmp_path,
        "--decoder",
        "fragile",
    )
    how += ("--analysis", "decode", "searchlight:radius=3", "--permutations", "1", "--skip-reports")
    cli(simulated, tmp_path / "here", *how).ok()
    fuse.touch()
    cli(simulated, tmp_path / "there", *how, "--dask-scheduler", address).ok()
    assert not fuse.exists()
    assert contents(tmp_path / "here") == contents(tmp_path / "there")
    assert one(tmp_path / "there", "*stat-null_statmap.nii.gz")
