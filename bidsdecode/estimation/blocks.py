"""``--per block``: the stretches of like trials in a task's runs."""

import numpy as np

from bidsdecode.data.arrays import Floats, Ints
from bidsdecode.data.sequence import find_blocks
from bidsdecode.data.trials import Trials, codes, members, numbers

#: Seconds without an event that end a stretch, where the design shows no blocks of its own.
_PAUSE = 8.0


def number_blocks(events: Trials, rows: Ints, condition: Ints, original: Ints) -> Ints:
    """(rows,), a number for the block of each of the ``rows`` that are decoded.

    condition: (rows,), which are alike. original: (events,), the same before any relabelling.
    A like trial that was filtered out, such as an error, keeps its place and ends no block.
    Other events, such as responses, play no part.
    """
    stands_for = np.full(original.max() + 1, -1)
    stands_for[original[rows]] = condition
    kind = stands_for[original]
    kind[rows] = condition
    tasks = codes(events.columns.get("task", np.zeros(len(events))))
    block = np.full(len(events), -1)
    for own in members(tasks):
        own = own[kind[own] >= 0]
        if len(own):
            block[own] = block.max() + 1 + _stretches(events.take(own), kind[own])
    return block[rows]


def _stretches(trials: Trials, kind: Ints) -> Ints:
    """(trials,), from 0. These are the blocks that a permutation test would keep whole."""
    runs = trials.runs()
    onset = trials.position.astype(float) if np.isnan(trials.onset).any() else trials.onset
    found = find_blocks(kind, runs, onset)
    if found.blocked:
        return found.unit
    order = np.lexsort((onset, runs))
    silence = onset[order][1:] - ends(trials, onset)[order][:-1]
    begins = (np.diff(kind[order]) != 0) | (np.diff(runs[order]) != 0) | (silence >= _PAUSE)
    block = np.empty(len(trials), np.intp)
    block[order] = np.concatenate([[0], np.cumsum(begins)])
    return block


def ends(trials: Trials, onset: Floats) -> Floats:
    """(trials,), the second at which each is over."""
    if "duration" not in trials.columns:
        return onset
    return onset + np.nan_to_num(numbers(trials.columns["duration"]))
