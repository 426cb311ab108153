"""The settings that each built-in method has no use for, so that the core can refuse them."""

from typing import Any

from bidsdecode import Settings

#: Settings that few methods read, with the names of those that do.
_READ_ONLY_BY = {
    "category": {"decode", "factors"},
    "map_correction": {"searchlight", "regions", "rsa"},
    "presentation": {"presentations", "stability", "factor-stability", "factors", "generative"},
}
_NOT_READ_BY = {
    "target_type": {"rsa", "generative", "factors"},
    "permutations": {"factors"},
}


def unused_settings(name: str, method: Any, settings: Settings) -> set[str]:
    """``method`` is what the plugin of that name built from its options."""
    unused = {setting for setting, names in _READ_ONLY_BY.items() if name not in names}
    unused |= {setting for setting, names in _NOT_READ_BY.items() if name in names}
    if name == "rsa" and not method.radius:
        unused.add("map_correction")
    if name == "rsa" and method.distance != "crossnobis":
        unused.add("cv")
    if name == "rsa" and not (method.models or settings.features):
        unused.add("permutations")
    return unused
