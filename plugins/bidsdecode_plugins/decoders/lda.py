"""Linear discriminant analysis with one pooled, shrunk covariance."""

from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from scipy.linalg import cho_factor, cho_solve, eigh

from bidsdecode import Floats, Ints
from bidsdecode_plugins.decoders.base import LinearDecoder, Solver, class_means
from bidsdecode_plugins.decoders.basis import Basis, Gram, standardized

LEAST_SHRINKAGE = 1e-4
_LABELINGS_WORTH_EIGENVECTORS = 6


class LDA(LinearDecoder):
    """Features are z-scored, and their covariance within classes is shrunk towards a sphere.

    shrinkage: from 0 to 1, or "auto" for the estimate of Ledoit and Wolf (2004).
    """

    def __init__(
        self, shrinkage: Literal["auto"] | Annotated[float, Field(ge=0, le=1)] = "auto"
    ) -> None:
        self.shrinkage = shrinkage

    def _basis(self, gram: Gram, train: Ints, test: Ints) -> Basis:
        return standardized(gram.X, train, test, rotate=True)

    def _solver(self, A: Floats, n_classes: int, n_features: int) -> Solver:
        return _Solver(A, n_classes, n_features, self.shrinkage)


class _Solver:
    """Within-class scatter is total scatter less a term of rank K. Only that term depends on the
    labels, so one factorisation of the total serves all labelings, by Woodbury's identity."""

    def __init__(self, A: Floats, n_classes: int, n_features: int, shrinkage: str | float) -> None:
        self.A, self.n_classes, self.n_features = A, n_classes, n_features
        self.shrinkage = shrinkage
        self.total = A.T @ A
        self.lengths = np.einsum("ij,ij->i", A, A)
        self.total_squares = float(np.vdot(self.total, self.total))

    @cached_property
    def eigen(self) -> tuple[Floats, Floats]:
        values, vectors = eigh(self.total, driver="evd", check_finite=False)
        return np.maximum(values, 0), vectors

    def __call__(self, labels: Ints) -> tuple[Floats, Floats]:
        means, counts = class_means(self.A, labels, self.n_classes)
        overlap = means @ means.swapaxes(1, 2)
        shrinkage, variance = self._shrinkage(labels, means, counts, overlap)
        # The covariance is a·(total − Mᵀ N M) + b·I, for class means M and counts N.
        a, b = (1 - shrinkage) / len(self.A), shrinkage * variance
        if len(labels) >= _LABELINGS_WORTH_EIGENVECTORS:
            values, vectors = self.eigen
            scaled = _times(means, vectors) / (a[:, None] * values + b[:, None])[:, None]
            solved = _times(scaled, vectors.T)
        else:
            solved = np.array([self._solve(*one) for one in zip(means, a, b)])
        core = np.eye(self.n_classes) - (solved @ means.swapaxes(1, 2)) * (a[:, None] * counts)[:, None]
        weights = np.linalg.inv(core) @ solved
        return weights, -np.einsum("lkd,lkd->lk", weights, means) / 2

    def _solve(self, means: Floats, a: float, b: float) -> Floats:
        matrix = a * self.total
        matrix.flat[:: len(matrix) + 1] += b
        factor = cho_factor(matrix.T, overwrite_a=True, check_finite=False)
        return cho_solve(factor, means.T, check_finite=False).T

    def _shrinkage(
        self, labels: Ints, means: Floats, counts: Floats, overlap: Floats
    ) -> tuple[Floats, Floats]:
        """Each labeling's shrinkage, and the mean variance within classes."""
        n, p = len(self.A), self.n_features
        along = _times(means, self.A.T)
        own = np.take_along_axis(along, labels[:, None].astype(np.intp), axis=1)[:, 0]
        sizes = np.take_along_axis(np.einsum("lkk->lk", overlap), labels.astype(np.intp), axis=1)
        residuals = self.lengths - 2 * own + sizes
        variance = residuals.sum(axis=1) / (n * p)
        # With one trial in each class there is no variance within them, and distance decides.
        degenerate = variance <= 1e-6 * self.lengths.sum() / (n * p)
        if self.shrinkage == "auto":
            squares = (
                self.total_squares
                - 2 * np.einsum("lk,lkn,lkn->l", counts, along, along)
                + np.einsum("lk,lj,lkj->l", counts, counts, overlap**2)
            ) / n**2
            error = ((residuals**2).sum(axis=1) / n - squares) / n
            shrinkage = error / np.maximum(squares - p * variance**2, 1e-300)
        else:
            shrinkage = np.full(len(labels), self.shrinkage)
        shrinkage = np.clip(shrinkage, LEAST_SHRINKAGE, 1)
        return np.where(degenerate, 1, shrinkage), np.where(degenerate, 1, variance)


def _times(stack: Floats, matrix: Floats) -> Floats:
    """``stack @ matrix`` as one product, which is much faster than one for each labeling."""
    return (stack.reshape(-1, stack.shape[2]) @ matrix).reshape(*stack.shape[:2], -1)
