"""Checks against BIDS, of those files alone that the analysis uses."""

from pathlib import Path

from bids_validator import BIDSValidator

from bidsdecode.errors import InvalidBIDSError
from bidsdecode.runtime.files import absence, read_json

_WAY_OUT = "Correct it, or pass --skip-bids-validation."


def check_description(root: Path) -> None:
    path = root / "dataset_description.json"
    if absence(path):
        raise InvalidBIDSError(
            f"{path} {absence(path)}, so {root} is not the top of a BIDS dataset. {_WAY_OUT}"
        )
    read_json(path)


def check_names(root: Path, paths: list[Path]) -> None:
    """Check those of ``paths`` that belong to the raw dataset's participants."""
    for path in paths:
        if path.is_relative_to(root) and path.relative_to(root).parts[0].startswith("sub-"):
            relative = path.relative_to(root)
            # BIDS allows inherited files at more levels than the validator's patterns do.
            if "func" in relative.parts and not BIDSValidator.is_bids(f"/{relative.as_posix()}"):
                raise InvalidBIDSError(f"{path} does not have a valid BIDS name. {_WAY_OUT}")
