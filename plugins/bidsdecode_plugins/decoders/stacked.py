"""The default decoder: a mix of linear models on few, more and all features."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from bidsdecode import Floats, Residuals, Scorer
from bidsdecode_plugins.decoders.base import Decoder
from bidsdecode_plugins.decoders.lda import LDA
from bidsdecode_plugins.decoders.regression import RidgeRegression
from bidsdecode_plugins.decoders.stacking import Stack


class Stacked(Decoder):
    """Shrinkage LDA on the best 100 features, the best 400 and all of them, mixed.

    The mix is chosen on training runs that are held out in turn. All features alone are used if
    none stands out from noise, or if the trials are too few to choose by. After ``fit``,
    ``chosen_`` has the share of each set of features in the mix.
    """

    fast_paths = ("batch",)

    def fit(self, X: Any, y: Any, groups: Any = None, residuals: Residuals | None = None) -> Self:
        """X: (trials, features). y: (trials,), classes. groups: (trials,), each one's run or
        participant; without them, stretches of consecutive rows are held out."""
        X, y = self._validated(X, y)
        fitted = Stack.fit_once(LDA(), X, y, len(self.classes_), groups, residuals)
        self.weights_, self.intercepts_, self.chosen_ = fitted
        return self

    @property
    def coef_(self) -> Floats:
        """(classes, features), or one row for two classes, as in scikit-learn."""
        return np.diff(self.weights_, axis=0) if len(self.weights_) == 2 else self.weights_

    def _scores(self, X: Floats) -> Floats:
        return X @ self.weights_.T + self.intercepts_

    def batch(self, X: Floats) -> Scorer:
        return Stack(LDA(), X)

    def regressor(self) -> "StackedRegression":
        return StackedRegression()


class StackedRegression(RegressorMixin, BaseEstimator):
    """Ridge regression on the best 100 features, the best 400 and all of them, mixed."""

    fast_paths = ("batch",)

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """X: (trials, features). y: (trials,), values. groups: as for ``Stacked``."""
        X, y = validate_data(self, X, y, dtype=[np.float64, np.float32], y_numeric=True)
        fitted = Stack.fit_once(RidgeRegression(), X, y.astype(float), 0, groups, None)
        (self.coef_,), (self.intercept_,), self.chosen_ = fitted
        return self

    def predict(self, X: Any) -> Floats:
        check_is_fitted(self)
        return validate_data(self, X, reset=False) @ self.coef_ + self.intercept_

    def batch(self, X: Floats) -> Scorer:
        return Stack(RidgeRegression(), X)
