"""Logistic regression with an L2 penalty."""

import numpy as np
from pydantic import PositiveFloat

from bidsdecode import Floats, Ints, SetBatch
from bidsdecode_plugins.decoders.base import LinearDecoder, Solver, balanced_weights
from bidsdecode_plugins.decoders.rebalance import Rebalancer
from bidsdecode_plugins.decoders.spheres.weighted import WeightedFit, sphere_scores
from bidsdecode_plugins.kernels.grouping import indicators

_MEMORY = 8
_MOST_STEPS = 1000
_TOLERANCE = 1e-10


class Logistic(LinearDecoder):
    """The optimum of scikit-learn's ``LogisticRegression(C, class_weight="balanced")``.

    With unequal classes, the intercepts are corrected by ``Rebalancer``.

    C: the inverse of the L2 penalty; a smaller one regularises more.
    """

    fast_paths = ("batch", "batch_sets", "shared_folds")

    def __init__(self, C: PositiveFloat = 1.0) -> None:
        self.C = C

    def _solver(self, A: Floats, n_classes: int, n_features: int) -> Solver:
        fit = self._weighted(A, n_classes)

        def solve(labels: Ints) -> tuple[Floats, Floats]:
            return fit(labels, np.array([balanced_weights(y, n_classes) for y in labels]))

        return Rebalancer(A, n_classes, n_features).wrap(solve)

    def batch_sets(self, batch: SetBatch) -> Floats | None:
        return sphere_scores(batch, self._weighted)

    def _weighted(self, A: Floats, n_classes: int) -> WeightedFit:
        centre = A.mean(axis=0)
        A = A - centre
        values, vectors = np.linalg.eigh(A.T @ A)
        # Along principal axes, scaled by their rough curvature, few steps are needed.
        # Two classes share one weight vector in scikit-learn, which halves the penalty of each.
        penalty = np.append(np.full(len(values), (2 if n_classes == 2 else 1) / self.C), 0)
        scale = 1 / np.sqrt(penalty + 0.02 * np.append(np.maximum(values, 0), len(A)))
        design = np.column_stack([A @ vectors, np.ones(len(A))]) * scale

        def solve(labels: Ints, weights: Floats) -> tuple[Floats, Floats]:
            member = indicators(labels, n_classes)
            solution = _minimise(design, member, weights[:, None], penalty * scale**2) * scale
            coefficients = solution[..., :-1] @ vectors.T
            return coefficients, solution[..., -1] - coefficients @ centre

        return solve


def _minimise(design: Floats, member: Floats, weights: Floats, penalty: Floats) -> Floats:
    """L-BFGS on every labeling at once, so that each step is one large matrix product."""

    def outputs(x: Floats) -> Floats:
        return (x.reshape(-1, x.shape[2]) @ design.T).reshape(*x.shape[:2], -1)

    def dot(a: Floats, b: Floats) -> Floats:
        return a.reshape(len(a), 1, -1) @ b.reshape(len(b), -1, 1)

    def loss(x: Floats, z: Floats, rows: Ints) -> tuple[Floats, Floats]:
        z = z - z.max(axis=1, keepdims=True)
        exponentials = np.exp(z)
        total = exponentials.sum(axis=1, keepdims=True)
        each = np.log(total) - (member[rows] * z).sum(axis=1, keepdims=True)
        value = dot(weights[rows], each) + dot(x * penalty, x) / 2
        return value, (exponentials / total - member[rows]) * weights[rows]

    def gradient(x: Floats, errors: Floats) -> Floats:
        return (errors.reshape(-1, len(design)) @ design).reshape(x.shape) + penalty * x

    rows: Ints = np.arange(len(member))
    solution = np.zeros((*member.shape[:2], design.shape[1]))
    x, z = solution.copy(), np.zeros(member.shape)
    value, errors = loss(x, z, rows)
    slope = gradient(x, errors)
    history: list[tuple[Floats, Floats, Floats]] = []
    for _ in range(_MOST_STEPS):
        direction, shares = -slope, []
        for move, change, inverse in reversed(history):
            shares.append(inverse * dot(move, direction))
            direction -= shares[-1] * change
        if history:
            direction /= np.maximum(history[-1][2] * dot(history[-1][1], history[-1][1]), 1e-300)
        for (move, change, inverse), share in zip(history, reversed(shares)):
            direction += (share - inverse * dot(change, direction)) * move
        along, descent, length = outputs(direction), dot(slope, direction), np.ones_like(value)
        for _ in range(50):
            lower, errors = loss(x + length * direction, z + length * along, rows)
            if not (short := lower > value + 1e-4 * length * descent + 1e-13 * value).any():
                break
            length[short] /= 3
        move = length * direction
        x, z, value, earlier = x + move, z + length * along, lower, slope
        slope = gradient(x, errors)
        change = slope - earlier
        history = [
            *history[1 - _MEMORY :],
            (move, change, 1 / np.maximum(dot(move, change), 1e-300)),
        ]
        solution[rows] = x
        going = (-descent > _TOLERANCE * value).ravel()
        if not going.any():
            break
        if not going.all():
            rows, x, z, value, slope = (part[going] for part in (rows, x, z, value, slope))
            history = [(a[going], b[going], c[going]) for a, b, c in history]
    return solution
