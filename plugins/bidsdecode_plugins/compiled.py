"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use and keep the result. Sums may be reordered; NaN keeps its meaning."""
    fast = {"reassoc", "contract", "arcp", "nsz"}
    return numba.njit(cache=True, fastmath=fast, error_model="numpy")(function)
