"""RSA, surfaces, continuous targets, atlases and reports."""

import time

import nibabel as nib
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from nibabel.cifti2 import BrainModelAxis
from scipy.spatial.distance import pdist
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

import bidsdecode
from bidsdecode.inputs.tables.confounds import MOTION
from tests.benchmarks.commands import command
from tests.benchmarks.decoding import PEERS, pipeline
from tests.benchmarks.groups import one_participant
from tests.benchmarks.harness import CORES, INPUTS, Race, Sampled, case, scratch
from tests.benchmarks.inputs import FULL_SCANNER, arrays, made_once, patterns, study
from tests.benchmarks.searchlights import ours_on
from tests.support import one, read_tsv, write_tsv


@case("RSA searchlight, crossnobis", "full, 12 conditions", "rsatoolbox", 50)
def rsa_searchlight(sample=1000):
    geometry = FULL_SCANNER.brain
    X, y, runs = arrays(576, len(geometry), 12)
    write_tsv(INPUTS / "sizes.tsv", pd.DataFrame({"item": range(12), "size": np.arange(12) ** 1.3}))
    centres = np.arange(sample) * (len(geometry) // sample)
    spheres = geometry.neighbours(9, centres).tolil().rows

    def ours():
        how = {"analysis": "rsa:radius=9,noise=none", "features": INPUTS / "sizes.tsv"}
        results = bidsdecode.decode(X, y, runs, geometry=geometry, permutations=0, **how)
        return results.map("r", model="size").values[centres]

    def peer():
        from rsatoolbox.data import Dataset
        from rsatoolbox.rdm import RDMs, calc_rdm, compare

        start, labels = time.perf_counter(), {"y": y, "run": runs}
        own = [Dataset(X[:, near], obs_descriptors=labels) for near in spheres]
        model = RDMs(pdist(np.arange(12)[:, None] ** 1.3)[None])
        rdms = [calc_rdm(one, "crossnobis", "y", cv_descriptor="run") for one in own]
        r = compare(np.concatenate([rdm.dissimilarities for rdm in rdms]), model, "spearman")
        # It runs on one core, and is credited with perfect use of the others.
        return Sampled(
            r[:, 0], (time.perf_counter() - start) * (len(geometry) / sample / CORES - 1)
        )

    return Race(ours, peer, lambda a, b: np.allclose(a, b, atol=2e-3))


def sheet(rows, columns):
    """A flat mesh of equilateral triangles with sides of 2 mm."""
    row, column = np.divmod(np.arange(rows * columns), columns)
    points = np.column_stack([2 * column + row, np.sqrt(3) * row, 0 * row])
    corners = np.flatnonzero((row < rows - 1) & (column < columns - 1))[:, None]
    faces = [np.add(corners, steps) for steps in ([0, 1, columns], [1, columns + 1, columns])]
    return bidsdecode.Mesh(points, np.concatenate(faces))


@case("Searchlight, `gnb`, surface", "91,282 grayordinates", "ours on as many voxels", 0.67)
def surface_searchlight():
    """A sphere holds 123 voxels, and a disc 127 vertices."""
    X, y, runs = arrays(576, 91_282, 3)
    mesh, deep = sheet(158, 188), np.arange(32**3).reshape(32, 32, 32) < 91_282 - 2 * 158 * 188
    left, right = (
        BrainModelAxis.from_surface(np.arange(158 * 188), 158 * 188, name)
        for name in ("CortexLeft", "CortexRight")
    )
    affine = np.diag([4.0, 4, 4, 1])
    axis = left + right + BrainModelAxis.from_mask(deep, "ThalamusLeft", affine)
    surface = bidsdecode.Grayordinates(np.arange(91_282), axis, True, {"L": mesh, "R": mesh})
    volume = bidsdecode.Volume(np.arange(91_282), (46, 46, 46), affine)
    return Race(
        *(lambda g=g: ours_on(X, y, runs, g, "gnb", radius=12).mean() for g in (surface, volume)),
        lambda a, b: abs(a - b) < 0.01,
    )


@case("Continuous target", "576 × 40,000", "`SelectKBest`, `BayesianRidge`")
def continuous():
    from sklearn.feature_selection import SelectKBest, f_regression
    from sklearn.linear_model import BayesianRidge
    from sklearn.pipeline import make_pipeline

    X, _, runs = arrays(576, 40_000, 3, effect=0)
    y = np.random.default_rng(1).normal(size=576)
    X[:, :100] += 0.2 * y[:, None]
    model = make_pipeline(SelectKBest(f_regression, k=100), BayesianRidge())

    def peer():
        how = {"groups": runs, "cv": LeaveOneGroupOut(), "n_jobs": CORES}
        return np.corrcoef(y, cross_val_predict(model, X, y, **how))[0, 1]

    return Race(
        lambda: bidsdecode.decode(X, y, runs, selector="fisher", permutations=0).score("r").value,
        peer,
        lambda a, b: abs(a - b) < 0.05,
    )


def region_accuracy(X, y, runs):
    return (cross_val_predict(PEERS["lda"], X, y, groups=runs, cv=LeaveOneGroupOut()) == y).mean()


@case("400-region atlas, from saved patterns", "full", "a loop of shrinkage LDA")
def atlas():
    X, y, runs, geometry = patterns("full")
    labels = np.arange(len(geometry)) * 400 // len(geometry) + 1

    def make(root):
        nib.save(geometry.image(labels.astype("i2")), root / "atlas.nii.gz")
        bidsdecode.run(study("full"), root / "out", **how(root))

    def how(root):
        given = {"atlas": root / "atlas.nii.gz", "work_dir": root / "work"}
        return given | {"permutations": 0, "skip_reports": True}

    root = made_once("atlas", make)

    def ours():
        with scratch() as out:
            scores = bidsdecode.run(study("full"), out, **how(root)).frame()
        return scores.query("metric == 'accuracy'")["value"].mean()

    def peer():
        jobs = (delayed(region_accuracy)(X[:, labels == k], y, runs) for k in range(1, 401, 4))
        return np.mean(Parallel(CORES)(jobs))

    return Race(ours, peer, lambda a, b: abs(a - b) < 0.01, 0.25, pooled=True)


@case("`timecourse` command, 11 delays", "full", "`NiftiMasker`, `SelectKBest`, shrinkage LDA")
def timecourse():
    root, (_, y, runs, _) = study("full"), patterns("full")

    def ours():
        with scratch() as out:
            how = ("--analysis", "timecourse", "--permutations", "0", "--skip-reports")
            how += ("--estimator", "lss", "--selector", "fisher")
            command(root, out, "participant", *how)
            scores = read_tsv(one(out, "*_scores.tsv"))
            return scores.query("metric == 'accuracy'")["value"].max()

    def peer():
        parts = Parallel(CORES)(delayed(at_delays)(root, run + 1) for run in range(8))
        how = {"groups": runs, "cv": LeaveOneGroupOut(), "n_jobs": CORES}
        each = (np.concatenate(own) for own in zip(*parts))
        return max(
            (cross_val_predict(pipeline("lda", "fisher"), X, y, **how) == y).mean() for X in each
        )

    return Race(ours, peer, lambda a, b: a > b - 0.05)


def at_delays(root, run):
    from nilearn.maskers import NiftiMasker

    events, confounds, mask, image = (
        one(root, f"sub-01*run-{run}_*{end}")
        for end in ("events.tsv", "timeseries.tsv", "mask.nii.gz", "preproc_bold.nii.gz")
    )
    masker = NiftiMasker(mask, standardize="zscore_sample", detrend=True, dtype="float32")
    series = masker.fit_transform(image, confounds=read_tsv(confounds)[list(MOTION)])
    volumes = (read_tsv(events)["onset"].to_numpy() / 2).round().astype(int)
    return [series.take(volumes + delay, axis=0, mode="clip") for delay in range(-2, 9)]


@case("`--reports-only`, with start-up", "full", "ours, the default command", 4)
def report():
    root = one_participant()

    def whole():
        with scratch() as out:
            command(study("full"), out, "participant")

    def ours():
        command(study("full"), root, "participant", "--reports-only")
        return (root / "sub-01.html").stat().st_size

    return Race(ours, whole, lambda size, _: size < 5e6)
