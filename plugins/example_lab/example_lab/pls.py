"""A decoder: any scikit-learn classifier."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.cross_decomposition import PLSRegression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis


class PLS(ClassifierMixin, BaseEstimator):
    """Reduces the patterns to the ``components`` that covary most with the classes."""

    def __init__(self, components: int = 5) -> None:
        self.components = components

    def fit(self, X: Any, y: Any) -> Self:
        self.classes_ = np.unique(y)
        count = min(self.components, *X.shape)
        equal = np.full(len(self.classes_), 1 / len(self.classes_))
        self.reducer_ = PLSRegression(count).fit(X, np.equal.outer(y, self.classes_))
        self.discriminant_ = LinearDiscriminantAnalysis(priors=equal).fit(
            self.reducer_.transform(X), y
        )
        return self

    def decision_function(self, X: Any) -> Any:
        return self.discriminant_.decision_function(self.reducer_.transform(X))

    def predict(self, X: Any) -> Any:
        return self.discriminant_.predict(self.reducer_.transform(X))
