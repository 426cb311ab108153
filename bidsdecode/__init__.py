"""fMRI decoding for BIDS datasets.

``run`` analyses a dataset and ``decode`` analyses arrays. ``dir(bidsdecode)`` lists the public
API, for scripts and for plugins. Each name is imported on first use, so that
``bidsdecode --help`` loads no numerical library.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from bidsdecode.public import *  # noqa: F403

from bidsdecode.plugin.hooks import Plugin as Plugin
from bidsdecode.plugin.hooks import hookimpl as hookimpl


def __getattr__(name: str) -> Any:
    # "from bidsdecode import limits" asks here before it imports the submodule.
    if not name.startswith("_") and find_spec(f"{__name__}.{name}") is None:
        return getattr(import_module("bidsdecode.public"), name)
    raise AttributeError(f"module 'bidsdecode' has no attribute {name!r}")


def __dir__() -> list[str]:
    public = [name for name in dir(import_module("bidsdecode.public")) if not name.startswith("_")]
    return [*public, "Plugin", "hookimpl", "__version__"]
