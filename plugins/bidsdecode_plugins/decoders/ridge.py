"""Ridge regression on class indicators."""

from functools import cache
from typing import Literal

import numpy as np
from pydantic import PositiveFloat
from scipy.linalg import solve as solve_system

from bidsdecode import Floats, Ints
from bidsdecode_plugins.decoders.base import LinearDecoder, Solver, balanced_weights
from bidsdecode_plugins.decoders.rebalance import Rebalancer
from bidsdecode_plugins.decoders.regression import RidgeRegression
from bidsdecode_plugins.kernels.grouping import indicators


class Ridge(LinearDecoder):
    """Scikit-learn's ``RidgeClassifier(alpha, class_weight="balanced")``.

    With unequal classes, the intercepts are corrected by ``Rebalancer``.

    alpha: "auto" is 1 for classes, and is tuned on the training trials for a continuous target.
    """

    fast_paths = ("batch",)

    def __init__(self, alpha: Literal["auto"] | PositiveFloat = "auto") -> None:
        self.alpha = alpha

    def regressor(self) -> RidgeRegression:
        return RidgeRegression(self.alpha)

    def _solver(self, A: Floats, n_classes: int, n_features: int) -> Solver:
        alpha = 1.0 if isinstance(self.alpha, str) else self.alpha

        @cache
        def unweighted() -> tuple[Floats, Floats]:
            return ridge_fit(A, np.eye(len(A)), np.ones(len(A)), alpha)

        def solve(labels: Ints) -> tuple[Floats, Floats]:
            # With two classes it is the difference of their scores that is fitted to ±1.
            targets = (indicators(labels, n_classes) - 0.5) * (1 if n_classes == 2 else 2)
            if len(labels) > 1 and np.ptp(targets.sum(axis=2)) == 0:
                weights, intercepts = unweighted()
                flat = targets.reshape(-1, len(A)) @ weights
                return flat.reshape(len(labels), n_classes, -1), targets @ intercepts
            fits = [
                ridge_fit(A, target, balanced_weights(y, n_classes), alpha)
                for target, y in zip(targets, labels)
            ]
            return np.array([fit[0] for fit in fits]), np.array([fit[1] for fit in fits])

        return Rebalancer(A, n_classes, n_features).wrap(solve)


def ridge_fit(A: Floats, targets: Floats, weights: Floats, alpha: float) -> tuple[Floats, Floats]:
    """Coefficients (outputs, dimensions) and intercepts, for targets (outputs, trials)."""
    share, root = weights / weights.sum(), np.sqrt(weights)
    centre = share @ A
    scaled = (A - centre) * root[:, None]
    matrix = scaled.T @ scaled + alpha * np.eye(A.shape[1])
    right = (targets * root) @ scaled
    coefficients = solve_system(matrix, right.T, assume_a="pos", check_finite=False).T
    return coefficients, targets @ share - coefficients @ centre
