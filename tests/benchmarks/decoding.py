"""Cross-validation and permutations through the Python API, against scikit-learn."""

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict, permutation_test_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

import bidsdecode
from tests.benchmarks.harness import CORES, Race, case
from tests.benchmarks.inputs import arrays, patterns

LEDOIT = "lda:shrinkage=ledoit-wolf"
PEERS = {
    "lda": LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
    LEDOIT: LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
    "gnb": GaussianNB(),
    "svm": LinearSVC(),
    "svm:loss=hinge": SVC(kernel="linear"),
    "logistic": LogisticRegression(),
    "ridge": RidgeClassifier(),
    "knn": KNeighborsClassifier(),
}
SELECTED = "`SelectKBest`, shrinkage LDA"
SHAPES = {
    "region": (576, 400, 3),
    "60 classes": (360, 20_000, 60, 6, 1.0),
    "5,000 trials": (5000, 20_000, 4, 10, 0.1),
    "unequal runs": (900, 30_000, 5, 9),
    "10 × full": (1152, 200_000, 3),
}


def data(name):
    X, y, runs = arrays(*SHAPES[name]) if name in SHAPES else patterns(name)[:3]
    if name == "unequal runs":
        kept = np.random.default_rng(0).random(len(y)) < 0.2 + runs / 10
        return X[kept], y[kept], runs[kept]
    return X, y, runs


def pipeline(decoder, selector):
    """``fisher`` with k=auto keeps about 100 features of these inputs."""
    return make_pipeline(*[SelectKBest(k=100)] * (selector != "none"), PEERS[decoder])


@case("`svm:loss=hinge`, all voxels", "full", "`SVC`", 100, ["svm:loss=hinge", "none", "full", 1.0])
@case("`svm`, all voxels", "full", "`LinearSVC`", 2, ["svm", "none", "full", 0.93])
@case("`logistic`, all voxels", "full", "`LogisticRegression`", 2, ["logistic", "none", "full"])
@case("`ridge`, all voxels", "full", "`RidgeClassifier`", 2, ["ridge", "none", "full", 0.93])
@case("`knn`, all voxels", "full", "`KNeighborsClassifier`", 2, ["knn", "none", "full", 0.93])
@case("`gnb`, all voxels", "full", "`GaussianNB`", 2, ["gnb", "none", "full"])
@case("`logistic`", "region", "`LogisticRegression`", 2, ["logistic", "none", "region", 0.9, 1])
@case("`gnb`", "region", "`GaussianNB`", 2, ["gnb", "none", "region", 0, 1])
@case(f"`{LEDOIT}`", "region", "shrinkage LDA", 2, [LEDOIT, "none", "region", 0.93])
@case("`lda`", "region", "shrinkage LDA", 2, ["lda", "none", "region", 0.8])
@case("`fisher` and `lda`", "60 classes", SELECTED, 2, ["lda", "fisher", "60 classes", 0.8])
@case("`fisher` and `lda`", "5,000 trials", SELECTED, 2, ["lda", "fisher", "5,000 trials", 0.8])
@case("`fisher` and `lda`", "unequal runs", SELECTED, 2, ["lda", "fisher", "unequal runs"])
@case("`fisher` and `lda`", "10 × full", SELECTED, 2, ["lda", "fisher", "10 × full"])
def cross_validation(decoder, selector, name, agreement=0, jobs=CORES):
    """agreement: the share of predictions that must be equal, where the model is the same.

    jobs: 1 where the peer is quicker without its workers.
    """
    X, y, runs = data(name)
    settings = {"decoder": decoder, "selector": selector, "normalize": "none", "permutations": 0}
    return Race(
        lambda: (
            bidsdecode.decode(X, y, runs, **settings).table("predictions")["predicted"].astype(int)
        ),
        lambda: cross_val_predict(
            pipeline(decoder, selector), X, y, groups=runs, cv=LeaveOneGroupOut(), n_jobs=jobs
        ),
        lambda ours, peer: (
            np.mean(ours == peer) >= agreement and np.mean(ours == y) > np.mean(peer == y) - 0.03
        ),
        pooled=True,
    )


PEER = "`permutation_test_score`"


@case("1,000 permutations, `fisher` and `lda`", "full", PEER, 50, ["lda", "fisher", "full", 10])
@case("1,000 permutations, `fisher` and `lda`", "region", PEER, 50, ["lda", "none", "region", 10])
@case("1,000 permutations, `gnb`", "full", PEER, 50, ["gnb", "fisher", "full", 10])
@case("1,000 permutations, `gnb`, all voxels", "full", PEER, 50, ["gnb", "none", "full", 10])
@case("1,000 permutations, `gnb`", "region", PEER, 50, ["gnb", "none", "region", 100])
@case("1,000 permutations, `svm`", "full", PEER, 10, ["svm", "fisher", "full", 10])
@case("1,000 permutations, `svm`", "region", PEER, 10, ["svm", "none", "region", 4])
def permutations(decoder, selector, name, sample):
    X, y, runs = data(name)

    def ours():
        score = bidsdecode.decode(
            X, y, runs, decoder=decoder, selector=selector, normalize="none"
        ).score()
        return score.value, score.null.mean()

    def peer():
        model = pipeline(decoder, selector)
        how = {"groups": runs, "cv": LeaveOneGroupOut(), "n_jobs": CORES}
        score, null, _ = permutation_test_score(model, X, y, n_permutations=sample, **how)
        return score, null.mean()

    def agree(ours, peer):
        return ours[0] > peer[0] - 0.05 and abs(ours[1] - peer[1]) < 0.05

    # The peer fits the true labels on one core before it starts its workers.
    return Race(ours, peer, agree, (sample + CORES) / (1000 + CORES), pooled=True)


@case("1,000 permutations, two cores", "full", "ours on one core", 1.7)
def permutation_cores():
    given = data("full")
    jobs = (
        lambda n=n: bidsdecode.decode(*given, selector="fisher", nprocs=n).score().null
        for n in (2, 1)
    )
    return Race(*jobs, np.array_equal)


@case("200 permutations, `fisher` and `lda`", "10 × full", "ten times ours on full", 0.9)
def permutation_growth():
    def job(*shape):
        given = arrays(*shape)
        return lambda: (
            bidsdecode.decode(*given, selector="fisher", permutations=200).score().null.mean()
        )

    return Race(job(*SHAPES["10 × full"]), job(576, 40_000, 3), lambda a, b: abs(a - b) < 0.01, 0.1)
