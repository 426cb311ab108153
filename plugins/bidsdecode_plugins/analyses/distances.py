"""Distances between conditions, for many sets of features at once. Each is (sets, pairs).

Pairs are in the order of ``np.triu_indices``. Squared distances are divided by the number of
features, as rsatoolbox does.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy.linalg import lapack

from bidsdecode import Floats, Fold, Ints, Residuals, group_means, record_choice

Measure = Literal["crossnobis", "correlation", "euclidean"]
Noise = Literal["shrunk", "pooled", "none"]


@dataclass(frozen=True)
class Distances:
    """noise: for crossnobis. "shrunk" estimates the covariance from each fold's training trials,
    which keeps the distance unbiased. "pooled" uses all trials, as rsatoolbox's examples do."""

    y: Ints
    n_classes: int
    folds: list[Fold]
    measure: Measure
    noise: Noise
    #: For each fold, the residual series that add to a "shrunk" covariance.
    residuals: Sequence[Residuals | None] = ()

    @cached_property
    def pairs(self) -> tuple[Ints, ...]:
        return np.triu_indices(self.n_classes, 1)

    def __call__(self, X: Floats, sets: Any) -> Floats:
        """sets: a sparse (sets, features) CSR array."""
        X, sizes = X.astype(float), np.diff(sets.indptr)[:, None]
        if self.measure == "crossnobis":
            return self._crossnobis(X, sets) / sizes
        means = group_means(X, self.y, self.n_classes)
        products = _summed_products(means, means, sets)
        if self.measure == "euclidean":
            return self._contrasts(products) / sizes
        sums = sets @ means.T
        products -= sums[:, :, None] * (sums / sizes)[:, None]
        lengths = np.sqrt(np.maximum(np.einsum("skk->sk", products), 1e-300))
        i, j = self.pairs
        return 1 - products[:, i, j] / (lengths[:, i] * lengths[:, j])

    def _contrasts(self, products: Floats) -> Floats:
        i, j = self.pairs
        return products[..., i, i] + products[..., j, j] - products[..., i, j] - products[..., j, i]

    def _means(self, X: Floats, rows: Ints) -> Floats:
        groups = np.full(len(X), -1)
        groups[rows] = self.y[rows]
        return group_means(X, groups, self.n_classes)

    def _crossnobis(self, X: Floats, sets: Any) -> Floats:
        """The mean over folds of the training difference times the test difference."""
        trained, tested = (
            np.array([self._means(X, getattr(f, part)) for f in self.folds])
            for part in ("train", "test")
        )
        shown = np.array(
            [np.isin(np.arange(self.n_classes), self.y[fold.test]) for fold in self.folds]
        )
        both = (shown[:, self.pairs[0]] & shown[:, self.pairs[1]]).astype(float)
        with np.errstate(invalid="ignore"):
            weights = both / both.sum(axis=0)
        if self.noise == "none":
            each = (self._contrasts(_summed_products(a, b, sets)) for a, b in zip(trained, tested))
            return np.sum([own * weight for own, weight in zip(each, weights)], axis=0)
        everyone = np.flatnonzero(self.y >= 0)
        sources = [(fold.train, means) for fold, means in zip(self.folds, trained)]
        sources = [(everyone, self._means(X, everyone))] if self.noise == "pooled" else sources
        scaled = [
            _standardised(X[rows] - means[self.y[rows]], self.n_classes) for rows, means in sources
        ]
        for number, series in enumerate(self.residuals if self.noise == "shrunk" else ()):
            if series is not None and series.are_affordable:
                record_choice("the noise's covariance", "also from the training runs' residuals")
                own, spread = scaled[number]
                scaled[number] = np.hstack([own, _standardised(series.values(), 0)[0]]), spread
        scale = np.array([one[1] for one in scaled])[:, None]
        trained, tested = (
            (part * scale).reshape(len(scaled), -1, X.shape[1]) for part in (trained, tested)
        )
        distances = np.empty((sets.shape[0], len(self.pairs[0])))
        shape = (len(self.folds), self.n_classes, -1)
        for row, own in zip(distances, np.split(sets.indices, sets.indptr[1:-1])):
            whitened = [
                _whiten(z[own], means[:, own], self.n_classes)
                for (z, _), means in zip(scaled, trained)
            ]
            products = np.reshape(whitened, shape) @ tested[..., own].reshape(shape).swapaxes(1, 2)
            row[:] = (self._contrasts(products) * weights).sum(axis=0)
        return distances


def _summed_products(first: Floats, second: Floats, sets: Any) -> Floats:
    """(sets, classes, classes). Each feature's products serve every set that holds it."""
    if sets.shape[0] == 1:
        return (first[:, sets.indices] @ second[:, sets.indices].T)[None]
    each = np.einsum("iv,jv->vij", first, second, order="C").reshape(first.shape[1], -1)
    return (sets @ each).reshape(-1, len(first), len(first))


def _standardised(residuals: Floats, n_classes: int) -> tuple[Floats, Floats]:
    """(features, trials) with unit variance, and each feature's 1 / SD."""
    spread = np.sqrt((residuals**2).sum(axis=0) / max(len(residuals) - n_classes, 1))
    scale = 1 / np.where(spread > 1e-10 * spread.max(), spread, np.inf)
    return np.ascontiguousarray((residuals * scale).T), scale


def _whiten(z: Floats, means: Floats, n_classes: int) -> Floats:
    """``means`` times the inverse of the correlations of z, shrunk (Schäfer and Strimmer 2005)."""
    size, count = z.shape
    freedom, squares = max(count - n_classes, 1), z * z
    products = z @ z.T if size <= count else z.T @ z
    between = np.vdot(products, products) - (squares.sum(axis=1) ** 2).sum()
    lengths = squares.sum(axis=0)
    error = (
        count
        / freedom**2
        * ((lengths @ lengths - np.vdot(squares, squares)) * (count - 1) - between)
    )
    shrinkage = min(max(error / between, 1e-6), 1.0) if between > 1e-9 else 1.0
    products *= (1 - shrinkage) / freedom
    products.flat[:: len(products) + 1] += shrinkage
    if size <= count:
        return lapack.dposv(products.T, means.T, overwrite_a=True)[1].T
    inner = lapack.dposv(products.T, (means @ z).T, overwrite_a=True)[1].T
    return (means - (1 - shrinkage) / freedom * inner @ z.T) / shrinkage
