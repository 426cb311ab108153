"""``--atlas-as mask``: the atlas limits the features to grey matter, and says where each lies."""

from dataclasses import replace

import numpy as np

from bidsdecode.data.arrays import Ints
from bidsdecode.data.geometry import Geometry
from bidsdecode.data.lobes import Lobes
from bidsdecode.data.patterns import Region
from bidsdecode.data.results import Map
from bidsdecode.errors import DataError
from bidsdecode.inputs.regions.anatomy import is_grey


def annotated(geometry: Geometry, regions: list[Region]) -> Geometry:
    """The geometry, knowing each feature's lobe if the atlas names any."""
    lobes = np.full(len(geometry), "", dtype=object)
    for region in regions:
        if region.lobe:
            lobes[region.features] = region.lobe
    return replace(geometry, lobes=lobes.astype(str)) if lobes.any() else geometry


def grey_matter(regions: list[Region]) -> Ints | None:
    """The features of the atlas's grey-matter regions; None without an atlas."""
    parcels = [region for region in regions if region.source == "atlas"]
    grey = [region.features for region in parcels if is_grey(region.name)]
    if parcels and not grey:
        raise DataError("No region of the atlas is grey matter. Check its table's names.")
    return np.sort(np.concatenate(grey)) if parcels else None


def lobe_map(regions: list[Region], size: int, lobes: Lobes) -> Map:
    """Carries a participant's own segmentation to the group level."""
    values, codes = np.zeros(size, np.float32), _codes(lobes)
    for region in (one for one in regions if one.source == "atlas" and is_grey(one.name)):
        values[region.features] = codes.index(region.lobe if region.lobe in lobes.names else "")
    text = ", ".join(f"{code}: {name or 'other grey matter'}" for code, name in enumerate(codes))
    return Map("lobe", values, text, averaged=False)


def majority_lobes(maps: list[np.ndarray], lobes: Lobes) -> list[Region]:
    """Regions from the participants' ``lobe_map``: each feature goes where most put it."""
    stack, codes = np.concatenate(maps), _codes(lobes)
    winner = np.argmax([(stack == code).sum(axis=0) for code in range(len(codes))], axis=0)
    return [
        Region(name or "other", np.flatnonzero(winner == code), "atlas", name)
        for code, name in enumerate(codes)
        if code and (winner == code).any()
    ]


def _codes(lobes: Lobes) -> tuple[str, ...]:
    return ("not grey matter", *lobes.names, "")
