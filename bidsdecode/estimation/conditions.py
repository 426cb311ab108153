"""``--per condition``: which events make up each pattern of a run."""

from dataclasses import replace
from itertools import groupby

import numpy as np

from bidsdecode.arrays import Ints
from bidsdecode.trials import Trials, codes


def group_events(
    trials: Trials, included: Ints, labelled: Trials, columns: list[str]
) -> tuple[Ints, Trials]:
    """Number each event's pattern, and describe the patterns that are wanted.

    The ``included`` events, whose relabelled table is ``labelled``, form one pattern for each
    combination of ``columns``. These come first; every other event keeps a regressor of its own.
    """
    conditions = codes(*(labelled[column] for column in columns))
    count = conditions.max() + 1 if len(conditions) else 0
    pattern = np.full(len(trials), -1)
    pattern[included] = conditions
    pattern[pattern < 0] = count + np.arange(len(trials) - len(included))
    table = labelled.means(conditions) if count else labelled
    onset = np.bincount(conditions, labelled.onset) / np.bincount(conditions)
    shared = dict(table.columns)
    if "onset" in shared:
        shared["onset"] = np.array([f"{time:g}".replace("nan", "") for time in onset], dtype=str)
    position = np.argsort(np.argsort(onset, kind="stable"))
    return pattern, replace(
        table, columns=shared, run=trials.run[:1].repeat(count), onset=onset, position=position
    )


def interleaved(orders: list[list[int]]) -> bool:
    """Whether, in most runs, some condition comes back after another has begun."""
    return 2 * sum(len(list(groupby(order))) > len(set(order)) for order in orders) > len(orders)
