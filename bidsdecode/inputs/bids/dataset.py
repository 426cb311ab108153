"""Finds a participant's runs, and pairs each image with its events, mask and confounds."""

import logging
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import Any

from bidsdecode.config.settings import Settings
from bidsdecode.config.specs import parse_named_path
from bidsdecode.errors import (
    DataError,
    InvalidBIDSError,
    MissingInputError,
    NothingMatchedError,
    UsageError,
    listing,
)
from bidsdecode.inputs.bids.companions import (
    ECHOES,
    aligned,
    anatomy_of,
    confounds_of,
    is_image,
    mask_of,
    reference_of,
)
from bidsdecode.inputs.bids.folders import find_pipelines, find_raw
from bidsdecode.inputs.bids.layout import BidsFile, Layout, entity, natural_order, parse_name
from bidsdecode.inputs.bids.slice_timing import unrecorded_start
from bidsdecode.inputs.bids.sources import Source
from bidsdecode.inputs.bids.validation import check_description, check_names
from bidsdecode.inputs.bids.variants import VERSIONS, choose_version, space_of, stated_space
from bidsdecode.inputs.images.surfaces import hemispheres, is_surface
from bidsdecode.inputs.tables.betas import read_betas_table
from bidsdecode.runtime.files import read_json

log = logging.getLogger(__name__)


class NoRunsError(MissingInputError):
    """A participant has no preprocessed series."""


class Dataset:
    """A BIDS folder and its derivatives, seen through the settings that say what to read.

    suffixes: the kinds of series wanted, ``bold`` or ``betaseries``, best first.
    top: the BIDS folder. raw: the raw dataset, which is that folder or lies inside it.
    """

    def __init__(self, root: Path, settings: Settings, suffixes: tuple[str, ...]) -> None:
        if not root.is_dir():
            raise MissingInputError(f"The BIDS folder {root} does not exist.")
        if sum(map(bool, (settings.use_raw, settings.betas, settings.derivatives))) > 1:
            raise UsageError("Give only one of --use-raw, --betas and --derivatives.")
        self.settings, self.suffixes = settings, suffixes
        self.top = Layout(root, settings.participant_label)
        self.raw = find_raw(self.top)
        if not (settings.skip_bids_validation or settings.betas):
            check_description(self.raw.root)
        self.table = read_betas_table(settings.betas, settings.space) if settings.betas else None
        self.filters = _read_filters(settings.bids_filter_file)

    @cached_property
    def pipelines(self) -> list[Layout]:
        """The folders that may hold preprocessed series."""
        if self.table is not None:
            return []
        if self.settings.use_raw:
            return [self.top if self.top.participants() else self.raw]
        tops = [Path(parse_named_path(text)[1]) for text in self.settings.derivatives]
        for top in tops:
            if not top.is_dir():
                raise MissingInputError(f"--derivatives {top} is not a folder.")
        usual = [layout.root / "derivatives" for layout in dict.fromkeys((self.top, self.raw))]
        found = [
            layout
            for top in tops or usual
            for layout in find_pipelines(top, self.top.wanted, asked=bool(tops))
        ]
        if not tops and self.top.is_derivative:
            found.append(self.top)
        if not found:
            raise MissingInputError(
                f"There are no preprocessed data in {listing(tops or usual)}"
                ". Run fMRIPrep, name its output with --derivatives, or pass --use-raw if the "
                "images in the BIDS folder are preprocessed already."
            )
        return found

    def participants(self) -> list[str]:
        """Those asked for, or else all that the dataset has."""
        asked = list(self.settings.participant_label)
        if asked and all(self._has(participant) for participant in asked):
            return asked
        layouts = [*self.pipelines, self.raw] if self.table is None else []
        known = {name for layout in layouts for name in layout.participants()}
        known |= set(self.table or ())
        everyone = sorted(known, key=natural_order)
        if not known or (asked and not known & set(asked)):
            raise NothingMatchedError(
                f"No participant matches {listing(asked) or 'in ' + str(self.top.root)}. "
                f"Participants: {listing(everyone) or 'none'}."
            )
        return asked or everyone

    def _has(self, participant: str) -> bool:
        layouts = (self.raw, *self.pipelines)
        return any((layout.root / f"sub-{participant}").is_dir() for layout in layouts)

    def sources(self, participant: str) -> dict[str, list[Source]]:
        """The participant's runs, by task. Tasks that have no events are left out."""
        if self.table is not None:
            listed = self.table.get(participant, [])
            if not listed:
                raise NoRunsError(f"{self.settings.betas} has no row for sub-{participant}.")
            self._note_unmatched(participant, [source.entities for source in listed])
            found = [source for source in listed if self._wanted(source.entities)]
        else:
            found = self._discover(participant)
        tasks = defaultdict(list)
        for source in sorted(found, key=lambda source: natural_order(source.stem)):
            tasks[source.task].append(source)
        if not found:
            raise NothingMatchedError(
                f"No run of sub-{participant} has events and matches --task-id, --session-label "
                "and --bids-filter-file."
            )
        for task in set(self.settings.task_id) - set(tasks):
            log.warning("sub-%s has no run of task-%s.", participant, task)
        return dict(tasks)

    def _discover(self, participant: str) -> list[Source]:
        layout, series = self._series(participant)
        self._note_unmatched(participant, [file.entities for file in series])
        by_task = defaultdict(list)
        for file in series:
            if self._wanted(file.entities):
                by_task[file.entities.get("task", "")].append(file)
        found = []
        for task, files in by_task.items():
            if not any(self._events(layout, file) for file in files):
                if task in self.settings.task_id:
                    raise MissingInputError(f"{files[0].path} has no events file. Add one.")
                log.info("task-%s has no events, and is skipped.", task)
                continue
            space = None if self.settings.use_raw else self.settings.space
            chosen = choose_version(files, space, self._space_of_regions())
            found += [self._pair(layout, file) for file in chosen]
            self._note_unprocessed(participant, task, chosen)
        return found

    def _series(self, participant: str) -> tuple[Layout, list[BidsFile]]:
        for suffix in self.suffixes:
            holders = {
                layout: files
                for layout in self.pipelines
                if (files := [f for f in layout.files(participant) if is_image(f, suffix)])
            }
            named = [layout for layout in holders if layout.is_fmriprep]
            candidates = named if len(named) == 1 else list(holders)
            if len(candidates) > 1:
                raise DataError(
                    f"Several pipelines hold series of sub-{participant}: "
                    f"{listing(layout.root for layout in candidates)}. Choose with --derivatives."
                )
            if candidates:
                if len(holders) > 1:
                    log.info("Of %d pipelines, fMRIPrep's is used.", len(holders))
                return candidates[0], holders[candidates[0]]
        places = listing(layout.root for layout in self.pipelines)
        partial = any(
            any(layout.root.glob(f"sub-{participant}/**/func/*")) for layout in self.pipelines
        )
        raise NoRunsError(
            f"sub-{participant} has no *_{self.suffixes[0]} image in {places}. "
            + (
                "fMRIPrep writes no series with --level minimal; run it with --level full."
                if partial and self.suffixes[0] == "bold"
                else "Preprocess this participant, or list the others with --participant-label."
            )
        )

    def _pair(self, layout: Layout, image: BidsFile) -> Source:
        if image.path.relative_to(layout.root).parts[0] != f"sub-{image.entities.get('subject')}":
            raise InvalidBIDSError(f"{image.path} is in another participant's folder. Move it.")
        events = self._events(layout, image)
        if events is None:
            raise MissingInputError(
                f"{image.path} has no events, though other runs of its task have. Add its "
                "*_events.tsv, or leave the run out with --bids-filter-file."
            )
        if not (self.settings.skip_bids_validation or self.raw.is_derivative):
            check_names(self.raw.root, [events, image.path])
        ready_made = image.suffix == "betaseries"
        siblings = [file for file in layout.files(image.entities["subject"]) if file is not image]
        anatomical = anatomy_of(image, layout.files(image.entities["subject"], "anat"))
        declared = self.settings.space if self.settings.use_raw else None
        return Source(
            entities=image.without(VERSIONS),
            space=declared or space_of(image.entities),
            images=tuple(hemispheres(image.path).values())
            if image.extension == ".func.gii"
            else (image.path,),
            meshes=tuple(
                f.path
                for f in anatomical
                if (f.suffix, f.extension) == ("midthickness", ".surf.gii")
            ),
            events=events,
            mask=None if is_surface(image.path) else mask_of(image, siblings),
            confounds=None if ready_made else confounds_of(image, siblings),
            segmentation=aligned(image, siblings + anatomical, "dseg", "aparcaseg"),
            anatomy=aligned(image, anatomical, "T1w", "preproc"),
            reference=reference_of(image, anatomical) if layout.is_fmriprep else "",
            metadata={} if ready_made else self._metadata(layout, image),
            ready_made=ready_made,
        )

    def _metadata(self, layout: Layout, image: BidsFile) -> dict[str, Any]:
        metadata = layout.metadata(image)
        if not {"RepetitionTime", "VolumeTiming"} & set(metadata):
            metadata = self.raw.metadata(image, ECHOES) | metadata
        if layout.is_fmriprep:
            metadata |= unrecorded_start(image, metadata, layout, self.raw)
        return metadata

    def _events(self, layout: Layout, image: BidsFile) -> Path | None:
        if image.suffix == "betaseries":
            stem = image.path.name.partition(".")[0].replace("_hemi-L", "")
            table = image.path.with_name(f"{stem}.tsv")
            if table.exists() or table.is_symlink():
                return table
        entities = image.without(("desc", "space"))
        for holder in (self.top, self.raw, layout):
            if path := holder.nearest(entities, "events", ".tsv", ECHOES):
                return path
        return None

    def _wanted(self, entities: dict[str, str]) -> bool:
        settings = self.settings
        filters = self.filters | ({"task": list(settings.task_id)} if settings.task_id else {})
        filters |= {"session": list(settings.session_label)} if settings.session_label else {}
        return all(
            entities.get(key) in allowed or ("*" in allowed and key in entities)
            for key, allowed in filters.items()
        )

    def _note_unmatched(self, participant: str, runs: list[dict[str, str]]) -> None:
        """Name each value that was asked for and that none of ``runs`` has."""
        asked = [(self.settings.bids_filter_file, *entry) for entry in self.filters.items()]
        for origin, key, values in [
            *asked,
            ("--session-label", "session", self.settings.session_label),
        ]:
            present = {entities[key] for entities in runs if key in entities}
            if unmatched := [value for value in values if value not in (*present, None, "*")]:
                log.warning(
                    "%s asks for %s %s, which no run of sub-%s has. It has: %s.",
                    *(origin, key, listing(unmatched), participant),
                    listing(sorted(present, key=natural_order)) or "none",
                )

    def _space_of_regions(self) -> str:
        """The space that the names of the masks or the atlas state, if they agree on one."""
        paths = [*self.settings.mask, self.settings.atlas or ""]
        names = [parse_name(Path(parse_named_path(path)[1])) for path in paths]
        spaces = {stated_space(name.entities) for name in names} - {""}
        return spaces.pop() if len(spaces) == 1 else ""

    def _note_unprocessed(self, participant: str, task: str, chosen: list[BidsFile]) -> None:
        done = [file.without(VERSIONS) for file in chosen]
        left = {
            file.path.name
            for file in self.raw.files(participant)
            if is_image(file, "bold")
            and file.entities.get("task") == task
            and self._wanted(file.entities)
            and file.without(VERSIONS) not in done
        }
        if left:
            log.warning(
                "These runs were not preprocessed, and are left out: %s.", listing(sorted(left))
            )


def _read_filters(path: Path | None) -> dict[str, list[Any]]:
    """The ``bold`` entry of an fMRIPrep-style filter file, with values spelt as in names."""
    if path is None:
        return {}
    content = read_json(path)
    if not isinstance(content.get("bold"), dict):
        raise UsageError(f'{path} needs a "bold" entry, such as {{"bold": {{"run": [1, 2]}}}}.')
    filters: dict[str, list[Any]] = {}
    for key, value in content["bold"].items():
        if key not in ("datatype", "suffix", "extension"):
            for one in value if isinstance(value, list) else [value]:
                name, text = entity(key, "1" if one in (None, "*") else str(one))
                filters.setdefault(name, []).append(one if one in (None, "*") else text)
    return filters
