"""The analyses of Just et al. (2010) at the paper's size, against plain loops."""

from itertools import combinations
from pathlib import Path

import nibabel as nib
import numpy as np
from joblib import Parallel, delayed
from scipy.stats import zscore
from sklearn.naive_bayes import GaussianNB

from bidsdecode.outputs.reader import find_saved
from bidsdecode.simulate import Scanner, Words, simulate
from tests.benchmarks.commands import command
from tests.benchmarks.harness import CORES, INPUTS, Race, Sampled, case, scratch, timed
from tests.benchmarks.inputs import made_once
from tests.plugins.just import WordStudy
from tests.support import one, read_tsv, value

SCANNER = Scanner(shape=(36, 42, 28), voxels=20_000)
SIZE = "11 × 360 × 20,000"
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


def words():
    def make(root):
        simulate(root, Words(size=25), SCANNER, participants=11, raw_images=False, nprocs=CORES)

    return made_once("words", make)


def participant_level(out):
    truth = words() / "derivatives" / "truth"
    given = ("--atlas", truth / "atlas.nii.gz", "--features", truth / "features.tsv")
    command(words(), out, "participant", "--preset", "just2010", "--target", "word", *given)


def word_images(saved):
    """(presentations, words, voxels)."""
    geometry, entries = saved.geometry(), saved.entries("patterns")
    return np.array(
        [saved.values(e, geometry)[np.argsort(saved.trials(e)["word"])] for e in entries]
    )


def identified(images, pair):
    train = np.delete(images, pair, axis=0)
    best = np.argpartition(-stability(train), 80)[:80]
    model = GaussianNB().fit(train[..., best].reshape(-1, 80), np.tile(range(60), len(train)))
    return model.predict_log_proba(images[..., best][list(pair)].mean(axis=0))


@case("The participant level of `just2010`", SIZE, "NumPy and `GaussianNB`, fits alone")
def just_participants(sample=30):
    images = word_images(find_saved(made_once("just", participant_level))[0])

    def ours():
        with scratch() as out:
            participant_level(out)
            scores = read_tsv(one(Path(out) / "sub-01", "*_scores.tsv"))
        return value(scores, "rank_accuracy", step="stability")

    def peer():
        features = np.random.default_rng(0).normal(size=(60, 25))
        folds = sum(timed(identified, images, pair) for pair in combinations(range(6), 2))
        pairs = timed(numpy_folds, images, features, PAIRS[:sample])
        # Two steps of 101 labelings, and one that leaves each pair of words out.
        total = 11 * (2 * 101 * folds + pairs * len(PAIRS) / sample)
        return Sampled(None, total / CORES - folds - pairs)

    return Race(ours, peer, lambda ours, _: ours > 0.6)


@case("The group level of `just2010`", SIZE, "its two generative steps alone, with statsmodels", 20)
def just_group():
    root = made_once("just", participant_level)

    def ours():
        command(words(), root, "group", "--overwrite")
        scores = read_tsv(one(root / "group", "*_scores.tsv"))
        return value(scores, "pairwise_accuracy", step="generative", participant_id="mean")

    def peer():
        saved = find_saved(root)
        lobes = (saved[0].geometry().sample(nib.load(one(words(), "atlas.nii.gz"))) - 1) // 2
        images = np.array([word_images(own) for own in saved])
        seconds = sum(timed(plain_fold, images, lobes, PAIRS[300 * n], n) for n in range(5))
        return Sampled(None, seconds / 5 * (2 * 11 * len(PAIRS) / CORES))

    return Race(ours, peer, lambda ours, _: ours > 0.8)
