"""Names for the array types used in annotations, and a way to place values among more.

The names tell the reader what an array holds. NumPy's own inference of dtypes is too loose to check.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]
Ints = NDArray[Any]
Flags = NDArray[Any]
Texts = NDArray[Any]


def spread(
    values: Floats, places: Ints, size: int, fill: float = 0.0, dtype: Any = np.float32
) -> Floats:
    """Place the values of a region's features among all the features.

    values: (features,) or (rows, features). places: (features,), each below ``size``.
    Returns (size,) or (rows, size), of this ``dtype``, with ``fill`` at the other places.
    """
    whole = np.full((*values.shape[:-1], size), fill, dtype)
    # A row at a time is several times quicker than all at once.
    for row, own in zip(np.atleast_2d(whole), np.atleast_2d(values)):
        row[places] = own
    return whole
