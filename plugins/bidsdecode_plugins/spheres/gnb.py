"""Naive Bayes in spheres: each voxel's log-likelihoods once, then running sums over spheres."""

from itertools import pairwise

import numpy as np

from bidsdecode import Floats, Ints, SetBatch
from bidsdecode.compiled import kernel
from bidsdecode_plugins.decoders.gnb import excess_length
from bidsdecode_plugins.spheres.moments import Grouped, Moments
from bidsdecode_plugins.spheres.unequal import class_rows, sphere_factors

#: A running sum starts afresh this often, so that rounding errors cannot build up.
_FRESH_START = 64


def sphere_scores(batch: SetBatch, least_variance: float) -> Floats:
    trials = Grouped.of(batch)
    moments, rows = Moments.of(trials), trials.tested
    factors = sphere_factors(batch, moments)
    steps = _steps(batch.sets.indptr, batch.sets.indices, batch.X.shape[1])
    scores = np.zeros((batch.n_classes.sum(), len(rows), batch.sets.shape[0]), trials.X.dtype)
    for fold, (start, stop) in enumerate(pairwise(trials.fold_starts)):
        tested = _centred(trials.X, rows[start:stop].astype(np.uint64), moments.mean[fold])
        for classes, own_factors in zip(class_rows(batch), factors[:, fold]):
            offsets, counts = moments.offsets[fold, classes], moments.counts[fold, classes]
            total = moments.variance[fold]
            within = np.maximum(total - counts / counts.sum() @ offsets**2, least_variance * total)
            # Only differences between classes matter, so the first class's score stays 0.
            slopes = (offsets[1:] - offsets[0]) / within
            intercepts = -slopes * (offsets[1:] + offsets[0]) / 2
            sums = _running_sums(tested, slopes, intercepts, *steps)
            own = scores[classes, start:stop]
            own[1:] = sums.T.reshape(own[1:].shape)
            if own_factors.any():
                varying = batch.sets @ np.isfinite(total).astype(float)
                own += excess_length(counts)[:, None, None] * (own_factors * varying / 2)
    return scores


@kernel
def _centred(X: Floats, columns: Ints, mean: Floats) -> Floats:
    part = np.empty((len(X), len(columns)), X.dtype)
    for feature in range(len(X)):
        for i in range(len(columns)):
            part[feature, i] = X[feature, columns[i]] - mean[feature]
    return part


@kernel
def _steps(starts: Ints, members: Ints, n_features: int) -> tuple[Ints, Ints]:
    """From each set to the next: the features to add and to take away.

    Returns the features, and for each set where its additions and removals end, and whether the
    sum starts afresh.
    """
    features, plan = np.empty(2 * len(members), np.int32), np.zeros((len(starts) - 1, 3), np.int64)
    last_in, at = np.full(n_features, -2), 0
    for number in range(len(plan)):
        own = members[starts[number] : starts[number + 1]]
        before = members[starts[max(number - 1, 0)] : starts[number]]
        common = 0
        for feature in own:
            common += last_in[feature] == number - 1
        fresh = number % _FRESH_START == 0 or len(before) >= 2 * common
        for feature in own:
            if fresh or last_in[feature] != number - 1:
                features[at] = feature
                at += 1
            last_in[feature] = number
        plan[number, 0] = at
        for feature in before:
            if not fresh and last_in[feature] != number:
                features[at] = feature
                at += 1
        plan[number, 1], plan[number, 2] = at, fresh
    return features, plan


@kernel
def _running_sums(
    tested: Floats, slopes: Floats, intercepts: Floats, features: Ints, plan: Ints
) -> Floats:
    """(sets, classes × trials), for ``tested`` of shape (features, trials)."""
    trials = tested.shape[1]
    width = len(slopes) * trials
    terms = np.empty((len(tested), width), tested.dtype)
    for feature in range(len(tested)):
        values = tested[feature]
        for k in range(len(slopes)):
            slope = slopes[k, feature]
            intercept = intercepts[k, feature]
            row = terms[feature, k * trials :]
            for i in range(trials):
                row[i] = slope * values[i] + intercept
    sums, at = np.zeros((len(plan), width), tested.dtype), 0
    for number in range(len(plan)):
        total = sums[number]
        if not plan[number, 2]:
            before = sums[number - 1]
            for i in range(width):
                total[i] = before[i]
        for side in range(2):
            sign, end = tested.dtype.type(1 - 2 * side), plan[number, side]
            # Four at a time, so that the total is loaded and stored less often.
            while at + 4 <= end:
                a, b = terms[features[at]], terms[features[at + 1]]
                c, d = terms[features[at + 2]], terms[features[at + 3]]
                for i in range(width):
                    total[i] += sign * (a[i] + b[i] + c[i] + d[i])
                at += 4
            while at < end:
                a = terms[features[at]]
                for i in range(width):
                    total[i] += sign * a[i]
                at += 1
    return sums
