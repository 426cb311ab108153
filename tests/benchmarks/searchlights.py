"""Searchlights of radius 3 voxels against nilearn's, which is timed on a sample of spheres."""

import time

import numpy as np
from sklearn.model_selection import LeaveOneGroupOut

import bidsdecode
from tests.benchmarks.decoding import PEERS
from tests.benchmarks.harness import CORES, Race, Sampled, case
from tests.benchmarks.inputs import arrays, patterns

PEER = "nilearn `SearchLight`"


def ours_on(X, y, runs, geometry, decoder, radius=9, **settings):
    settings |= {
        "analysis": f"searchlight:radius={radius}",
        "decoder": decoder,
        "normalize": "none",
    }
    return bidsdecode.decode(X, y, runs, geometry=geometry, **settings).map("accuracy").values


@case("Searchlight, `gnb`", "full", PEER, 500, ["gnb", 600])
@case("Searchlight, `lda`", "full", PEER, 100, ["lda", 150])
@case("Searchlight, `svm`", "full", PEER, 30, ["svm", 40])
@case("Searchlight, `logistic`", "4,000 of full", PEER, 2, ["logistic", 200, 4000])
@case("Searchlight, `knn`", "4,000 of full", PEER, 2, ["knn", 300, 4000])
def searchlight(decoder, sample, voxels=None):
    X, y, runs, geometry = patterns("full")
    X, geometry = X[:, :voxels], geometry.take(np.arange(len(geometry))[:voxels])
    centres = np.sort(np.random.default_rng(0).choice(len(geometry), sample, replace=False))

    def peer():
        from nilearn.decoding import SearchLight

        image, mask = geometry.image(X), geometry.image(np.ones(len(geometry), bool))

        def timed(some):
            start, where = time.perf_counter(), geometry.take(some).image(np.ones(len(some), bool))
            light = SearchLight(
                mask, where, 9.01, PEERS[decoder], n_jobs=CORES, cv=LeaveOneGroupOut()
            )
            return light.fit(image, y, runs).scores_.ravel("F")[
                geometry.sites[some]
            ], time.perf_counter() - start

        # The first two calls start the workers and measure what does not grow with the spheres.
        timed(centres[:CORES])
        _, fixed = timed(centres[:CORES])
        scores, total = timed(centres)
        return Sampled(
            scores, (total - fixed) / (sample - CORES) * len(geometry) - 2 * fixed - (total - fixed)
        )

    # Scikit-learn's GNB and LDA do not pool over classes as ours do, so they agree only roughly.
    tolerance = 0.001 if decoder == "svm" else 0.025
    return Race(
        lambda: ours_on(X, y, runs, geometry, decoder),
        peer,
        lambda a, b: np.abs(a[centres] - b).mean() < tolerance,
    )


@case("Searchlight, `gnb`, 400,000 voxels", "10 × full", "ten times ours on 40,000", 0.9)
def searchlight_growth():
    def job(*shape):
        geometry = bidsdecode.Volume.whole(shape, np.diag([3.0, 3, 3, 1]))
        data = arrays(576, len(geometry), 3)
        return lambda: ours_on(*data, geometry, "gnb").mean()

    return Race(job(80, 100, 50), job(40, 40, 25), lambda a, b: abs(a - b) < 0.01, 0.1)


@case("Searchlight, `gnb`, two cores", "full", "ours on one core", 1.7, ["gnb", 20])
@case("Searchlight, `lda`, two cores", "full", "ours on one core", 1.7, ["lda", 0])
def searchlight_cores(decoder, permutations):
    data = patterns("full")
    return Race(
        *(lambda n=n: ours_on(*data, decoder, nprocs=n, permutations=permutations) for n in (2, 1)),
        np.array_equal,
    )


@case("`lddr`, 504 × 4,000", "full", "`MultiTaskLasso`")
def lddr():
    from sklearn.linear_model import MultiTaskLasso

    from bidsdecode_plugins.selectors.fisher import Fisher
    from bidsdecode_plugins.selectors.lddr import LDDR, class_scores

    X, y, _, _ = patterns("full")
    X, y = Fisher(4000).fit_transform(X[:504], y[:504]), y[:504]
    H = class_scores(y)
    peer = MultiTaskLasso(0.2 * np.linalg.norm(X.T @ H, axis=1).max() / 504)
    return Race(
        lambda: LDDR().fit(X, y).get_support(),
        lambda: peer.fit(X, H).coef_.any(axis=0),
        lambda a, b: (a != b).sum() <= 4,
    )
