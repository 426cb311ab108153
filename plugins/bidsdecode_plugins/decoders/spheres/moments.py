"""Each feature's training means and variances, worked out once for all the spheres that hold it."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bidsdecode import Floats, Ints, SetBatch
from bidsdecode_plugins.kernels.grouping import training_groups


@dataclass(frozen=True)
class Grouped:
    """The trials of a batch, reordered so that those which train in the same folds are together.

    X: (features, trials), about an origin near the patterns, which changes no score and keeps
        float32 accurate. Each group begins at its ``group_starts``; the rest never train.
    uses: (folds, groups), 1 where the fold trains on the group.
    tested: the test trials of one fold after another, each fold's from its ``fold_starts``.
    """

    X: Floats
    labels: Ints
    n_classes: Ints
    group_starts: Ints
    uses: Floats
    tested: Ints
    fold_starts: Ints

    @classmethod
    def of(cls, batch: SetBatch) -> "Grouped":
        training, groups, uses = training_groups([fold.train for fold in batch.folds], len(batch.X))
        by_place = np.argsort([rows[0] for rows in groups])
        groups = [groups[number] for number in by_place]
        order = np.concatenate([*groups, np.flatnonzero(~training.any(axis=0))])
        X = batch.X.T if (np.diff(order) > 0).all() else batch.X.T.take(order, axis=1)
        origin = X[:, : len(groups[0])] @ np.full(len(groups[0]), 1 / len(groups[0]), X.dtype)
        tests = [fold.test for fold in batch.folds]
        return cls(
            np.subtract(X, origin[:, None], order="C"),
            batch.labels.take(order, axis=1).astype(np.int64),
            batch.n_classes,
            np.cumsum([0, *map(len, groups)]),
            uses[:, by_place].astype(X.dtype),
            np.argsort(order)[np.concatenate(tests)],
            np.cumsum([0, *map(len, tests)]),
        )


@dataclass(frozen=True)
class Moments:
    """mean, variance: (folds, features); the variance of a constant feature is infinite.

    counts: (folds, classes of all labelings). offsets: each class's mean less the fold's, as
    (folds, classes of all labelings, features).
    """

    mean: Floats
    variance: Floats
    counts: Floats
    offsets: Floats

    @classmethod
    def of(cls, trials: Grouped) -> "Moments":
        X, uses, first = trials.X, trials.uses, slice(trials.n_classes[0])
        each = [np.arange(k)[:, None] == y for y, k in zip(trials.labels, trials.n_classes)]
        member = np.concatenate(each, dtype=X.dtype)
        parts = [(member[:, a:b], X[:, a:b]) for a, b in pairwise(trials.group_starts)]
        counts = uses @ np.array([own.sum(axis=1) for own, _ in parts])
        sizes = counts[:, first].sum(axis=1, keepdims=True)
        sums = np.array([(part @ own.T).T for own, part in parts])
        sums = (uses @ sums.reshape(len(parts), -1)).reshape(len(uses), len(member), -1)
        squares = uses @ np.array([np.vecdot(part, part) for _, part in parts]) / sizes
        mean = sums[:, first].sum(axis=1) / sizes
        variance = squares - mean**2
        variance[variance <= 100 * np.finfo(X.dtype).eps * squares] = np.inf
        offsets = (sums - counts[..., None] * mean[:, None]) / np.maximum(counts, 1)[..., None]
        return cls(mean, variance, counts, offsets)
