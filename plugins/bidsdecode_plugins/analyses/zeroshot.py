"""The direct test of compositionality: decode a combination that no classifier has seen."""

import logging
from dataclasses import replace

import numpy as np

from bidsdecode import Floats, Ints, Permutations, Problem, Region, Results, Score
from bidsdecode_plugins.analyses.combinations import Columns, Factorial, name_of
from bidsdecode_plugins.analyses.hits import hit_scores

log = logging.getLogger(f"bidsdecode.{__name__}")


def zero_shot(design: Factorial) -> Results:
    """For each pair, both single classifiers are refitted without one combination, and tested on
    it in held-out runs. A trial counts if both are right; combinations count equally."""
    study, whole, results = design.study, design.whole, Results()
    if study.settings.normalize == "auto":
        # The held-out combination would enter each run's mean.
        whole = replace(whole, normalize="none")
    X, permutations = study.values(whole), design.permutations(whole, 20)
    for region in study.regions:
        for pair in (columns for columns in design.combinations if len(columns) == 2):
            results.scores += _pair(design, whole, pair, X, permutations, region)
    return results


def _pair(
    design: Factorial,
    whole: Problem,
    pair: Columns,
    X: Floats,
    permutations: Permutations,
    region: Region,
) -> list[Score]:
    joint = whole.relabelled(name_of(pair), design.labels(pair, whole))
    rows = np.concatenate([fold.test for fold in whole.folds])
    truth = permutations.apply(joint.y)

    def both_right(index: int) -> Ints:
        """(both and each, predictions): 1 or 0, and -1 where the combination cannot be left out."""
        shuffled, right = replace(whole, trials=permutations.table(whole.trials, index)), []
        for column in pair:
            labels = whole.trials[column][permutations.donors[index]]
            single = shuffled.relabelled(column, labels, design.singles[column].classes)
            right.append(_right(design, single, truth[index], X, region))
        return np.array([np.min(right, axis=0), *right])

    label = f"Zero-shot {joint.target}"
    done = np.array(list(design.study.workers.map(both_right, range(len(truth)), label)))
    where = {"target": joint.target, "model": "zeroshot", "roi": region.name}
    counted, who = np.where(done[:, 0] < 0, -1, truth[:, rows]), whole.trials.participant[rows]
    scores = hit_scores(done[:, 0] > 0, counted, who, np.nan, where)
    # One decodable constituent is enough to beat the null of both, so each is tested too.
    for number, column in enumerate(pair, 1):
        own = [
            s
            for s in hit_scores(done[:, number] > 0, counted, who, np.nan, where)
            if s.metric != "accuracy"
        ]
        if scores[0].p <= 0.05 < own[0].p:
            log.warning(
                "Zero-shot %s is no evidence of composition: %s alone is not decoded.",
                joint.target,
                column,
            )
        scores += [replace(score, metric=f"balanced_accuracy_of_{column}") for score in own]
    return [score for score in scores if score.n_trials]


def _right(design: Factorial, single: Problem, joint: Ints, X: Floats, region: Region) -> Ints:
    """Whether this constituent is decoded in each test trial, its combination unseen."""
    folds, places, start = [], [], 0
    for fold in single.folds:
        for combination in np.unique(joint[fold.test][joint[fold.test] >= 0]):
            tested = joint[fold.test] == combination
            train = fold.train[joint[fold.train] != combination]
            # A class that occurs in this combination alone cannot be learnt without it.
            if len(np.unique(single.y[train])) == len(single.classes):
                folds.append(replace(fold, train=train, test=fold.test[tested]))
                places.append(start + np.flatnonzero(tested))
        start += len(fold.test)
    right = np.full(start, -1)
    if folds:
        evaluation = design.study.cross_validate(replace(single, folds=folds), X, region=region)
        right[np.concatenate(places)] = evaluation.predicted == evaluation.truth
    return right
