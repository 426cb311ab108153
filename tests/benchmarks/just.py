"""The analyses of Just et al. (2010) at the paper's size, against plain loops."""

import time
from itertools import combinations

import nibabel as nib
import numpy as np
from joblib import Parallel, delayed
from scipy.stats import zscore

from bidsdecode.outputs.reader import find_saved
from bidsdecode.simulate import Scanner, Words, simulate
from tests.benchmarks.commands import command
from tests.benchmarks.harness import CORES, INPUTS, Race, Sampled, case
from tests.benchmarks.inputs import made_once
from tests.plugins.just import WordStudy
from tests.support import one, read_tsv, value

SCANNER = Scanner(shape=(36, 42, 28), voxels=20_000)
PAIRS = list(combinations(range(60), 2))


def stability(images):
    z = images - images.mean(axis=1, keepdims=True)
    z /= np.sqrt(np.einsum("piv,piv->pv", z, z))[:, None]
    total = z.sum(axis=0)
    return (np.einsum("iv,iv->v", total, total) - len(z)) / (len(z) * (len(z) - 1))


def matched(images, regressors, held_regressors, pair):
    train = np.delete(images, pair, axis=0)
    test = (images[list(pair)] - train.mean(axis=0)) / train.std(axis=0)
    weights = np.linalg.lstsq(regressors - regressors.mean(axis=0), zscore(train))[0]
    predicted = (held_regressors - regressors.mean(axis=0)) @ weights
    cosines = predicted @ test.T / np.outer(*(np.linalg.norm(x, axis=1) for x in (predicted, test)))
    return cosines.trace() > cosines[::-1].trace()


def numpy_folds(images, features, pairs):
    means = images.mean(axis=0)
    return [
        matched(
            means[:, np.argpartition(-stability(np.delete(images, pair, axis=1)), 80)[:80]],
            np.delete(features, pair, axis=0),
            features[list(pair)],
            pair,
        )
        for pair in pairs
    ]


@case(
    "`generative`, 1,770 folds with `stability`", "6 × 60 × 20,000", "a vectorised NumPy loop", 20
)
def leave_two_out():
    study = WordStudy(INPUTS, participants=1, effect=0.25, scanner=SCANNER)
    images = study.X[np.lexsort((study.trials["word"], study.trials["run"]))].reshape(6, 60, -1)
    features = read_tsv(study.features).set_index("word").sort_index().to_numpy(float)
    jobs = [delayed(numpy_folds)(images, features, part) for part in np.array_split(PAIRS, CORES)]
    return Race(
        lambda: study.run(analysis="generative", selector="stability:k=80").table("pairs")[
            "correct"
        ],
        lambda: np.concatenate(Parallel(CORES)(jobs)),
        lambda ours, peer: np.mean(ours == peer) > 0.998,
        pooled=True,
    )


def statsmodels_scores(profiles, count):
    from statsmodels.multivariate.factor import Factor

    model = Factor(corr=np.corrcoef(profiles.T), n_factor=count, smc=False).fit(maxiter=1)
    model.rotate("varimax")
    loadings = np.asarray(model.loadings).real
    return np.linalg.lstsq(loadings, zscore(profiles).T)[0].T, loadings


def plain_fold(images, lobes, pair, tested):
    """One participant's fold. It omits clustering, and searches the factors' own voxels."""
    train = np.delete(images, pair, axis=2)
    stable = {who: stability(own) for who, own in enumerate(train)}
    others = [who for who in stable if who != tested]
    group = sorted(others, key=lambda who: -(lobes[np.argsort(-stable[who])[:80]] != 3).sum())[:4]
    chosen = [
        (who, np.argsort(-np.where(lobes == lobe, stable[who], -9))[:50])
        for who in group
        for lobe in range(5)
    ]
    firsts = [
        statsmodels_scores(train[who][..., voxels].mean(axis=0), 5)[0] for who, voxels in chosen
    ]
    scores = statsmodels_scores(np.hstack(firsts), 10)[0][:, :4]
    near = np.unique(np.concatenate([voxels for _, voxels in chosen]))
    fit = np.abs(zscore(scores).T @ zscore(train[tested][..., near].mean(axis=0))).max(axis=0)
    best = near[np.argsort(-fit * stable[tested][near])[:80]]
    return matched(images[tested][..., best].mean(axis=0), scores, scores[:2], pair)


@case(
    "The group level of `just2010`",
    "11 × 360 × 20,000",
    "its two generative steps alone, with statsmodels",
    20,
)
def just_preset():
    def make(root):
        simulate(
            root / "bids", Words(size=25), SCANNER, participants=11, raw_images=False, nprocs=CORES
        )
        truth = root / "bids" / "derivatives" / "truth"
        given = (
            "--atlas",
            truth / "atlas.nii.gz",
            "--features",
            truth / "features.tsv",
            "--target",
            "word",
        )
        start = time.perf_counter()
        command(root / "bids", root / "out", "participant", "--preset", "just2010", *given)
        (root / "seconds.txt").write_text(f"{time.perf_counter() - start:.0f}")
        # The settings that were recorded name the folder as it is called while it is made.
        for path in (root / "out").rglob("*_scores.json"):
            path.write_text(path.read_text().replace("words.partial", "words"))

    root = made_once("words", make)

    def ours():
        command(root / "bids", root / "out", "group", "--overwrite")
        scores = read_tsv(one(root / "out" / "group", "*_scores.tsv"))
        return value(scores, "pairwise_accuracy", step="generative", participant_id="mean")

    def peer():
        saved, images = find_saved(root / "out"), []
        geometry = saved[0].geometry()
        lobes = (geometry.sample(nib.load(one(root / "bids", "atlas.nii.gz"))) - 1) // 2
        for own in saved:
            images.append(
                [
                    own.values(e, geometry)[np.argsort(own.trials(e)["word"])]
                    for e in own.entries("patterns")
                ]
            )
        images, start = np.array(images), time.perf_counter()
        for number in range(5):
            plain_fold(images, lobes, PAIRS[300 * number], number)
        return Sampled(None, (time.perf_counter() - start) / 5 * (2 * 11 * len(PAIRS) / CORES))

    return Race(ours, peer, lambda ours, _: ours > 0.8)
