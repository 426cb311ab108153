"""The group lasso: minimises ½‖XW − H‖² + μ Σⱼ‖Wⱼ‖ over the rows of W."""

import numpy as np

from bidsdecode import Floats
from bidsdecode.compiled import kernel

_TOLERANCE = 1e-4
_BLOCK = 16
_EPOCHS_BETWEEN_LEAPS = 5
_MOST_ROUNDS = 2000


def group_lasso(columns: Floats, targets: Floats, fraction: float) -> Floats:
    """W, (features, outputs), for columns (features, trials) and targets (outputs, trials).

    Coordinate descent on a working set that grows by the features that most want to enter.
    """
    weights, residuals = np.zeros((len(columns), len(targets)), np.float32), targets.copy()
    pull = _pulls(columns, residuals)
    penalty, precision = fraction * float(pull.max()), 0.05
    for _ in range(100 if penalty > 0 else 0):
        active = np.asarray(weights.any(axis=1))
        wanting = np.flatnonzero(~active & (pull > penalty))
        if not len(wanting) and precision <= _TOLERANCE:
            break
        active[wanting[np.argsort(-pull[wanting])[: max(200, active.sum())]]] = True
        precision = max(precision / (3 if len(wanting) > 20 else 30), _TOLERANCE)
        working, own = columns[active], weights[active]
        _descend(working, own, residuals, np.float32(penalty), precision)
        weights[active] = own
        residuals = targets - own.T @ working
        pull = _pulls(columns, residuals)
    return weights


@kernel
def _pulls(columns: Floats, residuals: Floats) -> Floats:
    """The length of each feature's gradient. BLAS multiplies small blocks without copying them."""
    lengths = np.empty(len(columns), np.float32)
    for start in range(0, len(columns), 4 * _BLOCK):
        rows = slice(start, start + 4 * _BLOCK)
        lengths[rows] = np.sqrt(((residuals @ columns[rows].T) ** 2).sum(axis=0))
    return lengths


@kernel
def _descend(
    columns: Floats, weights: Floats, residuals: Floats, penalty: float, precision: float
) -> None:
    """Cycle over the features, and every few epochs extrapolate (Bertrand and Massias 2021)."""
    products, count = np.zeros((len(columns), _BLOCK), np.float32), _EPOCHS_BETWEEN_LEAPS
    for start in range(0, len(columns), _BLOCK):
        block = columns[start : start + _BLOCK]
        products[start : start + _BLOCK, : len(block)] = block @ block.T
    path = np.empty((count + 1, weights.size), np.float32)
    path[0] = weights.ravel()
    for _ in range(_MOST_ROUNDS):
        for epoch in range(count):
            if _epoch(columns, products, weights, residuals, penalty) <= precision * penalty:
                return
            path[epoch + 1] = weights.ravel()
        moves = (path[1:] - path[:-1]).astype(np.float64)
        overlaps = moves @ moves.T
        mix = np.linalg.solve(
            overlaps + np.eye(count) * (1e-8 * np.trace(overlaps) + 1e-300), np.ones(count)
        )
        leap = ((mix / mix.sum())[:-1].astype(np.float32) @ (path[1:-1] - path[-1])).reshape(
            weights.shape
        )
        shift = leap.T @ columns
        before = np.sqrt((weights.astype(np.float64) ** 2).sum(axis=1))
        after = np.sqrt(((weights.astype(np.float64) + leap) ** 2).sum(axis=1))
        if (shift * (shift / 2 - residuals)).sum() + penalty * (after - before).sum() < 0:
            weights += leap
            residuals -= shift
        path[0] = weights.ravel()


@kernel
def _epoch(
    columns: Floats, products: Floats, weights: Floats, residuals: Floats, penalty: float
) -> float:
    """Update each feature's row in turn. Returns the largest change, in units of the gradient.

    The residuals change once for each block. Within it, ``products`` carries each change on.
    """
    outputs, largest = len(residuals), np.float32(0)
    for start in range(0, len(columns), _BLOCK):
        block = columns[start : start + _BLOCK]
        pulls, changes = residuals @ block.T, np.zeros((outputs, len(block)), np.float32)
        for j in range(len(block)):
            along, row, size = products[start + j], weights[start + j], np.float32(0)
            for k in range(outputs):
                size += (pulls[k, j] + along[j] * row[k]) ** 2
            keep = max(np.float32(0), np.float32(1) - penalty / np.sqrt(size)) / along[j]
            for k in range(outputs):
                pull = pulls[k]
                change = changes[k, j] = keep * (pull[j] + along[j] * row[k]) - row[k]
                row[k] = row[k] + change if keep else 0
                largest = max(largest, abs(change) * along[j])
                for i in range(len(pull)):
                    pull[i] -= change * along[i]
        residuals -= changes @ block
    return float(largest)
