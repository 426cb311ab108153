"""Shrinkage LDA in spheres, with eight folds side by side in the lanes of each instruction."""

from dataclasses import replace

import numpy as np

from bidsdecode import Floats, SetBatch
from bidsdecode_plugins.decoders.discriminant import (
    LEAST_SHRINKAGE,
    LEAST_WITHIN,
    clear_share,
    noise_length,
)
from bidsdecode_plugins.decoders.spheres.moments import Grouped, Moments
from bidsdecode_plugins.decoders.spheres.unequal import class_rows, sphere_factors
from bidsdecode_plugins.decoders.unequal import excess_noise
from bidsdecode_plugins.kernels.lanes import LANES
from bidsdecode_plugins.kernels.sphere_lda import Fits, Folds, Rules, discriminant_scores
from bidsdecode_plugins.kernels.window import empty_window


def sphere_scores(batch: SetBatch, shrinkage: str | float) -> Floats | None:
    """What ``LDA.batch_sets`` returns; None if rounding left some covariance without a factor."""
    fixed = -1.0 if isinstance(shrinkage, str) else float(shrinkage)
    rules = Rules(fixed, LEAST_SHRINKAGE, LEAST_WITHIN)
    parts = [
        _few_folds(replace(batch, folds=batch.folds[start : start + LANES]), rules)
        for start in range(0, len(batch.folds), LANES)
    ]
    scores = np.concatenate(parts, axis=2).transpose(1, 2, 0).copy()
    return scores if np.isfinite(scores).all() else None


def _few_folds(batch: SetBatch, rules: Rules) -> Floats:
    trials = Grouped.of(batch)
    moments = Moments.of(trials)
    sizes, size_of = np.unique(np.diff(batch.sets.indptr), return_inverse=True)
    trained = [len(fold.train) for fold in batch.folds]
    table = {
        (n, k): [clear_share(n, k, p) for p in sizes]
        for n in set(trained)
        for k in set(batch.n_classes)
    }
    clear = np.array([[table[n, k] for k in batch.n_classes] for n in trained])
    # In float32, the kernel's fast inverse root of a constant feature's infinite variance is NaN.
    finite = np.minimum(moments.variance, 1e30)
    by_fold = moments.mean, finite, moments.counts, moments.offsets, clear
    mean, variance, counts, offsets, clear = map(_in_lanes, by_fold)
    factors = sphere_factors(batch, moments)
    wanted = np.ascontiguousarray(factors.max(axis=1).T > 0)
    fits = Fits(wanted, *np.zeros((3, *wanted.shape, LANES)))
    scores = discriminant_scores(
        empty_window(trials.X, trials.group_starts, _in_lanes(trials.uses), sizes[-1]),
        Folds(mean, variance, counts, offsets, clear, trials.tested, trials.fold_starts),
        trials.labels,
        np.cumsum([0, *batch.n_classes]),
        (batch.sets.indptr, batch.sets.indices, size_of),
        rules,
        fits,
    )
    rows, starts = class_rows(batch), trials.fold_starts
    for labeling, fold in np.argwhere(factors.any(axis=2)):
        own, at = moments.counts[fold, rows[labeling]].astype(float), np.s_[:, labeling, fold]
        freedom = trained[fold] - len(own)
        noise = noise_length(
            fits.fitted[at], fits.shrinkage[at], trained[fold], freedom, sizes[size_of]
        )
        noise = np.minimum(factors[labeling, fold] * noise, fits.separation[at] / (len(own) - 1))
        shifts = np.outer(noise, excess_noise(own) / 2)
        scores[:, rows[labeling], starts[fold] : starts[fold + 1]] += shifts[..., None]
    return scores


def _in_lanes(by_fold: Floats) -> Floats:
    """The last fold fills any lanes that are left."""
    return np.moveaxis(by_fold, 0, -1).take(np.arange(LANES), axis=-1, mode="clip")
