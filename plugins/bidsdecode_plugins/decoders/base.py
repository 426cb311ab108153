"""What the decoders share: scikit-learn's conventions, and one solver for ``fit`` and ``batch``."""

from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from bidsdecode import Floats, Ints, Scorer
from bidsdecode_plugins.decoders.basis import Basis, Gram
from bidsdecode_plugins.decoders.unequal import noise_factors
from bidsdecode_plugins.kernels.grouping import indicators

#: From labels (labelings, trials) and their ``noise_factors`` to weights (labelings, classes,
#: dimensions) and intercepts.
Solver = Callable[[Ints, Floats], tuple[Floats, Floats]]
_VALUES_AT_ONCE = 2**20


class Decoder(ClassifierMixin, BaseEstimator):
    """A classifier that gives each class a score."""

    def _learn(self, X: Floats, y: Ints, n_classes: int) -> None:
        raise NotImplementedError

    def _scores(self, X: Floats) -> Floats:
        raise NotImplementedError

    def fit(self, X: Any, y: Any) -> Self:
        X, y = self._validated(X, y)
        self._learn(X, y, len(self.classes_))
        return self

    def _validated(self, X: Any, y: Any) -> tuple[Floats, Ints]:
        """The patterns and their class numbers. It sets ``classes_``."""
        X, y = validate_data(self, X, y, dtype=[np.float64, np.float32])
        check_classification_targets(y)
        self.classes_, y = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("The training trials hold one class; two are needed.")
        return X, y

    def class_scores(self, X: Any) -> Floats:
        """(trials, classes), higher is likelier."""
        check_is_fitted(self)
        return self._scores(validate_data(self, X, reset=False, dtype=[np.float64, np.float32]))

    def decision_function(self, X: Any) -> Floats:
        scores = self.class_scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict(self, X: Any) -> Any:
        best = self.class_scores(X).argmax(axis=1)
        return self.classes_[best]


class LinearDecoder(Decoder):
    """Subclasses give ``_solver``, and may change the ``_bases`` in which it works."""

    #: Whether the bases come from the inner products of the patterns as they are.
    _uses_products = True

    def _solver(self, A: Floats, n_classes: int, n_features: int) -> Solver:
        """A: the training patterns in the basis, (trials, dimensions)."""
        raise NotImplementedError

    def _bases(
        self, gram: Gram, train: Ints, test: Ints, labels: Ints, n_classes: int
    ) -> Iterator[tuple[Ints, Basis]]:
        """Each basis, with the labelings that use it."""
        yield np.arange(len(labels)), gram.basis(train, test)

    def _finish(self, raw: Floats, n_classes: int) -> Floats:
        """Class scores from the linear outputs, (..., outputs)."""
        return raw

    def _class_weights(self, weights: Floats, n_classes: int) -> Floats:
        """A row for each class, from a row for each linear output."""
        return weights

    def _learn(self, X: Floats, y: Ints, n_classes: int) -> None:
        _, basis = next(self._bases(Gram(X), np.arange(len(X)), np.arange(0), y[None], n_classes))
        factors = noise_factors(X, np.arange(len(X)), y[None], n_classes)
        weights, intercepts = self._solver(basis.train, n_classes, X.shape[1])(y[None], factors)
        self.weights_, shift = basis.back(weights[0])
        self.intercepts_ = intercepts[0] + shift

    @property
    def coef_(self) -> Floats:
        """(classes, features), or one row for two classes, as in scikit-learn."""
        weights = self._class_weights(self.weights_, len(self.classes_))
        return weights[1:] - weights[:1] if len(weights) == 2 else weights

    def _scores(self, X: Floats) -> Floats:
        return self._finish(X @ self.weights_.T + self.intercepts_, len(self.classes_))

    def batch(self, X: Floats) -> Scorer:
        return LinearScorer(self, X)


class LinearScorer:
    """Fits a linear decoder under many labelings of one fold, in bases that they share."""

    def __init__(self, decoder: LinearDecoder, X: Floats) -> None:
        self.decoder, self.X = decoder, X
        self.gram = Gram.for_all_folds(X) if decoder._uses_products else Gram(X)

    def __call__(
        self, train: Ints, test: Ints, labels: Ints, n_classes: int, weigh: bool
    ) -> tuple[Floats, Floats | None]:
        factors = noise_factors(self.X, train, labels, n_classes)
        return self.score(train, test, labels, factors, n_classes, weigh)

    def score(
        self, train: Ints, test: Ints, labels: Ints, factors: Floats, n_classes: int, weigh: bool
    ) -> tuple[Floats, Floats | None]:
        decoder = self.decoder
        scores, first = np.empty((len(labels), len(test), n_classes)), None
        for rows, basis in decoder._bases(self.gram, train, test, labels, n_classes):
            solve = decoder._solver(basis.train, n_classes, self.X.shape[1])
            for part in portions(rows, n_classes * max(basis.train.shape)):
                weights, intercepts = solve(labels[part], factors[part])
                raw = weights.reshape(-1, weights.shape[2]) @ basis.test.T
                raw = raw.reshape(*intercepts.shape, -1) + intercepts[..., None]
                scores[part] = decoder._finish(raw.swapaxes(1, 2), n_classes)
                if weigh and part[0] == 0:
                    first = decoder._class_weights(basis.back(weights[0])[0], n_classes)
        return scores, first


def portions(rows: Ints, values_each: int) -> list[Ints]:
    """Split labelings into parts whose arrays stay small."""
    step = max(8, _VALUES_AT_ONCE // values_each)
    return [rows[start : start + step] for start in range(0, len(rows), step)]


def class_means(A: Floats, labels: Ints, n_classes: int) -> tuple[Floats, Floats]:
    """The means, (labelings, classes, dimensions), and the counts, (labelings, classes)."""
    member = indicators(labels, n_classes, A.dtype).reshape(-1, len(A))
    counts = (member @ np.ones(len(A), A.dtype)).reshape(-1, n_classes)
    means = (member @ A).reshape(*counts.shape, -1)
    means /= counts[..., None]
    return means, counts


def balanced_weights(y: Ints, n_classes: int) -> Floats:
    """Weights of trials that give each class the same total, and average 1."""
    return (len(y) / (n_classes * np.bincount(y, minlength=n_classes)))[y]
