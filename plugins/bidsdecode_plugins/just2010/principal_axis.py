"""Principal axis factoring with varimax rotation and least-squares scores."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from bidsdecode import Floats, Ints
from bidsdecode.compiled import kernel


@dataclass(frozen=True, eq=False)
class Solution:
    """loadings: (variables, factors), by falling variance, each with a positive sum.

    scores: (items, factors).
    """

    loadings: Floats
    scores: Floats

    def assignment(self, threshold: float) -> tuple[Ints, Floats]:
        """Each variable's factor of highest |loading|, -1 unless above ``threshold``; and that loading."""
        factor = np.abs(self.loadings).argmax(axis=1)
        loading = self.loadings[np.arange(len(factor)), factor]
        return np.where(np.abs(loading) > threshold, factor, -1), loading


def zscored(profiles: Floats) -> Floats:
    """Each column with mean 0 and SD 1; a constant one becomes 0."""
    centred = profiles - profiles.mean(axis=0, dtype=float)
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(centred))
    return centred / np.where(spread > 0, spread, 1)


def correlations(first: Floats, second: Floats) -> Floats:
    """Between each column of the first and each of the second."""
    return zscored(first).T @ zscored(second) / len(first)


def factor(profiles: Floats, count: int, iterations: int = 0, normalize: bool = True) -> Solution:
    """At most ``count`` factors of (items, variables).

    Communalities start at 1, so no inverse is needed and a singular matrix is no obstacle. In each
    of the ``iterations`` they are estimated again; one above 1, a Heywood case, is set to 1.
    normalize: weigh variables equally in the rotation (Kaiser).
    """
    Z = zscored(profiles) / np.sqrt(len(profiles))
    if Z.shape[1] > len(Z) and not iterations:
        values, vectors = _leading(Z @ Z.T, count)
        loadings = Z.T @ vectors
    else:
        matrix = Z.T @ Z
        for _ in range(iterations + 1):
            values, vectors = _leading(matrix, count)
            loadings = vectors * np.sqrt(values)
            np.fill_diagonal(matrix, np.minimum((loadings**2).sum(axis=1), 1))
    lengths = (
        np.maximum(np.linalg.norm(loadings, axis=1, keepdims=True), 1e-12) if normalize else 1.0
    )
    loadings = varimax(np.ascontiguousarray((loadings / lengths).T)).T * lengths
    loadings = loadings[:, np.argsort(-(loadings**2).sum(axis=0), kind="stable")]
    loadings *= np.where(loadings.sum(axis=0) < 0, -1, 1)
    scores = np.linalg.solve(loadings.T @ loadings, (Z @ loadings).T).T * np.sqrt(len(Z))
    return Solution(loadings, scores)


def _leading(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    size = len(matrix)
    values, vectors = eigh(
        matrix, subset_by_index=(max(size - count, 0), size - 1), check_finite=False
    )
    real = np.flatnonzero(values > 1e-9 * max(values[-1], 1e-300))[::-1]
    return values[real], vectors[:, real]


@kernel
def varimax(factors: Floats) -> Floats:
    """Rotate (factors, variables) in place, a pair at a time (Kaiser 1958)."""
    size = factors.shape[1]
    for _ in range(1000):
        largest = 0.0
        for first in range(len(factors)):
            for second in range(first + 1, len(factors)):
                x, y, a, b, c, d = factors[first], factors[second], 0.0, 0.0, 0.0, 0.0
                for i in range(size):
                    u, v = x[i] * x[i] - y[i] * y[i], 2 * x[i] * y[i]
                    a, b, c, d = a + u, b + v, c + u * u - v * v, d + 2 * u * v
                top = d - 2 * a * b / size
                angle = np.arctan2(top, c - (a * a - b * b) / size) / 4 if abs(top) > 1e-12 else 0.0
                cos, sin, largest = np.cos(angle), np.sin(angle), max(largest, abs(angle))
                for i in range(size):
                    x[i], y[i] = cos * x[i] + sin * y[i], cos * y[i] - sin * x[i]
        if largest < 1e-7:
            break
    return factors
