"""The exact optimum of ``LinearSVC``'s default problem, by Newton's method on the active trials.

It minimises ½‖w‖² + Σ cᵢ max(0, 1 − sᵢ w·xᵢ)², where x ends in a 1 for the intercept. Given the
trials inside the margin, that is ridge regression (Keerthi and DeCoste 2005).
"""

from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from bidsdecode import Floats, Ints

_MOST_STEPS = 200


class SquaredHinge:
    """Fits one set of training patterns under any labels."""

    def __init__(self, A: Floats) -> None:
        self.X = np.column_stack([A, np.ones(len(A))])
        self.costs: Floats = np.empty(0)
        self.inverse: Floats = np.empty((0, 0))

    @cached_property
    def products(self) -> Floats:
        return self.X @ self.X.T

    def __call__(self, y: Ints, costs: Floats, n_classes: int) -> Floats:
        """(classes, dimensions + 1), each class against the rest."""
        if self.X.shape[1] > 0.8 * len(y) and not np.array_equal(costs, self.costs):
            self.costs = costs
            self.inverse = _solve(self.products + np.diag(0.5 / costs), np.eye(len(y)))
        if n_classes == 2:
            weights = self._fit(np.where(y == 1, 1.0, -1.0), costs)
            return np.array([-weights, weights]) / 2
        return np.array([self._fit(np.where(y == k, 1.0, -1.0), costs) for k in range(n_classes)])

    def _fit(self, signs: Floats, costs: Floats) -> Floats:
        weights, slack = np.zeros(self.X.shape[1]), np.ones(len(signs))
        for _ in range(_MOST_STEPS):
            active = slack > 0
            goal = self._ridge(active, signs, costs)
            goal_slack = 1 - signs * (self.X @ goal)
            if (np.where(active, -goal_slack, goal_slack) <= 1e-10).all():
                return goal
            step, change = goal - weights, goal_slack - slack
            length = _line_search(float(weights @ step), float(step @ step), slack, change, costs)
            weights, slack = weights + length * step, slack + length * change
        return weights

    def _ridge(self, active: np.ndarray, signs: Floats, costs: Floats) -> Floats:
        """Solve in whichever is smallest: the inactive trials, the active ones, or the features."""
        inside, outside = np.flatnonzero(active), np.flatnonzero(~active)
        if len(self.inverse) and len(outside) < len(inside):
            mix = self.inverse @ signs
            if len(outside):
                rows = self.inverse[outside]
                mix -= _solve(rows[:, outside], mix[outside]) @ rows
            return mix @ self.X
        if not len(inside):
            return np.zeros(self.X.shape[1])
        if len(inside) <= 1.5 * self.X.shape[1]:
            matrix = self.products[inside].take(inside, axis=1)
            matrix.flat[:: len(inside) + 1] += 0.5 / costs[inside]
            mix = np.zeros(len(signs))
            mix[inside] = _solve(matrix, signs[inside])
            return mix @ self.X
        root = np.sqrt(2 * costs[inside])
        scaled = self.X[inside] * root[:, None]
        matrix = scaled.T @ scaled
        matrix.flat[:: len(matrix) + 1] += 1
        return _solve(matrix, (signs[inside] * root) @ scaled)


def _solve(matrix: Floats, right: Floats) -> Floats:
    _, solution, failed = lapack.dposv(matrix.T, right)
    return np.linalg.lstsq(matrix, right)[0] if failed else solution


def _line_search(
    slope: float, curvature: float, slack: Floats, change: Floats, costs: Floats
) -> float:
    """The step that minimises the piecewise quadratic objective along a line."""
    length = 1.0
    for _ in range(50):
        weighted = 2 * costs * change * (slack + length * change > 0)
        better = float(-(slope + weighted @ slack) / (curvature + weighted @ change))
        if abs(better - length) < 1e-9:
            break
        length = better
    return length
