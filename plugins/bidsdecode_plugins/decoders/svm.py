"""Linear support vector machines."""

from itertools import combinations
from typing import Literal

import numpy as np
from pydantic import PositiveFloat
from sklearn import config_context
from sklearn.svm import SVC

from bidsdecode import Floats, Ints, SetBatch
from bidsdecode_plugins.decoders.base import LinearDecoder, Solver, balanced_weights
from bidsdecode_plugins.decoders.rebalance import Rebalancer


class SVM(LinearDecoder):
    """A linear support vector machine.

    C: the cost of a margin error; a smaller one regularises more.
    loss: "squared_hinge" is ``LinearSVC``'s problem, each class against the rest. "hinge" is
        ``SVC(kernel="linear")``'s, a vote between all pairs of classes.

    With unequal classes the weights are still theirs, and ``Rebalancer`` corrects the intercepts.
    """

    fast_paths = ("batch", "batch_sets", "shared_folds")

    def __init__(
        self, C: PositiveFloat = 1.0, loss: Literal["squared_hinge", "hinge"] = "squared_hinge"
    ) -> None:
        self.C = C
        self.loss = loss

    def _solver(self, A: Floats, n_classes: int, n_features: int) -> Solver:
        hinge = _Hinge(A) if self.loss == "hinge" else None

        def solve(labels: Ints) -> tuple[Floats, Floats]:
            costs = self.C * np.array([balanced_weights(y, n_classes) for y in labels])
            if hinge:
                solutions = np.array([hinge(*one, n_classes) for one in zip(labels, costs)])
            else:
                from bidsdecode_plugins.kernels.squared_hinge import one_against_rest

                solutions = one_against_rest(A, labels, costs, n_classes)
            return solutions[..., :-1], solutions[..., -1]

        sides = _sides(n_classes) if hinge else None
        return Rebalancer(A, n_classes, n_features, sides).wrap(solve)

    def batch_sets(self, batch: SetBatch) -> Floats | None:
        from bidsdecode_plugins.decoders.spheres.svm import sphere_scores

        wide = np.diff(batch.sets.indptr).max() > max(300, len(batch.X))
        return None if self.loss == "hinge" or wide else sphere_scores(batch, self.C)

    def _finish(self, raw: Floats, n_classes: int) -> Floats:
        if self.loss != "hinge":
            return raw
        sides = _sides(n_classes)
        if n_classes == 2:
            return raw @ sides / 2
        votes = (raw > 0) @ np.maximum(sides, 0) + (raw <= 0) @ np.maximum(-sides, 0)
        confidence = raw @ sides
        # libsvm gives a tied vote to the first class, so confidence only orders the others.
        first = np.arange(n_classes) == votes.argmax(axis=-1)[..., None]
        return votes + first + confidence / (3 * (np.abs(confidence) + 1))

    def _class_weights(self, weights: Floats, n_classes: int) -> Floats:
        return _sides(n_classes).T @ weights / n_classes if self.loss == "hinge" else weights


def _sides(n_classes: int) -> Floats:
    """(pairs, classes): 1 for the first class of each pair, and -1 for the second."""
    first, second = np.array(list(combinations(range(n_classes), 2))).T
    return np.eye(n_classes)[first] - np.eye(n_classes)[second]


class _Hinge:
    """libsvm on inner products that are computed once."""

    def __init__(self, A: Floats) -> None:
        self.A, self.products = A, A @ A.T

    def __call__(self, y: Ints, costs: Floats, n_classes: int) -> Floats:
        """(pairs, dimensions + 1), positive for the first class; the intercept comes last."""
        with config_context(assume_finite=True, skip_parameter_validation=True):
            machine = SVC(kernel="precomputed").fit(self.products, y, sample_weight=costs)
        classes = y[machine.support_]
        mix = np.zeros((len(machine.intercept_), len(y)))
        for row, (first, second) in zip(mix, combinations(range(n_classes), 2)):
            for own, line in ((first, second - 1), (second, first)):
                row[machine.support_[classes == own]] = machine.dual_coef_[line, classes == own]
        # Scikit-learn flips the signs when there are two classes.
        return np.column_stack([mix @ self.A, machine.intercept_]) * (-1 if n_classes == 2 else 1)
