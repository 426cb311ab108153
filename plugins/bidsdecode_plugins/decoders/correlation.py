"""The correlation classifier of Haxby et al. (2001)."""

import numpy as np

from bidsdecode import Floats, Ints, Scorer
from bidsdecode_plugins.decoders.base import Decoder, class_means
from bidsdecode_plugins.decoders.basis import Gram
from bidsdecode_plugins.decoders.unequal import noise_factors
from bidsdecode_plugins.kernels.grouping import indicators


class Correlation(Decoder):
    """A class's score is the Pearson correlation of the pattern with the class's mean.

    With unequal classes it also has an offset, which puts the boundaries midway between them.
    """

    fast_paths = ("batch",)

    def _learn(self, X: Floats, y: Ints, n_classes: int) -> None:
        factors = noise_factors(X, np.arange(len(X)), y[None], n_classes)
        X = X - X.mean(axis=1, keepdims=True, dtype=float)
        means, counts = class_means(X, y[None], n_classes)
        self.means_ = _unit(means[0])
        self.offsets_ = _offsets(means @ means.mT, counts, float(np.vdot(X, X)), factors)[0]

    def _scores(self, X: Floats) -> Floats:
        return _unit(X.astype(float)) @ self.means_.T + self.offsets_

    def batch(self, X: Floats) -> Scorer:
        given, wide = X, X.shape[1] > len(X)
        X = X - X.mean(axis=1, keepdims=True, dtype=X.dtype if wide else float)
        gram, lengths = Gram.for_all_folds(X), np.einsum("ij,ij->i", X, X)

        def score(
            train: Ints, test: Ints, labels: Ints, n_classes: int, weigh: bool
        ) -> tuple[Floats, None]:
            member = indicators(labels, n_classes).reshape(-1, len(train))
            if wide:
                along = member @ gram.products[0][train]
                left, right, along = along[:, train], member, along[:, test]
            else:
                left = right = member @ X[train]
                along = left @ X[test].T
            sizes = np.vecdot(left, right)
            scores = along / np.sqrt(np.maximum(np.outer(sizes, lengths[test]), 1e-300))
            if (factors := noise_factors(given, train, labels, n_classes)).any():
                shape = len(labels), n_classes, -1
                counts = member.reshape(shape).sum(axis=2)
                overlap = left.reshape(shape) @ right.reshape(shape).mT
                overlap /= counts[:, None] * counts[..., None]
                scores += _offsets(overlap, counts, lengths[train].sum(), factors).reshape(-1, 1)
            return scores.reshape(len(labels), n_classes, -1).swapaxes(1, 2), None

        return score


def _offsets(overlap: Floats, counts: Floats, squares: float, factors: Floats) -> Floats:
    """(labelings, classes): what to add, so that new trials of any two classes are equally far from
    their boundary.

    overlap: (labelings, classes, classes), products of the class means. squares: the sum of squares
    of all training patterns.
    """
    n_trials, n_classes = counts[0].sum(), counts.shape[1]
    lengths = np.einsum("lkk->lk", overlap)
    explained = np.vecdot(counts, lengths)
    between = explained - np.einsum("lj,ljk,lk->l", counts, overlap, counts) / n_trials
    noise = factors * (squares - explained) / max(n_trials - n_classes, 1)
    noise = np.minimum(noise, between / (n_classes - 1))[:, None, None]
    # A new trial does not share the noise in its own class's mean, as training trials do.
    expected = overlap - noise * (np.eye(n_classes) / counts[:, None] - 1 / n_trials)
    expected /= np.sqrt(np.maximum(lengths * squares / n_trials, 1e-300))[:, None]
    margins = np.einsum("lkk->lk", expected)[..., None] - expected
    return np.where(factors[:, None] > 0, (margins.mT - margins).mean(axis=2) / 2, 0)


def _unit(rows: Floats) -> Floats:
    rows = rows - rows.mean(axis=1, keepdims=True)
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-150)
