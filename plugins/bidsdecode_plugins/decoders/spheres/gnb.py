"""Naive Bayes in spheres: each voxel's log-likelihoods once, then running sums over spheres."""

from itertools import pairwise

import numpy as np

from bidsdecode import Floats, SetBatch
from bidsdecode_plugins.decoders.spheres.moments import Grouped, Moments
from bidsdecode_plugins.decoders.spheres.unequal import class_rows, sphere_factors
from bidsdecode_plugins.decoders.unequal import excess_length
from bidsdecode_plugins.kernels.running_sums import plan_steps, running_sums


def sphere_scores(batch: SetBatch, least_variance: float) -> Floats:
    trials = Grouped.of(batch)
    moments, rows = Moments.of(trials), trials.tested
    factors = sphere_factors(batch, moments)
    steps = plan_steps(batch.sets.indptr, batch.sets.indices, batch.X.shape[1])
    scores = np.zeros((batch.n_classes.sum(), len(rows), batch.sets.shape[0]), trials.X.dtype)
    for fold, (start, stop) in enumerate(pairwise(trials.fold_starts)):
        tested = trials.X.take(rows[start:stop], axis=1)
        tested -= moments.mean[fold, :, None]
        for classes, own_factors in zip(class_rows(batch), factors[:, fold]):
            offsets, counts = moments.offsets[fold, classes], moments.counts[fold, classes]
            total = moments.variance[fold]
            within = np.maximum(total - counts / counts.sum() @ offsets**2, least_variance * total)
            # Only differences between classes matter, so the first class's score stays 0.
            slopes = (offsets[1:] - offsets[0]) / within
            intercepts = -slopes * (offsets[1:] + offsets[0]) / 2
            sums = running_sums(tested, slopes, intercepts, *steps)
            own = scores[classes, start:stop]
            own[1:] = sums.T.reshape(own[1:].shape)
            if own_factors.any():
                varying = batch.sets @ np.isfinite(total).astype(float)
                own += excess_length(counts)[:, None, None] * (own_factors * varying / 2)
    return scores
