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
from bidsdecode.outputs.reader import Entry, Saved
from bidsdecode.runtime.workers import Workers

log = logging.getLogger(__name__)

Holders = list[tuple[Saved, Entry]]


def sum_tables(saved: Sequence[Saved]) -> list[Table]:
    tables = []
    for holders in matching(saved, "table"):
        entry = holders[0][1]
        if not entry["Summed"]:
            continue
        frames = [one.table(own) for one, own in holders]
        frames = [frame.set_index(frame.columns[0]).astype(float) for frame in frames]
        total = frames[0]
        if not all(f.index.equals(total.index) and f.columns.equals(total.columns) for f in frames):
            log.warning(
                "The %s tables are not summed: participants differ in their classes.",
                entry["Suffix"],
            )
            continue
        text = f"{entry['Description']} Summed over {len(frames)} participants."
        frame = sum(frames[1:], total).reset_index()
        tables.append(Table(entry["Suffix"], frame, text, entry["Entities"], summed=True))
    return tables


def mean_maps(saved: Sequence[Saved], geometry: Geometry, workers: Workers) -> list[Map]:
    groups = [holders for holders in matching(saved, "map") if holders[0][1]["Averaged"]]
    return [
        one for one in workers.map(partial(_mean_map, groups, geometry), range(len(groups))) if one
    ]


def matching(saved: Sequence[Saved], kind: str) -> list[Holders]:
    """The entries of one kind, grouped by what they are."""
    groups = defaultdict(list)
    for one in saved:
        for entry in one.entries(kind):
            key = json.dumps([entry.get("Suffix"), entry.get("Stat"), entry["Entities"]])
            groups[key].append((one, entry))
    return list(groups.values())


def _mean_map(groups: list[Holders], geometry: Geometry, number: int) -> Map | None:
    holders = groups[number]
    entry = holders[0][1]
    volumes = entry.get("Volumes", [])
    if any(own.get("Volumes", []) != volumes for _, own in holders):
        return None
    total = np.zeros((max(len(volumes), 1), len(geometry)))
    for one, own in holders:
        total += one.values(own, geometry)
    mean = total / len(holders) * scored_by_all(holders, geometry)
    text = f"{entry['Description']} Mean of {len(holders)} participants."
    return Map(entry["Stat"], mean if volumes else mean[0], text, entry["Entities"], volumes)
