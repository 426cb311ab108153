"""Builds the image and runs it: ``pytest -m container``. Docker if it answers, or else Buildah."""

import os
import shutil
import ssl
import subprocess
from pathlib import Path

import pytest

from tests.shipping.test_plugin_guide import FILES
from tests.support import REPOSITORY, one, read_tsv, value

pytestmark = pytest.mark.container
USER = "4321:4321"


def call(*words):
    done = subprocess.run(
        list(map(str, words)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert done.returncode == 0, done.stdout[-5000:]
    return done.stdout


def options(flag, values):
    return [word for one in values for word in (flag, one)]


class Docker:
    def build(self, name, folder):
        call("docker", "build", "-t", name, folder)

    def run(self, name, mounts, variables, *arguments):
        limits = ("--rm", "--read-only", "--network", "none", "--user", USER)
        return call(
            "docker",
            "run",
            *limits,
            *options("-v", mounts),
            *options("-e", variables),
            name,
            *arguments,
        )


class Buildah:
    """Keeps its images in a folder of its own. It has no read-only root and no network isolation
    under chroot, so the user owns nothing, and ``unshare`` takes the network away."""

    def __init__(self, folder):
        self.command = ("env", "BUILDAH_ISOLATION=chroot", "buildah", "--storage-driver", "vfs")
        self.command += ("--root", folder / "storage", "--runroot", folder / "run")
        call(
            "debootstrap",
            "--variant=minbase",
            "--include=python3-venv,ca-certificates",
            "bookworm",
            folder / "base",
        )
        # An empty /tmp that nobody may write to, as under a read-only root.
        for name in ("tmp", "var/tmp"):
            (folder / "base" / name).chmod(0o755)
        base = call(*self.command, "from", "scratch").strip()
        call(*self.command, "add", base, folder / "base", "/")
        call(*self.command, "commit", "--rm", base, "base")

    def build(self, name, folder):
        trusted = Path(os.environ.get("PIP_CERT") or ssl.get_default_verify_paths().cafile)
        settings = options(
            "--build-arg", ["BASE_IMAGE=localhost/base", "PIP_CERT=/certificates.crt"]
        )
        mounts = [f"{trusted}:/certificates.crt:ro", f"{self._pip_settings()}:/etc/pip.conf:ro"]
        call(
            *self.command,
            "build",
            "--pull-never",
            *settings,
            *options("-v", mounts),
            "-t",
            name,
            folder,
        )

    def _pip_settings(self):
        path = Path(self.command[-1]).with_name("pip.conf")
        path.write_text("[global]\ncert = /certificates.crt\n")
        return path

    def run(self, name, mounts, variables, *arguments):
        container = call(*self.command, "from", "--pull-never", name).strip()
        entry = call(
            *self.command, "inspect", "--format", "{{index .OCIv1.Config.Entrypoint 0}}", container
        )
        try:
            given = ("--user", USER, *options("-v", mounts), *options("--env", variables))
            return call(
                "unshare",
                "--net",
                *self.command,
                "run",
                *given,
                container,
                entry.strip(),
                *arguments,
            )
        finally:
            call(*self.command, "rm", container)


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("image")
    if (
        shutil.which("docker")
        and not subprocess.run(["docker", "info"], capture_output=True).returncode
    ):
        engine = Docker()
    elif shutil.which("buildah") and shutil.which("debootstrap") and os.geteuid() == 0:
        engine = Buildah(folder)
    else:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "It needs Docker, or Buildah as root."
        )
    engine.build("bidsdecode", REPOSITORY)
    yield engine
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def mounts(data, tmp_path, out):
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab" / "centroid.py").write_text(FILES["lab/centroid.py"])
    out.mkdir()
    out.chmod(0o777)
    return [
        f"{data.resolve() / 'haxby-slice'}:/data:ro",
        f"{tmp_path / 'lab'}:/lab:ro",
        f"{out}:/out",
    ]


def test_it_decodes_real_data_as_a_stranger_with_a_mounted_plugin(engine, mounts, out):
    how = ("--plugin-dir", "/lab", "--decoder", "centroid", "--permutations", "19")
    log = engine.run("bidsdecode", mounts, [], "/data", "/out", "participant", *how)
    assert value(read_tsv(one(out, "*_scores.tsv"))) > 0.5
    assert (out / "sub-1.html").stat().st_uid == 4321
    assert "Warning" not in log


def test_it_compiles_nothing(engine, mounts, out):
    variables = ["NUMBA_DEBUG_CACHE=1", "PYTHONVERBOSE=1"]
    how = "/data /out participant --analysis decode searchlight:radius=4 --selector none"
    for decoder in ("lda", "svm"):
        words = f"{how} --permutations 0 --decoder {decoder} --name {decoder}".split()
        log = engine.run("bidsdecode", mounts, variables, *words)
        assert "data loaded" in log
        assert "data saved" not in log
        assert not [
            line for line in log.splitlines() if "code object from" in line and line.endswith(".py")
        ]
    assert value(read_tsv(one(out, "*desc-lda_scores.tsv"))) >= 0.88


def test_a_lab_builds_on_it_in_two_lines(engine):
    engine.build("mylab", REPOSITORY / "plugins" / "example_lab")
    assert "learning-curve" in engine.run("mylab", [], [], "--list-plugins")
