"""Installs the package outside the checkout: ``pytest -m installation``."""

import subprocess
import sys

import pytest

from bidsdecode.simulate import Scanner, Sentences, Words, simulate
from tests.support import REPOSITORY, one, read_tsv, value

pytestmark = pytest.mark.installation


def call(*words, **how):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **how)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("elsewhere")
    call(sys.executable, "-m", "venv", home / "venv")
    scanner = Scanner(shape=(12, 14, 12), voxels=1000)
    simulate(home / "words", Words(size=12), scanner, participants=3, runs=4)
    simulate(
        home / "sentences", Sentences(effect=1.6, informative=0.1), Scanner((6, 6, 6), 100), runs=3
    )
    return home


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_both_presets_and_the_example_lab_run(home, source):
    def run(program, *words):
        call(home / "venv" / "bin" / program, *words, cwd=home)

    run("pip", "uninstall", "--yes", "bidsdecode")
    if source == "wheel":
        run("pip", "wheel", "--no-deps", REPOSITORY)
    run(
        "pip",
        "install",
        one(home, "bidsdecode-*.whl") if source == "wheel" else f"git+{REPOSITORY.as_uri()}",
    )
    run("bidsdecode", "--demo", f"{source}-demo")
    assert (home / f"{source}-demo" / "derivatives" / "bidsdecode" / "group.html").exists()

    truth = home / "words" / "derivatives" / "truth"
    presets = {
        "words": (
            "just2010",
            "--target",
            "word",
            "--atlas",
            truth / "atlas.nii.gz",
            "--features",
            truth / "features.tsv",
        ),
        "sentences": ("barbu2014", "--target", "verb", "object"),
    }
    for name, words in presets.items():
        for level in ("participant", "group"):
            run(
                "bidsdecode",
                name,
                f"{source}-{name}",
                level,
                "--preset",
                *words,
                "--permutations",
                "0",
            )
    scores = read_tsv(one(home / f"{source}-words" / "group", "*_scores.tsv"))
    assert value(scores, "pairwise_accuracy", step="generativeacross", participant_id="mean") > 0.7

    run("pip", "install", "pytest", REPOSITORY / "plugins" / "example_lab")
    run(
        "pytest",
        "-p",
        "no:cacheprovider",
        "-c",
        "/dev/null",
        REPOSITORY / "plugins" / "example_lab" / "tests",
    )
    run(
        "bidsdecode",
        f"{source}-demo",
        f"{source}-lab",
        "participant",
        "--preset",
        "pilot",
        "--participant-label",
        "02",
    )
    curve = read_tsv(one(home / f"{source}-lab", "*_curve.tsv"))["balanced_accuracy"]
    assert curve.iloc[-1] > curve.iloc[0]
