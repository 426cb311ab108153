"""The compiled loop of ``held_out``, with a feature in each lane."""

import numpy as np

from bidsdecode import Floats, Ints
from bidsdecode.compiled import kernel
from bidsdecode_plugins.kernels.lanes import LANES, alike, as_lanes, inverse_root, where_above


@kernel
def stabilities(values: Floats, shown: Floats, pairs: Ints) -> Floats:
    """(pairs, features). Sums are in float64, so that a held-out item leaves no trace."""
    count, items, features = values.shape
    result, common = np.zeros((len(pairs), features), np.float32), shown @ shown.T
    block, sums = np.zeros((items, count, LANES)), np.empty((2, count, count, LANES))
    moments, found = np.empty((2, count, LANES)), np.empty((len(pairs), LANES))
    for start in range(0, features, LANES):
        width = min(LANES, features - start)
        for p in range(count):
            for i in range(items):
                for v in range(width):
                    block[i, p, v] = values[p, i, np.uint64(start + v)]
        _add_up(as_lanes(block), shown, as_lanes(sums))
        _take_out(
            as_lanes(block),
            shown,
            common,
            as_lanes(sums),
            pairs,
            as_lanes(moments),
            as_lanes(found),
        )
        for number in range(len(pairs)):
            for v in range(width):
                result[number, np.uint64(start + v)] = found[number, v]
    return result


@kernel
def _add_up(block: Floats, shown: Floats, sums: Floats) -> None:
    """sums[0, p, q] is x_p·x_q over items, and sums[1, p, q] is x_p over the items that q shows."""
    for p in range(len(shown)):
        for q in range(p + 1):
            product = first = second = alike(0.0)
            for i in range(len(block)):
                product += block[i, p] * block[i, q]
                first += block[i, p] * alike(shown[q, i])
                second += block[i, q] * alike(shown[p, i])
            sums[0, p, q], sums[1, p, q], sums[1, q, p] = product, first, second


@kernel
def _take_out(
    block: Floats,
    shown: Floats,
    common: Floats,
    sums: Floats,
    pairs: Ints,
    moments: Floats,
    out: Floats,
) -> None:
    """The mean correlation between presentations without each pair of items."""
    for number in range(len(pairs)):
        i, j = np.uint64(pairs[number, 0]), np.uint64(pairs[number, 1])
        total, usable = alike(0.0), 0
        for p in range(len(shown)):
            a, b, has_a, has_b = block[i, p], block[j, p], shown[p, i], shown[p, j]
            size, left = common[p, p] - has_a - has_b, sums[1, p, p] - a - b
            mean = left * alike(1 / max(size, 1))
            squares = sums[0, p, p] - a * a - b * b - left * mean
            scale = where_above(squares, alike(1e-11) * sums[0, p, p], inverse_root(squares))
            moments[0, p], moments[1, p], row = mean, scale, alike(0.0)
            usable += size > 1
            for q in range(p):
                c, d, has_c, has_d = block[i, q], block[j, q], shown[q, i], shown[q, j]
                shared = alike(common[p, q] - has_a * has_c - has_b * has_d)
                first = sums[1, p, q] - a * alike(has_c) - b * alike(has_d)
                second = sums[1, q, p] - c * alike(has_a) - d * alike(has_b)
                both = sums[0, p, q] - a * c - b * d - second * mean
                row += (both + (shared * mean - first) * moments[0, q]) * moments[1, q]
            total += row * scale
        out[number] = total * alike(2 / max(usable * (usable - 1), 1))
