"""The patterns and scatter of one sphere after another, changed only where the spheres differ."""

from typing import NamedTuple

import numpy as np

from bidsdecode import Floats, Ints
from bidsdecode.compiled import kernel
from bidsdecode_plugins.kernels.lanes import LANES, alike, as_lanes


class Window(NamedTuple):
    """A feature keeps its slot for as long as consecutive spheres hold it.

    X: (features, trials), with each group's trials together, from ``group_starts``.
    uses: (groups, lanes), 1 where the lane's fold trains on the group.
    slot_of: (features,). held: (slots,), the feature in each. Both are -1 for none.
    patterns: (trials, slots). scatter: (slots, slots, lanes), sums over each fold's training trials.
    """

    X: Floats
    group_starts: Ints
    uses: Floats
    slot_of: Ints
    held: Ints
    patterns: Floats
    scatter: Floats


def empty_window(X: Floats, group_starts: Ints, uses: Floats, largest: int) -> Window:
    slots = -(-largest // 16) * 16
    return Window(
        *(X, group_starts, uses, np.full(len(X), -1), np.full(slots, -1)),
        np.zeros((X.shape[1], slots), X.dtype),
        np.zeros((slots, slots, LANES), X.dtype),
    )


@kernel
def move(window: Window, features: Ints) -> Ints:
    """Hold these features. Returns their slots, in rising order."""
    slot_of, held = window.slot_of, window.held
    stays = np.zeros(len(held), np.bool_)
    for feature in features:
        if slot_of[feature] >= 0:
            stays[slot_of[feature]] = True
    for slot in range(len(held)):
        if held[slot] >= 0 and not stays[slot]:
            slot_of[held[slot]], held[slot] = -1, -1
    fresh, count, slot = np.empty(len(features), np.int64), 0, 0
    for feature in features:
        if slot_of[feature] < 0:
            while held[slot] >= 0:
                slot += 1
            slot_of[feature], held[slot], fresh[count] = slot, feature, slot
            count += 1
    if count:
        _enter(window, fresh[:count])
    return np.flatnonzero(held >= 0)


@kernel
def _enter(window: Window, fresh: Ints) -> None:
    X, starts, patterns, held = window.X, window.group_starts, window.patterns, window.held
    features, entering = held[fresh], np.empty((len(patterns), len(fresh)), X.dtype)
    for trial in range(len(patterns)):
        for j in range(len(fresh)):
            entering[trial, j] = X[np.uint64(features[j]), trial]
            patterns[trial, np.uint64(fresh[j])] = entering[trial, j]
    blocks = np.empty((len(starts) - 1, len(fresh), len(held)), X.dtype)
    for group in range(len(blocks)):
        rows = slice(starts[group], starts[group + 1])
        np.dot(entering[rows].T, patterns[rows], blocks[group])
    uses, scatter = as_lanes(window.uses), as_lanes(window.scatter)
    for j in range(len(fresh)):
        own = fresh[j]
        for other in range(len(held)):
            total = uses[0] * alike(blocks[0, j, other])
            for group in range(1, len(blocks)):
                total += uses[group] * alike(blocks[group, j, other])
            scatter[own, other] = scatter[other, own] = total
