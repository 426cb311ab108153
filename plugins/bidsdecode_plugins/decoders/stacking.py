"""Mixes a linear decoder on few, more and all features, by stacking (Wolpert 1992; Breiman 1996).

No number of features suits both a sparse and a dense code, and the training scores alone do not
tell which one it is. Throughout, ``n_classes`` is 0 for a continuous target, whose labels are its
values and whose one score is the predicted value.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import nnls

from bidsdecode import Flags, Floats, Ints, Residuals, class_counts, codes, record_choice
from bidsdecode_plugins.decoders.base import balanced_weights
from bidsdecode_plugins.decoders.standing_out import stands_out
from bidsdecode_plugins.kernels.grouping import indicators
from bidsdecode_plugins.kernels.ranking import best, explained_shares

_INNER_FOLDS = 4
#: With fewer features, choosing among them gains nothing.
_FEWEST_FEATURES = 100
#: The training trials that an inner fold needs to rank features: of each class, and in all.
_FEWEST_OF_A_CLASS, _FEWEST_TRIALS = 2, 12
#: An equal mix counts for as much as this many held-out scores.
_PRIOR_WEIGHT = 50.0


@dataclass(frozen=True)
class _Split:
    """fitted: positions among the outer fold's training trials. train, test: rows of X."""

    fitted: Ints
    train: Ints
    test: Ints


class Stack:
    """Fits and mixes the members under many labelings of one fold.

    member: a linear decoder that has ``batch``. X: (trials, features).
    """

    def __init__(self, member: Any, X: Floats) -> None:
        self.member, self.X, self.on_all = member, X, member.batch(X)
        count = X.shape[1]
        self.sizes = (
            [min(100, count // 5), min(400, count // 2)] if count >= _FEWEST_FEATURES else []
        )

    @classmethod
    def fit_once(
        cls,
        member: Any,
        X: Floats,
        y: Floats,
        n_classes: int,
        groups: Any,
        residuals: Residuals | None,
    ) -> tuple[Floats, Floats, dict[str, float]]:
        """The weights (scores, features), the intercepts (scores,), and each member's share."""
        # The intercepts are the scores of a pattern of zeros.
        stack, rows = cls(member, np.vstack([X, np.zeros_like(X[:1])])), np.arange(len(X) + 1)
        scores, weights, shares = stack._fit(
            rows[:-1], rows[-1:], y[None], n_classes, True, groups, residuals
        )
        assert weights is not None
        return weights, scores[0, 0], shares

    def __call__(
        self,
        train: Ints,
        test: Ints,
        labels: Floats,
        n_classes: int,
        weigh: bool,
        groups: Ints | None = None,
        residuals: Residuals | None = None,
    ) -> tuple[Floats, Floats | None]:
        """As ``Scorer``. The mix under the true labels goes into the record."""
        scores, weights, shares = self._fit(
            train, test, labels, n_classes, weigh, groups, residuals
        )
        for name, share in shares.items() if weigh else ():
            record_choice(f"the share of {name} in a fold's mix", round(share, 2))
        return scores, weights

    def _fit(
        self,
        train: Ints,
        test: Ints,
        labels: Floats,
        n_classes: int,
        weigh: bool,
        groups: Ints | None,
        residuals: Residuals | None,
    ) -> tuple[Floats, Floats | None, dict[str, float]]:
        groups = np.zeros(len(train), np.intp) if groups is None else codes(np.asarray(groups))
        outer, parts = _Split(np.arange(len(train)), train, test), inner_parts(groups)
        inner = [
            _Split(np.flatnonzero(parts != k), train[parts != k], train[parts == k])
            for k in np.unique(parts)
        ]
        scores, weights = _scored(self.on_all, outer, labels, n_classes, weigh, residuals)
        shares = np.eye(len(self.sizes) + 1)[-1]
        # Unlike odd and even parts, these halves both hold each class of runs that alternate.
        half, rows = np.isin(parts, (0, 3)), np.arange(0)
        if self.sizes:
            rows = np.flatnonzero(_can_choose(labels, n_classes, inner, half))
        if len(rows):
            rows = rows[stands_out(self.X, train, labels[rows], n_classes, groups, half)]
        if not len(rows):
            return scores, weights, self._named(shares)

        dense = [
            _scored(self.on_all, one, labels[rows], n_classes, False, residuals)[0] for one in inner
        ]
        fitted = [one.fitted for one in (outer, *inner)]
        rankings = explained_shares(self.X[train], labels[rows], n_classes, fitted)
        for row, ranking, *on_all in zip(rows, rankings, *dense):
            y, held_out = labels[row], []
            for split, share, own in zip(inner, ranking[1:], on_all):
                sparse = self._on_best(share, split, y, n_classes, residuals)[0]
                held_out.append(_evidence([*sparse, own], y[split.fitted], n_classes))
            truth = y[np.argsort(parts, kind="stable")]
            mix, own_shares = best_mix(np.concatenate(held_out, axis=1), truth, n_classes)
            sparse, sparse_weights = self._on_best(ranking[0], outer, y, n_classes, residuals)
            scores[row] = np.tensordot(mix, _evidence([*sparse, scores[row]], y, n_classes), 1)
            if not n_classes:
                scores[row] += y.mean()
            if row == 0 and weights is not None:
                weights, shares = np.tensordot(mix, [*sparse_weights, weights], 1), own_shares
                weights -= weights.mean(axis=0) if n_classes else 0
        return scores, weights, self._named(shares)

    def _on_best(
        self, share: Floats, split: _Split, y: Floats, n_classes: int, residuals: Residuals | None
    ) -> tuple[list[Floats], Floats]:
        """The scores of each member on the best features, and their weights on all features."""
        scores, weights = [], np.zeros((len(self.sizes), max(n_classes, 1), self.X.shape[1]))
        rows, count = np.concatenate([split.train, split.test]), len(split.train)
        local = _Split(split.fitted, np.arange(count), np.arange(count, len(rows)))
        for size, own in zip(self.sizes, weights):
            kept = np.asarray(best(share, size))
            scorer = self.member.batch(self.X[np.ix_(rows, kept)])
            noise = residuals and residuals.take(kept)
            each, own[:, kept] = _scored(scorer, local, y[None], n_classes, True, noise)
            scores.append(each[0])
        return scores, weights

    def _named(self, shares: Floats) -> dict[str, float]:
        if not self.sizes:
            return {"all features": 1.0}
        names = "the smallest set of features", "the middle set", "all features"
        return dict(zip(names, shares.tolist()))


def inner_parts(groups: Ints) -> Ints:
    """(trials,), the inner fold that tests each: whole groups, or stretches of the only one.

    groups: (trials,), numbered from 0.
    """
    if groups.max() == 0:
        return np.arange(len(groups)) * _INNER_FOLDS // len(groups)
    return groups % _INNER_FOLDS


def best_mix(evidence: Floats, truth: Floats, n_classes: int) -> tuple[Floats, Floats]:
    """The non-negative factors with which the members best predict held-out trials, and their shares.

    They are shrunk towards an equal mix of the standardised members, and classes weigh equally.
    evidence: (members, trials, scores), from ``_evidence``. truth: (trials,).
    """
    if n_classes:
        target = indicators(truth[None], n_classes)[0].T - 1 / n_classes
        root = np.sqrt(balanced_weights(truth, n_classes))[:, None]
    else:
        target, root = (truth - truth.mean())[:, None], np.ones((1, 1))
    members = (evidence * root).reshape(len(evidence), -1)
    spread = np.maximum(np.sqrt((members**2).mean(axis=1)), 1e-30)
    A, b = (members / spread[:, None]).T, (target * root).ravel()
    total = A.sum(axis=1)
    equal = max(total @ b / max(total @ total, 1e-30), 0.01 * b.std())
    prior = np.sqrt(_PRIOR_WEIGHT) * np.eye(len(members))
    factors = nnls(np.vstack([A, prior]), np.append(b, equal * prior.diagonal()))[0]
    if not factors.any():
        factors[-1] = equal
    # Class scores keep the size of those on all features, so that folds compare.
    size = spread[-1] / max(np.sqrt(((A @ factors) ** 2).mean()), 1e-30) if n_classes else 1.0
    return size * factors / spread, factors / factors.sum()


def _evidence(scores: list[Floats], y: Floats, n_classes: int) -> Floats:
    """(members, trials, scores), less what says nothing: the mean over classes, or of the target."""
    stacked = np.array(scores)
    return stacked - (stacked.mean(axis=2, keepdims=True) if n_classes else y.mean())


def _can_choose(labels: Floats, n_classes: int, inner: list[_Split], half: Flags) -> Flags:
    """(labelings,), whether every inner fold has trials enough to rank the features, and both the
    ``half`` of the trials and the rest have every class."""
    enough = np.full(len(labels), min(len(split.fitted) for split in inner) >= _FEWEST_TRIALS)
    if n_classes:
        for split in inner:
            counts = class_counts(labels[:, split.fitted], n_classes)
            enough &= counts.min(axis=1) >= _FEWEST_OF_A_CLASS
        for side in (half, ~half):
            enough &= class_counts(labels[:, side], n_classes).all(axis=1)
    return enough


def _scored(
    scorer: Any,
    split: _Split,
    labels: Floats,
    n_classes: int,
    weigh: bool,
    residuals: Residuals | None,
) -> tuple[Floats, Floats | None]:
    """A member's scores and weights. Only the classifier has a use for the residuals."""
    more = {"residuals": residuals} if n_classes else {}
    return scorer(split.train, split.test, labels[:, split.fitted], n_classes, weigh, **more)
