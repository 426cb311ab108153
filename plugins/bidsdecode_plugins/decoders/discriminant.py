"""The shrunk linear discriminant, solved for many labelings of the same patterns."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, eigvalsh, lapack
from scipy.special import betainccinv, expit

from bidsdecode import Floats, Ints
from bidsdecode_plugins.decoders.base import class_means
from bidsdecode_plugins.decoders.unequal import excess_noise

LEAST_SHRINKAGE = 1e-4
LEAST_WITHIN = 1e-3
#: With fewer features, Ledoit-Wolf alone is within a point of the best shrinkage.
LIKELIHOOD_FROM = 200
_MOST_TO_RESCALE = 5000
_MOST_IN_A_SPHERE = 1000
_CANDIDATES = expit(np.linspace(-6, 6, 97))[:, None]
_LABELINGS_WORTH_EIGENVECTORS = 6


def beyond_spheres(shrinkage: str | float) -> int:
    """The fewest features that the searchlight kernel does not take."""
    return LIKELIHOOD_FROM if shrinkage == "auto" else _MOST_IN_A_SPHERE


def clear_share(n_trials: int, n_classes: int, n_features: int) -> float:
    """The share of variance between classes that noise gives no feature in 99 of 100 studies."""
    if n_features > _MOST_TO_RESCALE or n_trials < 2 * n_classes:
        return np.inf
    return float(betainccinv((n_classes - 1) / 2, (n_trials - n_classes) / 2, 0.01 / n_features))


def likeliest_shrinkage(eigenvalues: Floats, n_trials: int, n_features: int) -> float:
    """The shrinkage under which a left-out pattern is likeliest, by generalised cross-validation.

    Ledoit-Wolf fits the largest eigenvalues, and so shrinks too little when noise has a few strong
    shared components. The discriminant divides by the small ones.
    """
    values = eigenvalues[eigenvalues > 1e-7 * eigenvalues.max()]
    if len(values) < 2:
        return 0.0
    # Centring within runs costs degrees of freedom, which the rank reveals.
    freedom = len(values) if len(values) < n_features else n_trials - 1
    values = values * (n_features / values.sum())
    shrunk = (1 - _CANDIDATES) * values + _CANDIDATES
    candidates, fitted = _CANDIDATES[:, 0], (values / shrunk).sum(axis=1)
    left_out = fitted / (1 - (1 - candidates) * fitted / freedom)
    log_volume = np.log(shrunk).sum(axis=1) + (n_features - len(values)) * np.log(candidates)
    return float(candidates[np.argmin(log_volume + n_features * np.log(left_out))])


def noise_length(
    fitted: Floats, shrinkage: Floats, n_trials: int, freedom: int, n_features: Ints | int
) -> Floats:
    """The squared Mahalanobis length of a new trial's noise, by generalised cross-validation.

    fitted: the degrees of freedom that the shrunk covariance spends on the training residuals,
    out of their ``freedom``. Those residuals are shorter than new ones, as it was fitted to them.
    """
    freedom = max(freedom, 1)
    length = fitted / np.maximum((1 - shrinkage) * (freedom - fitted), 1e-9)
    # Near a sphere, ``fitted`` is lost in rounding errors, and this is the limit.
    return n_trials * np.where(shrinkage > 0.999, n_features / freedom, length)


class Discriminant:
    """Solves LDA for many labelings of the centred patterns A, (trials, dimensions).

    Within-class scatter is total scatter less a term of rank K. Only that term depends on the
    labels, so one factorisation of the total serves all labelings, by Woodbury's identity."""

    def __init__(self, A: Floats, n_classes: int, n_features: int, shrinkage: str | float) -> None:
        self.A, self.n_classes, self.n_features = A, n_classes, n_features
        self.shrinkage = shrinkage
        self.total = A.T @ A
        self.lengths = np.einsum("ij,ij->i", A, A)
        self.total_squares = float(np.vdot(self.total, self.total))
        self.eigen: tuple[Floats, Floats] | None = None

    def __call__(self, labels: Ints, factors: Floats) -> tuple[Floats, Floats]:
        weights, intercepts, _ = self.fit(labels, factors)
        return weights, intercepts

    def fit(self, labels: Ints, factors: Floats) -> tuple[Floats, Floats, Floats]:
        """Weights, intercepts, and each labeling's ``noise_length`` times its factor."""
        means, counts = class_means(self.A, labels, self.n_classes)
        overlap = means @ means.swapaxes(1, 2)
        shrinkage, variance = self._shrinkage(labels, means, counts, overlap)
        if not self.eigen and len(labels) >= _LABELINGS_WORTH_EIGENVECTORS:
            values, vectors = np.linalg.eigh(self.total)
            self.eigen = np.maximum(values, 0), vectors
        if self.shrinkage == "auto" and self.n_features >= LIKELIHOOD_FROM:
            values = self.eigen[0] if self.eigen else eigvalsh(self.total, check_finite=False)
            least = likeliest_shrinkage(values, len(self.A), self.n_features)
            shrinkage = np.maximum(shrinkage, least)
        # The covariance is a·(total − Mᵀ N M) + b·I, for class means M and counts N.
        a, b = (1 - shrinkage) / len(self.A), shrinkage * variance
        if self.eigen:
            values, vectors = self.eigen
            spectrum = a[:, None] * values + b[:, None]
            solved = _times(_times(means, vectors) / spectrum[:, None], vectors.T)
            trace = (1 / spectrum).sum(axis=1)
        else:
            each = [self._solve(*one) for one in zip(means, a, b, factors > 0)]
            solved, trace = map(np.array, zip(*each))
        core = (
            np.eye(self.n_classes)
            - (solved @ means.swapaxes(1, 2)) * (a[:, None] * counts)[:, None]
        )
        weights = np.linalg.inv(core) @ solved
        lengths = np.vecdot(weights, means)
        trace = trace + a * np.vecdot(counts, np.vecdot(solved, weights))
        fitted = len(self.total) - b * trace
        noise = noise_length(fitted, shrinkage, len(self.A), self._freedom, self.n_features)
        # Noise cannot explain more than all of the separation between the classes.
        noise = np.minimum(factors * noise, np.vecdot(counts, lengths) / (self.n_classes - 1))
        noise = np.where(factors > 0, noise, 0)
        return weights, (noise[:, None] * excess_noise(counts) - lengths) / 2, noise

    @property
    def _freedom(self) -> int:
        """Of the residuals. Centring within runs costs some, which the rank of wide data reveals."""
        n_trials, rank = self.A.shape
        # The searchlight kernel finds no rank, and must agree wherever it is used.
        wide = self.n_features >= beyond_spheres(self.shrinkage)
        if wide and n_trials / 2 <= rank < min(n_trials, self.n_features):
            return rank + 1 - self.n_classes
        return n_trials - self.n_classes

    def _solve(self, means: Floats, a: float, b: float, traced: bool) -> tuple[Floats, float]:
        """``means`` times the inverse of a·total + b·I, and if ``traced`` that inverse's trace."""
        matrix = a * self.total
        matrix.flat[:: len(matrix) + 1] += b
        factor = cho_factor(matrix.T, overwrite_a=True, check_finite=False)
        trace = (np.triu(lapack.dtrtri(factor[0])[0]) ** 2).sum() if traced else 0.0
        return cho_solve(factor, means.T, check_finite=False).T, trace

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
        if isinstance(self.shrinkage, str):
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
