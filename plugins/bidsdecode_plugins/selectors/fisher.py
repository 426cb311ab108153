"""Selection by the Fisher score, which ranks features as the one-way ANOVA F does."""

from typing import Any, Literal, Self

import numpy as np
from pydantic import PositiveInt

from bidsdecode import Batch, Floats, Ints
from bidsdecode_plugins.kernels.ranking import best, explained_shares
from bidsdecode_plugins.selectors.base import Selector
from bidsdecode_plugins.selectors.how_many import SMALL_REGION, how_many


class Fisher(Selector):
    """Keeps the features of highest Fisher score, which ranks them as the ANOVA F does.

    k: how many features to keep. "auto" decides from the training trials' scores.
    """

    fast_paths = ("select_batch", "shared_folds")

    def __init__(self, k: Literal["auto"] | PositiveInt = "auto") -> None:
        self.k = k

    def fit(self, X: Any, y: Any, continuous: bool = False) -> Self:
        X, numbers = self._validated(X, y)
        y, n_classes = (np.asarray(y, float), 0) if continuous else (numbers, numbers.max() + 1)
        share = next(explained_shares(X, y[None], n_classes, [np.arange(len(y))]))[0]
        # A slope has one degree of freedom, as two classes do.
        n_classes = n_classes or 2
        with np.errstate(divide="ignore"):
            self.scores_ = share / (1 - share) * (len(y) - n_classes) / max(n_classes - 1, 1)
        self.kept_ = self._keep(share, len(y), n_classes)
        return self

    def select_batch(self, batch: Batch) -> list[list[Ints | None]]:
        if batch.X.shape[1] <= (SMALL_REGION if self.k == "auto" else self.k):
            return [[None] * len(batch.folds) for _ in batch.labels]
        trains = [fold.train for fold in batch.folds]
        return [
            [
                self._keep(share, len(train), batch.n_classes or 2)
                for share, train in zip(shares, trains)
            ]
            for shares in explained_shares(batch.X, batch.labels, batch.n_classes, trains)
        ]

    def _keep(self, share: Floats, n_trials: int, n_classes: int) -> Ints | None:
        return best(share, how_many(share, n_trials, n_classes) if self.k == "auto" else self.k)
