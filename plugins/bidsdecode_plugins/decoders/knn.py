"""Nearest neighbours by Euclidean distance."""

import numpy as np
from pydantic import PositiveInt

from bidsdecode import Floats, Ints, Scorer
from bidsdecode_plugins.decoders.base import Decoder, class_means
from bidsdecode_plugins.decoders.basis import Gram
from bidsdecode_plugins.decoders.unequal import excess_noise, noise_factors
from bidsdecode_plugins.kernels.grouping import indicators


class KNN(Decoder):
    """The vote of the nearest training patterns.

    Each of the ``k`` nearest votes with a weight inverse to the size of its class.
    """

    fast_paths = ("batch",)

    def __init__(self, k: PositiveInt = 5) -> None:
        self.k = k

    def _learn(self, X: Floats, y: Ints, n_classes: int) -> None:
        self.patterns_, self.labels_ = X, y

    def _scores(self, X: Floats) -> Floats:
        known = len(self.patterns_)
        gram, rows = Gram(np.concatenate([self.patterns_, X])), np.arange(known + len(X))
        return self._votes(
            gram, rows[:known], rows[known:], self.labels_[None], len(self.classes_)
        )[0]

    def batch(self, X: Floats) -> Scorer:
        gram = Gram.for_all_folds(X)

        def score(
            train: Ints, test: Ints, labels: Ints, n_classes: int, weigh: bool
        ) -> tuple[Floats, None]:
            return self._votes(gram, train, test, labels, n_classes), None

        return score

    def _votes(self, gram: Gram, train: Ints, test: Ints, labels: Ints, n_classes: int) -> Floats:
        products = gram.products[0]
        distances = products[test].take(train, axis=1)
        np.subtract(products.diagonal()[train] / 2, distances, out=distances)
        counts = indicators(labels, n_classes, bool).sum(axis=2)
        voters = labels[:, self._nearest(distances.copy())]
        factors = noise_factors(gram.X, train, labels, n_classes)
        for row in np.flatnonzero(factors > 1):
            outwards = _pushed_outwards(gram.X[train], labels[row], n_classes, factors[row])
            voters[row] = labels[row, self._nearest(distances - outwards / 2)]
        votes = (voters[..., None] == np.arange(n_classes)).sum(axis=2) / counts[:, None]
        return votes / votes.sum(axis=2, keepdims=True)

    def _nearest(self, distances: Floats) -> Ints:
        """(test trials, k), from distances (test trials, training trials), which it overwrites."""
        nearest = np.empty((len(distances), min(self.k, distances.shape[1])), np.intp)
        # A few passes are far quicker than a sort, and give a tie to the first trial.
        for column in nearest.T:
            column[:] = distances.argmin(axis=1)
            distances[np.arange(len(distances)), column] = np.inf
        return nearest


def _pushed_outwards(X: Floats, y: Ints, n_classes: int, factor: float) -> Floats:
    """(trials,): what selection adds to each training trial's squared distance from a new one.

    It keeps the features in which noise set the classes apart, and a small class moves furthest.
    """
    X = X - X.mean(axis=0, dtype=float)
    (means,), (counts,) = class_means(X, y[None], n_classes)
    between = counts @ np.vecdot(means, means)
    within = (np.vdot(X, X) - between) / len(X)
    noise = min(factor * within, between / (n_classes - 1))
    return max(noise - within, 0) * excess_noise(counts)[y]
