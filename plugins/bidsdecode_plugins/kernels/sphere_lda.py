"""Shrinkage LDA in one sphere after another, with a fold in each lane of an instruction."""

from typing import NamedTuple

import numpy as np

from bidsdecode import Floats, Ints
from bidsdecode.compiled import kernel
from bidsdecode_plugins.kernels.cholesky import ROWS_AT_ONCE, factorise, inverse_trace, solve
from bidsdecode_plugins.kernels.lanes import LANES, alike, as_lanes
from bidsdecode_plugins.kernels.window import Window, move


class Rules(NamedTuple):
    """The decoder's constants. A negative ``shrinkage`` asks for Ledoit-Wolf."""

    shrinkage: float
    least_shrinkage: float
    least_within: float


class Folds(NamedTuple):
    """``Moments``, with folds on the last axis. clear: (labelings, sizes of sphere, lanes)."""

    mean: Floats
    variance: Floats
    counts: Floats
    offsets: Floats
    clear: Floats
    tested: Ints
    starts: Ints


class Fits(NamedTuple):
    """What the correction for unequal classes needs, each as (sets, labelings, lanes).

    fitted: as for ``noise_length``, and found only where ``wanted``, (sets, labelings).
    separation: the sum over training trials of their class mean's squared Mahalanobis length.
    """

    wanted: Floats
    shrinkage: Floats
    fitted: Floats
    separation: Floats


@kernel
def discriminant_scores(
    window: Window,
    folds: Folds,
    labels: Ints,
    class_starts: Ints,
    sets: tuple[Ints, Ints, Ints],
    rules: Rules,
    fits: Fits,
) -> Floats:
    """(sets, classes, predictions). Each labeling's first class scores 0. Also fills ``fits``."""
    (starts, members, size_of), dtype = sets, window.X.dtype
    scores = np.zeros((len(size_of), class_starts[-1], len(folds.tested)), dtype)
    room = len(window.held) + ROWS_AT_ONCE
    covariance = np.zeros((room, room + 1, LANES), dtype)
    for number in range(len(size_of)):
        slots = move(window, members[starts[number] : starts[number + 1]])
        features = window.held[slots]
        for labeling in range(len(labels)):
            classes = slice(class_starts[labeling], class_starts[labeling + 1])
            counts, clear = folds.counts[classes], folds.clear[labeling, size_of[number]]
            scale, centres = _scaled_means(folds, classes, features, clear, rules.least_within)
            squares = _within(window, slots, centres, counts, scale, covariance)
            fourth = np.zeros(LANES, dtype)
            if rules.shrinkage < 0:
                fourth = _fourth_moment(window, slots, labels[labeling], centres, scale)
            shrinkage = fits.shrinkage[number, labeling]
            rest, ridge = _shrink(covariance, len(slots), counts, squares, fourth, rules, shrinkage)
            factorise(as_lanes(covariance), len(slots))
            for k in range(1, len(counts)):
                out = scores[number, classes.start + k]
                solution = _contrast(window, folds, slots, covariance, centres, k, scale, rest, out)
                if fits.wanted[number, labeling]:
                    separation = _separation(solution, centres, counts, k)
                    fits.separation[number, labeling] += separation / rest
            if fits.wanted[number, labeling]:
                trace = np.zeros((1, LANES), dtype)
                inverse_trace(as_lanes(covariance), as_lanes(np.empty_like(scale)), as_lanes(trace))
                fits.fitted[number, labeling] = len(slots) - ridge * trace[0]
    return scores


@kernel
def _scaled_means(
    folds: Folds, classes: slice, features: Ints, clear: Floats, least: float
) -> tuple[Floats, Floats]:
    """1 / SD, and the class means times that. The SD is within classes if any feature's share of
    variance between them is ``clear``, and else in total."""
    counts, offsets, dtype = folds.counts[classes], folds.offsets[classes], folds.mean.dtype
    scale = np.zeros((len(features), LANES), dtype)
    centres = np.empty((len(counts), len(features), LANES), dtype)
    for lane in range(LANES):
        trials, within = counts[:, lane].sum(), False
        for j, feature in enumerate(features):
            between = dtype.type(0)
            for k in range(len(counts)):
                between += counts[k, lane] * offsets[k, feature, lane] ** 2
            scale[j, lane] = between / (trials * folds.variance[feature, lane])
            within |= scale[j, lane] > clear[lane]
        for j, feature in enumerate(features):
            share = max(1 - scale[j, lane], least) if within else 1
            scale[j, lane] = 1 / np.sqrt(folds.variance[feature, lane] * dtype.type(share))
    for k in range(len(counts)):
        centre, offset = as_lanes(centres[k]), as_lanes(offsets[k])
        mean, factor = as_lanes(folds.mean), as_lanes(scale)
        for j, feature in enumerate(features):
            centre[j] = (offset[feature] + mean[feature]) * factor[j]
    return scale, centres


@kernel
def _within(
    window: Window, slots: Ints, centres: Floats, counts: Floats, scale: Floats, out: Floats
) -> Floats:
    """Fill the lower triangle of the scaled scatter within classes. Returns its sum of squares."""
    scatter, matrix, factor = as_lanes(window.scatter), as_lanes(out), as_lanes(scale)
    centre, count, squares = as_lanes(centres), as_lanes(counts), np.zeros_like(scale[:1])
    total, zero = as_lanes(squares), alike(scale.dtype.type(0))
    for a in range(len(slots)):
        slot, own = np.uint64(slots[a]), factor[a]
        for b in range(a + 1):
            matrix[a, b] = scatter[slot, np.uint64(slots[b])] * factor[b] * own
        for k in range(len(counts)):
            own = count[k] * centre[k, a]
            for b in range(a + 1):
                matrix[a, b] -= own * centre[k, b]
        row = zero
        for b in range(a):
            row += matrix[a, b] * matrix[a, b]
        total[0] += row + row + matrix[a, a] * matrix[a, a]
    return squares[0]


@kernel
def _fourth_moment(window: Window, slots: Ints, y: Ints, centres: Floats, scale: Floats) -> Floats:
    """The sum over training trials of their scaled residual's length to the fourth."""
    patterns, starts, uses = window.patterns, window.group_starts, as_lanes(window.uses)
    centre, factor, fourth = as_lanes(centres), as_lanes(scale), np.zeros_like(scale[:1])
    total, zero = as_lanes(fourth), alike(scale.dtype.type(0))
    for group in range(len(uses)):
        for trial in range(starts[group], starts[group + 1]):
            length, k = zero, np.uint64(y[trial])
            for j in range(len(slots)):
                value = alike(patterns[np.uint64(trial), np.uint64(slots[j])])
                residual = value * factor[j] - centre[k, j]
                length += residual * residual
            total[0] += uses[group] * length * length
    return fourth[0]


@kernel
def _shrink(
    scatter: Floats,
    size: int,
    counts: Floats,
    squares: Floats,
    fourth: Floats,
    rules: Rules,
    chosen: Floats,
) -> tuple[Floats, Floats]:
    """Add to the diagonal, and put each lane's shrinkage in ``chosen``.

    Returns the factor that then makes it the shrunk covariance, and what was added.
    """
    rest, ridge = np.empty(LANES), np.empty(LANES)
    for lane in range(LANES):
        trials, level = np.float64(counts[:, lane].sum()), 0.0
        for j in range(size):
            level += scatter[j, j, lane] / (trials * size)
        shrinkage, total = rules.shrinkage, squares[lane] / trials**2
        if shrinkage < 0:
            error = (fourth[lane] / trials - total) / trials
            shrinkage = error / max(total - size * level**2, 1e-300)
        shrinkage = min(max(shrinkage, rules.least_shrinkage), 1.0)
        if level <= 1e-6:
            shrinkage = level = 1.0
        rest[lane] = max(1 - shrinkage, 1e-9) / trials
        chosen[lane], ridge[lane] = shrinkage, shrinkage * level / rest[lane]
        for j in range(size):
            scatter[j, j, lane] += ridge[lane]
    return rest, ridge


@kernel
def _separation(solution: Floats, centres: Floats, counts: Floats, k: int) -> Floats:
    """Class k's count times the product of its ``solution`` with its mean less that of all trials."""
    total = np.zeros(LANES)
    for other in range(len(counts)):
        for j in range(len(solution)):
            for lane in range(LANES):
                apart = centres[k, j, lane] - centres[other, j, lane]
                total[lane] += counts[other, lane] * apart * solution[j, lane]
    return total * counts[k] / counts.sum(axis=0)


@kernel
def _contrast(
    window: Window,
    folds: Folds,
    slots: Ints,
    factor: Floats,
    centres: Floats,
    k: int,
    scale: Floats,
    rest: Floats,
    out: Floats,
) -> Floats:
    """Put each test trial's score for class k, less that for the first class, in ``out``.

    Returns the weights of the scaled features, times ``rest``, as (features, lanes).
    """
    patterns, solution = window.patterns, centres[k] - centres[0]
    solve(as_lanes(factor), as_lanes(solution))
    weights = np.zeros(len(window.held), patterns.dtype)
    for lane in range(len(folds.starts) - 1):
        middle = patterns.dtype.type(0)
        for j in range(len(slots)):
            weights[slots[j]] = solution[j, lane] * scale[j, lane]
            middle += solution[j, lane] * (centres[k, j, lane] + centres[0, j, lane])
        for place in range(folds.starts[lane], folds.starts[lane + 1]):
            trial, total = np.uint64(folds.tested[place]), patterns.dtype.type(0)
            for slot in range(len(weights)):
                total += weights[slot] * patterns[trial, slot]
            out[place] = (total - middle / 2) / rest[lane]
    return solution
