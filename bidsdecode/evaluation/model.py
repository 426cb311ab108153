"""Selectors and a decoder, fitted together on one fold's training trials."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.utils.validation import has_fit_parameter

from bidsdecode.data.arrays import Floats, Ints
from bidsdecode.data.geometry import Geometry
from bidsdecode.errors import DataError, UsageError

Offers = dict[str, Callable[[], Any]]
#: The score of a class that the decoder was never shown.
UNSEEN = -1e30


@dataclass(frozen=True)
class Model:
    """Unfitted scikit-learn estimators: the selectors, in order, and then the decoder."""

    selectors: tuple[Any, ...]
    decoder: Any

    def for_regression(self) -> "Model":
        """With a regressor: the decoder itself, or the one that it names as its twin."""
        if is_regressor(self.decoder):
            return self
        if not hasattr(self.decoder, "regressor"):
            raise UsageError(
                f"The target is continuous, and {type(self.decoder).__name__} only classifies. "
                "Use --decoder ridge, or --target-type classes."
            )
        return Model(self.selectors, self.decoder.regressor())

    def fit(self, X: Floats, y: Ints, geometry: Geometry | None, offers: Offers) -> "Fitted":
        """Fit on training data alone. An estimator gets the geometry, and any of the ``offers``,
        if its ``fit`` has a parameter of that name."""
        offers = offers | {"geometry": lambda: geometry}
        selectors: list[Any] = []
        features: Ints | None = np.arange(X.shape[1])
        for prototype in self.selectors:
            selector = _fit(prototype, X, y, offers)
            selectors.append(selector)
            if hasattr(selector, "get_support") and features is not None:
                kept = selector.get_support(indices=True)
                if not len(kept):
                    raise DataError(f"{selector!r} kept no feature. Loosen its threshold.")
                features, geometry = features[kept], geometry.take(kept) if geometry else None
            else:
                features = geometry = None
            X = selector.transform(X)
        return Fitted(
            selectors, None if self.decoder is None else _fit(self.decoder, X, y, offers), features
        )


@dataclass(frozen=True)
class Fitted:
    """features: the columns that reach the decoder; None when a selector mixed them."""

    selectors: list[Any]
    decoder: Any
    features: Ints | None

    def scores(self, X: Floats, n_classes: int) -> Floats:
        """(trials, classes), highest for the predicted class; or (trials, 1), a continuous value."""
        for selector in self.selectors:
            X = selector.transform(X)
        if not n_classes:
            return np.asarray(self.decoder.predict(X), dtype=float).reshape(-1, 1)
        predicted = np.asarray(self.decoder.predict(X), dtype=np.intp)
        seen = getattr(self.decoder, "classes_", np.arange(n_classes))
        scores = np.full((len(X), n_classes), UNSEEN)
        if hasattr(self.decoder, "decision_function"):
            scores[:, seen] = _both_classes(np.asarray(self.decoder.decision_function(X)).T).T
        elif hasattr(self.decoder, "predict_proba"):
            scores[:, seen] = self.decoder.predict_proba(X)
        else:
            scores[:, seen] = predicted[:, None] == seen
        return promote(scores, predicted)

    def weights(self, n_classes: int) -> Floats | None:
        """(classes, len(features)) for a linear decoder."""
        coef = getattr(self.decoder, "coef_", None)
        if coef is None or self.features is None:
            return None
        if not n_classes:
            return np.reshape(coef, (1, -1))
        coef = _both_classes(np.squeeze(coef, axis=0) if len(coef) == 1 else np.asarray(coef))
        # With one row for each pair of classes, as libsvm has, rows are not classes.
        pairwise = n_classes > 2 and hasattr(self.decoder, "decision_function_shape")
        return coef if coef.shape == (n_classes, len(self.features)) and not pairwise else None


def promote(scores: Floats, predicted: Ints) -> Floats:
    """Lift the predicted class just above the rest where it is not first, as after a tied vote."""
    rows = np.flatnonzero(scores.argmax(axis=1) != predicted)
    best = scores[rows].max(axis=1)
    scores[rows, predicted[rows]] = best + 1e-5 * np.maximum(np.abs(best), 1)
    return scores


def _both_classes(values: Floats) -> Floats:
    """Expand scikit-learn's one row for two classes into a row for each."""
    return np.stack([-values, values]) / 2 if values.ndim == 1 else values


def _fit(prototype: Any, X: Floats, y: Ints, offered: Offers) -> Any:
    asked = {name: give() for name, give in offered.items() if has_fit_parameter(prototype, name)}
    estimator = clone(prototype)
    estimator.fit(X, y, **asked)
    return estimator
