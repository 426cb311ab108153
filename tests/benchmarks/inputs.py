"""The simulated inputs of the benchmarks, made once."""

import shutil

import numpy as np

import bidsdecode
from bidsdecode.outputs.reader import find_saved
from bidsdecode.simulate import Categories, Scanner, Sentences, simulate
from tests.benchmarks.harness import CORES, INPUTS

FULL_SCANNER = Scanner(shape=(64, 64, 35), voxels=40_335)
#: name: experiment, scanner, participants, runs
STUDIES = {
    "full": (
        Categories(repeats=24, interval=6.46, effect=0.12, informative=0.01),
        FULL_SCANNER,
        1,
        8,
    ),
    "sentences": (Sentences(effect=0.3, informative=0.01), FULL_SCANNER, 7, 8),
    "tiny": (Categories(), Scanner(), 1, 4),
    "2mm": (
        Categories(repeats=10, effect=0.15, informative=0.01),
        Scanner(shape=(80, 96, 80), voxels=230_000, voxel_mm=2),
        1,
        6,
    ),
}


def made_once(name, make):
    """A folder that ``make(folder)`` fills the first time."""
    if not (INPUTS / name).exists():
        partial = INPUTS / f"{name}.partial"
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        make(partial)
        partial.rename(INPUTS / name)
    return INPUTS / name


def study(name):
    return made_once(
        name, lambda root: simulate(root, *STUDIES[name], raw_images=False, nprocs=CORES)
    )


def saved_patterns(root):
    """Each participant's values, trials and geometry in an output folder."""
    found = []
    for saved in find_saved(root):
        entries, geometry = saved.entries("patterns"), saved.geometry()
        values = np.concatenate([saved.values(entry, geometry) for entry in entries])
        trials = bidsdecode.Trials.concatenate([saved.trials(entry) for entry in entries])
        found.append((values, trials, geometry))
    return found


def patterns(name):
    """Run-centred LSS patterns, labels, runs and geometry of a study's first participant."""

    def make(root):
        bidsdecode.run(study(name), root, estimator="lss", permutations=0, participant_label="01")
        X, trials, _ = saved_patterns(root)[0]
        for rows in bidsdecode.members(trials.runs()):
            X[rows] -= X[rows].mean(axis=0)
        np.save(root / "X.npy", X)
        np.save(root / "y.npy", np.unique(trials["trial_type"], return_inverse=True)[1])
        np.save(root / "runs.npy", trials.runs())

    root = made_once(f"{name}-patterns", make)
    X, y, runs = (np.load(root / f"{part}.npy") for part in ("X", "y", "runs"))
    return X, y, runs, find_saved(root)[0].geometry()


def arrays(trials, features, classes, runs=8, effect=0.15, seed=0):
    """Patterns with a code in their first 100 features."""
    rng = np.random.default_rng(seed)
    y, run = np.arange(trials) % classes, np.arange(trials) * runs // trials
    X = rng.standard_normal((trials, features), np.float32)
    X[:, :100] += effect * rng.normal(size=(classes, 100))[y]
    return X, y, run
