"""How kernels are compiled. Importing this loads Numba, so do it late."""

import os
from collections.abc import Callable
from typing import Any

import numba
from numba.core import caching


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use and keep the result. Sums may be reordered; NaN keeps its meaning."""
    how = {
        "fastmath": {"reassoc", "contract", "arcp", "nsz"},
        "error_model": "numpy",
        "nogil": True,
    }
    try:
        return numba.njit(cache=True, **how)(function)  # type: ignore[call-overload]
    except RuntimeError:
        # There is nowhere to write a cache.
        return numba.njit(**how)(function)  # type: ignore[call-overload]


class BuiltIn(caching.InTreeCacheLocator):
    """Reads the cache of a read-only installation, which Numba would otherwise pass over."""

    def ensure_cache_path(self) -> None:
        if not os.path.isdir(self.get_cache_path()):
            super().ensure_cache_path()
