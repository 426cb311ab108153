"""Gaussian naive Bayes with each feature's variance pooled over classes."""

from collections.abc import Iterator

import numpy as np

from bidsdecode import Floats, Ints, Scorer, SetBatch
from bidsdecode_plugins.decoders.base import LinearDecoder, LinearScorer, Solver, class_means
from bidsdecode_plugins.decoders.basis import Basis, Gram, Scaled
from bidsdecode_plugins.decoders.unequal import excess_length, noise_factors

#: As a share of a feature's total variance.
LEAST_VARIANCE = 1e-5
_FEATURES_AT_ONCE = 512


class GNB(LinearDecoder):
    """Gaussian naive Bayes, with each feature's variance pooled over the classes.

    Scores are log-likelihoods, up to a term that is the same for every class.
    """

    fast_paths = ("batch", "batch_sets", "shared_folds")
    _uses_products = False

    def _bases(
        self, gram: Gram, train: Ints, test: Ints, labels: Ints, n_classes: int
    ) -> Iterator[tuple[Ints, Basis]]:
        yield np.arange(len(labels)), Scaled.zscored(gram.X, train, test).basis()

    def _solver(self, A: Floats, n_classes: int, n_features: int) -> Solver:
        def solve(labels: Ints, factors: Floats) -> tuple[Floats, Floats]:
            means, counts = class_means(A, labels, n_classes)
            squares = means * means
            variance = 1 - (counts[:, None] / len(A)) @ squares
            precision = 1 / np.maximum(variance, LEAST_VARIANCE, out=variance)
            means *= precision
            lengths = (squares @ precision.swapaxes(1, 2))[..., 0]
            if factors.any():
                lengths -= factors[:, None] * A.any(axis=0).sum() * excess_length(counts)
            return means, -lengths / 2

        return solve

    def batch(self, X: Floats) -> Scorer:
        """Scores add up over features, so they are taken in blocks that stay in the cache."""
        starts = range(0, X.shape[1], _FEATURES_AT_ONCE)
        blocks = [LinearScorer(self, X[:, at : at + _FEATURES_AT_ONCE]) for at in starts]

        def score(
            train: Ints, test: Ints, labels: Ints, n_classes: int, weigh: bool
        ) -> tuple[Floats, Floats | None]:
            scores, weights = np.zeros((len(labels), len(test), n_classes)), []
            factors = noise_factors(X, train, labels, n_classes)
            for block in blocks:
                own, first = block.score(train, test, labels, factors, n_classes, weigh)
                scores += own
                weights += [] if first is None else [first]
            return scores, np.hstack(weights) if weigh else None

        return score

    def batch_sets(self, batch: SetBatch) -> Floats:
        from bidsdecode_plugins.decoders.spheres.gnb import sphere_scores

        return sphere_scores(batch, LEAST_VARIANCE)
