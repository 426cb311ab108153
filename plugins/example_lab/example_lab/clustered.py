"""A selector that asks for the geometry."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin, f_classif
from sklearn.utils.validation import validate_data

from bidsdecode import Geometry


class Clustered(SelectorMixin, BaseEstimator):
    """Information comes in patches, so a voxel's neighbours are evidence about it. radius: mm."""

    def __init__(self, k: int = 200, radius: float = 4.0) -> None:
        self.k = k
        self.radius = radius

    def fit(self, X: Any, y: Any, geometry: Geometry | None = None) -> Self:
        X, y = validate_data(self, X, y)
        self.scores_ = np.nan_to_num(f_classif(X, y)[0])
        if geometry is not None:
            near = geometry.neighbours(self.radius, np.arange(len(geometry)))
            self.scores_ = near @ self.scores_ / near.sum(axis=1)
        return self

    def _get_support_mask(self) -> np.ndarray:
        return np.isin(np.arange(len(self.scores_)), np.argsort(-self.scores_)[: self.k])
