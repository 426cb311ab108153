"""Where participants' maps have a score. A score of 0 looks like none, so values cannot tell."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from bidsdecode.data.arrays import Flags
from bidsdecode.data.geometry import Geometry
from bidsdecode.outputs.manifest import Entry
from bidsdecode.outputs.reader import Saved

log = logging.getLogger(__name__)


def scored_by_all(holders: Sequence[tuple[Saved, Entry]], geometry: Geometry) -> Flags:
    """(features,): where every participant's map has a score, be it 0."""
    first, entry = holders[0]
    if not entry.partial:
        return np.ones(len(geometry), bool)
    extents = np.array([_extent(one, own, geometry) for one, own in holders])
    unsure = np.array([one.manifest.format_version == 1 for one, _ in holders])
    if unsure.any() and _same_region_for_all(first, entry):
        # Format version 1 saved no extent, but anybody's score shows that a feature was searched.
        extents[unsure] = extents.any(axis=0)
    elif unsure.any() and (extents.any(axis=0) != extents.all(axis=0)).any():
        log.warning(
            "An earlier version saved these maps without each participant's own mask, so a score "
            "of 0 may pass for none. Run the participant level again to be sure of every voxel."
        )
    return np.asarray(extents.all(axis=0))


def _extent(one: Saved, entry: Entry, geometry: Geometry) -> Flags:
    if entry.extent == "all" or _searched_whole_brain(one, entry):
        return np.ones(len(geometry), bool)
    if entry.extent:
        return np.asarray(one.values(Entry(entry.extent, "extent"), geometry)[0] != 0)
    # Its permuted maps cover the same features, and are hardly all 0 at any.
    sources = [
        other
        for other in one.entries("map")
        if other is entry or (other.stat, other.entities) == ("null", entry.entities)
    ]
    return np.asarray(np.concatenate([one.values(own, geometry) for own in sources]).any(axis=0))


def _searched_whole_brain(one: Saved, entry: Entry) -> bool:
    step = _step(one, entry)
    regions = step["mask"] or step.get("atlas") or step["atlas_as"] == "mask"
    return one.manifest.format_version == 1 and not regions


def _same_region_for_all(one: Saved, entry: Entry) -> bool:
    step = _step(one, entry)
    own_grey_matter = step["atlas_as"] == "mask" and not step.get("atlas")
    return not own_grey_matter and "{subject}" not in str([step["mask"], step.get("atlas")])


def _step(one: Saved, entry: Entry) -> dict[str, Any]:
    return next(s for s in one.settings["step"] if s["name"] == entry.entities["step"])
