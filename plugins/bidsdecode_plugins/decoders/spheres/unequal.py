"""The corrections for unequal classes, for all spheres of a batch at once."""

from typing import Any

import numpy as np

from bidsdecode import Floats, SetBatch
from bidsdecode_plugins.decoders.rebalance import Rebalancer
from bidsdecode_plugins.decoders.spheres.moments import Grouped, Moments
from bidsdecode_plugins.decoders.unequal import look_selected, matters, selection_factor


def class_rows(batch: SetBatch) -> list[slice]:
    """Each labeling's place among the classes of all labelings."""
    ends = np.cumsum(batch.n_classes)
    return [slice(end - size, end) for end, size in zip(ends, batch.n_classes)]


def sphere_factors(batch: SetBatch, moments: Moments | None = None) -> Floats:
    """(labelings, folds, sets): what ``noise_factors`` gives for each sphere.

    It is 0 where a fold lacks a class, which then has no mean to correct.
    """
    moments = moments or Moments.of(Grouped.of(batch))
    factors = np.zeros((len(batch.labels), len(batch.folds), batch.sets.shape[0]))
    for labeling, classes in enumerate(class_rows(batch)):
        for fold, counts in enumerate(moments.counts[:, classes].astype(float)):
            if 0 < counts.min() < counts.max():
                between = counts / counts.sum() @ moments.offsets[fold, classes] ** 2
                shares = between / moments.variance[fold]
                factors[labeling, fold] = _factors(shares, counts, batch.sets)
    return factors


def _factors(shares: Floats, counts: Floats, sets: Any) -> Floats:
    starts, sizes, n_trials = sets.indptr, np.diff(sets.indptr), int(counts.sum())
    members, factors = shares[sets.indices], np.ones(len(sizes))
    weakest = np.minimum.reduceat(members, starts[:-1])
    for number in np.flatnonzero(look_selected(weakest, n_trials, len(counts), sizes)):
        own = members[starts[number] : starts[number + 1]]
        factors[number] = selection_factor(own, n_trials, len(counts))
    return factors * matters(counts, sizes * factors)


def rebalance(
    scores: Floats, batch: SetBatch, patterns: Floats, factors: Floats, models: Floats
) -> None:
    """Correct one sphere's scores, (classes of all labelings, predictions), in place.

    patterns: (trials, features). factors: (labelings, folds).
    models: (classes of all labelings, folds, features + 1), the weights and then the intercept.
    """
    ends = np.cumsum([len(fold.test) for fold in batch.folds])
    sizes = np.repeat(batch.n_classes, batch.n_classes)
    for number, (fold, end) in enumerate(zip(batch.folds, ends)):
        unequal = factors[:, number] > 0
        for size in np.unique(batch.n_classes[unequal]):
            labelings = unequal & (batch.n_classes == size)
            outputs = np.repeat(unequal, batch.n_classes) & (sizes == size)
            own = models[outputs, number].reshape(-1, size, models.shape[2])
            rebalancer = Rebalancer(patterns[fold.train], size, patterns.shape[1])
            labels = batch.labels[labelings][:, fold.train]
            shifts = rebalancer.shifts(
                labels, factors[labelings, number], own[..., :-1], own[..., -1]
            )
            scores[outputs, end - len(fold.test) : end] += shifts.reshape(-1, 1)
