"""Selectors and a decoder, fitted together on one fold's training trials."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.pipeline import Pipeline

from bidsdecode.data.arrays import Floats, Ints
from bidsdecode.data.geometry import Geometry
from bidsdecode.errors import DataError, UsageError
from bidsdecode.plugin.contract import traits_of

#: What a ``fit`` or a scorer may ask for by name. Each is made only when it is asked for.
Offers = dict[str, Callable[[], Any]]
#: The score of a class that the decoder was never shown.
UNSEEN = -1e30


@dataclass(frozen=True)
class Model:
    """Unfitted scikit-learn estimators: the selectors, in order, and then the decoder."""

    selectors: tuple[Any, ...]
    decoder: Any

    def for_target(self, continuous: bool) -> "Model":
        """With a decoder that suits the target: the same one, or the regressor that is its twin.

        continuous: whether the target is regressed.
        """
        regresses = isinstance(self.decoder, BaseEstimator) and is_regressor(self.decoder)
        if regresses == continuous:
            return self
        name, twin = type(self.decoder).__name__, traits_of(self.decoder).regressor
        if not continuous:
            raise UsageError(
                f"The target has classes, and {name} is a regressor. Choose a classifier, or "
                "pass --target-type continuous."
            )
        if twin is None:
            raise UsageError(
                f"The target is continuous, and {name} only classifies. Leave out --decoder, "
                "choose one that can regress, or pass --target-type classes."
            )
        return Model(self.selectors, twin())

    def fit(self, X: Floats, y: Ints, geometry: Geometry | None, offers: Offers) -> "Fitted":
        """Fit on training data alone: X, (trials, features), on ``geometry``, and y, (trials,).

        offers: by name, a function that gives each further argument that a ``fit`` may ask for.
        """
        every_residual = offers["residuals"]

        def residuals() -> Any:
            own = None if features is None else every_residual()
            return own and own.take(features)

        offers = offers | {"geometry": lambda: geometry, "residuals": residuals}
        selectors: list[Any] = []
        features: Ints | None = np.arange(X.shape[1])
        for prototype in self.selectors:
            selector = _fit(prototype, X, y, offers)
            offers["others"] = partial(_transformed, offers["others"], selector)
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


def asked_for(function: Callable[..., Any], offers: Offers) -> dict[str, Any]:
    """The offers that ``function`` names among its arguments."""
    names = inspect.signature(function).parameters
    return {name: give() for name, give in offers.items() if name in names}


def _transformed(others: Callable[[], Any], selector: Any) -> Any:
    """The training participants, with the columns that come out of ``selector``."""
    before = others()
    return replace(before, X=selector.transform(before.X), memo={})


def _fit_arguments(estimator: Any, offers: Offers) -> dict[str, Any]:
    if not isinstance(estimator, Pipeline):
        return asked_for(estimator.fit, offers)
    arguments: dict[str, Any] = {}
    for name, step in estimator.steps:
        if step not in (None, "passthrough"):
            own = _fit_arguments(step, offers)
            arguments |= {f"{name}__{key}": value for key, value in own.items()}
            # Later steps have other columns, which only the pipeline knows.
            offers = {key: offers[key] for key in ("trials", "groups", "continuous")}
    return arguments


def _fit(prototype: Any, X: Floats, y: Ints, offers: Offers) -> Any:
    estimator = clone(prototype)
    estimator.fit(X, y, **_fit_arguments(estimator, offers))
    return estimator
