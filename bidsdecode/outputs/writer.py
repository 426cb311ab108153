"""Writes one set of results as BIDS derivatives: all of it, or none."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bidsdecode.config.recipe import label
from bidsdecode.data.arrays import Floats
from bidsdecode.data.geometry import Geometry
from bidsdecode.data.results import Figure, Map, Results, Table
from bidsdecode.data.scores import time_columns
from bidsdecode.errors import BidsdecodeError, UsageError, listing
from bidsdecode.outputs import dataset
from bidsdecode.outputs.canvas import svg
from bidsdecode.outputs.formats import write_image, write_json, write_table
from bidsdecode.outputs.manifest import Entry, Manifest
from bidsdecode.outputs.names import Destination, labels_for
from bidsdecode.outputs.outdated import remove_earlier, remove_group_report
from bidsdecode.outputs.provenance import lost_settings
from bidsdecode.outputs.reader import Saved, stamp
from bidsdecode.runtime.atomic import partial_name, remove_leftovers, writing
from bidsdecode.runtime.workers import Workers

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "nibabel")
_FILES_WORTH_A_POOL = 200
_VALUES_WORTH_A_POOL = 5 * 10**6


def require_free(destination: Destination, record: dict[str, Any], overwrite: bool) -> None:
    """Refuse to replace results that were made with other settings."""
    if overwrite or not destination.manifest.exists():
        return
    if changed := lost_settings(Saved.open(destination.manifest).settings, record):
        raise UsageError(
            f'{destination.title} has results named "{destination.name}" that were made with '
            f"other settings: {listing(changed)}. Choose another --name, or pass --overwrite."
        )


class Writer:
    """Collects the files of one destination. Use it through ``saving``."""

    def __init__(self, destination: Destination, space: str) -> None:
        self.destination, self.space = destination, space
        self.jobs: dict[Path, Callable[[Path], None]] = {}
        self.index: list[Entry] = []
        self.size = 0
        self.results = Results()

    def add_patterns(
        self,
        stem: str,
        session: str | None,
        values: Floats,
        frame: pd.DataFrame,
        geometry: Geometry,
        sidecar: dict[str, Any],
    ) -> None:
        """One run's patterns, (patterns, features), as a beta series with its table."""
        parts = [stem, *(f"space-{name}" for name in self._space().values())]
        name = "_".join([*parts, f"desc-{self.destination.name}", "betaseries"])
        path = self._add_image(self.destination.folder_of(session) / name, geometry, values, 0.0)
        self._add(path.with_name(f"{name}.tsv"), partial(write_table, frame=frame))
        # The same run of two participants must have the same name.
        run = "_".join(part for part in stem.split("_") if not part.startswith("sub-"))
        sidecar = sidecar | {"FormatVersion": dataset.FORMAT_VERSION}
        self._describe(path, "patterns", sidecar, run=run, session=session)

    def add_mask(self, geometry: Geometry, sources: list[str]) -> None:
        """The features that were analysed, and any meshes. sources: BIDS URIs."""
        for side, mesh in getattr(geometry, "meshes", {}).items():
            path = self.destination.path("midthickness.surf.gii", {"hemi": side} | self._space())
            self._add(path, partial(write_image, image=mesh.image(), compress=False))
            self.index.append(Entry(self._relative(path), "mesh"))
        stem = self.destination.path("mask", self._space())
        path = self._add_image(stem, geometry, np.ones(len(geometry), bool), 0.0)
        about = {"Description": "The features that were analysed.", "Type": "Brain"}
        self._describe(path, "mask", about | {"Sources": sources})

    def add_background(self, image: Any, anatomical: bool) -> None:
        """The image that reports draw maps on."""
        path = self.destination.path("background.nii.gz", self._space())
        self._add(path, partial(write_image, image=image))
        about = {"Description": "What the report lays beneath the maps."}
        self._describe(path, "background", about, anatomical=anatomical)

    def add_results(self, results: Results, geometry: Geometry | None) -> None:
        """Scores, tables, figures and maps. Without a ``geometry``, maps are left out."""
        self.results.extend(Results(results.scores, notes=results.notes))
        products = results.products
        labels = {
            key: labels_for(one.entities[key] for one in products if key in one.entities)
            for key in {key for one in products for key in one.entities}
        }
        for one in products:
            entities = {label(key): labels[key][text] for key, text in one.entities.items()}
            about: dict[str, Any] = {"Description": one.description, "Entities": one.entities}
            about |= {"FormatVersion": dataset.FORMAT_VERSION}
            if isinstance(one, Table):
                path = self.destination.path(f"{label(one.suffix)}.tsv", entities)
                self._add(path, partial(write_table, frame=one.frame))
                self._describe(
                    path, "table", about | one.metadata, suffix=one.suffix, summed=one.summed
                )
            elif isinstance(one, Figure):
                path = self.destination.path("figure.svg", entities | {"kind": label(one.name)})
                self._add(path, partial(_write_figure, drawing=one.drawing))
                self._describe(path, "figure", about, name=one.name)
            elif geometry is not None:
                entities |= self._space() | {"stat": label(one.stat)}
                stem = self.destination.path("statmap", entities)
                path = self._add_image(stem, geometry, one.values, one.fill, one.volumes)
                if one.volumes:
                    about["Volumes"] = one.volumes
                extent = self._add_extent(one, entities, geometry)
                how = {"averaged": one.averaged, "partial": one.partial, "extent": extent}
                self._describe(path, "map", about, stat=one.stat, volumes=list(one.volumes), **how)

    def finish(self, manifest: Manifest) -> None:
        """Add the scores, their null distributions, and the manifest, which comes last."""
        scores, path = self.results.scores, self.destination.path
        if longest := max((len(s.null) for s in scores if s.null is not None), default=0):
            nulls = np.full((len(scores), longest), np.nan)
            for row, score in zip(nulls, scores):
                if score.null is not None:
                    row[: len(score.null)] = score.null
            self._add(path("null.npy"), partial(_write_array, array=nulls))
            text = "Row i is row i of the scores under each permutation, padded with NaN."
            self._describe(path("null.npy"), "null", {"Description": text})
        self._add(path("scores.tsv"), partial(write_table, frame=self.results.frame()))
        manifest = replace(
            manifest,
            libraries={name: version(name) for name in _LIBRARIES},
            times=time_columns(scores),
            notes=self.results.notes,
            index=self.index,
            files=[self._relative(file) for file in self.jobs],
        )
        self._add(self.destination.manifest, partial(write_json, content=manifest.to_json()))

    def _add_extent(self, one: Map, entities: dict[str, str], geometry: Geometry) -> str:
        """Save where a partial map has scores, since a score of 0 looks like none."""
        if one.scored is None:
            return ""
        if one.scored.all():
            return "all"
        named = {"of" if key == "stat" else key: text for key, text in entities.items()}
        path = self._add_image(self.destination.path("extent", named), geometry, one.scored, 0.0)
        self._describe(path, "extent", {"Description": "Where the map has a score."})
        return self._relative(path)

    def _space(self) -> dict[str, str]:
        return {} if self.space == "native" else {"space": label(self.space)}

    def _relative(self, path: Path) -> str:
        return path.relative_to(self.destination.root).as_posix()

    def _add(self, path: Path, job: Callable[[Path], None]) -> None:
        if path in self.jobs:
            raise BidsdecodeError(f"Two results would be saved as {path.name}. Give them entities.")
        self.jobs[path] = job

    def _add_image(
        self, stem: Path, geometry: Geometry, values: Any, fill: float, names: Sequence[str] = ()
    ) -> Path:
        """Add a file for each of the geometry's endings. Returns the first."""
        self.size += values.size
        paths = []
        for number, (side, extension) in enumerate(geometry.endings()):
            name = (
                re.sub("(?=_space-|_desc-)", f"_hemi-{side}", stem.name, count=1)
                if side
                else stem.name
            )
            paths.append(stem.with_name(name + extension))
            self._add(
                paths[-1], partial(_write_part, geometry, values, fill, names, number, extension)
            )
        return paths[0]

    def _describe(self, path: Path, kind: str, sidecar: dict[str, Any], **entry: Any) -> None:
        """Add a file's sidecar, and its entry in the index."""
        name = path.name.partition(".")[0].replace("_hemi-L", "")
        self._add(path.with_name(f"{name}.json"), partial(write_json, content=sidecar))
        description, entities = sidecar["Description"], sidecar.get("Entities", {})
        self.index.append(Entry(self._relative(path), kind, description, entities, **entry))


@contextmanager
def saving(
    destination: Destination, manifest: Manifest, overwrite: bool, workers: Workers
) -> Iterator[Writer]:
    """Write what the block adds under hidden names, then swap it for any earlier results."""
    writer = Writer(destination, manifest.space)
    yield writer
    writer.finish(manifest)
    root = destination.root
    staged = {path: partial_name(path, destination.manifest) for path in writer.jobs}
    with writing(root), dataset.lock_of(root, destination.owner):
        try:
            for folder in {path.parent for path in staged}:
                folder.mkdir(parents=True, exist_ok=True)
                remove_leftovers(folder, destination.manifest)
            large = writer.size > _VALUES_WORTH_A_POOL or len(staged) > _FILES_WORTH_A_POOL
            pool = workers if large else Workers(1)
            list(pool.map(lambda path: writer.jobs[path](staged[path]), list(staged)))
            with dataset.lock(root):
                require_free(destination, manifest.settings, overwrite)
                suffixes = (entry.suffix for entry in writer.index if entry.suffix)
                dataset.ignore(root, (f"*_{label(suffix)}.*" for suffix in suffixes))
                before = stamp(destination.manifest)
                remove_earlier(destination, list(staged), overwrite)
                for path, partial_path in staged.items():
                    os.replace(partial_path, path)
                if destination.participant and stamp(destination.manifest) != before:
                    remove_group_report(destination)
        finally:
            for partial_path in staged.values():
                partial_path.unlink(missing_ok=True)


def _write_part(
    geometry: Geometry,
    values: Floats,
    fill: float,
    names: Sequence[str],
    number: int,
    extension: str,
    path: Path,
) -> None:
    write_image(path, geometry.images(values, fill, names)[number], extension.endswith(".gz"))


def _write_figure(path: Path, drawing: Any) -> None:
    path.write_bytes(svg(drawing))


def _write_array(path: Path, array: Floats) -> None:
    with path.open("wb") as stream:
        np.save(stream, array)
