"""The ``StartTime`` of series whose slice timing fMRIPrep corrected without recording it.

Before 20.2.4 it always corrected to the middle of the acquisition, and said so only in its reports.
"""

import logging
import re
from pathlib import Path
from typing import Any

from bidsdecode.inputs.bids.companions import ECHOES
from bidsdecode.inputs.bids.layout import BidsFile, Layout
from bidsdecode.inputs.bids.timing import repetition_time
from bidsdecode.runtime.files import absence

log = logging.getLogger(__name__)


def unrecorded_start(
    image: BidsFile, metadata: dict[str, Any], prepared: Layout, raw: Layout
) -> dict[str, float]:
    """What to add to the ``metadata`` of a series in fMRIPrep's folder ``prepared``."""
    if "StartTime" in metadata or "RepetitionTime" not in metadata:
        return {}
    corrected = metadata.get("SliceTimingCorrected")
    reported = _reported(image, prepared) if corrected is None else corrected
    described = reported is None and _in_methods_text(prepared.root)
    if not (reported or described):
        return {}
    acquired = raw.metadata(image, ECHOES, fetched_only=True)
    slices = acquired.get("SliceTiming") or metadata.get("SliceTiming")
    # One methods text stands for all runs, but those without SliceTiming cannot be corrected.
    if described and raw is not prepared and acquired and not slices:
        return {}
    tr = repetition_time(image.path, metadata)
    sound = isinstance(slices, list) and all(isinstance(t, int | float) and t < tr for t in slices)
    start = (min(slices) + max(slices)) / 2 if slices and sound else tr / 2
    log.info("fMRIPrep corrected slice timing, so volumes refer to %g s into each TR.", start)
    return {"StartTime": start}


def _reported(image: BidsFile, prepared: Layout) -> bool | None:
    """Whether the run's own summary says that it was corrected, or else the participant's report.

    None if neither says, or if the report has runs of both kinds.
    """
    participant = image.entities["subject"]
    summaries = [
        file.path
        for file in prepared.files(participant, "figures")
        if file.without(("desc", *ECHOES)).items() <= image.entities.items()
    ]
    for page in (*summaries, prepared.root / f"sub-{participant}.html"):
        answers = set(re.findall(rb"Slice timing correction: (Applied|Not applied)", _bytes(page)))
        if len(answers) == 1:
            return b"Applied" in answers
    return None


def _in_methods_text(root: Path) -> bool:
    return bool(re.search(rb"slice-time\s+corrected", _bytes(root / "logs" / "CITATION.md")))


def _bytes(path: Path) -> bytes:
    return b"" if absence(path) else path.read_bytes()
