"""Distances along a mesh."""

import numpy as np

from bidsdecode.compiled import kernel
from bidsdecode.data.arrays import Floats, Ints


@kernel
def reachable(
    starts: Ints, ends: Ints, lengths: Floats, centres: Ints, radius: float
) -> tuple[Ints, Ints]:
    """The vertices whose shortest path from each centre is at most ``radius``, and their counts.

    The graph is in CSR form. A vertex is revisited when a shorter path to it turns up, which over
    such short ranges costs less than keeping a heap.
    """
    count = len(starts) - 1
    distance, waiting = np.full(count, np.inf), np.zeros(count, np.bool_)
    queue, sizes = np.empty(count + 1, np.int64), np.zeros(len(centres), np.int64)
    found, at = np.empty(2 * count, np.int64), 0
    for number, centre in enumerate(centres):
        if at + count > len(found):
            found = np.concatenate((found, found))
        first, head, tail = at, 0, 1
        distance[centre], queue[0], found[at] = 0.0, centre, centre
        at += 1
        while head != tail:
            vertex = queue[head]
            head, waiting[vertex] = (head + 1 if head < count else 0), False
            for edge in range(starts[vertex], starts[vertex + 1]):
                other, through = ends[edge], distance[vertex] + lengths[edge]
                if through <= radius and through < distance[other]:
                    if distance[other] == np.inf:
                        found[at] = other
                        at += 1
                    distance[other] = through
                    if not waiting[other]:
                        queue[tail], waiting[other] = other, True
                        tail = tail + 1 if tail < count else 0
        for place in range(first, at):
            distance[found[place]] = np.inf
        sizes[number] = at - first
    return found[:at], sizes
