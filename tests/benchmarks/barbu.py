"""The preset of Barbu et al. (2014) at the paper's size, against scikit-learn on a sample of fits."""

import time
from itertools import combinations
from unittest.mock import patch

import numpy as np
from sklearn.feature_selection import SelectFromModel, SelectKBest
from sklearn.linear_model import MultiTaskLasso
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.svm import LinearSVC

import bidsdecode
from bidsdecode.evaluation.searchlight import Searchlight
from bidsdecode_plugins.selectors.lddr import class_scores
from tests.benchmarks.commands import command
from tests.benchmarks.harness import CORES, Race, Sampled, case, scratch, timed
from tests.benchmarks.inputs import made_once, saved_patterns, study
from tests.support import one, read_tsv, value

TARGETS = ["actor", "verb", "object", "direction", "location"]
PRESET = ("--preset", "barbu2014", "--target", *TARGETS)
FITS = "scikit-learn, fits alone"
SLOW = ("--skip-step", "searchlight", "zeroshot")


def cohort():
    """All seven participants, without what the group's ``across`` step does not need."""
    how = (*PRESET, *SLOW, "--permutations", "0", "--skip-reports")
    return made_once("barbu", lambda out: command(study("sentences"), out, "participant", *how))


def models(trials):
    """The labels of the 17 classifiers; -1 where a constituent does not apply."""
    for columns in (own for size in (1, 2, 3) for own in combinations(TARGETS, size)):
        if not ("location" in columns and (len(columns) > 2 or {"verb", "direction"} & {*columns})):
            known = np.all([trials[column] != "" for column in columns], axis=0)
            y = np.full(len(trials), -1)
            y[known] = bidsdecode.codes(*(trials[column][known] for column in columns))
            yield y


def plain_fit(X, y):
    X, y = X[y >= 0], y[y >= 0]
    X = SelectKBest(k=4000).fit_transform(X, y)
    H = class_scores(y)
    lasso = MultiTaskLasso(0.2 * np.linalg.norm((X - X.mean(axis=0)).T @ H, axis=1).max() / len(y))
    LinearSVC().fit(SelectFromModel(lasso, threshold=1e-12).fit_transform(X, H), y)


@case("The participant level of `barbu2014`, without searchlights", "7 × full", FITS)
def barbu_participant():
    """It completes the cohort's results, from which the group level then starts."""
    root = cohort()
    X, trials, _ = saved_patterns(root)[0]

    def ours():
        with scratch() as work:
            how = ("--skip-step", "searchlight", "--overwrite", "--work-dir", work)
            command(study("sentences"), root, "participant", *PRESET, *how)
        scores = read_tsv(one(root / "sub-01", "*_scores.tsv"))
        return value(scores, step="within", target="verb", model="single")

    def peer():
        labels = list(models(trials))
        seconds = [timed(plain_fit, X[:504], y[:504]) for y in labels]
        # Zero-shot refits two single classifiers for each combination of each of the 8 pairs.
        refits = 2 * sum(y.max() + 1 for y in labels[5:13])
        total = 7 * 8 * (40 * sum(seconds) + 10 * refits * np.mean(seconds[:5]))
        return Sampled(None, total / CORES - sum(seconds))

    return Race(ours, peer, lambda ours, _: ours > 0.4)


@case("`barbu2014`, its 17 SVM searchlights", "1 of 7 × full", "a loop of `LinearSVC`", 30)
def barbu_searchlights():
    X, trials, geometry = saved_patterns(cohort())[0]

    def ours():
        centres = np.array_split(np.arange(0, len(geometry), 100), 4 * CORES)
        how = {"analysis": "regions:min_train=8,radius=3,units=voxels", "normalize": "none"}
        how |= {"geometry": geometry, "target": TARGETS, "decoder": "svm", "permutations": 0}
        with patch.object(Searchlight, "tasks", lambda _: centres):
            results = bidsdecode.decode(X, trials.columns, trials.run, **how)
        return results.map("accuracy", target="verb").values[20_000]

    def peer():
        def accuracy(near, y):
            given = {"groups": trials.run[y >= 0], "cv": LeaveOneGroupOut()}
            return cross_val_score(LinearSVC(), X[:, near][y >= 0], y[y >= 0], **given).mean()

        spheres = geometry.in_voxels().neighbours(3, np.array([10_000, 20_000])).tolil().rows
        start = time.perf_counter()
        scores = [[accuracy(near, y) for y in models(trials)] for near in spheres]
        seconds = time.perf_counter() - start
        return Sampled(scores[1][1], seconds * (len(geometry) / len(spheres) / CORES - 1))

    return Race(ours, peer, lambda a, b: abs(a - b) < 0.01, own_share=0.01)


@case("The group level of `barbu2014`", "7 × full", "scikit-learn, single classifiers alone")
def barbu_group():
    root = cohort()

    def ours():
        command(study("sentences"), root, "group", "--overwrite")
        scores = read_tsv(one(root / "group", "*_scores.tsv"))
        return value(scores, step="across", target="verb", model="single", participant_id="mean")

    def peer():
        others = saved_patterns(root)[1:]
        X = np.concatenate([own[:504] for own, _, _ in others])
        y = np.concatenate([trials["verb"][:504] for _, trials, _ in others])
        seconds = timed(lambda: LinearSVC().fit(SelectKBest(k=12_000).fit_transform(X, y), y))
        return Sampled(None, seconds * (5 * 56 / CORES - 1))

    return Race(ours, peer, lambda ours, _: ours > 0.4)
