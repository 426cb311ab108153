"""Reads back what was written, for the group level and the reports."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from bidsdecode.data.arrays import Floats
from bidsdecode.data.geometry import Geometry
from bidsdecode.data.notes import Note
from bidsdecode.data.scores import TEXT_COLUMNS, Score
from bidsdecode.data.trials import Trials
from bidsdecode.errors import BidsdecodeError, DataError
from bidsdecode.inputs.bids.layout import natural_order, parse_name
from bidsdecode.inputs.images.surfaces import with_meshes
from bidsdecode.inputs.images.volumes import Header, read_header, read_volumes
from bidsdecode.inputs.regions.masks import sample
from bidsdecode.inputs.tables.sheet import Sheet, read_saved_table
from bidsdecode.outputs.dataset import FORMAT_VERSION
from bidsdecode.outputs.migrations import migrated_manifest, migrated_score
from bidsdecode.runtime.checkpoints import digest
from bidsdecode.runtime.files import read_json, require

log = logging.getLogger(__name__)

Entry = dict[str, Any]
_REQUIRED = {"FormatVersion": int, "Settings": dict, "Index": list, "Files": list, "Notes": list}


class DamagedResultError(DataError):
    """A manifest cannot be read."""


@dataclass(frozen=True, eq=False)
class Saved:
    """One set of results, known by its manifest."""

    path: Path
    about: dict[str, Any]

    @classmethod
    def open(cls, path: Path) -> Self:
        try:
            about = read_json(path)
        except BidsdecodeError:
            about = {}
        version = about.get("FormatVersion")
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise DataError(
                f"{path} has format version {version}, and this bidsdecode reads up to "
                f"{FORMAT_VERSION}. Upgrade bidsdecode."
            )
        if not all(isinstance(about.get(key), kind) for key, kind in _REQUIRED.items()):
            raise DamagedResultError(f"{path} is damaged. Make it again with --overwrite.")
        return cls(path, migrated_manifest(about))

    @cached_property
    def entities(self) -> dict[str, str]:
        return parse_name(self.path).entities

    @property
    def participant(self) -> str:
        return self.entities.get("subject", "")

    @property
    def name(self) -> str:
        return self.entities["desc"]

    @property
    def root(self) -> Path:
        depth = 1 + ("subject" in self.entities) * (1 + ("session" in self.entities))
        return self.path.parents[depth]

    @property
    def settings(self) -> dict[str, Any]:
        return self.about["Settings"]

    @property
    def inputs(self) -> list[dict[str, Any]]:
        """What ``Fingerprints`` recorded. Results of format version 1 have none."""
        return self.about.get("Inputs", [])

    @property
    def notes(self) -> list[Note]:
        return [Note(**note) for note in self.about["Notes"]]

    @property
    def files(self) -> list[Path]:
        """Its files. A manifest that was edited cannot reach outside the output folder."""
        inside = (Path(name) for name in self.about["Files"])
        return [self.root / name for name in inside if not name.anchor and ".." not in name.parts]

    def entries(self, kind: str) -> list[Entry]:
        return [entry for entry in self.about["Index"] if entry["Kind"] == kind]

    def scores(self) -> list[Score]:
        sheet = self._sheet(self.path.with_suffix(".tsv"))
        columns = {
            name: (sheet.texts(name) if name in TEXT_COLUMNS else sheet.numbers(name)).tolist()
            for name in sheet.cells
        }
        nulls = [np.load(self.file(entry)) for entry in self.entries("null")]
        scores = []
        for row in range(len(sheet)):
            values = {name: column[row] for name, column in columns.items()}
            score = Score.from_row(values, self.about.get("Times", ["delay"]))
            if nulls and len(null := nulls[0][row][~np.isnan(nulls[0][row])]):
                score.null = null
            scores.append(migrated_score(score, self.about))
        return scores

    def table(self, entry: Entry) -> pd.DataFrame:
        """A table's cells as text."""
        return pd.DataFrame(self._sheet(self.file(entry)).cells, dtype=object)

    @cached_property
    def header(self) -> Header:
        return read_header(self.file(self.entries("mask")[0]))

    def geometry(self) -> Geometry:
        meshes = [self.file(entry) for entry in self.entries("mesh")]
        space = with_meshes(
            replace(self.header.space(), space=self.about["Space"]), (), meshes, None
        )
        return space.take(np.flatnonzero(sample(self.header.path, space)))

    def values(self, entry: Entry, geometry: Geometry) -> Floats:
        """A map or a beta series at the sites of ``geometry``, as (volumes, features)."""
        path = self.file(entry)
        return read_volumes([(path, i) for i in range(read_header(path).volumes)], geometry.sites)

    def trials(self, entry: Entry) -> Trials:
        """The table of a beta series."""
        path = self.file(entry)
        sheet = self._sheet(
            path.with_name(path.name.partition(".")[0].replace("_hemi-L", "") + ".tsv")
        )
        columns = {name: sheet.labels(name) for name in sheet.cells}
        return Trials.of_run(columns, self.participant, entry["Session"] or "", entry["Run"])

    def _sheet(self, path: Path) -> Sheet:
        return read_saved_table(path, self.about["FormatVersion"])

    def file(self, entry: Entry) -> Path:
        require(self.root / entry["Path"])
        return self.root / entry["Path"]


def find_saved(root: Path, folder: str = "sub-*") -> list[Saved]:
    """The complete and sound results in ``folder``: ``sub-*``, one participant's, or ``group``."""
    places = (folder, f"{folder}/func", f"{folder}/ses-*/func")
    paths = [path for place in places for path in root.glob(f"{place}/[!.]*_scores.json")]
    complete = (path for path in paths if path.with_suffix(".tsv").exists())
    found = []
    for path in sorted(complete, key=lambda p: natural_order(p.name)):
        try:
            found.append(Saved.open(path))
        except DamagedResultError as error:
            log.warning("%s Until then, its results are left out.", error)
    return found


def stamp(manifest: Path) -> str:
    """Changes when a result is made again and comes out otherwise; "" if it cannot be read."""
    try:
        saved, scores = Saved.open(manifest), manifest.with_suffix(".tsv").read_bytes()
    except (DataError, OSError):
        return ""
    return digest([saved.settings, [used["Digest"] for used in saved.inputs], scores])
