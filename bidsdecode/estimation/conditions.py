"""``--per condition`` and ``--per block``: which events make up each pattern of a run."""

from dataclasses import replace
from itertools import groupby

import numpy as np

from bidsdecode.data.arrays import Floats, Ints, Texts
from bidsdecode.data.trials import Trials, codes, members
from bidsdecode.estimation.blocks import ends


def group_events(
    trials: Trials, included: Ints, labelled: Trials, groups: Ints, blocks: bool
) -> tuple[Ints, Trials]:
    """Number each event's pattern, and describe the patterns that are wanted.

    The ``included`` events, whose relabelled table is ``labelled``, form one pattern for each of
    their ``groups``. These come first; every other event keeps a regressor of its own.
    blocks: a pattern lasts from its first event to its last. Otherwise it has their mean onset.
    """
    groups = codes(groups)
    count = groups.max() + 1 if len(groups) else 0
    pattern = np.full(len(trials), -1)
    pattern[included] = groups
    pattern[pattern < 0] = count + np.arange(len(trials) - len(included))
    table = labelled.means(groups) if count else labelled
    onset = np.bincount(groups, labelled.onset) / np.bincount(groups)
    shared = dict(table.columns)
    if blocks and count and not np.isnan(onset).any():
        over = ends(labelled, labelled.onset)
        onset = np.array([labelled.onset[rows].min() for rows in members(groups)])
        shared["duration"] = _as_text([over[rows].max() for rows in members(groups)] - onset)
    if "onset" in shared:
        shared["onset"] = _as_text(onset)
    position = np.argsort(np.argsort(onset, kind="stable"))
    return pattern, replace(
        table, columns=shared, run=trials.run[:1].repeat(count), onset=onset, position=position
    )


def _as_text(seconds: Floats) -> Texts:
    return np.array([f"{time:g}".replace("nan", "") for time in seconds], dtype=str)


def interleaved(orders: list[list[int]]) -> bool:
    """Whether, in most runs, some condition comes back after another has begun."""
    return 2 * sum(len(list(groupby(order))) > len(set(order)) for order in orders) > len(orders)
