"""Whether participants' features correspond."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from bidsdecode.data.geometry import Geometry
from bidsdecode.errors import DataError
from bidsdecode.inputs.bids.variants import is_common
from bidsdecode.outputs.reader import Saved


def common_geometry(saved: Sequence[Saved]) -> Geometry:
    """The features that every participant has. Refuses native spaces and unequal grids."""
    first = saved[0]
    for one in saved:
        space = one.manifest.space
        if not is_common(space):
            raise DataError(
                f"sub-{one.participant} is in {space} space, where voxels do not correspond "
                "between participants. Run the participant level with a standard --space."
            )
        if space != first.manifest.space:
            raise DataError(
                f"sub-{one.participant} is in {space}, and sub-{first.participant} in "
                f"{first.manifest.space}. Run the participant level with one --space."
            )
        one.header.require_same_grid(first.header)
    sites = reduce(np.intersect1d, (one.geometry().sites for one in saved))
    if not len(sites):
        raise DataError("The participants have no voxel in common. Check their alignment.")
    return first.geometry().at(sites)
