"""Threshold-free cluster enhancement (Smith and Nichols 2009), with its usual exponents."""

from functools import partial

import numpy as np

from bidsdecode.data.arrays import Floats, Ints
from bidsdecode.data.geometry import Geometry, Volume
from bidsdecode.data.p_values import p_value
from bidsdecode.errors import UsageError
from bidsdecode.runtime.workers import Workers
from bidsdecode.stats.signs import TIE, Studentised

_STEP = 0.1
_FLIPS_AT_ONCE = 50


def tfce_p(
    statistic: Studentised, flips: Floats, geometry: Geometry | None, workers: Workers
) -> Floats:
    """Each voxel's p, against the highest enhanced value under each pattern of signs."""
    if not isinstance(geometry, Volume):
        raise UsageError("--map-correction tfce needs volumes. Use max on surfaces.")
    voxels = geometry.voxels - geometry.voxels.min(axis=0)
    parts = np.array_split(flips, -(-len(flips) // _FLIPS_AT_ONCE))
    highest = np.concatenate(list(workers.map(partial(_highest, statistic.terms, voxels), parts)))
    return p_value(enhanced(statistic.observed, voxels), highest)


def enhanced(values: Floats, voxels: Ints) -> Floats:
    """The integral, up to each voxel's value, of height² × √(its cluster's size at that height).

    voxels: (features, 3), places in the grid. Those that share a face are connected.
    """
    from scipy.ndimage import label

    inside = np.zeros(voxels.max(axis=0) + 1, bool)
    sites, total = np.ravel_multi_index(tuple(voxels.T), inside.shape), np.zeros(len(values))
    above = np.arange(len(values))
    for height in np.arange(_STEP, values.max() + TIE, _STEP):
        above = above[values[above] >= height - TIE]
        inside.fill(False)
        inside.ravel()[sites[above]] = True
        clusters = label(inside)[0].ravel()[sites[above]]
        total[above] += np.sqrt(np.bincount(clusters))[clusters] * height**2 * _STEP
    return total


def _highest(terms: Floats, voxels: Ints, flips: Floats) -> Floats:
    return np.array([enhanced(signs @ terms, voxels).max() for signs in flips])
