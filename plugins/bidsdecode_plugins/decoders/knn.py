"""Nearest neighbours by Euclidean distance."""

import numpy as np
from pydantic import PositiveInt

from bidsdecode import Floats, Ints, Scorer
from bidsdecode_plugins.decoders.base import Decoder, indicators
from bidsdecode_plugins.decoders.basis import Gram


class KNN(Decoder):
    """Each of the ``k`` nearest votes with a weight inverse to the size of its class."""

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
        gram = Gram(X)

        def score(
            train: Ints, test: Ints, labels: Ints, n_classes: int, weigh: bool
        ) -> tuple[Floats, None]:
            return self._votes(gram, train, test, labels, n_classes), None

        return score

    def _votes(self, gram: Gram, train: Ints, test: Ints, labels: Ints, n_classes: int) -> Floats:
        products = gram.products[0]
        distances = products[test].take(train, axis=1)
        np.subtract(products.diagonal()[train] / 2, distances, out=distances)
        nearest = np.empty((len(test), min(self.k, len(train))), np.intp)
        # A few passes are far quicker than a sort, and give a tie to the first trial.
        for column in nearest.T:
            column[:] = distances.argmin(axis=1)
            distances[np.arange(len(test)), column] = np.inf
        counts = indicators(labels, n_classes, bool).sum(axis=2)
        votes = (labels[:, nearest, None] == np.arange(n_classes)).sum(axis=2) / counts[:, None]
        return votes / votes.sum(axis=2, keepdims=True)
