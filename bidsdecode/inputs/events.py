"""Reads a run's events."""

import logging
from pathlib import Path

import numpy as np

from bidsdecode import limits
from bidsdecode.arrays import Texts
from bidsdecode.errors import DataError
from bidsdecode.inputs.tables import Sheet, read_table

log = logging.getLogger(__name__)

_STANDARD = ("onset", "duration", "trial_type")


def read_events(path: Path, end: float = np.inf) -> dict[str, Texts]:
    """The events in order of onset, as columns of text, without those at or after ``end``."""
    sheet = _read(path)
    onset, duration = sheet.numbers("onset"), sheet.numbers("duration")
    for row in np.flatnonzero(duration < 0):
        raise DataError(
            f"{path}, line {sheet.lines[row]}: duration is {duration[row]:g}. "
            "Write seconds, 0 or n/a."
        )
    late, unknown = onset >= end, np.isnan(onset)
    if 2 * late.sum() > len(onset) - unknown.sum():
        raise DataError(
            f"{path}: {late.sum()} of {len(onset)} onsets come after the last volume, at {end:g} "
            f"s; the latest is {np.nanmax(onset):g}. Write onsets in seconds from the start of "
            "the run, not in milliseconds."
        )
    if 2 * unknown.sum() > len(onset) or not len(onset):
        raise DataError(
            f"{path}: {len(onset) - unknown.sum()} of {len(onset)} events have an onset. Fill "
            "them in, or leave the run out with --bids-filter-file."
        )
    if 2 * (duration > end).sum() > len(onset):
        raise DataError(
            f"{path}: most durations are longer than the run, {end:g} s. Write them in seconds, "
            "not in milliseconds."
        )
    for dropped, why in ((unknown, "have no onset"), (late, "begin after the last volume")):
        if dropped.any():
            log.warning("%s: %d events %s, and are dropped.", path.name, dropped.sum(), why)
    columns = {name: sheet.labels(name) for name in sheet.cells}
    # Simultaneous events are ordered by their content, so that the order of rows never matters.
    order = np.lexsort((*(columns[name] for name in sorted(columns)), onset))
    order = order[~(late | unknown)[order]]
    return {name: values[order] for name, values in columns.items()}


def read_pattern_table(path: Path) -> dict[str, Texts]:
    """The table beside ready-made patterns: row i describes volume i."""
    sheet = _read(path)
    return {name: sheet.labels(name) for name in sheet.cells}


def _read(path: Path) -> Sheet:
    sheet = read_table(path, _STANDARD)
    limits.check(len(sheet), limits.EVENTS_PER_RUN, "rows", path)
    return sheet
