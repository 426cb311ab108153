"""Gaussian naive Bayes with each feature's variance pooled over classes."""

from collections.abc import Iterator

import numpy as np

from bidsdecode import Floats, Ints, SetBatch
from bidsdecode_plugins.decoders.base import LinearDecoder, Solver, class_means
from bidsdecode_plugins.decoders.basis import Basis, Gram, Scaled

#: As a share of a feature's total variance.
LEAST_VARIANCE = 1e-5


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

    def batch_sets(self, batch: SetBatch) -> Floats:
        from bidsdecode_plugins.spheres.gnb import sphere_scores

        return sphere_scores(batch, LEAST_VARIANCE)
