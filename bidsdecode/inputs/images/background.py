"""An image to lay beneath a participant's maps."""

from typing import Any

import numpy as np

from bidsdecode.data.geometry import Geometry, Volume
from bidsdecode.inputs.images.opening import open_image, readable
from bidsdecode.inputs.images.volumes import read_volumes
from bidsdecode.inputs.runs import Run
from bidsdecode.runtime.files import absence


def background(run: Run, geometry: Geometry) -> tuple[Any, bool] | None:
    """The image, and whether it is anatomical; else it is a volume of the run.

    Anatomy is cut to the neighbourhood of the brain, so that a report shows no face.
    """
    if not isinstance(geometry, Volume) or run.source.ready_made:
        return None
    whole, anatomy = geometry.whole_space(), run.source.anatomy
    if anatomy is None or absence(anatomy):
        steady = run.volumes[int(np.argmin(run.confounds.censored))]
        return whole.image(np.nan_to_num(read_volumes([steady], whole.sites)[0])), False
    from scipy.ndimage import binary_dilation

    near = binary_dilation(
        np.asarray(geometry.image(np.ones(len(geometry), bool)).dataobj), iterations=2
    )
    factor = 1 + (np.abs(np.linalg.det(geometry.affine)) > 9)
    finer = np.diag([1 / factor] * 3 + [1])
    finer[:3, 3] = (1 / factor - 1) / 2
    near = np.kron(near, np.ones((factor,) * 3, bool))
    grid = Volume(
        np.flatnonzero(near.ravel("F")), near.shape, geometry.affine @ finer, geometry.codes
    )
    with readable(anatomy):
        return grid.image(grid.sample(open_image(anatomy))), True
