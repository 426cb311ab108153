"""The correlation classifier of Haxby et al. (2001)."""

import numpy as np

from bidsdecode import Floats, Ints, Scorer
from bidsdecode_plugins.decoders.base import Decoder, class_means, indicators
from bidsdecode_plugins.decoders.basis import Gram


class Correlation(Decoder):
    """A class's score is the Pearson correlation of the pattern with the class's mean."""

    def _learn(self, X: Floats, y: Ints, n_classes: int) -> None:
        self.means_ = _unit(class_means(X.astype(float), y[None], n_classes)[0][0])

    def _scores(self, X: Floats) -> Floats:
        return _unit(X.astype(float)) @ self.means_.T

    def batch(self, X: Floats) -> Scorer:
        wide = X.shape[1] > len(X)
        X = X - X.mean(axis=1, keepdims=True, dtype=X.dtype if wide else float)
        gram, lengths = Gram(X), np.einsum("ij,ij->i", X, X)

        def score(
            train: Ints, test: Ints, labels: Ints, n_classes: int, weigh: bool
        ) -> tuple[Floats, None]:
            member = indicators(labels, n_classes).reshape(-1, len(train))
            if wide:
                along = member @ gram.products[0][train]
                sizes, along = np.vecdot(along[:, train], member), along[:, test]
            else:
                sums = member @ X[train]
                sizes, along = np.vecdot(sums, sums), sums @ X[test].T
            scores = along / np.sqrt(np.maximum(np.outer(sizes, lengths[test]), 1e-300))
            return scores.reshape(len(labels), n_classes, -1).swapaxes(1, 2), None

        return score


def _unit(rows: Floats) -> Floats:
    rows = rows - rows.mean(axis=1, keepdims=True)
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-150)
