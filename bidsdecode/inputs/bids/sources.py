"""The files of one run, before any is opened."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bidsdecode.data.arrays import Texts

_KEYS = {
    "subject": "sub",
    "session": "ses",
    "acquisition": "acq",
    "ceagent": "ce",
    "direction": "dir",
    "reconstruction": "rec",
}


@dataclass(frozen=True, eq=False)
class Source:
    """entities: those that tell this run from the others.

    images: the files of the series. events: the table that describes its trials.
    reference: what the series is aligned to, where that differs between runs of one space.
    ready_made: the volumes are patterns already, and not a time series.
    volumes, columns: for a ``--betas`` table, each pattern's file and volume, and its labels.
    """

    entities: dict[str, str]
    space: str
    images: tuple[Path, ...]
    events: Path | None
    mask: Path | None = None
    confounds: Path | None = None
    segmentation: Path | None = None
    anatomy: Path | None = None
    meshes: tuple[Path, ...] = ()
    reference: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)
    ready_made: bool = False
    volumes: tuple[tuple[Path, int], ...] = ()
    columns: dict[str, Texts] = field(default_factory=dict)

    @property
    def stem(self) -> str:
        """The start of the names of this run's outputs."""
        return "_".join(f"{_KEYS.get(key, key)}-{value}" for key, value in self.entities.items())

    @property
    def task(self) -> str:
        return self.entities.get("task", "")
