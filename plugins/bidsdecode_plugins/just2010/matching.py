"""Predicts two held-out items' images from their features, and matches them to the observed ones.

A linear model's prediction is a weighted sum of the training items' images. The weights need only
the features, and the cosines only inner products of images, so permutations of items are cheap.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bidsdecode import Floats, Ints

_PENALTIES = np.logspace(-2, 3, 11)


class Images:
    """One fold's images, z-scored by its training items. train: (items, features), of which the
    ``pair``'s rows are ignored. test: (held-out items, features). The pair may be a larger set."""

    def __init__(self, train: Floats, test: Floats, pair: Ints, many: bool) -> None:
        Z = train.astype(np.result_type(train, np.float32 if train.shape[1] > 1000 else float))
        Z[pair] = 0
        mean = Z.sum(axis=0) / (len(Z) - len(pair))
        Z -= mean
        Z[pair] = 0
        spread = np.sqrt(np.einsum("ij,ij->j", Z, Z) / (len(Z) - len(pair)))
        spread[spread <= 1e-6 * np.abs(mean)] = np.inf
        Z /= spread
        test = (test - mean) / spread
        self.Z, self.through_gram = Z, many and 2 * Z.shape[1] > len(Z)
        self.towards = Z @ test.T / np.maximum(np.linalg.norm(test, axis=1), 1e-30)

    @cached_property
    def gram(self) -> Floats:
        return (self.Z @ self.Z.T).astype(float)

    def right(self, mixes: Floats) -> Floats:
        """mixes: (labelings, 2, items). 1 where the matched cosines sum to more than the swapped."""
        return verdict(
            self.cosines(mixes.reshape(-1, mixes.shape[2])).reshape(-1, 4) @ [1, -1, -1, 1]
        )

    def cosines(self, flat: Floats) -> Floats:
        """(predictions, held-out items), from each prediction's weights of the items' images."""
        if self.through_gram:
            squares = np.einsum("ij,ij->i", flat @ self.gram, flat)
        else:
            squares = np.square(flat.astype(self.Z.dtype) @ self.Z).sum(axis=1)
        return flat @ self.towards / np.sqrt(np.maximum(squares, 1e-30))[:, None]


def verdict(lead: Floats) -> Floats:
    """1 where the matched cosines lead the swapped ones, and 0.5 for a tie."""
    return np.where(np.abs(lead) < 1e-7, 0.5, lead > 0)


def set_mixes(train: Floats, held: Floats, images: Images, ridge: bool) -> Floats:
    """(held-out items, all items): the regression of ``Regression``, for any held-out set.

    train, held: (items, features). In ``images``, the training items come first.
    """
    mean, count = train.mean(axis=0), len(train)
    vectors, strengths, axes = np.linalg.svd(train - mean, full_matrices=False)
    real = strengths > 1e-8 * strengths[0]
    vectors, strengths, axes, penalty = vectors[:, real], strengths[real], axes[real], 0.0
    if ridge:
        gram, penalties = images.gram[:count, :count], _PENALTIES * train.shape[1]
        fitted = strengths**2 / (strengths**2 + penalties[:, None])
        along = np.einsum("ik,ik->k", vectors, gram @ vectors)
        errors = np.trace(gram) - (1 - (1 - fitted) ** 2) @ along
        penalty = penalties[np.argmin(errors / (count - 1 - fitted.sum(axis=1)) ** 2)]
    mixes = (held - mean) @ axes.T * (strengths / (strengths**2 + penalty)) @ vectors.T
    return np.pad(mixes, ((0, 0), (0, len(held))))


@dataclass(frozen=True)
class Regression:
    """Least squares, or ridge tuned by generalised cross-validation on each fold's training items.

    features: (items, features), standardised.
    """

    features: Floats
    ridge: bool

    @cached_property
    def penalties(self) -> Floats:
        return _PENALTIES * self.features.shape[1] if self.ridge else np.zeros(1)

    @cached_property
    def residuals(self) -> Floats:
        """(penalties, items, items): I − the hat matrix of all items, with a free intercept."""
        count = len(self.features)
        vectors, strengths, _ = np.linalg.svd(
            self.features - self.features.mean(axis=0), full_matrices=False
        )
        real = strengths > 1e-8 * strengths[0]
        vectors, squares = vectors[:, real], strengths[real] ** 2
        return np.array(
            [
                np.eye(count) - 1 / count - vectors * (squares / (squares + p)) @ vectors.T
                for p in self.penalties
            ]
        )

    @cached_property
    def _squared(self) -> Floats:
        return self.residuals @ self.residuals

    def mixes(self, orders: Ints, pair: Ints, images: Images) -> Floats:
        """(labelings, 2, items). Under labeling l, item i has the features of ``orders[l, i]``."""
        cells = orders[:, pair, None] * orders.shape[1] + orders[:, None, :]
        rows = self.residuals.reshape(len(self.penalties), -1)[:, cells]
        # Leaving two items out of a linear smoother is a correction of rank two.
        mixes = -_solve_pairs(rows[..., pair], rows)
        if self.ridge:
            mixes = mixes[
                self._best(orders, pair, images.gram, cells, mixes), np.arange(len(orders))
            ][None]
        mixes[..., pair] = 0
        return mixes[0]

    def _best(self, orders: Ints, pair: Ints, gram: Floats, cells: Ints, mixes: Floats) -> Ints:
        squared = self._squared.reshape(len(self.penalties), -1)
        rows, back = squared[:, cells], np.argsort(orders, axis=1)
        pulled = (mixes.reshape(-1, len(gram)) @ gram).reshape(mixes.shape)
        errors = squared @ gram[back[:, :, None], back[:, None, :]].reshape(len(orders), -1).T
        errors += 2 * np.einsum("alpi,alpi->al", pulled, rows)
        errors += np.einsum("alpq,alpq->al", rows[..., pair], pulled @ mixes.swapaxes(2, 3))
        corner = self.residuals.reshape(len(self.penalties), -1)[:, cells[..., pair]]
        freedom = np.einsum("aii->a", self.residuals)[:, None] - np.einsum(
            "alpp->al", _solve_pairs(corner, rows[..., pair])
        )
        return np.argmin(errors / freedom**2, axis=0)

    def weights(self, images: Floats) -> Floats:
        """(features, voxels), from all items' centred images."""
        fitted = self.residuals @ (images @ images.T)
        errors = (
            np.einsum("aij,aji->a", fitted, self.residuals)
            / np.einsum("aii->a", self.residuals) ** 2
        )
        explained = images - self.residuals[np.argmin(errors)] @ images
        return np.linalg.pinv(self.features - self.features.mean(axis=0)) @ explained


def factor_mixes(profiles: Floats, ratings: Floats, orders: Ints, pair: Ints) -> Floats:
    """Train on factor scores, and take the held-out items' values from ratings.

    profiles: (items without the pair, factors). Ratings are matched to factors, oriented and
    scaled on those items alone. A factor that no rating is left for takes its mean.
    """
    profiles, train = profiles - profiles.mean(axis=0), np.delete(np.arange(len(ratings)), pair)
    held = ratings[orders[:, pair]]
    mean = (ratings.sum(axis=0) - held.sum(axis=1)) / len(train)
    spread = np.sqrt(
        np.maximum(((ratings**2).sum(axis=0) - (held**2).sum(axis=1)) / len(train) - mean**2, 1e-12)
    )
    scale, every = profiles.std(axis=0), np.arange(len(orders))
    r = (profiles / scale).T @ ratings[orders[:, train]] / spread[:, None]
    held, free = (held - mean[:, None]) / spread[:, None], np.abs(r)
    values = np.zeros((len(orders), len(pair), len(scale)))
    for _ in range(min(r.shape[1:])):
        factor, rating = np.divmod(free.reshape(len(orders), -1).argmax(axis=1), r.shape[2])
        values[every, :, factor] = (
            held[every, :, rating] * (np.sign(r[every, factor, rating]) * scale[factor])[:, None]
        )
        free[every, factor, :], free[every, :, rating] = -1, -1
    mixes = np.zeros((len(orders), len(pair), len(ratings)))
    mixes[..., train] = values @ np.linalg.pinv(profiles)
    return mixes


def _solve_pairs(corner: Floats, rows: Floats) -> Floats:
    """Solve a stack of 2 × 2 systems. A pair that alone has some feature makes one singular."""
    a, b, d = (corner[..., i, j, None] for i, j in ((0, 0), (0, 1), (1, 1)))
    a, d, first, second = a + 1e-10, d + 1e-10, rows[..., 0, :], rows[..., 1, :]
    return (
        np.stack([d * first - b * second, a * second - b * first], axis=-2)
        / (a * d - b * b)[..., None]
    )
