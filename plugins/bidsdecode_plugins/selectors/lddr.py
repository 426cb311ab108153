"""Linear discriminant dimensionality reduction (Gu, Li and Han 2011).

With X centred, it minimises ½‖XW − H‖² + μ Σⱼ‖Wⱼ‖ over the rows of W, and keeps the features whose
rows are not zero. That is scikit-learn's ``MultiTaskLasso`` with alpha = μ / n.
"""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from bidsdecode import Floats, Ints, UsageError
from bidsdecode_plugins.kernels.group_lasso import group_lasso
from bidsdecode_plugins.selectors.base import Selector


class LDDR(Selector):
    """Keeps the features that a discriminant with a group-lasso penalty uses (Gu et al. 2011).

    mu: the penalty, as a fraction of the smallest that would keep no feature.
    """

    def __init__(self, mu: Annotated[float, Field(gt=0, lt=1)] = 0.2) -> None:
        self.mu = mu

    def fit(self, X: Any, y: Any, continuous: bool = False) -> Self:
        if continuous:
            raise UsageError("lddr needs classes. For a continuous target, use --selector fisher.")
        X, y = self._validated(X, y)
        columns = np.ascontiguousarray((X - X.mean(axis=0)).T, dtype=np.float32)
        # The penalty ignores rotations, and H has rank K − 1, so one column fewer will do.
        left, strengths, _ = np.linalg.svd(class_scores(y), full_matrices=False)
        targets = np.ascontiguousarray((left * strengths)[:, : max(y.max(), 1)].T, dtype=np.float32)
        self.scores_ = np.linalg.norm(group_lasso(columns, targets, self.mu), axis=1)
        self.kept_ = np.flatnonzero(self.scores_) if self.scores_.any() else None
        return self


def class_scores(y: Ints) -> Floats:
    """H, (trials, classes): √(n/nₖ) − √(nₖ/n) for a trial of class k, and −√(nₖ/n) otherwise."""
    shares = np.bincount(y) / len(y)
    return (y[:, None] == np.arange(len(shares))) / np.sqrt(shares) - np.sqrt(shares)
