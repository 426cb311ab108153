"""Folds as weights of trials, so that all of a sphere's fits are problems on the same patterns."""

from collections.abc import Callable, Sequence

import numpy as np

from bidsdecode import Floats, Fold, Ints, SetBatch, has_every_class
from bidsdecode_plugins.decoders.base import balanced_weights
from bidsdecode_plugins.decoders.spheres.unequal import rebalance, sphere_factors

#: From labels and weights, each (problems, trials), to class coefficients and intercepts.
WeightedFit = Callable[[Ints, Floats], tuple[Floats, Floats]]


def fold_weights(folds: Sequence[Fold], y: Ints) -> Floats:
    """(folds, trials), balanced over classes. A trial that does not train weighs 0."""
    weights = np.zeros((len(folds), len(y)))
    for row, fold in zip(weights, folds):
        present, own = np.unique(y[fold.train], return_inverse=True)
        row[fold.train] = balanced_weights(own, len(present))
    return weights


def tested_rows(folds: Sequence[Fold]) -> tuple[Ints, Ints]:
    """The test rows of one fold after another, and the fold of each."""
    tests = [fold.test for fold in folds]
    return np.concatenate(tests), np.repeat(np.arange(len(folds)), [len(own) for own in tests])


def sphere_scores(batch: SetBatch, prepare: Callable[[Floats, int], WeightedFit]) -> Floats | None:
    """``prepare(patterns, classes)`` sees no label. None for wide sets, or if a fold lacks a class."""
    if np.diff(batch.sets.indptr).max() > len(batch.X):
        return None
    (rows, fold_of), folds, sizes = tested_rows(batch.folds), batch.folds, batch.n_classes
    members = np.split(batch.sets.indices, batch.sets.indptr[1:-1])
    scores = np.empty((len(members), sizes.sum(), len(rows)), np.float32)
    problems = {}
    for size in np.unique(sizes):
        labels = batch.labels[sizes == size]
        if not all(has_every_class(labels[:, fold.train], size).all() for fold in folds):
            return None
        weights = np.concatenate([fold_weights(folds, y) for y in labels])
        problems[size] = np.where(weights > 0, np.repeat(labels, len(folds), axis=0), -1), weights
    for own, features, factors in zip(scores, members, sphere_factors(batch).transpose(2, 0, 1)):
        patterns = batch.X[:, features].astype(float)
        models = np.empty((len(own), len(folds), len(features) + 1))
        for size, problem in problems.items():
            fitted = np.dstack(prepare(patterns, size)(*problem))
            by_class = fitted.reshape(-1, len(folds), *fitted.shape[1:]).swapaxes(1, 2)
            models[np.repeat(sizes, sizes) == size] = np.concatenate(by_class)
        own[:] = (models[..., :-1] @ patterns.T + models[..., -1:])[:, fold_of, rows]
        if factors.any():
            rebalance(own, batch, patterns, factors, models)
    return scores.transpose(1, 2, 0)
