"""When each volume was acquired."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from bidsdecode.data.arrays import Floats
from bidsdecode.errors import DataError, InvalidBIDSError

log = logging.getLogger(__name__)

_LONGEST_TR = 60.0


def volume_times(image: Path, metadata: dict[str, Any], count: int, header_tr: float) -> Floats:
    """Seconds on the events' clock to which each of ``count`` volumes refers."""
    start = _number(image, metadata, "StartTime") if "StartTime" in metadata else 0.0
    if metadata.get("SliceTimingCorrected") and "StartTime" not in metadata:
        log.warning(
            "Slice timing was corrected, but no StartTime says to which moment of the TR; its "
            "start is assumed. Add StartTime to the sidecars if that is wrong."
        )
    if "RepetitionTime" not in metadata and "VolumeTiming" in metadata:
        listed = metadata["VolumeTiming"]
        numeric = isinstance(listed, list) and all(isinstance(t, int | float) for t in listed)
        times = np.array(listed if numeric else [], dtype=float)
        if len(times) != count or (np.diff(times) <= 0).any():
            raise DataError(
                f"{image} has {count} volumes, but its VolumeTiming has {len(times)} times. "
                "It needs one for each volume, in rising order."
            )
        return start + times
    tr = repetition_time(image, metadata)
    if header_tr and abs(header_tr - tr) > 0.005 * tr:
        log.warning(
            "The image header gives a TR of %g s, and the sidecar %g s. The sidecar's is used.",
            *(header_tr, tr),
        )
    return start + tr * np.arange(count)


def fills_the_run(onsets: Floats, durations: Floats) -> bool:
    """Whether events, in order of onset, leave hardly any time between them."""
    ends = np.maximum.accumulate(onsets + np.nan_to_num(durations))
    return bool(np.maximum(onsets[1:] - ends[:-1], 0).sum() < 0.1 * (ends[-1] - onsets[0]))


def repetition_time(image: Path, metadata: dict[str, Any]) -> float:
    if "RepetitionTime" not in metadata:
        raise InvalidBIDSError(f"No sidecar of {image} gives RepetitionTime. Add it, in seconds.")
    tr = _number(image, metadata, "RepetitionTime")
    if not 0 < tr <= _LONGEST_TR:
        raise DataError(
            f"The RepetitionTime of {image} is {tr:g}. Give it in seconds, not in milliseconds."
        )
    return tr


def _number(image: Path, metadata: dict[str, Any], key: str) -> float:
    try:
        value = float(metadata[key])
    except (TypeError, ValueError):
        value = np.nan
    if not np.isfinite(value):
        raise InvalidBIDSError(f"The {key} of {image} is {metadata[key]!r}. Give it as a number.")
    return value
