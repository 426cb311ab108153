"""The analyses, figures and preset of Just et al. (2010)."""

from pathlib import Path


def preset() -> Path:
    """The settings file of the paper's analyses."""
    return Path(__file__).with_name("just2010.toml")
