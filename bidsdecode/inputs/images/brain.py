"""The brain: the sites that the runs' masks share."""

import logging
from collections.abc import Sequence
from functools import cache

import numpy as np

from bidsdecode.data.arrays import Flags
from bidsdecode.data.geometry import Geometry, Volume
from bidsdecode.errors import DataError, listing
from bidsdecode.inputs.images.volumes import bright_sites, read_volumes
from bidsdecode.inputs.regions.masks import sample
from bidsdecode.inputs.runs import Run

log = logging.getLogger(__name__)

#: Shares of the other runs' brain. Sound masks differ by a few percent, at the edges.
NOTABLE_LOSS, _PLAINLY_BAD = 0.1, 0.25


def brain_sites(runs: Sequence[Run]) -> Geometry:
    """The intersection of the runs' masks. A run without one has it computed from its data.

    A mask is ignored if it lacks much of what half the masks hold and its own image shows.
    """
    assert runs[0].header
    space = runs[0].header.space()
    read_mask = cache(lambda path: sample(path, space) > 0.5)
    masks = [read_mask(run.source.mask) if run.source.mask else _imaged(run, space) for run in runs]
    votes = sum(masks, np.zeros(len(space), np.int32))
    usual = 2 * votes >= len(masks)
    inside = np.ones(len(space), bool)
    for run, mask in zip(runs, masks):
        lacking = usual & ~mask
        if run.source.mask and lacking.sum() > _PLAINLY_BAD * usual.sum():
            imaged = _imaged(run, space)
            if (lacking & imaged).sum() > _PLAINLY_BAD * usual.sum():
                log.warning(
                    "%s lacks %d of the %d voxels of the other masks, though its run has data "
                    "there. It is ignored. Check that run's alignment.",
                    *(run.source.mask.name, lacking.sum(), usual.sum()),
                )
                inside &= usual
                continue
        if not mask.any():
            raise DataError(
                f"{run.source.mask or run.source.images[0]} is empty. Replace it, or leave the "
                "run out."
            )
        if lacking.sum() > NOTABLE_LOSS * usual.sum():
            log.warning(
                "%s lacks %d of the %d voxels of the other runs, so no run uses them. To keep "
                "them, leave that run out.",
                *(run.source.stem, lacking.sum(), usual.sum()),
            )
        inside &= mask
    if not inside.any():
        raise DataError(
            f"The masks of {listing(run.source.stem for run in runs)} have no voxel in common. "
            "Check that no run is empty or misaligned."
        )
    return space.take(np.flatnonzero(inside))


def _imaged(run: Run, space: Geometry) -> Flags:
    """(sites,), where the run's first uncensored volumes show something."""
    steady = np.flatnonzero(~run.confounds.censored)[:5] if len(run.times) else range(5)
    some = read_volumes([run.volumes[i] for i in steady if i < len(run.volumes)], space.sites)
    filled = np.isfinite(some) & (some != 0)
    if run.source.ready_made or not isinstance(space, Volume) or not filled.any():
        return np.asarray(filled.any(axis=0))
    with np.errstate(invalid="ignore"):
        return bright_sites(some[filled.any(axis=1)])
