"""Each feature's training means and variances, worked out once for all the spheres that hold it."""

from dataclasses import dataclass

import numpy as np

from bidsdecode import Floats, Ints, SetBatch
from bidsdecode_plugins.grouping import training_groups


def tested_rows(batch: SetBatch) -> tuple[Ints, Ints]:
    """The test rows of one fold after another, and where each fold's begin."""
    tests = [fold.test for fold in batch.folds]
    return np.concatenate(tests), np.cumsum([0, *map(len, tests)])


@dataclass(frozen=True)
class Moments:
    """X: the patterns about an origin near them, which changes no score and keeps float32 accurate.

    mean, variance: (folds, features); the variance of a constant feature is infinite.
    counts: (folds, classes of all labelings). offsets: each class's mean less the fold's, as
    (folds, classes of all labelings, features).
    """

    X: Floats
    groups: list[Ints]
    uses: Floats
    mean: Floats
    variance: Floats
    counts: Floats
    offsets: Floats

    @classmethod
    def of(cls, batch: SetBatch) -> "Moments":
        training, groups, uses = training_groups([fold.train for fold in batch.folds], len(batch.X))
        X = batch.X - batch.X[groups[0]].mean(axis=0)
        member = np.concatenate(
            [np.arange(k)[:, None] == y for y, k in zip(batch.labels, batch.n_classes)]
        )
        member, uses = member.astype(X.dtype), uses.astype(X.dtype)
        counts, sizes = training @ member.T, training.sum(axis=1, keepdims=True).astype(X.dtype)
        parts = [X[rows] for rows in groups]
        sums = np.array([member[:, rows] @ part for rows, part in zip(groups, parts)])
        sums = (uses @ sums.reshape(len(groups), -1)).reshape(len(uses), len(member), -1)
        squares = uses @ np.array([np.einsum("ij,ij->j", part, part) for part in parts]) / sizes
        mean = sums[:, : batch.n_classes[0]].sum(axis=1) / sizes
        variance = squares - mean**2
        variance[variance <= 100 * np.finfo(X.dtype).eps * squares] = np.inf
        offsets = (sums - counts[..., None] * mean[:, None]) / np.maximum(counts, 1)[..., None]
        return cls(X, groups, uses, mean, variance, counts, offsets)
