from dataclasses import replace

import nibabel as nib
import numba
import numpy as np
import pytest
from nilearn.decoding import SearchLight
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.svm import LinearSVC

import bidsdecode
from bidsdecode import Model, Points, Volume, testing
from bidsdecode.config.recipe import make_recipe
from bidsdecode.evaluation import columns
from bidsdecode.evaluation.searchlight import Searchlight
from bidsdecode.evaluation.steps import make_study
from bidsdecode.runtime import checkpoints
from bidsdecode.runtime.workers import Workers
from bidsdecode_plugins.decoders.gnb import GNB
from bidsdecode_plugins.decoders.lda import LDA
from bidsdecode_plugins.kernels import cholesky
from bidsdecode_plugins.kernels.lanes import LANES, as_lanes
from tests.support import one, planted, read_tsv

OBLONG = Volume.whole((5, 4, 3), np.diag([2.0, -3, 4, 1]))


def search(X, y, runs, geometry=OBLONG, options="", **settings):
    analysis = f"searchlight:radius=5{options}"
    return bidsdecode.decode(
        X, y, runs, geometry=geometry, analysis=analysis, normalize="none", **settings
    )


@pytest.mark.parametrize("radius", [0.5, 3.0, 6.1, 50.0])
def test_neighbours_are_by_distance_in_mm_on_any_grid(radius):
    rng = np.random.default_rng(0)
    affine = nib.affines.from_matvec([[3, 0.5, 0], [0, -2, 0.3], [0, 0, 3]], [5, 6, 7])
    volume = Volume(np.sort(rng.choice(210, 120, replace=False)), (7, 6, 5), affine)
    expected = (
        np.linalg.norm(volume.coordinates[:, None] - volume.coordinates, axis=2) <= radius + 1e-9
    )
    for geometry in (volume, Points(np.arange(120), volume.coordinates)):
        assert (geometry.neighbours(radius, np.arange(0, 120, 2)).toarray() == expected[::2]).all()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("spec", "peer"),
    [
        ("gnb", GNB()),
        ("lda", LDA()),
        ("svm", LinearSVC(tol=1e-8)),
        ("logistic", LogisticRegression(tol=1e-8)),
    ],
)
def test_maps_match_nilearn(spec, peer):
    X, y, runs = planted(features=60, effect=0.2, runs=4)
    ours = search(X.astype("f"), y, runs, decoder=spec).map("accuracy").values
    mask = OBLONG.image(np.ones(60, bool))
    theirs = SearchLight(mask, radius=5, estimator=peer, cv=LeaveOneGroupOut()).fit(
        OBLONG.image(X), y, runs
    )
    assert (np.abs(ours - theirs.scores_.ravel("F")) > 1e-6).sum() <= 1


@pytest.mark.parametrize("metric", ["balanced_accuracy", "auc"])
@pytest.mark.parametrize(
    ("decoder", "cv", "radius"),
    [
        ("gnb", "run", 5),
        ("lda", "run", 5),
        ("lda:shrinkage=0.3", "cross:column=half", 20),
        ("logistic", "run", 5),
        ("svm", "run", 4),
        ("svm:C=100", "item", 20),
    ],
)
def test_fast_paths_equal_the_plain_one(decoder, cv, radius, metric):
    """With unequal classes and runs, a constant voxel, two targets and permutations."""
    patterns = testing.example_patterns(effect=1.2).take(np.arange(3, 72))
    patterns.values[:, 30] = 1
    settings = {
        "decoder": decoder,
        "cv": cv,
        "item": "exemplar",
        "selector": "none",
        "permutations": 1,
    }
    study = make_study(make_recipe(settings).steps[0], patterns, [], Workers(1))
    problems = [
        study.problem("trial_type"),
        study.problem("first", (study.trials["trial_type"] == "0").astype(str)),
    ]
    how = (
        problems,
        [study.permutations(p) for p in problems],
        np.arange(0, 60, 2),
        radius,
        [metric] * 2,
    )
    plain = replace(study, model=Model((), testing.without_fast_paths(study.model.decoder)))
    fast, slow = (np.concatenate(one.searchlight(*how)) for one in (study, plain))
    assert (np.abs(fast - slow) > 1e-5).mean() < 0.04
    np.testing.assert_allclose(fast, slow, atol=0.03)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("decoder", ["gnb", "lda"])
def test_many_folds_of_trials_in_any_order(decoder, dtype):
    """Eleven folds fill the lanes once and a bit, and no run's trials are together."""
    X, y, runs = planted(features=60, effect=0.3, runs=11)
    order = np.random.default_rng(0).permutation(len(y))
    X, y, runs = X[order].astype(dtype) + 100, y[order], runs[order]
    values = search(X, y, runs, decoder=decoder).map("accuracy").values
    for centre in (0, 27, 59):
        own = X[:, OBLONG.neighbours(5, np.array([centre])).indices]
        peer = {"gnb": GNB(), "lda": LDA()}[decoder]
        right = cross_val_predict(peer, own, y, groups=runs, cv=LeaveOneGroupOut()) == y
        assert values[centre] == pytest.approx(right.mean(), abs=1e-6)


@numba.njit
def solved(matrix, values):
    cholesky.factorise(as_lanes(matrix), len(values))
    cholesky.solve(as_lanes(matrix), as_lanes(values))


@pytest.mark.parametrize("size", [1, 2, 5, 8, 11])
def test_each_lane_solves_its_own_system(size):
    rng = np.random.default_rng(size)
    roots, values = rng.normal(size=(LANES, size, 20)), rng.normal(size=(size, LANES))
    systems = roots @ roots.swapaxes(1, 2)
    expected = np.linalg.solve(systems, values.T[..., None])[..., 0]
    matrix = np.zeros((size + 4, size + 5, LANES))
    matrix[:size, :size] = systems.transpose(1, 2, 0)
    solved(matrix, values)
    np.testing.assert_allclose(values.T, expected)


@pytest.mark.parametrize("shrinkage", ["auto", 0])
def test_lda_copes_with_copied_voxels(shrinkage):
    """As after nearest-neighbour resampling. Every sphere's covariance is singular."""
    X, y, runs = planted(features=60, effect=0)
    X = np.repeat(X[:, :1] + y[:, None], 60, axis=1).astype("f")
    values = search(X, y, runs, decoder=f"lda:shrinkage={shrinkage}").map("accuracy").values
    right = cross_val_predict(LDA(), X[:, :1], y, groups=runs, cv=LeaveOneGroupOut()) == y
    np.testing.assert_allclose(values, right.mean(), atol=0.02)


@pytest.mark.parametrize("normalize", ["run", "zscore", "pattern"])
def test_patterns_are_normalised_as_for_a_region(normalize, monkeypatch):
    monkeypatch.setattr(columns, "_VALUES_PER_BLOCK", 1)
    X, y, runs = planted(features=150, effect=0.2)
    X += np.random.default_rng(0).normal(size=(runs.max() + 1, 150))[runs] * 3
    how = {"decoder": "gnb", "selector": "none", "normalize": normalize, "permutations": 0}
    whole = bidsdecode.decode(X, y, runs, **how).score().value
    values = bidsdecode.decode(X, y, runs, analysis="searchlight:radius=200", **how)
    np.testing.assert_allclose(values.map("accuracy").values, whole, atol=1e-6)


def test_any_decoder_and_selector_run_through_the_plain_path():
    X, y, runs = planted(features=60, effect=0)
    X[:, 0] += 3 * y
    values = search(X, y, runs, decoder="knn", selector="fisher:k=2").map("accuracy").values
    near = OBLONG.neighbours(5, np.array([0])).indices
    assert values[near].min() > 0.7 > 0.55 > np.delete(values, near).max()


def test_contract():
    testing.check_analysis("searchlight:radius=4")


def test_an_interrupted_searchlight_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "SECONDS_WORTH_SAVING", 0)
    data, calls, compute = planted(features=60), [], Searchlight.__call__

    def counted(self, used, sets):
        calls.append(sets.shape[0])
        if len(calls) == 2:
            raise KeyboardInterrupt
        return compute(self, used, sets)

    expected = search(*data, decoder="ridge").map("accuracy").values
    monkeypatch.setattr(Searchlight, "__call__", counted)
    with pytest.raises(KeyboardInterrupt):
        search(*data, decoder="ridge", work_dir=tmp_path, nprocs=1)
    assert (
        search(*data, decoder="ridge", work_dir=tmp_path, nprocs=1).map("accuracy").values
        == expected
    ).all()
    assert len(calls) == 3
    search(*data, decoder="ridge:alpha=2", work_dir=tmp_path, nprocs=1)
    assert len(calls) == 5


def test_the_planted_region_is_found_at_both_levels(cli, simulated, out):
    how = ("--analysis", "searchlight:radius=3", "--decoder", "gnb", "--permutations", "39")
    cli(simulated, out, "participant", *how).ok()
    cli(simulated, out, "group").ok()
    truth = nib.load(one(simulated / "derivatives" / "truth", "*mask.nii.gz")).get_fdata() > 0
    from scipy.ndimage import binary_dilation

    # Three participants are too few for a test over them.
    for folder, stat in (("sub-01", "pfwe"), ("group", "panyfwe")):
        found = nib.load(one(out / folder, f"*stat-{stat}_statmap.nii.gz")).get_fdata() <= 0.05
        assert found[truth].mean() > 0.9
        assert found[~binary_dilation(truth)].sum() <= 1
    assert (
        nib.load(one(out / "group", "*stat-prevalence_statmap.nii.gz")).get_fdata()[truth].mean()
        > 0.2
    )
    assert read_tsv(one(out / "sub-01", "*_scores.tsv"))["p"][0] == 0.025


def test_spheres_stay_within_a_mask(cli, simulated, out):
    mask = one(simulated / "derivatives" / "truth", "*mask.nii.gz")
    cli(
        simulated,
        out,
        "participant",
        "--analysis",
        "searchlight",
        "--mask",
        mask,
        "--participant-label",
        "01",
    ).ok()
    values = nib.load(one(out, "*stat-accuracy_statmap.nii.gz")).get_fdata()
    assert ((values > 0.5) == (nib.load(mask).get_fdata() > 0)).all()
