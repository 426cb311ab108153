"""Linear discriminant analysis with one pooled, shrunk covariance."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field
from scipy.linalg import solve_triangular

from bidsdecode import Floats, Ints, Residuals, Scorer, SetBatch, record_choice
from bidsdecode_plugins.decoders.base import (
    LinearDecoder,
    LinearScorer,
    Solver,
    class_means,
    portions,
)
from bidsdecode_plugins.decoders.basis import Basis, Gram, Scaled
from bidsdecode_plugins.decoders.discriminant import (
    LEAST_WITHIN,
    Discriminant,
    beyond_spheres,
    clear_share,
)
from bidsdecode_plugins.decoders.regression import RidgeRegression

#: The rest of the covariance is the patterns' own, which holds what varies from trial to trial.
_SHARE_OF_RESIDUALS = 0.85


class LDA(LinearDecoder):
    """Features are standardised, and their covariance within classes is shrunk towards a sphere.

    They are divided by their SD within classes when any of them clearly differs between classes.
    Otherwise that is nearly their total SD, which is used instead because permutations share it.

    shrinkage: from 0 to 1; "ledoit-wolf" (Ledoit and Wolf 2004); or "auto", which raises that to
        ``likeliest_shrinkage`` when there are many features. Where the estimator left residuals,
        "auto" shrinks towards their covariance instead, for up to 2,000 features.
    """

    fast_paths = ("batch", "batch_sets", "shared_folds")
    _uses_products = False

    def __init__(
        self,
        shrinkage: Literal["auto", "ledoit-wolf"] | Annotated[float, Field(ge=0, le=1)] = "auto",
    ) -> None:
        self.shrinkage = shrinkage

    def fit(self, X: Any, y: Any, residuals: Residuals | None = None) -> Self:
        """X: (trials, features). y: (trials,), classes. residuals: those of the training runs."""
        X, y = self._validated(X, y)
        fitted = self._given(residuals)
        fitted._learn(X, y, len(self.classes_))
        self.weights_, self.intercepts_ = fitted.weights_, fitted.intercepts_
        return self

    def batch(self, X: Floats) -> Scorer:
        def score(
            train: Ints,
            test: Ints,
            labels: Ints,
            n_classes: int,
            weigh: bool,
            residuals: Residuals | None = None,
        ) -> tuple[Floats, Floats | None]:
            return LinearScorer(self._given(residuals), X)(train, test, labels, n_classes, weigh)

        return score

    def _given(self, residuals: Residuals | None) -> LinearDecoder:
        if residuals is None or self.shrinkage != "auto" or not residuals.are_affordable:
            return self
        record_choice(
            "the target of the covariance's shrinkage", "that of the training runs' residuals"
        )
        return _OnResiduals(residuals.cholesky)

    def _bases(
        self, gram: Gram, train: Ints, test: Ints, labels: Ints, n_classes: int
    ) -> Iterator[tuple[Ints, Basis]]:
        scaled = Scaled.zscored(gram.X, train, test)
        Z, shared = scaled.train, np.ones(len(labels), bool)
        clear = clear_share(len(Z), n_classes, Z.shape[1])
        for part in portions(np.arange(len(labels)), n_classes * max(Z.shape)) if clear < 1 else ():
            means, counts = class_means(Z, labels[part], n_classes)
            shares = (counts[:, None] / len(Z) @ means**2)[:, 0]
            for row in np.flatnonzero(shares.max(axis=1) > clear):
                shared[part[row]] = False
                within = np.sqrt(np.maximum(1 - shares[row], LEAST_WITHIN))
                yield part[row : row + 1], scaled.divided(within).rotated()
        if shared.any():
            yield np.flatnonzero(shared), scaled.rotated()

    def _solver(self, A: Floats, n_classes: int, n_features: int) -> Solver:
        return Discriminant(A, n_classes, n_features, self.shrinkage)

    def regressor(self) -> RidgeRegression:
        """A shrunk discriminant is a ridge regression on class indicators."""
        return RidgeRegression()

    def batch_sets(self, batch: SetBatch) -> Floats | None:
        from bidsdecode_plugins.decoders.spheres.lda import sphere_scores

        if np.diff(batch.sets.indptr).max() >= beyond_spheres(self.shrinkage):
            return None
        return sphere_scores(batch, self.shrinkage)


class _OnResiduals(LinearDecoder):
    """LDA on patterns that are whitened by the residuals, which have far more samples than they do.

    cholesky: (features, features), the lower factor of the residuals' covariance.
    """

    _uses_products = False

    def __init__(self, cholesky: Floats) -> None:
        self.cholesky = cholesky

    def _bases(
        self, gram: Gram, train: Ints, test: Ints, labels: Ints, n_classes: int
    ) -> Iterator[tuple[Ints, Basis]]:
        X = gram.X[np.concatenate([train, test])].astype(float)
        mean = X[: len(train)].mean(axis=0)
        white = solve_triangular(self.cholesky, (X - mean).T, lower=True, check_finite=False).T
        basis = Scaled(white[: len(train)], white[len(train) :], 0 * mean, np.ones(1)).rotated()

        def back(weights: Floats) -> tuple[Floats, Floats]:
            whitened = basis.back(weights)[0]
            own = solve_triangular(
                self.cholesky, whitened.T, lower=True, trans="T", check_finite=False
            ).T
            return own, -own @ mean

        yield np.arange(len(labels)), Basis(basis.train, basis.test, back)

    def _solver(self, A: Floats, n_classes: int, n_features: int) -> Solver:
        return Discriminant(A, n_classes, n_features, _SHARE_OF_RESIDUALS)
