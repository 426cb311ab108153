"""The compiled loop of ``held_out``."""

import numpy as np

from bidsdecode import Floats, Ints
from bidsdecode.compiled import kernel

_BLOCK = 64


@kernel
def stabilities(values: Floats, shown: Floats, pairs: Ints) -> Floats:
    """(pairs, features). Sums are in float64, so that a held-out item leaves no trace."""
    count, items, features = values.shape
    result, common = np.zeros((len(pairs), features), np.float32), shown @ shown.T
    complete = common.min() == items - 1
    block = np.zeros((count, items, _BLOCK))
    # products[p, q] sums x_p·x_q over items, and sums[p, q] sums x_p over the items that q shows.
    products, sums = np.empty((count, count, _BLOCK)), np.empty((count, count, _BLOCK))
    means, scales, total = np.empty((count, _BLOCK)), np.empty((count, _BLOCK)), np.empty(_BLOCK)
    for start in range(0, features, _BLOCK):
        width = min(_BLOCK, features - start)
        products[:], sums[:] = 0, 0
        for p in range(count):
            for i in range(items):
                for v in range(width):
                    block[p, i, v] = values[p, i, start + v]
            for q in range(p + 1):
                for i in range(items):
                    for v in range(_BLOCK):
                        products[p, q, v] += block[p, i, v] * block[q, i, v]
                    for v in range(_BLOCK if p == q or not complete else 0):
                        sums[p, q, v] += block[p, i, v] * shown[q, i]
                        sums[q, p, v] += block[q, i, v] * shown[p, i] * (p != q)
        for number in range(len(pairs)):
            i, j, usable = pairs[number, 0], pairs[number, 1], 0
            for p in range(count):
                size = common[p, p] - shown[p, i] - shown[p, j]
                usable += size > 1
                share = 1 / max(size, 1)
                for v in range(_BLOCK):
                    a, b = block[p, i, v], block[p, j, v]
                    left = sums[p, p, v] - a - b
                    squares = products[p, p, v] - a * a - b * b - left * left * share
                    root = np.float32(1) / np.sqrt(np.float32(squares))
                    means[p, v] = left * share
                    scales[p, v] = root if squares > 1e-11 * products[p, p, v] else 0.0
            total[:] = 0
            for p in range(count):
                for q in range(p):
                    size = common[p, q] - shown[p, i] * shown[q, i] - shown[p, j] * shown[q, j]
                    if complete:
                        for v in range(_BLOCK):
                            both = (
                                products[p, q, v]
                                - block[p, i, v] * block[q, i, v]
                                - block[p, j, v] * block[q, j, v]
                            )
                            total[v] += (
                                (both - size * means[p, v] * means[q, v])
                                * scales[p, v]
                                * scales[q, v]
                            )
                        continue
                    for v in range(_BLOCK):
                        both = (
                            products[p, q, v]
                            - block[p, i, v] * block[q, i, v]
                            - block[p, j, v] * block[q, j, v]
                        )
                        first = (
                            sums[p, q, v]
                            - block[p, i, v] * shown[q, i]
                            - block[p, j, v] * shown[q, j]
                        )
                        second = (
                            sums[q, p, v]
                            - block[q, i, v] * shown[p, i]
                            - block[q, j, v] * shown[p, j]
                        )
                        both += (
                            size * means[p, v] * means[q, v]
                            - first * means[q, v]
                            - second * means[p, v]
                        )
                        total[v] += both * scales[p, v] * scales[q, v]
            weight, row = 2 / max(usable * (usable - 1), 1), result[number, start:]
            for v in range(width):
                row[v] = total[v] * weight
    return result
