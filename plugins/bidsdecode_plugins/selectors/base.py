"""What the selectors share."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from bidsdecode import Floats, Ints


class Selector(SelectorMixin, BaseEstimator):
    """``fit`` sets ``scores_``, and ``kept_``: sorted columns, or None for all."""

    kept_: Ints | None

    def _validated(self, X: Any, y: Any) -> tuple[Floats, Ints]:
        X, y = validate_data(self, X, y, dtype=[np.float64, np.float32])
        return X, np.unique(y, return_inverse=True)[1]

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        mask = np.zeros(self.n_features_in_, bool)
        mask[slice(None) if self.kept_ is None else self.kept_] = True
        return mask

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
