"""The analyses, figures and preset of Barbu et al. (2014)."""

from pathlib import Path


def preset() -> Path:
    """The settings file of the paper's analyses."""
    return Path(__file__).with_name("barbu2014.toml")
