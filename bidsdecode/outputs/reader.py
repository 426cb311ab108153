"""Reads back what was written, for the group level and the reports."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import ValidationError

from bidsdecode.data.arrays import Floats
from bidsdecode.data.geometry import Geometry
from bidsdecode.data.scores import TEXT_COLUMNS, Score
from bidsdecode.data.trials import Trials
from bidsdecode.errors import BidsdecodeError, DataError
from bidsdecode.inputs.bids.layout import natural_order, parse_name
from bidsdecode.inputs.images.surfaces import with_meshes
from bidsdecode.inputs.images.volumes import Header, read_header, read_volumes
from bidsdecode.inputs.regions.masks import sample
from bidsdecode.inputs.tables.sheet import Sheet, read_saved_table
from bidsdecode.outputs.dataset import FORMAT_VERSION
from bidsdecode.outputs.manifest import Entry, Manifest
from bidsdecode.outputs.migrations import migrate_score, migrated_manifest
from bidsdecode.runtime.checkpoints import digest
from bidsdecode.runtime.files import read_json, require

log = logging.getLogger(__name__)


class DamagedResultError(DataError):
    """A manifest cannot be read."""


@dataclass(frozen=True, eq=False)
class Saved:
    """One set of results on disk. path: that of its manifest, ``*_scores.json``."""

    path: Path
    manifest: Manifest

    @classmethod
    def open(cls, path: Path) -> Self:
        """Read the manifest, in today's format whichever it was saved in."""
        try:
            content = read_json(path)
        except BidsdecodeError:
            content = {}
        version = content.get("FormatVersion")
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise DataError(
                f"{path} has format version {version}, and this bidsdecode reads up to "
                f"{FORMAT_VERSION}. Upgrade bidsdecode."
            )
        if {"FormatVersion", "Index", "Files"} <= content.keys():
            with suppress(ValidationError, KeyError, TypeError):
                read = migrated_manifest if version == 1 else Manifest.from_json
                return cls(path, read(content))
        raise DamagedResultError(f"{path} is damaged. Make it again with --overwrite.")

    @cached_property
    def entities(self) -> dict[str, str]:
        """Those in the name of the manifest."""
        return parse_name(self.path).entities

    @property
    def participant(self) -> str:
        """The label, without ``sub-``; "" for a group."""
        return self.entities.get("subject", "")

    @property
    def name(self) -> str:
        """The result's ``--name``."""
        return self.entities["desc"]

    @property
    def root(self) -> Path:
        """The output folder."""
        depth = 1 + ("subject" in self.entities) * (1 + ("session" in self.entities))
        return self.path.parents[depth]

    @property
    def settings(self) -> dict[str, Any]:
        """What was asked for, as a settings file has it."""
        return self.manifest.settings

    @property
    def files(self) -> list[Path]:
        """Its files. A manifest that was edited cannot reach outside the output folder."""
        inside = (Path(name) for name in self.manifest.files)
        return [self.root / name for name in inside if not name.anchor and ".." not in name.parts]

    def entries(self, kind: str) -> list[Entry]:
        """The index's files of one kind, such as "map"."""
        return [entry for entry in self.manifest.index if entry.kind == kind]

    def scores(self) -> list[Score]:
        """The rows of ``scores.tsv``, with their null distributions."""
        sheet = self._sheet(self.path.with_suffix(".tsv"))
        columns = {
            name: (sheet.texts(name) if name in TEXT_COLUMNS else sheet.numbers(name)).tolist()
            for name in sheet.cells
        }
        nulls = [np.load(self.file(entry)) for entry in self.entries("null")]
        scores = []
        for row in range(len(sheet)):
            values = {name: column[row] for name, column in columns.items()}
            score = Score.from_row(values, self.manifest.times)
            if nulls and len(null := nulls[0][row][~np.isnan(nulls[0][row])]):
                score.null = null
            if self.manifest.format_version == 1:
                migrate_score(score)
            scores.append(score)
        return scores

    def table(self, entry: Entry) -> pd.DataFrame:
        """A table's cells as text."""
        return pd.DataFrame(self._sheet(self.file(entry)).cells, dtype=object)

    @cached_property
    def header(self) -> Header:
        """That of the mask, whose grid all its images share."""
        return read_header(self.file(self.entries("mask")[0]))

    def geometry(self) -> Geometry:
        """Where the features lie that were analysed."""
        meshes = [self.file(entry) for entry in self.entries("mesh")]
        space = with_meshes(
            replace(self.header.space(), space=self.manifest.space), (), meshes, None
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
        return Trials.of_run(columns, self.participant, entry.session or "", entry.run)

    def _sheet(self, path: Path) -> Sheet:
        return read_saved_table(path, self.manifest.format_version)

    def file(self, entry: Entry) -> Path:
        """The path of a file, which must exist."""
        require(self.root / entry.path)
        return self.root / entry.path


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
    return digest([saved.settings, [used["Digest"] for used in saved.manifest.inputs], scores])
