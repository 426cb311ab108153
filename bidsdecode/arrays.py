"""Names for the array types used in annotations.

The names tell the reader what an array holds. NumPy's own inference of dtypes is too loose to check.
"""

from typing import Any

from numpy.typing import NDArray

Floats = NDArray[Any]
Ints = NDArray[Any]
Flags = NDArray[Any]
Texts = NDArray[Any]
