"""Selection by stability across presentations (Mitchell et al. 2008; Just et al. 2010)."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from bidsdecode import Batch, Floats, Fold, Geometry, Ints, Trials, UsageError, codes
from bidsdecode_plugins.just2010.lobes import LOBES
from bidsdecode_plugins.kernels.ranking import best, best_of
from bidsdecode_plugins.selectors.base import Selector
from bidsdecode_plugins.selectors.held_out import Stack, by_training_group, require_presentations


class Stability(Selector):
    """Keeps the ``k`` features whose profile over items is most alike between presentations.

    per: "lobe" keeps that many in each lobe. Without ``trials``, the items are the classes and a
    presentation is their n-th occurrence.
    """

    uses_stability = True
    fast_paths = ("select_batch", "shared_folds")

    def __init__(self, k: PositiveInt = 80, per: Literal["region", "lobe"] = "region") -> None:
        self.k = k
        self.per = per

    @property
    def needs_lobes(self) -> bool:
        return self.per == "lobe"

    def fit(
        self, X: Any, y: Any, trials: Trials | None = None, geometry: Geometry | None = None
    ) -> Self:
        X, y = self._validated(X, y)
        if trials is None:
            items, presentations = y, pd.Series(y).groupby(y).cumcount().to_numpy()
        else:
            items, presentations = trials.item, trials.presentations()
        self.scores_ = stability(X, items, presentations)
        self.kept_ = self._keep(self.scores_, self._lobes(geometry))
        return self

    def select_batch(self, batch: Batch) -> list[list[Ints | None]]:
        lobes = self._lobes(batch.geometry)
        if self.k >= batch.X.shape[1] and not lobes:
            return [[None] * len(batch.folds) for _ in batch.labels]
        supports = []
        for trials in batch.trials:
            scores = fold_stabilities(batch.X, trials, batch.folds)
            kept = {number: self._keep(values, lobes) for number, values in scores}
            supports.append([kept[number] for number in range(len(kept))])
        return supports

    def _lobes(self, geometry: Geometry | None) -> list[Ints]:
        return list(lobe_features(geometry).values()) if self.per == "lobe" else []

    def _keep(self, scores: Floats, lobes: list[Ints]) -> Ints | None:
        if not lobes:
            return best(scores, self.k)
        return np.sort(np.concatenate([best_of(scores, own, self.k) for own in lobes]))


def lobe_features(geometry: Geometry | None) -> dict[str, Ints]:
    if geometry is None or geometry.lobes is None or not (geometry.lobes != "").any():
        raise UsageError(
            "This step needs lobes. Pass an --atlas whose table has a lobe column or the names of "
            "AAL, Harvard-Oxford or FreeSurfer, or leave the step out with --skip-step."
        )
    names = set(geometry.lobes.tolist()) - {""}
    return {
        name: np.flatnonzero(geometry.lobes == name) for name in sorted(names & set(LOBES) or names)
    }


def fold_stabilities(
    X: Floats, trials: Trials, folds: Sequence[Fold]
) -> Iterator[tuple[int, Floats]]:
    """Each fold's number, with the stability over its training trials, in any order."""
    who, profiles = codes(trials.participant), Profiles(X, trials.item)
    for rows, numbers in by_training_group(trials, folds):
        if rows is not None:
            stack = Stack.of(X, trials, rows)
            yield from zip(
                numbers, stack.stabilities([folds[number].held_out for number in numbers])
            )
            continue
        for number in numbers:
            train = folds[number].train
            if len(profiles.known) > 64 or (
                number and who[train[0]] != who[folds[number - 1].train[0]]
            ):
                profiles.known.clear()
            yield number, profiles.stability(train, trials.presentations(train))


def mean_stability(X: Floats, trials: Trials, folds: Sequence[Fold]) -> Floats:
    """Each feature's stability over a fold's training trials, averaged over the folds."""
    total = np.zeros(X.shape[1])
    for _, values in fold_stabilities(X, trials, folds):
        total += values
    return total / len(folds)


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
        require_presentations(count)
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
