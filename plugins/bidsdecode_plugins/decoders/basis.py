"""Coordinates in which to fit a linear model.

A model with an L2 penalty lies in the span of the training patterns. When features outnumber
trials it is therefore fitted in an orthonormal basis of that span, which follows from the
trials × trials Gram matrix alone.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise

import numpy as np
from scipy.linalg import lapack, solve_triangular

from bidsdecode import Floats, Ints, in_threads

_ROWS_PER_TILE = 512
_COLUMNS_PER_BLOCK = 512


@dataclass(frozen=True)
class Basis:
    """train, test: (trials, dimensions).

    back: from weights in the basis to weights of the features, and what they add to intercepts.
    """

    train: Floats
    test: Floats
    back: Callable[[Floats], tuple[Floats, Floats | float]]


class Gram:
    """Inner products of all patterns. Each involves two trials only, so folds can share them."""

    def __init__(self, X: Floats) -> None:
        self.X = X

    @classmethod
    def for_all_folds(cls, X: Floats) -> "Gram":
        """Wide patterns are multiplied now, so that forked workers need not each do it."""
        gram = cls(X)
        if X.shape[1] > len(X):
            _ = gram.products
        return gram

    @cached_property
    def _centred(self) -> tuple[Floats, Floats]:
        """Products of values near zero stay accurate in float32. The centre is added back."""
        centre = self.X[:16].mean(axis=0)
        if centre @ centre < 4 * ((self.X[:16] - centre) ** 2).sum(axis=1).mean():
            return self.X, np.zeros(len(centre))
        return self.X - centre, centre.astype(float)

    @cached_property
    def products(self) -> tuple[Floats, float]:
        """The matrix, (trials, trials), and the size of its rounding errors."""
        X, centre = self._centred
        products = _inner_products(X)
        noise = _noise(products, X.dtype) + 1e-13 * float(centre @ centre)
        if centre.any():
            along = np.einsum("ij,j->i", X, centre)
            products += along + along[:, None] + centre @ centre
        return products, noise

    def basis(self, train: Ints, test: Ints) -> Basis:
        """The patterns as they are, rotated into their span if that is smaller."""
        X = self.X
        if X.shape[1] <= len(train):
            return Basis(X[train].astype(float), X[test].astype(float), lambda w: (w, 0.0))
        products, noise = self.products
        A, T, to_trials = _span(
            products[np.ix_(train, train)], products[np.ix_(test, train)], noise
        )

        def back(weights: Floats) -> tuple[Floats, float]:
            mix = np.zeros((len(weights), len(X)))
            mix[:, train] = to_trials(weights)
            centred, centre = self._centred
            return _product(mix, centred) + np.outer(mix.sum(axis=1), centre), 0.0

        return Basis(A, T, back)


@dataclass(frozen=True)
class Scaled:
    """Training and test patterns, as (X − mean) / spread."""

    train: Floats
    test: Floats
    mean: Floats
    spread: Floats

    @classmethod
    def zscored(cls, X: Floats, train: Ints, test: Ints) -> "Scaled":
        """By the training trials. A feature that is constant in them becomes 0."""
        Z = X[train]
        # Sums of values near zero stay accurate in float32.
        Z -= X[train[0]]
        shift = np.full(len(Z), 1 / len(Z), Z.dtype) @ Z
        Z -= shift
        mean = X[train[0]] + shift
        spread = np.sqrt(np.einsum("ij,ij->j", Z, Z) / len(Z))
        spread[spread <= 10 * np.finfo(Z.dtype).eps * np.abs(mean)] = np.inf
        Z *= 1 / spread
        return cls(Z, (X[test] - mean) / spread, mean, spread)

    def divided(self, factor: Floats) -> "Scaled":
        return Scaled(self.train / factor, self.test / factor, self.mean, self.spread * factor)

    def basis(self) -> Basis:
        return Basis(self.train, self.test, self._unscale)

    def rotated(self) -> Basis:
        """In float64, and in the span of the training patterns if that is smaller."""
        Z = self.train
        if Z.shape[1] <= len(Z):
            return Basis(Z.astype(float), self.test.astype(float), self._unscale)
        products, cross = (Z @ Z.T).astype(float), (self.test @ Z.T).astype(float)
        A, T, to_trials = _span(products, cross, _noise(products, Z.dtype))
        return Basis(A, T, lambda weights: self._unscale(_product(to_trials(weights), Z)))

    def _unscale(self, weights: Floats) -> tuple[Floats, Floats]:
        weights = weights.astype(float) / self.spread
        return weights, -weights @ self.mean


def _inner_products(X: Floats) -> Floats:
    """``X @ X.T`` in float64, from tiles that do not depend on the number of threads."""
    products = np.empty((len(X), len(X)))
    edges = np.linspace(0, len(X), max(2, len(X) // _ROWS_PER_TILE) + 1).astype(int)
    parts = [slice(*ends) for ends in pairwise(edges)]

    def fill(tile: tuple[slice, slice]) -> None:
        products[tile] = X[tile[0]] @ X[tile[1]].T
        if tile[0] != tile[1]:
            products[tile[::-1]] = products[tile].T

    in_threads(fill, [*combinations(parts, 2), *zip(parts, parts)])
    return products


def _noise(products: Floats, dtype: np.dtype) -> float:
    return float(np.finfo(dtype).eps * products.diagonal().max()) * (
        100 if dtype == np.float32 else 1e4
    )


def _span(
    products: Floats, cross: Floats, noise: float
) -> tuple[Floats, Floats, Callable[[Floats], Floats]]:
    """Training and test coordinates by pivoted Cholesky, and the way back to weights of trials."""
    factor, pivots, rank, _ = lapack.dpstrf(products, tol=noise, lower=1)
    if rank == 0:
        zeros = np.zeros((len(products), 1))
        return zeros, np.zeros((len(cross), 1)), lambda weights: weights @ zeros.T
    factor, pivots = np.tril(factor)[:, :rank], pivots - 1
    corner = np.ascontiguousarray(factor[:rank])
    A = np.empty(factor.shape)
    A[pivots] = factor
    T = solve_triangular(corner, cross[:, pivots[:rank]].T, lower=True, check_finite=False).T

    def to_trials(weights: Floats) -> Floats:
        mix = np.zeros((len(weights), len(products)))
        mix[:, pivots[:rank]] = solve_triangular(corner, weights.T, lower=True, trans="T").T
        return mix

    return A, T, to_trials


def _product(mix: Floats, X: Floats) -> Floats:
    """``mix @ X`` without a float64 copy of X. For a few rows, narrow blocks take half the time."""
    mix, starts = mix.astype(X.dtype), range(0, X.shape[1], _COLUMNS_PER_BLOCK)
    return np.hstack([mix @ X[:, at : at + _COLUMNS_PER_BLOCK] for at in starts], dtype=float)
