"""Ridge regression of a continuous target."""

from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from bidsdecode import Floats, Ints, Scorer
from bidsdecode_plugins.decoders.basis import Basis, Gram

#: As multiples of the mean eigenvalue of the training patterns' scatter.
_PENALTIES = np.logspace(-3, 3, 25)


class RidgeRegression(RegressorMixin, BaseEstimator):
    """Scikit-learn's ``Ridge``. alpha="auto" takes the one of highest marginal likelihood, which,
    unlike leaving one trial out, is not misled by patterns that were centred within runs."""

    fast_paths = ("batch",)

    def __init__(self, alpha: Literal["auto"] | float = "auto") -> None:
        self.alpha = alpha

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=[np.float64, np.float32], y_numeric=True)
        basis = Gram(X).basis(np.arange(len(X)), np.arange(0))
        weights, intercepts = self._solve(basis, y[None].astype(float))
        self.coef_, self.intercept_ = basis.back(weights)[0][0], intercepts[0]
        return self

    def predict(self, X: Any) -> Floats:
        check_is_fitted(self)
        return validate_data(self, X, reset=False) @ self.coef_ + self.intercept_

    def batch(self, X: Floats) -> Scorer:
        gram = Gram.for_all_folds(X)

        def score(
            train: Ints, test: Ints, labels: Floats, n_classes: int, weigh: bool
        ) -> tuple[Floats, Floats | None]:
            basis = gram.basis(train, test)
            weights, intercepts = self._solve(basis, labels)
            predicted = weights @ basis.test.T + intercepts[:, None]
            return predicted[..., None], basis.back(weights[:1])[0] if weigh else None

        return score

    def _solve(self, basis: Basis, values: Floats) -> tuple[Floats, Floats]:
        """values: (labelings, trials)."""
        centre, mean = basis.train.mean(axis=0), values.mean(axis=1)
        A, values = basis.train - centre, values - mean[:, None]
        strengths, vectors = np.linalg.eigh(A.T @ A)
        strengths, pulls = np.maximum(strengths, 0), values @ A @ vectors
        alpha = np.full(len(values), self.alpha if not isinstance(self.alpha, str) else 1.0)
        if self.alpha == "auto" and strengths.any():
            candidates = _PENALTIES * strengths.mean()
            left = (values**2).sum(axis=1)[:, None] - pulls**2 @ (
                1 / (strengths[:, None] + candidates)
            )
            cost = (len(A) - 1) * np.log(np.maximum(left, 1e-300)) + np.log1p(
                strengths[:, None] / candidates
            ).sum(axis=0)
            alpha = candidates[cost.argmin(axis=1)]
        weights = pulls / (strengths + alpha[:, None]) @ vectors.T
        return weights, mean - weights @ centre
