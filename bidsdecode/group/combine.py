"""Sums participants' count tables and averages their maps, one participant at a time."""

import json
import logging
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np

from bidsdecode.data.geometry import Geometry
from bidsdecode.data.results import Map, Table
from bidsdecode.group.extents import scored_by_all
from bidsdecode.outputs.manifest import Entry
from bidsdecode.outputs.reader import Saved
from bidsdecode.runtime.workers import Workers

log = logging.getLogger(__name__)

Holders = list[tuple[Saved, Entry]]


def sum_tables(saved: Sequence[Saved]) -> list[Table]:
    """The sum over participants of each table that asks for it, such as confusion counts."""
    tables = []
    for holders in matching(saved, "table"):
        entry = holders[0][1]
        if not entry.summed:
            continue
        frames = [one.table(own) for one, own in holders]
        frames = [frame.set_index(frame.columns[0]).astype(float) for frame in frames]
        total = frames[0]
        if not all(f.index.equals(total.index) and f.columns.equals(total.columns) for f in frames):
            log.warning(
                "The %s tables are not summed: participants differ in their classes.",
                entry.suffix,
            )
            continue
        text = f"{entry.description} Summed over {len(frames)} participants."
        frame = sum(frames[1:], total).reset_index()
        tables.append(Table(entry.suffix, frame, text, entry.entities, summed=True))
    return tables


def mean_maps(saved: Sequence[Saved], geometry: Geometry, workers: Workers) -> list[Map]:
    """The mean over participants of each map that asks for it, on their common features."""
    groups = [holders for holders in matching(saved, "map") if holders[0][1].averaged]
    return [
        one for one in workers.map(partial(_mean_map, groups, geometry), range(len(groups))) if one
    ]


def matching(saved: Sequence[Saved], kind: str) -> list[Holders]:
    """The entries of one kind, grouped by what they are."""
    groups = defaultdict(list)
    for one in saved:
        for entry in one.entries(kind):
            key = json.dumps([entry.suffix, entry.stat, entry.entities])
            groups[key].append((one, entry))
    return list(groups.values())


def _mean_map(groups: list[Holders], geometry: Geometry, number: int) -> Map | None:
    holders = groups[number]
    entry = holders[0][1]
    volumes = entry.volumes
    if any(own.volumes != volumes for _, own in holders):
        return None
    total = np.zeros((max(len(volumes), 1), len(geometry)))
    for one, own in holders:
        total += one.values(own, geometry)
    mean = total / len(holders) * scored_by_all(holders, geometry)
    text = f"{entry.description} Mean of {len(holders)} participants."
    return Map(entry.stat, mean if volumes else mean[0], text, entry.entities, volumes)
