"""Scores of predictions. Leading axes, such as labelings or spheres, are carried through."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy.stats import rankdata

from bidsdecode.data.arrays import Flags, Floats, Ints

METRICS = ("balanced_accuracy", "accuracy", "rank_accuracy", "auc")


def rank_accuracy(scores: Floats, truth: Ints) -> Floats:
    """Normalised rank of the true class: 1 when first, 0.5 by chance. Ties share their rank.

    scores: (..., trials, classes), higher is likelier. truth: (..., trials), its column.
    """
    own, each = np.take_along_axis(scores, truth[..., None], axis=-1)[..., 0], _by_class(scores)
    beaten = (each < own).sum(axis=0) + ((each == own).sum(axis=0) - 1) / 2
    return beaten / (len(each) - 1)


def margins(scores: Floats) -> Floats:
    """Each class's score minus its best rival's, which compares between trials."""
    each = _by_class(scores)
    first, second = each[0], np.full_like(each[0], -np.inf)
    for own in each[1:]:
        first, second = np.maximum(first, own), np.maximum(second, np.minimum(first, own))
    return np.moveaxis(each - np.where(each == first, second, first), 0, -1)


def class_counts(labels: Ints, n_classes: int, weights: Floats | None = None) -> Floats:
    """(..., classes): the number of each class's trials, or the sum of their weights.

    labels: (..., trials), from 0 to below ``n_classes``. weights: shaped as ``labels``.
    """
    shape = labels.shape[:-1]
    starts = n_classes * np.arange(np.prod(shape, dtype=int)).reshape(*shape, 1)
    flat = None if weights is None else weights.ravel()
    sums = np.bincount((labels + starts).ravel(), flat, n_classes * starts.size)
    return sums.reshape(*shape, n_classes).astype(float)


def has_every_class(labels: Ints, n_classes: int) -> Flags:
    """(labelings,), whether each row of ``labels`` holds all of the ``n_classes``.

    labels: (labelings, trials), class numbers from 0.
    """
    found = np.asarray(class_counts(labels[:, : 12 * n_classes], n_classes).all(axis=1))
    found[~found] = class_counts(labels[~found], n_classes).all(axis=1)
    return found


def _by_class(scores: Floats) -> Floats:
    """With classes first. Sums along a short last axis are many times slower."""
    return np.ascontiguousarray(np.moveaxis(scores, -1, 0))


def _own_ranks(values: Floats, truth: Ints) -> Floats:
    """(..., classes): the sum of the ranks that each class's trials have in that class's values."""
    each, n_classes = _by_class(values), values.shape[-1]
    member = truth == np.arange(n_classes).reshape(-1, *[1] * truth.ndim)
    order = np.argsort(each, axis=-1)
    sums = np.take_along_axis(member, order, axis=-1) @ np.arange(1.0, truth.shape[-1] + 1)
    tied = (np.diff(np.sort(each, axis=-1)) == 0).any(axis=-1)
    if tied.any():
        sums[tied] = (member[tied] * rankdata(each[tied], axis=-1)).sum(axis=-1)
    return np.moveaxis(sums, 0, -1)


class Sums:
    """Arrays of sums over test trials. Those of folds add up, and labelings can be joined."""

    metrics: tuple[str, ...]

    def __add__(self, other: Self) -> Self:
        return type(self)(*(a + b for a, b in zip(vars(self).values(), vars(other).values())))

    @classmethod
    def concatenate(cls, parts: list[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts))))

    def metric(self, name: str) -> Floats:
        raise NotImplementedError


@dataclass(frozen=True)
class Errors(Sums):
    """For a continuous target, each (labelings,).

    r is taken within folds, since each fit leans towards its own training mean, which would make
    it negative on noise. R² is against predicting that mean.
    """

    metrics = ("r", "r2")
    predicted: Floats
    true: Floats
    product: Floats
    error: Floats
    baseline: Floats

    @classmethod
    def of(cls, predicted: Floats, truth: Floats, training_mean: Floats) -> Self:
        """predicted, truth: (labelings, trials)."""
        a, b = (x - x.sum(axis=1, keepdims=True) / max(x.shape[1], 1) for x in (predicted, truth))
        terms = (
            a * a,
            b * b,
            a * b,
            (predicted - truth) ** 2,
            (truth - training_mean[:, None]) ** 2,
        )
        return cls(*(term.sum(axis=1) for term in terms))

    def metric(self, name: str) -> Floats:
        if name == "r2":
            return 1 - _ratio(self.error, self.baseline)
        return _ratio(self.product, np.sqrt(self.predicted * self.true))


@dataclass(frozen=True)
class Tally(Sums):
    """Sums over test trials from which every metric follows, each (..., classes).

    Tallies of folds add up, so that no permutation's scores need be kept. ``wins`` and ``pairs``
    count pairs of a class's trial and another's within a fold, since scores from different fits
    do not compare.
    """

    metrics = METRICS
    trials: Floats
    correct: Floats
    ranks: Floats
    wins: Floats
    pairs: Floats

    @classmethod
    def of(cls, scores: Floats, truth: Ints) -> Self:
        """scores: (..., trials, classes). truth: (..., trials)."""
        counted = partial(class_counts, truth, scores.shape[-1])
        trials, correct = counted(), counted(scores.argmax(axis=-1) == truth)
        # Laid out once as the next two need it.
        scores = np.moveaxis(_by_class(scores), 0, -1)
        ranks = counted(rank_accuracy(scores, truth))
        wins = _own_ranks(margins(scores), truth) - trials * (trials + 1) / 2
        return cls(trials, correct, ranks, wins, trials * (truth.shape[-1] - trials))

    @classmethod
    def of_one_truth(cls, scores: Floats, truth: Ints, metric: str) -> Self:
        """For many sets at once, and only what ``metric`` needs. scores: (classes, trials, sets)."""
        if metric not in ("accuracy", "balanced_accuracy"):
            return cls.of(scores.T, np.broadcast_to(truth, scores.shape[:0:-1]))
        trials, correct = np.zeros((2, scores.shape[2], len(scores)))
        for k in np.unique(truth):
            own = scores[:, truth == k]
            # A tie goes to the first class, as in argmax.
            right = (own[k] > own[:k]).all(axis=0) & (own[k] >= own[k + 1 :]).all(axis=0)
            trials[:, k], correct[:, k] = own.shape[1], right.sum(axis=0)
        return cls(trials, correct, *np.zeros((3, 1)))

    def metric(self, name: str) -> Floats:
        """One of ``METRICS``; NaN where there is nothing to count."""
        if name == "accuracy":
            return _ratio(self.correct.sum(axis=-1), self.trials.sum(axis=-1))
        counts, totals = {
            "balanced_accuracy": (self.correct, self.trials),
            "rank_accuracy": (self.ranks, self.trials),
            "auc": (self.wins, self.pairs),
        }[name]
        return _ratio(np.nansum(_ratio(counts, totals), axis=-1), (totals > 0).sum(axis=-1))


def chance(name: str, truth: Ints, n_classes: int, scores: Floats | None = None) -> float:
    """The most that a decoder can expect of a metric without looking at the patterns.

    truth: (trials,), the classes that are tested. scores: (trials, classes). They matter when the
    test lacks a class, since chance then depends on how much the decoder favours that class.
    name: the metric, such as "accuracy". n_classes: how many the decoder chooses among.
    """
    if name in Errors.metrics:
        return 0.0
    counts = np.bincount(truth, minlength=n_classes)
    if scores is not None and name != "auc" and counts.any() and not counts.all():
        return _chance_among(name, counts, scores)
    if name in ("rank_accuracy", "auc"):
        return 0.5
    if name == "balanced_accuracy" or counts.min() == counts.max():
        return 1 / n_classes
    # With unequal classes, always naming the largest is the score to beat.
    return float(counts.max() / counts.sum())


def _chance_among(name: str, counts: Ints, scores: Floats) -> float:
    """The metric to be expected of these scores, were the tested labels dealt to them at random."""
    tested = counts > 0
    if name == "rank_accuracy":
        return float((rankdata(scores, axis=1)[:, tested].mean() - 1) / (len(counts) - 1))
    plausible = tested[scores.argmax(axis=1)].mean()
    return float(
        plausible * (counts.max() / counts.sum() if name == "accuracy" else 1 / tested.sum())
    )


def _ratio(counts: Floats, totals: Floats) -> Floats:
    return np.divide(counts, totals, out=np.full(np.shape(totals), np.nan), where=totals > 0)
