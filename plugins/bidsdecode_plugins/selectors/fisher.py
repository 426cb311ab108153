"""Selection by the Fisher score, which ranks features as the one-way ANOVA F does."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, Self

import numpy as np
from pydantic import PositiveInt

from bidsdecode import Batch, Floats, Ints
from bidsdecode_plugins.decoders.base import indicators
from bidsdecode_plugins.kernels.grouping import training_groups
from bidsdecode_plugins.selectors.base import Selector, best
from bidsdecode_plugins.selectors.how_many import SMALL_REGION, how_many

_FEATURES_AT_ONCE = 1024
_SCORES_AT_ONCE = 2**23


class Fisher(Selector):
    """k: how many features to keep. "auto" decides from the training trials' scores."""

    fast_paths = ("select_batch", "shared_folds")

    def __init__(self, k: Literal["auto"] | PositiveInt = "auto") -> None:
        self.k = k

    def fit(self, X: Any, y: Any, continuous: bool = False) -> Self:
        X, numbers = self._validated(X, y)
        y, n_classes = (np.asarray(y, float), 0) if continuous else (numbers, numbers.max() + 1)
        share = next(explained_shares(X, y[None], n_classes, [np.arange(len(y))]))[0]
        # A slope has one degree of freedom, as two classes do.
        n_classes = n_classes or 2
        with np.errstate(divide="ignore"):
            self.scores_ = share / (1 - share) * (len(y) - n_classes) / max(n_classes - 1, 1)
        self.kept_ = self._keep(share, len(y), n_classes)
        return self

    def select_batch(self, batch: Batch) -> list[list[Ints | None]]:
        if batch.X.shape[1] <= (SMALL_REGION if self.k == "auto" else self.k):
            return [[None] * len(batch.folds) for _ in batch.labels]
        trains = [fold.train for fold in batch.folds]
        return [
            [
                self._keep(share, len(train), batch.n_classes or 2)
                for share, train in zip(shares, trains)
            ]
            for shares in explained_shares(batch.X, batch.labels, batch.n_classes, trains)
        ]

    def _keep(self, share: Floats, n_trials: int, n_classes: int) -> Ints | None:
        return best(share, how_many(share, n_trials, n_classes) if self.k == "auto" else self.k)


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
