"""Gaussian naive Bayes with each feature's variance pooled over classes."""

from collections.abc import Iterator

import numpy as np

from bidsdecode import Floats, Ints, Scorer, SetBatch
from bidsdecode_plugins.decoders.base import LinearDecoder, Solver, class_means
from bidsdecode_plugins.decoders.basis import Basis, Gram, Scaled

#: As a share of a feature's total variance.
LEAST_VARIANCE = 1e-5
_FEATURES_AT_ONCE = 512


class GNB(LinearDecoder):
    """Scores are log-likelihoods, up to a term that is the same for every class."""

    def _bases(
        self, gram: Gram, train: Ints, test: Ints, labels: Ints, n_classes: int
    ) -> Iterator[tuple[Ints, Basis]]:
        yield np.arange(len(labels)), Scaled.zscored(gram.X, train, test).basis()

    def _solver(self, A: Floats, n_classes: int, n_features: int) -> Solver:
        def solve(labels: Ints) -> tuple[Floats, Floats]:
            means, counts = class_means(A, labels, n_classes)
            squares = means * means
            variance = 1 - (counts[:, None] / len(A)) @ squares
            precision = 1 / np.maximum(variance, LEAST_VARIANCE, out=variance)
            means *= precision
            return means, -(squares @ precision.swapaxes(1, 2))[..., 0] / 2

        return solve

    def batch(self, X: Floats) -> Scorer:
        """Scores add up over features, so they are taken in blocks that stay in the cache."""
        starts = range(0, X.shape[1], _FEATURES_AT_ONCE)
        blocks = [LinearDecoder.batch(self, X[:, at : at + _FEATURES_AT_ONCE]) for at in starts]

        def score(
            train: Ints, test: Ints, labels: Ints, n_classes: int, weigh: bool
        ) -> tuple[Floats, Floats | None]:
            scores, weights = np.zeros((len(labels), len(test), n_classes)), []
            for block in blocks:
                own, first = block(train, test, labels, n_classes, weigh)
                scores += own
                weights += [] if first is None else [first]
            return scores, np.hstack(weights) if weigh else None

        return score

    def batch_sets(self, batch: SetBatch) -> Floats:
        from bidsdecode_plugins.spheres.gnb import sphere_scores

        return sphere_scores(batch, LEAST_VARIANCE)
