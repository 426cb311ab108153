"""Digests of what the inputs hold, by which the group level knows results that are out of date.

A digest covers a file's meaning and not its bytes, so saving a file again does not change it.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np

from bidsdecode.config.recipe import Recipe
from bidsdecode.config.specs import parse_named_path
from bidsdecode.data import notes
from bidsdecode.data.arrays import Texts
from bidsdecode.data.trials import numbers
from bidsdecode.errors import BidsdecodeError
from bidsdecode.inputs.bids.sources import Source
from bidsdecode.inputs.images.opening import open_image, readable
from bidsdecode.inputs.images.surfaces import is_surface, surface_labels
from bidsdecode.inputs.regions.masks import RegionFiles, table_of
from bidsdecode.inputs.tables.betas import read_betas_table
from bidsdecode.inputs.tables.sheet import read_table
from bidsdecode.plugin.registry import Choice
from bidsdecode.runtime.checkpoints import digest
from bidsdecode.runtime.files import absence, read_json

#: One input in a manifest: its ``Role``, ``Kind``, ``Path`` and ``Digest``, its path as
#: ``Given``, and whether it is ``Shared``, so that all participants must have had the same.
Input = dict[str, Any]
#: How a plugin's file is read, by its ending. Any other is compared byte for byte.
_KINDS = {
    "ordered": (".tsv", ".csv", ".xlsx", ".xls"),
    "image": (".nii", ".nii.gz", ".gii"),
    "json": (".json",),
}


@dataclass
class Fingerprints:
    """Reads each file once. Paths inside ``bids_dir`` are recorded relative to it."""

    bids_dir: Path
    _digests: dict[tuple[str, Path], dict[str, str]] = field(default_factory=dict)

    def record(
        self, recipe: Recipe, sources: Sequence[Source], regions: dict[str, RegionFiles]
    ) -> list[Input]:
        """The inputs of one participant's results. regions: by step."""
        who, top = sources[0].entities["subject"], self.bids_dir.absolute()
        templates = [
            text
            for step in recipe.steps
            for text in (*step.settings.mask, step.settings.atlas or "")
        ]
        inputs = []
        for role, kind, given in dict.fromkeys(_files(recipe, sources, regions)):
            path = given.absolute()
            own = role == "events" or _is_named_for(path, who) or _fits(path, who, templates)
            inputs.append(
                {
                    "Role": role,
                    "Kind": kind,
                    "Path": (path.relative_to(top) if top in path.parents else path).as_posix(),
                    "Given": str(given),
                    "Digest": self._digest(kind, path, who),
                    "Shared": not own,
                }
            )
        return inputs

    def changed(self, inputs: Sequence[Input], participant: str) -> list[Path]:
        """The recorded inputs that can be reached, and hold something else now."""
        paths = [self.bids_dir / one["Path"] for one in inputs]
        return [
            path
            for one, path in zip(inputs, paths)
            if absence(path) in ("", "is empty")
            and self._digest(one["Kind"], path, participant) != one["Digest"]
        ]

    def _digest(self, kind: str, path: Path, participant: str) -> str:
        """A file that cannot be read has an empty digest."""
        if (kind, path) not in self._digests:
            try:
                with notes.collect(quiet=True):
                    found = _betas(path) if kind == "betas" else {"": digest(_content(kind, path))}
            except BidsdecodeError:
                found = {}
            self._digests[kind, path] = found
        return self._digests[kind, path].get(participant if kind == "betas" else "", "")


def _files(
    recipe: Recipe, sources: Sequence[Source], regions: dict[str, RegionFiles]
) -> Iterator[tuple[str, str, Path]]:
    """The role and kind of each input, and its path as the recorded settings spell it."""
    for source in sources:
        if source.events:
            kind = "betas" if source.volumes else "ordered" if source.ready_made else "table"
            yield "events", kind, source.events
    if recipe.settings.features:
        yield "--features", "table", recipe.settings.features.absolute()
    if recipe.settings.bids_filter_file:
        yield "--bids-filter-file", "json", recipe.settings.bids_filter_file.absolute()
    for step in recipe.steps_at("participant"):
        files = regions[step.name]
        for name, path in files.masks.items():
            yield f"--mask {name} of step {step.name}", "image", path
        if files.atlas:
            yield f"--atlas of step {step.name}", "atlas", files.atlas.absolute()
        for choice in step.choices:
            yield from _files_of(choice, f"{choice.plugin.name} in step {step.name}")
    if estimator := recipe.settings.estimator:
        yield from _files_of(recipe.registry.choose("estimator", estimator), "the estimator")


def _files_of(choice: Choice, title: str) -> Iterator[tuple[str, str, Path]]:
    ordered = replace(choice, options=dict(sorted(choice.options.items())))
    for number, path in enumerate(ordered.files, 1):
        kinds = (kind for kind, endings in _KINDS.items() if path.name.lower().endswith(endings))
        yield f"file {number} of {title}", next(kinds, "bytes"), path


def _fits(path: Path, participant: str, templates: list[str]) -> bool:
    """Whether the file's name comes from a path that holds ``{subject}``."""
    names = (Path(parse_named_path(text)[1]).name for text in templates)
    return any(name.replace("{subject}", participant) == path.name != name for name in names)


def _is_named_for(path: Path, participant: str) -> bool:
    """Whether the participant's label is in the name of the file or of a folder near it."""
    if f"sub-{participant}" in path.parts:
        return True
    named = rf"(?<![A-Za-z0-9])(sub|subj|s)?{re.escape(participant)}(?![A-Za-z0-9])"
    return bool(re.search(named, "/".join(path.parts[-3:])))


def _content(kind: str, path: Path) -> list[Any]:
    if kind == "atlas":
        names = sorted(surface_labels(path).items()) if is_surface(path) else []
        table = table_of(path)
        return [*_image(path), names, table and _content("table", table)]
    if kind == "image":
        return _image(path)
    if kind == "json":
        return [json.dumps(read_json(path), sort_keys=True)]
    if kind == "bytes":
        with readable(path):
            return [np.fromfile(path, np.uint8)]
    sheet = read_table(path, ("onset", "duration", "trial_type", "index", "name", "lobe"))
    header, rows = _cells({name: sheet.labels(name) for name in sheet.cells})
    return [header, rows if kind == "ordered" else sorted(rows)]


def _cells(columns: dict[str, Texts]) -> tuple[list[str], list[tuple[str, ...]]]:
    """The columns' names and the rows, with one spelling for each number."""
    spelt = []
    for name in sorted(columns):
        pairs = zip(columns[name].tolist(), numbers(columns[name]).tolist())
        spelt.append([f"{number:.10g}" if np.isfinite(number) else text for text, number in pairs])
    return sorted(columns), list(zip(*spelt))


def _betas(path: Path) -> dict[str, str]:
    """A digest of each participant's own rows, since others may be added to the table."""
    return {
        participant: digest(
            (run.stem, [(file.name, number) for file, number in run.volumes], _cells(run.columns))
            for run in sorted(runs, key=lambda run: run.stem)
        )
        for participant, runs in read_betas_table(path, None).items()
    }


def _image(path: Path) -> list[Any]:
    """The values and their places, whatever the number type, compression and order of axes."""
    image = open_image(path)
    with readable(path):
        if isinstance(image, nib.GiftiImage):
            parts = [array.data for array in image.darrays]
        elif is_surface(path):
            parts = [image.dataobj]
        else:
            image = nib.as_closest_canonical(image)
            parts = [image.dataobj, image.affine.round(3)]
        # Adding 0 turns -0 into 0.
        return [np.nan_to_num(np.asarray(part, np.float32)).squeeze() + 0 for part in parts]
