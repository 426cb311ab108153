"""A run with its tables read and checked against its image's header. No image data are read."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bidsdecode.config.settings import Settings
from bidsdecode.data.arrays import Flags, Floats, Texts
from bidsdecode.data.trials import Trials, numbers
from bidsdecode.errors import BidsdecodeError, DataError, MissingInputError
from bidsdecode.inputs.bids.sources import Source
from bidsdecode.inputs.bids.timing import fills_the_run, repetition_time, volume_times
from bidsdecode.inputs.images.volumes import Header, read_header
from bidsdecode.inputs.rest import is_rest
from bidsdecode.inputs.tables.confounds import Confounds, choose_confounds
from bidsdecode.inputs.tables.events import read_events, read_pattern_table
from bidsdecode.inputs.tables.sheet import read_table
from bidsdecode.runtime.files import absence

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Run:
    """volumes: the (file, volume) of each point of the series.

    times: seconds; empty for ready-made patterns. header: None for an unfetched image in a dry run.
    """

    source: Source
    header: Header | None
    volumes: tuple[tuple[Path, int], ...]
    trials: Trials
    times: Floats
    confounds: Confounds

    @property
    def fixation(self) -> Flags:
        """The events that stand for rest. Where events fill the whole run, more names count."""
        kinds = self.trials.columns.get("trial_type", np.full(len(self.trials), "?"))
        found = is_rest(kinds, pauses=False)
        if len(self.times) and fills_the_run(
            self.trials.onset, numbers(self.trials.columns["duration"])
        ):
            found = is_rest(kinds) | (kinds == "")
        return found & ~found.all()


def open_run(source: Source, name: str, settings: Settings) -> Run:
    """``name`` tells this run from the participant's others."""
    assert source.events
    unfetched = settings.dry_run and any(map(absence, source.images))
    headers = {} if unfetched else {path: read_header(path) for path in source.images}
    header = next(iter(headers.values()), None)
    for other in headers.values():
        other.require_same_grid(headers[source.images[0]])
    count = header.volumes if header else 0
    volumes = source.volumes or tuple((source.images[0], number) for number in range(count))
    times: Floats = np.empty(0)
    if source.volumes:
        columns = source.columns
        _check_volume_numbers(source, headers)
    elif source.ready_made:
        columns = _describe_patterns(source.events, header)
    else:
        if header and count < 2:
            raise DataError(
                f"{header.path} is a 3D image with 1 volume, where a 4D series is needed."
            )
        if header:
            times = volume_times(header.path, source.metadata, count, header.tr)
        elif "VolumeTiming" not in source.metadata:
            repetition_time(source.images[0], source.metadata)
        columns = read_events(source.events, times if header else None)
    size = len(source.volumes) or len(next(iter(columns.values())))
    entities = {key: np.full(size, value) for key, value in source.entities.items()}
    columns = columns | {key: values for key, values in entities.items() if key not in columns}
    session = source.entities.get("session", "")
    trials = Trials.of_run(columns, source.entities["subject"], session, name)
    return Run(source, header, volumes, trials, times, _confounds(source, header, settings))


def run_names(sources: list[Source]) -> list[str]:
    """The shortest names that tell the runs apart, such as ``run-2`` or ``ses-1_run-2``."""
    parts = [source.stem.split("_") for source in sources]
    shared = set(parts[0]).intersection(*parts)
    return ["_".join(part for part in own if part not in shared) or own[-1] for own in parts]


def _describe_patterns(table: Path, header: Header | None) -> dict[str, Texts]:
    columns = read_pattern_table(table)
    rows = len(next(iter(columns.values())))
    if header and rows != header.volumes:
        raise DataError(
            f"{header.path} has {header.volumes} volumes, but {table} has {rows} rows. "
            "It needs a row for each volume, in the same order."
        )
    return columns


def _check_volume_numbers(source: Source, headers: dict[Path, Header]) -> None:
    if not headers:
        return
    for path, number in source.volumes:
        if number >= headers[path].volumes:
            raise DataError(
                f"{source.events} asks for volume {number} of {path}, which has "
                f"{headers[path].volumes}. Count volumes from 0."
            )


def _confounds(source: Source, header: Header | None, settings: Settings) -> Confounds:
    count = header.volumes if header and not source.ready_made else 0
    if source.ready_made:
        return Confounds.none(count)
    if settings.confounds == ("none",):
        # Nothing is removed, but the motion control can still use a table that is sound.
        with suppress(BidsdecodeError):
            if source.confounds and len(sheet := read_table(source.confounds)) == count:
                return choose_confounds(sheet, settings.confounds)
        return Confounds.none(count)
    if source.confounds is None:
        if settings.confounds not in (("auto",), ("non_steady_state",)):
            raise MissingInputError(
                f"{source.images[0]} has no *_desc-confounds_timeseries.tsv beside it. "
                "Add one, or pass --confounds none."
            )
        log.info("No confounds table was found, so only drift is removed.")
        return Confounds.none(count)
    if settings.dry_run and absence(source.confounds):
        return Confounds.none(count)
    sheet = read_table(source.confounds)
    if header and len(sheet) != count:
        raise DataError(
            f"{source.confounds} has {len(sheet)} rows, but {header.path.name} has {count} "
            "volumes. If volumes were cut from the image, cut the same rows from the table."
        )
    confounds = choose_confounds(sheet, settings.confounds)
    if censored := int(confounds.censored.sum()):
        level = logging.WARNING if censored > 0.2 * len(sheet) else logging.INFO
        log.log(level, "%s: %d of %d volumes are censored.", source.stem, censored, len(sheet))
    return confounds
