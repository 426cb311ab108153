"""Shrinkage LDA in spheres: one scatter matrix for each run, shared by folds and labelings."""

from collections.abc import Callable

import numpy as np

from bidsdecode import Floats, Ints, SetBatch
from bidsdecode.compiled import kernel
from bidsdecode_plugins.decoders.squared_hinge import solve_factored
from bidsdecode_plugins.spheres.moments import Moments, tested_rows


def sphere_scores(
    batch: SetBatch,
    shrinkage: float,
    clear_share: Callable[[int, int, int], float],
    least_shrinkage: float,
    least_within: float,
) -> Floats:
    """A negative ``shrinkage`` asks for Ledoit-Wolf."""
    moments, (rows, starts) = Moments.of(batch), tested_rows(batch)
    sizes, size_of = np.unique(np.diff(batch.sets.indptr), return_inverse=True)
    trained = [len(fold.train) for fold in batch.folds]
    table = {
        (n, k): [clear_share(n, k, p) for p in sizes]
        for n in set(trained)
        for k in set(batch.n_classes)
    }
    clear = np.array([[table[n, k] for k in batch.n_classes] for n in trained])
    # Each group's trials become one block of rows, and the trials that never train come last.
    order = np.concatenate(moments.groups)
    order = np.concatenate([order, np.setdiff1d(np.arange(len(batch.X)), order)])
    return _scores(
        moments.X[order],
        batch.labels[:, order].astype(np.int64),
        np.cumsum([0, *batch.n_classes]),
        np.cumsum([0, *map(len, moments.groups)]),
        np.ascontiguousarray(moments.uses),
        (np.argsort(order)[rows], starts),
        (moments.mean, moments.variance, moments.counts, moments.offsets),
        (batch.sets.indptr, batch.sets.indices, size_of),
        (clear, shrinkage, least_shrinkage, least_within),
    )


@kernel
def _scores(
    X: Floats,
    labels: Ints,
    class_starts: Ints,
    group_starts: Ints,
    uses: Floats,
    tests: tuple[Ints, Ints],
    moments: tuple[Floats, Floats, Floats, Floats],
    sets: tuple[Ints, Ints, Ints],
    rules: tuple[Floats, float, float, float],
) -> Floats:
    (rows, fold_starts), (starts, members, size_of) = tests, sets
    (means, variances, counts, offsets) = moments
    (clear, fixed, least_shrinkage, least_within) = rules
    scores = np.empty((len(size_of), class_starts[-1], len(rows)), X.dtype)
    for number in range(len(size_of)):
        features = members[starts[number] : starts[number + 1]]
        size, sphere = len(features), gather(X, features)
        blocks = np.empty((uses.shape[1], size, size), X.dtype)
        for group in range(len(blocks)):
            block = sphere[group_starts[group] : group_starts[group + 1]]
            np.dot(block.T, block, blocks[group])
        scatters = (uses @ blocks.reshape(len(blocks), -1)).reshape(len(uses), size, size)
        covariance = np.empty((size, size), X.dtype)
        for fold in range(len(uses)):
            mean, variance = means[fold][features], variances[fold][features]
            tested = sphere[rows[fold_starts[fold] : fold_starts[fold + 1]]]
            for labeling in range(len(labels)):
                first, last = class_starts[labeling], class_starts[labeling + 1]
                offset = gather(offsets[fold, first:last], features)
                count = counts[fold, first:last]
                scale = _scale(
                    offset, count, variance, clear[fold, labeling, size_of[number]], least_within
                )
                centres = offset + mean
                level, squares = _within(scatters[fold], centres, count, scale, covariance)
                shrinkage = fixed
                if fixed < 0:
                    fourth = _fourth_moment(
                        sphere, labels[labeling], centres, scale, group_starts, uses[fold]
                    )
                    error = (fourth / count.sum() - squares) / count.sum()
                    shrinkage = error / max(squares - size * level**2, 1e-300)
                shrinkage = min(max(shrinkage, least_shrinkage), 1.0)
                if level <= 1e-6:
                    shrinkage = level = 1.0
                # Dividing through by 1 − shrinkage leaves only the diagonal to change.
                rest = max(1 - shrinkage, 1e-9)
                for j in range(size):
                    covariance[j, j] += shrinkage * level / rest
                lower, weights = np.linalg.cholesky(covariance), offset * scale
                for k in range(last - first):
                    weight = weights[k]
                    solve_factored(lower, weight)
                    intercept = 0.0
                    for j in range(size):
                        weight[j] *= scale[j] / rest
                        intercept -= weight[j] * (mean[j] + offset[k, j] / 2)
                    for i in range(len(tested)):
                        total, pattern = X.dtype.type(intercept), tested[i]
                        for j in range(size):
                            total += weight[j] * pattern[j]
                        scores[number, first + k, fold_starts[fold] + i] = total
    return scores.transpose(1, 2, 0)


@kernel
def gather(X: Floats, features: Ints) -> Floats:
    """``X[:, features]``, in C order."""
    taken, columns = np.empty((len(X), len(features)), X.dtype), features.astype(np.uint32)
    for i in range(len(X)):
        source, target = X[i], taken[i]
        for j in range(len(columns)):
            target[j] = source[columns[j]]
    return taken


@kernel
def _scale(offset: Floats, count: Floats, variance: Floats, clear: float, least: float) -> Floats:
    """1 / SD: within classes if any feature's share between them is ``clear``, else in total."""
    shares, trials = np.zeros(len(variance), offset.dtype), count.sum()
    for k in range(len(count)):
        for j in range(len(shares)):
            shares[j] += count[k] / trials * offset[k, j] ** 2 / variance[j]
    within = shares.max() > clear
    for j in range(len(shares)):
        shares[j] = 1 / np.sqrt(variance[j] * (max(1 - shares[j], least) if within else 1))
    return shares


@kernel
def _within(
    scatter: Floats, centres: Floats, count: Floats, scale: Floats, out: Floats
) -> tuple[float, float]:
    """Fill the lower triangle of the scaled covariance. Returns its mean variance and ‖·‖²."""
    size, trials, trace, squares = len(scale), count.sum(), 0.0, 0.0
    for a in range(size):
        row, source = out[a], scatter[a]
        # Whole vector registers cost less than a ragged end.
        end = min(size, (a + 32) // 32 * 32)
        for b in range(end):
            row[b] = source[b]
        for k in range(len(count)):
            factor, centre = count[k] * centres[k, a], centres[k]
            for b in range(end):
                row[b] -= factor * centre[b]
        factor, total = scale[a] / trials, out.dtype.type(0)
        for b in range(end):
            row[b] *= factor * scale[b]
            total += row[b] * row[b] * out.dtype.type(b < a)
        trace += row[a]
        squares += 2 * total + row[a] ** 2
    return trace / size, squares


@kernel
def _fourth_moment(
    sphere: Floats, y: Ints, centres: Floats, scale: Floats, starts: Ints, uses: Floats
) -> float:
    """The sum over training trials of their scaled residual's length to the fourth."""
    total = 0.0
    for group in range(len(uses)):
        for i in range(starts[group], starts[group + 1] if uses[group] else 0):
            pattern, centre, length = sphere[i], centres[y[i]], sphere.dtype.type(0)
            for j in range(len(scale)):
                residual = (pattern[j] - centre[j]) * scale[j]
                length += residual * residual
            total += length * length
    return total
