"""Selection by stability across presentations (Mitchell et al. 2008; Just et al. 2010)."""

from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from bidsdecode import Batch, DataError, Floats, Ints, Trials
from bidsdecode_plugins.selectors.base import Selector, best


class Stability(Selector):
    """Keeps the ``k`` features whose profile over items is most alike between presentations.

    Without ``trials``, the items are the classes and a presentation is their n-th occurrence.
    """

    def __init__(self, k: PositiveInt = 500) -> None:
        self.k = k

    def fit(self, X: Any, y: Any, trials: Trials | None = None) -> Self:
        X, y = self._validated(X, y)
        if trials is None:
            items, presentations = y, pd.Series(y).groupby(y).cumcount().to_numpy()
        else:
            items, presentations = trials.item, trials.presentations()
        self.scores_ = stability(X, items, presentations)
        self.kept_ = best(self.scores_, self.k)
        return self

    def select_batch(self, batch: Batch) -> list[list[Ints | None]]:
        if self.k >= batch.X.shape[1]:
            return [[None] * len(batch.folds) for _ in batch.labels]
        supports = []
        for trials in batch.trials:
            profiles = Profiles(batch.X, trials.item)
            supports.append(
                [
                    best(
                        profiles.stability(fold.train, trials.take(fold.train).presentations()),
                        self.k,
                    )
                    for fold in batch.folds
                ]
            )
        return supports


def stability(X: Floats, items: Any, presentations: Ints) -> Floats:
    """Each feature's mean correlation between presentations of its profile over items.

    X: (trials, features). An item that a presentation lacks counts as average there.
    """
    return Profiles(X, items).stability(np.arange(len(X)), presentations)


class Profiles:
    """Standardised profiles, remembered so that folds can share their presentations.

    With profiles z of unit length, the correlations of all pairs sum to ‖Σz‖² − Σ‖z‖².
    """

    def __init__(self, X: Floats, items: Any) -> None:
        self.X = X
        self.items = np.unique(items, return_inverse=True)[1]
        self.known: dict[bytes, tuple[Ints, Floats, Floats]] = {}

    def stability(self, rows: Ints, presentations: Ints) -> Floats:
        total = np.zeros((self.items.max() + 1, self.X.shape[1]), self.X.dtype)
        own, count = np.zeros(self.X.shape[1], self.X.dtype), 0
        for number in np.unique(presentations):
            shown, profile, varies = self._profile(rows[presentations == number])
            if len(shown) > 1:
                total[slice(None) if len(shown) == len(total) else shown] += profile
                own, count = own + varies, count + 1
        if count < 2:
            raise DataError(
                f"Stability needs two training presentations of two or more items, and has {count}"
                ". Check --item and --presentation, or choose another --selector."
            )
        return (np.einsum("ij,ij->j", total, total) - own) / (count * (count - 1))

    def _profile(self, rows: Ints) -> tuple[Ints, Floats, Floats]:
        key = rows.tobytes()
        if key not in self.known:
            rows = rows[np.argsort(self.items[rows], kind="stable")]
            shown, starts, repeats = np.unique(
                self.items[rows], return_index=True, return_counts=True
            )
            profile = self.X[rows]
            if len(shown) < len(rows):
                profile = np.add.reduceat(profile, starts) / repeats[:, None].astype(profile.dtype)
            profile -= profile[0].copy()
            profile -= profile.mean(axis=0)
            length = np.sqrt(np.einsum("ij,ij->j", profile, profile))
            profile /= np.where(length > 0, length, 1)
            self.known[key] = shown, profile, (length > 0).astype(profile.dtype)
        return self.known[key]
