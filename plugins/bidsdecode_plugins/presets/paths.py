"""Where the presets' files are."""

from pathlib import Path


def barbu2014() -> Path:
    return Path(__file__).with_name("barbu2014.toml")


def just2010() -> Path:
    return Path(__file__).with_name("just2010.toml")
