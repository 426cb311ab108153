"""Reads a run's events."""

import logging
from pathlib import Path

import numpy as np

from bidsdecode import limits
from bidsdecode.data.arrays import Floats, Texts
from bidsdecode.data.trials import codes
from bidsdecode.errors import DataError
from bidsdecode.inputs.tables.sheet import EVENT_COLUMNS, read_table

log = logging.getLogger(__name__)


def read_events(path: Path, times: Floats | None = None) -> dict[str, Texts]:
    """The distinct events in order of onset, as columns of text.

    times: (volumes,), in seconds, if known. Events from the last volume on are dropped.
    """
    end = np.inf if times is None else times[-1]
    sheet = read_table(path, EVENT_COLUMNS, limits.EVENTS_PER_RUN)
    onset, duration = sheet.numbers("onset"), sheet.numbers("duration")
    if (duration < 0).any():
        row = np.argmax(duration < 0)
        raise DataError(
            f"{path}, line {sheet.lines[row]}: duration is {duration[row]:g}. "
            "Write seconds, 0 or n/a."
        )
    late, unknown = onset >= end, np.isnan(onset)
    if 2 * late.sum() > len(onset) - unknown.sum():
        raise DataError(
            f"{path}: {late.sum()} of {len(onset)} onsets come after the last volume, at {end:g} "
            f"s; the latest is {np.nanmax(onset):g}. Write onsets in seconds from the start of "
            "the run, not in milliseconds or volumes."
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
    if times is not None:
        _check_unit(path, onset[~unknown], np.nan_to_num(duration[~unknown]), times)
    for dropped, why in ((unknown, "have no onset"), (late, "begin after the last volume")):
        if dropped.any():
            log.warning("%s: %d events %s, and are dropped.", path.name, dropped.sum(), why)
    columns = {name: sheet.labels(name) for name in sheet.cells}
    # Simultaneous events are ordered by their content, so that the order of rows never matters.
    order = np.lexsort((*(columns[name] for name in sorted(columns)), onset))
    order = order[~(late | unknown)[order]]
    distinct = np.unique(codes(*columns.values())[order], return_index=True)[1]
    if repeated := len(order) - len(distinct):
        log.warning("%s: %d rows repeat another exactly, and count once.", path.name, repeated)
    order = order[np.sort(distinct)]
    return {name: values[order] for name, values in columns.items()}


def _check_unit(path: Path, onset: Floats, duration: Floats, times: Floats) -> None:
    """Say so if the onsets fit the run as minutes or as volumes, and not as seconds.

    onset, duration: (events,), as typed. times: (volumes,), in seconds.
    """
    if len(np.unique(onset)) < 3:
        return
    end, tr, last = times[-1], np.median(np.diff(times)), onset.max()
    found = f"{path.name}: the last onset is {last:g}, in a run of {end:g} s"
    if 0.5 * end < 60 * last <= end + tr:
        raise DataError(f"{found}. The onsets seem to be minutes. Write them in seconds.")
    # Counts of volumes are mostly whole numbers, so with those less evidence is needed.
    share = 0.15 if (onset % 1 == 0).all() else 0.3
    ends_early = end - (onset + duration).max() > max(share * end, 24)
    runs_over = last > end and last * tr > 0.7 * end
    if (ends_early or runs_over) and abs(tr - 1) > 0.1 and last * tr <= end + 2 * tr:
        log.warning(
            "%s. If the onsets count volumes, the results are wrong: write them in seconds.", found
        )


def read_pattern_table(path: Path) -> dict[str, Texts]:
    """The table beside ready-made patterns: row i describes volume i."""
    sheet = read_table(path, EVENT_COLUMNS, limits.EVENTS_PER_RUN)
    return {name: sheet.labels(name) for name in sheet.cells}
