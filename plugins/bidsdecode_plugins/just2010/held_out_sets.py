"""The generative model on folds that hold out a set of items, whose pairs are then matched."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bidsdecode import Batch, Floats, Fold, Ints, Problem, Texts, group_means
from bidsdecode_plugins.just2010.item_order import ItemOrder
from bidsdecode_plugins.just2010.matching import (
    Images,
    Regression,
    factor_mixes,
    set_mixes,
    verdict,
)


@dataclass(frozen=True)
class Matches:
    """pairs: (pairs, 2), item numbers. who: (pairs,), the participant who was tested.
    right: (pairs, labelings), 1 if matched rightly and 0.5 for a tie."""

    pairs: Ints
    who: Texts
    right: Floats

    @classmethod
    def concatenate(cls, parts: list["Matches"]) -> "Matches":
        columns = zip(*((part.pairs, part.who, part.right) for part in parts))
        return cls(*map(np.concatenate, columns))


@dataclass(frozen=True)
class SetMatcher:
    """shuffles: (labelings, items), the true order first.

    orders: each participant's, unless they are random. The null then has surrogate features that
        follow the order as the true ones do, in place of shuffled ones.
    most: pairs in each fold. factors: the selector whose factor scores train the model, if any.
    """

    problem: Problem
    regression: Regression
    shuffles: Ints
    orders: dict[str, ItemOrder]
    most: int
    seed: int
    factors: Any = None

    def __call__(self, batch: Batch, select: Callable[[], list[Ints | None]]) -> Matches:
        picks = self.factors.picks(batch)[0] if self.factors else [None] * len(batch.folds)
        each = zip(batch.folds, select(), picks)
        return Matches.concatenate([self._match(batch.X, *one) for one in each])

    def _match(self, X: Floats, fold: Fold, support: Ints | None, pick: Any) -> Matches:
        problem, rows = self.problem, np.concatenate([fold.train, fold.test])
        trained, held = np.unique(problem.y[fold.train]), np.unique(problem.y[fold.test])
        items, places = np.concatenate([trained, held]), len(trained) + np.arange(len(held))
        X = X[rows] if support is None else X[np.ix_(rows, support)]
        means = group_means(X, problem.y[rows], len(problem.classes))
        images = Images(means[items], means[held], places, many=True)

        pairs = np.column_stack(np.triu_indices(len(held), 1))
        if len(pairs) > self.most:
            pairs = pairs[
                np.sort(np.random.default_rng(self.seed).permutation(len(pairs))[: self.most])
            ]
        (a, b), who = pairs.T, problem.trials.participant[fold.test[0]]
        right = np.empty((len(pairs), len(self.shuffles)), np.float32)
        for labeling in range(len(self.shuffles)):
            features = self._features(labeling, who)[items]
            if pick is None:
                mixes = set_mixes(
                    features[: len(trained)], features[places], images, self.regression.ridge
                )
            else:
                profiles = pick.model.profiles_of([problem.classes[one] for one in trained])
                mixes = factor_mixes(profiles, features, np.arange(len(items))[None], places)[0]
            cosine = images.cosines(mixes)
            right[:, labeling] = verdict(cosine[a, a] + cosine[b, b] - cosine[a, b] - cosine[b, a])
        return Matches(held[pairs], np.full(len(pairs), who), right)

    def _features(self, labeling: int, who: str) -> Floats:
        features = self.regression.features
        if not labeling or not self.orders:
            return features[self.shuffles[labeling]]
        signs = np.random.default_rng([self.seed, labeling]).choice([-1, 1], len(features))
        return self.orders[who].surrogate(features, signs)
