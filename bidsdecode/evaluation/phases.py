"""Notices when several rows of the events are the phases of one trial, and share its label."""

import logging
from collections.abc import Collection

import numpy as np

from bidsdecode.config.specs import values_flag
from bidsdecode.data.arrays import Flags, Floats, Ints
from bidsdecode.data.trials import Trials, codes, numbers

log = logging.getLogger(__name__)

_MOST_PHASES = 8
_FEWEST_TRIALS = 8


def warn_of_phases(events: Trials, target: str, known: Collection[str]) -> bool:
    """Name the column that tells a trial's phases apart, and say whether there is one.

    events: those that pass the filters, in order of time within each run.
    known: columns that the analysis keeps apart already.
    """
    events = events.take(events[target] != "")
    if len(events) < 2 * _FEWEST_TRIALS or "duration" not in events.columns:
        return False
    labels, durations = events[target], np.nan_to_num(numbers(events["duration"]))
    same_run = events.run[1:] == events.run[:-1]
    same_label = (labels[1:] == labels[:-1]) & same_run
    skipped = {"onset", *map(events.find, (target, *known))}
    # The duration is the last resort: a column with names is the better thing to filter on.
    for column in sorted(events.columns.keys() - skipped, key=lambda c: (c == "duration", c)):
        names, phase = np.unique(events[column], return_inverse=True)
        if not 2 <= len(names) <= _MOST_PHASES or not _follow_in_turn(phase, same_label):
            continue
        lengths = np.array([np.median(durations[phase == k]) for k in range(len(names))])
        values = numbers(names[names != ""])
        if _are_places_in_a_block(values, lengths, codes(labels), same_label, phase):
            continue
        log.warning(
            "%s: each trial seems to have several rows with its label, which %s tells apart (%s). "
            "All are decoded as trials. To decode one phase, pass for example %s",
            *(target, column, ", ".join(name or "n/a" for name in names)),
            values_flag("--include", column, [names[lengths.argmax()]]),
        )
        return True
    return False


def _follow_in_turn(phase: Ints, same_label: Flags) -> bool:
    """Whether one value nearly always comes straight after a certain other, with its label.

    phase: (events,), from 0. same_label: (events − 1,), each event's label is the next one's.
    """
    counts = np.bincount(phase)
    steps = np.zeros((len(counts), len(counts)))
    np.add.at(steps, (phase[:-1][same_label], phase[1:][same_label]), 1)
    np.fill_diagonal(steps, 0)
    # A rare value follows the common one by chance, so the first must often lead to it too.
    regular = (steps >= 0.9 * counts) & (steps >= 0.5 * counts[:, None])
    return bool((regular & (steps >= _FEWEST_TRIALS)).any())


def _are_places_in_a_block(
    values: Floats, lengths: Floats, y: Ints, same_label: Flags, phase: Ints
) -> bool:
    """Whether rows of one length are merely counted off, or alternate, within blocks of a class."""
    if lengths.max() > 1.1 * lengths.min():
        return False
    cycles = np.bincount(phase).max()
    shares = np.bincount(y) / len(y)
    changes_by_chance = cycles * (1 - shares @ shares)
    return bool(np.isfinite(values).all() or (~same_label).sum() < 0.6 * changes_by_chance)
