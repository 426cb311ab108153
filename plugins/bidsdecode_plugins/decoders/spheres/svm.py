"""The linear SVM in spheres: every fold, class and labeling is one problem on the same patterns."""

import numpy as np

from bidsdecode import Floats, SetBatch
from bidsdecode_plugins.decoders.spheres.unequal import rebalance, sphere_factors
from bidsdecode_plugins.decoders.spheres.weighted import fold_weights, tested_rows
from bidsdecode_plugins.kernels.squared_hinge import solve


def sphere_scores(batch: SetBatch, C: float) -> Floats:
    (rows, fold_of), trials = tested_rows(batch.folds), len(batch.X)
    signs, costs, outputs = [], [], []
    for y, size, end in zip(batch.labels, batch.n_classes, np.cumsum(batch.n_classes)):
        # A fold's test trials cost nothing, and carry no sign, so they have no part in its fit.
        weights = fold_weights(batch.folds, y)
        # With two classes, one problem decides, and the first class's score stays 0.
        for k in range(size)[-1 if size == 2 else 0 :]:
            signs.append(np.where(y == k, 1, -1) * (weights > 0))
            costs.append(C * weights)
            outputs.append(end - size + k)
    all_signs, all_costs = (np.concatenate(one, dtype=np.float32) for one in (signs, costs))
    by_feature = np.vstack([batch.X.T, np.ones(trials)])
    scores = np.zeros((batch.sets.shape[0], batch.n_classes.sum(), len(rows)), np.float32)
    members = np.split(batch.sets.indices, batch.sets.indptr[1:-1])
    for own, features, factors in zip(scores, members, sphere_factors(batch).transpose(2, 0, 1)):
        sphere = by_feature[np.append(features, -1)]
        solutions = solve(np.ascontiguousarray(sphere.T), all_signs, all_costs)
        own[outputs] = (solutions @ sphere).reshape(len(outputs), -1, trials)[:, fold_of, rows]
        if factors.any():
            models = np.zeros((len(own), len(batch.folds), len(sphere)))
            models[outputs] = solutions.reshape(len(outputs), -1, len(sphere))
            rebalance(own, batch, sphere[:-1].T, factors, models)
    return scores.transpose(1, 2, 0)
