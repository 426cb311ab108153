"""Ranks features by the share of their variance that the labels explain."""

from collections.abc import Iterator, Sequence

import numpy as np

from bidsdecode import Floats, Ints
from bidsdecode_plugins.kernels.grouping import indicators, training_groups

_FEATURES_AT_ONCE = 1024
_SCORES_AT_ONCE = 2**23


def best(scores: Floats, k: int) -> Ints | None:
    """The columns of the ``k`` highest scores, the first among ties; None if that is all."""
    if k >= len(scores):
        return None
    least = np.partition(scores, -k)[-k]
    kept = np.flatnonzero(scores >= least).astype(np.int32)
    if spare := len(kept) - k:
        kept = np.delete(kept, np.flatnonzero(scores[kept] == least)[-spare:])
    return kept


def best_of(scores: Floats, features: Ints, k: int) -> Ints:
    """The ``k`` of these features that score highest."""
    kept = best(scores[features], k)
    return features if kept is None else features[kept]


def explained_shares(
    X: Floats, labels: Ints, n_classes: int, trains: Sequence[Ints]
) -> Iterator[Floats]:
    """For each labeling, (folds, features): the share of variance that lies between classes.

    Trials that train in the same folds, usually those of a run, are summed once for all folds.
    """
    training, groups, uses = training_groups(trains, len(X))
    if not n_classes:
        yield from _squared_correlations(X, labels, training)
        return
    uses, sizes = uses.astype(X.dtype), training.sum(axis=1, keepdims=True)
    step = max(1, min(_SCORES_AT_ONCE // (len(trains) * X.shape[1]), 48 // n_classes))
    firsts = range(0, X.shape[1], _FEATURES_AT_ONCE)
    made = (_Block(X[:, at : at + _FEATURES_AT_ONCE], groups, uses, sizes) for at in firsts)
    # Together the blocks are a copy of X, so they are kept only if they are needed again.
    blocks = list(made) if len(labels) > step else made
    for start in range(0, len(labels), step):
        member = indicators(labels[start : start + step], n_classes, X.dtype)
        counts = (member @ training.T.astype(X.dtype)).transpose(2, 0, 1)
        inverse = (1 / np.maximum(counts, 1))[:, :, None, :]
        parts = [np.ascontiguousarray(member[:, :, rows]).reshape(-1, len(rows)) for rows in groups]
        shares = np.concatenate([block.shares(parts, uses, inverse) for block in blocks], axis=2)
        yield from shares.swapaxes(0, 1)


def _squared_correlations(X: Floats, values: Floats, training: Floats) -> Iterator[Floats]:
    """For each labeling of a continuous target, (folds, features)."""
    X, weights = X - X[training[0].argmax()], training.astype(X.dtype)
    sizes = weights.sum(axis=1, keepdims=True)
    blocks = np.array_split(X, -(-X.shape[1] // _FEATURES_AT_ONCE), axis=1)
    squares = np.hstack([weights @ (block * block) for block in blocks])
    total = squares - (weights @ X) ** 2 / sizes
    total[total <= 100 * np.finfo(X.dtype).eps * squares] = np.inf
    for start in range(0, len(values), 8):
        own = np.where(training, values[start : start + 8, None], 0)
        own = (own - own.sum(axis=2, keepdims=True) / sizes) * training
        own /= np.maximum(np.linalg.norm(own, axis=2, keepdims=True), 1e-300)
        products = (own.reshape(-1, len(X)).astype(X.dtype) @ X).reshape(len(own), *total.shape)
        yield from np.minimum(products**2 / total, 1)


class _Block:
    """Some of the features, with what does not depend on labels worked out."""

    def __init__(self, X: Floats, groups: list[Ints], uses: Floats, sizes: Ints) -> None:
        # Scores do not depend on the origin, and one near the data keeps float32 accurate.
        centre = X[groups[0]].mean(axis=0)
        self.parts = [X[rows] - centre for rows in groups]
        sums = uses @ np.array([part.sum(axis=0, dtype=float) for part in self.parts])
        squares = uses @ np.array([np.einsum("ij,ij->j", p, p) for p in self.parts], dtype=float)
        total = squares - sums**2 / sizes
        self.offset = (sums**2 / sizes).astype(X.dtype)[:, None]
        varies = total > 100 * np.finfo(X.dtype).eps * squares
        self.inverse_total = (varies / np.where(varies, total, 1)).astype(X.dtype)[:, None]

    def shares(self, members: list[Floats], uses: Floats, inverse_counts: Floats) -> Floats:
        """(folds, labelings, features)."""
        sums = np.empty((len(members), len(members[0]), self.parts[0].shape[1]), uses.dtype)
        for member, part, out in zip(members, self.parts, sums):
            np.matmul(member, part, out=out)
        sums = uses @ sums.reshape(len(members), -1)
        sums = np.square(sums, out=sums).reshape(
            *inverse_counts.shape[:2], -1, self.offset.shape[2]
        )
        between = (inverse_counts @ sums)[:, :, 0]
        between -= self.offset
        between *= self.inverse_total
        return np.clip(between, 0, 1, out=between)
